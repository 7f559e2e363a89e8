"""Sorting, selection and searching."""

from typing import Any

import numpy as np

SHAPES = ("random", "sorted", "reversed", "equal", "integers")
AXES = ("rows of 100", "rows of 1000", "columns")
LEAST = dict.fromkeys([*(f"sort, {x}" for x in SHAPES), *(f"sort, {x}" for x in AXES)], 0.5)


def _sort(a):
    return np.sort(a)


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=size), rng.integers(0, 1000, size)
    rising, wide = np.sort(x), rng.integers(0, 2**62, size)
    shaped = x, rising, rising[::-1].copy(), np.ones(size), wide
    return {
        **{f"sort, {name}": (_sort, a) for name, a in zip(SHAPES, shaped, strict=True)},
        "sort, rows of 100": (_sort, x.reshape(-1, 100)),
        "sort, rows of 1000": (_sort, x.reshape(-1, 1000)),
        "sort, columns": (lambda a: np.sort(a, 0), x.reshape(20, -1)),
        "argsort, rows of 100": (lambda a: np.argsort(a), x.reshape(-1, 100)),
        "argsort": (lambda a: np.argsort(a), x),
        "lexsort": (lambda a, b: np.lexsort((a, b)), x, labels),
        "partition": (lambda a: np.partition(a, 1000)[1000], x),
        "partition, middle": (lambda a: np.partition(a, len(a) // 2)[len(a) // 2], x),
        "argpartition": (lambda a: a[np.argpartition(a, -10)[-10]], x),
        "median, rows of 100": (lambda a: np.median(a, 1), x.reshape(-1, 100)),
        "nanmedian": (lambda a: np.nanmedian(a), np.where(x > 1, np.nan, x)),
        "99 quantiles": (lambda a, q: np.quantile(a, q), x, np.arange(1, 100) / 100),
        "median": (lambda a: np.median(a), x),
        "percentiles": (lambda a: np.percentile(a, (5, 50, 95)), x),
        "unique": (lambda a: np.unique(a), labels),
        "unique, floats": (lambda a: np.unique(a, return_counts=True), x),
        "unique, inverse": (lambda a: np.unique(a, return_inverse=True), labels),
        "intersect1d": (lambda a, b: np.intersect1d(a, b), x, x[::2].copy()),
        "isin, floats": (lambda a, b: np.isin(a, b), x, x[: size // 10]),
        "isin": (lambda a, b: np.isin(a, b), labels, labels[:300]),
        "searchsorted": (lambda a, v: np.searchsorted(a, v), rising, x),
        "searchsorted, sorted keys": (lambda a, v: np.searchsorted(a, v), rising, rising),
        "digitize": (lambda v, bins: np.digitize(v, bins), x, np.linspace(-3, 3, 50)),
    }
