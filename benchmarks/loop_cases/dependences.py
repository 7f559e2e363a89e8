"""Loops that read the array which they write, at a distance that may allow lanes."""

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=2 * N: [doubles(n)])
def forward_difference(x):
    for i in range(len(x) - 1):
        x[i] = x[i + 1] - x[i]


@case(lambda n=4 * N: [integers(np.uint8, 256, n)])
def unfilter_rgba(row):
    for i in range(4, len(row)):
        row[i] += row[i - 4]


@case(lambda n=N: [doubles(n), doubles(n)])
def seasonal_model(sales, shock):
    for month in range(12, len(sales)):
        sales[month] = 0.8 * sales[month - 12] + shock[month]


@case(lambda n=3 * N: [singles(n), 441, np.float32(0.6)])
def comb_filter(audio, delay, feedback):
    for i in range(delay, len(audio)):
        audio[i] += feedback * audio[i - delay]


@case(lambda n=8 * N: [integers(np.uint8, 256, n), 400, 300])
def copy_match(window, at, distance):
    for i in range(len(window) - at):
        window[at + i] = window[at + i - distance]


@case(lambda n=2 * N: [integers(np.int64, 1000, n), 5, 42])
def insert_at(items, position, value):
    for i in range(len(items) - 1, position, -1):
        items[i] = items[i - 1]
    items[position] = value


@case(lambda n=2 * N: [doubles(n), 0.3])
def multiply_by_root(coefficients, root):
    for i in reversed(range(1, len(coefficients))):
        coefficients[i] = coefficients[i - 1] - root * coefficients[i]


@case(lambda n=2 * N: [singles(n)])
def lifting_step(x):
    for i in range(1, len(x) - 1, 2):
        x[i] -= 0.5 * (x[i - 1] + x[i + 1])


@case(lambda n=8 * N: [integers(np.int16, 30000, n)])
def reverse_in_place(samples):
    n = len(samples)
    for i in range(n // 2):
        samples[i], samples[n - 1 - i] = samples[n - 1 - i], samples[i]


@case(lambda n=N: [singles(n), singles(n)])
def blend_with_mirror(x, weight):
    last = len(x) - 1
    for i in range(len(x)):
        x[i] += weight[i] * x[last - i]


@case(lambda n=2 * N: [integers(np.int64, 10**9, n)])
def relative_to_first(stamps):
    for i in range(1, len(stamps)):
        stamps[i] -= stamps[0]


@case(lambda n=2 * N: [singles(n), 1, 2, np.float32(0.7)])
def scale_channel(frames, channel, channels, gain):
    for i in range(channel, len(frames), channels):
        frames[i] *= gain


@case(lambda n=3 * N: [singles(n)])
def halve_in_place(x):
    for i in range(len(x) // 2):
        x[i] = 0.5 * (x[2 * i] + x[2 * i + 1])


@case(lambda n=N: [integers(np.int32, 100, 2 * n)])
def build_sum_tree(tree):
    for node in range(len(tree) // 2 - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@case(lambda n=N: [doubles(3 * n), 2 * n, 7, n])
def add_within_workspace(work, target, source, count):
    for i in range(count):
        work[target + i] += 2.0 * work[source + i]
