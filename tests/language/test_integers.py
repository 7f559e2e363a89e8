"""Python's integers are exact, or fault. The oracle is the undecorated function."""

import itertools
import warnings

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, KernelWarning, f32, f64, i32, kernel, prange, u8
from tests.support.language import assert_like_python, build, cpu_only, in_python

pytestmark = pytest.mark.filterwarnings("ignore::kernelctl.KernelWarning")

MASK = 2**64 - 1
EDGES = (0, 1, -1, 7, -300, 2**31, 2**32 + 5, 2**52 + 12345, 2**62, 2**63 - 1, -(2**63))
BYTES = np.uint8([200, 100, 7, 255, 0, 31])


def function_of(parameters, body):
    return build(f"def tested({parameters}):\n" + "".join(f"    {x}\n" for x in body.split("; ")))


@pytest.mark.parametrize(
    "body",
    [
        "return a if x[0] < a else x[0]",
        "return min(x[0], a), max(a, x[0]), min(x[1], 300, a), max(-1, x[4])",
        "return (x[0] and a), (x[4] or a), (a, x[0])[a & 1]",
        "v = a; if a < 100: v = x[0]; return v, v + v, v // 3, -v",
        "v = x[0]; if a > 5: v = 1000; return v * 2",
        "v = -1; for e in x:;     if e < a: v = e; return v",
        "v = a; for e in x[: a % 3]: v += e; return v",
        "v = a; for i in prange(a % 3): v += x[i]; return v",
        "v = a; for i in prange(a % 3): v = min(v, x[i]); return v, v + 100",
        "v = -0.5; for i in prange(a % 5): v = max(v, x[i]); return v + 1",
        "v = a / 2; for i in prange(a % 3): v = min(v, x[i]); return v + 200",
        "v = x[3]; for i in prange(a % 3): v = max(v, i * 300.0); return v + 1",
        "v = x[0]; for i in prange(a % 5): v = max(v, i32(i) * 90); return v + v",
        "v = x[0]; for i in prange(a % 5): v = min(v, 400 - i * 130); return v + 100",
        "v = a; for i in prange(a % 3): v = max(v, np.uint64(x[i])); return v < 0, v % 7",
        "v = (3 if a & 1 else x[0]) >= 1; v = np.uint64(a & 5) if a & 2 else v; return int(v)",
        "v = x[0] if a & 1 else i32(a); for i in prange(a % 3): v += x[i]; return v + 100",
        "v = x[2] if a & 1 else 0.5; for i in prange(a % 3): v *= i + 4; return v + 250",
        "v = x[0]; for i in prange(a % 3): v += i32(i); return v + 100",
        "v = 1 if a & 1 else x[0]; for i in prange(a % 3): v += 300 - i; return v",
        "for _ in range(2): a += max(1.5, len(x)); return a",
        "v = x[0] if a & 1 else i32(a); for i in prange(a % 3): v += 300 * i; return v",
        "for j in range(2):;     for i in prange(2): a -= 1;     if j: a = i32(j); return a",
        "for e in x:;     if e == 7: break;     a -= e; return 1",
        "u = -7 if a & 1 else x[0]; k = 2 if a & 1 else x[2]; return u << k",
        "return np.clip(x[1], 1 if a & 1 else 2.0, a)",
        "v = 1 if a == 1 else np.int64(3); for i in prange(5): v *= a; return v",
        "return np.clip(x[0], i32(1000), a), np.clip(x[0], a, 0.5), np.clip(x[0], 300.5, a)",
        "a //= 9; for j in range(2):;     for e in x: a -= 2 if e < 256 + j else i32(e); return a",
        "a //= 9; for j in range(2):;     for _ in prange(3): a -= 2 if j<5 else i32(j); return a",
        "return max(np.uint64(7), i32(a) if a & 1 else 0.5)",
        "v = a % 9 - a // 999; for i in range(2): v += 5 if i < 7 else u64(i); return v % 99",
        "return np.clip(x[0] > 0, 100, x[0]) * 3",
        "v = a if a < 999 else i32(a); for i in prange(a % 4): v *= x[i]; return v",
        "return (x[0] > 0 if a & 1 else x[0]) < 2**63",
        "return min(0, min(np.int64(a), 0.5))",
        "v = 0; for i in prange(600): v += 1 if i < a else x[4]; return v if a > 600 else 0",
        "v = 0; for e in x[: a % 3]: v += e; return v - 1",
        "v = 5381; for e in x: v = (v * 33 + u32(e)) ^ 5; return v",
        "v = x[0] if a & 1 else i32(a); return v + v",
        "v = 2 if a & 1 else 0.5; return v * x[0]",
        "v = a > 0 if a & 1 else x[0] > 0; return int(~v)",
        "return np.clip(x[0], min(a, 0), max(a, 255))",
    ],
)
def test_a_merge_changes_neither_value_nor_type(engine, body):
    tested = function_of("x, a", body)
    for a in (*EDGES[:7], 100, 700):
        assert_like_python(engine, tested, BYTES, a, may_raise=True)


