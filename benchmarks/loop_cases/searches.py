"""Loops and NumPy calls that stop early, or that find where an extreme lies."""

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=2 * N: [np.linspace(0, 1, n), 0.9])
def first_above(level, threshold):
    for i in range(len(level)):
        if level[i] > threshold:
            return i
    return -1


@case(lambda n=2 * N: [np.zeros(n, np.uint8), (np.arange(n) > n - 9).astype(np.uint8)])
def common_prefix(a, b):
    length = 0
    while length < len(a) and a[length] == b[length]:
        length += 1
    return length


@case(lambda n=3 * N: [np.sort(integers(np.int32, 10**9, n))])
def is_sorted(keys):
    in_order = True
    for i in range(1, len(keys)):
        if keys[i] < keys[i - 1]:
            in_order = False
            break
    return in_order


@case(lambda n=N: [doubles(n)])
def pivot_position(column):
    at = 0
    for i in range(1, len(column)):
        if abs(column[i]) > abs(column[at]):
            at = i
    return at


@case(lambda n=N: [singles(n), singles(n), np.float32(0.25), np.float32(0.5)])
def closest_point(x, y, px, py):
    best, at = 1e30, -1
    for i in range(len(x)):
        distance = abs(x[i] - px) + abs(y[i] - py)
        if distance < best:
            best, at = distance, i
    return at


@case(lambda n=10 * N: [np.linspace(1, -9, n, dtype=np.float32)])
def all_positive(x):
    return np.all(x > 0)


@case(lambda n=2 * N: [integers(np.int16, 30000, n, low=-30000)])
def quietest_sample(samples):
    return np.argmin(samples)


@case(lambda m=4096, n=20_000: [np.sort(doubles(m)), doubles(n), np.zeros(n, np.int64)])
def find_bins(edges, x, out):
    for i in range(len(x)):
        low, high = 0, len(edges)
        while low < high:
            middle = (low + high) // 2
            if edges[middle] < x[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low


@case(lambda n=N: [np.linspace(5, -1, n, dtype=np.float32), np.zeros(n, np.float32)])
def convert_until_sentinel(metres, feet):
    for i in range(len(metres)):
        if metres[i] < 0:
            break
        feet[i] = 3.28084 * metres[i]


@case(lambda n=10 * N: [np.arange(n) > n // 8])
def first_free_slot(is_free):
    return np.argmax(is_free)
