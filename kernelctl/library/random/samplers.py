"""One draw of each distribution, from a source's uniform and normal numbers.

For the streams of a RandomState, of `random` and of Numba, each is the algorithm that those use,
step for step. They are plain Python too: the reference runs them on its own Philox.
"""

import math
from typing import Any

import numpy as np

Value = Any

_LOG_FOUR, _SQUEEZE = math.log(4.0), 1.0 + math.log(4.5)


def uniform(source: Value, low: Value, width: Value) -> Value:
    return low + width * source.standard_uniform()


def normal(source: Value, loc: Value, scale: Value) -> Value:
    return loc + scale * source.standard_normal()


def lognormal(source: Value, mean: Value, sigma: Value) -> Value:
    return source.exp(normal(source, mean, sigma))


def standard_exponential(source: Value) -> Value:
    return -source.log(1.0 - source.standard_uniform())


def exponential(source: Value, scale: Value) -> Value:
    return scale * standard_exponential(source)


def standard_normal_f(source: Value) -> Value:
    return np.float32(source.standard_normal())


def standard_exponential_f(source: Value) -> Value:
    return np.float32(standard_exponential(source))


def standard_gamma_f(source: Value, shape: Value) -> Value:
    return np.float32(standard_gamma(source, np.float64(shape)))


def _small_gamma(source: Value, shape: Value) -> Value:
    while True:
        u, v, y = source.standard_uniform(), standard_exponential(source), np.float64(0)
        if u > 1.0 - shape:
            y = -source.log((1.0 - u) / shape)
            u = 1.0 - shape + shape * y
        x = source.pow(u, 1.0 / shape)
        if x <= v + y:
            return x


def _large_gamma(source: Value, shape: Value) -> Value:
    """Marsaglia and Tsang, 2000."""
    b = shape - 1.0 / 3.0
    c = 1.0 / np.sqrt(9.0 * b)
    while True:
        x = source.standard_normal()
        v = 1.0 + c * x
        if v > 0.0 or np.isnan(v):
            v, u = v * v * v, source.standard_uniform()
            if u < 1.0 - 0.0331 * (x * x) * (x * x):
                return b * v
            if source.log(u) < 0.5 * x * x + b * (1.0 - v + source.log(v)):
                return b * v


def _cheng_gamma(source: Value, alpha: Value) -> Value:
    """Cheng's algorithm GB, 1977."""
    root = np.sqrt(2.0 * alpha - 1.0)
    while True:
        u = source.standard_uniform()
        if 1e-7 < u < 0.9999999:
            v = source.log(u / (1.0 - u)) / root
            x, z = alpha * source.exp(v), u * u * (1.0 - source.standard_uniform())
            r = alpha - _LOG_FOUR + (alpha + root) * v - x
            if r + _SQUEEZE - 4.5 * z >= 0.0 or r >= source.log(z):
                return x


def _ahrens_gamma(source: Value, alpha: Value) -> Value:
    """Ahrens and Dieter's algorithm GS."""
    b = (np.e + alpha) / np.e
    while True:
        p = b * source.standard_uniform()
        x = source.pow(p, 1.0 / alpha) if p <= 1.0 else -source.log((b - p) / alpha)
        if source.standard_uniform() <= (source.pow(x, alpha - 1.0) if p > 1.0 else source.exp(-x)):
            return x


def standard_gamma(source: Value, shape: Value) -> Value:
    if shape == 0.0:
        return np.float64(0)
    if source.engine == "counter":
        # One loop for every shape, so that the code is short and the lanes stay together.
        x = _large_gamma(source, shape + 1.0 if shape < 1.0 else shape)
        return x * source.exp(-standard_exponential(source) / shape) if shape < 1.0 else x
    if shape == 1.0:
        return standard_exponential(source)
    if source.engine == "python" or source.slot == "numba":
        return _cheng_gamma(source, shape) if shape > 1.0 else _ahrens_gamma(source, shape)
    return _small_gamma(source, shape) if shape < 1.0 else _large_gamma(source, shape)


