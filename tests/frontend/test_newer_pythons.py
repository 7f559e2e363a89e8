"""Annotations and imports in the forms that each version of Python adds."""

import sys
from typing import Annotated, ForwardRef

import numpy as np
import pytest

from kernelctl import Const, f32, kernel
from tests.support.language_files import load_text

HEADING = "from kernelctl import *\nimport numpy as np\n"
FUTURES = ["", "from __future__ import annotations\n"]


def since(minor):
    return pytest.mark.skipif(sys.version_info < (3, minor), reason=f"it needs Python 3.{minor}")


def types_of(made):
    return [str(parameter.type) for parameter in made.signature.parameters]


def test_quoted_and_annotated_parts():
    @kernel
    def k(
        x: Annotated[f32["n"], "metres"],  # noqa: F821
        a: ForwardRef("f32"),
        count: Const["int"],
    ) -> tuple["f32", "int"]:
        return x[0] * a, count

    assert types_of(k) == ["f32[n]", "f32", "Const[int]"]
    assert k(np.float32([2]), 3, 4) == (6, 4)


@since(12)
@pytest.mark.parametrize("future", FUTURES)
def test_type_aliases(tmp_path, future):
    text = """
type Real = Single
type Single = f32
type Vector = f32[n]
type Grid[rows, columns] = f64[rows, columns]
type Both = tuple[Real, int]
m, n = dims("m", "n")

@kernel
def k(x: Vector, a: Real, grid: Grid[m, 2], count: Const[Real]) -> Both:
    total: Real = 0.5
    return total + a * x[0], m + n
"""
    made = load_text(tmp_path / "k.py", future + HEADING + text)
    assert types_of(made) == ["f32[n]", "f32", "f64[m, 2]", "Const[f32]"]
    assert repr(made(np.float32([2]), 3, np.ones((4, 2)), 1)) == "(np.float32(6.5), 5)"


@since(12)
@pytest.mark.parametrize("future", FUTURES)
@pytest.mark.parametrize("value", ["missing", "Vector", "'Vector'"])
def test_an_alias_that_means_nothing(tmp_path, future, value):
    text = f"type Vector = {value}\n@kernel\ndef k(x: Vector):\n    return x + 1\n"
    assert load_text(tmp_path / "k.py", future + HEADING + text)(1) == 2


@since(14)
def test_forward_references(tmp_path):
    text = """
@kernel
def k(x: Later[n + 1], a: Later) -> Later:
    return x[n] * a

Later = f32
"""
    made = load_text(tmp_path / "k.py", HEADING + text)
    assert types_of(made) == ["f32[n + 1]", "f32"]
    assert made(np.float32([1, 2]), 3) == made.with_settings(checked=False)(np.float32([2]), 3) == 6
    undefined = load_text(tmp_path / "k.py", HEADING + text.replace("Later = f32", ""))
    assert [x.type for x in undefined.signature.parameters] == [None, None]


def test_annotations_mean_what_they_did_at_the_definition():
    made = []
    for element in np.float32, np.int16:

        @kernel
        def k(a: element):
            return a

        made.append(k)
    assert [types_of(k) for k in made] == [["f32"], ["i16"]]


@since(15)
@pytest.mark.parametrize("future", FUTURES)
def test_lazy_imports(tmp_path, future):
    (tmp_path / "tools.py").write_text(
        "lazy from math import sqrt\nGAIN = 2\ndef root(v):\n    return sqrt(v)\n"
    )
    text = """
from kernelctl import kernel
lazy import math
lazy import numpy as np
lazy import tools
lazy import no_such_module
lazy from tools import GAIN, root
lazy from kernelctl import f32, prange

@kernel
def k(x: f32[:], a: np.int8):
    if GAIN > 5:
        return no_such_module.value
    for i in prange(len(x)):
        x[i] = math.floor(root(x[i]) * GAIN) + np.abs(a) + tools.sqrt(4.0)
"""
    x = np.float32([4, 9])
    load_text(tmp_path / "k.py", future + text)(x, -1)
    assert x.tolist() == [7, 9]
