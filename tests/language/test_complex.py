"""Complex numbers, against CPython's and NumPy's own."""

import cmath
import copy
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest

import kernelctl.numba
from kernelctl import ArgumentError, CompileError, KernelFault, c64, c128, dims, kernel, prange
from kernelctl.frontend.scalars.numbers import joined
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BY_PYTHON_TYPE, NUMPY_TYPES
from tests.arrays.batches import assert_batch, assert_same
from tests.arrays.support import LAYOUTS, returning
from tests.support.language import ON_VULKAN, build, cpu_only
from tests.support.language_files import lowered

(n,) = dims("n")
ROOTS, TURN = np.exp(2j * np.arange(3)), 1j


def noise(shape, dtype=np.complex128, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *np.atleast_1d(shape)))
    return (real + 1j * imag).astype(dtype)


def assert_like_python(made, *arguments):
    """The results, with their types, and what is left in the arrays."""

    def outcome(function):
        given = copy.deepcopy(arguments)
        return *function(*given), *(x for x in given if isinstance(x, np.ndarray))

    expected = outcome(made.__wrapped__)
    for function in made, made.reference:
        for number, pair in enumerate(zip(outcome(function), expected, strict=True)):
            assert type(pair[0]) is type(pair[1]), number
            assert_same(*pair, str(number))


def test_promotion_is_numpys():
    samples = {ScalarType(x): x.dtype for x in NUMPY_TYPES}
    samples |= {ScalarType(element, True): kind(1) for kind, element in BY_PYTHON_TYPE.items()}
    for first, second in itertools.product(samples, repeat=2):
        if first.element.is_complex or second.element.is_complex:
            found = joined(first, second)
            assert found.element.dtype == np.result_type(samples[first], samples[second])
            assert found.weak == (first.weak and second.weak)


def test_scalars():
    @kernel
    def scalars(z, w, x, k):
        root = math.sqrt(x) if x >= 0 else cmath.sqrt(x)
        return (
            *(z * w, z / k, z**3, z**-2, z**k, 2**z, abs(z), abs(w), -z + TURN, z.real, w.imag),
            *(complex(x, k), c64(z), z.conjugate(), w.conjugate(), ROOTS[k]),
            *(z == 1, w != z, not z, isinstance(z, complex), 1j * np.float64(x), root),
            *((1, 1j, -1, -1j)[k], np.float32(x) * 1j, cmath.rect(2, x), cmath.phase(z)),
        )

    for x, k in (4.0, 2), (-4.0, 1):
        assert_like_python(scalars, 1.5 - 2j, np.complex64(3 + 1j), x, k)


def test_an_annotation_converts_a_real_number_but_never_to_one():
    @kernel
    def scaled(a: c64[n], by: c64, plus: complex, x: float) -> c128:
        return a[0] * by + plus + x

    a = np.array([1j], np.complex64)
    for by, plus in (2, 1), (2 + 0j, 1 + 0j), (np.complex64(2), np.complex128(1)):
        assert [repr(scaled(a, by, plus, 0.0)) for _ in range(2)] == ["np.complex128(1+2j)"] * 2
    with pytest.raises(ArgumentError, match="'x' must be a real number"):
        scaled(a, 1, 1, 1j)
    with pytest.raises(ArgumentError, match="'by' must fit c64"):
        scaled(a, 1e300j, 1, 0.0)


_FUNCTIONS = ("sqrt", "exp", "log", "sinh", "cos", "tanh", "arcsin", "arccosh", "arctanh", "abs")


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions_keep_their_branch_cuts_special_values_and_range(dtype):
    made = build(returning("a", "\n".join(f"np.{name}(a)" for name in _FUNCTIONS)))
    facts = np.finfo(dtype)
    sizes = [0.0, 1e-9, 0.5, 1.0, 2.0, 30.0]
    if not ON_VULKAN:  # whose range and special values are the device's
        sizes += [facts.smallest_subnormal, math.log(facts.max) + 0.2, facts.max, math.inf]
    parts = [*sizes, *(-x for x in sizes), *[math.nan] * (not ON_VULKAN)]
    a = np.array([*itertools.starmap(complex, itertools.product(parts, parts)), *noise(99)], dtype)
    with np.errstate(all="ignore"):
        for name, ours, theirs in zip(_FUNCTIONS, made(a), made.__wrapped__(a), strict=True):
            assert ours.dtype == theirs.dtype
            size = np.nan_to_num(np.fmax(abs(theirs.real), abs(theirs.imag)), posinf=0)
            for x, y in (ours.real, theirs.real), (ours.imag, theirs.imag):
                is_same = np.isclose(x, y, 8 * facts.eps, 8 * facts.eps * size + facts.tiny, True)
                is_same &= (y != 0) | ~np.isfinite(a) | (np.signbit(x) == np.signbit(y))
                assert is_same.all(), (name, a[~is_same])


