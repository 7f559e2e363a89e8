"""The native entry must agree with the general path in Python on every call, good or bad."""

import array
import gc
import math
import sys
import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kernelctl import (
    ArgumentError,
    Const,
    KernelFault,
    KernelWarning,
    dims,
    f32,
    f64,
    i8,
    i32,
    i64,
    kernel,
    prange,
    u8,
    u64,
)
from kernelctl.runtime.binding import bind
from kernelctl.runtime.dispatch import select_variant
from tests.support.processes import python_frames

m, n = dims("m", "n")


def in_python(k, *args, **kwargs):
    call = bind(k, args, kwargs)
    return select_variant(k, call).launch(call)


def outcome(function, *args, **kwargs):
    """As text, so that types, signed zeros and NaN count."""
    try:
        return repr(function(*args, **kwargs))
    except ArgumentError as error:
        return str(error)


def assert_agree(k, *args, **kwargs):
    expected = outcome(in_python, k, *args, **kwargs)
    assert [outcome(k, *args, **kwargs) for _ in range(2)] == [expected] * 2, (args, kwargs)


@kernel
def echo(a: i8, b: u64, c: f32, d: f64, e: bool, f: int, g: float):
    return a, b, c, d, e, f, g


NUMBERS = [
    *(0, 1, -1, 2, 127, 128, -128, -129, 2**24 + 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 10**400),
    *(-(2**63), -(2**63) - 1, 2**60 + 2**36 + 1, True, False, np.True_, None, "1", 1j, [1]),
    *(-0.0, -1.0, 0.1, 3.4028235e38, 3.4028236e38, 1e-50, math.inf, -math.inf, math.nan),
    *(np.int8(-5), np.uint8(200), np.int64(-1), np.uint64(2**64 - 1), np.timedelta64(1, "s")),
    *(
        np.float16(0.1),
        np.float32(0.1),
        np.float64(1e39),
        np.float32("inf"),
        np.longdouble("1e400"),
    ),
    *(np.array(3), np.array(0.5), np.array([1]), np.complex64(1)),
]


def test_scalars():
    plain = [1, 1, 1.0, 1.0, True, 1, 1.0]
    types = [np.int8, np.uint64, np.float32, np.float64, bool, int, float]
    assert [type(value) for value in echo(*plain)] == types
    assert python_frames(echo, *plain) == []
    for position in range(len(plain)):
        for number in NUMBERS:
            assert_agree(echo, *plain[:position], number, *plain[position + 1 :])


def test_unannotated_scalars_never_take_another_types_variant():
    @kernel
    def same(value):
        return value

    for number in [1, 1.0, True, np.True_, np.int8(-5), np.float32(1), np.float64(1), 2**63] * 2:
        assert_agree(same, number)


def test_keywords_and_defaults():
    @kernel
    def digits(a: int, /, b: int, c: int = 3, *, d: int = 0, base: Const[int] = 10):
        return ((a * base + b) * base + c) * base + d

    assert digits(1, 2) == 1230
    assert digits(1, d=4, c=5, b=6) == 1654
    assert python_frames(digits, 1, d=4, c=5, b=6) == []
    for args in [(), (1,), (1, 2), (1, 2, 7), (1, 2, 7, 8)]:
        for names in ["", "a", "b", "c d", "b c d", "e", "base", "b base"]:
            assert_agree(digits, *args, **dict.fromkeys(names.split(), 2))


@kernel
def shapes(x: f32[m, 2 * n + 1], y: i32[m + n], z: u8[3, n - 1]):
    return m, n


def test_dimensions():
    assert shapes(np.zeros((2, 7), "f4"), np.zeros(5, "i4"), np.zeros((3, 2), "u1")) == (2, 3)
    for rows, columns, length, three, rest in np.ndindex(2, 6, 4, 2, 2):
        x, y = np.zeros((rows, columns), "f4"), np.zeros(length, "i4")
        assert_agree(shapes, x, y, np.zeros((three + 2, rest), "u1"))


@kernel
def increment(x: i64[n], out: i64[n]):
    for i in prange(n):
        out[i] = x[i] + 1


def test_a_warm_kernel_still_refuses_wrong_arrays():
    good, frozen = np.arange(4), np.arange(4)
    frozen.flags.writeable = False
    increment(good, good.copy())
    wrong = [good.astype(dtype) for dtype in ("u8", "f8", "i4", ">i8", "m8[s]", "O", "S8", "c8")]
    wrong.append(np.ma.masked_array(good.copy(), good > 1))
    for bad in [*wrong, good[:3], good[None], good[0], np.array(1), list(good), None, frozen]:
        with pytest.raises(ArgumentError, match="'out'"):
            increment(good, bad)
    assert frozen.tolist() == [0, 1, 2, 3]


