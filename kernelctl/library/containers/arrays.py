"""NumPy's functions that join a list of arrays, whose count is known only at run time."""

from kernelctl.library.containers.primitives import array_type
from kernelctl.library.primitives import Value, as_axis, np, refuse, require, require_same, window
from kernelctl.library.registry import implements


def _piece(pieces: Value, k: Value, least_rank: Value, new_axis: Value) -> Value:
    piece = np.asarray(pieces.__at__(k))
    if new_axis is not None:
        return np.expand_dims(piece, new_axis)
    return piece[None] if piece.ndim < least_rank else piece


def joined(pieces: Value, axis: Value, least_rank: Value = 0, is_new: Value = False) -> Value:
    """With `is_new` the pieces lack the axis, as in `np.stack`. The axis "across" is hstack's."""
    dtype, depth = array_type(pieces)
    rank = depth if is_new else max(depth - 1, least_rank)
    require(len(pieces) != 0, "need at least one array to join")
    if depth == 1 and (is_new or least_rank):
        return np.array(pieces)[:, None] if least_rank == 2 else np.array(pieces)
    if rank == 0:
        refuse("numbers cannot be concatenated", "use np.array")
    axis = as_axis(min(rank - 1, 1) if isinstance(axis, str) else axis, rank)
    new_axis = axis if is_new else None
    first, total = _piece(pieces, 0, least_rank, new_axis).shape, 0
    for k in range(len(pieces)):
        shape = _piece(pieces, k, least_rank, new_axis).shape
        across = [j for j in range(rank) if j != axis]
        require_same(first, shape, across, "arrays of the shapes {} and {} cannot be joined")
        total += shape[axis]
    result, start = np.empty([total if j == axis else first[j] for j in range(rank)], dtype), 0
    for k in range(len(pieces)):
        piece = _piece(pieces, k, least_rank, new_axis)
        window(result, axis, start, piece.shape[axis])[...] = piece
        start += piece.shape[axis]
    return result


@implements("numpy.ndarray.tolist")
def to_list(a: Value) -> Value:
    if not isinstance(a, np.ndarray):
        return a.item()
    result = list()  # noqa: C408
    for item in a:
        result.append(to_list(item))
    return result
