"""`np.linalg`, on one large matrix and on a stack of small ones. Set OPENBLAS_NUM_THREADS=1."""

from math import isqrt
from typing import Any

import numpy as np


def _each(a, b):
    x = np.empty_like(b)
    for i in range(len(a)):
        x[i] = np.linalg.solve(a[i], b[i])
    return x


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng, n = np.random.default_rng(0), isqrt(size)
    a, b = rng.normal(size=(n, n)) / n**0.5, rng.normal(size=n)
    definite, tall = a @ a.T + np.eye(n) / 2, rng.normal(size=(size // 100, 100))
    small, sides = rng.normal(size=(size // 9, 3, 3)), rng.normal(size=(size // 9, 3))
    stack = small @ small.mT + np.eye(3)
    return {
        "solve": (lambda a, b: np.linalg.solve(a, b), definite, b),
        "inv": (lambda a: np.linalg.inv(a), definite),
        "slogdet": (lambda a: np.linalg.slogdet(a), definite),
        "cholesky": (lambda a: np.linalg.cholesky(a), definite),
        "matrix_power": (lambda a: np.linalg.matrix_power(a, 5), a),
        "norm, order 1": (lambda a: np.linalg.norm(a, 1), a),
        "norm of rows": (lambda a: np.linalg.norm(a, axis=1), small.reshape(-1, 3)),
        "qr": (lambda a: np.linalg.qr(a), tall),
        "eigvalsh": (lambda a: np.linalg.eigvalsh(a), definite),
        "svd": (lambda a: np.linalg.svd(a, False)[1], tall),
        "lstsq": (lambda a, b: np.linalg.lstsq(a, b)[0], tall, tall[:, 0] ** 2),
        "solve, 3 x 3 in a loop": (_each, stack, sides),
        "solve, 3 x 3 stacked": (lambda a, b: np.linalg.solve(a, b), stack, sides[..., None]),
        "inv, 3 x 3 stacked": (lambda a: np.linalg.inv(a), stack),
        "det, 3 x 3 stacked": (lambda a: np.linalg.det(a), stack),
        "cholesky, 3 x 3 stacked": (lambda a: np.linalg.cholesky(a), stack),
    }