def test_an_integer_keeps_its_digits_beside_a_float(engine):
    tested = function_of("x, a", "v = x[0] if x[0] > 0 else a; return v, max(x[0], a), int(v)")
    for a in 2**24 + 1, -(2**40) - 1:
        assert_like_python(engine, tested, np.float32([-1]), a)


@pytest.mark.parametrize(
    "body",
    [
        "v, k = math.inf, -1; for i in range(3):;     if x[i] < v: v, k = x[i], i; return k",
        "u, v = math.inf, -math.inf; for e in x: u, v = min(u, e), max(v, e); return v - u",
        "v = math.inf; for i in prange(3): v = min(v, x[i]); return int(v), i64(v), round(v)",
        "v = math.inf; for e in x: v = min(v, int(e) % 10**9); return v * v % 1000",
        "v = a // 1 if a else math.nan; return v % 10, v > a ^ 1, v == a * 1.0, u8(v)",
        "v = max(a % 10**8, f32(1)); return v % 2, v * v % 7",
        "v = 2**62 + 3 if a & 1 else 0.5; return int(v), v > 2.0**62",
        "v = 2**24 + 1; for e in x[:0]: v += f32(e); return v",
        "v = x[0] if a else 0.5; x[1] = v; return int(v) - 1",
        "return a == float(a), a < float(a), float(a) <= a, 2.0**63 > a, a >= 2.0**53",
        "h = a % 2**64; return h == float(h), h < float(h), h < 2.0**64, -h > -float(h)",
    ],
)
def test_a_long_integer_stays_exact_among_floats(engine, body):
    tested = function_of("x, a", body)
    stamps = 1_700_000_000_123_456_789 + np.int64([2, 0, 1])
    for a in (2**53 + 1, 10**18 + 20_000_001, 2**63 - 1, -(2**63), -(2**62) - 1, -1):
        assert_like_python(engine, tested, stamps, a)


@pytest.mark.parametrize("value", [1e300, 1e-60, 0.1])
def test_a_python_float_is_returned_whole_beside_an_f32(engine, value):
    tested = function_of("x, v", "if v > 0: return v; return x[0]")
    assert_like_python(engine, tested, np.float32([0.1]), value)


def test_a_reduction_checks_a_vast_start():
    with pytest.raises(OverflowError):
        function_of("a", "v = 3 << 64; for i in prange(a): v ^= 1; return v")(1)


def test_a_stored_minimum_wraps_only_numpys_integers(engine):
    tested = function_of("out, x, a", "out[0] = min(out[0], min(x[0], a))")
    for a in (0, -5):
        assert_like_python(engine, tested, BYTES.copy(), np.int64([-2]), a, may_raise=True)


@pytest.mark.parametrize("seed", [1, 2**63 + 1])
def test_a_seed_may_grow_past_the_sign_bit(engine, seed):
    tested = function_of("h, n", "for _ in range(n): h ^= h << 13 & 2**64 - 1; return h")
    assert_like_python(engine, tested, seed, 45)
    assert_like_python(engine, function_of("h, n", "return h - n"), seed + 50, 45)


def test_zero_has_no_negative_power(engine):
    assert_like_python(engine, function_of("a, b", "return a**b"), 0, -1, may_raise=True)


def test_an_update_checks_a_term_that_may_be_pythons(engine):
    tested = function_of("out, x, a", "out[0] += max(a, x[0])")
    for a in (3, 1000):
        assert_like_python(engine, tested, BYTES.copy(), np.uint32([1000]), a, may_raise=True)


def test_an_integer_that_no_float_equals_is_not_returned_as_one():
    tested = function_of("x, a", "if x[0] > 0: return x[0]; return a")
    assert tested(np.zeros(1), 2**60) == 2**60
    with pytest.raises(OverflowError):
        tested(np.zeros(1), 2**60 + 1)


