"""Nests whose iterations go to single threads."""

import numpy as np
import pytest

from kernelctl import KernelFault
from kernelctl.ir.build import integer
from kernelctl.ir.nodes import Update
from kernelctl.passes.gpu.arithmetic import _small_quotient
from kernelctl.targets.gpu.host import _reader
from tests.support.gpu import launched, mapping, on_gpu, whole
from tests.support.language import assert_same, build

SCALE = """
def scale(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = 2 * x[i] + i
"""


def test_adjacent_elements_take_one_wide_access():
    found = mapping(build(SCALE))
    assert found.accesses("x") == ([4, 1], [])
    assert found.accesses("out") == ([], [4, 1])
    assert found.loops[0].lanes == 4 and "neighbouring threads" in found.loops[0].note
    assert mapping(build(SCALE, lanes=1)).accesses("x") == ([1] * 5, [])
    compiled = on_gpu(build(SCALE))
    for length in (0, 1, 3, 4, 1023, 1024, 1027):
        x, out = whole(length), whole(length, seed=1)
        compiled(x, out)
        assert_same(out, 2 * x + np.arange(length, dtype=np.float32))


def test_narrow_elements_are_packed_into_words():
    kernel = build("""
        def mix(x: i8[n], flags: b8[n], out: u16[n], small: b8[n]):
            for i in prange(n):
                out[i] = x[i] * i16(300) + flags[i]
                small[i] = x[i] < 0
    """)
    assert mapping(kernel).loops[0].lanes == 8
    x, flags = (whole(203, type=np.int8) - 4) * 30, whole(203, seed=1) > 3
    out, small = np.zeros(203, np.uint16), np.ones(203, bool)
    on_gpu(kernel)(x, flags, out, small)
    assert_same(out, (x * np.int16(300) + flags).astype(np.uint16))
    assert_same(small, x < 0)


def test_rows_that_are_not_aligned_take_the_scalar_path():
    kernel = build("""
        def shifted(x: f32[m, n], start: int, out: f32[m, n]):
            for i in prange(m):
                for j in prange(start, n):
                    out[i, j] = x[i, j] + 1
    """)
    assert 4 in mapping(kernel).accesses("x")[0]
    compiled = on_gpu(kernel)
    for rows, columns, start in ((5, 8, 0), (5, 8, 1), (70, 7, 0), (3, 300, 4), (3, 2, 5)):
        x, out = whole(rows, columns), np.zeros((rows, columns), np.float32)
        compiled(x, start, out)
        assert_same(out, np.where(np.arange(columns) >= start, x + 1, 0))


def test_the_threads_follow_the_contiguous_axis_whatever_the_order_of_the_loops():
    kernel = build("""
        def columns_first(x: f32[m, n, k], out: f32[m, n, k]):
            for c in prange(k):
                for a in prange(m):
                    for b in prange(n):
                        out[a, b, c] = x[a, b, c] + a + 10 * b
    """)
    assert ["neighbouring" in loop.note for loop in mapping(kernel).loops] == [True, False, False]
    x, out = whole(7, 5, 12), whole(7, 5, 12, seed=1)
    on_gpu(kernel)(x, out)
    a, b, _ = np.indices(x.shape, np.float32)
    assert_same(out, x + a + 10 * b)


STENCIL = """
def stencil(x: f32[m, n], out: f32[m, n]):
    for i in prange(1, m):
        for j in prange(1, n - 2):
            near = x[i, j - 1] + 2 * x[i - 1, j - 1 + {0}]
            out[i, j] = near + 3 * x[i, j + 2 * {0} - 1] + x[i, j]
"""


@pytest.mark.parametrize(
    ("reach", "loads"),
    [
        (1, [4, 1, 4, 1, *[1] * 4]),  # each load is an aligned one, or beside one
        (0, [1] * (9 + 3)),  # one is not, so a thread takes four rows and shares loads among them
    ],
)
def test_a_stencil_shares_its_loads(reach, loads):
    kernel = build(STENCIL.format(reach))
    assert mapping(kernel).accesses("x")[0] == loads
    compiled = on_gpu(kernel)
    for rows, n in ((1, 8), (3, 4), (23, 70), (6, 272)):
        x, out, expected = whole(rows, n), whole(rows, n, seed=1), whole(rows, n, seed=1)
        above, right = x[:-1, reach : n - 3 + reach], x[1:, 2 * reach : n - 3 + 2 * reach]
        expected[1:, 1:-2] = x[1:, :-3] + 2 * above + 3 * right + x[1:, 1:-2]
        compiled(x, out)
        assert_same(out, expected)


def test_the_reciprocal_divides_exactly():
    rng = np.random.default_rng(0)
    top = (1 << 30) - 1
    for divisor in (
        1,
        2,
        3,
        7,
        641,
        1 << 15,
        (1 << 29) + 1,
        top,
        *rng.integers(1, top, 50).tolist(),
    ):
        last = top // divisor * divisor
        for dividend in (0, divisor - 1, divisor, last - 1, last, top):
            quotient = _reader(_small_quotient(integer(dividend), integer(divisor)))({})
            assert quotient == dividend // divisor


