"""Views: slices, transposes and new axes, none of which copies an element."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelctl.frontend.arrays.arguments import axes_of, view_of
from kernelctl.frontend.arrays.extents import as_extent, at_least_zero, gap, lasting, minus
from kernelctl.frontend.arrays.pending import require_rank
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import choose, operate
from kernelctl.frontend.values import NEW_AXIS, NONE, Axis, Scalar, Tuple, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import MAX_DIMENSION

_BEYOND = MAX_DIMENSION + 1  # any larger bound or step means the same, and might overflow


class Slice(NamedTuple):
    """The three parts as i64, or None where they are left out."""

    start: Expression | None = None
    stop: Expression | None = None
    step: Expression | None = None


def sliced(context: Context, view: View, number: int, bounds: Slice) -> View:
    """The view with its axis `number` sliced."""
    if bounds == Slice():
        return view
    axis = view.axes[number]
    step = _step(context, bounds.step or ONE)
    first, count = _range(context, bounds, step, axis.extent)
    count = as_extent(context, count)
    width = gap(bounds.stop, bounds.start or ZERO) if bounds.stop else None
    if step == ONE and width is not None and width > 0:
        context.greatest_extents[count] = width
    is_last = bounds.start == build.integer(-1) and not bounds.stop
    if (step == ONE and (width == 1 or is_last)) or axis.extent in context.short_extents:
        context.short_extents.add(count)
    start, axes = list(view.start), list(view.axes)
    moved = build.add(start[axis.root_axis], build.multiply(first, axis.step))
    start[axis.root_axis] = lasting(context, moved)
    axes[number] = Axis(axis.root_axis, count, lasting(context, build.multiply(axis.step, step)))
    return replace(view, start=tuple(start), axes=tuple(axes))


def _limited(value: Expression) -> Expression:
    return operate("max", operate("min", value, _BEYOND), -_BEYOND)


def _step(context: Context, step: Expression) -> Expression:
    if step == ZERO:
        hint = "leave it out to take every element"
        raise context.error("a slice's step cannot be zero", hint)
    step = context.fix(_limited(step))
    context.check(operate("not_equal", step, 0), "value", "a slice's step cannot be zero")
    return step


def _range(
    context: Context, bounds: Slice, step: Expression, extent: Expression
) -> tuple[Expression, Expression]:
    """The first index and the count. The first index means nothing when the count is 0."""
    rising = context.share(operate("greater", step, 0))
    floor = choose(rising, ZERO, build.integer(-1))
    ceiling = build.add(extent, floor)
    # With a known direction, a bound that overshoots the other one just leaves the slice empty.
    known = rising.value if type(rising) is Constant else None

    def position(bound: Expression | None, is_low: bool | None) -> Expression | None:
        if bound is None:
            return None
        if type(bound) is not Constant or is_low is None:
            bound = lasting(context, bound)
            from_end = operate("max", build.add(bound, extent), floor)
            clamped = choose(operate("less", bound, 0), from_end, operate("min", bound, ceiling))
            return lasting(context, clamped)
        bound = _limited(bound)
        if operate("less", bound, 0) == build.TRUE:
            from_end = build.add(extent, bound)
            return operate("max", from_end, floor) if is_low else from_end
        return bound if is_low else operate("min", bound, ceiling)

    start = position(bounds.start, known) or choose(rising, floor, ceiling)
    stop = position(bounds.stop, None if known is None else not known)
    stop = stop or choose(rising, ceiling, floor)
    length = at_least_zero(context, choose(rising, minus(stop, start), minus(start, stop)))
    pitch = operate("absolute", step)
    if pitch == ONE:
        return start, length
    return start, operate("floor_divide", build.add(length, minus(pitch, 1)), pitch)


def with_axes(view: View, axes: Sequence[Axis]) -> View:
    return replace(view, axes=tuple(axes), skipped=0)


def part(view: View, axis: int, start: Expression, extent: Expression) -> View:
    """`extent` elements along one axis, which are known to be in range."""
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


def expand_dims(context: Context, a: Value, axis: Value) -> View:
    added = axis if isinstance(axis, Tuple) else Tuple((axis,))
    if isinstance(a, Scalar):
        axes_of(context, added, len(added.items))
        return with_axes(view_of(context, Tuple((a,))), [NEW_AXIS] * len(added.items))
    view = view_of(context, a)
    rank, old = len(view.axes) + len(added.items), iter(view.axes)
    require_rank(context, rank)
    new = axes_of(context, added, rank)
    return with_axes(view, [NEW_AXIS if number in new else next(old) for number in range(rank)])
