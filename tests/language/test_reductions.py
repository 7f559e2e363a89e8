"""Reductions and scatter updates in `prange`, and the conflicts that it refuses."""

import math

import numpy as np
import pytest

from kernelctl import CompileError, dims, f32, f64, i32, i64, kernel, prange, u8
from kernelctl.targets.cpu.threads import set_thread_count
from tests.support.language import (
    FLOATS,
    INTEGERS,
    LONG,
    NUMPY,
    assert_same,
    build,
    cpu_only,
    sample,
)

m, n, k = dims("m", "n", "k")


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_reductions(engine, name):
    reduce = build(f"""
        def reduce(x: {name}[n]):
            total = rest = product = both = either = differing = low = high = {name}(77)
            for i in prange(n):
                total += x[i]
                rest = rest - x[i]
                product = (x[i] | 1) * product
                both &= x[i] | 72
                either |= x[i] & 18
                differing ^= x[i]
                low = min(low, x[i])
                high = max(x[i], high)
            return total, rest, product, both, either, differing, low, high
    """)
    info = np.iinfo(NUMPY[name])
    for length in engine.lengths:
        x = np.random.default_rng(length).integers(info.min, info.max, length, info.dtype)
        steps = [(np.add, x), (np.subtract, x), (np.multiply, x | 1), (np.bitwise_and, x | 72)]
        steps += [(np.bitwise_or, x & 18), (np.bitwise_xor, x), (np.minimum, x), (np.maximum, x)]
        expected = tuple(ufunc.reduce(v, initial=77, dtype=x.dtype) for ufunc, v in steps)
        assert engine(reduce, x) == expected


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("nan_at", [None, 0, -1])
def test_float_reductions(engine, name, nan_at):
    reduce = build(f"""
        def reduce(x: {name}[n]):
            total, product, low, high, other_low = 0.5, 3, math.inf, -math.inf, 7
            spoilt_low, spoilt_high, clean_high = math.inf, -math.inf, -math.inf
            for i in prange(n):
                total += x[i]
                product *= {name}(-1 if x[i] < 0 else 1)
                low = min(low, x[i])
                high = max(x[i], high)
                other_low = min(x[i], other_low)
                spoilt_low = np.minimum(spoilt_low, x[i])
                spoilt_high = np.maximum(x[i], spoilt_high)
                clean_high = np.fmax(clean_high, x[i])
            return total, product, low, high, other_low, spoilt_low, spoilt_high, clean_high
    """)
    for length in engine.lengths:
        x = sample(name, length, seed=length)
        if length and nan_at is not None:
            x[nan_at] = np.nan
        folds = [(np.fmin, np.inf), (np.fmax, -np.inf), (np.fmin, 7), (np.minimum, np.inf)]
        folds += [(np.maximum, -np.inf), (np.fmax, -np.inf)]
        expected = [x.sum() + 0.5, 3 * (-1) ** np.count_nonzero(x < 0)]
        expected += [ufunc.reduce(x, initial=start) for ufunc, start in folds]
        np.testing.assert_array_equal(engine(reduce, x), expected)


@kernel
def extremes_from(start: f32, x: f32[n]):
    low = high = start
    for i in prange(n):
        low = min(-x[i], low, x[i])
        high: f32 = max(max(x[i], high), 2 * x[i])
    return low, high


def test_min_and_max_skip_every_nan_element_and_keep_a_nan_start(engine):
    for length in engine.lengths:
        x = sample("f32", length)
        assert engine(extremes_from, 3, x * np.float32(np.nan)) == (3, 3)
        assert np.isnan(engine(extremes_from, np.nan, x)).all()


@kernel
def conditional(x: i32[n]):
    count, odd_total, any_top, all_above = 0, i64(0), False, True
    for i in prange(n):
        any_top = any_top or x[i] == 49
        all_above = all_above and x[i] > -50
        if x[i] < 0:
            continue
        count += 1
        for _ in range(x[i] & 1):
            odd_total += x[i]
    return count, odd_total, any_top, all_above


