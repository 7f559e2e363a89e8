"""Dense linear algebra: products that are square, thin, small, triangular or chained."""

import numpy as np

from .inputs import case, doubles, integers, singles


@case(lambda m=150, k=170, n=160: [doubles(m, k), doubles(k, n), np.zeros((m, n))])
def textbook_product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for p in range(a.shape[1]):
                total += a[i, p] * b[p, j]
            c[i, j] = total


@case(lambda m=6, k=1500, n=600: [singles(m, k), singles(k, n), np.zeros((m, n), np.float32)])
def few_rows_product(batch, weights, out):
    for i in range(batch.shape[0]):
        for p in range(batch.shape[1]):
            for j in range(weights.shape[1]):
                out[i, j] += batch[i, p] * weights[p, j]


@case(lambda m=3000, n=4: [doubles(m, n, n), doubles(m, n, n), np.zeros((m, n, n))])
def compose_transforms(first, second, out):
    count, size, _ = first.shape
    for t in range(count):
        for i in range(size):
            for j in range(size):
                for p in range(size):
                    out[t, i, j] += first[t, i, p] * second[t, p, j]


@case(lambda n=130: [doubles(n, n) for _ in range(5)])
def change_of_basis(basis, operator, half, out, unused):
    n = len(basis)
    for i in range(n):
        for j in range(n):
            half[i, j] = 0.0
            for p in range(n):
                half[i, j] += operator[i, p] * basis[p, j]
    for i in range(n):
        for j in range(n):
            out[i, j] = 0.0
            for p in range(n):
                out[i, j] += basis[p, i] * half[p, j]


@case(lambda m=220, n=200: [singles(m, m), singles(m, n), np.zeros((m, n), np.float32)])
def causal_mixing(weights, values, out):
    for i in range(len(weights)):
        for p in range(i + 1):
            for j in range(values.shape[1]):
                out[i, j] += weights[i, p] * values[p, j]


@case(lambda m=200, n=150: [singles(m, n), np.zeros((m, m), np.float32)])
def gram_matrix(rows, out):
    for i in range(len(rows)):
        for j in range(i, len(rows)):
            total = 0.0
            for p in range(rows.shape[1]):
                total += rows[i, p] * rows[j, p]
            out[i, j] = out[j, i] = total


@case(lambda m=700, n=500: [doubles(m, n), doubles(n), doubles(m), np.zeros(n)])
def least_squares_gradient(a, x, target, gradient):
    for i in range(a.shape[0]):
        error = -target[i]
        for j in range(a.shape[1]):
            error += a[i, j] * x[j]
        for j in range(a.shape[1]):
            gradient[j] += error * a[i, j]


@case(lambda m=600, n=500: [doubles(m, n), doubles(n), np.zeros(m)])
def matrix_times_vector(a, x, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i] += a[i, j] * x[j]


@case(
    lambda n=180: [
        integers(np.int32, 99, n, n),
        integers(np.int32, 99, n, n),
        np.zeros((n, n), np.int32),
    ]
)
def count_two_leg_routes(first, second, out):
    n = len(first)
    for i in range(n):
        for p in range(n):
            legs = first[i, p]
            for j in range(n):
                out[i, j] += legs * second[p, j]


@case(lambda m=60, n=40, k=24: [doubles(m, n, n), doubles(n, k), doubles(n, k), np.zeros((m, k))])
def tensor_times_factors(tensor, b, c, out):
    for i in range(tensor.shape[0]):
        for j in range(tensor.shape[1]):
            for p in range(tensor.shape[2]):
                for r in range(out.shape[1]):
                    out[i, r] += tensor[i, j, p] * b[j, r] * c[p, r]
