"""Complex arithmetic, functions and sums."""

from typing import Any

import numpy as np


def multiply(a, b):
    return a * b


def divide(a, b):
    return a / b


def mix(a, b):
    return a * np.conj(b) + 0.5 * a


def absolute(a):
    return np.abs(a)


def angle(a):
    return np.angle(a)


def exp(a):
    return np.exp(a)


def log(a):
    return np.log(a)


def sqrt(a):
    return np.sqrt(a)


def total(a):
    return a.sum()


def variance(a):
    return a.var()


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    a, b = np.random.default_rng(0).normal(size=(2, 2 * size)).view(np.complex128)
    found = {f"complex {x.__name__}": (x, a, b) for x in (multiply, divide, mix)}
    unary = absolute, angle, exp, log, sqrt, total, variance
    return found | {f"complex {x.__name__}": (x, a) for x in unary}
