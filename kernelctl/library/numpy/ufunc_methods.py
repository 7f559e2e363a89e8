"""`reduce`, `accumulate`, `reduceat` and `at`, of any ufunc of two operands."""

from kernelctl.language import b8, prange
from kernelctl.library.numpy.axes import as_items, first_of, replaced, with_rank
from kernelctl.library.numpy.grids import in_row_order
from kernelctl.library.numpy.reductions import fold_from, masked
from kernelctl.library.primitives import (
    Value,
    allocate,
    apart,
    as_array,
    as_axes,
    as_axis,
    as_constant,
    as_element,
    as_extent,
    as_operand,
    at,
    each,
    np,
    reduce_axes,
    refuse,
    require,
    scan,
    stored,
    window,
)
from kernelctl.library.registry import implements


def _running_type(ufunc: Value, a: Value, dtype: Value) -> Value:
    """That of a result which the ufunc takes again."""
    if dtype is not None:
        return np.dtype(dtype)
    if ufunc in (np.logical_and, np.logical_or, np.logical_xor):
        return np.dtype(b8)
    result = ufunc(a.dtype.type(1), a.dtype.type(1)).dtype
    if result == b8 and a.dtype != b8:
        refuse(f"{ufunc!r} cannot take its own result for {a!r}", "compare neighbours with slices")
    return result


def _operator(ufunc: Value, dtype: Value) -> Value:
    """The IR's operator and its identity, where the ufunc may combine elements in any order."""
    if ufunc in (np.logical_and, np.bitwise_and):
        return "and", ~dtype.type(0)
    if ufunc in (np.logical_or, np.bitwise_or):
        return "or", dtype.type(0)
    if ufunc in (np.logical_xor, np.bitwise_xor):
        return "xor", dtype.type(0)
    return None


def _in_order(ufunc: Value, rows: Value, start: Value) -> Value:
    """Along the first axis, from `start` or else from the first row."""
    if start is None:
        require(len(rows) != 0, f"{ufunc!r} has no identity, so it cannot reduce an empty axis")
    if rows.ndim == 1:
        total = at(rows, 0) if start is None else start
        for i in range(int(start is None), len(rows)):
            total = rows.dtype.type(ufunc(total, at(rows, i)))
        return total
    totals = stored(np.copy(rows[0])) if start is None else np.full(rows.shape[1:], start)
    for i in range(int(start is None), len(rows)):
        totals[...] = ufunc(totals, rows[i])
    return totals


