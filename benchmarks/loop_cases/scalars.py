"""Scalars that hold a temporary, an earlier iteration's value, or the last one's."""

import numpy as np

from .inputs import N, case, doubles, flags, integers, singles


@case(lambda n=3 * N: [integers(np.int32, 10**6, n)])
def delta_encode(values):
    previous = 0
    for i in range(len(values)):
        current = values[i]
        values[i] = current - previous
        previous = current


@case(lambda n=2 * N: [singles(n), np.zeros(n, np.float32)])
def three_tap_filter(x, out):
    older = old = 0.0
    for i in range(len(x)):
        out[i] = 0.25 * older + 0.5 * old + 0.25 * x[i]
        older, old = old, x[i]


@case(lambda n=N: [doubles(n), doubles(n), np.zeros(n)])
def polygon_cross_terms(x, y, out):
    j = len(x) - 1
    for i in range(len(x)):
        out[i] = x[j] * y[i] - x[i] * y[j]
        j = i


@case(lambda n=N: [doubles(n), doubles(n), 0.6, 0.8])
def plane_rotation(x, y, cosine, sine):
    for i in range(len(x)):
        turned = cosine * x[i] + sine * y[i]
        y[i] = cosine * y[i] - sine * x[i]
        x[i] = turned


@case(lambda n=N: [doubles(n), doubles(n), 0.1])
def upwind_flux(density, speed, ratio):
    inflow = 0.0
    for i in range(len(density)):
        outflow = density[i] * speed[i]
        density[i] += ratio * (inflow - outflow)
        inflow = outflow


@case(lambda n=N: [singles(n), singles(n), np.zeros(n, np.float32)])
def last_residual(measured, fitted, squares):
    residual = 0.0
    for i in range(len(measured)):
        residual = measured[i] - fitted[i]
        squares[i] = residual * residual
    return residual


@case(lambda n=N: [singles(n), np.float32(0.9)])
def last_alarm(pressure, limit):
    when = -1
    for i in range(len(pressure)):
        if pressure[i] > limit:
            when = i
    return when


@case(lambda n=N: [doubles(n), flags(0.7, n), np.zeros(n)])
def forward_fill(price, is_valid, out):
    held = 0.0
    for i in range(len(price)):
        if is_valid[i]:
            held = price[i]
        out[i] = held


@case(lambda n=2 * N: [singles(n)])
def zero_crossings(wave):
    count = 0
    was_negative = wave[0] < 0
    for sample in wave:
        is_negative = sample < 0
        if is_negative != was_negative:
            count += 1
        was_negative = is_negative
    return count


@case(lambda n=N: [integers(np.int32, 1000, n), np.zeros(1, np.int32)])
def latest_error_code(codes, status):
    for i in range(len(codes)):
        if codes[i] >= 500:
            status[0] = codes[i]
