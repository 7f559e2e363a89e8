"""New arrays made of pieces: `np.concatenate`, the stacking functions and `np.roll`."""

from kernelctl.library.containers.arrays import joined
from kernelctl.library.containers.primitives import array_type
from kernelctl.library.numpy.axes import with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axis,
    as_element,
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

_MOST_ROLLED = 3  # axes in one pass over memory. Each doubles the code


def _pieces(arrays: Value) -> Value:
    if not isinstance(arrays, tuple) or not arrays:
        hint = "write the arrays in brackets, as in (a, b)"
        refuse(f"expected a tuple of arrays, not {arrays!r}", hint)
    return [as_operand(piece) for piece in arrays]


def _joined_shape(shapes: Value, axis: Value) -> Value:
    first = shapes[0]
    across, total = [k for k in range(len(first)) if k != axis], first[axis]
    for shape in shapes[1:]:
        require_same(first, shape, across, "arrays of the shapes {} and {} cannot be joined")
        total = total + shape[axis]
    return [total if k == axis else first[k] for k in range(len(first))]


def _joined(pieces: Value, axis: Value, least_rank: Value = 0, in_rows: Value = False) -> Value:
    """A piece with fewer than `least_rank` axes gains leading ones."""
    shapes = [(1,) * (least_rank - piece.ndim) + piece.shape for piece in pieces]
    first, ranks = shapes[0], [len(shape) for shape in shapes]
    if not first or ranks != ranks[:1] * len(ranks):
        hint = "add an axis with a[None], or use np.hstack or np.vstack"
        refuse(f"the arrays to join need the same number of axes, not {ranks}", hint)
    axis = as_axis(axis, len(first))
    whole = _joined_shape(shapes, axis)
    result, start = allocate(whole, np.result_type(*pieces), () if in_rows else pieces), 0
    for k, piece in enumerate(pieces):
        place(result, piece, axis, start)
        start = start + shapes[k][axis]
    return result


def _converted(a: Value, dtype: Value, casting: Value) -> Value:
    a = as_operand(a)
    return a.astype(dtype, casting=casting, copy=False)


def _typed(join: Value, arrays: Value, dtype: Value, casting: Value, *arguments: Value) -> Value:
    """What a function that joins gives with `dtype=`. Each piece is converted by itself."""
    if isinstance(arrays, list):
        return _converted(join(arrays, *arguments), dtype, casting)
    return join([_converted(x, dtype, casting) for x in _pieces(arrays)], *arguments)


@implements("numpy.concatenate", "numpy.concat", out=True)
def concatenate(
    arrays: Value, /, axis: Value = 0, *, dtype: Value = None, casting: Value = "same_kind"
) -> Value:
    if dtype is not None:
        return _typed(concatenate, arrays, dtype, casting, axis)
    if isinstance(arrays, list):
        return joined(arrays, axis)
    if axis is None:
        return _joined([flat(piece) if piece.ndim else piece for piece in _pieces(arrays)], 0, 1)
    return _joined(_pieces(arrays), axis)


@implements("numpy.hstack")
def hstack(tup: Value, *, dtype: Value = None, casting: Value = "same_kind") -> Value:
    if dtype is not None:
        return _typed(hstack, tup, dtype, casting)
    if isinstance(tup, list):
        return joined(tup, "across", 1)
    pieces = _pieces(tup)
    return _joined(pieces, 1 if pieces[0].ndim > 1 else 0, 1)


@implements("numpy.vstack")
def vstack(tup: Value, *, dtype: Value = None, casting: Value = "same_kind") -> Value:
    if dtype is not None:
        return _typed(vstack, tup, dtype, casting)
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
    pieces = _pieces(arrays)
    axis = as_axis(axis, pieces[0].ndim + 1)
    return [np.expand_dims(x, min(axis, x.ndim)) if x.ndim else with_rank(x, 1) for x in pieces]


@implements("numpy.stack", out=True)
def stack(
    arrays: Value, axis: Value = 0, *, dtype: Value = None, casting: Value = "same_kind"
) -> Value:
    if dtype is not None:
        return _typed(stack, arrays, dtype, casting, axis)
    if isinstance(arrays, list):
        return joined(arrays, axis, is_new=True)
    return _joined(_layers(arrays, axis), axis)


def stack_in_rows(arrays: Value) -> Value:
    """`np.array` of a sequence of arrays."""
    return _joined(_layers(arrays, 0), 0, in_rows=True)