@cpu_only
def test_division_has_pythons_bits_or_numpys_and_does_not_overflow():
    divide = kernel(lambda a, b: a / b)
    a, b = noise(50), noise(50, seed=1)
    assert divide(a, b).tolist() == (a / b).tolist()
    assert all(divide(x, y) == x / y for x, y in zip(a.tolist(), b.tolist(), strict=True))
    for size in 1.7e308, 1e200, 1e-200, 5e-324:
        z = complex(size, size)
        assert divide(z, z.conjugate()) == 1j
        assert abs(divide(np.array([z]), np.array([z]))[0] - 1) < 1e-15


def test_pythons_numbers_raise_and_numpys_do_not():
    @kernel
    def apply(case, z):
        if case == 0:
            return 1 / z
        if case == 1:
            return z**-1
        if case == 2:
            return (z * 1e200) ** 2
        if case == 3:
            return cmath.log(z)
        if case == 4:
            return cmath.exp(z)
        return cmath.atanh(z)

    for case, z in [*enumerate([0j, 0j, 1 + 0j, 0j, 800 + 0j, 1 + 0j]), (4, cmath.infj)]:
        with pytest.raises((ArithmeticError, ValueError)) as expected:
            apply.__wrapped__(case, z)
        for function in apply, apply.reference:
            with pytest.raises(KernelFault) as caught:
                function(case, z)
            assert isinstance(caught.value, expected.type)
    assert not np.isfinite(kernel(lambda a: 1 / a[0])(np.zeros(1, complex)))


def test_arrays():
    expressions = """
        a * a.conj() - 2j / a, a**2, np.sign(a), np.round(a, 1), a < a[::-1], a.astype(bool)
        a.real, a.imag[::-1], a.T.real * 2, np.where(a.real > 0, a, 0), a[abs(a) > 1]
    """
    layouts = ["rows", "strided columns"]
    assert_batch("a", expressions, [(LAYOUTS[x](noise((3, 5))),) for x in layouts])


def test_the_library():
    expressions = """
        v.sum(), v.mean(), v.prod(), v.var(), v.cumsum(), v @ v, np.nanmean(v), np.nan_to_num(v)
        np.correlate(v, v[:3]), np.average(x, weights=v), np.corrcoef(x, v), np.iscomplex(v)
    """
    assert_batch("v, x", expressions, [(noise(9), noise(9, seed=1).real.copy())])


def test_numpys_order():
    expressions = """
        np.argsort(v, kind="stable"), np.sort(v).view(np.float64), np.searchsorted(v[:2], v)
        v.max(), v.argmin(), np.nanmin(v), np.nanargmax(v), np.fmax(v, 0), np.minimum(v, v[::-1])
        np.unique(v, return_counts=True)[1], np.isfinite(np.reciprocal(v * 0))
    """
    tied = np.array([1, 1 + 2j, -3j, 1 - 1j, 2, 1 + 2j])
    spoilt = np.append(tied, [complex(np.nan, 1), complex(5, np.nan), complex(-5, np.nan), -1])
    assert_batch("v", expressions, [(tied,), (spoilt,)])


def test_the_parts_are_views():
    @kernel
    def mix(a, x):
        out = np.empty(len(a), np.complex64)
        out.real, out.imag = x, a.real
        a.real += 1
        a.imag[1:] = a.real[:-1]
        a.real[::-1] = abs(a)
        return out, a.imag, x.real, x.imag.copy()

    a, x = noise(7), np.arange(7.0)
    assert_like_python(mix, a, x)
    assert np.shares_memory(mix(a, x)[1], a)


def test_a_prange_reduces_and_scatters():
    @kernel
    def gathered(a, keys):
        total, product = 0, 1 + 0j
        sums, products = np.zeros(3, complex), np.ones(3, complex)
        for i in prange(len(a)):
            total += a[i]
            sums[keys[i]] += a[i]
        for i in prange(len(a)):
            product *= a[i]
        for i in prange(len(a)):
            products[keys[i]] *= a[i]
        return total, product, sums, products

    count = 1001 if ON_VULKAN else 100_001
    rng = np.random.default_rng(0)
    assert_like_python(gathered, rng.choice([1, 1j, -1, -1j], count), rng.integers(0, 3, count))


