"""Compare a length with a bound by their squares, and take the root only where those are close.

    far = hypot(x, y) > k       =>    gap = x * x + y * y - k * k
                                      far = gap > 0
                                      if not abs(gap) > margin: far = hypot(x, y) > k      # rare

The margin covers the rounding of both ways, so the answer is the same. NaN takes the rare way, as
does any length beside a bound whose square may leave the range.
"""

import math
from collections import Counter

from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    If,
    Let,
    Operation,
    Statement,
)
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.types import BOOL
from kernelctl.ir.walk import reads, transform, walk
from kernelctl.transforms.context import Context

_MARGIN = 16  # in units of the last place


def compare_squares(body: Body, context: Context) -> Body:
    lets = [x for x in walk(body) if type(x) is Let and type(x.value) is Operation]
    operations: dict[Expression, Operation] = {x.variable: x.value for x in lets}  # type: ignore[misc]
    if not (lengths := {x: y for x, y in operations.items() if y.operator == "hypot"}):
        return body
    sides = {
        let: side
        for let in lets
        if (test := operations[let.variable]).operator in COMPARISONS
        for side, (length, bound) in enumerate((test.operands, test.operands[::-1]))
        if length in lengths and bound not in lengths and _may_be_tame(bound)
    }
    compared = Counter(operations[let.variable].operands[side] for let, side in sides.items())
    uses = Counter[Expression](
        variable for statement in walk(body) for variable in reads(statement)
    )
    unneeded = {length for length, count in compared.items() if count == uses[length]}

    def change(let: Statement) -> Body | None:
        if type(let) is not Let or let not in sides:
            return () if type(let) is Let and let.variable in unneeded else None
        test, side = operations[let.variable], sides[let]
        if (length := test.operands[side]) not in unneeded:
            return None
        return _by_squares(let, test, side, lengths[length], context)

    return transform(body, change)


def _tame_range(bound: Expression) -> tuple[float, float]:
    reach = 2.0 ** (bound.type.format.bias // 4)
    return 1 / reach, reach


def _may_be_tame(bound: Expression) -> bool:
    low, high = _tame_range(bound)
    return type(bound) is not Constant or low < bound.value < high


def _by_squares(let: Let, test: Operation, side: int, length: Operation, context: Context) -> Body:
    name, bound, span = test.operator, test.operands[1 - side], let.span
    (x, y), (low, high) = length.operands, _tame_range(bound)
    limit = apply("multiply", bound, bound)
    is_tame = apply("and", apply("greater", bound, low), apply("less", bound, high))
    margin = apply("multiply", limit, _MARGIN * x.type.format.epsilon)
    margin = select(is_tame, margin, constant(x.type, math.inf))
    gap, result = context.names.variable(x.type), context.names.variable(BOOL, mutable=True)
    order = -1 if side else 1
    exact = Assign(result, apply(name, *(length, bound)[::order]), span)
    is_close = apply("not", apply("greater", apply("absolute", gap), margin))
    return (
        Let(gap, apply("muladd", x, x, apply("muladd", y, y, apply("negate", limit))), span),
        Declare(result, apply(name, *(gap, constant(x.type, 0))[::order]), span),
        If(is_close, (exact,), (), span, rare=True),
        Let(let.variable, result, span),
    )
