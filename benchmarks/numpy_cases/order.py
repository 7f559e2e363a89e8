"""Sorting, selection and searching."""

from typing import Any

import numpy as np

SHAPES = ("random", "sorted", "reversed", "equal", "integers")
LEAST = dict.fromkeys([*(f"sort, {x}" for x in SHAPES), "sort, rows of 100"], 0.5)


def _sort(a):
    return np.sort(a)


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=size), rng.integers(0, 1000, size)
    rising, wide = np.sort(x), rng.integers(0, 2**62, size)
    shaped = x, rising, rising[::-1].copy(), np.ones(size), wide
    return {
        **{f"sort, {name}": (_sort, a) for name, a in zip(SHAPES, shaped, strict=True)},
        "sort, rows of 100": (lambda a: np.sort(a), x.reshape(-1, 100)),
        "argsort": (lambda a: np.argsort(a), x),
        "lexsort": (lambda a, b: np.lexsort((a, b)), x, labels),
        "partition": (lambda a: np.partition(a, 1000)[1000], x),
        "median": (lambda a: np.median(a), x),
        "percentiles": (lambda a: np.percentile(a, (5, 50, 95)), x),
        "unique": (lambda a: np.unique(a), labels),
        "isin": (lambda a, b: np.isin(a, b), labels, labels[:300]),
        "searchsorted": (lambda a, v: np.searchsorted(a, v), rising, x),
        "searchsorted, sorted keys": (lambda a, v: np.searchsorted(a, v), rising, rising),
        "digitize": (lambda v, bins: np.digitize(v, bins), x, np.linspace(-3, 3, 50)),
    }
