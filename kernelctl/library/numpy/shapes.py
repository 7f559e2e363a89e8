"""Functions that rearrange an array's axes or ask about them, and differences along one."""

from kernelctl.language import b8
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_axis,
    as_integer,
    as_number,
    as_operand,
    flat,
    is_known,
    np,
    refuse,
    require,
    sliced,
    stored,
)
from kernelctl.library.registry import implements

_MOST_DIFFERENCES = 16  # that are written out. More come from a loop


@implements("numpy.shape", view=True)
def shape(a: Value) -> Value:
    return as_operand(a).shape


@implements("numpy.ndim", view=True)
def ndim(a: Value) -> Value:
    return as_operand(a).ndim


@implements("numpy.size", view=True)
def size(a: Value, axis: Value = None) -> Value:
    a = as_operand(a)
    return a.size if axis is None else a.shape[as_axis(axis, a.ndim)]


@implements("numpy.swapaxes", "numpy.ndarray.swapaxes", view=True)
def swapaxes(a: Value, axis1: Value, axis2: Value) -> Value:
    a = as_array(a)
    i, j = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    return np.transpose(a, [j if k == i else i if k == j else k for k in range(a.ndim)])


@implements("numpy.flip", view=True)
def flip(m: Value, axis: Value = None) -> Value:
    m = stored(as_array(m))
    for k in as_axes(axis, m.ndim):
        m = sliced(m, k, None, None, -1)
    return m


@implements("numpy.flipud", view=True)
def flipud(m: Value) -> Value:
    return flip(m, 0)


@implements("numpy.fliplr", view=True)
def fliplr(m: Value) -> Value:
    return flip(m, 1)


@implements("numpy.ascontiguousarray")
def ascontiguousarray(a: Value, dtype: Value = None) -> Value:
    a = np.asarray(a, dtype)
    return np.ravel(a).reshape(a.shape)


@implements("numpy.asarray_chkfinite")
def asarray_chkfinite(a: Value, dtype: Value = None, order: Value = None) -> Value:
    a = stored(np.asarray(as_array(a), dtype, order))
    require(np.all(np.isfinite(a)), "the array holds an infinity or NaN")
    return a


@implements("numpy.ndarray.flatten")
def flatten(a: Value, order: Value = "C") -> Value:
    if not isinstance(order, str) or order not in ("C", "F"):
        refuse("the order must be 'C' or 'F'", "write it as a literal string")
    return flat((as_array(a) if order == "C" else np.transpose(a)).copy())


@implements("numpy.ndarray.fill", writes=0)
def fill(a: Value, value: Value, /) -> None:
    as_array(a)[...] = as_number(value)


def _end(x: Value, a: Value, axis: Value) -> Value:
    """What np.diff joins to an array. A number stands for one layer."""
    x = as_operand(x)
    return x if x.ndim else np.full([1 if k == axis else a.shape[k] for k in range(a.ndim)], x)


@implements("numpy.diff")
def diff(
    a: Value, n: Value = 1, axis: Value = -1, prepend: Value = None, append: Value = None
) -> Value:
    n = as_integer(n, "the order of np.diff")
    if not (is_known(n) and 0 <= n <= _MOST_DIFFERENCES):
        require(n >= 0, "the order of np.diff cannot be {0}", n)
        a = stored(as_array(a))
        if n:
            a = stored(diff(a, 1, axis, prepend, append))
        for _ in range(min(n - 1, a.shape[as_axis(axis, a.ndim)])):
            a = stored(diff(a, 1, axis))
        return a
    if n and not (prepend is None and append is None):
        a = as_array(a)
        k = as_axis(axis, a.ndim)
        a = np.concatenate([_end(x, a, k) for x in (prepend, a, append) if x is not None], k)
    for _ in (None,) * n:
        a = stored(as_array(a))
        k = as_axis(axis, a.ndim)
        later, earlier = sliced(a, k, 1, None), sliced(a, k, None, -1)
        a = np.logical_xor(later, earlier) if a.dtype == b8 else np.subtract(later, earlier)
    return a


@implements("numpy.ediff1d")
def ediff1d(ary: Value, to_end: Value = None, to_begin: Value = None) -> Value:
    a = np.ravel(ary)
    steps = np.subtract(a[1:], a[:-1])
    if to_end is None and to_begin is None:
        return steps
    return np.concatenate(
        [x for x in (to_begin, steps, to_end) if x is not None], None, dtype=a.dtype
    )
