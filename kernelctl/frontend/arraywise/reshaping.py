"""`reshape` and `ravel`: a view where the strides allow one, and otherwise a copy."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from kernelctl.frontend import arrays
from kernelctl.frontend.arraywise.arguments import array_of, view_of
from kernelctl.frontend.arraywise.extents import as_extent, lasting, size_of
from kernelctl.frontend.arraywise.pending import copy_of, require_rank, stored
from kernelctl.frontend.arraywise.shapes import Shape, require, same_extent
from kernelctl.frontend.arraywise.views import with_axes
from kernelctl.frontend.conditions import branch
from kernelctl.frontend.context import Context
from kernelctl.frontend.numbers import both, cast, either, operate
from kernelctl.frontend.values import NEW_AXIS, Pending, Scalar, Tuple, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import ONE, TRUE
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.types import F64

_UNKNOWN = build.integer(-1)
_MESSAGE = "an array of the shape {} cannot be reshaped to {}"


def reshape(context: Context, a: Value, /, shape: Value) -> View:
    view = view_of(context, a)
    return _reshaped(context, view, _new_shape(context, view.shape, shape))


def ravel(context: Context, a: Value) -> View:
    """Unlike `reshape`, it gives a view only of an array with no gaps."""
    view = view_of(context, a)
    size = as_extent(context, size_of(view.shape))
    if len(view.axes) == 1 and view.as_array().strides == (_unit(view),):
        return view
    return _view_or_copy(context, view, (size,), 0, 0, _unit(view))


def flatten(context: Context, a: Value) -> View:
    array = array_of(context, a)
    copy = stored(context, array) if isinstance(array, Pending) else copy_of(context, array)
    return ravel(context, copy)


def _new_shape(context: Context, old: Shape, shape: Value) -> Shape:
    items = shape.items if isinstance(shape, Tuple) else (shape,)
    require_rank(context, len(items))
    asked = tuple(
        _UNKNOWN if isinstance(x, Scalar) and x.known == -1 else arrays.extents_of(context, x)[0]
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


def _has_no_overflow(extents: Sequence[Expression]) -> Expression:
    """A product that wraps could equal the array's size, and lead outside it."""
    if len(extents) < 2:
        return TRUE
    sizes = [cast(Scalar(extent), F64) for extent in extents]
    return operate("less", reduce(lambda x, y: operate("multiply", x, y), sizes), 2.0**62)


def _reshaped(context: Context, view: View, shape: Shape) -> View:
    """Axes that stay the same at either end keep their strides."""
    axes = [axis for axis in view.axes if axis.extent != ONE]
    old, new = [axis.extent for axis in axes], [extent for extent in shape if extent != ONE]
    if old == new:
        result = with_axes(view, axes)
    else:
        before = _common_length(old[:-1], new[:-1])
        after = _common_length(old[:before:-1], new[:before:-1])
        view = with_axes(view, axes or [NEW_AXIS])
        stride = view.as_array().strides[-1 - after]
        # A stride that is known only at run time would slow down the use of a copy too.
        is_plain = len(axes) - before - after == 1 or after or type(stride) is Constant
        unit = stride if is_plain or view.root.bytewise else ONE
        result = _view_or_copy(context, view, tuple(new) or (ONE,), before, after, unit)
    kept = iter(result.axes)
    return with_axes(result, [NEW_AXIS if extent == ONE else next(kept) for extent in shape])


def _common_length(first: Sequence[Expression], second: Sequence[Expression]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((k for k, (a, b) in pairs if a != b), min(len(first), len(second)))


def _unit(view: View) -> Expression:
    return build.integer(view.element.size) if view.root.bytewise else ONE


def _view_or_copy(
    context: Context, view: View, shape: Shape, before: int, after: int, unit: Expression
) -> View:
    """A view, if the elements on the axes between `before` and `after` are `unit` apart."""
    array = view.as_array()
    end = len(array.shape) - after
    expected = _strides(array.shape[before:end], unit)
    even: Expression = TRUE
    for axis, stride in enumerate(expected, before):
        single = operate("less_equal", array.shape[axis], 1)
        even = both(even, either(same_extent(array.strides[axis], stride), single))

    def as_view() -> View:
        middle = _strides(shape[before : len(shape) - after], unit)
        strides = (
            lasting(context, x) for x in (*array.strides[:before], *middle, *array.strides[end:])
        )
        offset = lasting(context, array.offset)
        root = array._replace(shape=shape, strides=tuple(strides), offset=offset)
        return View.whole(root, view.origins, view.name)

    def as_copy() -> View:
        copy = copy_of(context, view)
        return View.whole(build.row_major(copy.root.base, copy.element, shape), copy.origins, "")

    result = branch(context, even, as_view, as_copy)
    assert isinstance(result, View)
    return replace(result, name=view.name)


def _strides(shape: Sequence[Expression], unit: Expression) -> list[Expression]:
    """As `build.row_major` forms them, so that a whole array's are recognised."""
    strides = [unit]
    for extent in shape[:0:-1]:
        strides.insert(0, build.multiply(extent, strides[0]))
    return strides


FUNCTIONS: dict[str, Callable[..., Value]] = {"reshape": reshape, "ravel": ravel}
