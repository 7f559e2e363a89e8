"""NumPy's distributions, with its signatures and its checks of their parameters."""

from kernelctl.language import f32, f64, i64
from kernelctl.library.primitives import (
    Value,
    as_integer,
    limit,
    np,
    refuse,
    require,
    require_else,
    writable,
)
from kernelctl.library.random import method
from kernelctl.library.random.filling import demand, drawn, fill, is_single, parameter, result_for

_GREATEST_MEAN = 2.0**63 - 10 * 2.0**31.5  # of a Poisson number that fits an i64


def _not_negative(x: Value, name: Value) -> Value:
    x = parameter(x)
    demand(~np.signbit(x) | np.isnan(x), f"{name} < 0")
    return x


def _positive(x: Value, name: Value) -> Value:
    x = parameter(x)
    demand(~(x <= 0), f"{name} <= 0")
    return x


def _probability(p: Value) -> Value:
    p = parameter(p)
    demand((p >= 0) & (p <= 1), "p < 0, p > 1 or p is NaN")
    return p


def _float_type(dtype: Value) -> Value:
    if np.dtype(dtype) != f32 and np.dtype(dtype) != f64:
        refuse(f"this cannot draw {np.dtype(dtype)}", "give np.float32 or np.float64")
    return f32 if np.dtype(dtype) == f32 else f64


def _size_for(size: Value, dtype: Value, out: Value) -> Value:
    if out is None:
        return size
    if out.dtype != dtype:
        refuse(f"'out' must be an array of {dtype}, not {out!r}", "give its type as dtype=")
    limit(out.flags.c_contiguous, "'out' must be contiguous and row-major")
    if size is not None:
        wanted = size if isinstance(size, tuple) else (size,)
        require(wanted == out.shape, "size must match out.shape when used together")
    return out.shape


def _delivered(result: Value, out: Value) -> Value:
    if out is None:
        return result
    writable(out)[...] = result
    return out


def _standard(source: Value, name: Value, size: Value, dtype: Value, out: Value) -> Value:
    """NumPy's C library can fill an array with each of these."""
    dtype = _float_type(dtype)
    size, suffix = _size_for(size, dtype, out), "_f" if dtype is f32 else ""
    if size is None or source.engine == "counter":
        return _delivered(drawn(source, f"{name}{suffix}", dtype, size), out)
    if source.engine == "legacy" and name != "standard_uniform":
        return drawn(source, name, dtype, size)
    result = np.empty(size, dtype) if out is None else writable(out)
    source.in_c(f"{name}_fill{suffix}", None, i64(result.size), result)
    return result


@method("modern")
def random(source: Value, size: Value = None, dtype: Value = f64, out: Value = None) -> Value:
    return _standard(source, "standard_uniform", size, dtype, out)


@method("legacy", "random random_sample ranf sample")
def random_sample(source: Value, size: Value = None) -> Value:
    return random(source, size)


@method("legacy")
def rand(source: Value, *args: Value) -> Value:
    return random(source, args if len(args) else None)


@method("modern")
def standard_normal(
    source: Value, size: Value = None, dtype: Value = f64, out: Value = None
) -> Value:
    return _standard(source, "standard_normal", size, dtype, out)


@method("legacy", "standard_normal")
def legacy_normal(source: Value, size: Value = None) -> Value:
    return standard_normal(source, size)


@method("legacy")
def randn(source: Value, *args: Value) -> Value:
    return standard_normal(source, args if len(args) else None)


@method("modern")
def standard_exponential(
    source: Value, size: Value = None, dtype: Value = f64, *, out: Value = None
) -> Value:
    return _standard(source, "standard_exponential", size, dtype, out)


@method("legacy", "standard_exponential")
def legacy_exponential(source: Value, size: Value = None) -> Value:
    return standard_exponential(source, size)


@method("modern")
def standard_gamma(
    source: Value, shape: Value, size: Value = None, dtype: Value = f64, out: Value = None
) -> Value:
    dtype = _float_type(dtype)
    name, size = (
        "standard_gamma_f" if dtype is f32 else "standard_gamma",
        _size_for(size, dtype, out),
    )
    shape = parameter(_not_negative(shape, "shape"), dtype)
    return _delivered(drawn(source, name, dtype, size, shape), out)


@method("legacy", "standard_gamma")
def legacy_gamma(source: Value, shape: Value, size: Value = None) -> Value:
    return standard_gamma(source, shape, size)


