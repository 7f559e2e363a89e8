"""The functions that have one right answer, bit for bit."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from mpmath import mp

from tests.support.maths import OLD_TARGETS, TYPES, evaluate
from tests.support.maths_inputs import any_bits, sample, special_values, with_neighbours

TARGETS = ["cpu", *OLD_TARGETS[:1]]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same_bits(function, operands, expected, target, fast_math=False):
    results = evaluate(function, operands, target, fast_math)
    expected = np.asarray(expected).astype(results.dtype)
    same = (results == expected) & (np.signbit(results) == np.signbit(expected))
    wrong = np.flatnonzero(~same & ~(np.isnan(results) & np.isnan(expected)))
    assert not [([x[i] for x in operands], results[i], expected[i]) for i in wrong[:3]]


def remainder_or_nan(x, y):
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def modulo(x, y):
    return x % y


def floor_divide(x, y):
    return x // y


def division_operands(dtype):
    """With quotients at and beside whole numbers and halves, of every length."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    y = np.concatenate([any_bits(rng, 3000, dtype), rng.integers(1, 99, 3000).astype(dtype)])
    y[:500] = rng.integers(1, 2**20, 500) * info.smallest_subnormal
    x = (y * (np.rint(np.exp2(rng.uniform(0, info.nmant + 4, len(y)))) / 2)).astype(dtype)
    dividends, divisors = sample("fmod", 2, dtype, 10_000)
    beside = [np.nextafter(x, dtype(0)), x, np.nextafter(x, dtype(np.inf))]
    return np.concatenate([dividends, *beside]), np.concatenate([divisors, y, y, y])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (np.fmod, np.fmod),
        (modulo, np.remainder),
        (floor_divide, np.floor_divide),
        (math.remainder, np.vectorize(remainder_or_nan)),
    ],
)
def test_division_is_exact(function, expected, dtype, target):
    operands = division_operands(dtype)
    assert_same_bits(function, operands, expected(*operands), target)


