"""Statistics over pairs of rows, columns or windows."""

import math

import numpy as np

from .inputs import case, doubles, integers, singles


@case(lambda m=500, n=110: [doubles(m, n), doubles(n), np.zeros((n, n))])
def scatter_matrix(samples, mean, out):
    for s in range(len(samples)):
        for a in range(len(mean)):
            for b in range(a + 1):
                out[a, b] += (samples[s, a] - mean[a]) * (samples[s, b] - mean[b])


@case(
    lambda m=5000, n=12, k=20: [
        doubles(m, n),
        doubles(k, n),
        np.zeros((k, n)),
        np.zeros(k, np.int64),
    ]
)
def k_means_step(points, centres, sums, counts):
    for i in range(len(points)):
        least, nearest = math.inf, 0
        for c in range(len(centres)):
            square = 0.0
            for d in range(points.shape[1]):
                square += (points[i, d] - centres[c, d]) ** 2
            if square < least:
                least, nearest = square, c
        counts[nearest] += 1
        for d in range(points.shape[1]):
            sums[nearest, d] += points[i, d]


@case(lambda m=20_000, n=100: [doubles(m), np.zeros(n)])
def autocovariance(series, out):
    for lag in range(len(out)):
        for t in range(lag, len(series)):
            out[lag] += series[t] * series[t - lag]


@case(lambda n=1500: [singles(n), singles(n)])
def concordant_pairs(x, y):
    balance = 0
    for i in range(len(x)):
        for j in range(i):
            agreement = (x[i] - x[j]) * (y[i] - y[j])
            if agreement > 0:
                balance += 1
            elif agreement < 0:
                balance -= 1
    return balance


@case(lambda m=200, n=400: [integers(np.uint8, 4, m, n), np.zeros((m, m), np.int32)])
def mismatch_table(sequences, out):
    for a in range(len(sequences)):
        for b in range(a):
            mismatches = 0
            for site in range(sequences.shape[1]):
                if sequences[a, site] != sequences[b, site]:
                    mismatches += 1
            out[a, b] = out[b, a] = mismatches
