"""Coordinates: grids of them, loops over them, and their conversion to and from flat positions."""

from kernelctl.language import f64, i64
from kernelctl.library.numpy.axes import along, as_shape, with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_constant,
    as_extent,
    as_number,
    as_operand,
    at,
    each,
    flat,
    indices,
    np,
    refuse,
    require,
    stored,
)
from kernelctl.library.registry import implements


def _spread(vector: Value, axis: Value, shape: Value) -> Value:
    result = allocate(shape, vector.dtype)
    result[...] = along(vector, axis, len(shape))
    return result


@implements("numpy.meshgrid")
def meshgrid(
    *xi: Value, copy: Value = True, sparse: Value = False, indexing: Value = "xy"
) -> Value:
    if not isinstance(indexing, str) or indexing not in ("xy", "ij"):
        refuse("the indexing must be 'xy' or 'ij'", "write it as a literal string")
    vectors, axes = [flat(with_rank(x, 1)) for x in xi], as_axes(None, len(xi))
    if indexing == "xy" and len(xi) > 1:
        axes = (1, 0, *axes[2:])
    if not as_constant(copy, "'copy'"):
        views = [along(vectors[k], axes[k], len(xi)) for k in range(len(xi))]
        return views if as_constant(sparse, "'sparse'") else np.broadcast_arrays(*views)
    if as_constant(sparse, "'sparse'"):
        return [stored(along(vectors[k], axes[k], len(xi)).copy()) for k in range(len(xi))]
    shape = [len(vectors[k]) for k in axes]
    return [_spread(vectors[k], axes[k], shape) for k in range(len(xi))]


def _grid(vectors: Value, is_sparse: Value) -> Value:
    rank = len(vectors)
    if is_sparse:
        return [stored(along(vectors[k], k, rank)) for k in range(rank)]
    result = allocate((rank, *[vector.shape[0] for vector in vectors]), vectors[0].dtype)
    for k, vector in enumerate(vectors):
        result[k] = along(vector, k, rank)
    return result


@implements("numpy.indices")
def grid_indices(dimensions: Value, dtype: Value = i64, sparse: Value = False) -> Value:
    if not isinstance(dimensions, tuple) or not dimensions:
        refuse(f"np.indices takes a shape, not {dimensions!r}", "write a tuple, as in (m, n)")
    vectors = [indices((extent,))[0].astype(dtype) for extent in as_shape(dimensions)]
    return _grid(vectors, as_constant(sparse, "'sparse'"))


def _points(bounds: Value, dtype: Value) -> Value:
    start, stop, step, count = bounds
    if count is None:
        require(step != 0, "the step of a grid is zero")
        count = int(np.ceil((stop - start) / step))
    else:
        step = (stop - start) / float(count - 1) if count != 1 else 1
    return indices((as_extent(count),))[0].astype(dtype) * dtype.type(step) + dtype.type(start)


def _ranges(key: Value, is_sparse: Value) -> Value:
    """Each slice comes as its start, stop and step, and the count that an imaginary step gives."""
    slices = key if isinstance(key[0], tuple) else (key,)
    dtype = np.result_type(0, *[as_number(x) for x in _joined([x[:3] for x in slices])])
    if [x for x in slices if x[3] is not None]:
        dtype = np.result_type(dtype, 0.0)
    if isinstance(key[0], tuple):
        return _grid([_points(x, dtype) for x in slices], is_sparse)
    return np.arange(*key[:3]) if key[3] is None else _points(key, dtype)


def _joined(tuples: Value) -> Value:
    return tuples[0] + _joined(tuples[1:]) if tuples else ()


@implements("numpy.mgrid.__getitem__")
def mgrid(key: Value) -> Value:
    return _ranges(key, False)


@implements("numpy.ogrid.__getitem__")
def ogrid(key: Value) -> Value:
    return _ranges(key, True)


def in_row_order(shape: Value, prefix: Value = ()) -> Value:
    """Each index of a shape, from one loop for each axis."""
    if shape:
        for i in range(shape[0]):
            for index in in_row_order(shape[1:], (*prefix, i)):  # noqa: UP028
                yield index
    else:
        yield prefix


@implements("numpy.ndindex")
def ndindex(*shape: Value) -> Value:
    return in_row_order(as_shape(shape[0] if len(shape) == 1 else shape))


