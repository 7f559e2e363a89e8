"""Bodies that get lanes only if their statements are reordered or split into several loops."""

import math

import numpy as np

from .inputs import N, case, doubles, integers, singles


@case(lambda n=N: [doubles(n), doubles(n, low=1, high=2), np.zeros(n), np.zeros(n)])
def integrate_acceleration(force, mass, acceleration, speed):
    for i in range(1, len(force)):
        acceleration[i] = force[i] / mass[i]
        speed[i] = speed[i - 1] + 0.01 * acceleration[i]


@case(lambda n=N: [singles(n), singles(n), np.zeros(n, np.float32)])
def arc_length(x, y, along):
    for i in range(1, len(x)):
        dx, dy = x[i] - x[i - 1], y[i] - y[i - 1]
        along[i] = along[i - 1] + math.sqrt(dx * dx + dy * dy)


@case(lambda n=N: [singles(n), singles(n), singles(n)])
def ship_and_restock(shipped, stock, orders):
    for day in range(1, len(stock)):
        shipped[day] = 0.5 * stock[day - 1]
        stock[day] = stock[day] - orders[day]


@case(lambda n=N: [singles(n), singles(n), singles(n)])
def replace_and_compare(level, reading, slope):
    for i in range(len(level) - 1):
        level[i] = 0.1 * reading[i]
        slope[i] = level[i + 1] - level[i]


@case(lambda n=N: [doubles(n), doubles(n)])
def staggered_fields(electric, magnetic):
    for i in range(1, len(electric) - 1):
        magnetic[i] += 0.5 * (electric[i + 1] - electric[i])
        electric[i] += 0.5 * (magnetic[i] - magnetic[i - 1])


@case(lambda n=N: [doubles(n), np.zeros(n)])
def spring_forces(position, force):
    for i in range(len(position) - 1):
        pull = 3.0 * (position[i + 1] - position[i] - 0.1)
        force[i] += pull
        force[i + 1] -= pull


@case(lambda n=N: [integers(np.int32, 500, n), np.zeros(n, np.int32), np.zeros(n + 1, np.int32)])
def padded_offsets(sizes, padded, offsets):
    for i in range(len(sizes)):
        padded[i] = (sizes[i] + 15) & ~15
        offsets[i + 1] = offsets[i] + padded[i]


@case(lambda n=N: [doubles(n, low=1, high=2), np.zeros(n)])
def drawdown(price, loss):
    peak = price[0]
    for i in range(len(price)):
        peak = max(peak, price[i])
        loss[i] = (peak - price[i]) / peak


@case(lambda n=N: [singles(n), singles(n), singles(n)])
def descend_with_norm(weight, momentum, gradient):
    norm = 0.0
    for i in range(len(weight)):
        momentum[i] = 0.9 * momentum[i] + gradient[i]
        weight[i] -= 0.01 * momentum[i]
        norm += gradient[i] * gradient[i]
    return norm


@case(lambda n=N: [singles(n), np.zeros(n, np.uint8), np.zeros(256, np.int32)])
def quantise_and_count(x, codes, counts):
    for i in range(len(x)):
        code = int(x[i] * 128 + 127.5)
        codes[i] = code
        counts[code] += 1
