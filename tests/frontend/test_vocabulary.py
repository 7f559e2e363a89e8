"""The names that a kernel's author writes with, and what the front end infers from them."""

import functools
import math

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, dims, f32, i8, kernel, u8
from kernelctl.frontend.lowering.builtins import FUNCTIONS
from kernelctl.frontend.scalars.maths import CONSTANTS, SCALAR_FUNCTIONS
from kernelctl.library.registry import entries
from kernelctl.reference.library import function_named
from tests.support.language import NUMPY, build
from tests.support.language_files import lowered

m, n = dims("m", "n")


@pytest.mark.parametrize("name", NUMPY)
def test_a_type_is_a_dtype_and_a_cast_in_plain_python(name):
    kind = getattr(kernelctl, name)
    assert np.zeros(2, kind).dtype == np.arange(2).astype(kind).dtype == NUMPY[name]
    assert (type(kind(1)), kind(1)) == (NUMPY[name], 1)


def test_casts_in_plain_python_follow_the_language():
    assert (u8(-1), i8(200), u8(1e9), i8(math.nan), f32(1e300)) == (255, -56, 255, 0, math.inf)


def test_annotations():
    @kernel
    def annotated(
        a: bool,
        b: int,
        c: float,
        d: np.uint16,
        e: f32[2 * n - m + 1, 3],
        f: u8[:, n],
        g: np.ndarray,
    ):
        pass

    types = [str(parameter.type) for parameter in annotated.signature.parameters]
    assert types == ["bool", "int", "float", "u16", "f32[-m + 2 * n + 1, 3]", "u8[:, n]", "None"]


def test_math_is_complete_but_for_its_exact_sums():
    known = {*FUNCTIONS, *SCALAR_FUNCTIONS, *CONSTANTS, *entries()}
    missing = {name for name in dir(math) if name[0] != "_" and f"math.{name}" not in known}
    assert missing <= {"fsum", "sumprod", "integer"}  # the last is a module


def test_the_reference_knows_every_function():
    for name in (*FUNCTIONS, *SCALAR_FUNCTIONS):
        assert callable(function_named(name))


def test_access_is_inferred_through_helpers_and_rebinding():
    inferred = build("""
        def put(row, value):
            row[0] = value
        def inferred(a: f32[n], b: f32[m, n], c: f32[n], d: f32[n], e: f32[n], f: f32[n]):
            put(b[0], a[0] + len(f))
            c[0] += 1
            chosen = d if n > 3 else e
            chosen[0] = 0
    """)
    accesses = [argument.access for argument in lowered(inferred).info.arguments]
    assert accesses == ["read", "write", "read_write", "write", "write", "unused"]


@pytest.mark.parametrize("loop", ["range", "prange"])
@pytest.mark.parametrize(
    ("start", "step", "topics"),
    [
        ("0.0", "x[i] * counts[i]", ["widening"]),
        ("0.0", "x[i] * f32(counts[i]) * 0.5", []),
        ("0", "small[i]", ["warning"]),
        ("0", "counts[i]", []),
        ("i64(0)", "small[i]", []),
    ],
)
def test_remarks_on_widening_and_narrowing(loop, start, step, topics):
    remarked = build(f"""
        def remarked(x: f32[n], counts: i32[n], small: u8[n]):
            total = {start}
            for i in {loop}(n):
                total += {step}
            return total, x[0] * counts[0]
    """)
    assert [remark.topic for remark in lowered(remarked).remarks] == topics


def generator(x):
    yield x


async def coroutine(x):
    return x


def ping(x):
    return pong((x,))  # a new type at every depth


def pong(x):
    return ping(x)


@pytest.mark.parametrize(
    "function",
    [generator, coroutine, ping, abs, int, functools.partial(pow, 2), "".join],
    ids=lambda function: getattr(function, "__name__", "partial"),
)
def test_whatever_is_decorated_fails_only_when_called(function):
    decorated = kernel(function)
    with pytest.raises(CompileError) as caught:
        decorated(1)
    assert caught.value.hint


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_functions_that_math_gained_in_python_3_15(dtype):
    newest = build("""
        def newest(x):
            kinds = math.signbit(x), math.isnormal(x), math.issubnormal(x)
            return kinds + (math.fmin(x, 1), math.fmax(x, 1))
    """)
    least = np.finfo(dtype).smallest_normal
    cases = {
        -0.0: (True, False, False, 0, 1),
        least: (False, True, False, least, 1),
        -least / 2: (True, False, True, -least / 2, 1),
        math.inf: (False, False, False, 1, math.inf),
        math.nan: (False, False, False, 1, 1),
    }
    for x, expected in cases.items():
        assert newest(dtype(x)) == newest.reference(dtype(x)) == expected