def _with_elements(a: Value) -> Value:
    for index in in_row_order(a.shape):
        yield index, at(a, *index)


@implements("numpy.ndenumerate")
def ndenumerate(arr: Value) -> Value:
    return _with_elements(as_array(arr))


def _slowest_first(items: Value, order: Value) -> Value:
    if not isinstance(order, str) or order not in ("C", "F"):
        refuse("the order must be 'C' or 'F'", "write it as a literal string")
    return items if order == "C" else items[::-1]


def _size(shape: Value) -> Value:
    size, rough = i64(1), f64(1)
    for extent in shape:
        size, rough = size * i64(extent), rough * f64(extent)
    require(rough < 2.0**63, "this shape has too many elements")
    return size


def _integers(x: Value) -> Value:
    x = as_operand(x)
    if x.dtype.kind == "f":
        refuse(f"an index cannot be {x!r}", "convert it with astype(np.int64)")
    return x.astype(i64)


def _coordinate(position: Value, size: Value, stride: Value, extent: Value) -> Value:
    require(0 <= position < size, "the index {0} is out of range for {1} elements", position, size)
    steps = position // stride
    return steps if extent is None else steps % extent


@implements("numpy.unravel_index")
def unravel_index(indices: Value, shape: Value, order: Value = "C") -> Value:
    positions, shape = _integers(indices), _slowest_first(as_shape(shape), order)
    size = _size(shape)
    coordinates: Value = ()
    for k, extent in enumerate(shape):
        stride = _size(shape[k + 1 :])
        found = each(_coordinate, (positions,), size, stride, i64(extent) if k else None)
        coordinates = (*coordinates, stored(found) if positions.ndim else found)
    return _slowest_first(coordinates, order)


def _position(*values: Value) -> Value:
    index, (shape, modes), position = values[:-2], values[-2:], i64(0)
    for k, i in enumerate(index):
        extent = i64(shape[k])
        if modes[k] == "raise":
            require(0 <= i < extent, "the index {0} is out of range for extent {1}", i, extent)
        else:
            require(extent != 0, "an empty shape has no index")
            i = i % extent if modes[k] == "wrap" else min(max(i, i64(0)), extent - 1)
        position = position * extent + i
    return position


def _axis_by_axis(rows: Value, dims: Value, mode: Value, order: Value) -> Value:
    """The axes so far count as one, which is joined with the next."""
    rows, dims = _slowest_first(rows, order), _slowest_first(dims, order)
    require(len(dims) != 0, "an empty shape has no index")
    position, size = np.zeros(rows.shape[1:], i64) if rows.ndim > 1 else i64(0), 1
    for k in range(len(dims)):
        joined = ravel_multi_index((position, rows[k]), (size, dims[k]), mode)
        position, size = stored(joined) if rows.ndim > 1 else joined, size * int(dims[k])
    return position


@implements("numpy.ravel_multi_index")
def ravel_multi_index(
    multi_index: Value, dims: Value, mode: Value = "raise", order: Value = "C"
) -> Value:
    index = multi_index
    if isinstance(dims, np.ndarray):  # whose length may be any
        require(len(dims) == len(index), "{0} indices do not fit {1} axes", len(index), len(dims))
        dims = stored(dims)
        if isinstance(index, np.ndarray) and isinstance(mode, str):
            return _axis_by_axis(stored(index), dims, mode, order)
        dims = [dims[k] for k in range(len(index if isinstance(index, tuple) else mode))]
    shape = as_shape(dims)
    modes = mode if isinstance(mode, tuple) else (mode,) * len(shape)
    if len(modes) != len(shape) or [x for x in modes if x not in ("raise", "wrap", "clip")]:
        refuse("the mode must be 'raise', 'wrap' or 'clip'", "give one, or one for each axis")
    if not isinstance(index, tuple):
        rows = stored(as_array(index))
        require(len(rows) == len(shape), "{0} indices do not fit {1} axes", len(rows), len(shape))
        index = [rows[k] for k in range(len(shape))]
    if len(index) != len(shape):
        refuse(f"{len(index)} indices do not fit {len(shape)} axes", "give one for each axis")
    _size(shape)
    index = _slowest_first([_integers(x) for x in index], order)
    return each(_position, index, _slowest_first(shape, order), _slowest_first(modes, order))
