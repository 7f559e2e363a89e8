"""Statistics, histograms and signals."""

from typing import Any

import numpy as np


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    x, keys = rng.normal(size=size), rng.integers(0, 256, size)
    holed, knots = np.where(x > 1, np.nan, x), np.linspace(-3, 3, size // 1000)
    return {
        "nanmean": (lambda a: np.nanmean(a), holed),
        "nanstd": (lambda a: np.nanstd(a), holed),
        "nanmax": (lambda a: np.nanmax(a), holed),
        "nan_to_num": (lambda a: np.nan_to_num(a), holed),
        "average": (lambda a, w: np.average(a, weights=w), x, x * x),
        "ptp": (lambda a: np.ptp(a), x),
        "cov": (lambda a: np.cov(a), x[: size // 10 * 10].reshape(10, -1)),
        "allclose": (lambda a, b: np.allclose(a, b), x, x),
        "bincount": (lambda i, w: np.bincount(i, w), keys, x),
        "histogram": (lambda a: np.histogram(a, 64), x),
        "histogram by edges": (lambda a, e: np.histogram(a, e), x, np.linspace(-3, 3, 65)),
        "interp": (lambda a, p: np.interp(a, p, p * p), x, knots),
        "interp, sorted": (lambda a, p: np.interp(a, p, p * p), np.sort(x), knots),
        "convolve": (lambda a, v: np.convolve(a, v, "same"), x, x[:9]),
        "correlate": (lambda a: np.correlate(a, a, "full"), x[: round(size**0.5)]),
        "gradient": (lambda a: np.gradient(a), x),
        "trapezoid": (lambda a: np.trapezoid(a), x),
        "polyval": (lambda p, a: np.polyval(p, a), x[:6], x),
        "hanning": (lambda n: np.hanning(n), size),
        "histogram2d": (lambda a, b: np.histogram2d(a, b, 50), x, x[::-1].copy()),
        "unwrap": (lambda a: np.unwrap(a), 3 * x),
        "sinc": (lambda a: np.sinc(a), x),
        "kaiser": (lambda n: np.kaiser(n, 8.6), size),
        "add.reduceat": (lambda a, i: np.add.reduceat(a, i), x, np.arange(0, size, 10)),
        "add.at": (lambda a, i, v: np.add.at(a, i, v), np.zeros(256), keys, x),
        "maximum.accumulate": (lambda a: np.maximum.accumulate(a), x),
    }
