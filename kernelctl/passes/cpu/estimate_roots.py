"""Under `fast_math`, divide by an f32 square root through the machine's reciprocal root estimate.

    y = a / sqrt(x)                =>    r = newton_step(estimate_rsqrt(x))
                                         y = a * r
                                         if not r > 0: y = a / sqrt(x)      # rare

Newton's method brings the estimate within 5 ULP.
"""

from collections import Counter

from kernelctl.ir.build import apply
from kernelctl.ir.nodes import Assign, Body, Declare, Expression, If, Let, Operation, Statement
from kernelctl.ir.types import F32
from kernelctl.ir.walk import reads, splice, walk, with_bodies
from kernelctl.transforms.context import Context


def estimate_roots(body: Body, context: Context) -> Body:
    values = (x.value for x in walk(body) if type(x) is Let and type(x.value) is Operation)
    if not (context.settings.fast_math and any(x.operator == "sqrt" for x in values)):
        return body
    uses = Counter(variable for statement in walk(body) for variable in reads(statement))

    def visit(statements: Body) -> Body:
        radicands: dict[Expression, Expression] = {}  # of the roots taken in this very body

        def change(statement: Statement) -> Body | None:
            match statement:
                case Let(root, Operation("sqrt", type, (radicand,))) if type == F32:
                    radicands.update({root: radicand} if uses[root] == 1 else {})
                case Let(_, Operation("divide", _, (dividend, root))) if root in radicands:
                    return _refined(statement, dividend, radicands[root], context)
            return (with_bodies(statement, visit),)

        return splice(statements, change)

    return visit(body)


def _refined(division: Let, dividend: Expression, radicand: Expression, context: Context) -> Body:
    span, result = division.span, context.names.variable(F32, mutable=True)
    root = Operation("estimate_rsqrt", F32, (radicand,))
    for _ in range(1 if context.machine.estimate_bits >= 11 else 2):
        error = apply("muladd", apply("negate", apply("multiply", radicand, root)), root, 1.0)
        root = apply("muladd", apply("multiply", root, 0.5), error, root)
    # Zero, infinity, NaN, what is negative and a subnormal that counts as zero end as NaN or -inf.
    unusable = apply("not", apply("greater", root, 0.0))
    exact = Assign(result, apply("divide", dividend, apply("sqrt", radicand)), span)
    return (
        Declare(result, apply("multiply", root, dividend), span),
        If(unusable, (exact,), (), span, rare=True),
        Let(division.variable, result, span),
    )
