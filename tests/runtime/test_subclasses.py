"""A subclass of a number, a tuple or an array is taken only if it computes as its base does."""

from collections import namedtuple
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, f64, kernel


def subclass(base, **members):
    return type("Own", (base,), members)


def typed(x: f64):
    return x * 2


@pytest.mark.parametrize(
    "value",
    [
        subclass(float, __mul__=lambda *_: 0)(2),
        subclass(int, __iadd__=lambda *_: 0)(2),
        subclass(np.float64, __neg__=lambda _: 0)(2),
        np.array(5).view(subclass(np.ndarray, __array_wrap__=lambda *_: 0)),
    ],
    ids=["float", "int", "numpy", "wrap"],
)
def test_its_own_arithmetic_is_refused(value):
    for made in kernel(typed), kernel(lambda x: x * 2):
        assert made(1.0) == made(1) == 2
        with pytest.raises(ArgumentError, match="its own arithmetic"):
            made(value)
    with pytest.raises(CompileError, match="its own arithmetic"):
        kernel(lambda: value * 2)()


@pytest.mark.parametrize(
    "value", [True, IntEnum("Level", "LOW").LOW, subclass(float, __repr__=lambda _: "one")(1)]
)
def test_plain_arithmetic_is_taken(value):
    assert kernel(lambda x: x * 2)(value) == kernel(lambda: value * 2)() == 2


def test_a_named_tuple_may_add_members_but_not_replace_them():
    class Typed(NamedTuple):
        a: float

    base, point = namedtuple("Point", "a"), Typed(1.0)
    field = kernel(lambda: point.a)
    assert field() == 1
    point = subclass(base, twice=property(lambda self: 2 * self.a))(2.0)
    assert field() == 2
    for members in {"a": property(lambda _: 100.0)}, {"__getitem__": lambda *_: 100.0}:
        point = subclass(base, **members)(1.0)
        with pytest.raises(CompileError, match="its own fields"):
            field()
