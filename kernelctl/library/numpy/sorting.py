"""Sorts and partitions along an axis.

Where NumPy leaves the order open, these choose one that reference/ordering.py can repeat. Indices
of equal elements stay in order. A partition at one position keeps the order of the elements on each
side, and one at several positions is a sort.
"""

from kernelctl.language import i64, u64
from kernelctl.library.ordering import (
    exact_key,
    fits_registers,
    from_key,
    keys_in_registers,
    keys_of,
    select_key,
    sort_keys,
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
    stored,
    writable,
)
from kernelctl.library.registry import implements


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


def _order_of(row: Value) -> Value:
    order = stored(indices(row.shape)[0])
    sort_keys(keys_of(row, tying_key), order)
    return order


def _element(i: Value, row: Value) -> Value:
    return at(row, i)


def _sort_row(row: Value, out: Value, is_stable: Value) -> None:
    if is_stable and row.dtype.kind == "f":  # which shows in the signs of zeros
        row = stored(row)
        place(out, stored(each(_element, (_order_of(row),), row)), 0, 0)
    elif fits_registers(row):
        for k, key in enumerate(keys_in_registers(row)):
            _set_if_inside(out, k, from_key(key, row.dtype))
    else:
        keys = keys_of(row, exact_key)
        sort_keys(keys)
        place(out, each(from_key, (keys,), row.dtype), 0, 0)


def _set_if_inside(out: Value, k: Value, x: Value) -> None:
    if k < out.shape[0]:
        set_at(out, k, x)


@implements("numpy.sort")
def sort(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Value:
    a, axis = _along(a, axis)
    is_stable = _is_stable(kind, stable)
    if a.ndim == 1 and a.dtype.kind in "iu" and not fits_registers(a):
        result = keys_of(a, exact_key)
        sort_keys(result)
        return result
    result = allocate(a.shape, a.dtype, (a,))
    _each_row(_sort_row, a, result, axis, is_stable)
    return result


@implements("numpy.ndarray.sort", writes=0)
def sort_in_place(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> None:
    a = writable(a)
    _each_row(_sort_row, a, a, as_axis(axis, a.ndim), _is_stable(kind, stable))


def _argsort_row(row: Value, out: Value) -> None:
    if not fits_registers(row):
        place(out, _order_of(row), 0, 0)
        return
    keys = keys_of(row, tying_key)
    for i in range(row.shape[0]):
        rank = i64(0)
        for j in range(row.shape[0]):
            rank += i64((at(keys, j) < at(keys, i)) | ((at(keys, j) == at(keys, i)) & (j < i)))
        set_at(out, rank, i)


@implements("numpy.argsort", "numpy.ndarray.argsort")
def argsort(a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Value:
    a, axis = _along(a, axis)
    _is_stable(kind, stable)
    if a.ndim == 1 and not fits_registers(a):
        return _order_of(a)
    result = allocate(a.shape, i64)
    _each_row(_argsort_row, a, result, axis)
    return result


def _wide_key(x: Value) -> Value:
    return i64(x ^ u64(1 << 63)) if x.dtype == u64 else i64(tying_key(x))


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
        keys = allocate((len(columns), *first.shape), i64)
        for k, column in enumerate(columns):
            place(keys, each(_wide_key, (column,)), 0, k)
    keys = stored(as_array(keys))
    if keys.ndim == 1:
        refuse(f"each key must be an array, and this is {keys!r}", "write np.lexsort((a,))")
    require(keys.shape[0] != 0, "np.lexsort needs at least one key")
    result = allocate(keys.shape[1:], i64)
    axis = as_axis(axis, result.ndim)
    arrays = with_axes_last(keys, (0, axis + 1)), with_axes_last(result, (axis,))
    for_each_group(_lexsort_row, arrays, result.ndim - 1)
    return result


def _partition_row(row: Value, out: Value, rank: Value, gives_indices: Value) -> None:
    row = stored(row)
    pivot, _, fewer, equal = select_key(keys_of(row, tying_key), rank)
    left, middle, right = i64(0), fewer, fewer + equal
    for i in range(row.shape[0]):
        x = at(row, i)
        is_less, is_greater = i64(tying_key(x) < pivot), i64(tying_key(x) > pivot)
        position = middle + ((left - middle) & -is_less) + ((right - middle) & -is_greater)
        # Another thread may have changed the row since it was counted.
        set_at(out, min(position, i64(row.shape[0] - 1)), i if gives_indices else x)
        left, middle, right = left + is_less, middle + 1 - is_less - is_greater, right + is_greater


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
    if kth.ndim:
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