@implements("numpy.ufunc.reduce", out=True)
def reduce(
    ufunc: Value,
    /,
    array: Value,
    axis: Value = 0,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    a = as_array(array)
    if ufunc in (np.add, np.multiply):
        total = np.sum if ufunc == np.add else np.prod
        return total(a, axis, dtype, keepdims=keepdims, initial=initial, where=where)
    dtype = _running_type(ufunc, a, dtype)
    a, start = np.asarray(a, dtype), None if initial is None else as_element(initial, dtype)
    if ufunc in (np.minimum, np.maximum):
        extreme = np.min if ufunc == np.minimum else np.max
        return extreme(a, axis, keepdims=keepdims, initial=start, where=where)
    if (found := _operator(ufunc, dtype)) is not None:
        first = found[1] if start is None else start
        a = masked(a, where, found[1])
        return reduce_axes(fold_from, a, axis, keepdims, dtype, found[0], first)
    if where is not None:
        refuse(f"{ufunc!r} cannot reduce with 'where' in a kernel", "select the elements first")
    if ufunc in (np.fmin, np.fmax) and start is None:
        return (np.nanmin if ufunc == np.fmin else np.nanmax)(a, axis, keepdims=keepdims)
    axes = as_axes(axis, a.ndim)
    has_identity = ufunc in (np.hypot, np.gcd, np.logaddexp, np.logaddexp2)
    if len(axes) != 1 and not (has_identity or ufunc in (np.fmin, np.fmax)):
        refuse(f"{ufunc!r} is not reorderable, so it can reduce only one axis", "give one axis")
    if start is None and has_identity:
        start = dtype.type(0 if ufunc in (np.hypot, np.gcd) else -np.inf)
    rows = np.moveaxis(a, axes, as_axes(None, len(axes)))
    if len(axes) != 1:
        rows = rows.reshape((_count(rows.shape[: len(axes)]), *rows.shape[len(axes) :]))
    result = _in_order(ufunc, rows, start)
    if keepdims is None or not as_constant(keepdims, "'keepdims'"):
        return result
    return np.expand_dims(result, axes) if result.ndim else np.full((1,) * a.ndim, result)


def _count(shape: Value) -> Value:
    return shape[0] * _count(shape[1:]) if shape else 1


@implements("numpy.ufunc.accumulate", out=True)
def accumulate(ufunc: Value, /, array: Value, axis: Value = 0, dtype: Value = None) -> Value:
    a = as_array(array)
    axis = as_axis(axis, a.ndim)
    if ufunc in (np.add, np.multiply):
        return (np.cumsum if ufunc == np.add else np.cumprod)(a, axis, dtype)
    dtype = _running_type(ufunc, a, dtype)
    if ufunc in (np.minimum, np.maximum) and dtype != b8:
        return scan("minimum" if ufunc == np.minimum else "maximum", a, axis, dtype)
    result = stored(a.astype(dtype))
    rows = np.moveaxis(result, axis, 0)
    for i in range(1, len(rows)):
        rows[i] = ufunc(rows[i - 1], rows[i]).astype(dtype)
    return result


@implements("numpy.ufunc.reduceat", out=True)
def reduceat(
    ufunc: Value, /, array: Value, indices: Value, axis: Value = 0, dtype: Value = None
) -> Value:
    a, starts = stored(as_array(array)), stored(as_array(indices))
    if starts.ndim != 1 or starts.dtype.kind not in "iu":
        refuse(f"the indices cannot be {starts!r}", "give a 1-D array of integers")
    axis, count = as_axis(axis, a.ndim), len(starts)
    if np.any((starts < 0) | (starts >= a.shape[axis])):
        raise IndexError("an index of reduceat is out of range")
    if ufunc in (np.add, np.multiply):
        dtype = np.sum(a.dtype.type(0), dtype=dtype).dtype
    result = allocate(replaced(a.shape, axis, count), _running_type(ufunc, a, dtype))
    rows, totals = np.moveaxis(a, axis, 0), np.moveaxis(result, axis, 0)
    for k in prange(count):
        start = int(at(starts, k))
        stop = int(at(starts, k + 1)) if k + 1 < count else len(rows)
        run = window(rows, 0, start, as_extent(max(stop - start, 1)))
        totals[k] = reduce(ufunc, run, 0, result.dtype)
    return result


def _cumulative(ufunc: Value, x: Value, axis: Value, dtype: Value, include_initial: Value) -> Value:
    x = with_rank(x, 1)
    if axis is None and x.ndim > 1:
        refuse(f"{x!r} needs an axis here", "give one")
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    totals = accumulate(ufunc, x, axis, dtype)
    if not as_constant(include_initial, "'include_initial'"):
        return totals
    identity = np.full_like(totals, ufunc == np.multiply, shape=replaced(x.shape, axis, 1))
    return np.concatenate((identity, totals), axis)


@implements("numpy.cumulative_sum", out=True)
def cumulative_sum(
    x: Value, /, *, axis: Value = None, dtype: Value = None, include_initial: Value = False
) -> Value:
    return _cumulative(np.add, x, axis, dtype, include_initial)


@implements("numpy.cumulative_prod", out=True)
def cumulative_prod(
    x: Value, /, *, axis: Value = None, dtype: Value = None, include_initial: Value = False
) -> Value:
    return _cumulative(np.multiply, x, axis, dtype, include_initial)


def _keys(items: Value, a: Value) -> Value:
    """A slice, a number or an index array for each axis that the items take."""
    if not items:
        return ()
    key, rest = items[0], _keys(items[1:], a)
    if isinstance(key, slice):
        return (key, *rest)
    if key is None or as_operand(key).dtype.kind not in "biu":
        refuse(f"a ufunc's 'at' cannot index with {key!r}", "use integers, slices and masks")
    key = apart(as_operand(key), a)
    if key.dtype != b8:
        return (key, *rest)
    if key.ndim != a.ndim or rest:
        refuse("a ufunc's 'at' takes a mask alone, with the array's axes", "use np.nonzero of it")
    if key.shape != a.shape:
        raise IndexError("the mask does not have the array's shape")
    return np.nonzero(key)


def _item(x: Value, index: Value) -> Value:
    return x[index] if x.ndim and index else x


def _update(ufunc: Value, a: Value, index: Value, value: Value) -> None:
    """Those that are spelt as updates are safe from many iterations of a `prange`."""
    wraps_alike = a.dtype.kind in "iu" and np.result_type(a, value).kind in "iu"
    is_plain = wraps_alike or a.dtype.kind in "fc"
    term = value.astype(a.dtype) if wraps_alike else value
    if ufunc == np.add and is_plain:
        a[index] += term
    elif ufunc == np.subtract and is_plain:
        a[index] -= term
    elif ufunc == np.multiply and is_plain:
        a[index] *= term
    elif ufunc == np.maximum and np.result_type(a, value) == a.dtype:
        a[index] = np.maximum(a[index], value)
    elif ufunc == np.minimum and np.result_type(a, value) == a.dtype:
        a[index] = np.minimum(a[index], value)
    else:
        a[index] = ufunc(a[index], value).astype(a.dtype)


@implements("numpy.ufunc.at", writes=0)
def ufunc_at(ufunc: Value, a: Value, indices: Value, b: Value, /) -> None:
    a = stored(as_array(a))
    keys, values = _keys(as_items(indices), a), apart(as_operand(b), a)
    if not 0 < len(keys) <= a.ndim:
        refuse(f"{len(keys)} indices do not fit {a!r}", "give at most one for each axis")
    axes = [k for k in range(len(keys)) if not isinstance(keys[k], slice)]
    if not axes:
        refuse("a ufunc's 'at' needs an index here", "update the slice in place, as in a[1:] += b")
    a = a[[key if isinstance(key, slice) else slice(None) for key in keys]]
    a, keys = np.moveaxis(a, axes, as_axes(None, len(axes))), [keys[k] for k in axes]
    picked, rest = each(first_of, keys).shape, a.shape[len(keys) :]
    if len(keys) > 1:
        keys = [np.broadcast_to(key, picked) if key.ndim else key for key in keys]
    if values.ndim:
        # As in a subscript, indices that stand together keep their place among the slices.
        lead, own = axes[0] if axes[-1] - axes[0] < len(axes) else 0, as_axes(None, len(picked))
        values = np.broadcast_to(values, rest[:lead] + picked + rest[lead:])
        values = np.moveaxis(values, [lead + k for k in own], own)
    for index in in_row_order(picked):
        _update(ufunc, a, [_item(key, index) for key in keys], _item(values, index))
