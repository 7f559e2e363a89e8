"""Programs in ordinary NumPy style, each with its inputs. No decorator and no annotation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Program(NamedTuple):
    """`inputs(rng, n)` makes arguments of the size `n`, and `size` is the one that is timed."""

    function: Callable[..., Any]
    size: int
    inputs: Callable[[np.random.Generator, int], tuple[Any, ...]]


PROGRAMS: dict[str, Program] = {}


def program(size, inputs):
    def register(function):
        PROGRAMS[function.__name__] = Program(function, size, inputs)
        return function

    return register


def dominant(rng, n):
    """Symmetric, and so heavy on the diagonal that it factors without pivots."""
    a = rng.random((n, n))
    return a + a.T + 2 * n * np.eye(n)


@program(100_000, lambda rng, n: (rng.random(n), 100))
def diffusion_1d(start, steps):
    u = start.copy()
    v = start.copy()
    for _ in range(steps):
        v[1:-1] = 0.25 * (u[:-2] + 2 * u[1:-1] + u[2:])
        u, v = v, u
    return u


@program(500, lambda rng, n: (rng.random((n, n)), rng.random((n, n)), 20))
def jacobi_2d(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])


@program(80, lambda rng, n: (rng.random((n, n, n)), 0.1, 10))
def heat_3d(u, rate, steps):
    for _ in range(steps):
        u[1:-1, 1:-1, 1:-1] += rate * (
            u[2:, 1:-1, 1:-1]
            + u[:-2, 1:-1, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 1:-1, 2:]
            + u[1:-1, 1:-1, :-2]
            - 6 * u[1:-1, 1:-1, 1:-1]
        )


@program(400, lambda rng, n: (*rng.random((3, n, n + 1)), 20))
def maxwell_2d(ex, ey, hz, steps):
    """Yee's leapfrog scheme for a transverse electric wave."""
    for _ in range(steps):
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.5 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@program(200, lambda rng, n: (np.zeros((n, n)), np.zeros((n, n)), 0.1, 5, 20))
def cavity_flow(psi, omega, viscosity, steps, sweeps):
    """A lid-driven cavity, by stream function and vorticity."""
    h = 1 / (psi.shape[0] - 1)
    dt = 0.2 * h * h / viscosity
    for _ in range(steps):
        for _ in range(sweeps):
            old = psi.copy()
            around = old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]
            psi[1:-1, 1:-1] = 0.25 * (around + h * h * omega[1:-1, 1:-1])
        omega[0, :] = -2 * psi[1, :] / h**2
        omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 / h
        omega[:, 0] = -2 * psi[:, 1] / h**2
        omega[:, -1] = -2 * psi[:, -2] / h**2
        u = (psi[2:, 1:-1] - psi[:-2, 1:-1]) / (2 * h)
        v = (psi[1:-1, :-2] - psi[1:-1, 2:]) / (2 * h)
        north, south = omega[2:, 1:-1], omega[:-2, 1:-1]
        east, west = omega[1:-1, 2:], omega[1:-1, :-2]
        carried = (u * (east - west) + v * (north - south)) / (2 * h)
        spread = (north + south + east + west - 4 * omega[1:-1, 1:-1]) / h**2
        omega[1:-1, 1:-1] += dt * (viscosity * spread - carried)


@program(1500, lambda rng, n: (rng.random((n, n + 3)), rng.random(n + 3)))
def normal_product(a, x):
    return a.T @ (a @ x)


@program(1000, lambda rng, n: (rng.random((n, n)), *rng.random((4, n)), 1.5))
def rank_two_chain(a, u, v, y, z, scale):
    b = a + np.outer(u, v) + np.outer(v, u)
    x = scale * (y @ b) + z
    return scale * (b @ x)


@program(600, lambda rng, n: (dominant(rng, n), rng.random(n), 5))
def conjugate_gradient(a, b, steps):
    x = np.zeros_like(b)
    r = b.copy()
    p = b.copy()
    error = r @ r
    for _ in range(steps):
        q = a @ p
        length = error / (p @ q)
        x += length * p
        r -= length * q
        previous, error = error, r @ r
        p = r + error / previous * p
    return x


@program(300, lambda rng, n: (dominant(rng, n),))
def cholesky(a):
    low = np.zeros_like(a)
    for i in range(a.shape[0]):
        for j in range(i):
            low[i, j] = (a[i, j] - np.dot(low[i, :j], low[j, :j])) / low[j, j]
        low[i, i] = np.sqrt(a[i, i] - np.dot(low[i, :i], low[i, :i]))
    return low


@program(300, lambda rng, n: (dominant(rng, n),))
def lu(matrix):
    a = matrix.copy()
    n = a.shape[0]
    for k in range(n):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            a[i, k + 1 :] -= a[i, k] * a[k, k + 1 :]
    return a


@program(1500, lambda rng, n: (np.tril(dominant(rng, n)), rng.random(n)))
def triangular_solve(low, b):
    x = np.empty_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - low[i, :i] @ x[:i]) / low[i, i]
    return x


@program(200, lambda rng, n: (rng.normal(size=(n, 2 * n)),))
def gram_schmidt(vectors):
    """Makes the rows orthonormal, by the modified method."""
    q = vectors.copy()
    for k in range(q.shape[0]):
        q[k] /= np.sqrt(q[k] @ q[k])
        q[k + 1 :] -= np.outer(q[k + 1 :] @ q[k], q[k])
    return q


@program(300, lambda rng, n: (rng.integers(1, 1000, (n, n), dtype=np.int32),))
def shortest_paths(lengths):
    d = lengths.copy()
    for k in range(d.shape[0]):
        d[:] = np.minimum(d, d[:, k, None] + d[k])
    return d


@program(300, lambda rng, n: (rng.random((4 * n, n)),))
def covariance(samples):
    count = samples.shape[0]
    centred = samples - samples.sum(axis=0) / count
    return centred.T @ centred / (count - 1)


@program(1024, lambda rng, n: (rng.standard_normal((2 * n, n), dtype=np.float32),))
def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def layers(rng, n):
    shapes = (4 * n, n), (n, n), n, (n, n // 2), n // 2, (n // 2, 10), 10
    return tuple(rng.standard_normal(shape, dtype=np.float32) / np.float32(8) for shape in shapes)


@program(256, layers)
def perceptron(x, w1, b1, w2, b2, w3, b3):
    hidden = np.maximum(x @ w1 + b1, 0)
    hidden = np.tanh(hidden @ w2 + b2)
    return 1 / (1 + np.exp(-(hidden @ w3 + b3)))


@program(700, lambda rng, n: (rng.random((n, n), np.float32), rng.random((5, 5), np.float32)))
def convolution(image, weights):
    rows = image.shape[0] - weights.shape[0] + 1
    columns = image.shape[1] - weights.shape[1] + 1
    out = np.zeros((rows, columns), dtype=image.dtype)
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            out += weights[i, j] * image[i : i + rows, j : j + columns]
    return out


@program(500_000, lambda rng, n: tuple(rng.uniform(-1.5, 1.5, (4, n))))
def great_circle(lat1, lon1, lat2, lon2):
    north = np.sin((lat2 - lat1) / 2) ** 2
    east = np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(north + east))
