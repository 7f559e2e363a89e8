"""Statistics, histograms, signals and the methods of ufuncs agree with NumPy."""

import numpy as np
import pytest

from kernelctl.numba import njit
from tests.arrays.batches import assert_batch, assert_faults, assert_refused, assert_same
from tests.arrays.support import assert_like_numpy, numbers
from tests.support.language import cpu_only


def holed(shape, dtype, share=0.3):
    return np.where(np.random.default_rng(1).random(shape) < share, np.nan, numbers(shape, dtype))


def on_edges(dtype, count):
    """The edges of seven bins, and their neighbours."""
    edges = np.linspace(dtype(-0.3), dtype(1.1), 8)
    return np.concatenate([edges, np.nextafter(edges, 9)[:-1], np.nextafter(edges, -9)[1:]])[:count]


BATCHES = {
    "missing": (
        "a, i",
        """
        np.nansum(a), np.nanprod(a[:, :4], 1), np.nancumsum(a, 0), np.nancumprod(a[0, :4])
        np.nanmean(a), np.nanmean(a, 0, keepdims=True), np.nanmean(i)
        np.nanvar(a, 0, ddof=1), np.nanstd(a)
        np.nanmin(a), np.nanmax(a, 0), np.nanmax(a, 1), np.nanmin(i)
        np.nanargmin(np.append(a, 2)), np.nanargmax(np.append(a, -9))
        np.nan_to_num(a / a[0]), np.nan_to_num(1 / a, nan=2, posinf=3), np.nan_to_num(i)
        np.array_equal(a, a), np.array_equal(a, a, True), np.array_equal(i, i[1:])
        np.allclose(a, a + 1e-9, equal_nan=True), np.allclose(i, 0, atol=3), np.array_equal(a, i)
        """,
        [(holed((3, 21), "f4", share), numbers(5, "i1")) for share in (0, 0.4, 1)],
    ),
    "keywords": (
        "a, i",
        """
        a.sum(where=a > 0, initial=2), np.prod(i, initial=3, where=i > 0)
        a.min(0, initial=1), np.max(a, where=i > 0, initial=-9), np.max(i[:0], initial=4)
        a.mean(1, where=i > 0), np.std(a, where=a < 3, ddof=1)
        np.any(a > 3, 0, where=i < 0), np.all(a, where=a != 0)
        np.ptp(a, 0), np.ptp(i * 25), np.average(a, returned=True)
        np.average(a, 1, np.abs(i) + 1, True), np.average(i, weights=i * i + 1)
        np.cov(a), np.cov(i), np.cov(a[0], i, bias=True), np.cov(a, rowvar=False, ddof=0)
        np.cov(a, fweights=np.abs(i) + 1, aweights=a[0] ** 2 + 1), np.corrcoef(a)
        """,
        [(numbers((3, n), seed=n), numbers(n, "i1")) for n in (2, 21)],
    ),
    "histograms": (
        "x, i",
        """
        np.histogram(x, 7), np.histogram(x, 7, (-0.3, 1.1), weights=i)
        np.histogram(x, [-1, 0, 0, 0.5, 1.1], weights=x), np.histogram(i, 3, density=True)
        np.bincount(i), np.bincount(i > 2, minlength=3)
        np.bincount(np.append(i, 1), np.append(x, 1))
        """,
        [
            (on_edges(dtype, count), numbers(count, "u1"))
            for dtype in (np.float32, np.float64)
            for count in (22, 1, 0)
        ],
    ),
    "convolutions": (
        "x, v",
        """
        np.convolve(x, v), np.convolve(x, v, "same"), np.convolve(x > 0, v > 2, "valid")
        np.correlate(x, v), np.correlate(x, v, "same"), np.correlate(v, [1, 2], "full")
        np.polyval(v[:4], x), np.polyval([1, 0, 2], x[0]), np.trapezoid(x, dx=0.5)
        """,
        [
            (numbers(n, "f4"), numbers(m, "i2", 1))
            for n, m in ((1, 1), (5, 4), (4, 5), (2, 7), (6, 6), (70, 4), (3, 50))
        ],
    ),
    "calculus": (
        "a, t, p",
        """
        np.gradient(a), np.gradient(a, 0.5, axis=1, edge_order=2), np.gradient(t)
        np.gradient(a, t, axis=-1), np.gradient(a[0], t, edge_order=2)
        np.trapezoid(a, t), np.trapezoid(a, a, axis=0)
        np.hanning(p), np.hamming(p), np.blackman(p), np.bartlett(p)
        np.interp(a, t, a[0, ::-1], period=-7.5)
        """,
        [
            (numbers((2, len(t)), "f4"), np.array(t), p)
            for t, p in (([0, 1, 3], 1), ([0, 2, 4, 6], 0), ([-3, 1, 2, 7, 8], 9))
        ],
    ),
    "ufuncs": (
        "a, i",
        """
        np.add.reduce(i), np.multiply.reduce(a, None), np.maximum.reduce(a, 1, keepdims=True)
        np.bitwise_xor.reduce(i, None), np.bitwise_and.reduce(i, 1), np.logical_or.reduce(a, 1)
        np.logical_xor.reduce(i), np.fmin.reduce(a), np.gcd.reduce(i * 3, None)
        np.subtract.reduce(a), np.subtract.reduce(a[0], initial=1), np.hypot.reduce(a, 1)
        np.add.accumulate(i, 1), np.maximum.accumulate(a, 1), np.minimum.accumulate(i[0])
        np.subtract.accumulate(a), np.logical_and.accumulate(i[0])
        """,
        [(holed((m, n), "f8", 0.1), numbers((m, n), "i2")) for m, n in ((1, 1), (3, 19))],
    ),
}


