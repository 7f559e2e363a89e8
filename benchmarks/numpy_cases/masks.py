"""Masks, results of unknown length, gathers, scatters and scans."""

from typing import Any

import numpy as np


def read(a, mask):
    return a[mask]


def threshold(a):
    a[a > 0.5] = 0


def update(a, b, mask):
    a[mask] += b[mask] * 2


def expand(a, mask, values):
    a[mask] = values


def mean(a):
    return a[a > 0].mean()


def centre(a, mask):
    return a[mask].sum(axis=0)


def nonzero(mask):
    return np.nonzero(mask)


def argwhere(mask):
    return np.argwhere(mask)


def extract(mask, a):
    return np.extract(mask, a)


def select(a):
    return np.select([a < -1, a > 1], [-a, a * a], 0.0)


def putmask(a, mask, values):
    np.putmask(a, mask, values)


def place(a, mask, values):
    np.place(a, mask, values)


def take(a, index):
    return np.take(a, index)


def put(a, index, values):
    np.put(a, index, values)


def take_along_axis(a, index):
    return np.take_along_axis(a, index, 1)


def choose(index, a, b):
    return np.choose(index, (a, b))


def cumsum(a):
    return np.cumsum(a)


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, size))
    half, rare, common = (rng.random(size) < share for share in (0.5, 0.01, 0.99))
    index, rows = rng.integers(0, size, size), size // 100
    return {
        "a[mask]": (read, a, half),
        "a[mask], 1%": (read, a, rare),
        "a[mask], 99%": (read, a, common),
        "a[rows]": (read, a.reshape(-1, 4), half[: size // 4]),
        "a[a > t] = 0": (threshold, a),
        "a[m] += f(b[m])": (update, a, b, half),
        "a[m] = values": (expand, a, half, b[half]),
        "a[a > 0].mean()": (mean, a),
        "a[rows].sum(0)": (centre, a.reshape(rows, -1), half[:rows]),
        "nonzero": (nonzero, half),
        "nonzero, 1%": (nonzero, rare),
        "argwhere": (argwhere, half.reshape(rows, -1)),
        "extract": (extract, half, a),
        "select": (select, a),
        "putmask": (putmask, a, half, b),
        "place": (place, a, half, b[:7]),
        "take": (take, a, index),
        "put": (put, a, index, b),
        "take_along_axis": (take_along_axis, a.reshape(rows, -1), index.reshape(rows, -1) % 100),
        "choose": (choose, index % 2, a, b),
        "cumsum of integers": (cumsum, index),
    }
