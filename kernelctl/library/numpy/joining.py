"""New arrays made of pieces: `np.concatenate`, the stacking functions and `np.roll`."""

from kernelctl.library.containers.arrays import joined
from kernelctl.library.containers.primitives import array_type
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axis,
    as_integer,
    as_operand,
    flat,
    np,
    place,
    refuse,
    require_same,
    scratch,
    window,
)
from kernelctl.library.registry import implements


def _pieces(arrays: Value) -> Value:
    if not isinstance(arrays, tuple) or not arrays:
        hint = "write the arrays in brackets, as in (a, b)"
        refuse(f"expected a tuple of arrays, not {arrays!r}", hint)
    return [as_operand(piece) for piece in arrays]


def _joined(pieces: Value, axis: Value, least_rank: Value = 0, in_rows: Value = False) -> Value:
    """A piece with fewer than `least_rank` axes gains leading ones."""
    shapes = [(1,) * (least_rank - piece.ndim) + piece.shape for piece in pieces]
    first, ranks = shapes[0], [len(shape) for shape in shapes]
    if not first or ranks != ranks[:1] * len(ranks):
        hint = "add an axis with a[None], or use np.hstack or np.vstack"
        refuse(f"the arrays to join need the same number of axes, not {ranks}", hint)
    axis = as_axis(axis, len(first))
    across, total = [k for k in range(len(first)) if k != axis], first[axis]
    for shape in shapes[1:]:
        require_same(first, shape, across, "arrays of the shapes {} and {} cannot be joined")
        total = total + shape[axis]
    whole = [total if k == axis else first[k] for k in range(len(first))]
    result, start = allocate(whole, np.result_type(*pieces), () if in_rows else pieces), 0
    for k, piece in enumerate(pieces):
        place(result, piece, axis, start)
        start = start + shapes[k][axis]
    return result


@implements("numpy.concatenate", out=True)
def concatenate(arrays: Value, /, axis: Value = 0) -> Value:
    if isinstance(arrays, list):
        return joined(arrays, axis)
    if axis is None:
        return _joined([flat(piece) if piece.ndim else piece for piece in _pieces(arrays)], 0, 1)
    return _joined(_pieces(arrays), axis)


@implements("numpy.hstack")
def hstack(tup: Value) -> Value:
    if isinstance(tup, list):
        return joined(tup, "across", 1)
    pieces = _pieces(tup)
    return _joined(pieces, 1 if pieces[0].ndim > 1 else 0, 1)


@implements("numpy.vstack")
def vstack(tup: Value) -> Value:
    return joined(tup, 0, 2) if isinstance(tup, list) else _joined(_pieces(tup), 0, 2)


@implements("numpy.column_stack")
def column_stack(tup: Value) -> Value:
    if isinstance(tup, list):
        return joined(tup, 1, is_new=array_type(tup)[1] == 2)
    return _joined([x if x.ndim > 1 else np.atleast_2d(x).T for x in _pieces(tup)], 1)


@implements("numpy.dstack")
def dstack(tup: Value) -> Value:
    if isinstance(tup, list):
        depth = array_type(tup)[1]
        return joined(tup, 1, is_new=True)[None] if depth == 2 else joined(tup, 2, 0, depth == 3)
    return _joined([np.atleast_3d(x) for x in _pieces(tup)], 2)


def _layers(arrays: Value, axis: Value) -> Value:
    pieces = [as_array(piece) for piece in _pieces(arrays)]
    axis = as_axis(axis, pieces[0].ndim + 1)
    return [np.expand_dims(piece, min(axis, piece.ndim)) for piece in pieces]


@implements("numpy.stack", out=True)
def stack(arrays: Value, axis: Value = 0) -> Value:
    if isinstance(arrays, list):
        return joined(arrays, axis, is_new=True)
    return _joined(_layers(arrays, axis), axis)


def stack_in_rows(arrays: Value) -> Value:
    """`np.array` of a sequence of arrays."""
    return _joined(_layers(arrays, 0), 0, in_rows=True)


@implements("numpy.roll")
def roll(a: Value, shift: Value, axis: Value = None) -> Value:
    shifts, axes = [x if isinstance(x, tuple) else (x,) for x in (shift, axis)]
    a, count = as_array(a), max(len(shifts), len(axes), 1)
    if len(shifts) not in (1, count) or len(axes) not in (1, count):
        refuse(f"{len(shifts)} shifts do not match {len(axes)} axes", "give one for each axis")
    for k, axis in enumerate(axes * (count // len(axes))):
        if axis is None:
            source, a = flat(a), allocate(a.shape, a.dtype)
            target, axis = flat(a), 0
        else:
            source, a = scratch(a), allocate(a.shape, a.dtype, (a,))
            target, axis = a, as_axis(axis, a.ndim)
        extent = source.shape[axis]
        moved = as_integer(shifts[k % len(shifts)], "the shift") % max(extent, 1)
        place(target, window(source, axis, 0, extent - moved), axis, moved)
        place(target, window(source, axis, extent - moved, moved), axis, 0)
    return a
