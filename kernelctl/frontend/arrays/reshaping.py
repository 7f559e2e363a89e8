"""`reshape` and `ravel`: a view where the strides allow one, and otherwise a copy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.arguments import array_of, is_fortran
from kernelctl.frontend.arrays.extents import as_extent, lasting, size_of
from kernelctl.frontend.arrays.guesses import note_reshape, presume
from kernelctl.frontend.arrays.orders import has_no_gaps, row_strides, unit_of
from kernelctl.frontend.arrays.pending import copy_of, in_rows, require_rank, stored
from kernelctl.frontend.arrays.shapes import Shape, require, same_extent
from kernelctl.frontend.arrays.views import transpose, with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.scalars.numbers import (
    both,
    cast,
    choose,
    either,
    negation,
    operate,
    whole_number,
)
from kernelctl.frontend.values import NEW_AXIS, NONE, Pending, Scalar, Tuple, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import ONE, TRUE
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.types import F64, I64

_UNKNOWN = build.integer(-1)
_MESSAGE = "an array of the shape {} cannot be reshaped to {}"


def reshape(context: Context, a: Value, /, shape: Value, order: Value = NONE) -> View:
    array, items = _with_axes(context, a), arrays.shape_items(context, shape)
    if is_fortran(context, order):
        return transpose(context, reshape(context, transpose(context, array), Tuple(items[::-1])))
    extents = _new_shape(context, array.shape, items)
    view = stored(context, in_rows(array) if len(extents) == 1 else array)
    note_reshape(context, view)
    return reshaped(context, view, extents)


def ravel(context: Context, a: Value, order: Value = NONE) -> View:
    """Unlike `reshape`, it gives a view only of a C-contiguous array."""
    array = _with_axes(context, a)
    array = transpose(context, array) if is_fortran(context, order) else array
    if isinstance(array, View):
        note_reshape(context, array)
    return flat(context, array)


def _with_axes(context: Context, a: Value) -> View | Pending:
    return array_of(context, Tuple((a,)) if isinstance(a, Scalar) else a)


def flat(context: Context, array: View | Pending) -> View:
    """`ravel`, for a caller to which a view and a copy are alike."""
    view = stored(context, in_rows(array))
    size = as_extent(context, size_of(view.shape))
    if len(view.axes) == 1 and view.as_array().strides == (unit_of(view),):
        return view
    return _view_or_copy(context, view, has_no_gaps(view), (size,), [unit_of(view)])


def _new_shape(context: Context, old: Shape, items: tuple[Value, ...]) -> Shape:
    require_rank(context, len(items))
    items = _inferred(context, old, items)
    asked = tuple(
        _UNKNOWN if isinstance(x, Scalar) and x.known == -1 else arrays.checked_extent(context, x)
        for x in items
    )
    if asked.count(_UNKNOWN) > 1:
        hint = "compute the others from the shape"
        raise context.error("only one extent can be -1", hint)
    # Cancel the extents that both shapes have, which often leaves nothing to divide or test.
    left, given = list(old), []
    for extent in asked:
        if extent in left:
            left.remove(extent)
        elif extent != _UNKNOWN:
            given.append(extent)
    known = [extent for extent in asked if extent != _UNKNOWN]
    size, divisor = size_of(left), size_of(given)
    if _UNKNOWN not in asked:
        shared = [operate("equal", extent, 0) for extent in old if extent in asked]
        fits = reduce(either, shared, same_extent(size, divisor))
        require(context, [fits, _has_no_overflow(given)], _MESSAGE, old, asked)
        return asked
    divides = TRUE if divisor == ONE else operate("equal", operate("modulo", size, divisor), 0)
    conditions = [operate("not_equal", extent, 0) for extent in known]
    require(context, [*conditions, _has_no_overflow(given), divides], _MESSAGE, old, asked)
    rest = as_extent(context, size if divisor == ONE else operate("floor_divide", size, divisor))
    return tuple(rest if extent == _UNKNOWN else extent for extent in asked)


def _inferred(context: Context, old: Shape, items: tuple[Any, ...]) -> tuple[Any, ...]:
    """The items, of which one that turns out to be -1 takes what the others leave."""
    if not all(isinstance(x, Scalar) and x.element.is_integer and x.known != -1 for x in items):
        return items
    numbers = [cast(x, I64) for x in items]

    def inferred(k: int) -> Value:
        number, is_sum = numbers[k], type(numbers[k]) is Operation
        if items[k].interval[0] >= 0 or is_sum or number in context.extents:
            return items[k]
        number, others = (
            whole_number(context, items[k], "an extent"),
            numbers[:k] + numbers[k + 1 :],
        )
        divisor = context.share(size_of(others))
        is_open = both(operate("equal", number, -1), operate("greater", divisor, 0))
        rest = operate("floor_divide", size_of(old), operate("max", divisor, 1))
        return Scalar(context.let(choose(is_open, rest, number)), weak=True)

    return tuple(map(inferred, range(len(items))))


def _has_no_overflow(extents: Sequence[Expression]) -> Expression:
    """A product that wraps could equal the array's size, and lead outside it."""
    if len(extents) < 2:
        return TRUE
    sizes = [cast(Scalar(extent), F64) for extent in extents]
    return operate("less", reduce(lambda x, y: operate("multiply", x, y), sizes), 2.0**62)


