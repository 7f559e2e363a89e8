"""Loops that were unrolled by hand, and records whose fields are written out."""

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=N: [singles(4 * n), np.float32(1.25)])
def scale_by_fours(x, factor):
    for i in range(0, len(x) - 3, 4):
        x[i] *= factor
        x[i + 1] *= factor
        x[i + 2] *= factor
        x[i + 3] *= factor


@case(lambda n=N: [doubles(n), doubles(n)])
def dot_with_four_sums(x, y):
    a = b = c = d = 0.0
    for i in range(0, len(x) - 3, 4):
        a += x[i] * y[i]
        b += x[i + 1] * y[i + 1]
        c += x[i + 2] * y[i + 2]
        d += x[i + 3] * y[i + 3]
    return (a + b) + (c + d)


@case(lambda n=N // 2: [singles(2 * n), singles(2 * n), np.zeros(2 * n, np.float32)])
def multiply_spectra(a, b, out):
    for i in range(0, len(a), 2):
        out[i] = a[i] * b[i] - a[i + 1] * b[i + 1]
        out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i]


@case(lambda n=N // 2: [doubles(n, 3), doubles(n, 3), 0.01])
def move_points(position, speed, dt):
    for i in range(len(position)):
        position[i, 0] += dt * speed[i, 0]
        position[i, 1] += dt * speed[i, 1]
        position[i, 2] += dt * speed[i, 2]


@case(lambda n=N: [integers(np.int32, 999, 3 * n), integers(np.int32, 999, 3 * n)])
def merge_counts_by_threes(total, part):
    for block in range(len(total) // 3):
        total[3 * block] += part[3 * block]
        total[3 * block + 1] += part[3 * block + 1]
        total[3 * block + 2] += part[3 * block + 2]
