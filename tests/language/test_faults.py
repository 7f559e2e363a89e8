"""Faults come from any lane of any thread, and never from work that Python would skip."""

import re

import numpy as np
import pytest

from kernelctl import KernelFault, dims, f32, i32, i64, kernel, prange
from tests.support.language import NUMPY, assert_like_python, assert_same, build, line_of, sample
from tests.support.language_memory import guarded

m, n = dims("m", "n")


def numbers_in(fault):
    return [int(number) for number in re.findall(r"(?<![\w.])-?\d+", fault.message)]


def places(length):
    return sorted({0, length // 2, length - 1} if length else ())


@kernel
def gather_and_scatter(sources: i64[n], targets: i64[n], table: f32[m], out: f32[n]):
    for i in prange(n):
        value = table[sources[i]]
        out[targets[i]] = value


@pytest.mark.parametrize("bad", [10, -11, 2**32, 2**63 - 1, -(2**63)])
def test_a_read_out_of_range_gives_the_line_array_index_and_extent(engine, bad):
    table = guarded(sample("f32", 10))
    for length in engine.lengths:
        for place in places(length):
            sources, out = sample("i64", length, -10, 10), np.zeros(length, np.float32)
            sources[place] = bad
            with pytest.raises(KernelFault, match="table") as caught:
                engine(gather_and_scatter, sources, np.arange(length), table, out)
            assert caught.value.line == line_of(gather_and_scatter, "table[sources")
            assert {bad, 10} <= set(numbers_in(caught.value))


def test_a_write_out_of_range_faults_and_the_next_call_works(engine):
    table = sample("f32", 10)
    for length in engine.lengths[1:]:
        sources, targets = sample("i64", length, -10, 10), np.arange(length)
        out = guarded(np.zeros(length, np.float32))
        with pytest.raises(KernelFault, match="out") as caught:
            engine(gather_and_scatter, sources, targets + 1, table, out)
        assert caught.value.line == line_of(gather_and_scatter, "out[targets")
        engine(gather_and_scatter, sources, targets - length, table, out)
        assert_same(out, table[sources])


@pytest.mark.parametrize(
    "index",
    ["i + 1", "n - i", "-2 - i", "i - n - 1", "2 * i + 1", "min(i + 1, n)", "i32(i) + 1", "n"],
)
def test_an_index_one_past_an_end_faults(engine, index):
    miss = build(f"""
        def miss(x: f32[n], out: f32[n]):
            for i in prange(n):
                out[i] = x[{index}]
    """)
    engine(miss, *np.zeros((2, 0), np.float32))
    for length in engine.lengths[1:]:
        with pytest.raises(KernelFault) as caught:
            engine(miss, guarded(sample("f32", length)), np.zeros(length, np.float32))
        assert caught.value.line == 3


def test_each_axis_is_checked_alone(engine):
    @kernel
    def into_the_next_row(x: f32[m, n], out: f32[m, n]):
        for i in prange(m - 1):
            for j in prange(n):
                out[i, j] = x[i, j + 1]

    with pytest.raises(KernelFault) as caught:
        engine(into_the_next_row, *np.zeros((2, 5, 37), np.float32))
    assert numbers_in(caught.value).count(37) == 2


@pytest.mark.parametrize(("name", "bad"), [("u64", 2**64 - 1), ("u32", 2**32 - 1), ("u8", 255)])
def test_a_large_unsigned_index_is_not_negative(engine, name, bad):
    read = build(f"def read(x: f32[m, n], i: {name}):\n    return x[0, i]")
    with pytest.raises(KernelFault) as caught:
        engine(read, np.zeros((3, 3), np.float32), NUMPY[name](bad))
    assert bad in numbers_in(caught.value)


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("out[i] = 7 // x[i]", "zero"),
        ("out[i] = i % int(x[i])", "zero"),
        ("unused = 7 // x[i]", "zero"),
        ("unused = out[n * (x[i] == 0)]", "out"),
        ("out[i] = 2 ** (x[i] - 1)", "negative"),
        ("if not x[i]: out[i] = 2 ** (i - n)", "negative"),
        ("assert x[i] > 0", "assert"),
        ("assert x[i], 'a {zero} is 100% wrong'", "a {zero} is 100% wrong"),
        ("if not x[i]: raise ValueError('no zeros')", "ValueError: no zeros"),
        ("for j in range(0, 3, x[i]): out[i] += j", "step"),
    ],
)
def test_other_faults(engine, statement, text):
    failing = build(f"""
        def failing(x: i32[n], out: i32[n]):
            for i in prange(n):
                {statement}
    """)
    for length in engine.lengths:
        x, out = sample("i32", length, 1, 9), np.zeros(length, np.int32)
        engine(failing, x, out)
        for place in places(length):
            with pytest.raises(KernelFault, match=re.escape(text)) as caught:
                engine(failing, np.where(np.arange(length) == place, 0, x), out)
            assert caught.value.line == 3


