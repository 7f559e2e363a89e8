"""Padding, repeating, editing and grids."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng, side = np.random.default_rng(0), round(size**0.5)
    x, keys = rng.normal(size=size), rng.integers(0, size, size)
    image = x[: side * side].reshape(side, side)
    return {
        "pad": (lambda a: np.pad(a, 3, "reflect"), image),
        "tile": (lambda a, n: np.tile(a, (n, 1)), image[0], side),
        "repeat": (lambda a, n: np.repeat(a, n), x[: size // 4], 4),
        "repeat by counts": (lambda a, n: np.repeat(a, n), x, keys % 3),
        "append": (lambda a: np.append(a, 1.0), x),
        "delete": (lambda a, i: np.delete(a, i), x, keys[:side]),
        "insert": (lambda a, i: np.insert(a, i, 0.0), x, keys[:side]),
        "column_stack": (lambda a: np.column_stack((a, a)), x),
        "meshgrid": (lambda a: np.meshgrid(a, a), image[0]),
        "unravel_index": (lambda i, n: np.unravel_index(i, (n, n + 1)), keys, side),
        "sliding mean": (lambda a: sliding_window_view(a, 5).sum(axis=1) / 5, x),
        "resize": (lambda a, n: np.resize(a, n), x[:1001], size),
        "block": (lambda a: np.block([[a, a], [a, a]]), image[: side // 2, : side // 2].copy()),
        "triu_indices": (lambda n: np.triu_indices(n, 1), side),
        "vander": (lambda a: np.vander(a, 10), x[: size // 10]),
        "pad by means": (lambda a: np.pad(a, 3, "mean"), image),
        "unpackbits": (lambda a: np.unpackbits(a), np.packbits(x > 0)),
        "kron": (lambda a, b: np.kron(a, b), image[:32, :32], image[:31, :31]),
    }