def test_reductions_under_conditions(engine):
    for length in engine.lengths:
        x = sample("i32", length, seed=length)
        kept = x[x >= 0]
        expected = len(kept), kept[kept % 2 == 1].sum(), (x == 49).any(), (x > -50).all()
        assert engine(conditional, x) == expected


@kernel
def nested(x: f32[m, n], rows: f32[m], columns: f32[n]):
    everything, top = 1.0, -math.inf
    for i in prange(m):
        row = 2.0
        for j in prange(n):
            row += x[i, j]
            everything += x[i, j]
            columns[j] += x[i, j]
        rows[i] = row
        top = max(top, row)
    return everything, top


def test_reductions_at_two_levels(engine):
    for shape in engine.shapes:
        x, rows, columns = sample("f32", shape), *(np.ones(size, np.float32) for size in shape)
        everything, top = engine(nested, x, rows, columns)
        assert (everything, top) == (x.sum() + 1, (x.sum(1) + 2).max(initial=-np.inf))
        assert_same(rows, x.sum(1) + 2)
        assert_same(columns, x.sum(0) + 1)


@kernel
def dot(x: f32[n], y: f32[n]):
    total = 0.0
    for i in prange(n):
        total += x[i] * y[i]
    return total


@kernel
def grand_total(x: f64[m, n]):
    total = 0.0
    for i in prange(m):
        for j in prange(n):
            total += x[i, j]
    return total


def test_a_float_sum_is_within_the_serial_error_bound():
    for length in 9, 1000, LONG:
        x, y = np.random.default_rng(0).normal(size=(2, length)).astype(np.float32)
        products = x.astype(np.float64) * y
        assert abs(dot(x, y) - products.sum()) <= length * 2.0**-24 * np.abs(products).sum()


@cpu_only
def test_the_same_bits_at_every_thread_count():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 5 * LONG)).astype(np.float32)
    grids = [rng.normal(size=shape) for shape in [(1001, 333), (2, LONG), (LONG, 2)]]
    results = set()
    for threads in 1, 2, 3, 7, 16:
        set_thread_count(threads)
        results.add((dot(x, y), dot(x[1:], y[1:]), *map(grand_total, grids)))
    assert len(results) == 1


def test_the_order_of_a_sum_does_not_depend_on_where_the_arrays_lie():
    x = np.random.default_rng(0).normal(size=LONG).astype(np.float32)
    moved = [np.concatenate([np.zeros(shift, np.float32), x])[shift:] for shift in range(9)]
    assert len({dot(copy, copy) for copy in moved}) == 1


@pytest.mark.parametrize("name", ["u8", "i16", "i32", "u64", "f32", "f64"])
@pytest.mark.parametrize("bins", [1, 13, 100_000])
def test_scatter_updates(engine, name, bins):
    bitwise = "" if name in FLOATS else "either[j] |= x[i]; both[j] &= x[i] | 6"
    names = ["total", "rest", "low", "high", "either", "both"]
    scatter = build(f"""
        def scatter(where: i32[n], x: {name}[n], {", ".join(f"{x}: {name}[m]" for x in names)}):
            for i in prange(n):
                j = where[i]
                total[j] += x[i]
                if x[i] > 3:
                    rest[j] -= x[i]
                low[j] = min(low[j], x[i])
                high[j] = max(high[j], x[i])
                {bitwise}
    """)
    for length in engine.lengths:
        where, x = sample("i32", length, -bins, bins), sample(name, length, seed=1)
        actual, expected = (np.full((6, bins), 7, NUMPY[name]) for _ in range(2))
        engine(scatter, where, x, *actual)
        steps = [(np.add, x), (np.subtract, x * (x > 3)), (np.minimum, x), (np.maximum, x)]
        steps += [(np.bitwise_or, x), (np.bitwise_and, x | 6)] if bitwise else []
        for row, (ufunc, values) in zip(expected, steps, strict=False):
            ufunc.at(row, where, values)
        assert_same(actual, expected)


