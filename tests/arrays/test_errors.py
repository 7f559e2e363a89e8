"""What is refused, and how shapes that do not fit are reported."""

import re

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from tests.support.language import build
from tests.support.language_files import lowered

PARAMETERS = "x: f32[n], y: f32[n + 1], a: f32[m, 3], b: f32[m, 4], i: i32[n], p: int"


@pytest.mark.parametrize(
    ("statement", "message", "hint"),
    [
        ("a + b", "the shapes (m, 3) and (m, 4) cannot be broadcast together", "never"),
        ("x * y", "the shapes (n,) and (n + 1,)", "never"),
        ("a[:] = b[0]", "the shape (4,) cannot be broadcast into the shape (m, 3)", "never"),
        ("a[0] += b[0]", "the shape (4,) cannot be broadcast into the shape (3,)", "never"),
        ("a[0] += a", "the result has 2 axes, so it cannot go in place into 1", "leading axes"),
        ("a @ b[0]", "the shapes (m, 3) and (4,) do not fit a matrix product", "never"),
        ("np.vstack((a, b))", "(m, 3) and (m, 4) cannot be joined", "never"),
        ("a[0].reshape(2, 2)", "(3,) cannot be reshaped to (2, 2)", "never"),
        ("np.sum(a, axis=1, out=b)", "the result has the shape (m,), but 'out' has", "never"),
        ("np.linalg.tensorinv(a)", "np.linalg.tensorinv is not", "linear-algebra.md"),
        ("np.add.resolve_dtypes(x)", "np.add.resolve_dtypes is not", "accumulate"),
        ("np.einsum_path(x)", "np.einsum_path is not", "nearest that works is np.einsum"),
        ("any(a)", "any takes a 1-D array, not a 2-D array", "np.any"),
        ("np.cumsun(x)", "np.cumsun is not", "cumsum"),
        ("x.sum(subok=True)", "wrong arguments for sum", "keepdims"),
        ("math.exp(x)", "expected a number, not a 1-D array of f32", "np"),
        ("x[x]", "must hold integers", "astype"),
        ("x[1:, 0]", "'x' is 1-D, but has 2 indices", "one index"),
        ("x[::0]", "step cannot be zero", "leave it out"),
        ("x[0.5:]", "a slice's bound must be an integer", "int()"),
        ("x[None, None, None, None, None, None]", "1 to 6 axes, not 7", "reshape"),
        ("a.sum(axis=2)", "the axis 2 is out of range for a 2-D array", "-2 to 1"),
        ("float(x)", "takes one number, not a 1-D array", "astype"),
        ("a.min(True)", "an axis cannot be a boolean", "keepdims"),
        ("np.round(x, None)", "expected a number, not None", "numbers"),
        ("np.isclose(x, x, out=x)", "wrong arguments for np.isclose", "rtol"),
        ("np.sum(a, (p, p + 1, p + 2))", "an axis must be a constant integer", "Const[int]"),
        ("i += x", "the result is f64, which cannot go in place into i32", "a[:] ="),
        ("np.sqrt(x, out=i)", "cannot go in place", "a[:] ="),
        ("x[0] = x[1:] + 1", "expected a number", "sum"),
    ],
)
def test_refusals_name_the_cause_and_a_way_out(statement, message, hint):
    with pytest.raises(CompileError) as caught:
        lowered(build(f"def refused({PARAMETERS}):\n    {statement}"))
    assert message in caught.value.message
    assert hint in caught.value.hint
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("statement", "first", "second"),
    [
        ("return a + b", (3,), (4,)),
        ("return a + b", (2, 3), (4, 5)),
        ("return a + b", (2, 3, 4), (2, 5, 4)),
        ("b[...] = a", (2, 3), (1, 3)),
        ("return a @ b", (2, 3), (4, 5)),
        ("return np.concatenate((a, b))", (2, 3), (2, 4)),
    ],
)
def test_a_fault_gives_both_shapes(statement, first, second):
    mismatched = build(f"def mismatched(a, b):\n    {statement}")
    pattern = f"{re.escape(str(first))}.*{re.escape(str(second))}"
    with pytest.raises(KernelFault, match=pattern) as caught:
        mismatched(np.zeros(first), np.zeros(second))
    assert caught.value.line == 2
    with pytest.raises(KernelFault) as caught:
        mismatched.reference(np.zeros(first), np.zeros(second))
    assert caught.value.line == 2


def test_a_very_long_expression_compiles():
    long = build(f"def long(x: f32[n]):\n    return x{' + x' * 400}")
    assert long(np.ones(3, np.float32)).tolist() == [401] * 3