@pytest.mark.parametrize("name", BATCHES)
def test_like_numpy(name):
    parameters, expressions, inputs = BATCHES[name]
    assert_batch(parameters, expressions, inputs)


def test_at_applies_each_index_in_turn():
    text = """
        def updated(x, a, i):
            np.add.at(x, i, x[: len(i)])
            np.maximum.at(x, i[::-1], 2)
            np.subtract.at(a, (i % 3, i), i)
            np.add.at(a, i % 3, a[0])
            np.multiply.at(a, (1, i), 1.5)
            np.bitwise_xor.at(i, i, 1)
            np.nan_to_num(x, copy=False)
    """
    assert_like_numpy(text, holed(9, "f4"), numbers((3, 5), "i2"), np.array([1, 4, 1, -1, 0]))


@cpu_only
def test_at_tells_a_list_from_a_tuple():
    text = """
        def updated(a):
            rows = [0, 1]
            np.add.at(a, rows, 1)
            np.add.at(a, (0, 1), 10)
            np.add.at(a, ([0, 0], [1, 1]), 100)
    """
    assert_like_numpy(text, numbers((2, 2)))


def test_inside_a_prange():
    text = """
        def by_rows(a, i):
            totals, out = np.zeros(6), np.empty(len(a))
            for row in prange(len(a)):
                np.add.at(totals, i[row], a[row])
                out[row] = np.nanmax(np.pad(a[row], 1)) + np.bincount(i[row]).argmax()
            return totals, out
    """
    assert_like_numpy(text, numbers((3000, 7)), numbers((3000, 7), "u1"))


def test_under_numbas_rules():
    def mixed(x, keys, width):
        low, high = np.split(np.pad(x, width, "edge"), 2)
        padded = np.tile(low + high, 2).repeat(width)
        return np.nanmean(x), np.bincount(keys, x), np.convolve(padded, np.hanning(5), "same")

    arguments = numbers(8), numbers(8, "u1"), 2
    assert_same(njit(mixed)(*arguments), mixed(*arguments), "mixed")


def test_faults():
    calls = """
        np.nanargmax(x * np.nan)
        np.nanmin(x[:0])
        np.average(x, weights=x - 1)
        np.bincount(i - 1)
        np.bincount(i, x[1:])
        np.histogram(x / 0)
        np.histogram(x, i[::-1])
        np.convolve(x, x[:0])
        np.gradient(x[:1])
        np.subtract.reduce(x[:0])
        np.add.at(x, i + 1, 1)
        np.sum(x[:1], where=x > 0)
    """
    assert_faults("x, i", calls, np.arange(3.0), np.arange(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.histogram(x, 'auto')", "cannot estimate"),
        ("np.bincount(x)", "1-D array of integers"),
        ("x.max(where=x > 0)", "needs 'initial'"),
        ("np.subtract.reduce(a, None)", "not reorderable"),
        ("np.add.at(x, x, 1)", "cannot index with"),
        ("np.convolve(x, x, 'circular')", "the mode must be"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