def test_any_two_views_of_one_buffer_give_what_python_gives():
    rng = np.random.default_rng(0)
    for _ in range(400):
        length = rng.integers(5)
        layout = [(rng.integers(16, 24), 8 * rng.integers(-2, 3)) for _ in range(2)]
        actual, expected = np.arange(40) * 10, np.arange(40) * 10
        x, out = (as_strided(expected[start:], (length,), (step,)) for start, step in layout)
        for i in range(length):
            out[i] = x[i] + 1
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            increment(*(as_strided(actual[start:], (length,), (step,)) for start, step in layout))
        assert actual.tolist() == expected.tolist(), (length, layout)


def test_other_exporters_of_arrays_skip_binding_once_warm():
    x, out = array.array("q", [1, 2]), array.array("q", [0, 0])
    increment(x, out)
    x[0] = 7
    assert "bind" not in python_frames(increment, memoryview(x), out=out)
    assert out.tolist() == [8, 3]


@kernel
def fresh(x: f64[m, n], y: f64[m, n], flip: bool):
    made, flags = np.empty((n, m), np.float32), np.zeros(m, np.bool_)
    for i in range(m):
        flags[i] = i % 2 == 1
        for j in range(n):
            made[j, i] = x[i, j]
    if flip:
        x, y = y, x
    return made, x, flags


@pytest.mark.parametrize("shape", [(2, 3), (1, 1), (0, 2)])
def test_new_arrays_and_arguments_are_returned_without_python(shape):
    x, y = np.random.default_rng(0).random((2, *shape))
    fresh(x, y, False)
    assert shape[0] == 0 or python_frames(fresh, x, y, True) == []
    results = [fresh(x, y, flip) for flip in (False, True)]
    for (made, same, flags), expected in zip(results, (x, y), strict=True):
        assert same is expected or same.shape == expected.shape == (0, 2)
        assert made.dtype == np.float32 and np.array_equal(made, x.T.astype(np.float32))
        assert made.flags.writeable and made.flags.c_contiguous and made.flags.aligned
        assert flags.dtype == bool and flags.tolist() == [False, True][: shape[0]]


def test_results_that_share_a_block_keep_it_between_them():
    @kernel
    def twice(length: int):
        made = np.ones(length)
        return made, made

    for _ in ("cold", "warm"):
        first, second = twice(100_000)
        first[0] = 2
        del first
        assert second.sum() == 100_001


@kernel
def mixed(x: f64[n], at: int):
    made = np.zeros(2)
    made[0] = x[at]
    return x, made, x[at] > 0, at * 1000


def test_calls_leak_no_reference():
    x, number = np.ones(3), 10**9

    def calls():
        for _ in range(200):
            assert mixed(x, at=1)[0] is x
            echo(1, number, 1.0, 1.0, False, number, 0.5)
            for bad, error in ((number, KernelFault), (1.5, ArgumentError)):
                try:
                    mixed(x, bad)
                except error:
                    continue
                raise AssertionError(bad)
        gc.collect()
        return [sys.getrefcount(value) for value in (x, x.dtype, number, np.True_, np.float32)]

    calls()
    before, blocks = calls(), sys.getallocatedblocks()
    assert calls() == before
    assert sys.getallocatedblocks() - blocks < 100


@kernel
def copy_grid(source, target):
    for i, row in enumerate(source):
        for j, value in enumerate(row):
            target[i, j] = value + 1


def test_views_of_one_buffer_skip_python_only_if_they_share_no_byte():
    rng, memory = np.random.default_rng(0), np.zeros(4096, np.uint8)
    copy_grid(*np.zeros((2, 6, 6), np.int16)[:, ::2, ::2])
    accepted = 0
    for _ in range(400):
        strides = rng.choice([-48, 36, 48, 96]), rng.choice([-4, 4, 6, 12])
        source, target = (
            np.ndarray((3, 3), np.int16, memory, 2048 + 2 * rng.integers(12), strides)
            for _ in range(2)
        )
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            copy_grid(source, target)
            is_native = not python_frames(copy_grid, source, target)
        if is_native and source.ctypes.data != target.ctypes.data:
            assert not np.shares_memory(source, target)
            accepted += 1
    assert accepted > 100
