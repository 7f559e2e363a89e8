"""Each record of the table of scalar formats, against NumPy. A new record is tested by itself."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import kernelctl
from kernelctl.errors import ArgumentError, InternalError
from kernelctl.frontend.scalars.numbers import joined
from kernelctl.inputs.generators import generate, parse_generator
from kernelctl.ir.dtypes import is_stand_in
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BF16, F16, FLOAT_TYPES, SCALAR_TYPES, Type, packed
from kernelctl.language.scalars import ScalarKind
from kernelctl.reference.conversions import float_facts
from kernelctl.runtime.binding import specialise
from kernelctl.runtime.compilation import define
from kernelctl.targets import get_target
from kernelctl.targets.llvm.writer import storage_type
from tests.support.checking import kernel_file, verdict_on
from tests.support.halves import needs_ml_dtypes
from tests.support.language import ON_CPU, ON_VULKAN, assert_same, build, cpu_only, in_python

NUMBERS = [x for x in SCALAR_TYPES if not x.is_bool]
STORAGE_ONLY = [x for x in FLOAT_TYPES if x.is_storage_only]
# The first has the machine's conversions, if it has any, and x86-64's baseline never does.
TARGETS = [None] + ["cpu:x86-64"] * (ON_CPU and not get_target("cpu:x86-64").unavailable())


def each(types):
    marked = [pytest.param(x, marks=[needs_ml_dtypes] * (x == BF16)) for x in types]
    return pytest.mark.parametrize("type", marked, ids=str)


def kernel_for(type, text):
    return build(re.sub(r"\bT\b", repr(ScalarKind(type)), text))


def patterns(type, count, seed=0):
    """Values with random bits. Vulkan need not keep the subnormals that a device computes with."""
    values = np.frombuffer(np.random.default_rng(seed).bytes(count * type.size), type.dtype)
    if ON_VULKAN and type.is_float and type != F16:
        return np.where((abs(values) > 1e-15) & (abs(values) < 1e15), values, values.dtype.type(1))
    return values.copy()


def every_value(type):
    """On Vulkan, no `bf16` that is subnormal in f32, or whose neighbour or exponential is."""
    values = np.arange(1 << type.bits).astype(type.held_as.numpy_name).view(type.dtype)
    if ON_VULKAN and type == BF16:
        wide = values.astype(np.float32)
        return values[~((abs(wide) < 2.0**-100) | (abs(wide + 96) < 10))]
    return values


def assert_like_numpy(kernel, *arguments, target=None):
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    code = kernel.compile(target=target) if target else kernel
    results = code(*arguments), in_python(kernel, *copies)
    for number, pair in enumerate(
        zip((*results[0], *arguments), (*results[1], *copies), strict=True)
    ):
        assert_same(*pair, f"output {number}")


@each(SCALAR_TYPES)
def test_a_record_agrees_with_numpy(type):
    format, dtype = type.format, type.dtype
    assert getattr(kernelctl, repr(ScalarKind(type))).dtype == dtype
    assert dtype.char == format.code or dtype == np.dtype(format.code)
    assert packed(1, type) == np.ones(1, dtype).tobytes()
    assert len(packed(1, type)) == dtype.itemsize == type.size
    assert all(np.dtype(getattr(np, name)) == dtype for name in format.numpy_aliases.split())
    for other in (x for x in SCALAR_TYPES if not is_stand_in(x.dtype)):
        if both := joined(ScalarType(type), ScalarType(other)):
            assert both.element.numpy_name == np.result_type(dtype, other.dtype)
    if type.is_float:
        facts = float_facts(dtype)
        assert (format.epsilon, format.largest) == (facts.eps, facts.max)
        assert format.smallest_normal == facts.smallest_normal
        assert format.epsilon < format.rtol < max(0.01, 6 * format.epsilon)
        with np.errstate(over="ignore"):
            assert dtype.type(format.overflow) == np.inf
            assert dtype.type(np.nextafter(format.overflow, 0)) == facts.max


def test_a_type_without_a_record_is_refused_by_name():
    with pytest.raises(InternalError, match="f128 is not in the table"):
        storage_type(Type("float", 128))


@pytest.mark.skipif(not shutil.which("c++filt"), reason="binutils is not installed")
def test_mangled_names_are_those_of_the_abi():
    symbol = "_Z1f" + "".join(x.format.mangled for x in SCALAR_TYPES)
    shown = subprocess.run(["c++filt", symbol], capture_output=True, text=True, check=True).stdout
    assert shown == f"f({', '.join(x.format.demangled for x in SCALAR_TYPES)})\n"


@each(NUMBERS)
def test_arrays_scalars_and_results(type):
    kernel = kernel_for(
        type,
        """
        def f(x: T[n], y: T[n], a: T, out: T[n], less: b8[n]):
            for i in prange(len(x)):
                out[i] = T(x[i] * y[i]) + (a if x[i] < y[i] else T(3)) - y[i]
                less[i] = x[i] <= y[i]
            return x[1], x[2:], T(a * a)
        """,
    )
    x, y = patterns(type, 1001), patterns(type, 1001, seed=1)
    for _ in range(2):  # the second call takes the native entry
        assert_like_numpy(kernel, x, y, x.dtype.type(7), x.copy(), x > 0)
        assert_same(kernel(x, y, 5, x.copy(), x > 0)[2], x.dtype.type(25))


@each(FLOAT_TYPES)
def test_a_float_argument_that_would_be_infinite_is_refused(type):
    kernel = kernel_for(type, "def f(a: T): return a")
    assert kernel(type.format.largest) == type.format.largest
    with pytest.raises(ArgumentError, match="'a'"):
        kernel(2 ** (type.format.bias + 1))


@each(FLOAT_TYPES)
def test_generated_inputs_stay_in_range(type):
    def made(name):
        generator, dtype = parse_generator(name, None), type.dtype
        return generate(generator, (50_000,), dtype, {}, lambda: np.random.default_rng(0))

    assert 0 <= made("uniform").min() < 0.01 and 0.99 < made("uniform").max() < 1
    assert abs(made("normal").std(dtype=float) - 1) < 0.02


ARITHMETIC = """
def f(x: T[n], y: T[n]):
    return x + y, x - y, x * y, x / y, np.sqrt(x), x * y + x, -x, abs(x), x < y, x == y, x * 0.1
