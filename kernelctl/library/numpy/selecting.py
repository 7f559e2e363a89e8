"""Finding and picking elements by conditions and indices, and storing to them."""

from kernelctl.language import b8, i64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axis,
    as_element,
    as_operand,
    at,
    each,
    flat,
    in_rows,
    indices,
    np,
    refuse,
    repeatable,
    require,
    scratch,
    stored,
    true_indices,
)
from kernelctl.library.registry import implements


def _truths(a: Value) -> Value:
    return a if a.dtype == b8 else a.astype(b8)


def _vector(a: Value) -> Value:
    """The elements in row-major order. Unlike `flat`, it never copies a 1-D array."""
    a = as_operand(a)
    return as_array((a,)) if a.ndim == 0 else a if a.ndim == 1 else flat(a)


@implements("numpy.nonzero", "numpy.ndarray.nonzero")
def nonzero(a: Value) -> Value:
    a = as_array(a)
    table = true_indices(_truths(a))
    return [table[k] for k in range(a.ndim)]


@implements("numpy.flatnonzero")
def flatnonzero(a: Value) -> Value:
    return true_indices(_vector(_truths(as_operand(a))))[0]


@implements("numpy.argwhere")
def argwhere(a: Value) -> Value:
    return true_indices(_truths(as_array(a))).T


def _integers(a: Value, name: Value) -> Value:
    a = as_operand(a)
    if a.dtype.kind == "f":
        refuse(f"the indices of {name} cannot be {a.dtype}", "convert them with astype(np.int64)")
    return a.astype(i64) if a.dtype == b8 else a


def _wrapped(index: Value, extent: Value) -> Value:
    return index if 0 <= index < extent else index % max(extent, 1)


def _clipped(index: Value, extent: Value) -> Value:
    return max(min(index, extent - 1), i64(0))


def _in_mode(index: Value, extent: Value, mode: Value) -> Value:
    """What is left out of range faults where it is used."""
    if not isinstance(mode, str) or mode not in ("raise", "wrap", "clip"):
        refuse("the mode must be 'raise', 'wrap' or 'clip'", "write it as a literal string")
    if mode == "raise":
        return index
    return each(_wrapped if mode == "wrap" else _clipped, (index.astype(i64),), i64(extent))


@implements("numpy.take", "numpy.ndarray.take", out=True)
def take(a: Value, indices: Value, axis: Value = None, *, mode: Value = "raise") -> Value:
    a = stored(_vector(a) if axis is None else as_array(a))
    k = 0 if axis is None else as_axis(axis, a.ndim)
    index = _in_mode(_integers(indices, "np.take"), a.shape[k], mode)
    picked = a[(slice(None),) * k + (index,)]
    return in_rows(picked) if index.ndim or a.ndim == 1 else picked.copy()


@implements("numpy.compress", out=True)
def compress(condition: Value, a: Value, axis: Value = None) -> Value:
    condition = as_array(condition)
    if condition.ndim != 1:
        refuse(f"the condition must be a 1-D array, not {condition!r}", "use np.extract")
    return take(a, flatnonzero(condition), axis)


@implements("numpy.ndarray.compress", out=True)
def compress_method(a: Value, /, condition: Value, axis: Value = None) -> Value:
    return compress(condition, a, axis)


@implements("numpy.extract")
def extract(condition: Value, arr: Value) -> Value:
    return take(arr, flatnonzero(condition))


def _key_along(shape: Value, index: Value, axis: Value, name: Value) -> Value:
    """The subscript that takes `index` on one axis, and each position on the others."""
    if index.dtype.kind not in "iu" or index.ndim != len(shape):
        hint = "give integers with the array's axes, as keepdims=True leaves them"
        refuse(f"the indices of {name} cannot be {index!r}", hint)
    axis, ones = as_axis(axis, len(shape)), (1,) * len(shape)
    return [
        index if k == axis else indices((*ones[:k], shape[k], *ones[k + 1 :]))[k]
        for k in range(len(shape))
    ]


@implements("numpy.take_along_axis")
def take_along_axis(arr: Value, indices: Value, axis: Value = -1) -> Value:
    arr = stored(_vector(arr) if axis is None else as_array(arr))
    axis = 0 if axis is None else axis
    return arr[_key_along(arr.shape, as_array(indices), axis, "np.take_along_axis")]


def _target(a: Value, name: Value) -> Value:
    if not isinstance(a, np.ndarray):
        refuse(f"{name} changes an array, not {a!r}", "make one with np.array")
    return stored(a)


@implements("numpy.put_along_axis", writes=0)
def put_along_axis(arr: Value, indices: Value, values: Value, axis: Value) -> None:
    arr = _target(arr, "np.put_along_axis")
    if axis is None:
        put(arr, indices, np.broadcast_to(values, np.shape(indices)))
        return
    arr[_key_along(arr.shape, as_array(indices), axis, "np.put_along_axis")] = values


def _is_sequence(x: Value) -> Value:
    return isinstance(x, (np.ndarray, tuple, list))


def _to_store(values: Value, dtype: Value) -> Value:
    """A vector with memory. Numbers that are written out each have to fit `dtype`."""
    return scratch(_vector(values if isinstance(values, np.ndarray) else np.asarray(values, dtype)))


def _require_safe(values: Value, dtype: Value, name: Value) -> None:
    if isinstance(values, np.ndarray) and np.result_type(values.dtype, dtype) != dtype:
        hint = "convert the values with astype"
        refuse(f"{name} cannot safely store {values.dtype} in {dtype}", hint)