@method()
def uniform(source: Value, low: Value = 0.0, high: Value = 1.0, size: Value = None) -> Value:
    low = parameter(low)
    width = parameter(parameter(high) - low)
    is_finite = np.isfinite(width).all() if width.ndim else np.isfinite(width)
    require_else(is_finite, "builtins.OverflowError", "high - low range exceeds valid bounds")
    if source.family == "modern":
        _not_negative(width, "high - low")
    return drawn(source, "uniform", f64, size, low, width)


def _placed(source: Value, name: Value, loc: Value, scale: Value, size: Value) -> Value:
    return drawn(source, name, f64, size, parameter(loc), _not_negative(scale, "scale"))


@method()
def normal(source: Value, loc: Value = 0.0, scale: Value = 1.0, size: Value = None) -> Value:
    return _placed(source, "normal", loc, scale, size)


@method()
def laplace(source: Value, loc: Value = 0.0, scale: Value = 1.0, size: Value = None) -> Value:
    return _placed(source, "laplace", loc, scale, size)


@method()
def gumbel(source: Value, loc: Value = 0.0, scale: Value = 1.0, size: Value = None) -> Value:
    return _placed(source, "gumbel", loc, scale, size)


@method()
def logistic(source: Value, loc: Value = 0.0, scale: Value = 1.0, size: Value = None) -> Value:
    return _placed(source, "logistic", loc, scale, size)


@method()
def lognormal(source: Value, mean: Value = 0.0, sigma: Value = 1.0, size: Value = None) -> Value:
    return drawn(source, "lognormal", f64, size, parameter(mean), _not_negative(sigma, "sigma"))


@method()
def exponential(source: Value, scale: Value = 1.0, size: Value = None) -> Value:
    return drawn(source, "exponential", f64, size, _not_negative(scale, "scale"))


@method()
def rayleigh(source: Value, scale: Value = 1.0, size: Value = None) -> Value:
    return drawn(source, "rayleigh", f64, size, _not_negative(scale, "scale"))


@method()
def gamma(source: Value, shape: Value, scale: Value = 1.0, size: Value = None) -> Value:
    shape, scale = _not_negative(shape, "shape"), _not_negative(scale, "scale")
    return drawn(source, "gamma", f64, size, shape, scale)


@method()
def beta(source: Value, a: Value, b: Value, size: Value = None) -> Value:
    return drawn(source, "beta", f64, size, _positive(a, "a"), _positive(b, "b"))


@method()
def chisquare(source: Value, df: Value, size: Value = None) -> Value:
    return drawn(source, "chisquare", f64, size, _positive(df, "df"))


@method()
def f(source: Value, dfnum: Value, dfden: Value, size: Value = None) -> Value:
    return drawn(source, "f", f64, size, _positive(dfnum, "dfnum"), _positive(dfden, "dfden"))


@method()
def standard_t(source: Value, df: Value, size: Value = None) -> Value:
    return drawn(source, "standard_t", f64, size, _positive(df, "df"))


@method()
def standard_cauchy(source: Value, size: Value = None) -> Value:
    return drawn(source, "standard_cauchy", f64, size)


@method()
def pareto(source: Value, a: Value, size: Value = None) -> Value:
    return drawn(source, "pareto", f64, size, _positive(a, "a"))


@method()
def weibull(source: Value, a: Value, size: Value = None) -> Value:
    return drawn(source, "weibull", f64, size, _not_negative(a, "a"))


@method()
def power(source: Value, a: Value, size: Value = None) -> Value:
    return drawn(source, "power", f64, size, _positive(a, "a"))


@method()
def wald(source: Value, mean: Value, scale: Value, size: Value = None) -> Value:
    return drawn(source, "wald", f64, size, _positive(mean, "mean"), _positive(scale, "scale"))


@method()
def triangular(source: Value, left: Value, mode: Value, right: Value, size: Value = None) -> Value:
    left, mode, right = parameter(left), parameter(mode), parameter(right)
    demand(~(left > mode), "left > mode")
    demand(~(mode > right), "mode > right")
    demand(left != right, "left == right")
    return drawn(source, "triangular", f64, size, left, mode, right)


@method()
def vonmises(source: Value, mu: Value, kappa: Value, size: Value = None) -> Value:
    return drawn(source, "vonmises", f64, size, parameter(mu), _not_negative(kappa, "kappa"))


