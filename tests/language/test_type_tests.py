"""`isinstance` and the tests of dtypes, which choose a branch at compile time."""

import numpy as np
import pytest

from kernelctl import CompileError
from tests.support.language import assert_like_python, build

CLASSES = "bool int float tuple str np.ndarray np.generic np.number np.integer np.signedinteger"
CLASSES += " np.unsignedinteger np.inexact np.floating np.float32 np.float64 np.bool_ (int,float)"


@pytest.mark.parametrize(
    "value",
    ["p", "p > 0", "p * 0.5", "a[0]", "a[0] > 0", "f64(p)", "u8(p)", "i64(p)", "a + 1", "(p, a)"],
)
def test_isinstance_follows_python(engine, value):
    tests = ", ".join(f"isinstance({value}, {kind})" for kind in CLASSES.split())
    assert_like_python(engine, build(f"def f(a, p):\n    return {tests}"), np.ones(2, "f4"), 3)


def test_isinstance_of_a_number_whose_type_depends_on_the_path(engine):
    merged = build("""
        def merged(a, p):
            x = 1
            if p:
                x = a[0]
            return isinstance(x, int), isinstance(x, np.floating), isinstance(x, (int, float))
    """)
    for p in 0, 1:
        assert_like_python(engine, merged, np.ones(2), p)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f4", "f8"])
def test_questions_about_a_dtype(engine, dtype):
    asked = build("""
        def asked(a):
            t = a.dtype
            same = t == np.float32, t == float, t != "int32", t in (np.uint8, bool), t == a[0].dtype
            classes = t.type is np.float32, t.type is float, t is np.float32
            kinds = t.kind == "f", t.kind in "iu", t.itemsize, np.issubdtype(t, np.integer)
            mixed = np.result_type(a, 1.0), np.result_type(t, np.int8), np.result_type(a[0], 1)
            sizes = mixed[0].itemsize, mixed[1].itemsize, mixed[2].itemsize
            return same + classes + kinds + sizes + (np.issubdtype(t, float),)
    """)
    assert_like_python(engine, asked, np.ones(2, dtype))


def test_a_branch_that_is_ruled_out_need_not_compile(engine):
    generic = build("""
        def size(x, scale=None):
            if scale is not None:
                return size_of(x) * scale
            return size_of(x)
        def size_of(x):
            if isinstance(x, tuple):
                return len(x)
            if isinstance(x, np.ndarray):
                return x[0] & 6 if np.issubdtype(x.dtype, np.integer) else x.size
            return abs(x)
        def generic(a, i):
            return size(a), size(i, 2), size((a, 1)), size(-2.5)
    """)
    assert_like_python(engine, generic, np.ones(3), np.full(2, 7))


@pytest.mark.parametrize(
    ("test", "message"),
    [("isinstance(p, abs)", "cannot test for abs"), ("isinstance(np, int)", "cannot test np")],
)
def test_what_isinstance_cannot_tell_is_refused(test, message):
    with pytest.raises(CompileError, match=message):
        build(f"def refused(p):\n    return {test}")(1)


@pytest.mark.parametrize(
    "body",
    [
        "return isinstance(math.sqrt(a[0]), float)",
        "return is_float(math.frexp(a[0])[0] * 2)",
        "return isinstance(math.exp(i64(p)), np.floating)",
        "return isinstance(math.sqrt(a[0]) > 0, bool)",
        "return is_float(0.0 if p else a[0])",
        "x = a[0]\n    for _ in range(p): p, x = int(is_float(x)), math.sqrt(x)\n    return p",
        "return is_float(a[0]), is_float(a[1]), is_float(math.sqrt(a[0]))",
        "return isinstance(a[0, ...], np.ndarray)",
        "return isinstance(np.where(p, a[0], a[1]), np.floating)",
    ],
)
def test_isinstance_of_what_only_stands_as_a_numpy_scalar_is_refused(body):
    text = f"def is_float(x):\n    return isinstance(x, float)\ndef f(a, p):\n    {body}"
    with pytest.raises(CompileError, match="cannot tell a NumPy scalar"):
        build(text)(np.ones(2, "f4"), 2)


def test_isinstance_beside_math_where_the_answer_is_sure(engine):
    sure = build("""
        def sure(a):
            x = math.sqrt(a[0]) if isinstance(a[0], np.floating) else a[1]
            return x, isinstance(x, (float, np.floating)), isinstance(x, np.ndarray)
    """)
    assert_like_python(engine, sure, np.ones(2, "f4"))


def test_a_recursive_call_carries_a_later_stand_in_to_isinstance():
    again = build("""
        def again(x, k):
            return isinstance(x, float) if k == 0 else again(math.sqrt(x), k - 1)
    """)
    with pytest.raises(CompileError, match="cannot tell a NumPy scalar"):
        again(np.float32(2), 1)
