"""Python's own `sum`, `min`, `max`, `any` and `all` of an array, which go element by element."""

from collections.abc import Callable
from functools import partial

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import reducing
from kernelctl.frontend.arrays.folding import fold
from kernelctl.frontend.arrays.nests import StatementLoops, emit_versions
from kernelctl.frontend.arrays.pending import current, stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.numbers import WEAK_INT, cast, operate
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View, describe
from kernelctl.ir import build
from kernelctl.ir.nodes import Assign, Declare
from kernelctl.ir.signature import ScalarType


def _vector(context: Context, name: str, value: Value) -> View | Pending:
    if not isinstance(value, View | Pending) or len(value.shape) != 1:
        hint = f"use np.{name}, or a loop"
        raise context.error(f"{name} takes a 1-D array, not {describe(value)}", hint)
    return value


def extreme(context: Context, name: str, value: Value) -> Scalar:
    """`min` or `max`, which keeps a NaN only if it comes first."""
    view = stored(context, _vector(context, name, value))
    some = operate("not_equal", view.shape[0], 0)
    context.check(some, "value", f"{name}() of an empty array has no value")
    first = context.as_scalar(arrays.read(context, view.at(build.ZERO))).expression
    return Scalar(
        fold(context, None, view.shape, name, first, lambda x, at: x.read(view, at).expression)
    )


def _sum(context: Context, iterable: Value, /) -> Scalar:
    """In order, and in the elements' own type."""
    array = _vector(context, "sum", iterable)
    source = current(context, array, Cost.COSTLY)
    element = arithmetic.result_type(context, "add", WEAK_INT, ScalarType(array.element)).element
    total = context.names.variable(element, mutable=True)
    context.emit(Declare(total, build.constant(element, 0), context.span))

    def emit(nest: StatementLoops) -> None:
        with nest.loops(array.shape, parallel=False) as at:
            step = build.apply("add", total, cast(nest.read(source, at), element))
            context.emit(Assign(total, step, context.span))

    emit_versions(context, emit)
    return Scalar(context.let(total))


def _truth(name: str, context: Context, iterable: Value, /) -> Scalar:
    result = reducing.FUNCTIONS[name](context, _vector(context, name, iterable))
    return Scalar(context.as_scalar(result).expression, weak=True)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "builtins.sum": _sum,
    "builtins.any": partial(_truth, "any"),
    "builtins.all": partial(_truth, "all"),
}
