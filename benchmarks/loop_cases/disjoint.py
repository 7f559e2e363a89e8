"""`prange` loops whose iterations update disjoint elements, and so need no atomics or copies."""

import numpy as np

from kernelctl import prange

from .inputs import N, case, doubles, integers, singles


@case(lambda m=800, n=400: [singles(m * n), singles(m), singles(n)])
def flat_outer_update(flat, u, v):
    width = len(v)
    for row in prange(len(u)):
        for column in range(width):
            flat[row * width + column] += u[row] * v[column]


@case(lambda m=1000, n=256: [singles(m * n), singles(n)])
def window_frames(audio, window):
    size = len(window)
    for frame in prange(len(audio) // size):
        audio[frame * size : frame * size + size] *= window


@case(lambda m=600, n=128: [doubles(2 * m * n), doubles(n)])
def twiddled_stage(x, twiddle):
    span = len(twiddle)
    for group in prange(len(x) // (2 * span)):
        base = 2 * span * group
        for j in range(span):
            turned = twiddle[j] * x[base + span + j]
            x[base + span + j] = x[base + j] - turned
            x[base + j] += turned


@case(lambda m=200, n=500: [integers(np.uint8, 64, m, n), np.zeros(m * 64, np.int32)])
def histogram_of_each_row(image, counts):
    for row in prange(image.shape[0]):
        for column in range(image.shape[1]):
            counts[64 * row + int(image[row, column])] += 1


@case(lambda n=N: [singles(n), singles(2 * n)])
def add_upsampled(coarse, fine):
    for i in prange(len(coarse)):
        fine[2 * i] += coarse[i]
        fine[2 * i + 1] += coarse[i]
