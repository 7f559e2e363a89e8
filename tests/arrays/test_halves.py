"""The library on floats of 16 bits. tests/language/test_formats.py has their arithmetic."""

import subprocess
import sys

import numpy as np
import pytest

from kernelctl import kernel
from kernelctl.errors import ArgumentError
from kernelctl.inputs.files import open_npy
from kernelctl.inputs.saving import save_arrays
from kernelctl.ir.types import BF16, F16
from tests.arrays.batches import result_of
from tests.arrays.support import numbers, returning
from tests.support.halves import needs_ml_dtypes
from tests.support.language import assert_same, build, cpu_only

both = pytest.mark.parametrize("type", [F16, pytest.param(BF16, marks=needs_ml_dtypes)], ids=str)


def results(expressions, **arguments):
    """Each expression, with its value in the kernel and in the reference."""
    lines = [x.strip() for x in expressions.replace("\n", ";").split(";") if x.strip()]
    made = build(returning(", ".join(arguments), "\n".join(lines)))
    for function in made, made.reference:
        yield from zip(lines, result_of(function, arguments.values()), strict=True)


@needs_ml_dtypes
def test_bf16_has_the_values_and_dtypes_of_ml_dtypes():
    expressions = """
        x * 0.1 + k; x + x.astype(np.float16); x * k.astype(np.int16); x[:9] @ x[:9]
        np.dot(x[:9], x[:9]); np.clip(x, 0.1, 2); np.gradient(x); np.linalg.norm(x[:9], 1)
        np.convolve(x, x[:9]); np.sort(x); np.cumsum(x); x[x > 1]; np.histogram(x, 4)[0]
        x.view(np.int16); x.astype("bfloat16") // 3; x.astype(np.float16).astype(x.dtype)
        x.dtype.kind == "f"; np.issubdtype(x.dtype, np.floating); (x * 1j).imag
    """
    x = (numbers(300) / 4 + 1).astype(BF16.dtype)
    arguments = {"x": x, "k": numbers(300, np.int8, 1)}
    for line, value in results(expressions, **arguments):
        assert_same(value, eval(line, {"np": np}, arguments), line)


@both
def test_statistics_are_rounded_once_and_know_nan(type):
    """NumPy's own sums would stall, the squares of f16 overflow, and a NaN of bf16 go unseen."""
    expressions = """
        (a / 64).sum(axis=0); a.mean(); a.std(axis=0); np.nanstd(x); np.nanmean(x); np.median(x)
        np.nan_to_num(x)
    """
    a = (numbers((3000, 3)) * 128 + 256).astype(type.dtype)
    x = np.append(a[:, 0], np.array(np.nan, a.dtype))
    for line, value in results(expressions, a=a, x=x):
        exact = eval(line, {"np": np}, {"a": a.astype(float), "x": x.astype(float)})
        assert value.dtype == a.dtype, line
        assert_same(value.astype(float), exact.astype(a.dtype).astype(float), line)


@both
def test_a_tiled_product_has_a_wide_accumulator(type):
    a, b = (numbers(shape, seed=1).astype(type.dtype) for shape in [(37, 300), (300, 41)])
    made = build("def product(a, b):\n    return np.dot(a[1:], b[:, 2:])")
    assert_same(made(a, b), (a[1:].astype(float) @ b[:, 2:].astype(float)).astype(a.dtype))


@both
def test_rows_that_a_parallel_loop_adds_are_rounded_once(type):
    text = """
    def totals(a, sums):
        for i in prange(len(a)):
            sums[i % 2] += a[i]
    """
    a, sums = np.ones((10_000, 3), type.dtype), np.full((3, 3), -0.0, type.dtype)
    build(text)(a, sums)
    assert_same(
        sums.astype(float), np.array([[5000] * 3] * 2 + [[-0.0] * 3], a.dtype).astype(float)
    )


