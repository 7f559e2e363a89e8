"""The sources of serial code. Each `handle` is a NumPy `bitgen_t`, which C functions advance.

The maths is the C library's too, so that each draw has the very bits of NumPy's or Python's.
"""

import math

from kernelctl.boundary.generators import SPARE_OFFSET
from kernelctl.language import f32, f64, i64, u8, u64
from kernelctl.library.primitives import Value, at, bit_cast, call_c, np, set_at, window

_LOW = 0xFFFFFFFF
_BINOMIAL_WORDS = 32  # more than a `binomial_t` takes

_UNCHANGED = "standard_uniform uniform laplace gumbel logistic triangular"  # since RandomState's
_SHARED = dict.fromkeys(_UNCHANGED.split(), f64) | {"poisson": i64}
_REAL = """standard_normal standard_exponential standard_gamma standard_cauchy standard_t normal
    exponential gamma beta chisquare f lognormal pareto weibull power rayleigh wald vonmises
    noncentral_chisquare"""
_SINGLE = "standard_uniform_f standard_normal_f standard_exponential_f standard_gamma_f"
_WHOLE = "geometric hypergeometric negative_binomial zipf"
ONLY_IN_C = "noncentral_chisquare", "zipf", "hypergeometric"
# The samplers that are NumPy's `random_NAME`, with the type that each gives.
IN_C = {
    "modern": _SHARED
    | dict.fromkeys(_REAL.split(), f64)
    | dict.fromkeys(_SINGLE.split(), f32)
    | dict.fromkeys(_WHOLE.split(), i64),
    "legacy": _SHARED,
    "python": {"standard_uniform": f64},
}


def in_c(source: Value, name: Value, dtype: Value, *parameters: Value) -> Value:
    return call_c(f"random:random_{name}", dtype, source.handle, *parameters)


def _lemire(source: Value, span: Value) -> Value:
    return in_c(source, "bounded_uint64", u64, u64(0), u64(span), u64(0), np.uint32(0))


def word(source: Value) -> Value:
    return _lemire(source, ~u64(0))


def interval(source: Value, span: Value) -> Value:
    return in_c(source, "interval", u64, u64(span))


def bits(source: Value, count: Value) -> Value:
    """Python's `getrandbits`, for 1 to 64 of them."""
    low = _lemire(source, _LOW)
    if count <= 32:
        return low >> u64(32 - count)
    return _lemire(source, _LOW) >> u64(64 - count) << 32 | low


def bounded(source: Value, span: Value) -> Value:
    """From 0 to `span`."""
    if source.engine == "modern":
        return _lemire(source, span)
    if source.engine == "legacy":
        return interval(source, span)
    count = int(span + 1).bit_length()
    while True:
        result = bits(source, count)
        if result <= span:
            return result


def fill_bounded(source: Value, low: Value, span: Value, cells: Value) -> Value:
    """Narrow integers share the bits of one draw, within one call."""
    name = "bool" if cells.dtype.kind == "b" else f"uint{8 * cells.itemsize}"
    # C's callers widen an argument to 32 bits.
    width = u64 if cells.itemsize == 8 else np.uint32
    mask = ~u64(0) >> (64 - 8 * cells.itemsize)
    operands = width(low & mask), width(span), i64(cells.size), np.uint32(source.engine == "legacy")
    in_c(source, f"bounded_{name}_fill", None, *operands, cells)


def binomial_cache(source: Value) -> Value:
    """Where NumPy keeps what it works out from `n` and `p`."""
    return np.zeros(_BINOMIAL_WORDS, u64)


def binomial(source: Value, n: Value, p: Value, cache: Value) -> Value:
    if source.slot == "numba" and (p == 0 or p == 1):
        return n * i64(p)
    if source.engine == "legacy" and (n == 0 or p == 0):
        source.standard_uniform()  # which a Generator spares
    return in_c(source, "binomial", i64, p, n, cache)


def read_spare(source: Value) -> Value:
    """A RandomState's flag, and the second normal number of its last pair."""
    if isinstance(source.handle, np.ndarray):  # the kernel made it
        return window(source.handle, 0, SPARE_OFFSET // 8, 2)
    spare = np.empty(2, u64)
    call_c("random:read", None, spare, i64(source.handle) + SPARE_OFFSET, i64(16))
    return spare


def write_spare(source: Value, spare: Value) -> Value:
    if not isinstance(source.handle, np.ndarray):
        call_c("random:write", None, i64(source.handle) + SPARE_OFFSET, spare, i64(16))


def _polar_pair(source: Value) -> Value:
    while True:
        x = 2.0 * source.standard_uniform() - 1.0
        y = 2.0 * source.standard_uniform() - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            scale = np.sqrt(-2.0 * log(source, square) / square)
            return scale * y, scale * x


def _angular_pair(source: Value) -> Value:
    angle = source.standard_uniform() * math.tau
    radius = np.sqrt(-2.0 * log(source, 1.0 - source.standard_uniform()))
    return cos(source, angle) * radius, call_c("random:sin", f64, angle) * radius


def _pair(source: Value) -> Value:
    is_pythons = source.engine == "python" and source.slot != "numba_python"
    return _angular_pair(source) if is_pythons else _polar_pair(source)


def standard_normal(source: Value) -> Value:
    spare = read_spare(source) if source.spare is None else source.spare
    if u8(at(spare, 0)) != 0:
        result, flag, other = bit_cast(at(spare, 1), f64), u64(0), f64(0)
    else:
        (result, other), flag = _pair(source), u64(1)
    set_at(spare, 0, flag)
    set_at(spare, 1, bit_cast(other, u64))
    if source.spare is None:
        write_spare(source, spare)
    return result


def log(source: Value, x: Value) -> Value:
    return call_c("random:log", f64, f64(x))


def log1p(source: Value, x: Value) -> Value:
    return call_c("random:log1p", f64, f64(x))


def exp(source: Value, x: Value) -> Value:
    return call_c("random:exp", f64, f64(x))


def cos(source: Value, x: Value) -> Value:
    return call_c("random:cos", f64, f64(x))


def acos(source: Value, x: Value) -> Value:
    return call_c("random:acos", f64, f64(x))


def pow(source: Value, x: Value, y: Value) -> Value:
    return call_c("random:pow", f64, f64(x), f64(y))
