"""Shared by the language suite, which runs on whatever target KERNELCTL_TARGET names."""

import atexit
import itertools
import math
import os
import shutil
import tempfile
import textwrap
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import kernelctl
from kernelctl.language.scalars import SCALAR_KINDS

ON_CPU = os.environ.get("KERNELCTL_TARGET", "cpu").startswith("cpu")
# Vulkan promises NumPy's bits for + - * of normal numbers, and leaves the rest to the device.
ON_VULKAN = os.environ.get("KERNELCTL_TARGET", "cpu").startswith("vulkan")
cpu_only = pytest.mark.skipif(not ON_CPU, reason="the language promises this on the CPU alone")

SHORT = (0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)
LONG = 200_003  # enough for several threads

SIGNED = ("i8", "i16", "i32", "i64")
UNSIGNED = ("u8", "u16", "u32", "u64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("f32", "f64")
NUMBERS = INTEGERS + FLOATS
NUMPY = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}").type for name in NUMBERS} | {
    "b8": np.bool_
}


class Engine(NamedTuple):
    """Calls a kernel's compiled code, or its reference. Both must give the expected values."""

    compiled: bool

    def __call__(self, kernel, *arguments, **keywords):
        return (kernel if self.compiled else kernel.reference)(*arguments, **keywords)

    @property
    def lengths(self):
        return (*SHORT, 1000, LONG) if self.compiled else (0, 1, 9, 300)

    @property
    def shapes(self):
        small = (0, 3), (3, 0), (1, 1), (2, 9), (9, 2), (17, 15)
        large = (8, 8), (33, 65), (64, 31), (1, 1000), (1000, 1), (517, 389)
        return small + large if self.compiled else small


@cache
def _folder():
    folder = tempfile.mkdtemp(prefix="kernelctl-language-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


_numbers = itertools.count()


@cache
def build(text, **settings):
    """The last function of `text`, as a kernel. The language's names and m, n, k are in scope."""
    text = textwrap.dedent(text).strip("\n") + "\n"
    path = _folder() / f"kernel_{next(_numbers)}.py"
    path.write_text(text)
    scope = {
        name: getattr(kernelctl, name) for name in (*SCALAR_KINDS, "prange", "Const", "kernel")
    }
    scope |= {"math": math, "np": np, **dict(zip("mnk", kernelctl.dims(*"mnk"), strict=True))}
    exec(compile(text, path, "exec"), scope)
    return kernelctl.kernel(list(scope.values())[-1], **settings)


def edges(name):
    """The values of a type where operators most often go wrong."""
    kind = NUMPY[name]
    if name == "b8":
        return np.array([False, True])
    if name in FLOATS:
        info = np.finfo(kind)
        sizes = [0.0, 0.1, 0.5, 1.0, 2.5, 3.5, 300.75, 3e9, 1e19, info.max, np.inf]
        sizes += [2.0**-80] if ON_VULKAN else [info.smallest_subnormal, info.smallest_normal]
        return np.array([*sizes, *(-size for size in sizes), np.nan], kind)
    info = np.iinfo(kind)
    values = [0, 1, 2, 3, 7, 100, info.bits - 1, info.bits, info.max // 2 + 1, info.max - 1]
    negative = [-1, -2, -7, -100, info.min + 1, info.min] if info.min else []
    return np.array([*values, info.max, *negative], kind)


def sample(name, shape, low=-50, high=50, seed=0):
    """Whole numbers, so that float sums are exact in any order."""
    low = max(low, 0) if name in (*UNSIGNED, "b8") else low
    return np.random.default_rng(seed).integers(low, high, shape).astype(NUMPY[name])


def assert_same(actual, expected, context=""):
    """Equal in shape, type and bits, except that all NaNs are alike."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, str(context), strict=True)
    if expected.dtype.kind == "f":
        signs = (np.signbit(x) & ~np.isnan(x) for x in (actual, expected))
        np.testing.assert_array_equal(*signs, f"the sign of zero {context}")


def in_python(kernel, *arguments):
    """Runs the undecorated function itself. It must not name a dimension in its body."""
    with np.errstate(all="ignore"):
        return kernel.__wrapped__(*arguments)


def _as_python(result):
    """NumPy would compare an integer with a float by rounding it."""
    if isinstance(result, tuple):
        return tuple(map(_as_python, result))
    return result.item() if isinstance(result, np.generic) else result


def assert_like_python(engine, kernel, *arguments, may_raise=False):
    """The same result and arrays as CPython gives; with `may_raise`, or the same exception."""
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    try:
        expected = in_python(kernel, *copies)
    except Exception as error:
        if not may_raise:
            raise
        with pytest.raises(type(error)) as caught:
            engine(kernel, *arguments)
        assert isinstance(caught.value, kernelctl.KernelFault)
        return
    np.testing.assert_equal(_as_python(engine(kernel, *arguments)), _as_python(expected))
    for number, (actual, wanted) in enumerate(zip(arguments, copies, strict=True)):
        assert_same(actual, wanted, f"argument {number}")


def line_of(kernel, fragment):
    """The first line, from the kernel's start, that holds `fragment`."""
    code = kernel.__wrapped__.__code__
    lines = Path(code.co_filename).read_text().splitlines()
    return next(n for n in range(code.co_firstlineno, len(lines) + 1) if fragment in lines[n - 1])