def _depth(blocks: Value) -> Value:
    if isinstance(blocks, list):
        refuse("np.block takes lists that are written out", "use np.hstack and np.vstack")
    depths = [_depth(x) + 1 for x in blocks] if isinstance(blocks, tuple) else (0,)
    if not depths or depths != depths[:1] * len(depths):
        refuse("the lists of np.block must be equally deep, and not empty", "add brackets")
    return depths[0]


def _leaves(blocks: Value) -> Value:
    if not isinstance(blocks, tuple):
        return (as_operand(blocks),)
    return _leaves(blocks[0]) + _leaves(blocks[1:]) if blocks else ()


def _block_shape(blocks: Value, depth: Value, rank: Value) -> Value:
    if not depth:
        return (1,) * (rank - np.ndim(blocks)) + np.shape(blocks)
    return _joined_shape([_block_shape(x, depth - 1, rank) for x in blocks], rank - depth)


def _lay_out(target: Value, blocks: Value, depth: Value) -> None:
    axis, start = target.ndim - depth, 0
    for item in blocks:
        extent = _block_shape(item, depth - 1, target.ndim)[axis]
        if depth == 1:
            place(target, as_operand(item), axis, start)
        else:
            _lay_out(window(target, axis, start, extent), item, depth - 1)
        start = start + extent


@implements("numpy.block")
def block(arrays: Value) -> Value:
    depth = _depth(arrays)
    if not depth:
        return np.copy(arrays)
    leaves = _leaves(arrays)
    shape = _block_shape(arrays, depth, max(depth, *[x.ndim for x in leaves]))
    result = allocate(shape, np.result_type(*leaves), leaves)
    _lay_out(result, arrays, depth)
    return result


def _run(start: Value, stop: Value, step: Value, count: Value) -> Value:
    return np.arange(start, stop, step) if count is None else np.linspace(start, stop, count)


def _listed(items: Value) -> Value:
    """Each item of a subscript comes as its value, or as a slice's parts. Numbers are weak."""
    parts = [x[0] if len(x) == 1 else _run(*x) for x in items]
    if [x for x in parts if isinstance(x, str)]:
        refuse("np.r_ and np.c_ take no string in a kernel", "use np.concatenate or np.stack")
    parts = [as_array(x) if np.ndim(x) else x for x in parts]
    return [x if np.ndim(x) else as_element(x, np.result_type(*parts)) for x in parts]


@implements("numpy.r_.__getitem__")
def in_a_row(items: Value) -> Value:
    return _joined(_listed(items), 0, 1)


@implements("numpy.c_.__getitem__")
def in_columns(items: Value) -> Value:
    return _joined([x if x.ndim > 1 else np.atleast_2d(x).T for x in _listed(items)], -1)


def _roll_into(target: Value, source: Value, moves: Value) -> None:
    """Each move is an axis and its shifts, and cuts the arrays in two."""
    if not moves:
        place(target, source, 0, 0)
        return
    axis, shifts = moves[0]
    extent, moved = source.shape[axis], 0
    for shift in shifts:
        moved = (moved + shift % max(extent, 1)) % max(extent, 1)
    for to, start, count in (moved, 0, extent - moved), (0, extent - moved, moved):
        _roll_into(window(target, axis, to, count), window(source, axis, start, count), moves[1:])


@implements("numpy.roll")
def roll(a: Value, shift: Value, axis: Value = None) -> Value:
    shifts, axes = [x if isinstance(x, tuple) else (x,) for x in (shift, axis)]
    a, count = as_array(a), max(len(shifts), len(axes), 1)
    if len(shifts) not in (1, count) or len(axes) not in (1, count):
        refuse(f"{len(shifts)} shifts do not match {len(axes)} axes", "give one for each axis")
    steps = [as_integer(x, "the shift") for x in shifts * (count // len(shifts))]
    if axis is None:
        result = allocate(a.shape, a.dtype)
        _roll_into(flat(result), flat(a), [(0, steps)])
        return result
    rolled = [as_axis(k, a.ndim) for k in axes * (count // len(axes))]
    moves = [
        (k, [steps[j] for j in range(count) if rolled[j] == k])
        for k in range(a.ndim)
        if k in rolled
    ]
    for group in [moves[k : k + _MOST_ROLLED] for k in range(0, len(moves), _MOST_ROLLED)]:
        source, a = scratch(a), allocate(a.shape, a.dtype, (a,))
        _roll_into(a, source, group)
    return a
