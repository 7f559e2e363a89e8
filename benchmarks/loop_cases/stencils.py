"""Stencils, most of them with their loop over time."""

import numpy as np

from .inputs import case, doubles, singles


@case(lambda n=400: [doubles(n, n), np.zeros((n, n)), 20])
def diffuse_plate(now, after, steps):
    for _ in range(steps):
        for i in range(1, now.shape[0] - 1):
            for j in range(1, now.shape[1] - 1):
                around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
                after[i, j] = 0.6 * now[i, j] + 0.1 * around
        now, after = after, now


@case(lambda n=250: [doubles(n, n), doubles(n, n), 8])
def gauss_seidel(u, source, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] = 0.25 * (around - source[i, j])


@case(lambda n=70: [singles(n, n, n), singles(n, n, n), 8])
def sound_in_a_room(p, v, steps):
    nz, ny, nx = p.shape
    for _ in range(steps):
        for z in range(1, nz - 1):
            for y in range(1, ny - 1):
                for x in range(1, nx - 1):
                    near = p[z, y, x - 1] + p[z, y, x + 1] + p[z, y - 1, x] + p[z, y + 1, x]
                    v[z, y, x] += 0.1 * (near + p[z - 1, y, x] + p[z + 1, y, x] - 6 * p[z, y, x])
        for z in range(1, nz - 1):
            for y in range(1, ny - 1):
                for x in range(1, nx - 1):
                    p[z, y, x] += v[z, y, x]


@case(
    lambda n=300, k=5: [singles(n + k - 1, n + k - 1), singles(k, k), np.zeros((n, n), np.float32)]
)
def correlate_image(image, mask, out):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = 0.0
            for dy in range(mask.shape[0]):
                for dx in range(mask.shape[1]):
                    total += image[y + dy, x + dx] * mask[dy, dx]
            out[y, x] = total


@case(lambda n=300: [doubles(n, n), 10])
def red_black_relaxation(u, sweeps):
    for colour in range(2 * sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1 + (i + colour) % 2, u.shape[1] - 1, 2):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
