"""Copies with elements added or left out, and the views that splitting an array gives."""

from kernelctl.language import b8, i64
from kernelctl.library.numpy.axes import replaced, with_axis, with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axis,
    as_extent,
    as_integer,
    at,
    flat,
    is_known,
    np,
    place,
    refuse,
    require,
    sliced,
    stored,
    window,
)
from kernelctl.library.registry import implements

_MOST_WRITTEN_OUT = 16  # pieces of a split. More come from a loop


@implements("numpy.append")
def append(arr: Value, values: Value, axis: Value = None) -> Value:
    return np.concatenate((arr, values), axis)


def _resized(a: Value, axis: Value, extent: Value) -> Value:
    return allocate(replaced(a.shape, axis, as_extent(extent)), a.dtype, (a,), "A")


def _positions(obj: Value) -> Value:
    """An array of indices or booleans. One that is written out empty holds indices."""
    positions = as_array(obj)
    if positions.dtype.kind != "f":
        return stored(positions)
    if not isinstance(obj, tuple) or obj:
        refuse(f"the indices cannot be {positions!r}", "convert them with astype(np.int64)")
    return np.empty(0, i64)


@implements("numpy.delete")
def delete(arr: Value, obj: Value, axis: Value = None) -> Value:
    a, axis = with_axis(arr, axis)
    extent = a.shape[axis]
    if isinstance(obj, (int, np.integer)):
        index = as_integer(obj, "the index")
        if not -extent <= index < extent:
            raise IndexError("the index to delete is out of range")
        index = as_extent(index + extent if index < 0 else index)
        result = _resized(a, axis, extent - 1)
        place(result, window(a, axis, 0, index), axis, 0)
        place(result, sliced(a, axis, index + 1, None), axis, index)
        return result
    key, keep = obj if isinstance(obj, slice) else _positions(obj), np.ones(extent, b8)
    if isinstance(key, slice) or key.dtype != b8:
        keep[key] = False
    elif key.ndim == 1:
        require(len(key) == extent, "a mask of {0} does not fit an axis of {1}", len(key), extent)
        keep[:] = ~key
    else:
        refuse(f"the mask must be 1-D, not {key!r}", "use ravel")
    return a[keep] if a.ndim == 1 else a[(*(slice(None),) * axis, np.flatnonzero(keep))]


def _insertion_points(obj: Value, extent: Value) -> Value:
    if isinstance(obj, slice):
        return stored(np.arange(*obj.indices(extent)))
    points = _positions(obj)
    if points.ndim != 1:
        refuse(f"the indices must be 1-D, not {points!r}", "use ravel")
    points = stored(np.flatnonzero(points) if points.dtype == b8 else points.astype(i64))
    if np.any((points < -extent) | (points > extent)):
        raise IndexError("an index to insert at is out of range")
    return stored(np.where(points < 0, points + extent, points))


@implements("numpy.insert")
def insert(arr: Value, obj: Value, values: Value, axis: Value = None) -> Value:
    a, axis = with_axis(arr, axis)
    extent, new = a.shape[axis], stored(with_rank(np.asarray(values, a.dtype), a.ndim))
    if new.ndim > a.ndim:
        refuse(f"cannot insert {new!r} into {a!r}", "give 'axis', or use ravel")
    if isinstance(obj, (int, np.integer)):
        index, new = as_integer(obj, "the index"), np.moveaxis(new, 0, axis)
        if not -extent <= index <= extent:
            raise IndexError("the index to insert at is out of range")
        index, count = as_extent(index + extent if index < 0 else index), new.shape[axis]
        result = _resized(a, axis, extent + count)
        place(result, window(a, axis, 0, index), axis, 0)
        window(result, axis, index, count)[...] = new
        place(result, sliced(a, axis, index, None), axis, index + count)
        return result
    points = _insertion_points(obj, extent)
    count = as_extent(new.shape[axis] if len(points) == 1 else len(points))  # one takes them all
    new = np.broadcast_to(new, replaced(a.shape, axis, count))
    points = np.broadcast_to(points, count)
    result, order, done = _resized(a, axis, extent + count), np.argsort(points, kind="stable"), 0
    for k in range(count):
        point = int(points[order[k]])
        place(result, window(a, axis, done, point - done), axis, done + k)
        place(result, window(new, axis, order[k], 1), axis, point + k)
        done = point
    place(result, sliced(a, axis, done, None), axis, done + count)
    return result


