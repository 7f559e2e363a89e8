"""Polynomials, as vectors of coefficients with the highest power first."""

from kernelctl.language import f32, f64, i64, prange
from kernelctl.library.numpy.axes import along, with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_constant,
    as_extent,
    as_integer,
    as_operand,
    at,
    each,
    indices,
    limit,
    np,
    refuse,
    require,
    set_at,
    stored,
    window,
)
from kernelctl.library.registry import implements


def _vector(p: Value) -> Value:
    p = with_rank(p, 1)
    if p.ndim != 1:
        refuse(f"expected a 1-D array, not {p!r}", "take one polynomial at a time")
    return stored(p)


def _horner(x: Value, p: Value) -> Value:
    dtype = np.result_type(x, p)
    y = dtype.type(0)
    for k in range(len(p)):
        y = y * dtype.type(x) + dtype.type(at(p, k))
    return y


@implements("numpy.polyval")
def polyval(p: Value, x: Value) -> Value:
    return each(_horner, (as_operand(x),), _vector(p))


def _aligned(a1: Value, a2: Value) -> Value:
    """Both, with zeros before the shorter."""
    first, second = _vector(a1), _vector(a2)
    size = as_extent(max(len(first), len(second)))
    return [window(np.pad(p, (size - len(p), 0)), 0, 0, size) for p in (first, second)]


@implements("numpy.polyadd")
def polyadd(a1: Value, a2: Value) -> Value:
    return np.add(*_aligned(a1, a2))


@implements("numpy.polysub")
def polysub(a1: Value, a2: Value) -> Value:
    return np.subtract(*_aligned(a1, a2))


def _trimmed(p: Value) -> Value:
    """Without leading zeros, though with one coefficient at least."""
    rest = np.trim_zeros(_vector(p), "f")
    return np.pad(rest, (0, int(len(rest) == 0)))


@implements("numpy.polymul")
def polymul(a1: Value, a2: Value) -> Value:
    return np.convolve(_trimmed(a1), _trimmed(a2))


@implements("numpy.polydiv")
def polydiv(u: Value, v: Value) -> Value:
    u, v = _vector(u) + 0.0, stored(_vector(v) + 0.0)
    rest, scale, steps = stored(u.astype(np.result_type(u, v))), 1.0 / v[0], len(u) - len(v) + 1
    quotient = np.zeros(max(steps, 1), rest.dtype)
    for k in range(steps):
        quotient[k] = scale * rest[k]
        window(rest, 0, k, len(v))[:] -= quotient[k] * v
    start = 0
    while start < len(rest) - 1 and abs(rest[start]) <= 1e-8:  # NumPy's tolerance
        start += 1
    return quotient, rest[start:]


def _order(m: Value) -> Value:
    m = as_constant(m, "the order 'm'")
    if m < 0:
        refuse(f"the order 'm' cannot be {m}", "np.polyder and np.polyint undo each other")
    return m


@implements("numpy.polyder")
def polyder(p: Value, m: Value = 1) -> Value:
    p = _vector(p)
    for _ in (None,) * _order(m):
        lower = p[:-1]
        p = stored(lower * (len(lower) - indices(lower.shape)[0]))
    return p


@implements("numpy.polyint")
def polyint(p: Value, m: Value = 1, k: Value = None) -> Value:
    p, constants, m = _vector(p), _vector(0.0 if k is None else k), _order(m)
    require(len(constants) == 1 or len(constants) >= m, "give one constant, or one for each order")
    for step in as_axes(None, m):
        constant = constants[min(step, len(constants) - 1)]
        p = np.append(p / (len(p) - indices(p.shape)[0]), constant)
    return p


@implements("numpy.poly")
def poly(seq_of_zeros: Value) -> Value:
    zeros = _vector(seq_of_zeros)
    if zeros.dtype.kind == "c":
        refuse("the dtype of np.poly depends on the values of complex roots", "use np.convolve")
    limit(len(zeros) != 0, "np.poly of no roots is a number, not an array")
    p = np.zeros(len(zeros) + 1, f32 if zeros.dtype == f32 else f64)
    p[0] = 1
    for k in range(len(zeros)):
        for j in range(k + 1, 0, -1):
            p[j] -= p.dtype.type(zeros[k]) * p[j - 1]
    return p


@implements("numpy.roots")
def roots(p: Value) -> Value:
    """The eigenvalues of the companion matrix, and a zero for each trailing zero."""
    p = np.trim_zeros(_vector(p), "f")
    core = stored(np.trim_zeros(p, "b") + 0.0)
    limit(len(core) > 1 or core.dtype == f64, "the roots of a monomial have another dtype")
    companion = stored(np.eye(max(len(core) - 1, 0), k=-1, dtype=core.dtype))
    if len(core) > 1:
        companion[0] = -core[1:] / core[0]
    return np.pad(np.linalg.eigvals(companion), (0, len(p) - len(core)))


@implements("numpy.vander")
def vander(x: Value, N: Value = None, increasing: Value = False) -> Value:
    x = _vector(x)
    count = len(x) if N is None else as_extent(as_integer(N, "the number of columns"))
    result = allocate((len(x), count), np.result_type(x, i64))
    for i in prange(len(x)):
        power = result.dtype.type(1)
        for k in range(count):
            set_at(result, (i, k if increasing else count - 1 - k), power)
            power = power * result.dtype.type(at(x, i))
    return result


@implements("numpy.polyfit")
def polyfit(x: Value, y: Value, deg: Value, rcond: Value = None, *, w: Value = None) -> Value:
    """Least squares, with each power scaled to the norm 1 to condition the system."""
    x, y, deg = stored(_vector(x) + 0.0), stored(as_array(y) + 0.0), as_integer(deg, "the degree")
    require(deg >= 0, "the degree of a polynomial cannot be {0}", deg)
    if len(x) == 0 or len(x) != len(y) or (w is not None and len(w) != len(y)):
        raise TypeError("np.polyfit needs some points, with a value and any weight for each")
    powers = vander(x, deg + 1)
    if w is not None:
        weights = stored(_vector(w) + 0.0)
        powers, y = stored(powers * weights[:, None]), y * along(weights, 0, y.ndim)
    norms = stored(np.sqrt(np.sum(powers * powers, 0)))
    cutoff = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return np.linalg.lstsq(powers / norms, y, cutoff)[0] / along(norms, 0, y.ndim)
