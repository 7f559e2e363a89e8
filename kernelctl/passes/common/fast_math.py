"""The scalar rewrites that `fast_math` allows: reassociation, FMA contraction and reciprocals.

    a * b + c * d + e              =>    muladd(c, d, muladd(a, b, e))
    x / 3.0                        =>    x * (1 / 3.0)
    x ** 1.5                       =>    sqrt(x) * x      # with care for -0.0 and -inf

A loop-invariant divisor gets a reciprocal too. The pass runs before maths functions are inlined,
since their arithmetic must stay as written.
"""

import math
from collections import Counter

from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import (
    Body,
    Constant,
    Expression,
    For,
    Let,
    Operation,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.walk import bodies, defines, reads, transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import REASSOCIATED_TERMS

_SUMS = ("add", "subtract")


def apply_fast_math(body: Body, context: Context) -> Body:
    if not context.settings.fast_math:
        return body
    return transform(body, _Relaxer(body, context).change)


class _Relaxer:
    def __init__(self, body: Body, context: Context) -> None:
        self.context = context
        self.operations: dict[Expression, Operation] = {}
        self.depths: dict[Expression, int] = {}  # loops around each definition
        self.uses: Counter[Expression] = Counter()
        self.sum_uses: Counter[Expression] = Counter()
        self.survey(body, 0)

    def survey(self, body: Body, depth: int) -> None:
        for statement in body:
            self.uses.update(reads(statement))
            if isinstance(statement, Let) and isinstance(statement.value, Operation):
                self.operations[statement.variable] = statement.value
                if statement.value.operator in _SUMS:
                    self.sum_uses.update(statement.value.operands)
            within = depth + isinstance(statement, For | While)
            self.depths.update(dict.fromkeys(defines(statement), within))
            for inner in bodies(statement):
                self.survey(inner, within)

    def change(self, statement: Statement) -> Body | None:
        if not (isinstance(statement, Let) and statement.variable.type.is_float):
            return None
        operation, variable = statement.value, statement.variable
        if not isinstance(operation, Operation):
            return None
        better = None
        if operation.operator in _SUMS and self.context.machine.fma:
            better = self.fused(operation, self.depths[variable])
        elif operation.operator == "power":
            better = _half_power(*operation.operands)
        elif operation.operator == "divide":
            better = self.quotient(
                operation.operands[0], operation.operands[1], self.depths[variable]
            )
        return (Let(variable, better, statement.span),) if better else None

    def local(self, value: Expression, depth: int) -> Operation | None:
        """The operation behind `value`, unless it has been hoisted out of this loop."""
        return self.operations.get(value) if self.depths.get(value) == depth else None

    def fused(self, root: Operation, depth: int) -> Expression | None:
        """A sum with its plain terms first, and then each product fused onto it."""
        plain: list[tuple[bool, Expression]] = []
        products: list[tuple[bool, Operation]] = []

        def collect(operation: Operation, negated: bool) -> None:
            for position, term in enumerate(operation.operands):
                sign = negated != (position == 1 and operation.operator == "subtract")
                inner = self.local(term, depth)
                room = len(plain) + len(products) + len(seen) < REASSOCIATED_TERMS
                if inner and inner.operator in _SUMS and self.uses[term] == 1 and room:
                    seen.append(term)
                    collect(inner, sign)
                elif inner and inner.operator == "multiply" and self.is_only_added(term):
                    products.append((sign, inner))
                else:
                    plain.append((sign, term))

        seen: list[Expression] = []
        collect(root, False)
        if not products:
            return None
        if not plain:
            plain.append(products.pop(0))
        plain.sort(key=lambda term: term[0])
        total = apply("negate", plain[0][1]) if plain[0][0] else plain[0][1]
        for negated, term in plain[1:]:
            total = apply("subtract" if negated else "add", total, term)
        for negated, product in products:
            left, right = product.operands
            total = apply("muladd", apply("negate", left) if negated else left, right, total)
        return total

    def is_only_added(self, value: Expression) -> bool:
        return self.uses[value] == self.sum_uses[value]

    def quotient(self, dividend: Expression, divisor: Expression, depth: int) -> Expression | None:
        type = divisor.type
        tame = 2.0 ** (100 if type.bits == 32 else 1000)
        if isinstance(divisor, Constant):
            usable = 1 / tame < abs(divisor.value) < tame
            return apply("multiply", dividend, 1 / divisor.value) if usable else None
        if isinstance(divisor, Variable) and self.depths.get(divisor, 0) < depth:
            # The reciprocal of a tiny or huge divisor is out of range, so scale both sides first.
            size, one = apply("absolute", divisor), constant(type, 1)
            scale = select(apply("greater", size, tame), constant(type, 2.0**-64), one)
            scale = select(apply("less", size, 1 / tame), constant(type, 2.0**64), scale)
            reciprocal = apply("divide", one, apply("multiply", divisor, scale))
            return apply("multiply", apply("multiply", dividend, scale), reciprocal)
        return None


def _half_power(base: Expression, exponent: Expression) -> Expression | None:
    """`base ** (k / 2)` for a small odd k, from a square root."""
    power = exponent.value if isinstance(exponent, Constant) else None
    if power not in (-2.5, -1.5, -0.5, 1.5, 2.5):
        return None
    # A power is the same at -0.0 as at 0.0, and at minus infinity as at infinity.
    size = apply("absolute", base)
    result = apply("sqrt", select(apply("equal", base, -math.inf), size, base))
    result = apply("absolute", result)
    if power < 0:
        result = apply("divide", constant(base.type, 1), result)
    for _ in range(int(abs(power))):
        result = apply("divide" if power < 0 else "multiply", result, size)
    return result
