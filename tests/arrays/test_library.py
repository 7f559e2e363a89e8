"""The registry, and how the library's functions appear to a kernel's author."""

import ast
import inspect
import subprocess
import sys

import numpy as np
import pytest

from kernelctl import CompileError
from kernelctl.frontend.lowering.primitives import PRIMITIVES
from kernelctl.frontend.source.locating import library_definition
from kernelctl.ir.walk import walk
from kernelctl.library import primitives, registry
from tests.arrays.support import assert_like_numpy, numbers, returning
from tests.support.language import build
from tests.support.language_files import lowered

ONE_FILE = """
from kernelctl.library.primitives import allocate, as_array, at, fold, np, reduce_axes
from kernelctl.library.registry import implements

def _range_of(group, dtype):
    return fold("maximum", group) - np.min(group)

@implements("numpy.ptp", out=True)
def ptp(a, axis=None, *, keepdims=False):
    return reduce_axes(_range_of, a, axis, keepdims, a.dtype)

@implements("numpy.flatnonzero")
def flatnonzero(a):
    a = as_array(a).ravel()
    found, count = np.empty(np.count_nonzero(a), np.int64), 0
    for i in range(a.size):
        if at(a, i):
            found[count] = i
            count += 1
    return found

@implements("numpy.ufunc.reduce")
def reduce(ufunc, array, /):
    total = array[0]
    for x in array[1:]:
        total = ufunc(total, x)
    return total
"""


def test_a_new_function_takes_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_ENTRIES", dict(registry.entries()))
    registry.entries.cache_clear()
    (path := tmp_path / "added.py").write_text(ONE_FILE)
    try:
        exec(compile(ONE_FILE, path, "exec"), {})
        text = """
            def added(a, row):
                a[0] = np.ptp(a * 2, 0) + np.ptp(a, axis=0, out=row)
                return np.ptp(a), np.flatnonzero(a > 0), np.maximum.reduce(a[1] + row)
        """
        assert_like_numpy(text, numbers((5, 7)), numbers(7))
    finally:
        registry.entries.cache_clear()


def test_each_primitive_that_is_declared_is_lowered():
    declared = {name for name, _ in inspect.getmembers(primitives, inspect.isfunction)}
    assert declared == set(PRIMITIVES)


def test_every_function_of_the_library_is_read_whole():
    for module in {inspect.getmodule(entry.function) for entry in registry.entries().values()}:
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.FunctionDef):
                assert ast.dump(library_definition(getattr(module, node.name))[1]) == ast.dump(node)


def test_statements_sites_and_remarks_point_at_the_call():
    calls = "(a + 1).var(0)\nnp.roll(a, k)\nnp.interp(a, a[0], a[1]) * 2\nnp.arange(k)\nmax(a[0])"
    definition = lowered(build(returning("a: f32[m, n], k: int", calls)))
    spans = {x.span for x in (*walk(definition.body), *definition.sites, *definition.remarks)}
    assert {span.file for span in spans} == {definition.span.file}
    assert {span.line for span in spans} >= {3, 4, 5, 6, 7}


def test_the_outer_product_of_any_binary_ufunc():
    outers = returning(
        "a, i", "np.hypot.outer(a, i[0])\nnp.less.outer(i, a)\nnp.outer(a > 0, a < 3)"
    )
    assert_like_numpy(outers, numbers(3), numbers((2, 2), np.int8), rtol=1e-15)
    with pytest.raises(CompileError, match="no attribute 'outer'"):
        lowered(build("def unary(a: f32[n]):\n    return np.sin.outer(a, a)"))


def test_a_kernel_of_loops_loads_no_library_function(tmp_path):
    (path := tmp_path / "plain.py").write_text(
        "import sys, math, numpy as np, kernelctl\n"
        "@kernelctl.kernel\n"
        "def plain(x):\n"
        "    y = np.zeros(x.shape[0], x.dtype)\n"
        "    y[0] = x.dtype.type(math.sqrt(x[0])) + np.abs(max(x[1], len(x)))\n"
        "    return y\n"
        "plain(np.ones(2))\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, check=True)
    assert "kernelctl.library.numpy" not in done.stdout.split()