def test_a_length_compares_with_a_bound_as_its_root_would():
    @kernel
    def compared(a, bounds):
        return abs(a) > 2, bounds >= abs(a)

    turns = np.exp(1j * np.arange(300))
    a = np.concatenate(
        [2 * turns, noise(99), [2, 0, 1e200j, 1e-200, complex(np.nan, np.inf), np.nan]]
    )
    sizes = kernel(lambda a: abs(a))(a)
    for bounds in sizes, np.nextafter(sizes, 0), -sizes, np.full(len(a), 1.5):
        np.testing.assert_array_equal(compared(a, bounds), (sizes > 2, bounds >= sizes))


@cpu_only
def test_an_escape_time_loop_gets_lanes_and_compares_squares():
    @kernel
    def escape(points):
        out = np.zeros(len(points), np.int32)
        for i in prange(len(points)):
            z = 0j
            for k in range(30):
                z = z * z + points[i]
                if abs(z) > 2:
                    out[i] = k
                    break
        return (out,)

    assert_like_python(escape, points := noise(99))
    compiled = escape.compile(points)
    assert compiled.metadata.loops[-1].nest_has_lanes
    assert "muladd" in compiled.listing("ir:compare-squares")


@dataclass
class Body:
    place: complex
    speed: complex = 1j


@cpu_only
def test_containers_objects_and_records():
    @kernel
    def held(steps, body, records):
        own, seen = Body(body.place), {0j: 1}
        for step in steps:
            own.place += own.speed * step
            seen[own.place] = seen.get(own.place, 0) + 1
        records["z"] *= own.place
        return own.place, list(seen), seen[0], hash(steps[0]), records["z"].copy()

    records = np.array([(1, 2j), (3, 4)], [("k", "u1"), ("z", "c16")])
    assert_like_python(held, [1 + 2j, -1 - 2j, 0.5j], Body(0j), records)


@cpu_only
def test_text(capfd):
    @kernel
    def show(a, z):
        print(a[0], z, a, (a[1], z), f"{z:.2f}")
        raise ValueError(z)

    arguments = noise(2, np.complex64), 1 - 0.1j
    for function in show.__wrapped__, show:
        with pytest.raises(ValueError) as caught:
            function(*arguments)
        assert caught.value.args == (1 - 0.1j,)
    theirs, ours = capfd.readouterr().out.splitlines()
    assert ours == theirs


def test_numbas_signatures_and_ufuncs():
    @kernelctl.numba.vectorize(["float32(complex64)", "float64(complex128)"])
    def power(z):
        return z.real**2 + z.imag**2

    @kernelctl.numba.njit("complex128(complex64[:], complex128)")
    def total(a, start):
        for z in a:
            start += z / 2
        return start

    a = np.array([3 + 4j, 1j], np.complex64)
    assert_same(power(a), np.array([25, 1], np.float32), "")
    assert repr(total(a, 1)) == repr(total.reference(a, 1)) == "(2.5+2.5j)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x[0] = a[0]", "drop its imaginary part"),
        ("x[:] = a", "drop its imaginary part"),
        ("x[0] += 1j", "drop its imaginary part"),
        ("x += a", "cannot go in place"),
        ("return a.astype(f64)", "drop its imaginary part"),
        ("return int(a[0])", "drop its imaginary part"),
        ("return a // 2", "// takes real numbers"),
        ("return math.exp(a[0])", "math.exp takes real numbers"),
        ("return np.floor(a)", "np.floor takes real numbers"),
        ("return complex(a[0]) < 1", "no order"),
        ("return max(a[0], a[1])", "no order"),
        ("return np.digitize(a, x)", "takes real numbers"),
        ("return np.percentile(a, 5)", "takes real numbers"),
        ("return x[a[0]]", "must be an integer"),
        ("x.imag[0] = 1", "read-only"),
    ],
)
def test_what_needs_real_numbers_is_refused(line, message):
    with pytest.raises(CompileError, match=message) as caught:
        lowered(build(f"def refused(a: c128[n], x: f64[n]):\n    {line}"))
    assert caught.value.line == 2
