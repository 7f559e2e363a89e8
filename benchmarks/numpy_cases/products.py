"""Products of vectors, matrices and tensors."""

from typing import Any

import numpy as np


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng, side, edge = np.random.default_rng(0), round(size**0.5), round(size ** (1 / 3))
    x, y = rng.normal(size=(2, size))
    a, b = rng.normal(size=(2, side, side))
    cube, other = rng.normal(size=(2, edge, edge, edge))
    u, v = rng.normal(size=(2, size // 3, 3))
    turns, thin = rng.normal(size=(size // 9, 3, 3)), a[:, :8].copy()
    return {
        "einsum of matrices": (lambda a, b: np.einsum("ij,jk", a, b, optimize=True), a, b),
        "einsum of rows": (lambda a, b: np.einsum("ij,ij->i", a, b), a, b),
        "einsum of a stack": (lambda a, b: np.einsum("nij,nj->ni", a, b), turns, u[: size // 9]),
        "einsum of three": (lambda x, a: np.einsum("i,ij,j", x, a, x, optimize=True), a[0], b),
        "einsum of tensors": (lambda a, b: np.einsum("ijk,kjl", a, b, optimize=True), cube, other),
        "tensordot": (lambda a, b: np.tensordot(a, b, 2), cube, other),
        "tensordot by a matrix": (lambda a, b: np.tensordot(a, b, (0, 1)), cube, other[0]),
        "cross": (lambda a, b: np.cross(a, b), u, v),
        "vdot": (lambda a, b: np.vdot(a, b), x, y),
        "inner": (lambda a, b: np.inner(a, b), a, b),
        "vecdot": (lambda a, b: np.vecdot(a, b), u, v),
        "matvec": (lambda a, x: np.matvec(a, x), a, b[0]),
        "multi_dot": (lambda a, b, c: np.linalg.multi_dot((a, b, c)), a, b, thin),
    }