def test_scatter_products_and_parities(engine):
    @kernel
    def scatter(where: i32[n], x: i32[n], product: i32[m], parity: i32[m]):
        for i in prange(n):
            product[where[i]] *= x[i] | 1
            parity[where[i]] ^= x[i]

    for length in engine.lengths:
        where, x = sample("i32", length, 0, 5), sample("i32", length, seed=1)
        actual, expected = np.ones((2, 2, 5), np.int32)
        engine(scatter, where, x, *actual)
        np.multiply.at(expected[0], where, x | 1)
        np.bitwise_xor.at(expected[1], where, x)
        assert_same(actual, expected)


@kernel
def shared_elements(x: u8[n], single: i64[1], halves: i32[n], window: i32[n + 2], grid: i32[4, 8]):
    for i in prange(n):
        single[0] += x[i]
        halves[i // 2] += x[i]
        window[i] += 1
        window[i + 2] += x[i]
        grid[x[i] & 3, i % 8] += 1


def test_updates_that_meet_by_arithmetic(engine):
    for length in engine.lengths:
        x, i = sample("u8", length), np.arange(length)
        actual, expected = (
            [np.zeros(1, np.int64), *(np.zeros(s, np.int32) for s in (length, length + 2, (4, 8)))]
            for _ in range(2)
        )
        engine(shared_elements, x, *actual)
        for number, index, value in (0, 0 * i, x), (1, i // 2, x), (2, i, 1), (2, i + 2, x):
            np.add.at(expected[number], index, value)
        np.add.at(expected[3], (x & 3, i % 8), 1)
        np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize(
    ("body", "after"),
    [
        ("x[i] = x[i - 1]", ""),
        ("x[i] = x[i + 1] * 2", ""),
        ("x[0] = y[i]", ""),
        ("x[i] = 1; x[i + 1] = 2", ""),
        ("s = s * 2 + y[i]", "return s"),
        ("s = y[i] - s", "return s"),
        ("s /= y[i]", "return s"),
        ("s += y[i]; s *= y[i]", "return s"),
        ("s += y[i]; x[i] = s", ""),
        ("x[i] = s; s = y[i]", ""),
        ("s = y[i]", "return s"),
        ("break", ""),
        ("return", ""),
    ],
)
def test_conflicts_are_refused(body, after):
    refused = build(f"""
        def refused(x: f32[n], y: f32[n]):
            s = f32(1)
            for i in prange(1, n - 1):
                {body}
            {after}
    """)
    with pytest.raises(CompileError) as caught:
        refused.compile()
    assert caught.value.line in (4, 5)


@kernel
def no_conflicts(x: i32[2 * n], grid: i32[2, n]):
    for i in prange(n):
        x[2 * i] = x[2 * i + 1]
        grid[0, i] = grid[1, i - 1]
    for i in prange(n):
        x[i] += x[i + n]


def test_accesses_that_only_look_like_conflicts(engine):
    for length in engine.lengths:
        x, grid = sample("i32", 2 * length), sample("i32", (2, length))
        expected, rolled = np.repeat(x[1::2], 2), np.roll(grid[1], 1)
        expected[:length] += expected[length:]
        engine(no_conflicts, x, grid)
        assert_same(x, expected)
        assert_same(grid[0], rolled)


@kernel
def product(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for p in range(k):
                total += a[i, p] * b[p, j]
            c[i, j] = total


@pytest.mark.parametrize("settings", [{}, {"lanes": 1}, {"lanes": 16, "unroll": 3, "tile": 5}])
def test_a_serial_sum_inside_a_prange_keeps_its_order(settings):
    tested, rng = product.with_settings(**settings), np.random.default_rng(0)
    for rows, inner, columns in (1, 1, 1), (5, 0, 3), (7, 9, 33), (65, 700, 47), (130, 67, 257):
        a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
        c, expected = np.ones((rows, columns), np.float32), np.zeros((rows, columns), np.float32)
        tested(a, b, c)
        for p in range(inner):
            expected += a[:, p, None] * b[p]
        assert_same(c, expected)
