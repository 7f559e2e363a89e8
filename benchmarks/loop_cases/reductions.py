"""Sums, counts and extremes. Those of floats must keep their order, in C too."""

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=N: [doubles(n), doubles(n)])
def squared_error(x, y):
    total = 0.0
    for a, b in zip(x, y, strict=True):
        total += (a - b) ** 2
    return total


@case(lambda n=8 * N: [integers(np.uint8, 256, n), integers(np.uint8, 256, n)])
def absolute_differences(frame, other):
    total = 0
    for i in range(len(frame)):
        total += abs(int(frame[i]) - int(other[i]))
    return total


@case(
    lambda n=3 * N: [integers(np.int16, 2000, n, low=-2000), integers(np.int16, 2000, n, low=-2000)]
)
def fixed_point_dot(x, y):
    total = 0
    for i in range(len(x)):
        total += int(x[i]) * int(y[i])
    return total


@case(lambda n=3 * N: [singles(n)])
def value_range(x):
    low = high = x[0]
    for value in x:
        if value < low:
            low = value
        if value > high:
            high = value
    return high - low


@case(lambda n=4 * N: [integers(np.uint8, 128, n)])
def count_lines(text):
    lines = 0
    for character in text:
        if character == 10:
            lines += 1
    return lines


@case(lambda n=N: [doubles(n)])
def mean_of_gains(change):
    total, count = 0.0, 0
    for i in range(len(change)):
        if change[i] > 0:
            total += change[i]
            count += 1
    return total / count


@case(lambda n=3 * N: [integers(np.int64, 2**62, n)])
def parity_word(words):
    parity = 0
    for word in words:
        parity ^= word
    return parity


@case(lambda n=N: [doubles(n), doubles(n)])
def largest_change(new, old):
    change = 0.0
    for i in range(len(new)):
        change = max(change, abs(new[i] - old[i]))
    return change


@case(lambda n=N: [integers(np.uint8, 256, n)])
def position_weighted_sum(data):
    plain = weighted = 0
    for byte in data:
        plain += int(byte)
        weighted += plain
    return weighted


@case(lambda n=2 * N: [integers(np.int32, 1000, n), integers(np.int32, 100, n), 200, 700])
def revenue_in_period(day, amount, first, last):
    total = 0
    for i in range(len(day)):
        if first <= day[i] < last:
            total += int(amount[i])
    return total
