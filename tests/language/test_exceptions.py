"""A fault is a KernelFault, and also the exception that Python raises."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from tests.support.language import assert_like_python, build, cpu_only, in_python

LINES = [
    "x[a + 5] = 1",
    "x[0] = (1, 2)[a + 2]",
    "x[0] = 7 // a",
    "x[0] = pow(7, 2, a)",
    "x[0] = 1 << a - 1",
    "x[0] = a + 2**40",
    "x[0] = int(math.inf * a)",
    "x[0] = math.isqrt(a - 1)",
    "x[:] = x[:2] + x",
    "assert a",
    "for i in range(a): pass\n    x[0] = i",
    "if not a: raise KeyError('absent')",
    "if not a: raise FileNotFoundError",
    "if not a: raise StopIteration('done')",
]


@pytest.mark.parametrize("line", LINES)
def test_a_fault_is_pythons_exception(engine, line):
    failing, x = build(f"def failing(x, a):\n    {line}"), np.zeros(3, np.int32)
    with pytest.raises(Exception) as python:
        in_python(failing, x, 0)
    assert_like_python(engine, failing, x, 0, may_raise=True)
    with pytest.raises(KernelFault) as caught:
        engine(failing, x, 0)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))
    assert isinstance(copy, python.type)


@cpu_only
def test_a_fault_unpickles_in_a_process_that_has_seen_none():
    with pytest.raises(IndexError) as caught:
        build("def failing(x):\n    x[9] = 1")(np.zeros(3))
    script = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__mro__)"
    command = [sys.executable, "-c", script]
    shown = subprocess.check_output(command, input=pickle.dumps(caught.value)).decode()
    assert "errors.KernelFault'" in shown and "'IndexError'" in shown


def test_an_exception_that_a_message_cannot_make_is_refused():
    with pytest.raises(CompileError, match="more than a message"):
        build("def failing(a):\n    raise UnicodeDecodeError('bad')")(1)
