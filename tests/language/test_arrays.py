"""Arguments of any layout, overlapping ones, and local and returned arrays."""

import warnings

import numpy as np
import pytest

from kernelctl import KernelFault, b8, dims, f32, f64, i16, i32, kernel, prange
from kernelctl.errors import KernelWarning
from tests.support.language import (
    NUMBERS,
    SHORT,
    assert_like_python,
    assert_same,
    build,
    cpu_only,
    sample,
)
from tests.support.language_memory import guarded

m, n, k = dims("m", "n", "k")


def unaligned(values):
    array = np.ndarray(values.shape, values.dtype, np.zeros(values.nbytes + 1, np.uint8), 1)
    array[...] = values
    return array


def record_field(values):
    records = np.zeros(values.shape, [("tag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "gaps": lambda values: np.repeat(values, 3, axis=1)[:, 1::3],
    "padded": lambda values: np.pad(values, 2)[2:-2, 2:-2],
    "unaligned": unaligned,
    "record": record_field,
}


@kernel
def touch_everything(x: f32[m, n], out: f32[m, n], counts: i32[2, 4]):
    total = 0.0
    for i in prange(m):
        for j in prange(n):
            out[i, j] += 2 * x[i, j] + x[-1, j - 1]
            counts[i & 1, int(x[i, j]) & 3] += 1
            total += x[i, j]
    return total


def check_touching(engine, x, out, counts):
    expected_out = out + 2 * x + np.roll(x[-1:], 1)
    expected_counts = counts.copy()
    np.add.at(expected_counts, (np.arange(len(x))[:, None] & 1, x.astype(int) & 3), 1)
    assert engine(touch_everything, x, out, counts) == x.sum()
    assert_same(out, expected_out)
    assert_same(counts, expected_counts)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(engine, layout):
    for shape in engine.shapes:
        arrays = sample("f32", shape), sample("f32", shape, seed=1), sample("i32", (2, 4))
        check_touching(engine, *map(LAYOUTS[layout], arrays))


def test_zero_strides_and_read_only_inputs(engine):
    for shape in engine.shapes:
        x = np.broadcast_to(sample("f32", shape[1]), shape)
        check_touching(engine, x, sample("f32", shape), sample("i32", (2, 4)))


@cpu_only
@pytest.mark.parametrize("name", NUMBERS)
def test_tails_touch_nothing_beyond_the_arrays(name):
    tails = build(f"""
        def tails(x: {name}[n], pairs: {name}[2 * n - 1], out: {name}[n], some: {name}[n]):
            for i in prange(n):
                out[i] = x[i] + x[n - 1 - i] + pairs[2 * i]
                if x[i] > 9:
                    some[i] = x[i]
    """)
    for at_end in True, False:
        for length in SHORT[1:]:
            values = sample(name, length, 0, 20), sample(name, 2 * length - 1, 0, 20)
            x, pairs, out, some = (guarded(v, at_end) for v in (*values, values[0], values[0] * 0))
            tails(x, pairs, out, some)
            assert_same(out, x + x[::-1] + pairs[::2])
            assert_same(some, x * (x > 9))


@kernel
def add_neighbour(x: i32[n], y: i32[n]):
    for i in prange(len(x)):
        y[i] += x[i] + 1


@kernel
def reverse_into(x: i32[n], y: i32[n]):
    for i in prange(len(x)):
        y[i] = x[-1 - i]


@kernel
def read_after_write(x: i32[n], y: i32[n]):
    for i in prange(len(x)):
        before = x[i]
        y[i] = before * 2
        y[i] += x[i] - before


@pytest.mark.parametrize(
    "tested", [add_neighbour, read_after_write], ids=lambda tested: tested.name
)
def test_identical_arguments_used_element_wise_draw_no_warning(engine, tested):
    for length in engine.lengths:
        x = sample("i32", length)
        expected = 2 * x + 1 if tested is add_neighbour else 3 * x
        with warnings.catch_warnings(action="error"):
            engine(tested, x, x)
        assert_same(x, expected)


@cpu_only
@pytest.mark.filterwarnings("ignore::kernelctl.errors.KernelWarning")
@pytest.mark.parametrize(
    ("tested", "first", "second"),
    [
        (add_neighbour, np.s_[:-1], np.s_[1:]),
        (add_neighbour, np.s_[7:], np.s_[:-7]),
        (add_neighbour, np.s_[:], np.s_[::-1]),
        (add_neighbour, np.s_[::2], np.s_[1::2]),
        (reverse_into, np.s_[:], np.s_[:]),
    ],
)
def test_other_overlaps_run_in_source_order(engine, tested, first, second):
    for length in 8, 66, 20_000:
        actual, expected = sample("i32", length), sample("i32", length)
        engine(tested, actual[first], actual[second])
        tested.__wrapped__(expected[first], expected[second])
        assert_same(actual, expected)


@cpu_only
def test_an_overlap_draws_a_warning():
    x = sample("i32", 10)
    with pytest.warns(KernelWarning, match="overlap"):
        add_neighbour.with_settings(name="fresh")(x[:-1], x[1:])


@kernel
def three_axes(x: i16[m, n, k], flags: b8[k], out: i16[k, m, n]):
    for i in prange(x.shape[0]):
        for j in prange(x.shape[1]):
            for p in prange(x.shape[-1]):
                out[p, i, j] = x[i][j][p] if flags[p] else -x[i, j - 1][p]


@pytest.mark.parametrize("shape", [(0, 2, 2), (1, 1, 1), (3, 17, 9), (33, 2, 8), (5, 9, 65)])
def test_three_axes(engine, shape):
    out = np.zeros((shape[2], *shape[:2]), np.int16)
    assert_like_python(engine, three_axes, sample("i16", shape), sample("b8", shape[2], 0, 2), out)


@cpu_only
def test_offsets_beyond_32_bits():
    @kernel
    def far(x: i16[m, n]):
        for j in prange(n - 40, n):
            x[m - 1, j] = j - n

    x = np.zeros((2, 2**30 + 50), np.int16)  # untouched pages cost no memory
    far(x)
    assert_same(x[1, -41:], np.array([0, *range(-40, 0)], np.int16))


@kernel
def private_arrays(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        digits = np.zeros(4, dtype=i32)
        weights = np.full(4, 3, np.int32)
        grid = np.ones((2, 3), i32)
        for place in range(3):
            digits[(x[i] >> place) & 3] += weights[place]
            grid[x[i] & 1, place] = digits[place]
        out[i] = digits[0] + 10 * digits[-1] + 100 * grid[1, 1]


@kernel
def sized_by_the_data(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        scratch = np.empty(x[i] % 5 + 1, dtype=x.dtype)
        for j in range(len(scratch)):
            scratch[j] = x[i] + j
        out[i] = scratch[-1] + scratch[0]


@kernel
def swapped_buffers(x: i32[n], out: i32[n]):
    u, v = x, np.zeros_like(x)
    for _ in range(3):
        for i in prange(len(x)):
            v[i] = u[i - 1] + u[i]
        u, v = v, u
    for i in prange(len(x)):
        out[i] = u[i]


@kernel
def kept_from_the_last_iteration(x: i32[n], out: i32[n]):
    previous = np.ones_like(x)
    for _ in range(3):
        current = np.empty_like(x)
        for i in prange(len(x)):
            current[i] = previous[i - 1] + x[i]
        previous = current
    return previous


@pytest.mark.parametrize(
    "tested",
    [
        private_arrays,
        swapped_buffers,
        kept_from_the_last_iteration,
        pytest.param(sized_by_the_data, marks=cpu_only),
    ],
    ids=lambda tested: tested.name,
)
def test_local_arrays(engine, tested):
    for length in engine.lengths:
        x = sample("i32", min(length, 5003))
        assert_like_python(engine, tested, x, np.zeros_like(x))


@kernel
def several_results(x: f32[m, n]):
    totals, marks = np.zeros(m), np.full_like(x, 2.5)
    for i in prange(m):
        for j in range(n):
            totals[i] += x[i, j]
    return totals, marks, np.full(2, 7), x, n


def test_returned_arrays_have_numpys_types_and_outlive_the_call(engine):
    kept = [(x, engine(several_results, x)) for x in (sample("f32", s) for s in engine.shapes)]
    for x, (totals, marks, sevens, same, columns) in kept:
        assert_same(totals, x.sum(1, dtype=np.float64))
        assert_same(marks, np.full_like(x, 2.5))
        assert_same(sevens, np.full(2, 7))
        assert_same(same, x)
        assert columns == x.shape[1]
        assert marks.flags.writeable
        assert np.shares_memory(same, x) or not x.size


@pytest.mark.parametrize("size", [-1, 2**62])
def test_an_impossible_local_array_is_a_fault(engine, size):
    @kernel
    def allocate(size: int):
        return np.zeros(size, f64)

    with pytest.raises(KernelFault) as caught:
        engine(allocate, size)
    assert "-1 bytes" not in str(caught.value)