def test_a_message_may_be_a_constant(engine):
    message = "too short"

    @kernel
    def refuse(x: f32[n]):
        if n < 2:
            raise ValueError(message)

    with pytest.raises(KernelFault, match="ValueError: too short"):
        engine(refuse, np.zeros(1, np.float32))


def test_the_variable_of_an_empty_loop(engine):
    @kernel
    def last(x: f32[n]):
        for i in range(n):
            x[i] = 0
        return i

    assert engine(last, np.zeros(3, np.float32)) == 2
    with pytest.raises(KernelFault, match="'i'") as caught:
        engine(last, np.zeros(0, np.float32))
    assert caught.value.line == line_of(last, "return i")


def test_of_two_faults_a_real_one_is_reported(engine):
    @kernel
    def in_order(x: i32[n], y: i32[n], out: i32[n]):
        for i in range(n):
            a = 1 // x[i]
            out[i] = a + 1 // y[i]

    x, y = np.ones((2, 100), np.int32)
    x[41] = y[40] = 0
    with pytest.raises(KernelFault, match="zero") as caught:
        engine(in_order, x, y, np.zeros_like(x))
    # Independent iterations run side by side, so compiled code may meet the later fault first.
    first = line_of(in_order, "// y[i]")
    assert caught.value.line in ((first, first - 1) if engine.compiled else (first,))


def test_a_fault_in_a_helper_names_the_helpers_line(engine):
    outer = build("""
        def inner(row, j):
            return row[j]
        def outer(x: f32[n]):
            return inner(x, n)
    """)
    with pytest.raises(KernelFault) as caught:
        engine(outer, np.zeros(3, np.float32))
    assert caught.value.line == 2


@kernel
def skipped_by_conditions(x: i32[n], nothing: i32[m], zero: int, out: i32[n]):
    size = len(x)
    for i in prange(size):
        total = x[i + 1] if i + 1 < size else i32(0)
        if i + 5 < size and x[i + 5] > 0:
            total += 1
        if x[i] == 0 or 100 // x[i] > 3:
            total += 2
        if 0 <= x[i] < size > x[x[i]]:
            total += 4
        if x[i] > 1000:
            total += nothing[0] + size // zero
            nothing[zero] = 1
        for _ in range(zero):
            total += nothing[i]
        out[i] = total


@kernel
def skipped_by_exits(x: i32[n], nothing: i32[m], zero: int, out: i32[n]):
    size = len(x)
    for i in prange(size):
        for j in range(i, i + 4):
            if j >= size:
                break
            out[i] += x[j]
        j = i
        while j < size and x[j] > 0:
            j += 1
        out[i] += j
        if x[i] < 1000:
            continue
        out[i] = nothing[size // zero]
    for i in range(size + 100):
        if i == size:
            return
        out[i] += x[i]


@pytest.mark.parametrize(
    "tested", [skipped_by_conditions, skipped_by_exits], ids=lambda tested: tested.name
)
@pytest.mark.parametrize("checked", [True, False])
def test_skipped_accesses_never_fault(engine, tested, checked):
    tested, nothing = tested.with_settings(checked=checked), guarded(np.zeros(0, np.int32))
    for length in engine.lengths:
        x = guarded(sample("i32", min(length, 5003)))
        assert_like_python(engine, tested, x, nothing, 0, guarded(np.zeros_like(x)))


def test_unchecked_drops_range_checks_and_nothing_else(engine):
    @kernel(checked=False)
    def unchecked(x: i32[n], out: i32[n]):
        for i in prange(n):
            out[i] = 100 // x[i - 1]

    x, out = sample("i32", 33, 1, 9), np.zeros(33, np.int32)
    engine(unchecked, x, out)
    assert_same(out, 100 // np.roll(x, 1))
    with pytest.raises(KernelFault):
        engine(unchecked, x * 0, out)
