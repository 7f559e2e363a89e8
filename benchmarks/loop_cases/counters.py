"""Indices that are counted beside the loop's own variable."""

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(
    lambda n=2 * N: [
        integers(np.int16, 9999, n),
        integers(np.int16, 9999, n),
        np.zeros(2 * n, np.int16),
    ]
)
def interleave_stereo(left, right, out):
    k = 0
    for i in range(len(left)):
        out[k] = left[i]
        k += 1
        out[k] = right[i]
        k += 1


@case(lambda n=500: [doubles(n), np.zeros(n * (n - 1) // 2)])
def condensed_gaps(x, out):
    k = 0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            out[k] = abs(x[i] - x[j])
            k += 1


@case(lambda n=N: [doubles(n), doubles(n), 1, 1, n])
def strided_update(x, y, step_x, step_y, count):
    ix = iy = 0
    for _ in range(count):
        y[iy] += 1.5 * x[ix]
        ix += step_x
        iy += step_y


@case(lambda n=2 * N: [singles(n), np.zeros(n, np.float32)])
def rectify_with_while(x, out):
    i = 0
    while i < len(x):
        out[i] = abs(x[i])
        i += 1


@case(lambda n=2 * N: [singles(n), singles(n), np.zeros(n, np.float32)])
def window_backwards(x, window, out):
    back = len(x)
    for i in range(len(x)):
        back -= 1
        out[i] = x[back] * window[i]


@case(lambda n=N: [singles(n), np.zeros(n // 3, np.float32), 17])
def write_ring(samples, ring, head):
    for sample in samples:
        ring[head] = sample
        head += 1
        if head == len(ring):
            head = 0
    return head


@case(lambda n=2 * N: [np.zeros(n, np.int64), 1000, 60])
def fill_timestamps(out, now, period):
    for i in range(len(out)):
        out[i] = now
        now += period


@case(lambda n=2 * N: [integers(np.uint8, 256, 3 * n), np.zeros(4 * n, np.uint8)])
def rgb_to_rgba(rgb, rgba):
    to = 0
    for at in range(0, len(rgb), 3):
        rgba[to] = rgb[at]
        rgba[to + 1] = rgb[at + 1]
        rgba[to + 2] = rgb[at + 2]
        rgba[to + 3] = 255
        to += 4


@case(lambda n=N: [singles(n), np.zeros(n, np.float32)])
def fade_in(audio, out):
    step = 1.0 / len(audio)
    for i, sample in enumerate(audio):
        out[i] = sample * (i * step)


@case(lambda n=600: [singles(n * (n + 1) // 2), np.zeros((n, n), np.float32)])
def unpack_triangle(packed, full):
    start = 0
    for row in range(len(full)):
        for column in range(row + 1):
            full[row, column] = packed[start + column]
        start += row + 1
