"""Arrays made of copies of another's elements: `np.tile`, `np.repeat` and their kin."""

from kernelctl.language import i64
from kernelctl.library.numpy.axes import as_shape, replaced, with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_axis,
    as_extent,
    as_integer,
    as_operand,
    at,
    each,
    flat,
    in_rows,
    indices,
    is_known,
    np,
    place,
    refuse,
    require,
    set_at,
    stored,
    window,
)
from kernelctl.library.registry import implements

_MOST_AXES = 6  # of an array

_FEW = 4  # copies of an element


def _copies(a: Value, axis: Value, count: Value, of_each_element: Value) -> Value:
    """The copies lie along a new axis, just inside or just outside `axis`, which then joins it."""
    new = axis + int(of_each_element)
    source = np.expand_dims(a, new)
    result = allocate(replaced(source.shape, new, count), a.dtype)
    result[...] = source
    return result.reshape(replaced(a.shape, axis, a.shape[axis] * count))


@implements("numpy.tile")
def tile(A: Value, reps: Value) -> Value:
    counts = as_shape(reps)
    a = with_rank(A, max(len(counts), 1))
    first = a.ndim - len(counts)
    repeated = [k for k in range(len(counts)) if not (is_known(counts[k]) and counts[k] == 1)]
    for k in repeated[::-1]:
        a = _copies(a, first + k, counts[k], False)
    return a if repeated else np.copy(a)


@implements("numpy.repeat", "numpy.ndarray.repeat")
def repeat(a: Value, repeats: Value, axis: Value = None) -> Value:
    a, counts = with_rank(a, 1), as_operand(repeats)
    if axis is None:
        a, axis = a if a.ndim == 1 else flat(a), 0
    axis = as_axis(axis, a.ndim)
    if counts.ndim == 0:
        return _copies(a, axis, as_extent(as_integer(repeats, "the number of repeats")), True)
    if counts.ndim > 1 or counts.dtype.kind == "f":
        refuse(f"the repeats cannot be {counts!r}", "give an integer, or a 1-D array of them")
    counts = np.broadcast_to(counts, a.shape[axis])
    require(np.all(counts >= 0), "np.repeat is given a negative count")
    require(np.sum(counts, dtype=float) < 2.0**62, "np.repeat is given too large a count")
    result = allocate(replaced(a.shape, axis, as_extent(np.sum(counts, dtype=i64))), a.dtype)
    source, target, done = np.moveaxis(a, axis, 0), np.moveaxis(result, axis, 0), i64(0)
    for i in range(len(source)):
        count, item = i64(at(counts, i)), source[i]
        if a.ndim == 1 and count <= _FEW and done + _FEW <= len(target):
            for j in range(_FEW):  # with no branch on the count; later items overwrite the rest
                set_at(target, done + j, item)
            done += count
            continue
        for j in range(count):
            target[done + j] = item
        done += count
    return result


@implements("numpy.resize")
def resize(a: Value, new_shape: Value) -> Value:
    source, result = flat(with_rank(a, 1)), allocate(as_shape(new_shape), as_operand(a).dtype)
    target = flat(result)
    if len(source) == 0:
        target[:] = 0
    else:
        laps, rest = divmod(len(target), len(source))
        window(target, 0, 0, laps * len(source)).reshape(laps, len(source))[...] = source
        place(target, window(source, 0, 0, rest), 0, len(target) - rest)
    return result


@implements("numpy.kron")
def kron(a: Value, b: Value) -> Value:
    a, b = as_operand(a), as_operand(b)
    if a.ndim == 0 or b.ndim == 0:
        return np.multiply(a, b)
    rank = max(a.ndim, b.ndim)
    a, b = with_rank(a, rank), with_rank(b, rank)
    shape = [as_extent(a.shape[k] * b.shape[k]) for k in range(rank)]
    if 2 * rank > _MOST_AXES:
        return each(_kron_element, indices(shape), a, b)
    outer = np.expand_dims(a, [2 * k + 1 for k in range(rank)])
    inner = np.expand_dims(b, [2 * k for k in range(rank)])
    return stored(in_rows(np.multiply(outer, inner))).reshape(shape)


def _kron_element(*values: Value) -> Value:
    index, (a, b) = values[:-2], values[-2:]
    parts = [divmod(index[k], b.shape[k]) for k in range(b.ndim)]
    return np.multiply(at(a, *[x[0] for x in parts]), at(b, *[x[1] for x in parts]))
