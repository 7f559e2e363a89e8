"""`.view(dtype)`, `np.frombuffer` and assignment to `.shape`."""

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import LAYOUTS, assert_like_numpy, numbers
from tests.support.checking import kernel_file, verdict_on
from tests.support.language import ON_CPU, build, cpu_only


def noise(shape, dtype=np.uint32):
    """No byte is above 63, so that as floats of any size the bits are finite."""
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(16, 64, size, np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize("layout", ["rows", "columns", "reversed"])
def test_a_view_of_the_same_size_keeps_any_layout(layout):
    expressions = """
        a.view(np.int32), a.view(), a.T.view("u4")[1:], a.view(dtype=np.uint32).sum(axis=0)
        (a * 2).view(np.uint32) >> 23, (a > 1e-9).view(np.int8), a.view(np.int32).view(a.dtype)
        np.float32(0.1).view(np.int32), a[0, 1].view(np.uint32), (a[0, 0] > 0).view(np.uint8)
        np.uint16(0x7D01).view(np.float16).view(np.int16), a[0, 0].view(), a.view("i4").itemsize
    """
    assert_batch("a", expressions, [(LAYOUTS[layout](noise((3, 19), np.float32)),)])


def test_a_view_of_another_size_changes_the_last_axis():
    expressions = """
        a.view(np.uint8), a.view(np.float16), a.view(np.int64), a[::-1, 2:].view(np.float64)
        a[:, :1].view(np.int16), a[:, ::9].view(np.uint8), (a + 1).view(np.uint64).sum()
        a.view(np.uint8)[:, 2:6].view(np.uint16), a[:0, ::2].view(np.int8).shape
    """
    assert_batch("a", expressions, [(noise((rows, 6)),) for rows in (5, 1, 0)])


def test_complex_numbers_are_pairs_of_floats():
    text = """
    def paired(z, x):
        parts, pairs = z.view(np.float64), x[1:-1].view(np.complex64)
        parts[:, 1::2] *= -1
        pairs *= 1j
        x[2] += pairs[0].real
        return z + 1, (z * 2).view(np.float64), pairs, x.view("c8").view("i8"), z.view(np.complex64)
    """
    assert_like_numpy(text, numbers((3, 5)) + 1j * numbers((3, 5), seed=1), numbers(42, "f4"))


def test_a_view_of_another_size_faults_as_in_numpy():
    expressions = """
        a[:, ::2].view(np.uint8)
        a.T.view(np.uint64)
        a[:, 1:].view(np.float64)
        gapped.view(np.uint8)
        (a.T + 1).view(np.uint8)
        np.frombuffer(gapped)
        np.frombuffer(a, np.uint64, offset=4)
        np.frombuffer(a, np.uint64, 13)
        np.frombuffer(a, np.uint8, offset=97)
    """
    assert_faults("a, gapped", expressions, noise((4, 6)), noise(12)[::2])
    assert_refused("x[0].view(np.int64)", "another size")


def test_stores_through_one_view_are_seen_through_the_others():
    text = """
    def mixed(x, out):
        bits, halves, pairs = x.view(np.uint32), x.view(np.uint16), x.view(np.uint64)
        before = x[0]
        bits ^= 0x80000000
        total = before + x[0]
        for i in range(len(pairs)):
            halves[i + 1] += 1
            out[i] = bits[i]
        x[1:] = (bits[:-1] + 1).view(np.float32)
        halves[: len(x)] = bits >> 12 & 0x2FFF
        own = np.zeros(2, np.uint32)
        own[1] = 7
        own.view(np.uint8)[5] = 1
        return total, own[1], pairs.sum(), halves[::-2]
    """
    assert_like_numpy(text, noise(200, np.float32), np.zeros(100, np.int64))


def test_an_array_inside_a_parallel_loop_has_views():
    text = """
    def swapped(x):
        for i in prange(len(x)):
            own = np.empty(1, np.uint32)
            own[0] = x[i]
            parts = own.view(np.uint8)
            parts[0], parts[3] = parts[3], parts[0]
            x[i] = own[0]
    """
    assert_like_numpy(text, noise(300))


def test_writing_part_of_each_element_keeps_the_rest():
    """A GPU is not sent an array that is sure to be overwritten."""
    assert_like_numpy("def low(x):\n    x.view(np.uint8)[: len(x)] = 0", noise(40))


def test_a_returned_view_lies_in_the_argument():
    x = noise(8)
    kernel = build("def parts(x):\n    return x.view(np.float32), x[2:].view(np.uint8)")
    for _ in range(2):  # the second call takes the native entry
        same, small = kernel(x)
        small[:4] = 0
        assert same.dtype == np.float32 and same[2] == x[2] == 0


def test_only_a_gpu_needs_a_view_to_be_aligned():
    kernel = build("def word(data, at):\n    return data[at : at + 400].view(np.uint32).sum()")
    data = noise(500, np.uint8)
    for at in (4, 3) if ON_CPU else (4,):
        assert kernel(data, at) == data[at : at + 400].view(np.uint32).sum()
    if not ON_CPU:
        with pytest.raises(KernelFault, match="not aligned"):
            kernel(data, 3)


@cpu_only
def test_the_shell_checks_a_loop_over_bytes(tmp_path):
    body = "raw = out.view(u8)\nfor i in prange(len(raw)):\n    raw[(i + 1) % len(raw)] = i % 7"
    assert verdict_on(kernel_file(tmp_path, body, "out: u32[n]", ""), n="500").passed


def test_frombuffer():
    expressions = """
        np.frombuffer(a), np.frombuffer(a, np.uint16, 3, 2), np.frombuffer(a, "i4", offset=8)
        np.frombuffer(a, np.uint8, 0), np.frombuffer(a, np.uint8, offset=a.nbytes).shape
    """
    assert_batch("a", expressions, [(noise((3, 4)),)])


@cpu_only
def test_frombuffer_of_bytes_is_read_only():
    kernel = build("def words(data):\n    return np.frombuffer(data, np.uint16, offset=1) + 0")
    assert kernel(b"abcde").tolist() == kernel.reference(b"abcde").tolist() == [0x6362, 0x6564]
    with pytest.raises(CompileError, match="read-only"):
        build("def clear(data):\n    np.frombuffer(data, np.uint8)[0] = 0")(b"ab")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_new_array_takes_another_shape():
    text = """
    def folded(a):
        own = np.arange(a.size) * 2
        own[0] = len(own)
        tail = own[1:]
        own.shape = a.shape
        rows = a.view()
        rows.shape = -1
        rows.shape = 2, -1
        rows[1] += 1
        own[-1] = 0
        return own, tail, rows
    """
    assert_like_numpy(text, numbers((4, 3)))
    with pytest.raises(AttributeError, match="in place"):
        build(text)(numbers((4, 3)).T)


@pytest.mark.parametrize(
    "statements",
    [
        "a.shape = -1",
        "b = a; b.shape = -1",
        "b = np.asarray(a); b.shape = -1",
        "b = c = a + 1; b.shape = -1",
        "b = a + 1; c = b; b.shape = -1",
        "b = a + 1; c = [b]; b.shape = -1",
        "b = a + 1; c = np.asarray(b); b.shape = -1",
    ],
)
def test_a_shape_that_another_name_would_see_is_refused(statements):
    assert_refused(statements, "cannot assign to the shape")
