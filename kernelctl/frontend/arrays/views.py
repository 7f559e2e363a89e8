"""The functions that rearrange an array's axes, and copy nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kernelctl.frontend.arrays.arguments import axes_of, axis_of, view_of
from kernelctl.frontend.arrays.extents import as_extent, lasting
from kernelctl.frontend.arrays.pending import require_rank
from kernelctl.frontend.arrays.slicing import Slice, sliced
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import operate
from kernelctl.frontend.values import DIAGONAL, NEW_AXIS, NONE, Axis, Tuple, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Expression


def with_axes(view: View, axes: Sequence[Axis]) -> View:
    return replace(view, axes=tuple(axes), skipped=0)


def part(view: View, axis: int, start: Expression, extent: Expression) -> View:
    """A stretch of one axis that is known to be in range."""
    old, first = view.axes[axis], list(view.start)
    first[old.root_axis] = build.add(first[old.root_axis], build.multiply(start, old.step))
    axes = (*view.axes[:axis], old._replace(extent=extent), *view.axes[axis + 1 :])
    return replace(view, start=tuple(first), axes=axes)


def transpose(context: Context, a: Value, axes: Value = NONE) -> View:
    view = view_of(context, a)
    order = axes_of(context, axes, len(view.axes))[:: -1 if axes == NONE else 1]
    if len(order) != len(view.axes):
        hint = "name each axis once, or none to reverse them"
        raise context.error(
            f"a {len(view.axes)}-D array needs that many axes, not {len(order)}", hint
        )
    return with_axes(view, [view.axes[axis] for axis in order])


def _swap_axes(context: Context, a: Value, axis1: Value, axis2: Value) -> View:
    view = view_of(context, a)
    axes = list(view.axes)
    first, second = (axis_of(context, axis, len(axes)) for axis in (axis1, axis2))
    axes[first], axes[second] = axes[second], axes[first]
    return with_axes(view, axes)


def diagonal(context: Context, matrix: View) -> View:
    """Read-only, as NumPy's is."""
    array = matrix.as_array()
    rows, columns = array.shape
    size = rows if rows == columns else as_extent(context, operate("min", rows, columns))
    stride, offset = (lasting(context, x) for x in (build.add(*array.strides), array.offset))
    root = array._replace(shape=(size,), strides=(stride,), offset=offset)
    return View.whole(root, matrix.origins | {DIAGONAL}, f"np.diag({matrix.name})")


def _flip(context: Context, m: Value, axis: Value = NONE) -> View:
    view = view_of(context, m)
    for number in axes_of(context, axis, len(view.axes)):
        view = sliced(context, view, number, Slice(step=build.integer(-1)))
    return view


def _expand_dims(context: Context, a: Value, axis: Value) -> View:
    view = view_of(context, a)
    added = axis if isinstance(axis, Tuple) else Tuple((axis,))
    rank, old = len(view.axes) + len(added.items), iter(view.axes)
    require_rank(context, rank)
    new = axes_of(context, added, rank)
    return with_axes(view, [NEW_AXIS if number in new else next(old) for number in range(rank)])


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "transpose": transpose,
    "swapaxes": _swap_axes,
    "flip": _flip,
    "flipud": lambda context, m: _flip(context, m, literal(0)),
    "fliplr": lambda context, m: _flip(context, m, literal(1)),
    "expand_dims": _expand_dims,
}
