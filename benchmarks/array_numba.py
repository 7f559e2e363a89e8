"""Numba's two builds of each array program, from the same text wherever Numba accepts it."""

from types import FunctionType

import numba
import numpy as np
from array_programs import PROGRAMS


def softmax(x):
    """Numba's `max` takes no axis, and its `sum` no `keepdims`."""
    out = np.empty_like(x)
    for i in numba.prange(x.shape[0]):
        e = np.exp(x[i] - x[i].max())
        out[i] = e / e.sum()
    return out


REWRITTEN = {"softmax": softmax}


def compiled(name, parallel):
    function = REWRITTEN.get(name, PROGRAMS[name].function)
    # Numba's cache tells functions apart by name, and not by their options.
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{name}_{'parallel' if parallel else 'serial'}"
    return numba.njit(cache=True, parallel=parallel)(twin)