@both
def test_atomics_give_each_old_value_once(type):
    text = """
    from kernelctl import atomic_add, atomic_cas, atomic_max

    def tickets(x, cells):
        for i in prange(len(x)):
            atomic_max(cells, 0, x[i])
            atomic_cas(cells, 1, 0, 1.5)
            x[i] = atomic_add(cells, 2, 1)
    """
    x, cells = numbers(200).astype(type.dtype), np.zeros(3, type.dtype)
    build(text)(x, cells)
    assert cells.tolist() == [5, 1.5, 200] and sorted(x.tolist()) == [*range(200)]


@needs_ml_dtypes
def test_large_integers_are_rounded_once():
    """Just off a tie, which an f32 or an f64 would round them onto."""
    ties = [(257 + 2 * odd) << shift for shift in range(1, 55) for odd in (0, 1)]
    whole = np.array([sign * (x + step) for x in ties for step in (-1, 0, 1) for sign in (1, -1)])

    def nearest(number):
        unit = 1 << abs(number).bit_length() - 8
        count, rest = divmod(number, unit)
        return float((count + (2 * rest + count % 2 > unit)) * unit)

    small = whole[abs(whole) < 1 << 31].astype(np.int32)
    made = build("def rounded(a, b):\n    return a.astype(bf16), b.astype(bf16)")
    for given, value in zip((whole, small), made(whole, small), strict=True):
        assert value.tolist() == [*map(nearest, given.tolist())]


@needs_ml_dtypes
def test_the_names_of_ml_dtypes_work_in_a_kernel():
    import ml_dtypes

    dtype, table = np.dtype(ml_dtypes.bfloat16), np.array([1.5, 2.5], ml_dtypes.bfloat16)
    third = ml_dtypes.bfloat16(1 / 3)

    def named(x, scale):
        least = ml_dtypes.finfo(ml_dtypes.bfloat16).eps
        return x.astype(dtype) * scale + least, ml_dtypes.bfloat16(0.1) * table[1] + third

    made, arguments = kernel(named), (numbers(9), ml_dtypes.bfloat16(0.3))
    for function in made, made, made.reference:
        for pair in zip(function(*arguments), named(*arguments), strict=True):
            assert_same(*pair)


@needs_ml_dtypes
def test_raw_bytes_are_not_taken_for_bf16():
    made = build("def first(x: bf16[n]):\n    return x[0]")
    assert made(np.ones(3, BF16.dtype)) == 1  # which installs the native entry
    with pytest.raises(ArgumentError, match="must be an array of bfloat16"):
        made(np.zeros(3, "V2"))


@needs_ml_dtypes
def test_a_saved_array_is_read_as_bf16(tmp_path):
    x, path = numbers(5).astype(BF16.dtype), str(tmp_path / "x.npy")
    save_arrays(path, {"x": x})
    assert_same(open_npy(path).read(x.dtype, False), x)


_WITHOUT_ML_DTYPES = """
import sys
sys.modules["ml_dtypes"] = None
import numpy as np
from kernelctl import ArgumentError, bf16, kernel
from kernelctl.targets.cuda import dlpack

class Tensor:
    bits = np.array([0x3F80, 0x4000], np.uint16)

    def __dlpack__(self, **options):
        capsule = self.bits.__dlpack__()
        dlpack._Tensor.from_address(dlpack._pointer(capsule, b"dltensor")).code = 4
        return capsule

@kernel
def total(x, scale: bf16):
    print(x * scale)
    return float((x * scale).sum())

@kernel
def doubled(x):
    return x * 2

print(total(Tensor(), 1.5))
try:
    doubled(Tensor())
except ArgumentError as error:
    print(error.message)
"""


@cpu_only
def test_only_a_numpy_result_needs_ml_dtypes(tmp_path):
    (path := tmp_path / "without.py").write_text(_WITHOUT_ML_DTYPES)
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, check=True)
    shown, total, refusal = done.stdout.splitlines()
    assert (shown, total) == ("[1.5 3. ]", "4.5") and "needs the package ml_dtypes" in refusal
