"""Arrays arrive without a copy, whoever exports them and however they lie in memory."""

import array
import ctypes
import gc
import mmap

import numpy as np
import pytest

from kernelctl import ArgumentError, b8, dims, f32, f64, i64, kernel, prange, u8
from tests.support.processes import threads

m, n = dims("m", "n")
pytestmark = pytest.mark.filterwarnings("error")


@kernel
def affine(x: f64[m, n], out: f64[m, n]):
    for i in prange(m):
        for j in prange(n):
            out[i, j] = 2 * x[i, j] + j


def unaligned(shape):
    return np.zeros(np.prod(shape) * 8 + 3, np.uint8)[3:].view(np.float64).reshape(shape)


LAYOUTS = [
    np.zeros,
    lambda shape: np.zeros(shape, order="F"),
    lambda shape: np.zeros((shape[0], shape[1] + 3))[::-1, 3:],
    lambda shape: np.zeros((shape[0] * 2, shape[1] * 3))[::2, ::-3],
    lambda shape: np.zeros(shape, [("tag", "u1"), ("value", "f8")])["value"],
    unaligned,
]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (1, 9), (9, 1), (5, 7), (300, 301)])
def test_any_strides_in_and_out(shape):
    values = np.random.default_rng(0).random(shape)
    for make_input, make_output in zip(LAYOUTS, LAYOUTS[1:] + LAYOUTS[:1], strict=True):
        x, out = make_input(shape), make_output(shape)
        x[...] = values
        for _ in ("cold", "warm"):
            out[...] = -1
            with threads(3):
                affine(x, out)
            assert np.array_equal(out, 2 * values + np.arange(shape[1]))


@kernel
def negate(x: f32[n]):
    for i in prange(n):
        x[i] = -x[i]
    return x


class Exporter:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize("wrap", [Exporter, memoryview, lambda x: x.view(Subclass)])
def test_exporters_are_written_in_place_and_kept_alive_by_results(wrap):
    for step in (1, -2, 1, -2):
        x = np.arange(6, dtype=np.float32)
        expected = x.copy()
        expected[::step] *= -1
        result = negate(wrap(x[::step]))
        assert x.tolist() == expected.tolist()
        assert np.shares_memory(result, x)
        del x
        gc.collect(0)
        assert result.tolist() == expected[::step].tolist()


def test_the_standard_librarys_buffers(tmp_path):
    mapped = memoryview(mmap.mmap(-1, 8)).cast("f")
    on_disk = np.memmap(tmp_path / "x", np.float32, "w+", shape=2)
    for buffer in (array.array("f", [0, 0]), (ctypes.c_float * 2)(), mapped, on_disk):
        buffer[0], buffer[1] = 1, 2
        negate(buffer)
        assert list(buffer) == [-1, -2]


@pytest.mark.parametrize("wrap", [Exporter, OldExporter, memoryview])
def test_a_read_only_export_is_never_written(wrap):
    x = np.ones(3, np.float32)
    negate(x)
    x.flags.writeable = False
    with pytest.raises(ArgumentError, match="'x'"):
        negate(wrap(x))
    assert x.tolist() == [-1] * 3


def test_over_2_31_elements_through_a_zero_stride():
    @kernel
    def tail(x: u8[n], start: int):
        total, last = i64(0), 0
        for i in prange(start, n):
            total += x[i]
            last = max(last, i)
        return n, total, last, x[-1]

    length = 2**32 + 77
    x = np.broadcast_to(np.uint8(3), length)
    for start in (length - 1000, 2**32 - 10**6):
        assert tail(x, start) == (length, 3 * (length - start), length - 1, 3)


def test_every_one_of_over_2_31_elements_is_visited():
    @kernel
    def count(x: b8[m, n]):
        total = 0
        for i in prange(m):
            row = np.uint32(0)
            for j in prange(n):
                row += x[i, j]
            total += i64(row)
        return total

    rows, columns = 2**18 + 1, 2**13
    assert count(np.broadcast_to(np.ones(columns, bool), (rows, columns))) == rows * columns
