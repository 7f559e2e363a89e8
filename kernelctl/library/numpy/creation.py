"""Arrays whose elements follow from their indices: ranges, identities and triangles."""

from kernelctl.language import f64, i64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axis,
    as_constant,
    as_element,
    as_extent,
    as_integer,
    as_number,
    as_operand,
    at,
    each,
    in_rows,
    indices,
    is_known,
    length,
    np,
    refuse,
    require,
    scratch,
    stored,
)
from kernelctl.library.registry import implements


def _term(value: Value, dtype: Value, exists: Value) -> Value:
    """An element of a range, which has to fit `dtype` if the range is long enough to hold it."""
    if dtype.kind not in "fc" and exists:
        as_element(int(value), dtype)
    return dtype.type(value)


@implements("numpy.arange")
def arange(
    start: Value = None, stop: Value = None, step: Value = None, dtype: Value = None
) -> Value:
    if stop is None or start is None:
        start, stop = 0, start if stop is None else stop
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


def _at_axis(points: Value, axis: Value) -> Value:
    return np.moveaxis(points, 0, axis) if as_axis(axis, points.ndim) else points


@implements("numpy.linspace")
def linspace(
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    retstep: Value = False,
    dtype: Value = None,
    axis: Value = 0,
) -> Value:
    ends = [as_array(x) if np.ndim(x) else as_number(x) for x in (start, stop)]
    real = np.result_type(*ends, 0.0)
    first, last = [scratch(x.astype(real)) if np.ndim(x) else real.type(x) for x in ends]
    count, closed = as_extent(as_integer(num, "the number of points")), bool(endpoint)
    gaps = max(count - int(closed), 1)
    step = (last - first) / real.type(gaps)
    dtype = real if dtype is None else np.dtype(dtype)
    end = None if is_known(closed) and not closed else gaps
    grid = indices((count, *(1,) * step.ndim))[0]
    points = _at_axis(each(_point, (grid, first, step, last), end, dtype), axis)
    if not as_constant(retstep, "'retstep'"):
        return points
    step = step * real.type(1 if count > closed else np.nan)
    return stored(points), stored(step) if step.ndim else step


@implements("numpy.logspace")
def logspace(
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    base: Value = 10.0,
    dtype: Value = None,
    axis: Value = 0,
) -> Value:
    powers = np.power(as_number(base), linspace(start, stop, num, endpoint, axis=axis))
    return powers if dtype is None else powers.astype(dtype)


@implements("numpy.geomspace")
def geomspace(
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    dtype: Value = None,
    axis: Value = 0,
) -> Value:
    ends = as_operand(start), as_operand(stop)
    first, last = [x.astype(np.result_type(*ends, np.dtype(dtype))) + 0.0 for x in ends]
    require(np.all((first != 0) & (last != 0)), "a geometric sequence cannot hold zero")
    sign = np.sign(first)
    points = stored(logspace(np.log10(first / sign), np.log10(last / sign), num, endpoint) * sign)
    if endpoint:
        points[-1:] = last
    points[:1] = first
    return _at_axis(points if dtype is None else points.astype(dtype), axis)


def _diagonals(shape: Value) -> Value:
    """For each element of a matrix, which diagonal it is on."""
    rows, columns = indices(shape)
    return columns - rows


@implements("numpy.eye")
def eye(N: Value, M: Value = None, k: Value = 0, dtype: Value = None, order: Value = "C") -> Value:
    shape = as_extent(as_number(N)), as_extent(as_number(N if M is None else M))
    ones = (_diagonals(shape) == as_integer(k, "the diagonal")).astype(np.dtype(dtype))
    return ones if order == "C" else np.asarray(ones, order=order)


@implements("numpy.tri")
def tri(N: Value, M: Value = None, k: Value = 0, dtype: Value = None) -> Value:
    shape = [as_extent(max(as_integer(x, "an extent"), 0)) for x in (N, N if M is None else M)]
    return (_diagonals(shape) <= as_integer(k, "the diagonal")).astype(np.dtype(dtype))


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


@implements("numpy.diagflat")
def diagflat(v: Value, k: Value = 0) -> Value:
    return diag(np.ravel(v), k)
