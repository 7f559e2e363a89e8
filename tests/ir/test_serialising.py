import math

import pytest

from kernelctl.errors import Span
from kernelctl.ir.build import apply, constant
from kernelctl.ir.nodes import Let, Variable
from kernelctl.ir.serialising import deserialise, serialise
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Layout, Specialisation
from kernelctl.ir.types import F64


def test_data_and_records_come_back_with_their_types():
    value = (
        [1, True, None, "é\n\udc80", 1.0, b"\0\xff", 1 << 70],
        {("a.py", 3): Span("a.py", 3, 1, 2)},
        Specialisation(constants=(("tile", 32),), layouts=(("x", Layout.ROWS),)),
        Settings(lanes=8),
    )
    assert repr(deserialise(serialise(value))) == repr(value)


def test_values_that_compare_equal_but_compute_differently_differ():
    values = [0, False, 0.0, -0.0, math.nan, -math.nan, "0", (0,), [0]]
    assert len({serialise(value) for value in values}) == len(values)


def test_spans_can_be_kept_apart():
    def body(line):
        return tuple(
            Let(Variable(name, F64), constant(F64, 1), Span("k.py", line + offset))
            for offset, name in enumerate("ab")
        )

    here, there = [], []
    text = serialise(body(1), here)
    assert text == serialise(body(9), there)
    assert [statement.span.line for statement in deserialise(text, there)] == [9, 10]


def test_depth_is_no_limit():
    expression = Variable("x", F64)
    for _ in range(3000):
        expression = apply("add", expression, 1.0)
    text = serialise(expression)
    assert serialise(deserialise(text)) == text


@pytest.mark.parametrize(
    "text", ["", "[]", "[1,2]", "3", '[["open",1],"x"]', '[["Span",9]]', '[["float",1],"00"]']
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        deserialise(text)
