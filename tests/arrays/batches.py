"""Compares many expressions with NumPy for the price of one compile."""

import warnings

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from tests.arrays.support import returning, strides_that_matter, with_strides_kept
from tests.support.language import ON_CPU, build
from tests.support.language_files import lowered


def result_of(function, arguments):
    with warnings.catch_warnings(action="ignore"):  # NumPy's, about NaN and empty axes
        return function(*map(with_strides_kept, arguments))


def assert_same(actual, wanted, note):
    """Types, values, and for arrays that are not copied from a GPU, strides and writability."""
    if isinstance(wanted, tuple | list):
        assert (type(actual), len(actual)) == (type(wanted), len(wanted)), note
        for pair in zip(actual, wanted, strict=True):
            assert_same(*pair, note)
        return
    if (dtype := np.asarray(wanted).dtype).kind in "fc":
        precision = 40 * np.finfo(dtype).eps
        np.testing.assert_allclose(actual, wanted, precision, precision, err_msg=note, strict=True)
    else:
        np.testing.assert_array_equal(actual, wanted, note, strict=True)
    if ON_CPU and np.ndim(wanted):
        assert strides_that_matter(actual) == strides_that_matter(wanted), note
        assert actual.flags.writeable == wanted.flags.writeable, note


def assert_batch(parameters, expressions, inputs):
    """A line holds one or more expressions. Each of `inputs` is a tuple of arguments."""
    lines = [f"({line.strip()})" for line in expressions.strip().splitlines()]
    kernel = build(returning(parameters, "\n".join(lines)))
    for arguments in inputs:
        expected = result_of(kernel.__wrapped__, arguments)
        for function in kernel, kernel.reference:
            for row in zip(result_of(function, arguments), expected, lines, strict=True):
                assert_same(*row)


def assert_faults(parameters, expressions, *arguments):
    """Each expression raises what it does in NumPy, at its own line."""
    lines = [line.strip() for line in expressions.strip().splitlines()]
    body = "".join(f"    if case == {k}:\n        {line}\n" for k, line in enumerate(lines))
    kernel = build(f"def faulty(case, {parameters}):\n{body}")
    for case, line in enumerate(lines):
        with pytest.raises(Exception) as expected:
            result_of(kernel.__wrapped__, (case, *arguments))
        with pytest.raises(KernelFault) as caught:
            result_of(kernel, (case, *arguments))
        assert isinstance(caught.value, expected.type), line
        assert caught.value.line == 3 + 2 * case, line


def assert_refused(call, message):
    with pytest.raises(CompileError, match=message) as caught:
        lowered(build(f"def refused(x: f32[n], a: f32[m, n], i: i64[n], p: int):\n    {call}"))
    assert caught.value.line == 2