def gamma(source: Value, shape: Value, scale: Value) -> Value:
    return scale * standard_gamma(source, shape)


def _small_beta(source: Value, a: Value, b: Value) -> Value:
    """Johnk's method, in logarithms where the powers underflow."""
    while True:
        u, v = source.standard_uniform(), source.standard_uniform()
        x, y = source.pow(u, 1.0 / a), source.pow(v, 1.0 / b)
        if x + y <= 1.0:
            if x + y > 0.0:
                return x / (x + y)
            x, y = source.log(u) / a, source.log(v) / b
            x, y = x - max(x, y), y - max(x, y)
            return source.exp(x - source.log(source.exp(x) + source.exp(y)))


def beta(source: Value, a: Value, b: Value) -> Value:
    if source.engine == "counter":
        # The ratio of two gammas, whose factors for small shapes are joined so as not to underflow.
        ratio, power = np.float64(1), np.float64(0)
        for k in range(2):
            shape = b if k else a
            ratio = _large_gamma(source, shape + 1.0 if shape < 1.0 else shape) / ratio
            power = (standard_exponential(source) / shape if shape < 1.0 else 0.0) - power
        return 1.0 / (1.0 + ratio * source.exp(-power))
    if source.slot != "numba" and a <= 1.0 and b <= 1.0:
        return _small_beta(source, a, b)
    x = standard_gamma(source, a)
    return x if source.slot == "numba" and x == 0.0 else x / (x + standard_gamma(source, b))


def chisquare(source: Value, df: Value) -> Value:
    return 2.0 * standard_gamma(source, df / 2.0)


def f(source: Value, dfnum: Value, dfden: Value) -> Value:
    return chisquare(source, dfnum) * dfden / (chisquare(source, dfden) * dfnum)


def standard_t(source: Value, df: Value) -> Value:
    return np.sqrt(df / 2.0) * source.standard_normal() / np.sqrt(standard_gamma(source, df / 2.0))


def standard_cauchy(source: Value) -> Value:
    return source.standard_normal() / source.standard_normal()


def pareto(source: Value, a: Value) -> Value:
    return source.exp(standard_exponential(source) / a) - 1.0


def weibull(source: Value, a: Value) -> Value:
    return np.float64(0) if a == 0.0 else source.pow(standard_exponential(source), 1.0 / a)


def power(source: Value, a: Value) -> Value:
    return source.pow(1.0 - source.exp(-standard_exponential(source)), 1.0 / a)


def rayleigh(source: Value, scale: Value) -> Value:
    return scale * np.sqrt(-2.0 * source.log1p(-source.standard_uniform()))


def vonmisesvariate(source: Value, mu: Value, kappa: Value) -> Value:
    """From 0 to a whole turn."""
    if kappa <= 1e-6:
        return math.tau * source.standard_uniform()
    s = 0.5 / kappa
    r = s + np.sqrt(1.0 + s * s)
    while True:
        z = source.cos(math.pi * source.standard_uniform())
        d, u = z / (r + z), source.standard_uniform()
        if u < 1.0 - d * d or u <= (1.0 - d) * source.exp(d):
            q = 1.0 / r
            angle = source.acos((q + z) / (1.0 + q * z))
            return (mu + angle if source.standard_uniform() > 0.5 else mu - angle) % math.tau


def _vonmises_offset(source: Value, kappa: Value) -> Value:
    """Best and Fisher, 1979."""
    if source.engine == "counter" and kappa > 1e6:  # where the test below would lose its digits
        return source.standard_normal() / np.sqrt(kappa)
    r = 1.0 + np.sqrt(1.0 + 4.0 * kappa * kappa)
    rho = (r - np.sqrt(2.0 * r)) / (2.0 * kappa)
    s = 1.0 / kappa + kappa if kappa < 1e-5 else (1.0 + rho * rho) / (2.0 * rho)
    while True:
        z = source.cos(math.pi * source.standard_uniform())
        w = (1.0 + s * z) / (s + z)
        y, v = kappa * (s - w), source.standard_uniform()
        if y * (2.0 - y) - v >= 0.0 or source.log(y / v) + 1.0 - y >= 0.0:
            angle = source.acos(w)
            return -angle if source.standard_uniform() < 0.5 else angle


