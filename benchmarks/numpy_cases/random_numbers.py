"""Serial draws in bulk. Each case seeds itself, so the answers can be compared."""

from typing import Any

import numpy as np
from numpy.random import default_rng


def _legacy_uniform(n):
    np.random.seed(1)
    return np.random.random(n)


def _legacy_normal(n):
    np.random.seed(1)
    return np.random.randn(n)


def _legacy_integers(n):
    np.random.seed(1)
    return np.random.randint(0, 1000, n)


def _legacy_exponential(n):
    np.random.seed(1)
    return np.random.exponential(2.0, n)


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    x = default_rng(0).random(size)
    weights = x[:100] / x[:100].sum()
    return {
        "random": (lambda n: default_rng(1).random(n), size),
        "standard_normal": (lambda n: default_rng(1).standard_normal(n), size),
        "normal about an array": (lambda a: default_rng(1).normal(a, 2.0), x),
        "integers": (lambda n: default_rng(1).integers(0, 1000, n), size),
        "exponential": (lambda n: default_rng(1).exponential(2.0, n), size),
        "gamma": (lambda n: default_rng(1).gamma(2.5, 1.0, n), size),
        "beta": (lambda n: default_rng(1).beta(2.0, 3.0, n), size),
        "poisson": (lambda n: default_rng(1).poisson(20.0, n), size),
        "binomial": (lambda n: default_rng(1).binomial(100, 0.4, n), size),
        "choice with p": (lambda p, n: default_rng(1).choice(100, n, p=p), weights, size),
        "shuffle": (lambda a: default_rng(1).shuffle(a), x),
        "permutation": (lambda n: default_rng(1).permutation(n), size),
        "np.random.random": (_legacy_uniform, size),
        "np.random.randn": (_legacy_normal, size),
        "np.random.randint": (_legacy_integers, size),
        "np.random.exponential": (_legacy_exponential, size),
    }
