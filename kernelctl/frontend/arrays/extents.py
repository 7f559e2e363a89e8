"""Arithmetic on extents and positions, kept in a canonical affine form so that equals look alike.

`a[2:]` and `a[1:-1]` then have the very same extent, and need no test to be added together.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import islice

from kernelctl.frontend.context import Context
from kernelctl.ir import build
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.walk import variables_in

_MOST_VARIABLES = 6  # in an expression that is repeated at each use

Atoms = dict[str, Expression]  # what the names of an affine form stand for: anything but a sum


def _affine(expression: Expression, atoms: Atoms) -> Affine:
    match expression:
        case Constant(_, value):
            return Affine(value)
        case Operation("add" | "subtract" as sign, _, (left, right)):
            return _affine(left, atoms) + _affine(right, atoms) * (1 if sign == "add" else -1)
        case Operation("multiply", _, (other, Constant(_, factor)) | (Constant(_, factor), other)):
            return _affine(other, atoms) * factor
    atoms[name := repr(expression)] = expression
    return Affine.atom(name)


def _expression(form: Affine, atoms: Atoms) -> Expression:
    total: Expression = ZERO
    for name, factor in sorted(form.shape, key=lambda term: term[1] < 0):
        step = build.add if factor > 0 else build.subtract
        total = step(total, build.multiply(atoms[name], abs(factor)))
    return build.add(total, form.constant)


def tidy(expression: Expression) -> Expression:
    """The same sum, with its parts collected and in a fixed order."""
    atoms: Atoms = {}
    return _expression(_affine(expression, atoms), atoms)


def minus(left: Expression, right: Expression | int) -> Expression:
    return tidy(build.subtract(left, right))


def gap(left: Expression, right: Expression) -> int | None:
    """`left - right`, if that is a constant."""
    difference = minus(left, right)
    return difference.value if type(difference) is Constant else None


def at_least_zero(context: Context, expression: Expression) -> Expression:
    atoms: Atoms = {}
    expression = tidy(expression)  # whose constants have wrapped to 64 bits
    form = _affine(expression, atoms)
    constant, parts = form.constant, [(atoms[name], factor) for name, factor in form.shape]
    if not parts:
        return build.integer(max(constant, 0))
    if constant >= 0 and all(factor > 0 and x in context.extents for x, factor in parts):
        return expression
    match parts:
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
