"""True recurrences, where scalar code must keep its state in registers."""

import numpy as np

from .inputs import N, case, doubles, flags, integers, singles


@case(lambda n=N: [integers(np.int64, 1000, n)])
def running_total(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


@case(lambda n=N: [doubles(n), np.zeros(n), 0.1])
def exponential_average(x, out, alpha):
    out[0] = x[0]
    for i in range(1, len(x)):
        out[i] = alpha * x[i] + (1 - alpha) * out[i - 1]


@case(lambda n=N: [singles(n), np.zeros(n, np.float32), singles(5, low=-0.4, high=0.4)])
def biquad(x, y, c):
    for i in range(2, len(x)):
        fed = c[0] * x[i] + c[1] * x[i - 1] + c[2] * x[i - 2]
        y[i] = fed - c[3] * y[i - 1] - c[4] * y[i - 2]


@case(lambda n=N: [doubles(n), doubles(n), np.zeros(2)])
def moments_in_cells(x, weight, totals):
    for i in range(len(x)):
        totals[0] += weight[i]
        totals[1] += weight[i] * x[i]


@case(lambda n=N: [singles(n), flags(0.02, n), np.zeros(n, np.float32)])
def discounted_returns(reward, is_final, out):
    for t in range(len(reward) - 2, -1, -1):
        out[t] = reward[t] if is_final[t] else reward[t] + 0.99 * out[t + 1]


@case(lambda n=N: [integers(np.uint8, 256, n), integers(np.uint32, 2**32, 256)])
def table_checksum(data, table):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = int(table[(crc ^ int(byte)) & 0xFF]) ^ (crc >> 8)
    return crc


@case(lambda n=N: [integers(np.int64, 100, n, low=-100)])
def best_subarray(gain):
    best = here = 0
    for i in range(len(gain)):
        here = max(here + gain[i], 0)
        best = max(best, here)
    return best


@case(lambda n=N: [doubles(n), np.zeros(n), 50])
def sliding_mean(x, out, width):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        if i >= width:
            total -= x[i - width]
        out[i] = total / width


@case(lambda n=N: [np.zeros(n, np.uint32), 2463534242])
def xorshift_stream(out, state):
    for i in range(len(out)):
        state ^= (state << 13) & 0xFFFFFFFF
        state ^= state >> 17
        state ^= (state << 5) & 0xFFFFFFFF
        out[i] = state


@case(lambda n=N: [doubles(n), doubles(n, low=3, high=4), doubles(n), doubles(n)])
def tridiagonal_sweep(lower, diagonal, upper, right):
    for i in range(1, len(diagonal)):
        factor = lower[i] / diagonal[i - 1]
        diagonal[i] -= factor * upper[i - 1]
        right[i] -= factor * right[i - 1]
