"""`np.fft`, against NumPy and against transforms in extended precision."""

import numpy as np
import pytest

from kernelctl.ir.machine import Machine
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.runtime.binding import bind
from kernelctl.runtime.compilation import define
from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import returning
from tests.support.language import ON_CPU, build, cpu_only

# Each radix alone and mixed, tiles with spare lanes, folded signals, and large prime factors.
LENGTHS = [*range(1, 18), 30, 49, 64, 66, 121, 127, 130, 131, 254, 262, 360]
LENGTHS += [1000, 1009, 4096, 2 * 131 * 131, 3**9] if ON_CPU else []


def noise(shape, dtype=np.complex128):
    """Small, so that an absolute tolerance suits its transforms."""
    parts = np.random.default_rng(0).normal(0, 0.1, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_accurate(actual, function, signal, *arguments):
    """The mean error is that of a few roundings. NumPy's is 1 to 2.5 on these inputs."""
    exact = function(signal.astype(np.result_type(signal, np.longdouble)), *arguments)
    assert (actual.shape, actual.dtype) == (exact.shape, function(signal, *arguments).dtype)
    error = np.linalg.norm(actual - exact) / np.linalg.norm(exact)
    assert error < 4 * np.finfo(actual.dtype).eps, (function, signal.shape)


def signals(dtype):
    return [noise((*batch, n), dtype) for n in LENGTHS for batch in ((1, 1), (1, 9), (5, 2))]


def test_real_transforms_are_accurate_at_every_kind_of_length():
    kernel = build(returning("z, n", "np.fft.rfft(z.real)\nnp.fft.irfft(z, n)"))
    for z in signals(np.complex128):
        n = z.shape[-1]
        half, real = kernel(z, n)
        assert_accurate(half, np.fft.rfft, z.real)
        assert_accurate(real, np.fft.irfft, z, n)
        # These decide between the angles pi and -pi.
        ends = half[..., [0, -1] if n % 2 == 0 else [0]].imag
        assert not ends.any() and not np.signbit(ends).any()


def test_complex_transforms_are_accurate_in_single_precision():
    kernel = build(returning("z", "np.fft.ifft(z)"))
    for z in signals(np.complex64):
        assert_accurate(*kernel(z), np.fft.ifft, z)


@cpu_only
def test_lengths_axes_and_norms():
    expressions = """
        np.fft.fft(z, n, 0), np.fft.ifft(z, n, norm="ortho"), np.fft.ifft(z.real, axis=0, n=n)
        np.fft.rfft(z.imag, n, -2, "forward"), np.fft.ihfft(z.real, n), np.fft.hfft(z, n)
        np.fft.irfft(z.real, n, norm="backward"), np.fft.fft([1, 2, 3])
        np.fft.fft2(w), np.fft.irfftn(w, axes=(1, 1)), np.fft.ifftn(z, [n, 2], [0, 0], "ortho")
        np.fft.rfft2(w.real, (-1, n), (3, 1)), np.fft.fftn(w[0, 0] * 2), np.fft.ifft2(w[0, 0])
        np.fft.rfftn(w[0, 0].real, axes=(0, 0)), np.fft.irfft2(z, (n, 5))
    """
    shapes, w = ((3, 4), (9, 1), (0, 5), (2, 0)), noise((2, 3, 4, 5))
    assert_batch("z, w, n", expressions, [(noise(x), w, n) for x in shapes for n in (1, 3, 4, 10)])


@cpu_only
def test_dtypes_layouts_and_out():
    expressions = """
        np.fft.fft(x, axis=0), np.fft.rfft(x.T), np.fft.irfft(h), np.fft.ifft(h)
        np.fft.fft(x, out=np.empty(x.shape, np.complex64))
    """
    x, h = noise((4, 6), np.float32), noise((6,), np.float16)
    assert_batch("x, h", expressions, [(np.asfortranarray(x), h)])


def test_frequencies_and_shifts():
    expressions = """
        np.fft.fftfreq(n), np.fft.rfftfreq(n, 0.1), np.fft.fftfreq(n, d=np.float32(3))
        np.fft.fftshift(a[None, :, None]), np.fft.fftshift(a, (0, 0))
        np.fft.fftshift(a), np.fft.ifftshift(a), np.fft.fftshift(a, 1), np.fft.ifftshift(a, [0])
    """
    inputs = [(np.arange(n * 3).reshape(n, 3), n) for n in (1, 4, 5)]
    assert_batch("a, n", expressions, inputs)


def test_rows_are_transformed_in_place_by_a_parallel_loop():
    kernel = build("""
        def magnitudes(records):
            a = records["x"]
            for i in prange(len(a)):
                a[i] = np.abs(np.fft.fft(a[i]))
    """)
    for n in 12, 96, 131:
        records = np.zeros((5, n), [("x", "f8"), ("tag", "u1" if ON_CPU else "u8")])
        records["x"] = noise((5, n), np.float64)
        records["x"][0, 0] = np.nan  # which stays in its own row
        expected = np.abs(np.fft.fft(records["x"]))
        kernel(records)
        np.testing.assert_allclose(records["x"], expected, atol=1e-14)


def test_transforms_share_one_function_in_a_loop_that_stays_parallel():
    kernel = build("""
        def filtered(a, z):
            for i in prange(len(a)):
                a[i] = np.fft.irfft(np.fft.rfft(a[i]))
            return np.fft.ifft2(np.fft.fft2(z))
    """)
    definition = define(kernel, bind(kernel, (np.ones((2, 4)), noise((2, 2))), {}).specialisation)
    outcome = run_passes(definition, Machine(), "guard-conflicts")
    names = sorted(x.name.partition(".")[0] for x in outcome.definition.functions)
    assert names == ["fill_roots", "invert_real", "transform", "transform_real"]
    assert not [x for x in outcome.remarks if "in order" in x.message]


@cpu_only
def test_faults():
    expressions = """
        np.fft.fft(z, n)
        np.fft.ifft(z[:n])
        np.fft.fft(z, n - 2)
        np.fft.fftfreq(n)
        np.fft.fftfreq(n - 1)
        np.fft.rfftfreq(4, n * 1.0)
        np.fft.fft(z, 3, out=z)
    """
    assert_faults("z, n", expressions, noise((4,)), 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.fft.rfft(x * 1j)", "of real signals"),
        ("np.fft.fft(x, norm='unit')", "'norm' must be"),
        ("np.fft.fft(x, 2.5)", "the length of a transform"),
        ("np.fft.fft2(x)", "axis"),
        ("np.fft.fftn(a, (p,), (0, 1))", "1 lengths do not fit 2 axes"),
        ("np.fft.fftn(a, p)", "are tuples"),
        ("np.fft.rfftn(a, axes=())", "needs an axis"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
