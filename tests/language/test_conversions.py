"""Casts, weak numbers, and the types of variables at merges."""

import numpy as np
import pytest

from kernelctl import CompileError, dims, f32, f64, i8, i32, kernel, prange, u8
from kernelctl.errors import KernelWarning
from tests.support.language import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    NUMPY,
    assert_like_python,
    assert_same,
    build,
    edges,
    sample,
)
from tests.support.language_tables import Table

(n,) = dims("n")


@pytest.mark.parametrize("name", [*NUMBERS, "b8"])
def test_casts_wrap_or_saturate(name):
    rule = "saturated" if name in FLOATS else "wrapped"
    casts = [(f"{target}(a)", f"{rule}(a, '{target}')") for target in INTEGERS]
    casts += ["f32(a)", "f64(a)", "bool(a)", "b8(a)", "float(a)", "np.float32(a)"]
    casts += [("np.int16(a)", f"{rule}(a, 'i16')")]
    casts += [("u64(int(a))", "wrapped(a, 'u64')")] * (name not in FLOATS)
    values = edges(name)
    if name in FLOATS:
        limits = [2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)]
        limits = np.array([*limits, *(-limit for limit in limits)], values.dtype)
        values = np.concatenate([values, limits, np.nextafter(limits, 0), limits - 1])
    Table(casts, a=values).check(constants=100)


@pytest.mark.parametrize("target", [*NUMBERS, "b8"])
@pytest.mark.parametrize("source", ["x[i]", "int(x[i])", "float(x[i])"])
def test_a_store_converts_as_numpy_does_or_raises_its_error(engine, source, target):
    store = build(f"def store(x, out):\n for i in prange(len(x)):\n  out[i] = {source}")
    for value in edges("i64"):
        x = np.full(67, 1)
        x[40] = value
        assert_like_python(engine, store, x, np.zeros(67, NUMPY[target]), may_raise=True)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("target", ["i8", "u8", "i32", "u32", "i64", "u64"])
def test_a_stored_float_must_fit(engine, name, target):
    store = build("def store(x, out):\n for i in prange(len(x)):\n  out[i] = x[i]")
    info, out = np.iinfo(NUMPY[target]), np.zeros(1, NUMPY[target])
    ends = np.array([info.min - 1, info.min, info.max, info.max + 1], NUMPY[name])
    for value in (*edges(name), *ends, *np.nextafter(ends, 0)):
        if np.isfinite(value) and info.min <= int(value) <= info.max:
            engine(store, np.array([value]), out)
            assert out[0] == int(value)
        else:
            with pytest.raises(ValueError if np.isnan(value) else OverflowError):
                engine(store, np.array([value]), out)


@pytest.mark.parametrize("name", FLOATS)
def test_rounding_gives_weak_integers(name):
    expressions = [f"{x}(a)" for x in ("int", "round", "math.floor", "math.ceil")]
    expressions.append(("math.trunc(a)", "int(a)"))
    values = np.array(
        [*edges(name), -(2.0**63), np.nextafter(NUMPY[name](2.0**63), 0)], NUMPY[name]
    )
    values = values[(values >= -(2.0**63)) & (values < 2.0**63)]
    Table([*expressions, "round(a) * f32(0.1)"], a=values).check(constants=100)


def test_the_low_bits_of_python_integers_are_exact():
    texts = [f"int(a) {operator} int(b)" for operator in "+-*&|^"] + ["-int(a)", "int(a) ** 3"]
    texts += ["int(a) << int(b & 127)", "int(a) // int(b | 1)", "abs(int(a))"]
    expressions = [(f"i64({text})", f"wrapped({text})") for text in texts]
    expressions += ["int(a) % int(b | 1)", "~int(a)", "int(a) >> int(b & 127)"]
    expressions += ["int(a) < int(b)", "min(int(a), int(b))", "(int(a) < 0) + 1", "~(int(a) < 0)"]
    Table(expressions, a=edges("i64"), b=edges("i64")).check()


def test_python_floats_never_raise():
    operators = ["+", "-", "*", "/", "//", "%"]
    expressions = [(f"float(a) {operator} float(b)", f"a {operator} b") for operator in operators]
    expressions += ["float(a) * f32(3)", "f32(b) < float(a)", "float(a) + i8(3)"]
    Table(expressions, a=edges("f64"), b=edges("f64")).check()


