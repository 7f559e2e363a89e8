"""What `fast_math` allows on a GPU: its special function unit, for f32 roots and quotients.

a / sqrt(x)                    =>    a * estimate_rsqrt(x)       # scaled if x may be subnormal
a / b                          =>    quick_divide(a, b)
"""

import math
from collections.abc import Callable

from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import Body, Constant, Expression, Let, Operation, Statement
from kernelctl.ir.types import F32
from kernelctl.ir.walk import transform, walk
from kernelctl.transforms.context import Context

Range = tuple[float, float]

_TINY, _HUGE = 2.0**-100, 2.0**100
_ENOUGH_BITS = 22  # two ULP
_ROUNDING = 2.0**-22
_ANY = -math.inf, math.inf


class _Floats:
    """The operation behind each f32 variable, and a range that holds it unless it is NaN."""

    def __init__(self, body: Body) -> None:
        self.operations: dict[Expression, Operation] = {}
        self._ranges: dict[Expression, Range] = {}
        for let in walk(body):
            if isinstance(let, Let) and isinstance(let.value, Operation) and let.value.type == F32:
                self.operations[let.variable] = let.value
                low, high = self._computed(let.value)
                if low <= high:
                    self._ranges[let.variable] = _lowered(low), -_lowered(-high)

    def range_of(self, value: Expression) -> Range:
        if isinstance(value, Constant) and math.isfinite(value.value):
            return value.value, value.value
        return self._ranges.get(value, _ANY)

    def _computed(self, operation: Operation) -> Range:
        operator, operands = operation.operator, operation.operands
        first, last = self.range_of(operands[0]), self.range_of(operands[-1])
        if operator in ("min", "max") and any(isinstance(x, Constant) for x in operands):
            pick = min if operator == "min" else max
            return pick(first[0], last[0]), pick(first[1], last[1])
        if operator in ("multiply", "muladd"):
            corners = [a * b if a and b else 0.0 for a in first for b in self.range_of(operands[1])]
            first = 0.0 if operands[0] == operands[1] else min(corners), max(corners)
        if operator in ("add", "muladd"):
            return first[0] + last[0], first[1] + last[1]
        return first if operator == "multiply" else _ANY


def _lowered(bound: float) -> float:
    """A lower bound that allows for rounding, underflow and overflow."""
    if abs(bound) < _TINY:
        return 0.0 if bound >= 0 else -_TINY
    return -math.inf if bound < -_HUGE else min(bound - abs(bound) * _ROUNDING, _HUGE)


def _replace_quotients(
    body: Body, better: Callable[[Expression, Expression], Expression | None]
) -> Body:
    def change(statement: Statement) -> Body | None:
        if not isinstance(statement, Let) or not isinstance(value := statement.value, Operation):
            return None
        found = better(*value.operands) if (value.operator, value.type) == ("divide", F32) else None
        return (Let(statement.variable, found, statement.span),) if found else None

    return transform(body, change)


def _has_estimates(context: Context) -> bool:
    return context.settings.fast_math and context.machine.estimate_bits >= _ENOUGH_BITS


def use_reciprocal_roots(body: Body, context: Context) -> Body:
    if not _has_estimates(context):
        return body
    floats = _Floats(body)

    def better(dividend: Expression, divisor: Expression) -> Expression | None:
        root = floats.operations.get(divisor)
        if root is None or root.operator != "sqrt":
            return None
        (square,) = root.operands
        if floats.range_of(square)[0] >= _TINY:
            return apply("multiply", apply("estimate_rsqrt", square), dividend)
        # The unit takes a subnormal number for zero.
        small, one = apply("less", square, _TINY), constant(F32, 1)
        scaled = apply("multiply", square, select(small, constant(F32, 2.0**64), one))
        undo = select(small, constant(F32, 2.0**32), one)
        return apply("multiply", apply("multiply", apply("estimate_rsqrt", scaled), undo), dividend)

    return _replace_quotients(body, better)


def use_quick_division(body: Body, context: Context) -> Body:
    if not context.settings.fast_math:
        return body
    return _replace_quotients(body, lambda a, b: apply("quick_divide", a, b))


def refine_tame_quotients(body: Body, context: Context) -> Body:
    """For the maths library, which needs the last bit: no operand is extreme, so no slow path."""
    if not (_has_estimates(context) and context.machine.fma):
        return body
    floats = _Floats(body)

    def better(dividend: Expression, divisor: Expression) -> Expression | None:
        (low, high), size = floats.range_of(divisor), max(map(abs, floats.range_of(dividend)))
        if not (low >= 1 and max(high, size) < _HUGE):
            return None
        root = apply("estimate_rsqrt", divisor)
        reciprocal = apply("multiply", root, root)
        rough = apply("multiply", dividend, reciprocal)
        # With the signs this way round, a zero keeps its own.
        excess = apply("muladd", rough, divisor, apply("negate", dividend))
        return apply("muladd", apply("negate", excess), reciprocal, rough)

    return _replace_quotients(body, better)
