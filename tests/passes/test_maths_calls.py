"""Many uses of a long maths function share one copy, which gives what an inlined one gives."""

import numpy as np
import pytest

from kernelctl.ir.nodes import Call, For
from kernelctl.ir.parser import parse_definition
from kernelctl.ir.printer import format_definition
from kernelctl.ir.walk import contains, walk
from kernelctl.passes.common import inline_maths
from kernelctl.passes.cpu.pipeline import run_passes
from tests.support.language import build
from tests.support.passes import AVX2, lowered


def sines(count, indent):
    return "".join(f"{indent}v = math.sin(v + {number}.5)\n" for number in range(count))


def optimised(source):
    return run_passes(lowered(build(source)), AVX2).definition


def each_element(count):
    head = "def f(x: f64[n]):\n    for i in prange(n):\n        v = x[i]\n"
    return f"{head}{sines(count, ' ' * 8)}        x[i] = v"


def test_a_few_uses_are_inlined():
    assert not optimised(each_element(4)).functions


def test_many_uses_call_one_copy_for_each_width():
    definition = optimised(each_element(100))
    assert [x.name for x in definition.functions] == ["sin_f64x16.0", "sin_f64x4.0"]
    assert sum(type(x) is Call for x in walk(definition.body)) == 200
    text = format_definition(definition)
    assert format_definition(parse_definition(text)) == text


def test_a_loop_keeps_its_own_copy_when_the_code_before_it_has_too_many():
    loop = "    for i in range(n):\n        x[i] = v = math.sin(v + x[i])"
    definition = optimised(f"def f(x: f64[n], v: f64):\n{sines(100, ' ' * 4)}{loop}")
    loops = [x for x in definition.body if type(x) is For]
    assert contains(definition.body, Call) and loops and not contains(loops, Call)


def test_many_uses_give_numpys_answer():
    x = np.linspace(-1e9, 1e9, 77)
    expected = x.copy()
    for number in range(100):
        expected = np.sin(expected + (number + 0.5))
    build(each_element(100))(x)
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("type, lanes", [("f32", None), ("f64", None), ("f64", 1)])
def test_a_call_gives_the_same_bits_as_an_inlined_copy(monkeypatch, type, lanes):
    """With tables, loops and rare paths among them, and under a mask."""
    source = (
        f"def f(x: {type}[n], out: {type}[3, n]):\n"
        "    for i in prange(n):\n"
        "        if x[i] != 2:\n"
        "            out[0, i] = np.cos(x[i])\n"
        "        out[1, i] = np.fmod(x[i], 0.3)\n"
        "        out[2, i] = math.gcd(i, 360)"
    )
    values = [0, -0.0, 2, 1e-40, 3e30, -1e22, np.inf, np.nan, *np.linspace(-50, 50, 93)]
    x, results = np.array(values, type.replace("f", "float")), []
    for limit in (inline_maths.INLINED_MATHS, -1):
        monkeypatch.setattr(inline_maths, "INLINED_MATHS", limit)
        kernel = build(source).with_settings(name=f"called_{limit < 0}", lanes=lanes)
        assert (".0(" in kernel.compile(target="cpu").listing("ir")) == (limit < 0)
        results.append(np.zeros((3, len(x)), x.dtype))
        kernel.compile(target="cpu")(x, results[-1])
    np.testing.assert_array_equal(*results)
