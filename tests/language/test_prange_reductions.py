"""A prange that keeps an extreme with an `if`, or sums into an array, gives the serial answer."""

import numpy as np
import pytest

import kernelctl as kc
from tests.support.language import LONG, assert_like_python, assert_same, build, sample


def inputs(engine, name):
    """Full of ties, and for floats, of NaN and both zeros."""
    for length in (0, 1, 1025, LONG // 10) if engine.compiled else (0, 1, 50):
        x = sample(name, length, -3, 1, seed=length)
        if name.startswith("f"):
            x[::5], x[1::7] = np.nan, -0.0
        yield x


@pytest.mark.parametrize("test", ["v > top", "v >= top", "top > v", "top >= v and i % 3 != 1"])
def test_with_an_index(engine, test):
    kernel = build(f"""
        def f(x, top):
            where, total = -1, 0
            for i in prange(len(x)):
                v = x[i]
                total += i
                if {test}:
                    top, where = v, i
            return top, np.signbit(top), where, total
    """)
    for x in inputs(engine, "f32"):
        for start in -1, 0, np.nan:
            assert_like_python(engine, kernel, x, np.float32(start))


def test_two_extremes_with_values_beside_them(engine):
    kernel = build("""
        def f(x, out):
            low, high, pair = 1000, -1000, (0, 0.0)
            for i in prange(2, len(x), 3):
                out[i] = x[i] + 1
                if x[i] == -2:
                    continue
                if x[i] < low:
                    low = x[i]
                if -3 < x[i] * (i % 100) >= high:
                    if i != 5:
                        half = i / 2
                        high = x[i] * (i % 100)
                        pair = i, half
            return low, high, pair[0], pair[1]
    """)
    for x in inputs(engine, "i32"):
        assert_like_python(engine, kernel, x, np.zeros_like(x))


def test_nested_loops(engine):
    kernel = build("""
        def f(a, nearest):
            best, row, column = math.inf, -1, -1
            for i in prange(a.shape[0]):
                least, at = a[i, 0], 0
                for j in prange(a.shape[1]):
                    if a[i, j] < least:
                        least, at = a[i, j], j
                    if abs(a[i, j]) <= best:
                        best, row, column = abs(a[i, j]), i, j
                nearest[i] = at
            return best, row, column
    """)
    for shape in (0, 3), (3, 1), (40, 33):
        assert_like_python(engine, kernel, sample("f32", shape), np.zeros(shape[0], np.int32))


def test_integers_that_a_float_cannot_tell_apart(engine):
    kernel = build("""
        def f(x):
            best, where = math.inf, -1
            for i in prange(len(x)):
                if x[i] < best:
                    best, where = x[i], i
            return where
    """)
    x = np.full(3000, 2**60 + 9)
    x[[1500, 2500]] -= 1
    assert engine(kernel, x) == 1500


def test_a_declared_type_that_rounds_and_an_unset_index(engine):
    kernel = build("""
        def f(x):
            top: f32 = 0
            for i in prange(len(x)):
                if x[i] > top:
                    top, where = x[i], i
            return where
    """)
    assert engine(kernel, np.full(3000, 1 + 1e-9)) == 2999
    with pytest.raises(UnboundLocalError):
        engine(kernel, np.zeros(3))


@pytest.mark.parametrize(
    "step",
    [
        "other, top = top, x[i]",
        "top = x[i] + 1",
        "top = x[i]; other += 1",
        "top = x[i]; x[0] = 1",
        "top = x[i]\n                else:\n                    other = i",
    ],
)
def test_what_depends_on_the_order_is_refused(step):
    kernel = build(f"""
        def f(x):
            top, other = 0.0, 0
            for i in prange(len(x)):
                if x[i] > top:
                    {step}
            return top, other
    """)
    with pytest.raises(kc.CompileError, match="prange"):
        kernel(np.ones(3, np.float32))


@pytest.mark.parametrize(
    "step",
    [
        "r = r + a[i]",
        "r = 2 * a[i] + r - 1",
        "r = np.minimum(a[i], r)",
        "r += a[i]",
        "r[:] = r - a[i]",
        "r[:] = np.maximum(r, a[i])",
    ],
)
def test_arrays(engine, step):
    kernel = build(f"""
        def f(a, r):
            for i in prange(len(a)):
                if i != 2:
                    {step}
            r[0] = 7
            return r
    """)
    for rows in 0, 1, 3000 if engine.compiled else 9:
        assert_like_python(engine, kernel, sample("f32", (rows, 19)), sample("f32", 19, seed=1))


def test_an_array_that_widens_in_nested_loops(engine):
    kernel = build("""
        def f(a):
            r = np.zeros(a.shape[2], np.int8)
            for i in prange(a.shape[0]):
                for j in prange(a.shape[1]):
                    r = r + a[i, j]
            return r.astype(np.int32)
    """)
    a = sample("i32", (30, 20, 5), 0, 900)
    assert_same(engine(kernel, a), a.sum((0, 1), np.int32))
