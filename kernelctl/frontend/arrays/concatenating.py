"""New arrays made of pieces: `np.concatenate`, the stacking functions and `np.roll`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.arguments import array_of, axis_of, operand_of, view_of
from kernelctl.frontend.arrays.extents import as_extent, lasting, minus, tidy
from kernelctl.frontend.arrays.nests import Operand, emit_versions, fill
from kernelctl.frontend.arrays.pending import current, require_rank, scratch, shape_of
from kernelctl.frontend.arrays.reshaping import flat
from kernelctl.frontend.arrays.shapes import Shape, require, same_extent
from kernelctl.frontend.arrays.views import part, with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import operate, promote, whole_number
from kernelctl.frontend.values import NEW_AXIS, NONE, Scalar, Tuple, Value, View, describe, literal
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import ScalarType

_FIRST = literal(0)
_MESSAGE = "arrays of the shapes {} and {} cannot be joined"


def _pieces(context: Context, sequence: Value) -> list[Operand]:
    if not isinstance(sequence, Tuple) or not sequence.items:
        hint = "write the arrays in brackets, as in (a, b)"
        raise context.error(f"expected a tuple of arrays, not {describe(sequence)}", hint)
    return [operand_of(context, item) for item in sequence.items]


def _joined(
    context: Context, pieces: Sequence[Operand], least_rank: int, axis: Value, rows: bool = False
) -> View:
    """A piece with fewer than `least_rank` axes gains leading ones. `rows` sets the order."""
    shapes = [(ONE,) * (least_rank - len(shape_of(x))) + shape_of(x) for x in pieces]
    first = shapes[0]
    if not all(shapes) or any(len(shape) != len(first) for shape in shapes):
        ranks = ", ".join(str(len(shape)) for shape in shapes)
        hint = "add an axis with a[None], or use np.hstack or np.vstack"
        raise context.error(f"the arrays to join need the same number of axes, not {ranks}", hint)
    along = axis_of(context, axis, len(first))
    for shape in shapes[1:]:
        agree = [same_extent(first[k], shape[k]) for k in range(len(first)) if k != along]
        require(context, agree, _MESSAGE, first, shape)
    element = promote(context, (ScalarType(piece.element) for piece in pieces)).element
    total = as_extent(context, tidy(reduce(build.add, (shape[along] for shape in shapes))))
    whole = (*first[:along], total, *first[along + 1 :])
    models = [] if rows else [orders.model_of(context, piece) for piece in pieces]
    result = orders.allocate(context, element, whole, orders.of_copy(context, whole, models))
    start: Expression = ZERO
    for piece, shape in zip(pieces, shapes, strict=True):
        # With the piece's own extents, which are checked above, nothing has to be assumed.
        target = _with_shape(part(result, along, start, shape[along]), shape)
        emit_versions(context, partial(fill, target=target, source=current(context, piece)))
        start = lasting(context, tidy(build.add(start, shape[along])))
    return result


def _with_shape(view: View, shape: Shape) -> View:
    pairs = zip(view.axes, shape, strict=True)
    return with_axes(view, [axis._replace(extent=extent) for axis, extent in pairs])


def _concatenate(context: Context, arrays: Value, /, axis: Value = _FIRST) -> View:
    pieces = _pieces(context, arrays)
    if axis == NONE:
        vectors = [x if isinstance(x, Scalar) else flat(context, x) for x in pieces]
        return _joined(context, vectors, 1, _FIRST)
    return _joined(context, pieces, 0, axis)


def _side_by_side(context: Context, tup: Value) -> View:
    pieces = _pieces(context, tup)
    return _joined(context, pieces, 1, literal(int(len(shape_of(pieces[0])) > 1)))


def _stack(rows: bool, context: Context, arrays: Value, axis: Value = _FIRST) -> View:
    views = [view_of(context, piece) for piece in _pieces(context, arrays)]
    require_rank(context, len(views[0].axes) + 1)
    k = axis_of(context, axis, len(views[0].axes) + 1)
    pieces = [with_axes(view, (*view.axes[:k], NEW_AXIS, *view.axes[k:])) for view in views]
    return _joined(context, pieces, 0, axis, rows)


stack_in_rows = partial(_stack, True)


def _roll(context: Context, a: Value, shift: Value, axis: Value = NONE) -> View:
    array = array_of(context, a)
    order = None if axis == NONE else orders.kept(context, array)
    source = flat(context, array) if axis == NONE else scratch(context, array)
    result = orders.allocate(context, array.element, array.shape, order)
    target = flat(context, result) if axis == NONE else result
    along = 0 if axis == NONE else axis_of(context, axis, len(array.shape))
    extent = source.shape[along]
    distance = whole_number(context, shift, "the shift")
    moved = as_extent(context, operate("modulo", distance, operate("max", extent, 1)))
    rest = as_extent(context, minus(extent, moved))
    for origin, goal, count in (ZERO, moved, rest), (rest, ZERO, moved):
        parts = part(target, along, goal, count), part(source, along, origin, count)
        emit_versions(context, partial(fill, target=parts[0], source=parts[1]))
    return result


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "concatenate": _concatenate,
    "hstack": _side_by_side,
    "vstack": lambda context, tup: _joined(context, _pieces(context, tup), 2, _FIRST),
    "stack": partial(_stack, False),
    "roll": _roll,
}
