"""Nests whose iterations go to whole workgroups, and the arrays that a launch makes."""

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from kernelctl.ir.nodes import Barrier
from tests.support.gpu import launched, mapping, on_gpu, whole
from tests.support.language import assert_same, build, line_of

CENTRE = """
def centre(x: f32[m, n], out: f32[m, n]):
    for i in prange(m):
        top = -math.inf
        for j in prange(n):
            top = max(top, x[i, j])
        total = 0.0
        for j in prange(n):
            out[i, j] = x[i, j] - top
            total += out[i, j]
        for j in prange(n):
            out[i, j] += {}
"""


def centred(x):
    below = x - x.max(1, keepdims=True)
    return below + below.sum(1, keepdims=True)


def test_a_row_is_read_once_and_written_once():
    kernel = build(CENTRE.format("total"))
    found = mapping(kernel)
    assert "rows of x and out stay in registers" in found.remarks
    assert (found.accesses("x"), found.accesses("out")) == (([4, 4], []), ([], [4, 4]))
    assert found.count(Barrier) == 2  # one for each reduction
    compiled = on_gpu(kernel)
    for length, function in ((4, 0), (1024, 0), (1028, 1), (1023, 2), (4100, 2)):
        x, out = whole(3, length), whole(3, length, seed=1)
        expected = centred(x)
        assert launched(compiled, x, out) == [function]
        assert_same(out, expected)
        compiled(x, x)
        assert_same(x, expected)


def test_a_row_that_other_threads_read_stays_in_memory():
    kernel = build("""
        def reverse(x: f32[m, n], work: f32[m, n], out: f32[m, n]):
            for i in prange(m):
                for j in prange(n):
                    work[i, j] = x[i, j] + 1
                for j in prange(n):
                    out[i, j] = work[i, n - 1 - j] * work[i, j]
    """)
    found = mapping(kernel)
    assert "registers" not in found.remarks and found.count(Barrier) > 0
    x, work, out = (whole(3, 600, seed=seed) for seed in range(3))
    on_gpu(kernel)(x, work, out)
    assert_same(out, (x + 1) * (x + 1)[:, ::-1])


def test_a_store_that_a_possible_twin_reads_is_kept():
    kernel = build("""
        def twins(x: f32[m, n], y: f32[m, n]):
            for i in prange(m):
                for j in prange(n):
                    y[i, j] = x[i, j] + 1
                total = 0.0
                for j in prange(n):
                    total += x[i, j]
                for j in prange(n):
                    y[i, j] = y[i, j] + total
    """)
    x = whole(2, 16)
    expected = x + 1 + (x + 1).sum(1, keepdims=True)
    on_gpu(kernel)(x, x)
    assert_same(x, expected)


@pytest.mark.parametrize("target, workgroup", [("vulkan", 1024), ("vulkan:portable", None)])
def test_statements_between_the_levels_take_effect_once(target, workgroup):
    kernel = build(
        """
        def levels(x: i32[m, n], out: i64[m], calls: i32[1]):
            rows = 0
            for i in prange(m):
                if i == 1:
                    continue
                counts = np.zeros(40, np.int32)
                for j in prange(n):
                    counts[x[i, j]] += 1
                counts[0] += 100
                for step in range(i):
                    total = 0
                    for b in prange(40):
                        total += counts[b] * (b + step)
                    out[i] += total
                calls[0] += 1
                rows += 1
            return rows
        """,
        workgroup=workgroup,
    )
    assert "160 bytes of shared memory" in mapping(kernel).remarks
    x, out, calls = whole(4, 300, type=np.int32), np.ones(4, np.int64), np.zeros(1, np.int32)
    compiled = on_gpu(kernel, target)
    assert (compiled(x, out, calls), calls[0]) == (3, 3)
    assert out.tolist() == [1, 1, 1 + 2 * x[2].sum() + 400, 1 + 3 * x[3].sum() + 1200]
    x[2, 77] = 40
    with pytest.raises(KernelFault, match="index 40 ") as caught:
        compiled(x, out, calls)
    assert caught.value.line == line_of(kernel, "counts[x[i, j]]")


def test_columns_go_to_threads_once_there_are_enough():
    kernel = build("""
        def column_sums(x: f32[m, n], out: f32[n]):
            for j in prange(n):
                total = 0.0
                for i in prange(m):
                    total += x[i, j]
                out[j] = total
    """)
    compiled = on_gpu(kernel)
    for shape, function in (((3, 5000), 0), ((500, 3), 1)):
        x, out = whole(*shape), whole(shape[1])
        assert launched(compiled, x, out) == [function]
        assert_same(out, x.sum(0))


def test_arrays_of_any_bounded_size_can_be_made_and_rebound_in_a_prange():
    kernel = build("""
        def shift(x: i32[m, n], out: i32[m]):
            for i in prange(m):
                old = np.empty(n + i, np.int32)
                for j in range(n):
                    old[j] = x[i, j]
                for step in range(i):
                    new = np.empty(n + i, np.int32)
                    for j in range(n):
                        new[j] = old[j - 1 if j else n - 1]
                    old = new
                out[i] = old[0]
    """)
    assert "lies in device memory" in mapping(kernel).remarks
    x, out = whole(70, 9, type=np.int32), np.zeros(70, np.int32)
    on_gpu(kernel)(x, out)
    assert out.tolist() == [np.roll(row, i)[0] for i, row in enumerate(x)]


def test_a_size_from_either_side_of_a_branch_has_the_greater_bound():
    kernel = build("""
        def branching(x: i32[m, n], out: i32[m]):
            for i in prange(m):
                if i % 2:
                    out[i], size = 1, n
                else:
                    out[i], size = 2, 3 * n
                work = np.empty(size, np.int32)
                for j in range(size):
                    work[j] = x[i, j % n]
                out[i] += work[::-1][:n].sum() + work[0]
    """)
    x, out = whole(70, 9, type=np.int32), np.zeros(70, np.int32)
    on_gpu(kernel)(x, out)
    assert out.tolist() == [2 - i % 2 + row.sum() + row[0] for i, row in enumerate(x)]


def test_an_array_whose_size_has_no_bound_is_refused():
    kernel = build("""
        def unbounded(sizes: i64[n]):
            for i in prange(n):
                work = np.empty(sizes[i], np.int64)
                work[0] = i
                sizes[i] = work[-1]
    """)
    with pytest.raises(CompileError, match="needs a bound") as caught:
        mapping(kernel)
    assert caught.value.line == line_of(kernel, "np.empty")


def test_a_row_is_not_fetched_ahead_of_the_assertion_that_guards_it():
    kernel = build("""
        def window(x: f32[m, n], y: f32[k], start: i64, out: f32[m, n]):
            for i in prange(m):
                total = 0.0
                for j in prange(n):
                    assert 0 <= start + j < k
                    total += y[start + j] * x[i, j]
                for j in prange(n):
                    assert 0 <= start + j < k
                    out[i, j] = total * y[start + j]
        """)
    compiled, x, y = on_gpu(kernel), whole(2, 64), whole(128)
    out = np.empty_like(x)
    with pytest.raises(KernelFault, match="assertion failed"):
        compiled(x, y, 1 << 40, out)
    compiled(x, y, 64, out)
    assert_same(out, np.outer(x @ y[64:], y[64:]))
