"""Reading, storing and updating through boolean masks, and the scan that compaction uses."""

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, KernelFault
from kernelctl.report.counting import count_work
from tests.arrays.support import LAYOUTS, Plan, assert_like_numpy, numbers, returning
from tests.support.language import build, cpu_only
from tests.support.language_files import lowered


def masks(shape, seed=0):
    """From empty to full."""
    draws = np.random.default_rng(seed).random(shape)
    return [draws < share for share in (0, 0.02, 0.5, 1)]


def test_vectors_of_any_length_and_density():
    text = """
        def picked(a, b, m):
            c, d, e = a.copy(), a.copy(), np.zeros_like(a)
            c[m] = b[m] * 2 - a[m]
            d[m] = np.cumsum(b[m])
            e[~m] += 3
            return a[m], a[m] + b[m], a[a > 1], a[m].sum(), e.sum(), c, d
    """
    kernel = build(text)
    for size in (0, 1, 127, 128, 129, 1000, 1_100_003):
        for mask in masks(size):
            assert_like_numpy(kernel, numbers(size), numbers(size, np.int16, 1), mask)


def test_masks_beside_slices_and_indices():
    expressions = """
        t[t > 2]
        t[plane]
        t[:, plane[0]]
        t[..., line]
        t[plane, 0]
        t[0, :, line]
        t[None, 1:, ::-1, line]
        t[plane[:, 0], :, [0]]
    """
    kernel = build(returning("t, plane, line", expressions))
    for shape in (3, 4, 5), (2, 3, 131):
        for plane, line in zip(masks(shape[:2]), masks(shape[2]), strict=True):
            assert_like_numpy(kernel, LAYOUTS["columns"](numbers(shape, np.uint8)), plane, line)


def test_stores_and_updates_of_any_rank():
    text = """
        def changed(a, b, rows, columns):
            a[a > 3] = 0
            a[rows] = b[0]
            a[:, columns] *= b[:, :1]
            a[rows, 0] -= b[rows, 1]
            a[rows] += b[rows] - b[1]
            a[b != 0] = a[b != 0] // b[b != 0]
            b[rows] = np.arange(rows.sum())[:, None]
            b[:, columns] += np.arange(columns.sum())
            b[rows, [1]] = 7
            b[b > 2] = [9]
    """
    kernel = build(text)
    for rows, columns in zip(masks(9), masks(37), strict=True):
        a, b = (numbers((9, 37), np.int64, seed) for seed in (0, 1))
        assert_like_numpy(kernel, a, b, rows, columns)


def test_the_mask_and_the_right_side_are_read_before_any_store():
    text = """
        def clear(x):
            x[:] = 1
            return 2
        def overlapping(a, b, m, x):
            a[1:][a[:-1] > 0] = -1
            b[m] = b[::-1][m]
            x[x[:, 0] > 0] = 0
            return a[a < 0] + clear(a)
    """
    assert_like_numpy(text, numbers(300), numbers(300, seed=1), masks(300)[2], numbers((9, 4)))


def test_a_mask_that_overlaps_its_target():
    kernel, mask = build("def cleared(m):\n    m[m[::-1]] = False"), masks(300)[2]
    for function in kernel, kernel.reference:
        function(actual := mask.copy())
        np.testing.assert_array_equal(actual, mask & ~mask[::-1])


def test_reductions_of_a_selection():
    expressions = """
        a[a > 0].mean()
        a[rows].sum(axis=0)
        a[rows].sum(axis=1)
        np.std(a[rows], axis=0, keepdims=True)
        (a[rows] - a[0]).max()
        a[:, a[0] > 0].min(1)
        a[a < 3].argmax()
        sum(a[rows, 0])
        a[rows, 0] @ a[rows, 1]
        len(a[rows])
    """
    kernel = build(returning("a, rows", expressions))
    a = numbers((40, 19))
    assert_like_numpy(kernel, a, masks(40)[2], rtol=1e-13)
    with pytest.raises(ValueError, match="empty array"):
        kernel(a, masks(40)[0])


@cpu_only
def test_a_masked_sum_is_accurate_and_skips_nan():
    a = np.full(1_000_000, 0.1)
    a[::2] = np.nan
    assert abs(build("def total(a):\n    return a[a == a].sum()")(a) - 50_000) < 1e-10