@pytest.mark.parametrize(
    "body",
    [
        "x[0] = a",
        "x[1:] = a",
        "x.fill(a)",
        "x[np.arange(2)] = a",
        "x[0] += a",
        "x += a",
        "x[0] = max(x[0], a)",
        "for i in prange(len(x)): x[i] = x[i] * a",
        "for i in prange(300): x[i % 6] ^= min(i, a)",
        "x[:] = np.full(6, a, x.dtype)",
        "x[:2] = np.array([1, a], x.dtype)",
        "x[:] = np.minimum(x, a)",
        "x[:] = np.clip(x, a, 2**40)",
        "x[:] = x.clip(max=a)",
        "x[:] = np.clip(x, a, None)",
        "x[:0] * a",
    ],
)
def test_a_python_integer_must_fit_its_operand_or_its_array(engine, body):
    if np.__version__ < "2.1" and "clip" in body:
        pytest.skip("NumPy 2.0 refuses any bound that does not fit")
    tested = function_of("x, a", body)
    for a in 0, 255, 256, -1:
        assert_like_python(engine, tested, BYTES.copy(), a, may_raise=True)


@pytest.mark.parametrize(
    "text",
    [
        *("a + b", "a - b", "a * b", "-a", "abs(a)", "a // (b or 1)", "a * 3", "a ** 3", "a << 20"),
        *(
            "a << (b % 70)",
            "a ** (b % 70)",
            "(b % 5) ** (a % 70)",
            "round(a, -1)",
            "math.lcm(a, b)",
        ),
        *("math.gcd(a, b)", "math.factorial(a % 25)", "math.perm(a % 99, b % 17)"),
        *("math.comb(abs(a >> 1), b % 4)", "math.comb(60 + a % 11, 28 + b % 7)"),
    ],
)
def test_arithmetic_is_exact_or_an_overflow_error(text):
    tested = function_of("a, b", f"return {text}")
    for pair in itertools.product(EDGES, repeat=2):
        expected = in_python(tested, *pair)
        if -(2**63) <= expected < 2**63:
            assert tested(*pair) == expected, pair
        else:
            with pytest.raises(OverflowError):
                tested(*pair)


@pytest.mark.parametrize(
    "body",
    [
        "return a * b % (2**61 - 1), (a * b + a) % -1000, a * a * b % (2**64 - 59)",
        "t = a * b; t -= 5; return t % (b or 3), (a << 70) % 999, a**5 % 10**18",
        "return pow(a, b & 255, 2**64 - 59), pow(a * b & 2**64 - 1, 3, b or 1), 3 ** (b & 511) % 7",
        "h = a; for i in range(b & 3): h = pow(h, i + 2, 2**64 - 59); return h % 2**64",
        "return pow(a, b & 255, 2**64), pow(a * b + 1, 5, 1009), pow(a, 3) % 2**32",
        "h = a % 99; for _ in range(b & 7): h ^= h << 33 & 2**64 - 1; return h",
        "return a * b & (1 << 64 - (a & 3)) - 1, a * 7 & 2 ** (b % 65) - 1",
        "return (a + b) % (10**9 + 7), (a - b) % (2**63 - 25)",
        "i, g = a & 7, b & 7; return ((i << g) | 1) - 400, ~((i << g) | g), -i | 1 << g",
        "h = a % 2**64; return math.gcd(h, b), math.gcd(h, u64(b)), math.isqrt(h), (a + b) % 7",
        "return a * b & 0xFFFF, a * b % 2**40, u32(a * b - 1), (a * (2**64 - 59) >> 32) & 255",
        "size = (b & 7) + 1; return (a * 73856093 ^ b * 19349663) & (2**size - 1)",
        "h = a & 2**64 - 1; return h, h >> 1, h // 3, h % (b or 1), h > b, h == a, h / 2**64",
        "h = a % 2**64; return h - 2**64 if h >= 2**63 else h, max(h, b), min(h, b) // 2",
        "h = (a & 0xFFFFFFFF) << 32 | b & 0xFFFFFFFF; return h, u64(1) | 1 << (b & 63)",
        "h = 7; for _ in range(40): h = h * 31 + a; return h & 0xFFFFFFFF",
        "h = 0; for i in prange(70): h ^= (a + i) * b & 2**64 - 1; return h",
        "h = 0; for i in prange(70): h += a * i; return h % 2**64",
    ],
)
def test_masks_and_remainders_are_exact(engine, body):
    tested = function_of("a, b", body)
    for pair in itertools.product(EDGES, repeat=2):
        assert_like_python(engine, tested, *pair)


