"""Floats of 16 bits, and views as another type. Numba takes neither `f16` nor `bf16`."""

from typing import Any

import numpy as np
from ml_dtypes import bfloat16


def axpy(x, y):
    return 0.5 * x + y


def gate(x, y):
    return y * x / (1 + np.exp(-x))


def widen(x):
    return x.astype(np.float32)


def narrow(x, out):
    out[:] = x


def total(x):
    return x.sum()


def row_variances(a):
    return a.var(axis=1)


def greatest(x):
    return x.max()


def dot(x, y):
    return np.dot(x, y)


def product(a, b):
    return a @ b


def running(x):
    return np.cumsum(x)


def select(x):
    return x[x > 0]


def sort(x):
    return np.sort(x)


def median(x):
    return np.median(x)


def exponents(x):
    return x.view(np.uint32) >> 23 & 0xFF


def byte_total(x):
    return x.view(np.uint8).sum()


def word_total(data):
    return data.view(np.uint32).sum()


def _of_format(name: str, dtype: Any, single: np.ndarray) -> dict[str, tuple[Any, ...]]:
    x, y = single.astype(dtype), single[::-1].astype(dtype)
    # NumPy's own sums round at each step, so theirs are of terms that keep every step exact.
    signs = np.resize([1, -1], len(x)).astype(dtype)
    square = x[: 256 * 256].reshape(256, 256)
    found = {
        "0.5 * x + y": (axpy, x, y),
        "gated unit": (gate, x, y),
        "to f32": (widen, x),
        "from f32": (narrow, single, y),
        "from f64": (narrow, single.astype(np.float64), y),
        "sum": (total, signs),
        "var of rows": (row_variances, signs.reshape(-1, 200)),
        "max": (greatest, x),
        "dot": (dot, x, y),
        "@, 256 x 256": (product, square, square),
        "cumsum": (running, x),
        "x[x > 0]": (select, x),
        "sort": (sort, x),
        "median": (median, x),
    }
    return {f"{name} {case}": value for case, value in found.items()}


LEAST = {"f16 sort": 0.5, "bf16 sort": 0.5}


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    single = np.random.default_rng(0).normal(size=size).astype(np.float32)
    return {
        **_of_format("f16", np.float16, single),
        **_of_format("bf16", bfloat16, single),
        "view, same size": (exponents, single),
        "view as bytes": (byte_total, single),
        "view of bytes": (word_total, single.view(np.uint8)),
    }