@pytest.mark.parametrize(
    ("statement", "nests"),
    [
        ("a[a > 0.5] = 0", 1),
        ("a[m] += 1", 1),
        ("a[m] = np.exp(b[m]) * a[m]", 1),
        ("a[(a > 0) & m] = b[(a > 0) & m]", 1),
        ("x[m] -= x[m] * 2", 1),
        ("x[m, 0] = a[m]", 1),
        ("return a[b > 0].sum()", 1),
        ("return (a[m] * b[m]).mean()", 2),
    ],
)
def test_stores_and_reductions_make_no_temporary(statement, nests):
    text = f"def fused(a, b, m, x):\n    {statement}"
    plan = Plan(text, numbers(5), numbers(5), masks(5)[2], numbers((5, 3)))
    assert plan.allocated_ranks == []
    assert 1 <= plan.nests <= nests


def test_masks_inside_a_prange():
    text = """
        def by_row(x, totals):
            out = np.zeros((len(x), 2))
            for i in prange(len(x)):
                row = x[i]
                out[i, 0] = row[row > 0].sum()
                kept = row[row != 0]
                out[i, 1] = kept[len(kept) // 2]
                totals[row < 0] += 1
                row[row < 0] = 0
            return out
    """
    assert_like_numpy(text, numbers((700, 20)), np.zeros(20, np.int32))


def test_records():
    text = """
        def sifted(r):
            heavy = r[r["x"] > 0]
            r["x"][r["x"] < 0] -= 1
            r[r["flag"]] = (False, 7.0)
            return heavy["x"].copy(), heavy["flag"].copy()
    """
    records = np.zeros((4, 5), [("flag", "?"), ("x", "f8")])
    records["x"], records["flag"] = numbers((4, 5)), masks((4, 5))[2]
    assert_like_numpy(text, records)


def test_masks_under_numba_rules():
    from kernelctl.numba import njit

    @njit
    def threshold(a):
        a[a > 3] += 255
        a[a == 1] = a[a == 1] * 7
        return a[a > 1], np.where(a == 0)[0], np.take(a, [1, 0])

    a = numbers(50, np.uint8)
    expected = threshold.py_func(a.copy())
    for function in threshold, threshold.reference:
        for actual, wanted in zip(function(a.copy()), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_shapes_that_do_not_fit():
    kernel = build("def stored(a, m, v):\n    a[m] = v")
    for function in kernel, kernel.reference:
        with pytest.raises(IndexError):
            function(np.ones(3), np.ones(1, bool), np.ones(1))
        with pytest.raises(KernelFault, match=r"shape|values"):
            function(np.ones(3), np.ones(3, bool), np.ones(2))
    assert_like_numpy(kernel, np.ones(3), np.ones(0, bool), np.zeros(1))


@cpu_only
def test_a_handler_sees_the_array_unchanged():
    text = """
        def guarded(a, m):
            try:
                a[m] += 1
            except IndexError:
                return -1.0
            return a[m].sum()
    """
    for size in 4, 5:
        assert_like_numpy(text, numbers(5), masks(size)[2])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x[a > 0]", "'x' is 1-D, but has 2 indices"),
        ("a[:, a[0, 1:] > 0]", "can never have the extent of axis 1"),
        ("a[a > 0] = a", "takes a number or a vector"),
        ("i[i > 0] += 0.5", "cannot go in place"),
    ],
)
def test_refusals(statement, message):
    with pytest.raises(CompileError, match=message):
        lowered(build(f"def refused(x: f32[n], a: f32[m, 3], i: i32[n]):\n    {statement}"))


def at_each_thread_count(kernel, *arguments):
    before = kernelctl.set_thread_count(1)
    try:
        for count in 1, 2, 3:
            kernelctl.set_thread_count(count)
            yield kernel(*arguments)
    finally:
        kernelctl.set_thread_count(before)


def test_scans_have_numpys_bits_at_every_thread_count():
    kernel = build(returning("i, x", "np.cumsum(i)\n(i | 1).cumprod()\nx.cumsum()"))
    for size in 0, 1, 8191, 8192, 200_003:
        i, x = numbers(size, np.int8), np.random.default_rng(0).normal(size=size)
        for results in at_each_thread_count(kernel, i, x):
            for actual, wanted in zip(results, kernel.__wrapped__(i, x), strict=True):
                np.testing.assert_array_equal(actual, wanted, strict=True)


def test_the_work_of_a_scan_is_that_of_one_pass():
    definition = lowered(build("def running(i: i64[n]):\n    return np.cumsum(i)"))
    assert count_work(definition, {"n": 100_000}).bytes_written == 800_000


def test_a_fast_math_scan_has_the_same_bits_at_every_thread_count():
    @kernelctl.kernel(fast_math=True)
    def running(x):
        return np.cumsum(x * 1.1 + 2)

    x = np.random.default_rng(0).normal(size=200_003)
    first, *others = at_each_thread_count(running, x)
    np.testing.assert_allclose(first, running.__wrapped__(x), 1e-12)
    assert all(np.array_equal(first, other) for other in others)