def vonmises(source: Value, mu: Value, kappa: Value) -> Value:
    if source.slot == "numba":
        return vonmisesvariate(source, mu, kappa)
    if kappa != kappa:
        return kappa
    if kappa < 1e-8:
        return math.pi * (2.0 * source.standard_uniform() - 1.0)
    angle = _vonmises_offset(source, kappa) + mu
    wrapped = (abs(angle) + math.pi) % math.tau - math.pi
    return -wrapped if angle < 0.0 else wrapped


def wald(source: Value, mean: Value, scale: Value) -> Value:
    """Michael, Schucany and Haas, 1976."""
    y = source.standard_normal()
    y = mean * y * y
    if source.engine == "counter":  # the same root, with no cancellation
        x = mean * 2.0 * scale / (2.0 * scale + y + np.sqrt(4.0 * scale * y + y * y))
    else:
        x = mean + mean / (2.0 * scale) * (y - np.sqrt(4.0 * scale * y + y * y))
    return x if source.standard_uniform() <= mean / (mean + x) else mean * mean / x


def _inside(source: Value) -> Value:
    """A uniform number that is neither 0 nor 1."""
    return source.standard_uniform() + 2.0**-53


def laplace(source: Value, loc: Value, scale: Value) -> Value:
    u = _inside(source)
    return loc + scale * np.copysign(source.log(2.0 * min(u, 1.0 - u)), u - 0.5)


def gumbel(source: Value, loc: Value, scale: Value) -> Value:
    return loc - scale * source.log(-source.log(_inside(source)))


def logistic(source: Value, loc: Value, scale: Value) -> Value:
    u = _inside(source)
    return loc + scale * source.log(u / (1.0 - u))


def triangular(source: Value, left: Value, mode: Value, right: Value) -> Value:
    u, width = source.standard_uniform(), right - left
    if u * width <= mode - left:
        return left + np.sqrt(u * (mode - left) * width)
    return right - np.sqrt((1.0 - u) * (right - mode) * width)


def geometric(source: Value, p: Value) -> Value:
    u = source.standard_uniform()
    if source.engine == "counter":
        trials = np.ceil(source.log(1.0 - u) / source.log1p(-p))
        return np.int64(min(max(trials, 1.0), 2.0**63 - 1024))
    if p < 1.0 / 3.0:
        return np.int64(np.ceil(source.log1p(-u) / source.log(1.0 - p)))
    count, mass, total = np.int64(1), p, p
    while u > total:
        mass *= 1.0 - p
        count, total = count + 1, total + mass
    return count


def _log_factorial(source: Value, k: Value) -> Value:
    """Stirling's series for (k + 6)!, which is within 1e-10."""
    x = k + 7.0
    inverse = 1.0 / (x * x)
    series = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / x
    rest = (k + 1.0) * (k + 2.0) * (k + 3.0) * (k + 4.0) * (k + 5.0) * (k + 6.0)
    return (x - 0.5) * source.log(x) - x + 0.9189385332046728 + series - source.log(rest)


def _log_ratio(source: Value, k: Value, m: Value) -> Value:
    """log(k! / m!), with no cancellation for large numbers that are close."""
    if min(k, m) < 1e5:
        return _log_factorial(source, k) - _log_factorial(source, m)
    return (m + 0.5) * source.log1p((k - m) / m) + (k - m) * (source.log(k) - 1.0)


def _searched(u: Value, mass: Value, over: Value, less: Value) -> Value:
    """Inversion, where the mass of k is that of k - 1 times `over / k - less`."""
    k = np.float64(0)
    while u >= mass:
        following = mass * (over / (k + 1.0) - less)
        if following < 1e-20:  # only rounding has left any of u
            break
        u, k, mass = u - mass, k + 1.0, following
    return k