@method("modern")
def noncentral_chisquare(source: Value, df: Value, nonc: Value, size: Value = None) -> Value:
    df, nonc = _positive(df, "df"), _not_negative(nonc, "nonc")
    return drawn(source, "noncentral_chisquare", f64, size, df, nonc)


@method("modern")
def zipf(source: Value, a: Value, size: Value = None) -> Value:
    a = parameter(a)
    demand(a > 1, "a <= 1 or a is NaN")
    return drawn(source, "zipf", i64, size, a)


@method("modern")
def hypergeometric(
    source: Value, ngood: Value, nbad: Value, nsample: Value, size: Value = None
) -> Value:
    good, bad, taken = [parameter(x, i64) for x in (ngood, nbad, nsample)]
    demand((good < 10**9) & (bad < 10**9), "both ngood and nbad must be less than 1000000000")
    demand(good + bad >= taken, "ngood + nbad < nsample")
    demand((good >= 0) & (bad >= 0) & (taken >= 0), "ngood, nbad or nsample < 0")
    return drawn(source, "hypergeometric", i64, size, good, bad, taken)


@method()
def poisson(source: Value, lam: Value = 1.0, size: Value = None) -> Value:
    lam = parameter(lam)
    demand(lam >= 0, "lam < 0 or lam is NaN")
    demand(lam <= _GREATEST_MEAN, "lam value too large")
    return drawn(source, "poisson", i64, size, lam)


def _chance(p: Value) -> Value:
    p = parameter(p)
    demand((p > 0) & (p <= 1), "p <= 0, p > 1 or p contains NaNs")
    return p


@method()
def geometric(source: Value, p: Value, size: Value = None) -> Value:
    return drawn(source, "geometric", i64, size, _chance(p))


@method()
def negative_binomial(source: Value, n: Value, p: Value, size: Value = None) -> Value:
    n, p = _positive(n, "n"), _chance(p)
    is_small = (1 - p) / p * (n + 10 * np.sqrt(n)) <= _GREATEST_MEAN
    demand(is_small, "n too large or p too small, or n is NaN")
    return drawn(source, "negative_binomial", i64, size, n, p)


def _binomial(source: Value, cache: Value, n: Value, p: Value) -> Value:
    return source.binomial(n, p, cache)


@method()
def binomial(source: Value, n: Value, p: Value, size: Value = None) -> Value:
    n = parameter(int(n) if isinstance(n, float) else n, i64)
    p, cache = _probability(p), source.binomial_cache()
    demand(n >= 0, "n < 0")
    if is_single(size, n, p):
        return int(source.binomial(n, p, cache))
    return fill(source, _binomial, result_for(size, i64, n, p), (n, p), cache)


def _vector(x: Value, name: Value) -> Value:
    x = parameter(x)
    if x.ndim != 1:
        refuse(f"{name} must be a vector, not {x!r}", "draw for each row in a loop")
    limit(len(x) > 0, f"{name} must not be empty")
    return x


def with_last_axis(size: Value, width: Value) -> Value:
    leading = () if size is None else size if isinstance(size, tuple) else (size,)
    return (*leading, width)


def _in_rows(
    source: Value, name: Value, dtype: Value, size: Value, width: Value, *given: Value
) -> Value:
    """For a distribution of vectors, whose sampler fills one."""
    out = np.empty(with_last_axis(size, width), dtype)
    if size is None:
        source.sample(name, *given, out)
    else:
        for row in out.reshape(out.size // width, width):
            source.sample(name, *given, row)
    return out


@method()
def multinomial(source: Value, n: Value, pvals: Value, size: Value = None) -> Value:
    n, pvals = i64(as_integer(n, "n")), _vector(pvals, "pvals")
    demand((pvals >= 0) & (pvals <= 1), "pvals < 0, pvals > 1 or pvals contains NaNs")
    require(pvals[:-1].sum() <= 1.0 + 1e-12, "sum(pvals[:-1]) > 1.0")
    require(n >= 0, "n < 0")
    return _in_rows(source, "multinomial", i64, size, len(pvals), n, pvals, source.binomial_cache())


@method()
def dirichlet(source: Value, alpha: Value, size: Value = None) -> Value:
    check = _not_negative if source.family == "modern" else _positive
    alpha = check(_vector(alpha, "alpha"), "alpha")
    return _in_rows(source, "dirichlet", f64, size, len(alpha), alpha)