@pytest.mark.parametrize("dtype", TYPES)
def test_fast_math_leaves_remainders_exact(dtype):
    operands = division_operands(dtype)
    assert_same_bits(np.fmod, operands, np.fmod(*operands), "cpu", fast_math=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("function", [np.floor, np.ceil, np.trunc, np.rint])
def test_rounding(function, dtype, target):
    halves = [*np.arange(0.5, 5, 0.5), *(2.0 ** np.arange(21, 55))]
    x = np.concatenate([*sample("rint", 1, dtype, 2000), with_neighbours(halves, dtype)])
    assert_same_bits(function, [x], function(x), target)


def mantissa(x):
    return math.frexp(x)[0]


def exponent(x):
    return math.frexp(x)[1]


def ldexp(x, count):
    return math.ldexp(x, int(count))


@pytest.mark.parametrize("dtype", TYPES)
def test_frexp_and_ldexp(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    (x,) = sample("frexp", 1, dtype, 20_000)
    assert_same_bits(mantissa, [x], np.frexp(x)[0], "cpu")
    assert_same_bits(exponent, [x], np.frexp(x)[1], "cpu")
    anywhere = rng.integers(-3 * info.maxexp, 3 * info.maxexp, len(x))
    subnormal = info.minexp - np.frexp(x)[1] - rng.integers(-2, info.nmant + 3, len(x))
    for count in anywhere, subnormal, anywhere * 2**18:
        assert_same_bits(ldexp, [x, count.astype(dtype)], np.ldexp(x, count), "cpu")


@pytest.mark.parametrize("dtype", TYPES)
def test_nextafter_and_ulp(dtype):
    x, y = sample("nextafter", 2, dtype, 2000)
    assert_same_bits(np.nextafter, [x, y], np.nextafter(x, y), "cpu")
    below_greatest = np.nextafter(np.finfo(dtype).max, dtype(0))
    spacing = np.spacing(np.minimum(np.abs(x), below_greatest))
    assert_same_bits(math.ulp, [x], np.where(np.isinf(x), np.inf, spacing), "cpu")


def rounded_fma(a, b, c, info):
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    leading = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    unit = max(leading, info.minexp) - info.nmant
    size = float(mp.ldexp(round(abs(exact) / Fraction(2) ** unit), unit))
    return -size if exact < 0 else size


def fma_operands(dtype):
    """With sums that cancel, and products that are ties, at every magnitude."""
    rng, info, count = np.random.default_rng(0), np.finfo(dtype), 1500
    specials = special_values(dtype)[[0, 1, 2, 4, 6, 7, 8, 12, 14, 15, 18, 21, 22]]
    triples = [np.array(list(itertools.product(specials, repeat=3))).T]
    triples.append([any_bits(rng, count, dtype) for _ in range(3)])
    for low, high in (-30, 30), (info.minexp - info.nmant - 2, info.minexp + 3):
        short = rng.integers(1, 2 ** (info.nmant // 2 + 2), (2, count)) | 1
        for a, b in np.frexp(short)[0], rng.uniform(0.5, 1, (2, count)):
            power = rng.integers(low, high, count)
            a, b = np.ldexp(a, power // 2).astype(dtype), np.ldexp(b, -(-power // 2)).astype(dtype)
            scales = np.exp2(rng.integers(-130, 70, count)) * rng.choice([-1, 1], count)
            triples += [(a, b, -a * b), (a, b, a * b * scales)]
    sides = zip(*triples, strict=True)
    return [np.concatenate([part.astype(dtype) for part in side]) for side in sides]


@pytest.mark.parametrize("dtype", TYPES)
def test_fma_rounds_once_on_every_machine(dtype):
    operands = fma_operands(dtype)
    triples = zip(*(x.tolist() for x in operands), strict=True)
    expected = [rounded_fma(*triple, np.finfo(dtype)) for triple in triples]
    for target in TARGETS:
        assert_same_bits(fma, operands, expected, target)


def fma(a, b, c):
    return math.fma(a, b, c)


def assert_wrapped(function, cases, expected=None, dtype=np.int64):
    operands = [np.array(side, dtype) for side in zip(*cases, strict=True)]
    wrapped = np.array([(expected or function)(*case) % 2**64 for case in cases], np.uint64)
    np.testing.assert_array_equal(evaluate(function, operands), wrapped.astype(dtype))


def power(base, count):
    return base**count


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_integer_power_wraps(dtype):
    info = np.iinfo(dtype)
    bases = [*range(max(info.min, -5), 12), info.min, info.max]
    cases = list(itertools.product(bases, [*range(70), info.max]))
    assert_wrapped(power, cases, lambda base, count: pow(base, count, 2**64), dtype)


@pytest.mark.parametrize(("function", "exact"), [(np.gcd, math.gcd), (np.lcm, math.lcm)])
def test_common_divisors_and_multiples(function, exact):
    values = [0, 1, -1, 12, -18, 35, 2**31, 3**39, 6**24, 2**63 - 1, -(2**63)]
    assert_wrapped(function, list(itertools.product(values, repeat=2)), exact)


def product_modulo(a, b, modulus):
    return int(a) * int(b) % int(modulus)


def test_a_product_modulo_every_size_of_modulus():
    rng, cases = np.random.default_rng(0), []
    for bits in range(1, 65):
        drawn = rng.integers(2 ** (bits - 1), 2**bits, 40, np.uint64).tolist()
        for modulus in (
            *drawn,
            2**bits - 1,
            2 ** (bits - 1),
            2 ** (bits - 1) + 2**32 % 2**bits // 2,
        ):
            factors = [modulus - 1, 2**64 - 1, *rng.integers(0, modulus, 3, np.uint64).tolist()]
            cases += [(a, b, modulus) for a, b in itertools.product(factors, repeat=2)]
    assert_wrapped(product_modulo, cases, dtype=np.uint64)


def test_isqrt_beside_every_size_of_square():
    roots = [*range(1, 20), *np.geomspace(20, math.isqrt(2**63) - 1, 500).astype(int).tolist()]
    cases = [(root * root + step,) for root in roots for step in (-1, 0, 1)]
    assert_wrapped(math.isqrt, [*cases, (2**63 - 1,)])


def low_bits(function):
    def of_one(count):
        return np.int64(function(count))

    def of_two(count, taken):
        return np.int64(function(count, taken))

    return of_one if function is math.factorial else of_two


def test_counting_functions_have_exact_low_bits():
    assert_wrapped(low_bits(math.factorial), [(n,) for n in range(80)], math.factorial)
    cases = [*itertools.product(range(75), repeat=2), (2**62, 1), (2**32, 2), (1000, 500)]
    assert_wrapped(low_bits(math.perm), cases, math.perm)
    assert_wrapped(low_bits(math.comb), [*cases, (2**62, 2**62 - 1)], math.comb)
