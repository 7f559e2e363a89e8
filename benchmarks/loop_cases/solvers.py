"""Factorisations and triangular solvers."""

import math

import numpy as np

from .inputs import case, dominant, doubles


@case(lambda n=260: [dominant(n), np.zeros((n, n))])
def cholesky_by_columns(a, low):
    n = len(a)
    for j in range(n):
        for i in range(j, n):
            rest = a[i, j]
            for p in range(j):
                rest -= low[i, p] * low[j, p]
            low[i, j] = math.sqrt(rest) if i == j else rest / low[j, j]


@case(lambda n=260: [dominant(n)])
def gaussian_elimination(a):
    n = len(a)
    for pivot in range(n - 1):
        for i in range(pivot + 1, n):
            a[i, pivot] /= a[pivot, pivot]
            for j in range(pivot + 1, n):
                a[i, j] -= a[i, pivot] * a[pivot, j]


@case(lambda n=700: [dominant(n), doubles(n)])
def back_substitution(upper, x):
    n = len(x)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            x[i] -= upper[i, j] * x[j]
        x[i] /= upper[i, i]


@case(lambda m=200, n=120: [dominant(m), doubles(m, n)])
def solve_many_sides(lower, sides):
    for column in range(sides.shape[1]):
        for i in range(len(lower)):
            rest = sides[i, column]
            for p in range(i):
                rest -= lower[i, p] * sides[p, column]
            sides[i, column] = rest / lower[i, i]


@case(lambda m=110, n=300: [doubles(m, n)])
def orthonormalise_rows(v):
    count, size = v.shape
    for i in range(count):
        for earlier in range(i):
            overlap = 0.0
            for p in range(size):
                overlap += v[i, p] * v[earlier, p]
            for p in range(size):
                v[i, p] -= overlap * v[earlier, p]
        square = 0.0
        for p in range(size):
            square += v[i, p] * v[i, p]
        norm = math.sqrt(square)
        for p in range(size):
            v[i, p] /= norm