@implements("numpy.fill_diagonal", writes=0)
def fill_diagonal(a: Value, val: Value, wrap: Value = False) -> None:
    a = stored(as_array(a))
    if a.ndim < 2:
        refuse(f"{a!r} has no diagonal", "pass a matrix")
    for extent in a.shape[1:] if a.ndim > 2 else ():
        require(extent == a.shape[0], "np.fill_diagonal needs axes of one extent beyond 2-D")
    values = flat(with_rank(np.array(val, a.dtype), 1))
    count = min(a.shape)
    if a.ndim == 2 and wrap:  # it starts again after one row without
        count = (a.size + a.shape[1]) // (a.shape[1] + 1)
    for i in range(count if len(values) else 0):
        laps, k = divmod(i, max(a.shape[1], 1)) if wrap else (0, i)
        a[(i + laps, *(k,) * (a.ndim - 1))] = at(values, i % len(values))


@implements("numpy.trim_zeros")
def trim_zeros(filt: Value, trim: Value = "fb") -> Value:
    if not isinstance(filt, np.ndarray) or filt.ndim != 1:
        refuse(f"np.trim_zeros takes a 1-D array in a kernel, not {filt!r}", "use np.nonzero")
    if not isinstance(trim, str) or trim.lower() not in ("f", "b", "fb", "bf"):
        refuse("'trim' must be 'f', 'b' or 'fb'", "write it as a literal string")
    a, start, stop = stored(filt), 0, len(filt)
    while "f" in trim.lower() and start < stop and at(a, start) == 0:
        start += 1
    while "b" in trim.lower() and start < stop and at(a, stop - 1) == 0:
        stop -= 1
    return a[start:stop]


def _section(a: Value, axis: Value, k: Value, count: Value) -> Value:
    """The first few are one longer than the rest."""
    least, spare = divmod(a.shape[axis], count)
    return window(a, axis, k * least + min(k, spare), least + int(k < spare))


def _split(ary: Value, cuts: Value, axis: Value, is_even: Value) -> Value:
    """A tuple where the number of pieces is a constant, and otherwise a list."""
    a = stored(as_array(ary))
    axis = as_axis(axis, a.ndim)
    if isinstance(cuts, tuple):
        ends = (None, *[as_integer(cut, "an index") for cut in cuts], None)
        return [sliced(a, axis, ends[k], ends[k + 1]) for k in range(len(cuts) + 1)]
    if not isinstance(cuts, (int, np.integer)):
        pieces, start = list(), 0  # noqa: C408
        for cut in cuts:
            pieces.append(sliced(a, axis, start, as_integer(cut, "an index")))
            start = int(cut)
        pieces.append(sliced(a, axis, start, None))
        return pieces
    count, extent = as_integer(cuts, "the number of sections"), a.shape[axis]
    require(count > 0, "cannot split an array into {0} sections", count)
    if is_even:
        message = "an axis of {0} does not split into {1} equal sections"
        require(extent % max(count, 1) == 0, message, extent, count)
    if is_known(count) and count <= _MOST_WRITTEN_OUT:
        return [_section(a, axis, k, count) for k in range(count)]
    pieces = list()  # noqa: C408
    for k in range(count):
        pieces.append(_section(a, axis, k, count))
    return pieces


@implements("numpy.split", view=True, gives_list=True)
def split(ary: Value, indices_or_sections: Value, axis: Value = 0) -> Value:
    return _split(ary, indices_or_sections, axis, True)


@implements("numpy.array_split", view=True, gives_list=True)
def array_split(ary: Value, indices_or_sections: Value, axis: Value = 0) -> Value:
    return _split(ary, indices_or_sections, axis, False)


@implements("numpy.hsplit", view=True, gives_list=True)
def hsplit(ary: Value, indices_or_sections: Value) -> Value:
    a = as_array(ary)
    return _split(a, indices_or_sections, min(a.ndim - 1, 1), True)


@implements("numpy.vsplit", view=True, gives_list=True)
def vsplit(ary: Value, indices_or_sections: Value) -> Value:
    a = as_array(ary)
    if a.ndim < 2:
        refuse("np.vsplit takes an array of two or more axes", "use np.split")
    return _split(a, indices_or_sections, 0, True)


@implements("numpy.dsplit", view=True, gives_list=True)
def dsplit(ary: Value, indices_or_sections: Value) -> Value:
    return _split(ary, indices_or_sections, 2, True)


@implements("numpy.unstack", view=True)
def unstack(x: Value, /, *, axis: Value = 0) -> Value:
    layers = np.moveaxis(x, axis, 0)
    if not is_known(len(layers)):
        refuse("np.unstack needs an axis of constant extent", "unpack np.moveaxis(x, axis, 0)")
    return [layers[k] for k in range(len(layers))]