@kernel
def fnv(data):
    state = 0xCBF29CE484222325
    for byte in data:
        state ^= int(byte)
        state *= 0x100000001B3
        state &= MASK
    return state


def mixed(z):
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
    return z ^ (z >> 31)


@kernel
def splitmix(state, words, reals):
    for i in range(len(words)):
        state = (state + 0x9E3779B97F4A7C15) & MASK
        words[i] = mixed(state)
        reals[i] = (mixed(state) >> 11) / 2**53
    return state


@kernel
def modular_power(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


def test_textbook_hashes_and_generators_run_as_written(engine):
    assert engine(fnv, np.frombuffer(b"foobar", np.uint8)) == 0x85944171F73967E8
    for seed in 0, -5, 2**63 + 11:
        assert_like_python(engine, splitmix, seed, np.zeros(9, np.uint64), np.zeros(9))
    for modulus in 10**9 + 7, 2**61 - 1, 2**63 - 25, 2**64 - 59:
        assert engine(modular_power, 3**39, 10**18, modulus) == pow(3**39, 10**18, modulus)


@pytest.mark.parametrize("loop", ["range", "prange"])
@pytest.mark.parametrize("step", ["+= int(x[i])", "-= i * int(x[0])", "*= int(x[i]) % 3 + 2"])
def test_a_total_that_leaves_64_bits_faults(loop, step):
    tested = function_of("x, a", f"total = a; for i in {loop}(len(x)): total {step}; return total")
    for length, size, start in itertools.product((0, 30, 70, 40_000), (1, 2**55), (1, 2**63 - 1)):
        x = np.full(length, size)
        if length > 70 and "*=" in step:
            continue
        if -(2**63) <= (expected := in_python(tested, x, start)) < 2**63:
            assert tested(x, start) == expected
        else:
            with pytest.raises(OverflowError):
                tested(x, start)


def test_a_widening_update_is_checked_and_loses_nothing(engine):
    tested = function_of("x, bins", "for i in prange(len(x)): bins[x[i] & 1] += x[i]")
    for size in 3, 2**20:
        assert_like_python(
            engine, tested, np.full(5000, size), np.zeros(2, np.int32), may_raise=True
        )


@pytest.mark.parametrize("function", ["int", "round", "math.floor", "math.ceil", "math.trunc"])
def test_no_integer_stands_for_nan_or_a_huge_float(function):
    tested = function_of("x, out", f"for i in prange(len(x)): out[i] = {function}(x[i]) & 1")
    for value, error in (np.nan, ValueError), (-np.inf, OverflowError), (2.0**63, OverflowError):
        x = np.ones(70, np.float32)
        x[50] = value
        with pytest.raises(error, match=f"cannot convert {value:.9g}".replace("+", ".")):
            tested(x, np.zeros(70, np.int8))


def test_without_checks_integers_wrap_and_remainders_stay_exact():
    tested = function_of("a, b", "return a * b, a * b % 1001").with_settings(checked=False)
    assert tested(2**62 + 1, 4) == (4, (2**64 + 4) % 1001)


@cpu_only
@pytest.mark.parametrize(
    "loop", ["range(a, b)", "prange(a, b)", "range(b, a, -2)", "range(a, b, -a)"]
)
def test_a_range_too_long_to_count_faults(loop):
    tested = function_of("a, b", f"total = 0; for _ in {loop}: total += 1; return total")
    assert tested(-5, 9) == in_python(tested, -5, 9)
    with pytest.raises(OverflowError, match="too long"):
        tested(-5, 2**63 - 1)


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        *((x, True) for x in ("(p + q) / 2", "(p + q) // 2", "(p * 3) >> 1", "int(p - q)")),
        *((x, True) for x in ("(p + q) * 0.5", "i32(1) + p * q", "math.sqrt(p * p)")),
        *((x, True) for x in ("(p - q) ** 2 * 0.5", "-p / 2", "(p + q) % 7", "min(p + q, 9) / 2")),
        *((x, True) for x in ("(p + q if p else q) / 2", "abs(i8(p) - i8(q)) / 2")),
        *((x, False) for x in ("p + q", "u8(p + q) / 2", "(int(p) + int(q)) / 2", "(p + q) & 15")),
        *((x, False) for x in ("(p // 2 + q // 2) / 3", "((x + x) / 2)[0]", "(i32(p) + q) / 2")),
    ],
)
def test_narrow_arithmetic_warns_if_it_may_overflow_before_widening(text, warns):
    tested = function_of("x", f"p, q = x[0], x[1]; return {text}")
    with warnings.catch_warnings(record=True, action="always") as caught:
        tested(BYTES)
    assert [x.category for x in caught] == [KernelWarning] * warns


