"""Conditions in the body, conditional stores, and trip counts that differ between iterations."""

import numpy as np

from kernelctl import prange

from .inputs import N, case, doubles, flags, integers, singles


@case(lambda n=2 * N: [singles(n), np.float32(0.5)])
def clamp_in_place(x, limit):
    for i in range(len(x)):
        if x[i] > limit:
            x[i] = limit
        elif x[i] < -limit:
            x[i] = -limit


@case(lambda n=N: [doubles(n), doubles(n), flags(0.002, n)])
def patch_rare_faults(reading, backup, is_faulty):
    for i in range(len(reading)):
        if is_faulty[i]:
            reading[i] = backup[i]


@case(lambda n=N: [integers(np.uint8, 4, n), np.zeros(n, np.uint8)])
def draw_sprite(sprite, screen):
    for i in range(len(sprite)):
        if sprite[i] != 0:
            screen[i] = sprite[i]


@case(lambda n=N: [doubles(n, low=0, high=200_000), np.zeros(n)])
def tax_brackets(income, tax):
    for i in range(len(income)):
        if income[i] < 12_000:
            tax[i] = 0.0
        elif income[i] < 50_000:
            tax[i] = 0.2 * (income[i] - 12_000)
        elif income[i] < 125_000:
            tax[i] = 7600 + 0.4 * (income[i] - 50_000)
        else:
            tax[i] = 37_600 + 0.45 * (income[i] - 125_000)


@case(lambda n=N: [singles(n), singles(n), singles(n), integers(np.int32, 99, n)])
def depth_test(depth, nearest, shade, owner):
    for i in range(len(depth)):
        if depth[i] >= nearest[i]:
            continue
        nearest[i] = depth[i]
        shade[i] = 1 - depth[i]
        owner[i] = 100


@case(lambda n=N: [doubles(n), np.zeros(n)])
def gradient_with_ends(y, out):
    n = len(y)
    for i in range(n):
        if i == 0:
            out[i] = y[1] - y[0]
        elif i == n - 1:
            out[i] = y[i] - y[i - 1]
        else:
            out[i] = 0.5 * (y[i + 1] - y[i - 1])


@case(lambda n=2 * N: [singles(n), singles(n), 2])
def blend_by_mode(base, layer, mode):
    for i in range(len(base)):
        if mode == 0:
            base[i] += layer[i]
        elif mode == 1:
            base[i] *= layer[i]
        else:
            base[i] = max(base[i], layer[i])


@case(lambda n=5000: [np.zeros(n, np.int32)])
def collatz_lengths(out):
    for i in range(len(out)):
        value, steps = i + 1, 0
        while value != 1:
            value = 3 * value + 1 if value % 2 else value // 2
            steps += 1
        out[i] = steps


@case(
    lambda n=10_000: [
        integers(np.int32, 10**9, n),
        integers(np.int32, 10**9, n),
        np.zeros(n, np.int32),
    ]
)
def common_divisors(x, y, out):
    for i in prange(len(x)):
        a, b = x[i], y[i]
        while b:
            a, b = b, a % b
        out[i] = a


@case(lambda n=N: [doubles(n, low=0, high=1.01), doubles(n)])
def bounce_off_wall(position, speed):
    for i in range(len(position)):
        position[i] += 0.001 * speed[i]
        if position[i] > 1.0:
            position[i] = 2.0 - position[i]
            speed[i] = -speed[i]
