"""Ranges, weighted means, covariances, and comparisons of whole arrays."""

from kernelctl.language import f64
from kernelctl.library.numpy.axes import with_rank
from kernelctl.library.numpy.complex_numbers import from_parts
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_constant,
    as_integer,
    as_operand,
    at,
    each,
    in_rows,
    is_short,
    limit,
    np,
    refuse,
    repeatable,
    require,
    require_same,
    scratch,
    stored,
    window,
)
from kernelctl.library.registry import implements


@implements("numpy.ptp", out=True)
def ptp(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    a = repeatable(as_operand(a))
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


def _aligned(weights: Value, a: Value, axis: Value) -> Value:
    """The weights, which have the array's shape or lie along its reduced axes."""
    axes, message = as_axes(axis, a.ndim), "weights of the shape {} do not fit the shape {}"
    if weights.ndim == a.ndim:
        require_same(weights.shape, a.shape, as_axes(None, a.ndim), message)
        return weights
    if weights.ndim != len(axes):
        refuse(f"cannot weigh {a!r} with {weights!r}", "give their axes, or weights of its shape")
    require_same(weights.shape, [a.shape[k] for k in axes], as_axes(None, len(axes)), message)
    return np.moveaxis(with_rank(weights, a.ndim), as_axes(None, a.ndim)[-len(axes) :], axes)


@implements("numpy.average")
def average(
    a: Value,
    axis: Value = None,
    weights: Value = None,
    returned: Value = False,
    *,
    keepdims: Value = None,
) -> Value:
    a = as_operand(a)
    if weights is None:
        mean = np.mean(a, axis, keepdims=keepdims)
        total = mean.dtype.type(f64(a.size) / f64(mean.size))
    else:
        weights = _aligned(repeatable(as_operand(weights)), a, axis)
        dtype = np.result_type(a, weights) if a.dtype.kind in "fc" else np.result_type(weights, f64)
        total = repeatable(np.sum(weights, axis, dtype, keepdims=keepdims))
        if np.any(total == 0):
            raise ZeroDivisionError("the weights sum to zero")
        mean = np.sum(a.astype(dtype) * weights.astype(dtype), axis, keepdims=keepdims) / total
    if not as_constant(returned, "'returned'"):
        return mean
    if mean.ndim == 0:
        return mean, total
    return stored(mean), stored(np.broadcast_to(total, mean.shape).copy())


def _variables(m: Value, is_by_rows: Value) -> Value:
    """A matrix with a row for each variable."""
    m = as_array(m)
    if m.ndim > 2:
        refuse(f"expected a vector or a matrix, not {m!r}", "reshape it")
    return with_rank(m, 2) if is_by_rows or m.ndim == 1 else m.T


def _weights(given: Value, count: Value) -> Value:
    weights = stored(as_array(given).astype(f64))
    if weights.ndim != 1:
        refuse(f"the weights must be 1-D, not {weights!r}", "give one for each observation")
    if len(weights) != count:
        raise RuntimeError("there must be one weight for each observation")
    require(not np.any(weights < 0), "a weight is negative")
    return window(weights, 0, 0, count)


def _covariances(
    m: Value, y: Value, rowvar: Value, ddof: Value, fweights: Value, aweights: Value, dtype: Value
) -> Value:
    is_by_rows = as_constant(rowvar, "'rowvar'")
    x = _variables(m, is_by_rows)
    if y is not None:
        x = np.concatenate((x, _variables(y, is_by_rows)))
    dtype = np.result_type(x, f64) if dtype is None else np.dtype(dtype)
    if dtype.kind not in "fc":
        refuse(f"this dtype must be a float, not {dtype}", "leave it out, and cast the result")
    x, count = repeatable(x.astype(dtype)), x.shape[1]
    if fweights is None and aweights is None:
        freedom = f64(count - ddof)
        centred = weighted = scratch(x - np.mean(x, 1, keepdims=True))
    else:
        frequencies = f64(1) if fweights is None else _weights(fweights, count)
        reliabilities = f64(1) if aweights is None else _weights(aweights, count)
        if np.any(frequencies != np.rint(frequencies)):
            raise TypeError("fweights must be whole numbers")
        weights = stored(frequencies * reliabilities)
        total = np.sum(weights)
        freedom = total - ddof * np.sum(weights * reliabilities) / total
        centred = scratch((x - average(x, 1, weights, keepdims=True)).astype(dtype))
        weighted = scratch(centred * weights)
    return stored(in_rows((centred @ weighted.T.conj()) * (1 / max(freedom, f64(0)))))


def _squeezed(matrix: Value) -> Value:
    """For one variable NumPy gives a number."""
    if is_short(matrix.shape[0]):
        limit(matrix.shape[0] == 1, "there is no variable")
        return at(matrix, 0, 0)
    limit(matrix.shape[0] != 1, "the result for one variable has no axes: pass it as a 1-D array")
    return matrix


@implements("numpy.cov")
def cov(
    m: Value,
    y: Value = None,
    rowvar: Value = True,
    bias: Value = False,
    ddof: Value = None,
    fweights: Value = None,
    aweights: Value = None,
    *,
    dtype: Value = None,
) -> Value:
    ddof = int(not bias) if ddof is None else as_integer(ddof, "'ddof'")
    matrix = _covariances(m, y, rowvar, ddof, fweights, aweights, dtype)
    is_weighted = fweights is not None or aweights is not None
    return _squeezed(matrix if dtype is None or is_weighted else stored(matrix.astype(dtype)))


@implements("numpy.corrcoef")
def corrcoef(x: Value, y: Value = None, rowvar: Value = True, *, dtype: Value = None) -> Value:
    matrix = cov(x, y, rowvar, dtype=dtype)
    if matrix.ndim == 0:
        return matrix / matrix
    deviations = stored(np.sqrt(np.diag(matrix).real))
    return each(_within_one, (matrix / deviations[:, None] / deviations,))


def _within_one(x: Value) -> Value:
    if x.dtype.kind == "c":
        return from_parts(_within_one(x.real), _within_one(x.imag))
    return np.clip(x, -1, 1)


def are_close(
    a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: Value = False
) -> Value:
    """`np.isclose`, which is a ufunc without its last argument."""
    a, b = [x if np.ndim(x) == 0 else repeatable(as_array(x)) for x in (a, b)]
    return np.isclose(a, b, rtol, atol) | ((a != a) & (b != b) & bool(equal_nan))


@implements("numpy.allclose")
def allclose(
    a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: Value = False
) -> Value:
    return bool(np.all(are_close(a, b, rtol, atol, equal_nan)))


@implements("numpy.array_equal")
def array_equal(a1: Value, a2: Value, equal_nan: Value = False) -> Value:
    a, b = as_operand(a1), as_operand(a2)
    if a.ndim != b.ndim:
        return False
    if a.ndim:
        a, b = scratch(a), scratch(b)
    if a.shape != b.shape:
        return False
    for k, extent in enumerate(a.shape):
        b = window(b, k, 0, extent)  # so that nothing is left to broadcast
    return bool(np.all((a == b) | ((a != a) & (b != b) & bool(equal_nan))))


@implements("numpy.array_equiv")
def array_equiv(a1: Value, a2: Value) -> Value:
    a, b = as_operand(a1), as_operand(a2)
    for k in as_axes(None, min(a.ndim, b.ndim)):
        ours, theirs = a.shape[-1 - k], b.shape[-1 - k]
        if ours != theirs and ours != 1 and theirs != 1:
            return False
    return bool(np.all(a == b))