def _repeating(position: Value, values: Value) -> Value:
    """An element of `values` repeated without end. There is at least one."""
    return at(values, _wrapped(position, i64(values.shape[0])))


def _row_major_positions(shape: Value) -> Value:
    positions = i64(0)
    for k, index in enumerate(indices(shape)):
        positions = positions * shape[k] + index if k else index
    return positions


def _unravelled(index: Value, shape: Value) -> Value:
    """The first axis takes what is left over, so it wraps or faults as the flat index would."""
    key: Value = ()
    for extent in shape[:0:-1]:
        index = scratch(index.astype(i64))
        key, index = (index % max(extent, 1), *key), index // max(extent, 1)
    return (index, *key)


@implements("numpy.put", writes=0)
def put(a: Value, ind: Value, v: Value, mode: Value = "raise") -> None:
    a = _target(a, "np.put")
    index = _in_mode(_vector(_integers(ind, "np.put")), a.size, mode)
    key = [scratch(x) for x in _unravelled(index, a.shape)]
    if not _is_sequence(v):
        a[key] = v
        return
    values, count = _to_store(v, a.dtype), index.shape[0]
    if values.shape[0] >= count:
        a[key] = values[:count]
    elif values.shape[0] != 0:
        a[key] = each(_repeating, indices((count,)), values)


@implements("numpy.ndarray.put", writes=0)
def put_method(a: Value, /, indices: Value, values: Value, mode: Value = "raise") -> None:
    put(a, indices, values, mode)


def _mask_for(a: Value, mask: Value, name: Value) -> Value:
    """As in NumPy, any shape of the array's size will do."""
    mask = _truths(as_array(mask))
    sizes = mask.size, a.size
    require(sizes[0] == sizes[1], f"the mask of {name} has {{0}} elements, not {{1}}", *sizes)
    return mask if mask.ndim == a.ndim == 1 else np.reshape(mask, a.shape)


@implements("numpy.putmask", writes=0)
def putmask(a: Value, /, mask: Value, values: Value) -> None:
    a = _target(a, "np.putmask")
    mask = _mask_for(a, mask, "np.putmask")
    if not _is_sequence(values):
        a[mask] = values
        return
    _require_safe(values, a.dtype, "np.putmask")
    values, mask = _to_store(values, a.dtype), scratch(mask)
    if values.shape[0] >= a.size:
        np.copyto(a, values[: a.size].reshape(a.shape), where=mask)
    elif values.shape[0] != 0:
        np.copyto(a, each(_repeating, (_row_major_positions(a.shape),), values), where=mask)


@implements("numpy.place", writes=0)
def place(arr: Value, mask: Value, vals: Value) -> None:
    arr = _target(arr, "np.place")
    mask = _mask_for(arr, mask, "np.place")
    if not _is_sequence(vals):
        arr[mask] = vals
        return
    _require_safe(vals, arr.dtype, "np.place")
    values, mask = _to_store(vals, arr.dtype), repeatable(mask)
    shape = arr[mask].shape
    require(values.shape[0] != 0 or shape[0] == 0, "np.place has no values to store")
    arr[mask] = each(_repeating, indices(shape), values)


def _alternatives(items: Value, role: Value) -> Value:
    if not isinstance(items, tuple) or not items:
        refuse(f"{role} cannot be {items!r}", "write them out in the call, or pass a tuple")
    return [as_array(x) if _is_sequence(x) else x for x in items]


def _of_one_type(choices: Value) -> Value:
    dtype = np.result_type(*choices)
    return [x.astype(dtype) if _is_sequence(x) else as_element(x, dtype) for x in choices]


@implements("numpy.select")
def select(condlist: Value, choicelist: Value, default: Value = 0) -> Value:
    conditions = _alternatives(condlist, "the conditions of np.select")
    choices = _alternatives(choicelist, "the choices of np.select")
    if len(conditions) != len(choices):
        message = f"np.select has {len(conditions)} conditions, but {len(choices)} choices"
        refuse(message, "give one choice for each condition")
    choices = _of_one_type(choices + _alternatives((default,), "the default"))
    result = choices[-1]
    for k, condition in [(k, conditions[k]) for k in range(len(conditions))][::-1]:
        if np.result_type(condition) != b8:
            refuse(f"a condition of np.select cannot be {condition!r}", "compare it with 0")
        result = np.where(condition, choices[k], result)
    return in_rows(result)


def _checked_choice(index: Value, count: Value) -> Value:
    require(0 <= index < count, "np.choose has no choice {0}, of {1}", index, count)
    return index


def _chosen(index: Value, *choices: Value) -> Value:
    result = choices[0]
    for k, choice in [(k, choices[k]) for k in range(1, len(choices))]:
        result = choice if index == k else result
    return result


def _choice_among(a: Value, count: Value, mode: Value) -> Value:
    index = _in_mode(_integers(a, "np.choose").astype(i64), count, mode)
    return each(_checked_choice, (index,), i64(count)) if mode == "raise" else index


@implements("numpy.choose", "numpy.ndarray.choose", out=True)
def choose(a: Value, choices: Value, *, mode: Value = "raise") -> Value:
    if isinstance(choices, tuple):
        choices = _of_one_type(_alternatives(choices, "the choices of np.choose"))
        return in_rows(each(_chosen, (_choice_among(a, len(choices), mode), *choices)))
    table = stored(as_array(choices))
    require(table.shape[0] != 0, "np.choose has no choices")
    index = _choice_among(a, table.shape[0], mode)
    return in_rows(table[(index, *(indices(table.shape[1:]) if table.ndim > 1 else ()))])
