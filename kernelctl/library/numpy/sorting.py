"""Sorts and partitions along an axis.

Where NumPy leaves the order open, these choose one that reference/ordering.py can repeat. Indices
of equal elements stay in order. A partition at one position keeps the order of the elements on each
side, and one at several positions, or of complex numbers, is a sort.
"""

from kernelctl.language import c64, c128, i64, u8, u64
from kernelctl.library.long_ordering import select_key, sort_keys
from kernelctl.library.ordering import (
    exact_key,
    fits_network,
    fits_registers,
    from_key,
    key_type,
    keys_in_registers,
    keys_of,
    short_keys,
    short_vector,
    tying_key,
    with_axes_last,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_axis,
    as_constant,
    as_operand,
    at,
    each,
    flat,
    for_each_group,
    indices,
    np,
    place,
    refuse,
    require,
    require_same,
    set_at,
    sorting_network,
    stored,
    window,
    writable,
)
from kernelctl.library.registry import implements

_BLOCK = 128  # elements that a partition places together


def _is_stable(kind: Value, stable: Value) -> Value:
    if kind is None:
        return stable is not None and as_constant(stable, "'stable'") != 0
    if stable is not None:
        refuse("'kind' and 'stable' cannot both be given", "leave one out")
    if not isinstance(kind, str) or kind not in ("quicksort", "heapsort", "mergesort", "stable"):
        hint = "write 'quicksort', 'heapsort', 'mergesort' or 'stable' as a literal string"
        refuse("this is not a kind of sort", hint)
    return kind in ("mergesort", "stable")


def _along(a: Value, axis: Value) -> Value:
    """The array and its axis. None flattens it."""
    a = as_array(a)
    if axis is None:
        return (a if a.ndim == 1 else flat(a)), 0
    return a, as_axis(axis, a.ndim)


def _each_row(function: Value, a: Value, out: Value, axis: Value, *arguments: Value) -> None:
    arrays = [with_axes_last(x, (axis,)) for x in (a, out)]
    for_each_group(function, arrays, a.ndim - 1, *arguments)


def _short_order(row: Value) -> Value:
    """The indices are as wide as the keys, so that both fill a register with as many lanes."""
    order = short_vector(row, u8 if row.dtype.itemsize == 1 else key_type(row.dtype))
    for i in range(order.shape[0]):
        set_at(order, i, i)
    short_keys(row, tying_key, order)
    return order


def _element(i: Value, row: Value) -> Value:
    return at(row, i)


def _sort_row(row: Value, out: Value, is_stable: Value, is_new: Value = False) -> None:
    """`is_new` says that `out` is a new vector, in which keys may be sorted."""
    # Stability shows in the signs of zeros, and a complex number has no one key.
    if row.dtype.kind == "c" or (is_stable and row.dtype.kind == "f"):
        row, order = stored(row), allocate(row.shape, i64)
        _argsort_row(row, order, True)
        place(out, stored(each(_element, (order,), row)), 0, 0)
    elif fits_registers(row):
        for k, key in enumerate(sorting_network(keys_in_registers(row))):
            _set_if_inside(out, k, from_key(key, row.dtype))
    elif fits_network(row):
        keys = short_keys(row, exact_key)
        for i in range(keys.shape[0]):
            set_at(out, i, from_key(at(keys, i), row.dtype))
    else:
        kind = key_type(row.dtype)
        keys = out.view(kind) if is_new else allocate(row.shape, kind)
        place(keys, each(exact_key, (row,)), 0, 0)
        sort_keys(keys)
        if not is_new or row.dtype.kind == "f":
            place(out, each(from_key, (keys,), row.dtype), 0, 0)


def _set_if_inside(out: Value, k: Value, x: Value) -> None:
    if k < out.shape[0]:
        set_at(out, k, x)


