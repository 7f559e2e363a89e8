"""The kernels that program.c calls."""

import math

import numpy as np

from kernelctl import dims, f32, f64, i8, i32, kernel, prange, u8

m, n = dims("m", "n")


@kernel
def log_sums(scale: f32, x: f32[m, n], out: f32[m]) -> f64:
    total = f64(0)
    for i in prange(m):
        row = 0.0
        for j in prange(n):
            row += math.exp(scale * x[i, j])
        out[i] = math.log(row)
        total += out[i]
    return total


@kernel
def take(x: f32[m], at: i32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[at[i]]


@kernel
def ramp(start: i8, step: u8, count: int, rising: bool):
    values = np.empty(count, np.int64)
    for i in range(count):
        values[i] = int(start) + i * int(step)
    return values, rising


@kernel
def show(a: i8, b: f32, c: f64):
    print("printed:", a, b, c, a < 0, "100%")


@kernel
def endless(value: int):
    while value != 0:
        value |= 1
    return value


@kernel(name="class")
def awkward(double: int, fault: int, NULL: int):
    """Text */ that ??/ would /* break a comment \\"""
    return double + fault + NULL
