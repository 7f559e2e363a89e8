"""`bytes`, `array.array` and their kin hold Python's numbers, unless an annotation says not."""

import copy
import ctypes
from array import array

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, KernelFault, kernel, u8
from tests.support.language import build

SUMS = """
    def first(items, at):
        return items[at]
    def sums(b):
        total, other = 0, b
        for i, x in enumerate(other):
            total += x * x + i
        for x, y in zip(b, reversed(b)):
            total -= x - 2 * y
        p, q = b
        return total, first(b, at=0) * 256 + b[-1], -p - q, len(b)
"""


@pytest.mark.parametrize(
    "items",
    [
        b"\xc8\xff",
        bytearray(b"\x12\x34"),
        memoryview(b"\xc8.\xff")[::2],
        array("i", [2 * 10**9, 10**5]),
        array("f", [0.1, 1e30]),
        (ctypes.c_int16 * 2)(-30000, 30000),
    ],
    ids=lambda items: type(items).__name__,
)
def test_items_are_pythons_numbers(items):
    sums = build(SUMS)
    for call in sums, sums, sums.reference, sums.compile(items):
        assert repr(call(items)) == repr(sums.__wrapped__(items))


def test_arrays_and_annotated_parameters_keep_numpys_types():
    def typed(b: u8[:]):
        return b[0] + b[1]

    plain, data = kernel(lambda b: b[0] + b[1]), b"\xc8\xc8"
    as_array = np.frombuffer(data, np.uint8)
    for _ in range(2):
        assert [plain(data), plain(as_array), kernel(typed)(data)] == [400, 144, 144]
    for sample, other in (data, as_array), (as_array, data):
        compiled = plain.compile(sample)
        assert compiled(sample) == compiled(sample) == plain(sample)
        with pytest.raises(ArgumentError, match="was compiled"):
            compiled(other)


@pytest.mark.parametrize(
    "statement", ["b[0] = v", "b[0] = b[1] * 2 + v - 200", "b[0] += v", "b[0] = max(b[0], v)"]
)
def test_a_store_must_fit(statement):
    store = build(f"def store(b, v):\n    {statement}")
    for kind in int, np.int64:
        ours = bytearray([100, 100])
        theirs = copy.copy(ours)
        store(ours, kind(7)), store.__wrapped__(theirs, kind(7))
        assert ours == theirs
        with pytest.raises(KernelFault):
            store(ours, kind(256))


@pytest.mark.parametrize(
    "statement",
    [
        *("return b * 2", "return b + b", "return b == b", "return b[1:]", "return b", "b += b"),
        *("return np.sum(b)", "a[:] = b", "return a[b]", "return (b, 1)[0] * 2", "b[0] = 1.5"),
    ],
)
def test_what_an_array_would_do_differently_is_refused(statement):
    with pytest.raises(CompileError, match="Python"):
        build(f"def use(b, a):\n    {statement}")(bytearray(2), np.zeros(2, np.uint8))


def test_a_variable_may_be_a_sequence_or_an_array():
    either = build("def either(b, a):\n    c = b if a[0] else a\n    return int(c[1] + c[1])")
    for first, total in (1, 400), (0, 144):
        assert either(bytearray([1, 200]), np.uint8([first, 200])) == total


def test_a_sequence_of_two_axes_needs_a_type():
    with pytest.raises(ArgumentError, match="needs a type"):
        kernel(lambda b: b[0, 0])(memoryview(bytes(4)).cast("B", (2, 2)))


def test_updates_in_a_prange_are_all_made():
    count = build("""
        def count(data, bins):
            for i in prange(len(data)):
                bins[data[i] >> 7] += data[i]
    """)
    count(b"\x01\xff" * 100_000, bins := array("i", [0, 0]))
    assert bins.tolist() == [100_000, 25_500_000]