@pytest.mark.parametrize("target", ["vulkan", "vulkan:portable"])
def test_reductions_cross_workgroups(target):
    kernel = build("""
        def summary(x: f32[n]):
            total, least, bits = f64(1), f32(math.inf), u8(0)
            for i in prange(n):
                total += x[i]
                least = min(least, x[i] - i)
                bits ^= u8(i)
            return total, least, bits
    """)
    compiled = on_gpu(kernel, target)
    assert compiled(whole(0)) == (1, np.inf, 0)
    for length in (1, 1000, 300_001):
        x, places = whole(length), np.arange(length)
        bits = np.bitwise_xor.reduce(places.astype(np.uint8))
        assert compiled(x) == (1 + x.sum(), (x - places).min(), bits)


HISTOGRAM = """
def count(x: i32[n], counts: i32[k]):
    for i in prange(n):
        counts[x[i]] += {}
"""


def test_a_small_histogram_is_private_and_a_large_one_is_not():
    kernel = build(HISTOGRAM.format("2"))
    found = mapping(kernel)
    assert "own copy of counts in shared memory" in found.remarks
    assert [function.shared_bytes for function in found.functions] == [32768, 0]
    compiled = on_gpu(kernel)
    for bins, function in ((1, 0), (100, 0), (3000, 0), (9000, 1)):
        x = np.random.default_rng(0).integers(-bins, bins, 20_001, np.int32)
        counts = np.ones(bins, np.int32)
        assert launched(compiled, x, counts) == [function]
        assert_same(counts, (1 + 2 * np.bincount(x % bins, minlength=bins)).astype(np.int32))
    with pytest.raises(KernelFault, match="index 7 "):
        compiled(np.array([0, 7, 1] * 3, np.int32), np.zeros(7, np.int32))


def test_an_array_that_is_also_read_is_not_made_private():
    kernel = build(HISTOGRAM.format("counts[0]"))
    assert not any(function.shared_bytes for function in mapping(kernel).functions)
    # The read conflicts with the updates, so the loop runs in order.
    counts = np.array([1, 0, 0], np.int32)
    on_gpu(kernel)(np.array([1, 0, 2, 0, 1], np.int32), counts)
    assert counts.tolist() == [4, 5, 2]


def test_updates_that_the_device_lacks_become_exchanges():
    kernel = build("""
        def scatter(x: u8[n], small: i8[8], top: f32[8], seen: b8[8]):
            for i in prange(n):
                small[x[i] & 7] += 3
                top[x[i] & 7] = max(top[x[i] & 7], f32(i))
                seen[x[i] & 3] |= True
    """)
    assert mapping(kernel).count(Update) == 0
    x = whole(999, type=np.uint8)
    small, top, seen = np.zeros(8, np.int8), np.zeros(8, np.float32), np.zeros(8, bool)
    on_gpu(kernel)(x, small, top, seen)
    assert_same(small, (3 * np.bincount(x)).astype(np.int8))
    assert top.tolist() == [np.flatnonzero(x == value)[-1] for value in range(8)]
    assert_same(seen, np.arange(8) < 4)


SPARSE = """
def rows(starts: i32[m + 1], columns: i32[k], x: {0}[n], y: {0}[m]):
    for i in prange(m):
        total = y[i]
        for p in range(starts[i], starts[i + 1]):
            total += x[columns[p]]
        y[i] = total
"""


def test_lanes_share_a_ragged_row_only_where_the_order_is_free():
    assert mapping(build(SPARSE.format("f32"))).loops[1].note == "runs within one thread"
    assert mapping(build(SPARSE.format("f32"), fast_math=True)).loops[1].lanes == 8
    kernel = build(SPARSE.format("i64"))
    assert mapping(kernel).loops[1].lanes == 8
    starts = np.cumsum([0, *range(45)], dtype=np.int32)
    columns, x = whole(starts[-1], type=np.int32), whole(8, type=np.int64) << 33
    y = np.ones(45, np.int64)
    on_gpu(kernel)(starts, columns, x, y)
    assert y.tolist() == [1 + x[row].sum() for row in np.split(columns, starts[1:-1])]
    columns[500] = 8
    with pytest.raises(KernelFault, match="index 8 "):
        on_gpu(kernel)(starts, columns, x, y)


def test_fast_math_takes_reciprocal_roots_of_any_number():
    text = """
        def inverse(x: f32[n], out: f32[n]):
            for i in prange(n):
                out[i] = 3 / math.sqrt(x[i])
    """
    assert "estimate_rsqrt" not in repr(mapping(build(text)).functions)
    assert "estimate_rsqrt" in repr(mapping(build(text, fast_math=True)).functions)
    x = np.array([0, 2e-38, 1e-31, 1, 3e38, np.inf, -1, np.nan], np.float32)
    out = np.empty_like(x)
    on_gpu(build(text, fast_math=True))(x, out)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out, 3 / np.sqrt(x), 1e-6)


def test_only_a_quotient_of_tame_numbers_loses_its_slow_path():
    text = """
        def curve(x: f32[n], out: f32[n]):
            for i in prange(n):
                out[i] = math.{}(x[i])
    """
    for function, fast_math, tame in (
        ("erf", True, True),
        ("erf", False, False),
        ("sinh", True, False),
    ):
        code = repr(mapping(build(text.format(function), fast_math=fast_math)).functions)
        assert ("'divide'" not in code) == ("estimate_rsqrt" in code) == tame
