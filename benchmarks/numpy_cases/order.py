"""Sorting, selection and searching."""

from typing import Any

import numpy as np


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    x = np.random.default_rng(0).normal(size=size)
    return {"searchsorted": (lambda a, v: np.searchsorted(a, v), np.sort(x), x)}