@implements("numpy.sort")
def sort(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Value:
    a, axis = _along(a, axis)
    result = allocate(a.shape, a.dtype, (a,))
    _each_row(_sort_row, a, result, axis, _is_stable(kind, stable), a.ndim == 1)
    return result


@implements("numpy.ndarray.sort", writes=0)
def sort_in_place(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> None:
    a = writable(a)
    _each_row(_sort_row, a, a, as_axis(axis, a.ndim), _is_stable(kind, stable))


@implements("numpy.sort_complex")
def sort_complex(a: Value) -> Value:
    a = as_array(a)
    is_small = a.dtype.kind in "iu" and a.dtype.itemsize <= 2
    return sort(a).astype(a.dtype if a.dtype.kind == "c" else c64 if is_small else c128)


def _complex_keys(z: Value) -> Value:
    """As `np.lexsort` takes them. NaN comes last, and the more so in the real part."""
    return z.imag, z.real, 2 * np.isnan(z.real) + np.isnan(z.imag)


def _argsort_row(row: Value, out: Value, is_new: Value) -> None:
    if row.dtype.kind == "c":
        _lexsort_row(_stacked(_complex_keys(stored(row))), out)
        return
    if fits_network(row):
        short = _short_order(row)
        for i in range(short.shape[0]):
            set_at(out, i, at(short, i))
        return
    order = out if is_new else allocate(row.shape, i64)
    place(order, indices(row.shape)[0], 0, 0)
    sort_keys(keys_of(row, tying_key), order)
    if not is_new:
        place(out, order, 0, 0)


@implements("numpy.argsort", "numpy.ndarray.argsort")
def argsort(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Value:
    a, axis = _along(a, axis)
    _is_stable(kind, stable)
    result = allocate(a.shape, i64)
    _each_row(_argsort_row, a, result, axis, a.ndim == 1)
    return result


def _wide_key(x: Value) -> Value:
    return i64(x ^ u64(1 << 63)) if x.dtype == u64 else i64(tying_key(x))


def _stacked(columns: Value) -> Value:
    keys = allocate((len(columns), *columns[0].shape), i64)
    for k, column in enumerate(columns):
        place(keys, each(_wide_key, (column,)), 0, k)
    return keys


def _lexsort_row(columns: Value, out: Value) -> None:
    order, keys = stored(indices(out.shape)[0]), allocate(out.shape, i64)
    for k in range(columns.shape[0]):
        for i in range(out.shape[0]):
            set_at(keys, i, _wide_key(at(columns, k, at(order, i))))
        sort_keys(keys, order)
    place(out, order, 0, 0)


@implements("numpy.lexsort")
def lexsort(keys: Value, axis: Value = -1) -> Value:
    if isinstance(keys, tuple):
        if not keys:
            refuse("np.lexsort needs at least one key", "give it a tuple of arrays")
        columns = [as_array(key) for key in keys]
        first = columns[0]
        for column in columns[1:]:
            if column.ndim != first.ndim:
                refuse("the keys differ in their number of axes", "give arrays of one shape")
            message = "keys of the shapes {} and {} cannot be sorted together"
            require_same(first.shape, column.shape, as_axes(None, first.ndim), message)
        keys = _stacked(columns)
    keys = stored(as_array(keys))
    if keys.ndim == 1:
        refuse(f"each key must be an array, and this is {keys!r}", "write np.lexsort((a,))")
    require(keys.shape[0] != 0, "np.lexsort needs at least one key")
    result = allocate(keys.shape[1:], i64)
    axis = as_axis(axis, result.ndim)
    arrays = with_axes_last(keys, (0, axis + 1)), with_axes_last(result, (axis,))
    for_each_group(_lexsort_row, arrays, result.ndim - 1)
    return result


def _pivot(row: Value, rank: Value) -> Value:
    """The key of that rank, and how many are less than it and equal to it."""
    if fits_network(row):
        keys, fewer, equal = short_keys(row, tying_key), i64(0), i64(0)
        pivot = at(keys, rank)
        for key in keys:
            fewer, equal = fewer + i64(key < pivot), equal + i64(key == pivot)
        return pivot, fewer, equal
    pivot, _, fewer, equal = select_key(row, tying_key, rank)
    return pivot, fewer, equal


def _partition_row(row: Value, out: Value, rank: Value, gives_indices: Value) -> None:
    """Within a block, the counts of the three sides are the bytes of one integer, and an element's
    side is the shift to its byte. So placing it takes no branch."""
    row, size = stored(row), i64(row.shape[0])
    pivot, fewer, equal = _pivot(row, rank)
    shifts, starts = allocate((_BLOCK,), i64), allocate((17,), i64)
    for side, start in enumerate((0, fewer, fewer + equal)):
        set_at(starts, 8 * side, start)
    for number in range((size + _BLOCK - 1) // _BLOCK):
        first, counts = number * _BLOCK, i64(0)
        length = min(size - first, i64(_BLOCK))
        block = window(row, 0, first, length)
        for i in range(length):
            key = tying_key(at(block, i))
            shift = i64(0) if key < pivot else i64(16) if key > pivot else i64(8)
            set_at(shifts, i, shift)
            counts += i64(1) << (shift & 63)
        for shift in 0, 8, 16:  # another thread may have changed the row since it was counted
            set_at(starts, shift, min(at(starts, shift), size - (counts >> shift & 255)))
        if counts == length << (at(shifts, 0) & 63):
            start = at(starts, at(shifts, 0))
            for i in range(length):
                set_at(out, start + i, first + i if gives_indices else at(block, i))
        else:
            placed = u64(0)
            for i in range(length):
                shift = at(shifts, i)
                position = at(starts, shift) + i64(placed >> u64(shift & 63) & 255)
                set_at(out, position, first + i if gives_indices else at(block, i))
                placed += u64(1) << u64(shift & 63)
        for shift in 0, 8, 16:
            set_at(starts, shift, at(starts, shift) + (counts >> shift & 255))


def _partitioned(a: Value, kth: Value, axis: Value, kind: Value, gives_indices: Value) -> Value:
    a, axis = _along(a, axis)
    kth, extent = as_operand(kth), a.shape[axis]
    if not isinstance(kind, str) or kind != "introselect":
        refuse("the only kind of partition is 'introselect'", "leave it out")
    if kth.dtype.kind not in "iu" or kth.ndim > 1:
        refuse(
            f"'kth' must be an integer or a vector of them, not {kth!r}", "convert it with int()"
        )
    is_valid = np.all((kth >= -extent) & (kth < extent)) or a.size == 0
    require(is_valid, "'kth' is out of range for an axis of {0} elements", extent)
    if kth.ndim or a.dtype.kind == "c":
        return argsort(a, axis) if gives_indices else sort(a, axis)
    result = allocate(a.shape, i64) if gives_indices else allocate(a.shape, a.dtype, (a,))
    a, rank = stored(a), i64(kth) + (extent if kth < 0 else 0)
    if extent != 0:
        _each_row(_partition_row, a, result, axis, rank, gives_indices)
    return result


@implements("numpy.partition")
def partition(a: Value, kth: Value, axis: Value = -1, kind: Value = "introselect") -> Value:
    return _partitioned(a, kth, axis, kind, False)


@implements("numpy.ndarray.partition", writes=0)
def partition_in_place(a: Value, kth: Value, axis: Value = -1, kind: Value = "introselect") -> None:
    a = writable(a)
    place(a, _partitioned(a, kth, as_axis(axis, a.ndim), kind, False), 0, 0)


@implements("numpy.argpartition", "numpy.ndarray.argpartition")
def argpartition(a: Value, kth: Value, axis: Value = -1, kind: Value = "introselect") -> Value:
    return _partitioned(a, kth, axis, kind, True)
