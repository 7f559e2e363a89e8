"""Only the text that a function was compiled from is ever taken for its source."""

import ast
import importlib
import linecache
import sys

import numpy as np
import pytest

from kernelctl import CompileError, kernel

SHIFT = "import math\n\n\ndef shift(a, by=1):\n    return math.floor(a) + by * 2\n"


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports some text as a module, and gives that module and its file."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def make(text):
        (file := tmp_path / "edited.py").write_text(text)
        return importlib.import_module("edited"), file

    yield make
    sys.modules.pop("edited", None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* 2", "* 3"),
        ("* 2", "* 2.0"),
        ("+ by", "- by"),
        ("floor", "trunc"),
        ("(a, by=1)", "(by, a=1)"),
        ("    return", "    a = 0\n    return"),
        ("def shift", "def other"),
        ("return", "return ("),
    ],
)
def test_a_file_that_was_saved_since_is_refused(imported, old, new):
    module, file = imported(SHIFT)
    shift = module.shift
    file.write_text(SHIFT.replace(old, new))
    for made in kernel(shift), kernel(lambda a: shift(a)):
        with pytest.raises(CompileError, match="no plain 'def shift' with this code"):
            made(1.5)


def test_an_edit_elsewhere_in_the_file_does_no_harm(imported):
    module, file = imported(SHIFT)
    file.write_text("# Moved down.\n\ndef shift(a):\n    return 0\n" + SHIFT)
    assert kernel(module.shift)(1.5) == 3


def test_a_function_that_was_compiled_once_outlives_its_file(imported):
    module, file = imported(SHIFT)
    assert kernel(module.shift)(1.5) == 3
    file.unlink()
    assert kernel(lambda a: module.shift(a, 2))(1.5) == 5


def test_an_edited_lambda_is_refused(imported):
    module, file = imported("double = lambda a: a * 2\n")
    file.write_text("double = lambda a: a * 3\n")
    with pytest.raises(CompileError, match="with this code"):
        kernel(module.double)(1)


CHECKED = "def checked(a):\n    assert a > 0, 'low'\n    return a + 1\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [("", ""), ("> 0", "> 5"), ("> 0", "< 0"), ("+ 1", "+ 2"), ("assert a > 0, 'low'", "pass")],
)
def test_assertions_that_pytest_rewrote(imported, old, new):
    pytest.register_assert_rewrite("edited")
    module, file = imported(CHECKED)
    assert "@pytest_ar" in module.checked.__code__.co_names
    file.write_text(CHECKED.replace(old, new))
    if old:
        with pytest.raises(CompileError, match="with this code"):
            kernel(module.checked)(1)
    else:
        assert kernel(module.checked)(1) == 2


def test_a_cell_whose_statements_are_compiled_one_by_one(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, SHIFT.splitlines(True), "<cell>"))
    scope = {}
    for statement in ast.parse(SHIFT).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), scope)
    assert kernel(scope["shift"])(1.5) == 3


class Methods:
    @staticmethod
    def total(x):
        __sum = 0.0
        for value in x:
            assert value >= 0 and np.isfinite(value)
            __sum += value
        return __sum


def test_private_names_in_a_method():
    assert kernel(Methods.total)(np.ones(3)) == 3