def reshaped(context: Context, view: View, shape: Shape) -> View:
    axes = [axis for axis in view.axes if axis.extent != ONE]
    old, new = [axis.extent for axis in axes], [extent for extent in shape if extent != ONE]
    if old == new:
        result = with_axes(view, axes)
    else:
        result = _regrouped(context, with_axes(view, axes or [NEW_AXIS]), tuple(new) or (ONE,))
    kept = iter(result.axes)
    return with_axes(result, [NEW_AXIS if extent == ONE else next(kept) for extent in shape])


def _regrouped(context: Context, view: View, shape: Shape) -> View:
    """Axes that stay the same at either end keep their strides."""
    old, strides = view.shape, view.as_array().strides
    before = _common_length(old[:-1], shape[:-1])
    after = _common_length(old[:before:-1], shape[:before:-1])
    changed = slice(before, -after or None)
    possible, middle = _strides_of_view(context, old[changed], strides[changed], shape[changed])
    new = [*strides[:before], *middle, *strides[len(old) - after :]]
    # A last stride that is known only at run time would slow down the use of a copy too.
    is_plain = type(new[-1]) is Constant or (type(strides[-1]) is Constant and strides[-1] != ONE)
    if not (is_plain or after or possible == TRUE or view.root.bytewise):
        spaced = both(operate("not_equal", new[-1], 1), operate("greater", shape[-1], 1))
        if presume(context, both(possible, spaced), view.origins):
            possible, new[-1] = both(possible, negation(spaced)), ONE
    return _view_or_copy(context, view, possible, shape, new)


def _strides_of_view(
    context: Context, old: Shape, strides: Sequence[Expression], new: Shape
) -> tuple[Expression, list[Expression]]:
    """Whether a view can have the new shape, and its strides if so.

    Each old axis must carry on evenly from those inside it, unless a new axis starts with it.
    """
    if list(strides) == row_strides(old, strides[-1]):
        return TRUE, row_strides(new, strides[-1])
    blocks, new_blocks = ([context.share(x) for x in row_strides(y, ONE)] for y in (old, new))
    possible: Expression = TRUE
    onward = build.multiply(old[-1], strides[-1])
    for axis in reversed(range(len(old) - 1)):
        single = operate("less_equal", old[axis], 1)
        starts = (same_extent(blocks[axis], block) for block in new_blocks)
        fits = reduce(either, starts, either(single, same_extent(strides[axis], onward)))
        possible = context.share(both(possible, fits))
        onward = context.share(choose(single, onward, build.multiply(old[axis], strides[axis])))
    result: list[Expression] = []
    stride = strides[-1]
    for extent, block in zip(new[::-1], new_blocks[::-1], strict=True):
        for axis, own in enumerate(strides):
            starts_here = both(same_extent(blocks[axis], block), operate("greater", old[axis], 1))
            stride = context.share(choose(starts_here, own, stride))
        result.insert(0, stride)
        stride = build.multiply(extent, stride)
    return possible, result


def _common_length(first: Sequence[Expression], second: Sequence[Expression]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((k for k, (a, b) in pairs if a != b), min(len(first), len(second)))


def _view_or_copy(
    context: Context, view: View, possible: Expression, shape: Shape, strides: Sequence[Expression]
) -> View:
    """A view with that shape and those strides if that is `possible`, or else a row-major copy."""
    possible = context.share(possible)
    rows = tuple(range(len(shape))) if view.order == tuple(range(len(view.axes))) else None

    def as_view() -> View:
        array = view.as_array()
        root = array._replace(shape=shape, offset=lasting(context, array.offset))
        root = root._replace(strides=tuple(lasting(context, x) for x in strides))
        return View.whole(root, view.origins, view.name, rows)

    def as_copy() -> View:
        copy = copy_of(context, view)
        return View.whole(build.row_major(copy.root.base, copy.element, shape), copy.origins, "")

    result = branch(context, possible, as_view, as_copy)
    assert isinstance(result, View)
    if type(possible) is not Constant:
        # As choices and not as merged variables, the strides can be tested at the kernel's start.
        pairs = zip(strides, row_strides(shape, unit_of(view)), strict=True)
        chosen = tuple(lasting(context, choose(possible, *pair)) for pair in pairs)
        root = result.root._replace(shape=shape, strides=chosen)
        result = View.whole(root, result.origins, view.name, rows)
    return replace(result, name=view.name)