"""
CASTS = """
def f(x: T[n], single: f32[m], double: f64[m], whole: i64[k]):
    return (x.astype(f32), x.astype(f64), x.astype(b8), np.where(abs(x) < 999, x, 0).astype(i64),
            single.astype(T), double.astype(T),
            whole.astype(T), whole.astype(u8).astype(T), x[1] + whole.astype(i8))
"""


@each(STORAGE_ONLY)
@pytest.mark.parametrize("target", TARGETS)
def test_each_operation_is_rounded(type, target):
    x = every_value(type)
    kernel = kernel_for(type, ARITHMETIC)
    for y in patterns(type, len(x)), np.roll(x, 1), x[::-1].copy(), x:
        assert_like_numpy(kernel, x, y, target=target)


@each(STORAGE_ONLY)
@pytest.mark.parametrize("target", TARGETS)
def test_casts_round_once_at_every_tie(type, target):
    x = every_value(type)
    steps = np.unique([*x[np.isfinite(x)].astype(float), -(2.0 ** (type.format.bias + 1))])
    ties = np.concatenate(
        [(steps[1:] + steps[:-1]) / 2, [type.format.overflow, np.inf, np.nan, 1e30]]
    )
    single, double = (
        np.concatenate([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)])
        for near in (ties.astype(np.float32), ties)
    )
    whole = np.array([*range(-70_000, 70_000), 1 << 62, -(1 << 63)])
    assert_like_numpy(kernel_for(type, CASTS), x, single, double, whole, target=target)


@each(STORAGE_ONLY)
def test_functions_that_depend_on_the_format(type):
    text = """
    def f(x: T[n], y: T[n]):
        ulps, normal, whole = np.empty_like(x), np.empty(len(x), b8), np.empty(len(x), i16)
        for i in prange(len(x)):
            ulps[i], normal[i], whole[i] = math.ulp(x[i]), math.isfinite(x[i]), i16(x[i])
        return np.nextafter(x, y), np.floor(x), np.exp(x), np.maximum(x, y), ulps, whole
    """
    x = every_value(type)
    y = patterns(type, len(x))
    after, floor, exp, greatest, ulps, whole = kernel_for(type, text)(x, y)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(after.astype(float), np.nextafter(x, y).astype(float))
        np.testing.assert_array_equal(greatest.astype(float), np.maximum(x, y).astype(float))
        assert after.dtype == greatest.dtype == x.dtype
        assert_same(floor, np.floor(x))
        wide, numbers, inner = x.astype(float), ~np.isnan(x), abs(x) < float_facts(x.dtype).max
        bits = [y.view(np.int16) for y in (exp[numbers], np.exp(wide[numbers]).astype(x.dtype))]
        assert abs(bits[0] - bits[1]).max() <= 1
        assert_same(ulps[inner], np.spacing(abs(x[inner])))
        assert_same(whole, np.nan_to_num(wide).clip(-32768, 32767).astype(np.int16))


@each(STORAGE_ONLY)
def test_reductions_are_rounded_once_and_serial_sums_at_each_step(type):
    text = """
    def f(x: T[n], a: T[m, m]):
        parallel = serial = 0
        for i in prange(len(x)):
            parallel += x[i]
        for value in x:
            serial += value
        square = a.dot(a.transpose())
        return parallel, x.sum(), x.dot(x), x.mean(), square, serial, np.cumsum(x), x.max()
    """
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, 20_001).astype(type.dtype)
    a = rng.integers(0, 8, (300, 300)).astype(x.dtype)
    wide, matrix = x.astype(float), a.astype(float)
    exact = wide.sum(), wide.sum(), wide @ wide, wide.mean(), matrix @ matrix.T
    expected = *(value.astype(x.dtype) for value in exact), np.cumsum(x)[-1], np.cumsum(x), x.max()
    for number, pair in enumerate(zip(kernel_for(type, text)(x, a), expected, strict=True)):
        assert_same(*pair, f"result {number}")


@each(STORAGE_ONLY)
def test_a_long_range_counts_in_the_wider_type(type):
    kernel = kernel_for(type, "def f(step: float): return np.arange(0.1, 2, step, dtype=T)")
    assert_same(kernel(2e-5), in_python(kernel, 2e-5))
    assert_same(kernel(0.1), in_python(kernel, 0.1))


@cpu_only
@each(STORAGE_ONLY)
def test_it_passes_through_calls(type):
    text = """
    def halved(x, count):
        return x if count == 0 else halved(x * 0.7 + 1, count - 1) / 3

    def f(x: T): return halved(x, 5)
    """
    value = ScalarKind(type)(0.1)
    assert_same(kernel_for(type, text)(value), in_python(kernel_for(type, text), value))


@each(STORAGE_ONLY)
def test_parallel_updates_of_one_element_are_not_lost(type):
    text = """
    def f(bins: u8[n], counts: T[256]):
        for i in prange(n):
            counts[bins[i]] += 1
    """
    bins, counts = patterns(Type("uint", 8), 200_000), np.zeros(256, type.dtype)
    kernel_for(type, text)(bins, counts)
    assert_same(counts, np.bincount(bins).astype(counts.dtype))


@cpu_only
@each(STORAGE_ONLY)
def test_printing_shows_the_fewest_digits(type, capsys):
    kernel_for(type, "def f(a: T): print(a, a * 3000)")(0.1)
    value = ScalarKind(type)(0.1)
    assert capsys.readouterr().out == f"{value!s} {value * 3000!s}\n"


@cpu_only
@each(STORAGE_ONLY)
@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
def test_no_conversion_calls_a_compiler_s_runtime(type, target):
    text = """
    def f(x: T[n], y: f64[n], whole: u64[n]):
        for i in prange(n):
            x[i] = np.sqrt(T(y[i]) / x[i] + T(whole[i]))
            y[i], whole[i] = x[i], u64(x[i])
    """
    kernel = kernel_for(type, text)
    code = get_target(f"cpu:{target}").listing(define(kernel, specialise(kernel)), "f", "asm")
    assert not re.findall(r"__(?:extend|trunc|float|fix|gnu)\w+", code)
    if type == F16:
        assert bool(re.search(r"vcvtph2ps|fcvtl", code)) == (target != "x86-64")


@cpu_only
@each(STORAGE_ONLY)
def test_the_shell_checks_it(type, tmp_path):
    loop = "for i in prange(n):\n    out[i] = math.exp(x[i]) - 1\n    total += x[i]"
    body = f"total = 0\n{loop}\nout[0] = total"
    path = kernel_file(tmp_path, body, f"x: {type}[n]; out: {type}[n]", "")
    assert verdict_on(path, n="5001").passed


@each(STORAGE_ONLY)
def test_a_constant_power_is_rounded_once(type):
    kernel = kernel_for(type, "def powers(x: T[n]):\n    return x**3, x**4")
    assert_like_numpy(kernel, (np.arange(1, 128) / 16).astype(type.dtype))