def poisson(source: Value, lam: Value) -> Value:
    """Inversion for a small mean, and Hormann's transformed rejection (PTRS, 1993) for others."""
    if lam < 10.0:
        return np.int64(_searched(source.standard_uniform(), source.exp(-lam), lam, 0.0))
    b = 0.931 + 2.53 * np.sqrt(lam)
    a, mode = -0.059 + 0.02483 * b, np.floor(lam)
    while True:
        u, v = _inside(source) - 0.5, source.standard_uniform()
        edge = 0.5 - abs(u)
        k = np.floor((2.0 * a / edge + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return np.int64(k)
        if k >= 0.0 and (edge >= 0.013 or v <= edge):
            hat = source.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b))
            if lam < 1e6:
                peak = mode * source.log(lam) - lam - _log_factorial(source, mode)
            else:
                peak = -0.9189385332046728 - 0.5 * source.log(lam)
            if hat <= peak + (k - mode) * source.log(lam) - _log_ratio(source, k, mode):
                return np.int64(k)


def _large_binomial(source: Value, n: Value, p: Value) -> Value:
    """Hormann's transformed rejection (BTRS, 1993)."""
    spread, mode = np.sqrt(n * p * (1.0 - p)), np.floor((n + 1.0) * p)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = _inside(source) - 0.5, source.standard_uniform()
        edge = 0.5 - abs(u)
        k = np.floor((2.0 * a / edge + b) * u + n * p + 0.5)
        if 0.0 <= k <= n:
            if edge >= 0.07 and v <= 0.92 - 4.2 / b:
                return k
            room = (k - mode) * source.log(p / (1.0 - p))
            for side in range(2):
                room -= _log_ratio(source, n - k if side else k, n - mode if side else mode)
            if source.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <= room:
                return k


def binomial_cache(source: Value) -> Value:
    return 0


def binomial(source: Value, n: Value, p: Value, cache: Value) -> Value:
    trials, rarer = np.float64(n), min(p, 1.0 - p)
    if trials * rarer < 10.0:
        odds, first = rarer / (1.0 - rarer), source.exp(trials * source.log1p(-rarer))
        k = min(_searched(source.standard_uniform(), first, (trials + 1.0) * odds, odds), trials)
    else:
        k = _large_binomial(source, trials, rarer)
    return n - np.int64(k) if p > 0.5 else np.int64(k)


def negative_binomial(source: Value, n: Value, p: Value) -> Value:
    return source.poisson(gamma(source, n, (1.0 - p) / p))


def multinomial(source: Value, n: Value, pvals: Value, cache: Value, row: Value) -> Value:
    """A binomial number for each outcome but the last, of the trials that are left."""
    mass = np.float64(1)
    for k in range(len(row) - 1):
        share = pvals[k] / mass
        share = min(max(share, 0.0), 1.0) if source.engine == "counter" else share
        row[k] = source.binomial(n, share, cache) if n > 0 and share != 0 else 0
        n, mass = n - row[k], mass - pvals[k]
    row[-1] = n


def dirichlet(source: Value, alpha: Value, row: Value) -> Value:
    """Shares of a sum of gammas, or where all of those may underflow, pieces of a stick."""
    total = np.float64(0)
    if source.engine != "legacy" and alpha.max() < 0.1:
        for k in range(len(row) - 1, -1, -1):
            row[k], total = total, total + alpha[k]
        stick = np.float64(total > 0)
        for k in range(len(row) - 1):
            share = source.beta(alpha[k], row[k]) if total > 0 else 0.0
            total, row[k], stick = row[k], stick * share, stick * (1.0 - share)
        row[-1] = stick
        return
    for k in range(len(row)):
        row[k] = source.standard_gamma(alpha[k])
        total += row[k]
    for k in range(len(row)):
        row[k] = row[k] / total if source.slot == "numba" else row[k] * (1.0 / total)
