"""Running sums and products, and differences of neighbours."""

from collections.abc import Callable
from functools import partial

from kernelctl.frontend.arrays import elementwise, orders
from kernelctl.frontend.arrays.arguments import array_of, axis_of, constant_integer, view_of
from kernelctl.frontend.arrays.nests import StatementLoops, emit_versions, place_at, put
from kernelctl.frontend.arrays.pending import current
from kernelctl.frontend.arrays.reducing import total_type
from kernelctl.frontend.arrays.reshaping import flat
from kernelctl.frontend.arrays.slicing import Slice, sliced
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.values import NONE, Cost, Scalar, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Assign, Declare

_ON_BOOLEANS = {"add": "or", "multiply": "and"}
_LAST, _ONCE = literal(-1), literal(1)
_MOST_DIFFERENCES = 16


def _running(
    operator: str, context: Context, a: Value, axis: Value = NONE, dtype: Value = NONE
) -> View:
    """In NumPy's order, so with NumPy's bits."""
    array = array_of(context, a)
    source = current(context, array, Cost.COSTLY)
    shape, element = array.shape, total_type(context, array.element, dtype)
    along = list(range(len(shape))) if axis == NONE else [axis_of(context, axis, len(shape))]
    across = [number for number in range(len(shape)) if number not in along]
    models = [] if axis == NONE else [orders.model_of(context, array)]
    result = orders.allocate(context, element, shape, orders.of_ufunc(context, shape, models))
    start = build.constant(element, -0.0 if operator == "add" else 1)
    operator = _ON_BOOLEANS[operator] if element.is_bool else operator

    def emit(nest: StatementLoops) -> None:
        total = context.names.variable(element, mutable=True)
        with nest.loops([shape[number] for number in across]) as outer:
            context.emit(Declare(total, start, context.span))
            with nest.loops([shape[number] for number in along], parallel=False) as inner:
                positions = dict(zip(across + along, (*outer, *inner), strict=True))
                at = [positions[number] for number in range(len(shape))]
                step = build.apply(operator, total, cast(nest.read(source, at), element))
                context.emit(Assign(total, step, context.span))
                put(context, place_at(result, at), Scalar(total))

    emit_versions(context, emit)
    return flat(context, result) if axis == NONE else result


def _differences(context: Context, a: Value, n: Value = _ONCE, axis: Value = _LAST) -> Value:
    order, result = constant_integer(context, n, "the order of np.diff"), a
    if not 0 <= order <= _MOST_DIFFERENCES:
        hint = "call it in a loop"
        raise context.error(f"the order of np.diff is 0 to {_MOST_DIFFERENCES}, not {order}", hint)
    for _ in range(order):
        view = view_of(context, result)
        number = axis_of(context, axis, len(view.axes))
        later = sliced(context, view, number, Slice(start=build.ONE))
        earlier = sliced(context, view, number, Slice(stop=build.integer(-1)))
        operator = "xor" if view.element.is_bool else "subtract"
        result = elementwise.binary(context, operator, later, earlier)
    return result


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "cumsum": partial(_running, "add"),
    "cumprod": partial(_running, "multiply"),
    "diff": _differences,
}
