"""`nonzero`, `take`, `put`, `select` and their kin."""

import numpy as np
import pytest

from kernelctl import CompileError
from tests.arrays.support import LAYOUTS, assert_like_numpy, numbers, returning
from tests.support.language import build
from tests.support.language_files import lowered


def holed(shape, dtype, layout):
    a = numbers(shape, dtype)
    if a.dtype.kind == "f":
        a[a == 5] = np.nan
    return LAYOUTS[layout](a)


@pytest.mark.parametrize(
    ("shape", "dtype", "layout"),
    [((300,), np.float32, "reversed"), ((3, 2, 140), np.bool_, "columns")],
)
def test_indices_of_nonzero_elements(shape, dtype, layout):
    expressions = "*a.nonzero()\n*np.where(a == 0)\nnp.flatnonzero(a)\nnp.argwhere(a)"
    kernel = build(returning("a", expressions + "\na[np.nonzero(a)]\nnp.extract(a, a)"))
    a = holed(shape, dtype, layout)
    for part in a, a[..., :0]:
        for function in kernel, kernel.reference:
            for actual, wanted in zip(function(part), kernel.__wrapped__(part), strict=True):
                np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize(("dtype", "layout"), [(np.float64, "rows"), (np.int8, "columns")])
def test_picking(dtype, layout):
    expressions = """
        np.take(a, i)
        a.take(i, axis=1)
        np.take(a, 2, 1)
        np.take(a, i * 9, 0, mode="wrap")
        np.take(a[0], i * 3, mode="clip")
        np.take([1.5, 2.5], [True, False])
        np.compress([0, 1, 1], a, axis=1)
        a.compress(a[0] > 1)
        np.take_along_axis(a, i, 1)
        np.take_along_axis(a, i[0], None)
        np.select([a > 3, a[0] > 0], [a, 7])
        np.select((a > 2,), (1,), default=a[0] * 0.5)
        np.choose(i, [a[:, :2], 1, [4, 5]], mode="wrap")
        np.abs(i).choose(a[:, :2])
        np.choose(i, a[0], mode="clip")
    """
    kernel = build(returning("a, i", expressions))
    assert_like_numpy(kernel, holed((6, 7), dtype, layout), numbers((6, 2), np.int32))


@pytest.mark.parametrize(("dtype", "layout"), [(np.float32, "rows"), (np.int16, "strided columns")])
def test_storing(dtype, layout):
    text = """
        def stored(a, b, c, i, v):
            np.put(a, i, v)
            a[1].put([0, -1, 0], [1, 2, 3, 4])
            np.put(a[2], i * 4, 8, mode="wrap")
            np.putmask(b, b > 2, v)
            np.putmask(b, a < -3, -1)
            np.put_along_axis(b, i[:3].reshape(3, 1), 6, axis=1)
            np.place(c, c < 0, [7, 8])
            np.copyto(c, a[0], where=b[:, :1] > 0)
            np.copyto(c[1:], c[:-1], where=c[:-1] > 1)
    """
    kernel = build(text)
    a, b, c = (LAYOUTS[layout](numbers((3, 7), dtype, seed)) for seed in range(3))
    for count in 0, 2, 30:
        assert_like_numpy(kernel, a, b, c, numbers(5, np.int64), numbers(count, dtype))


def test_huge_indices_wrap_at_once():
    """NumPy's own loop would not end, so `--check` cannot leave them to it."""
    text = """
        def wrapped(a, i):
            a.put(i, values=9, mode="wrap")
            return np.take(a, i + 1, mode="wrap"), i.choose((4, 5, 6), mode="wrap")
    """
    kernel = build(text)
    for function in kernel, kernel.reference:
        taken, chosen = function(a := np.arange(3), np.array([2**62]))
        assert (a.tolist(), taken.tolist(), chosen.tolist()) == ([0, 9, 2], [2], [5])


def test_faults():
    text = """
        def faulty(case, a, i):
            if case == 0:
                a[0] = np.take(a, i + 3).sum()
            elif case == 1:
                np.put(a, i - 9, 1)
            elif case == 2:
                a[0] = np.choose(i - 2, (1, 2)).sum()
            elif case == 3:
                np.place(a, a > 0, a[0, :0])
            elif case == 4:
                np.putmask(a, i, 0)
            else:
                a[0] = np.compress(i, a, 0).sum()
    """
    kernel, errors = build(text), (IndexError, IndexError, *[ValueError] * 3, IndexError)
    for case, error in enumerate(errors):
        for function in kernel, kernel.__wrapped__:
            with pytest.raises(error):
                function(case, np.ones((2, 2)), np.ones(3, np.int64))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.take(x, x)", "indices of np.take cannot be f32"),
        ("np.take(x, i, mode='edge')", "the mode must be"),
        ("np.select([x], [x])", "condition of np.select cannot be"),
        ("np.select([x > 0], [x, x])", "1 conditions, but 2 choices"),
        ("np.putmask(i, x > 0, x)", "cannot safely store f32 in i32"),
        ("np.copyto(i, x, where=x > 0)", "cannot go in place"),
        ("np.copyto(x, 0, where=i)", "must hold booleans"),
        ("np.take_along_axis(x, i[None], 0)", "cannot be a 2-D array"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CompileError, match=message):
        lowered(build(f"def refused(x: f32[n], i: i32[n]):\n    {call}"))
