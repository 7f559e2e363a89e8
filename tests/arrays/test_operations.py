"""Each function of arrays gives NumPy's values, shapes and dtypes."""

import math

import numpy as np
import pytest

from kernelctl import KernelFault
from kernelctl.frontend.arrays.functions import FUNCTIONS
from kernelctl.frontend.lowering.vocabulary import method_names
from kernelctl.library.registry import METHOD, UFUNC_METHOD, entries
from kernelctl.reference.library import attribute_of, function_named
from tests.arrays.support import assert_like_numpy, numbers, returning
from tests.support.language import build


def test_the_reference_knows_every_function_and_method():
    names = [x.replace(UFUNC_METHOD, "numpy.add.") for x in entries() if METHOD not in x]
    assert all(callable(function_named(name)) for name in (*FUNCTIONS, *names))
    array = np.zeros((1, 1))
    for name in method_names():
        assert callable(attribute_of(array, name)) == callable(getattr(array, name))


def test_operators_and_ufuncs():
    expressions = """
        a * 0.5 + i
        i * 2 - u // 2
        (i << 2) ^ ~i
        (a > 0) & (i != 0) | (u == 3)
        abs(-a) ** 0.5
        np.where(a > 0, 1, i)
        np.where(i, a, 0.0)
        np.clip(a, -1, u)
        i.clip(max=2)
        np.round(a / 3, 1)
        np.hypot(a, np.exp(a / 4))
        np.divmod(i, 3)[1]
        a.astype(i.dtype)
        np.add.outer(i, u[:, 0])
        np.diff(a, axis=0)
        a + np.array([1, 2, 3, 4], dtype=a.dtype)
    """
    arguments = numbers((3, 4), np.float32), numbers(4, np.int16), numbers((3, 1), np.uint8)
    assert_like_numpy(returning("a, i, u", expressions), *arguments, rtol=1e-6)


def test_results_go_to_out():
    text = """
        def written(a, b, out, row):
            np.multiply(a, row, out=out)
            np.add(out, b, out)[0, 0] = 5
            np.sum(a, axis=0, out=row)
            np.dot(a.T, b[:, 0], out=row)
            np.clip(a, 0, 2, out=a)
            b @= np.eye(4)[::-1]
            return np.negative(row[::-1], out=row), np.dot(a, a.T, out=a[:, :3].copy())
    """
    assert_like_numpy(text, numbers((3, 4)), numbers((3, 4), seed=1), numbers((3, 4)), numbers(4))


def test_an_extent_of_one_stretches_at_run_time():
    stretched = build("""
        def stretched(a, b, out):
            t = a * b + 1
            out[...] = t - a
            return t, t.sum(), (a @ b.T).max()
    """)
    for first, second in ((3, 4), (3, 4)), ((1, 4), (3, 4)), ((3, 4), (1, 4)), ((1, 1), (1, 1)):
        assert_like_numpy(stretched, numbers(first), numbers(second, seed=1), np.zeros((3, 4)))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
def test_reductions(dtype):
    expressions = """
        t.sum()
        np.sum(t, axis=(0, 2), keepdims=True)
        t.sum(keepdims=True)
        t.prod(axis=0)
        t.min(1)
        np.max(t)
        t.mean(axis=-1)
        t.var(axis=1, ddof=1)
        np.std(t)
        t.any(axis=0)
        np.all(t)
        t.argmin()
        np.argmax(t.T, axis=1, keepdims=True)
        t.cumsum()
        np.cumsum(t, axis=1)
        np.count_nonzero(t, axis=2)
        np.linalg.norm(t, axis=2)
    """
    assert_like_numpy(returning("t", expressions), numbers((2, 3, 37), dtype), rtol=1e-6)


def test_reductions_of_special_values():
    reduced = build(returning("x", "x.sum()\nx.min()\nx.argmax()\nx.argmin()\nmax(x)\nmin(x)"))
    for special in [math.nan], [math.inf], [-math.inf, math.inf], [1e308] * 2, [5.0, -5.0]:
        for place in 0, 21, 70:
            assert_like_numpy(reduced, np.insert(numbers(70), place, special))
    for function in reduced, reduced.reference:
        with pytest.raises(KernelFault):
            function(np.zeros(0))