@pytest.mark.parametrize("name", ["i8", "u8", "i32", "u32", "u64"])
def test_weak_operands_adapt_and_compare_exactly(name):
    Table([f"a {x} int(b)" for x in "+-*&"], a=edges(name), b=edges(name)).check()
    expressions = ["a < int(b)", "a == int(b)", "int(b) <= a"]
    expressions += [(f"i64({x}(a, int(b)))", f"wrapped({x}(a, int(b)))") for x in ("min", "max")]
    Table(expressions, a=edges(name), b=edges("i64")).check(constants=40)


@kernel
def weak_sources(x: f32[n], scale: float, shift: int, out: f64[6, n]):
    for i in prange(n):
        out[0, i] = x[i] * scale
        out[1, i] = x[i] / shift
        out[2, i] = x[i] / (i + 3)
        out[3, i] = x[i] / n
        out[4, i] = x[i] * np.sqrt(2.0)
        out[5, i] = x[i] / i32(shift)


def test_arguments_indices_and_dimensions_are_weak(engine):
    for length in engine.lengths[1:]:
        x, out = sample("f32", length), np.zeros((6, length))
        engine(weak_sources, x, 0.1, 7, out)
        narrow = x * 0.1, x / 7, x / np.arange(3, length + 3, dtype=np.float32), x / length
        assert_same(out, np.array([*narrow, x * np.sqrt(2.0), x / np.int32(7)]))


@kernel
def far_indices(start: int, wide: f64[n], narrow: i32[n]):
    for i in prange(start, start + n):
        wide[i - start] = i * 3
        narrow[i - start] = i32((i * i) >> 20)


@pytest.mark.parametrize("start", [0, 46_330, 2**31 - 20, -(2**31) - 20, 2**40])
def test_indices_are_narrowed_only_where_it_is_exact(engine, start):
    wide, narrow, i = np.zeros(70), np.zeros(70, np.int32), np.arange(start, start + 70)
    engine(far_indices, start, wide, narrow)
    assert_same(wide, i * 3.0)
    assert_same(narrow, ((i * i) >> 20).astype(np.int32))


@kernel
def joins(x: f32[n], small: i8[n], out: f64[5, n]):
    for i in prange(n):
        tenth = 0.1
        if x[i] > 0:
            tenth = x[i]
        out[0, i] = tenth
        out[1, i] = x[i] if x[i] > 0 else 0.1
        mixed = small[i]
        if small[i] > 0:
            mixed = u8(200)
        out[2, i] = mixed * mixed
        total = 0.1
        for _ in range(small[i]):
            total += x[i]
        out[3, i] = total
        retyped = small[i]
        retyped = retyped * 0.1
        out[4, i] = retyped


def test_merged_floats_have_the_joined_precision_and_integers_their_own_type(engine):
    for length in engine.lengths:
        x, small = sample("f32", length), sample("i8", length, -100, 3, seed=1)
        out = np.zeros((5, length))
        engine(joins, x, small, out)
        tenth = np.where(x > 0, x, np.float32(0.1))
        square = np.where(small > 0, np.uint8(200 * 200 % 256), small * small)
        total = np.float32(0.1) + x * (small > 0) + x * (small > 1)
        assert_same(out, np.array([tenth, tenth, square, total, small * 0.1]))


@kernel
def two_sums(x: f32[n]):
    narrow, wide = 0, f64(0)
    for i in range(n):
        narrow += x[i]
        wide += x[i]
    return narrow, wide


def test_a_serial_sum_keeps_its_order_and_its_type(engine):
    for length in engine.lengths[1:]:
        x = np.random.default_rng(0).random(length, np.float32)
        assert engine(two_sums, x) == (np.cumsum(x)[-1], np.cumsum(x, dtype=np.float64)[-1])


def test_an_accumulator_that_narrows_wraps_with_a_warning():
    @kernel
    def total(x: u8[n]):
        result = 0
        for i in range(n):
            result += x[i]
        return result

    x = np.full(10, 100, np.uint8)
    with pytest.warns(KernelWarning, match="result"):
        assert total(x) == 1000 % 256
    assert total.reference(x) == 1000 % 256


@pytest.mark.parametrize(
    ("types", "line"),
    [
        (("u8", "u8"), "return a[0] + 256"),
        (("u32", "u8"), "return a[0] * -1"),
        (("f32", "f32"), "return a[0] & b[0]"),
        (("f32", "f32"), "return a[b[0]]"),
    ],
)
def test_what_would_lose_data_is_refused(types, line):
    refused = build("def refused(a: {}[n], b: {}[n]):\n    ".format(*types) + line)
    with pytest.raises(CompileError) as caught:
        refused.compile()
    assert caught.value.line == 2
