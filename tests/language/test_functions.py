"""Helpers, called kernels, constants, and the forms of a signature."""

import numpy as np
import pytest

import kernelctl
from kernelctl import Const, KernelFault, dims, f32, f64, i32, i64, kernel, prange, u8
from tests.support.language import NUMPY, assert_like_python, assert_same, build, sample

m, n = dims("m", "n")

OFFSET = 3
STEPS = (1, 10, 100)
PRIMES = np.array([2, 3, 5, 7], np.int32)


def clamp(value, low=-10, *, high=10):
    if value < low:
        return value * 0 + low
    return value if value <= high else value * 0 + high


def lowest_set_bit(value):
    for bit in range(6):
        if value >> bit & 1:
            return bit, True
    return -1, False


def bump(array, index):
    array[index] += 1
    return array[index]


def longer(first, second):
    return first if len(first) >= len(second) else second


@kernel
def helpers_with_exits(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        bit, found = lowest_set_bit(x[i])
        out[i] = clamp(x[i]) + clamp(high=20, value=x[i], low=0) + (bit if found else 100)


@kernel
def order_of_effects(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        before = out[i] + bump(out, i) * out[i]
        if x[i] > 0 and bump(out, i) > 0:
            before += 1
        out[i] += bump(out, i) + before


@kernel
def arrays_through_helpers(x: i32[n], out: i32[n]):
    chosen = longer(out, x)
    for i in prange(len(x)):
        chosen[i] = x[i]


@kernel
def constants(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        out[i] = PRIMES[x[i] % 4] * STEPS[i % 3] + STEPS[-1] + OFFSET + len(STEPS)


@pytest.mark.parametrize(
    "tested",
    [helpers_with_exits, order_of_effects, arrays_through_helpers, constants],
    ids=lambda tested: tested.name,
)
def test_helpers_and_constants(engine, tested):
    for length in engine.lengths:
        x = sample("i32", min(length, 5003))
        assert_like_python(engine, tested, x, sample("i32", len(x), seed=1))


def tenth_if_negative(value):
    if value < 0:
        return 0.1
    return value


@kernel
def one_helper_at_two_types(x: f32[n], out: f64[2, n]):
    for i in prange(n):
        out[0, i] = tenth_if_negative(x[i])
        out[1, i] = tenth_if_negative(f64(x[i]))


def test_a_helper_is_typed_at_each_call(engine):
    x, out = sample("f32", 33), np.zeros((2, 33))
    engine(one_helper_at_two_types, x, out)
    assert_same(out, np.array([np.where(x < 0, 0.1, v) for v in (x, x.astype(np.float64))]))


@kernel
def scaled_total(row: f32[m + 1], scale: i32) -> i32:
    total = 0.5
    for j in prange(m):
        total += row[j]
    return total * scale


@kernel
def calls_a_kernel(x: f32[m, n], out: f64[m]):
    for i in prange(m):
        out[i] = scaled_total(x[i], 3)


def test_a_called_kernel_binds_its_own_dimensions_and_casts(engine):
    for shape in (1, 1), (9, 17), (33, 8):
        x, out = sample("f32", shape), np.zeros(shape[0])
        engine(calls_a_kernel, x, out)
        assert_same(out, np.trunc((x[:, :-1].sum(1, dtype=np.float64) + 0.5) * 3))


def test_a_called_kernel_checks_its_extents(engine):
    with pytest.raises(KernelFault, match="row"):
        engine(calls_a_kernel, np.zeros((1, 0), np.float32), np.zeros(1))


def test_a_called_kernel_binds_keywords_defaults_and_constants(engine):
    @kernel
    def caller(x: i32[n], out: i32[n], scale: Const[f32] = 0.1):
        window(x, out, negate=True)
        return scale * x[0]

    x, out = sample("i32", 35), np.zeros(35, np.int32)
    assert engine(caller, x, out) == np.float32(0.1) * x[0]
    assert_same(out[:-2], -(x[:-2] + x[1:-1] + x[2:]))


def test_an_item_of_a_result_is_as_wide_as_a_result_by_itself(engine):
    first = build("""
        def pair(x, a):
            return (a * int(x[0]) if a < 0 else x[0] - a), a * 2**62
        def first(x, a):
            return pair(x, a)[0] > 5
    """)
    assert engine(first, np.array([5], np.uint64), 31)


def test_a_closure_value_is_read_at_each_call(engine):
    factor = 2

    @kernel
    def scale(x: i64):
        return x * factor

    assert engine(scale, 5) == 10
    factor = 3
    assert engine(scale, 5) == 15


@kernel
def window(x: i32[n], out: i32[n], width: Const[int] = 3, *, negate: Const[bool] = False, bias=0):
    for i in prange(len(x) - width + 1):
        total = i32(bias)
        for j in range(width):
            total += x[i + j]
        out[i] = -total if negate else total


@pytest.mark.parametrize("options", [{}, {"width": 1}, {"width": 8, "negate": True}, {"bias": 5}])
def test_const_parameters_defaults_and_keywords(engine, options):
    x = sample("i32", 67)
    actual, expected = np.zeros((2, 67), np.int32)
    engine(window, out=actual, x=x, **options)
    window.__wrapped__(x, expected, **options)
    assert_same(actual, expected)


@kernel
def unannotated(x, scale):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        out[i] = x[i] * scale + 1
    return out


@pytest.mark.parametrize(("name", "scale"), [("u8", 9), ("f32", 0.1), ("f32", np.float64(0.1))])
def test_an_unannotated_kernel_follows_its_arguments(engine, name, scale):
    x = sample(name, 67)
    assert_same(engine(unannotated, x, scale), (x * scale + 1).astype(NUMPY[name]))


def test_scalar_arguments_and_results_take_their_declared_types(engine):
    @kernel
    def declared(narrow: f32, byte: u8, flag: bool) -> tuple[f64, u8, i32]:
        return narrow, byte + 200, 2.9 if flag else -2.9

    assert engine(declared, 0.1, 100, False) == (float(np.float32(0.1)), 44, -2)


def test_toml_means_the_same(engine, tmp_path):
    (tmp_path / "shifted.toml").write_text('''
        returns = "f32"
        helpers = """
        def shift(value):
            return value + SHIFT
        """
        body = """
        total = 0
        for i in prange(n):
            out[i] = math.sqrt(shift(np.abs(x[i + 1])))
            total += x[i] * SHIFT
        return total
        """
        [args]
        x = "f32[n + 1]"
        out = "f32[n]"
        [constants]
        SHIFT = 2
    ''')
    shifted = kernelctl.load(str(tmp_path / "shifted.toml"))
    for shift, options in (2, {}), (5, {"SHIFT": 5}):
        x, out = sample("f32", 34), np.zeros(33, np.float32)
        assert engine(shifted, x, out, **options) == x[:-1].sum() * shift
        assert_same(out, np.sqrt(np.abs(x[1:]) + shift))


def test_a_helper_gathers_its_other_arguments_in_a_tuple(engine):
    gathering = build("""
        def weighted(scale, *terms, offset=0):
            total = offset
            for term in terms:
                total += scale * term
            return total, len(terms)
        def forwarded(*values):
            return weighted(*values, offset=1)
        def gathering(x: f64[n]):
            return weighted(2) + weighted(2, x[0], x[1]) + forwarded(3, *(x[0], x[1], x[2]))
    """)
    assert_like_python(engine, gathering, np.array([1.5, 2.5, 4.0]))
