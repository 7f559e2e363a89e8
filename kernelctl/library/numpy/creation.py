"""Arrays whose elements follow from their indices: ranges, identities and triangles."""

from kernelctl.language import f64, i64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_constant,
    as_element,
    as_extent,
    as_integer,
    as_number,
    at,
    each,
    in_rows,
    indices,
    is_known,
    length,
    np,
    refuse,
    require,
    stored,
)
from kernelctl.library.registry import implements


def _term(value: Value, dtype: Value, exists: Value) -> Value:
    """An element of a range, which has to fit `dtype` if the range is long enough to hold it."""
    if dtype.kind != "f" and exists:
        as_element(int(value), dtype)
    return dtype.type(value)


@implements("numpy.arange")
def arange(start: Value, stop: Value = None, step: Value = None, dtype: Value = None) -> Value:
    if stop is None:
        start, stop = 0, start
    start, stop, step = as_number(start), as_number(stop), as_number(1 if step is None else step)
    has_floats = "f" in [np.result_type(x).kind for x in (start, stop, step)]
    dtype = (f64 if has_floats else i64) if dtype is None else np.dtype(dtype)
    if dtype.kind == "b":
        hint = "compare its result, as in np.arange(n) > 0"
        refuse("np.arange makes numbers, not booleans", hint)
    if has_floats:
        require(f64(step) != 0, "the step of np.arange is zero")
        steps = f64((stop - start) / step)
        require(steps == steps, "np.arange is given NaN")
        count = max(i64(np.ceil(steps)), i64(0))
    else:
        count = length(range(start, stop, step))
    # NumPy takes the step from the first two elements, as the array holds them.
    working = np.result_type(dtype, np.float32) if dtype.kind == "f" else dtype
    first = working.type(_term(start, dtype, count > 0))
    delta = working.type(_term(start + step, dtype, count > 1)) - first
    terms = first + indices((as_extent(count),))[0].astype(working) * delta
    return terms if working == dtype else terms.astype(dtype)


def _point(index: Value, first: Value, step: Value, last: Value, end: Value, dtype: Value) -> Value:
    value = first.dtype.type(index) * step + first
    if end is not None:
        value = last if index == end else value
    return dtype.type(np.floor(value) if dtype.kind in "iu" else value)


@implements("numpy.linspace")
def linspace(
    start: Value, stop: Value, num: Value = 50, endpoint: Value = True, *, dtype: Value = None
) -> Value:
    real = np.result_type(as_number(start), as_number(stop), 0.0)
    first, last = real.type(start), real.type(stop)
    count = as_extent(as_integer(num, "the number of points"))
    closed = endpoint is not None and as_constant(endpoint, "'endpoint'") != 0
    gaps = max(count - int(closed), 1)
    step = (last - first) / real.type(gaps)
    dtype = real if dtype is None else np.dtype(dtype)
    return each(_point, indices((count,)), first, step, last, gaps if closed else None, dtype)


def _diagonals(shape: Value) -> Value:
    """For each element of a matrix, which diagonal it is on."""
    rows, columns = indices(shape)
    return columns - rows


@implements("numpy.eye")
def eye(N: Value, M: Value = None, k: Value = 0, dtype: Value = None) -> Value:
    shape = as_extent(as_number(N)), as_extent(as_number(N if M is None else M))
    return (_diagonals(shape) == as_integer(k, "the diagonal")).astype(np.dtype(dtype))


@implements("numpy.identity")
def identity(n: Value, dtype: Value = None) -> Value:
    return eye(n, dtype=dtype)


def _kept(keep: Value, x: Value) -> Value:
    return x if keep else x.dtype.type(0)


@implements("numpy.triu")
def triu(m: Value, k: Value = 0) -> Value:
    m = as_array(m)
    return each(_kept, (_diagonals((m.shape * 2)[-2:]) >= as_integer(k, "the diagonal"), m))


@implements("numpy.tril")
def tril(m: Value, k: Value = 0) -> Value:
    m = as_array(m)
    return each(_kept, (_diagonals((m.shape * 2)[-2:]) <= as_integer(k, "the diagonal"), m))


def _on_diagonal(row: Value, column: Value, v: Value, k: Value) -> Value:
    return at(v, min(row, column)) if column - row == k else v.dtype.type(0)


@implements("numpy.diag")
def diag(v: Value, k: Value = 0) -> Value:
    """The matrix with a vector on its diagonal, or a matrix's diagonal."""
    v = stored(as_array(v))
    if v.ndim > 2:
        refuse("np.diag takes a 1-D or 2-D array", "index the other axes first")
    if v.ndim == 2:
        return np.diagonal(v, k)
    k = as_integer(k, "the diagonal")
    if is_known(k) and k == 0:
        return in_rows(each(_kept, (_diagonals(v.shape * 2) == 0, v[:, None])))
    return each(_on_diagonal, indices((as_extent(len(v) + abs(k)),) * 2), v, k)
