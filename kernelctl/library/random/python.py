"""The functions of the module `random`. Each takes the draws that CPython's takes."""

import math

from kernelctl.language import f64, i64, u64
from kernelctl.library.primitives import (
    Value,
    as_integer,
    as_number,
    limit,
    np,
    refuse,
    require,
    require_else,
)
from kernelctl.library.random import method
from kernelctl.library.random.choosing import swap

_RATIO_BOUND = 4 * math.exp(-0.5) / math.sqrt(2.0)


@method("python")
def random(source: Value) -> Value:
    return float(source.standard_uniform())


@method("python")
def uniform(source: Value, a: Value, b: Value) -> Value:
    return a + (b - a) * random(source)


@method("python")
def getrandbits(source: Value, k: Value, /) -> Value:
    k = as_integer(k, "the number of bits")
    require(k >= 0, "number of bits must be non-negative")
    limit(k <= 64, "a kernel draws at most 64 bits at once, not {0}", k)
    return int(source.bits(k) if k else u64(0))


def _below(source: Value, count: Value) -> Value:
    return int(i64(source.bounded(u64(count - 1))))


@method("python")
def randrange(source: Value, start: Value, stop: Value = None, step: Value = 1) -> Value:
    start, step = as_integer(start, "a bound"), as_integer(step, "the step")
    start, stop = (0, start) if stop is None else (start, as_integer(stop, "a bound"))
    count = len(range(start, stop, step))
    require(count > 0, "empty range for randrange()")
    return start + step * _below(source, count)


@method("python")
def randint(source: Value, a: Value, b: Value) -> Value:
    a, b = as_integer(a, "a bound"), as_integer(b, "a bound")
    require(a <= b, "empty range for randint({0}, {1})", a, b)
    span = u64(b) - u64(a)
    limit(span != ~u64(0), "a kernel draws from fewer than 2**64 integers")
    return int(i64(u64(a) + source.bounded(span)))


@method("python")
def choice(source: Value, seq: Value) -> Value:
    require_else(len(seq) > 0, "builtins.IndexError", "Cannot choose from an empty sequence")
    return seq[_below(source, len(seq))]


@method("python")
def shuffle(source: Value, x: Value) -> Value:
    if isinstance(x, np.ndarray) and x.ndim > 1:
        refuse("random.shuffle would repeat the rows of an array", "use np.random.shuffle")
    for i in range(len(x) - 1, 0, -1):
        swap(x, i, _below(source, i + 1))


@method("python")
def sample(source: Value, population: Value, k: Value) -> Value:
    """From a pool of those that are left, or where they are many, by drawing again."""
    count, k, result = len(population), as_integer(k, "k"), []
    require(0 <= k <= count, "Sample larger than population or is negative")
    table = 16
    while table < 3 * k:
        table *= 4
    if count <= 21 + (table if k > 5 else 0):
        pool = np.arange(count).copy()
        for left in range(count, count - k, -1):
            j = _below(source, left)
            result.append(population[int(pool[j])])
            pool[j] = pool[left - 1]
    else:
        taken = set()
        while len(result) < k:
            j = _below(source, count)
            if j not in taken:
                taken.add(j)
                result.append(population[j])
    return result


@method("python")
def choices(
    source: Value,
    population: Value,
    weights: Value = None,
    *,
    cum_weights: Value = None,
    k: Value = 1,
) -> Value:
    count, result = len(population), []
    if weights is None and cum_weights is None:
        for _ in range(k):
            result.append(population[math.floor(random(source) * count)])
        return result
    if weights is not None and cum_weights is not None:
        refuse("random.choices cannot take both weights and cum_weights", "give one of them")
    given = cum_weights if weights is None else weights
    require(len(given) == count, "The number of weights does not match the population")
    sums = np.empty(count)
    for j in range(count):
        sums[j] = given[j] + (sums[j - 1] if j and weights is not None else 0.0)
    require(0.0 < sums[-1] < math.inf, "Total of weights must be finite and greater than zero")
    for _ in range(k):
        index = np.searchsorted(sums[:-1], random(source) * sums[-1], "right")
        result.append(population[int(index)])
    return result


@method("python")
def gauss(source: Value, mu: Value = 0.0, sigma: Value = 1.0) -> Value:
    return mu + float(source.standard_normal()) * sigma


@method("python")
def normalvariate(source: Value, mu: Value = 0.0, sigma: Value = 1.0) -> Value:
    """Kinderman and Monahan's ratio of uniforms."""
    if source.engine == "counter" or source.slot == "numba_python":
        return gauss(source, mu, sigma)
    while True:
        u, v = source.standard_uniform(), 1.0 - source.standard_uniform()
        z = _RATIO_BOUND * (u - 0.5) / v
        if z * z / 4.0 <= -source.log(v):
            return mu + float(z) * sigma


@method("python")
def lognormvariate(source: Value, mu: Value, sigma: Value) -> Value:
    return float(source.exp(f64(normalvariate(source, mu, sigma))))


def _divisor(x: Value) -> Value:
    require_else(x != 0, "builtins.ZeroDivisionError", "float division by zero")
    return x


@method("python")
def expovariate(source: Value, lambd: Value = 1.0) -> Value:
    return float(source.standard_exponential()) / _divisor(lambd)


@method("python")
def paretovariate(source: Value, alpha: Value) -> Value:
    return float(source.pow(1.0 - source.standard_uniform(), f64(-1.0 / _divisor(alpha))))


@method("python")
def weibullvariate(source: Value, alpha: Value, beta: Value) -> Value:
    return alpha * float(source.pow(source.standard_exponential(), f64(1.0 / _divisor(beta))))


@method("python")
def triangular(source: Value, low: Value = 0.0, high: Value = 1.0, mode: Value = None) -> Value:
    u, low, high = random(source), float(low), float(high)
    if mode is not None and high == low:
        return low
    share = 0.5 if mode is None else (float(mode) - low) / (high - low)
    if u > share:
        u, share, low, high = 1.0 - u, 1.0 - share, high, low
    return low + (high - low) * math.sqrt(u * share)


@method("python")
def gammavariate(source: Value, alpha: Value, beta: Value) -> Value:
    alpha = f64(as_number(alpha))
    require(not (alpha <= 0.0 or beta <= 0.0), "gammavariate: alpha and beta must be > 0.0")
    return float(source.standard_gamma(alpha)) * beta


@method("python")
def vonmisesvariate(source: Value, mu: Value, kappa: Value) -> Value:
    return float(source.vonmisesvariate(f64(as_number(mu)), f64(as_number(kappa))))


@method("python")
def betavariate(source: Value, alpha: Value, beta: Value) -> Value:
    x = gammavariate(source, alpha, 1.0)
    return x / (x + gammavariate(source, beta, 1.0)) if x else 0.0