@kernel
def declared(x):
    wide: f64 = 0
    hinted: float = 0.0
    count: i32
    count = 0
    parallel: np.float64 = 0.0
    for value in x:
        wide += value
        hinted += value
        count = count + 1.5
    for i in prange(len(x)):
        parallel += x[i]
    return wide, hinted, count, parallel


def test_an_annotation_gives_a_variable_its_type_and_a_hint_does_not(engine):
    results = engine(declared, np.float32([2**24, 1, 1]))
    assert results == (2**24 + 2, 2**24, 3, 2**24 + 2)
    assert [type(x) for x in results] == [np.float64, np.float32, np.int32, np.float64]


def test_a_declared_type_converts_as_a_store_does(engine):
    @kernel
    def narrowed(a, b) -> u8:
        first: u8 = a
        return int(first) + b

    assert engine(narrowed, 200, 55) == 255
    for pair in (256, 0), (200, 56):
        with pytest.raises(KernelFault) as caught:
            engine(narrowed, *pair)
        assert isinstance(caught.value, OverflowError)


def test_two_declarations_must_agree():
    @kernel
    def twice(a):
        value: f32 = a
        value: f64 = value
        return value

    with pytest.raises(CompileError, match="both f32 and f64"):
        twice(1.0)


def test_a_name_has_no_meaning():
    x = np.random.default_rng(0).random(5000)
    body = "{0} = 0.0; for i in prange(len(x)): {0} += x[i]; return {0}"
    assert function_of("x", body.format("_sum"))(x) == function_of("x", body.format("total"))(x)


@pytest.mark.parametrize("body", ["out[0] = min(out[0], -a & M)", "return max(out[0], -a & M)"])
def test_an_extreme_of_a_boolean_and_a_long_integer_overflows(engine, body):
    tested = function_of("out, a", body.replace("M", "2**64 - 1"))
    for a in (7, -1):
        assert_like_python(engine, tested, np.array([False]), a, may_raise=True)


@pytest.mark.parametrize("operator", "+*")
def test_a_reduction_of_integers_stays_whole_where_its_start_is(engine, operator):
    body = f"u = 0.5 if a < 0 else a; for i in prange(2): u {operator}= b; return x[0] + u"
    tested = function_of("x, a, b", body)
    for a, b in (-1, 300), (3, 2), (3, 30_000):
        assert_like_python(engine, tested, np.int16([-14]), a, b, may_raise=True)


def test_a_carried_integer_beside_floats_is_checked_inside_its_loop(engine):
    body = "u = 3; for i in range(len(x)):;     for j in range(i): a += h"
    tested = function_of("x, a, b, h", f"{body};     u, a = u // (b if i <= b else h), u; return u")
    assert_like_python(engine, tested, BYTES, 1, 2, 3.0)


@pytest.mark.parametrize("body", ["min(i16(a), u16(b)) * -2", "max(i8(a), u8(b)) + 200"])
def test_a_constant_that_fits_one_of_two_types_faults_only_for_the_other(engine, body):
    tested = function_of("a, b", f"return {body}")
    for pair in (1, 2), (2, 1):
        assert_like_python(engine, tested, *pair, may_raise=True)


def test_a_constant_that_fits_neither_of_two_types_is_refused():
    with pytest.raises(CompileError, match="does not fit"):
        function_of("a, b", "return min(i16(a), u16(b)) * 70000")(1, 2)


@pytest.mark.parametrize("loop", ["range", "prange"])
def test_a_sum_may_subtract_the_least_integer(engine, loop):
    tested = function_of("x, a", f"for i in {loop}(len(x)): a -= int(x[i]); return a")
    assert_like_python(engine, tested, np.int64([-(2**63), 2**63 - 1, 5] * 30), -190)
    with pytest.raises(OverflowError):
        tested(np.int64([-(2**63)]), 0)