def test_pythons_own_reductions():
    reduced = returning("x, i", "sum(x * x)\nsum(i)\nsum(i > 0)\nany(i > 9)\nall(x)")
    assert_like_numpy(reduced, np.linspace(1, 2, 999, dtype=np.float32), np.ones(300, np.int8))


def test_reductions_of_nothing():
    expressions = "a.sum(0)\na.prod()\na.mean()\na.any()\na.all(0)\na.max(1)\na.T @ a\na.cumsum()"
    assert_like_numpy(returning("a", expressions), np.zeros((0, 3)))


def _samples(size):
    rng = np.random.default_rng(0)
    yield np.full(size, 0.1)
    yield rng.random(size)
    yield rng.normal(size=size)
    yield 1 / np.arange(1.0, size + 1) ** 2
    yield rng.lognormal(0, 5, size)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_are_as_accurate_as_pairwise_ones(dtype):
    summed = build(returning("x", "x.sum()\nx.reshape(1, -1)[:len(x)].sum(axis=1)[0]"))
    for sample in _samples(1_000_003):
        x = sample.astype(dtype)
        exact = math.fsum(x.tolist())
        # NumPy 2.4 stays within this on these samples, far inside its worst-case bound.
        allowed = 2 * np.finfo(dtype).eps * math.fsum(np.abs(x).tolist())
        for total in summed(x):
            assert abs(float(total) - exact) <= allowed


def test_products():
    expressions = """
        v @ v
        a @ v
        v @ a.T
        a @ a.T
        (a + 1).T @ (a * 2) - 1
        s @ v
        v @ s.transpose(0, 2, 1)
        s @ a.T
        s[:, None] @ s.transpose(0, 2, 1)
        np.dot(s, s.transpose(0, 2, 1))
        a.dot(2)
        np.matmul(a > 0, v > 0)
        np.outer(a, v)
    """
    a, v, s = numbers((19, 21), np.float32), numbers(21, np.int16), numbers((2, 3, 21))
    assert_like_numpy(returning("a, v, s", expressions), a, v, s)


def test_a_matrix_times_its_own_transpose():
    gram = build(returning("a", "a @ a.T\nnp.dot(a[1:].T, a[1:]) - 1"))
    for shape in (0, 3), (1, 1), (48, 49), (270, 131):
        assert_like_numpy(gram, numbers(shape))


def test_generated_and_joined_arrays():
    expressions = """
        np.arange(count)
        np.arange(9, count - 5, -2, dtype=a.dtype)
        np.arange(0.1, count, 0.7)
        np.linspace(-1, 2, count)
        np.linspace(a[0, 0], 7, count, endpoint=False)
        np.linspace(-3, 3, count, dtype=np.int32)
        np.eye(count, 3, k=1, dtype=np.int8)
        np.identity(count)
        np.triu(a, 1) + np.tril(a * 2)
        np.tril(a[0], -1)
        np.diag(a[:count]) + np.trace(a)
        np.diag(a[0])
        np.ndarray((count, 0), dtype=a.dtype)
        np.concatenate((a, a[:count] + 1, np.ones((1, 4))))
        np.concatenate([a, a], axis=None)
        np.hstack((a[0], 5, np.arange(count)))
        np.hstack([a, a[:, :count]])
        np.vstack((a[0], a))
        np.stack((a, -a), axis=-1)
        np.array([a[0], a[1]])
        np.roll(a, count)
        np.roll(a, -count, axis=1)
        np.roll(a + 1, (1, count), axis=(0, 1))
        np.roll(a, count, (0, -1, 0))
        np.roll(a, (1, count))
    """
    made = build(returning("a, count", expressions))
    for count in 0, 1, 2, 11:
        assert_like_numpy(made, numbers((3, 4), np.float32), count)


def test_the_languages_departures_hold_for_arrays():
    departing = build(returning("x, i", "x.astype(np.int8)\ni // i\nnp.sqrt(i)"))
    x = np.array([math.nan, 1e9, -1e9])
    for function in departing, departing.reference:
        saturated, _, roots = function(x, np.array([1, 4], np.int8))
        assert (saturated.tolist(), roots.dtype) == ([0, 127, -128], np.float32)
        with pytest.raises(KernelFault, match="division by zero"):
            function(x, np.array([1, 0], np.int8))
