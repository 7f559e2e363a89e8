"""Division, remainders, powers, rounding and other scalar idioms."""

import math

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=N: [integers(np.int32, 10**9, n), np.zeros(n, np.int32)])
def hour_of_day(seconds, out):
    for i in range(len(seconds)):
        out[i] = seconds[i] // 3600 % 24


@case(lambda n=N: [integers(np.int64, 10**12, n), np.zeros(n, np.int64), 10007])
def hash_buckets(keys, out, buckets):
    for i in range(len(keys)):
        out[i] = keys[i] % buckets


@case(lambda n=N: [integers(np.uint8, 256, n)])
def polynomial_hash(text):
    digest = 0
    for character in text:
        digest = (digest * 257 + int(character)) % 1_000_000_007
    return digest


@case(lambda n=N: [doubles(n), np.zeros(n), 4])
def central_powers(x, out, order):
    for i in range(len(x)):
        out[i] = (x[i] - 0.1) ** order


@case(lambda n=N: [doubles(n, low=0, high=500), 0.05])
def round_to_tick(price, tick):
    for i in range(len(price)):
        price[i] = round(price[i] / tick) * tick


@case(lambda n=N: [doubles(n, low=-9, high=9), doubles(n, low=-9, high=9), np.zeros(n), 5.0])
def nearest_image(a, b, out, box):
    for i in range(len(a)):
        gap = a[i] - b[i]
        out[i] = gap - box * round(gap / box)


@case(lambda n=2 * N: [singles(n, low=-50, high=50), np.zeros(n, np.float32)])
def sawtooth(cycles, out):
    for i in range(len(cycles)):
        out[i] = 2 * (cycles[i] - math.floor(cycles[i])) - 1


@case(lambda n=2 * N: [singles(n, low=-1.2, high=1.2), np.zeros(n, np.int16)])
def to_pcm(audio, out):
    for i in range(len(audio)):
        out[i] = int(min(max(audio[i], -1.0), 1.0) * 32767)


@case(lambda n=N: [doubles(n), np.zeros(n), 1234])
def rotate_by_remainder(x, out, shift):
    n = len(x)
    for i in range(n):
        out[i] = x[(i + shift) % n]


@case(lambda n=N: [integers(np.int32, 10**6, n), np.zeros(n, np.int32), np.zeros(n, np.int32), 640])
def unravel_positions(flat, rows, columns, width):
    for i in range(len(flat)):
        rows[i], columns[i] = divmod(flat[i], width)


@case(
    lambda n=4 * N: [
        integers(np.uint8, 256, n),
        integers(np.uint8, 256, n),
        integers(np.uint8, 256, n),
    ]
)
def alpha_blend(back, front, alpha):
    for i in range(len(back)):
        a = int(alpha[i])
        back[i] = (int(front[i]) * a + int(back[i]) * (255 - a)) // 255


@case(lambda n=20_000: [integers(np.int64, 10**12, n), np.zeros(n, np.int64)])
def digit_sums(numbers, out):
    for i in range(len(numbers)):
        rest, total = numbers[i], 0
        while rest > 0:
            total += rest % 10
            rest //= 10
        out[i] = total


@case(lambda n=100: [integers(np.int64, 5 * 10**7, n), 5 * 10**7])
def count_distinct_ids(ids, limit):
    seen = np.zeros(limit, np.uint8)
    count = 0
    for each in ids:
        if not seen[each]:
            seen[each] = 1
            count += 1
    return count


@case(lambda n=N, k=8: [doubles(k), doubles(n), np.zeros(n)])
def evaluate_polynomial(coefficients, x, out):
    for i in range(len(x)):
        value = 0.0
        for coefficient in coefficients:
            value = value * x[i] + coefficient
        out[i] = value


@case(lambda n=N: [doubles(n, low=0, high=1000), np.zeros(n)])
def fractional_parts(x, out):
    for i in range(len(x)):
        out[i] = x[i] - int(x[i])
