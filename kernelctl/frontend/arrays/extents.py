"""Arithmetic on extents and positions, in forms that are alike whenever their values plainly are.

`a[2:]` and `a[1:-1]` then have the very same extent, and need no test to be added together.
"""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import islice

from kernelctl.frontend.context import Context
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.walk import variables_in

# Multiples of whatever is not a sum. The constant part is the multiple of ONE.
Terms = dict[Expression, int]

_MOST_VARIABLES = 6  # in an expression that is repeated at each use


def _terms(expression: Expression, scale: int, into: Terms) -> Terms:
    match expression:
        case Constant(_, value):
            into[ONE] += scale * value
        case Operation("add" | "subtract" as sign, _, (left, right)):
            _terms(right, scale if sign == "add" else -scale, _terms(left, scale, into))
        case Operation("multiply", _, (other, Constant(_, factor)) | (Constant(_, factor), other)):
            _terms(other, scale * factor, into)
        case _:
            into[expression] += scale
    return into


def terms(expression: Expression) -> Terms:
    return {part: scale for part, scale in _terms(expression, 1, Counter()).items() if scale}


def tidy(expression: Expression) -> Expression:
    """The same sum, with its parts collected and in a fixed order."""
    parts = terms(expression)
    constant, total = parts.pop(ONE, 0), ZERO
    for part in sorted(parts, key=lambda part: (parts[part] < 0, repr(part))):
        step = build.add if parts[part] > 0 else build.subtract
        total = step(total, build.multiply(part, abs(parts[part])))  # type: ignore[assignment]
    return build.add(total, constant)


def minus(left: Expression, right: Expression | int) -> Expression:
    return tidy(build.subtract(left, right))


def gap(left: Expression, right: Expression) -> int | None:
    """`left - right`, if that is a constant."""
    difference = minus(left, right)
    return difference.value if type(difference) is Constant else None


def at_least_zero(context: Context, expression: Expression) -> Expression:
    expression = tidy(expression)
    parts = terms(expression)
    constant = parts.pop(ONE, 0)
    if not parts:
        return build.integer(max(constant, 0))
    if constant >= 0 and all(scale > 0 and x in context.extents for x, scale in parts.items()):
        return expression
    match list(parts.items()):
        case [(Operation("max", _, (inner, Constant(_, 0))), 1)] if constant <= 0:
            return at_least_zero(context, build.add(inner, constant))
    return build.apply("max", expression, 0)


def lasting(context: Context, expression: Expression) -> Expression:
    """A form that no assignment changes. A small one stays an expression, to be compared later."""
    variables = list(islice(variables_in([expression]), _MOST_VARIABLES + 1))
    if len(variables) > _MOST_VARIABLES or any(variable.mutable for variable in variables):
        return context.fix(expression)
    return context.fix(expression) if _depth(expression) > _MOST_VARIABLES else expression


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression.operands)) if type(expression) is Operation else 0


def as_extent(context: Context, expression: Expression) -> Expression:
    """`expression`, which is known to be neither negative nor too large."""
    extent = lasting(context, expression)
    # Any other variable may have been checked on this path alone.
    if all(variable in context.extents for variable in variables_in([extent])):
        context.extents.add(extent)
    return extent


def is_short(context: Context, extent: Expression) -> bool:
    """Whether an extent is 0 or 1, so that its only index is 0."""
    return extent == ONE or extent in context.short_extents


def size_of(shape: Iterable[Expression]) -> Expression:
    return reduce(build.multiply, shape, ONE)  # type: ignore[arg-type]
