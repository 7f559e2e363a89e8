"""Views that add, drop, move or stretch axes, and the attributes that describe memory."""

from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_axis,
    as_constant,
    as_extent,
    as_integer,
    as_operand,
    each,
    flat,
    flat_iterator,
    indices,
    is_known,
    is_short,
    last_diagonal,
    limit,
    np,
    refuse,
    require,
    restrided,
    sliced,
    slid,
    stored,
    stretched,
    strides_of,
)
from kernelctl.library.registry import implements


def as_items(x: Value) -> Value:
    """An argument that may be one item or a tuple of them."""
    if isinstance(x, np.ndarray) and x.ndim == 1 and is_known(len(x)):
        return tuple(stored(x))
    return x if isinstance(x, tuple) else (x,)


def as_shape(shape: Value) -> Value:
    return [as_extent(extent) for extent in as_items(shape)]


def replaced(items: Value, position: Value, new: Value) -> Value:
    return (*items[:position], new, *items[position + 1 :])


def with_rank(a: Value, rank: Value) -> Value:
    """An array of at least `rank` axes. The new ones lead."""
    a = as_operand(a)
    if a.ndim == 0:
        return np.full((1,) * rank, a)
    if a.ndim >= rank:
        return a
    return np.expand_dims(a, as_axes(None, rank - a.ndim))


def with_axis(a: Value, axis: Value) -> Value:
    """An array with memory, and its axis. None stands for that of the flattened array."""
    a = with_rank(a, 1)
    return (flat(a), 0) if axis is None else (stored(a), as_axis(axis, a.ndim))


def along(vector: Value, axis: Value, rank: Value) -> Value:
    """A vector, as an array of that rank which lies along one axis."""
    return np.expand_dims(vector, [k for k in range(rank) if k != axis]) if rank > 1 else vector


def _one_or_all(arrays: Value) -> Value:
    return arrays[0] if len(arrays) == 1 else [stored(a) for a in arrays]


@implements("numpy.atleast_1d", view=True)
def atleast_1d(*arys: Value) -> Value:
    return _one_or_all([with_rank(a, 1) for a in arys])


@implements("numpy.atleast_2d", view=True)
def atleast_2d(*arys: Value) -> Value:
    return _one_or_all([with_rank(a, 2) for a in arys])


def _with_depth(a: Value) -> Value:
    a = with_rank(a, 2)
    return np.expand_dims(a, 2) if a.ndim == 2 else a


@implements("numpy.atleast_3d", view=True)
def atleast_3d(*arys: Value) -> Value:
    return _one_or_all([_with_depth(a) for a in arys])


@implements("numpy.squeeze", "numpy.ndarray.squeeze", view=True)
def squeeze(a: Value, axis: Value = None) -> Value:
    """Without `axis` it drops the axes that are known to be short, since a rank is a constant."""
    a = as_operand(a)
    if a.ndim == 0:
        return a
    a = stored(a)
    if axis is None:
        axes = [k for k in range(a.ndim) if is_short(a.shape[k])]
        for k, extent in enumerate(a.shape):
            message = "the rank of this squeeze depends on an extent of {0}: name the axes to drop"
            limit((extent == 1) == (k in axes), message, extent)
    else:
        axes = as_axes(axis, a.ndim)
        for k in axes:
            require(a.shape[k] == 1, "cannot squeeze out an axis of extent {0}", a.shape[k])
    return a[[0 if k in axes else slice(None) for k in range(a.ndim)]]


@implements("numpy.moveaxis", view=True)
def moveaxis(a: Value, source: Value, destination: Value) -> Value:
    a = as_array(a)
    sources, targets = as_axes(as_items(source), a.ndim), as_axes(as_items(destination), a.ndim)
    if len(sources) != len(targets):
        refuse("np.moveaxis needs as many destinations as sources", "give one for each")
    others = [k for k in range(a.ndim) if k not in sources]
    order: Value = ()
    for k in as_axes(None, a.ndim):
        moved = [sources[j] for j in range(len(targets)) if targets[j] == k]
        order, others = order + (moved or others[:1]), others if moved else others[1:]
    return np.transpose(a, order)


@implements("numpy.rollaxis", view=True)
def rollaxis(a: Value, axis: Value, start: Value = 0) -> Value:
    a, start = as_array(a), as_constant(start, "'start'")
    axis, start = as_axis(axis, a.ndim), as_axis(start + a.ndim if start < 0 else start, a.ndim + 1)
    return moveaxis(a, axis, start - int(axis < start))


@implements("numpy.permute_dims", view=True)
def permute_dims(a: Value, axes: Value = None) -> Value:
    return np.transpose(a, axes)


