"""Passes that give a common operation a quicker form."""

import numpy as np
import pytest

from kernelctl import dims, f64, i32, kernel, prange
from tests.support.agreement import agrees
from tests.support.passes import Cases

m, n = dims("m", "n")
cases = Cases()


@cases.fires("zero-pages")
def barely_touched(x: f64[m, n]):
    grid = np.zeros((m, n))
    grid[0, 0] = x[0, 0]
    return grid


@cases.declines("zero-pages")
def negative_zeros(x: f64[n]):
    row = np.full(n, -0.0)
    row[0] = x[0]
    return row


@cases.fires("collapse")
def rows_in_a_line(x: i32[m, n], y: i32[m, n]):
    y[1:] += x[:-1]
    return (x * y).max(initial=0)


@cases.fires("collapse")
def rows_that_are_tested_to_match(x: i32[m, n]):
    cube = np.stack((x, -x))
    return cube[:, 1:] - cube[::-1, :-1] * x[1:].copy()


@cases.declines("collapse")
def rows_with_gaps(x: i32[m, n]):
    return (x[:, 1:] * 2).sum() + (x[::2] + 1).sum() + (x[::-1] - 1).sum()


@cases.declines("collapse")
def rows_that_need_their_number(x: i32[m, n]):
    return x + np.arange(m)[:, None]


@cases.fires("unshare-updates")
def adds_to_blocks(x: i32[m, 4], out: i32[100]):
    for i in prange(m):
        out[i * 4 : (i + 1) * 4] += x[i]


@cases.fires("unshare-updates")
def rows_may_overlap(x: i32[m, n], out: i32[1500]):
    width = x[0, 0] + n - 4
    for i in prange(m):
        for j in range(n):
            out[i * int(abs(width)) + j] += x[i, j]


@cases.declines("unshare-updates")
def neighbours_share(x: i32[n], out: i32[n]):
    for i in prange(n):
        out[i // 2] += x[i]


@cases.fires("stop-early")
def any_large(x: i32[m, n]):
    return (x > 7).any()


@cases.declines("stop-early")
def still_has_stores(x: i32[n], out: i32[n]):
    found = False
    for i in prange(n):
        out[i] = x[i]
        found |= x[i] > 7
    return found


@cases.fires("search-positions")
def first_large(x: i32[n]):
    return (x > 7).argmax()


@cases.fires("small-powers")
def invariant_exponent(x: f64[n], out: f64[n]):
    order = int(x[0]) % 5
    for i in range(n):
        out[i] = (x[i] - 4) ** order


@cases.declines("small-powers")
def varying_exponent(x: f64[n], out: f64[n]):
    for i in range(n):
        out[i] = 2.0 ** x[i]


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


def test_a_settled_reduction_has_seen_enough():
    @kernel
    def first(mask):
        return mask.any(), (~mask).all(), mask.argmax()

    for at in 0, 2047, 2048, 4096, 30_000, 99_999, -1:
        mask = (np.arange(100_000) == at) | (np.arange(100_000) == 2 * at)
        assert first(mask) == first.__wrapped__(mask)


@pytest.mark.parametrize("type", [np.float32, np.uint8])
def test_the_first_of_a_long_vectors_extremes_wins(type):
    @kernel
    def ends(x):
        return x.argmax(), x.argmin()

    for size, places in (4096, [4095]), (4097, [4096]), (20_000, [8191, 8192, 19_999]):
        for value in 0, 9, *[np.nan] * (type == np.float32):
            x = np.ones(size, type)
            x[places] = value
            assert ends(x) == ends.__wrapped__(x)


def test_a_small_exponent_gives_what_its_literal_gives():
    x = np.array([-0.0, -1.7, 3.3, 1e100, np.inf, np.nan] * 9)
    given = kernel(lambda x, k: x**k)
    for k, literal in enumerate(kernel(lambda x: (x**1, x**2, x**3, x**4, x**5))(x), 1):
        assert repr(given(x, k).tolist()) == repr(literal.tolist())


@pytest.mark.parametrize("type", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_lanes_divide_exactly(type):
    @kernel
    def divide(x, d, each):
        return x // d, x % d, x // each

    low, high = np.iinfo(type).min, np.iinfo(type).max
    sizes = {
        (1 << bits) + near for bits in (0, 2, 6, 15, 31, 32, 49, 50, 53, 63) for near in (-1, 0, 1)
    }
    edges = np.array(sorted({x for s in sizes for x in (s, -s) if low <= x <= high} | {high}), type)
    for d in edges[edges != 0]:
        with np.errstate(all="ignore"):
            x = np.concatenate([edges // d * d + near for near in (0, 1, type(high))] + [edges])
            x = np.repeat(
                np.concatenate([x, x - type(1)]), 16
            )  # so that a large one hides no other
            expected = divide.__wrapped__(x, d, np.full_like(x, d))
        for ours, theirs in zip(divide(x, d, np.full_like(x, d)), expected, strict=True):
            assert (ours == theirs).all(), d


def test_a_rounded_float_has_no_negative_zero():
    def nearest(x, out):
        for i in range(len(x)):
            out[i] = np.copysign(1.0, 2.0 * round(x[i]))

    agrees(nearest, np.linspace(-1, 1, 41), np.zeros(41))