@implements("numpy.rot90", view=True)
def rot90(m: Value, k: Value = 1, axes: Value = (0, 1)) -> Value:
    m, quarters = stored(as_array(m)), as_integer(k, "the number of rotations") % 4
    plane = as_axes(as_items(axes), m.ndim)
    if len(plane) != 2:
        refuse("np.rot90 rotates in the plane of two axes", "give two")
    if quarters % 2 == 0:
        return np.flip(m, plane) if quarters else m
    return np.swapaxes(np.flip(m, plane[1]) if quarters == 1 else np.flip(m, plane[0]), *plane)


@implements("numpy.diagonal", "numpy.ndarray.diagonal", view=True)
def diagonal(a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1) -> Value:
    a, offset = as_array(a), as_integer(offset, "the diagonal")
    if a.ndim < 2:
        refuse(f"{a!r} has no diagonal", "pass a matrix")
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    a = sliced(a, a.ndim - 2, max(-offset, 0), None)
    return last_diagonal(sliced(a, a.ndim - 1, max(offset, 0), None))


@implements("numpy.broadcast_to", view=True)
def broadcast_to(array: Value, shape: Value) -> Value:
    array, shape = as_operand(array), as_shape(shape)
    if array.ndim > len(shape):
        refuse(f"cannot broadcast {array!r} to {len(shape)} axes", "index the leading axes")
    return stretched(with_rank(array, 1), shape)


def first_of(*values: Value) -> Value:
    return values[0]


@implements("numpy.broadcast_shapes")
def broadcast_shapes(*args: Value) -> Value:
    arrays = [indices(shape)[0] for shape in [as_shape(x) for x in args] if len(shape)]
    return each(first_of, arrays).shape if arrays else ()


@implements("numpy.broadcast_arrays", view=True)
def broadcast_arrays(*args: Value) -> Value:
    arrays = [as_operand(a) for a in args]
    shape = broadcast_shapes(*[a.shape for a in arrays])
    return [broadcast_to(a, shape) for a in arrays] if shape else arrays


@implements("numpy.lib.stride_tricks.as_strided", view=True)
def as_strided(
    x: Value, shape: Value = None, strides: Value = None, *, writeable: Value = True
) -> Value:
    """Unlike NumPy's it is checked, and so has to stay inside `x`."""
    x = stored(as_array(x))
    shape = x.shape if shape is None else as_shape(shape)
    if strides is None or len(as_items(strides)) != len(shape):
        refuse(f"as_strided needs {len(shape)} strides here", "give one for each axis")
    strides = [as_integer(stride, "a stride") for stride in as_items(strides)]
    limit(x.flags.c_contiguous, "as_strided needs a C-contiguous array in a kernel")
    reach, is_empty = 0.0, False
    for k, stride in enumerate(strides):
        is_whole = stride >= 0 and stride % x.itemsize == 0
        limit(is_whole, "a stride of {0} bytes is negative, or splits an element", stride)
        reach, is_empty = reach + float(shape[k] - 1) * stride, is_empty or shape[k] == 0
    limit(is_empty or reach < x.size * x.itemsize, "as_strided would reach outside its array")
    return restrided(x, shape, strides)


@implements("numpy.lib.stride_tricks.sliding_window_view", view=True)
def sliding_window_view(x: Value, window_shape: Value, axis: Value = None) -> Value:
    x, widths = stored(as_array(x)), as_shape(window_shape)
    axes = as_axes(None, x.ndim) if axis is None else [as_axis(k, x.ndim) for k in as_items(axis)]
    if len(widths) != len(axes):
        refuse(f"a window of {len(widths)} axes cannot slide along {len(axes)}", "give 'axis'")
    for k, width in zip(axes, widths):  # noqa: B905
        extent = x.shape[k]
        require(width <= extent, "a window of {0} does not fit an axis of {1}", width, extent)
        x = slid(x, k, as_extent(extent - width + 1), width)
    return x


@implements("numpy.asfortranarray")
def asfortranarray(a: Value, dtype: Value = None) -> Value:
    return np.ascontiguousarray(np.transpose(with_rank(a, 1)), dtype).T


@implements("numpy.isfortran", view=True)
def isfortran(a: Value) -> Value:
    flags = stored(as_array(a)).flags
    return flags.f_contiguous and not flags.c_contiguous


@implements("numpy.ndarray.nbytes", attribute=True)
def nbytes(a: Value) -> Value:
    return a.size * a.itemsize


@implements("numpy.ndarray.strides", attribute=True)
def strides(a: Value) -> Value:
    return strides_of(a)


@implements("numpy.ndarray.flat", attribute=True)
def flat_of(a: Value) -> Value:
    return flat_iterator(a)
