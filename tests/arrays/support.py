"""Shared by the tests of array statements."""

import copy
import ctypes
import warnings

import numpy as np

from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Allocate, For, If
from kernelctl.ir.walk import bodies
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.runtime.binding import bind
from kernelctl.runtime.compilation import define
from tests.support.language import build


def numbers(shape, dtype=np.float64, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    low = 0 if np.dtype(dtype).kind in "ub" else -5
    return np.random.default_rng(seed).integers(low, 6, shape).astype(dtype)


def _within(array, padding, step):
    """The same values, in a larger array."""
    larger = np.zeros([step * extent + padding for extent in array.shape], array.dtype)
    place = larger[tuple(slice(0, step * extent, step) for extent in array.shape)]
    place[...] = array
    return place


# Each gives a new array with the same values.
LAYOUTS = {
    "rows": np.copy,
    "columns": lambda array: array.copy(order="F"),
    "rotated": lambda array: np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0),
    "padded rows": lambda array: _within(array, 1, 1),
    "padded columns": lambda array: _within(array.T, 1, 1).T,
    "strided rows": lambda array: _within(array, 0, 2),
    "strided columns": lambda array: _within(array.T, 0, 2).T,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
}


def with_strides_kept(value):
    """A copy. NumPy's own would close the gaps."""
    if not isinstance(value, np.ndarray) or not value.size:
        return copy.deepcopy(value)
    low, high = np.lib.array_utils.byte_bounds(value)
    memory = bytearray(ctypes.string_at(low, high - low))
    return np.ndarray(value.shape, value.dtype, memory, value.ctypes.data - low, value.strides)


def strides_that_matter(value):
    axes = zip(value.shape, value.strides, strict=True) if np.ndim(value) and value.size else ()
    return [stride for extent, stride in axes if extent > 1]


def outputs(function, arguments):
    """What a call returns and leaves in a copy of its arguments."""
    copies = {id(x): with_strides_kept(x) for x in arguments}
    arguments = [copies[id(x)] for x in arguments]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, about NaN and empty axes
        results = function(*arguments)
    results = results if isinstance(results, tuple) else () if results is None else (results,)
    return [*results, *arguments]


def assert_like_numpy(kernel, *arguments, rtol=0.0):
    """Compiled and in the reference: NumPy's values, shapes, dtypes and strides."""
    kernel = build(kernel) if isinstance(kernel, str) else kernel
    expected = outputs(kernel.__wrapped__, arguments)
    for function in kernel, kernel.reference:
        pairs = zip(outputs(function, arguments), expected, strict=True)
        for number, (actual, wanted) in enumerate(pairs):
            note = f"value {number} of {function}"
            if rtol and np.asarray(wanted).dtype.kind == "f":
                np.testing.assert_allclose(actual, wanted, rtol, rtol, err_msg=note, strict=True)
            else:
                np.testing.assert_array_equal(actual, wanted, note, strict=True)
            assert strides_that_matter(actual) == strides_that_matter(wanted), note


def returning(parameters, expressions):
    """The text of a function that returns the expressions, which are one to a line."""
    lines = [line.strip() for line in expressions.strip().splitlines()]
    return (
        f"def listed({parameters}):\n    return (\n"
        + "".join(f"        {x},\n" for x in lines)
        + "    )"
    )


class Plan:
    """A kernel after fusion, on the path that runs when no shape has to stretch."""

    def __init__(self, text, *arguments):
        kernel = build(text)
        definition = define(kernel, bind(kernel, arguments, {}).specialisation)
        outcome = run_passes(definition, Machine(), "report-allocations")
        self.remarks = [(x.span.line, x.message) for x in outcome.remarks]
        self.nests = self.cold_sides = 0
        self.allocated_ranks = []
        self._count(outcome.definition.body, in_nest=False)

    def _count(self, body, in_nest):
        for statement in body:
            is_nest = isinstance(statement, For) and statement.parallel
            is_rare = isinstance(statement, If) and statement.rare
            self.nests += is_nest and not in_nest
            if isinstance(statement, Allocate):
                self.allocated_ranks.append(len(statement.shape))
            self.cold_sides += is_rare
            for inner in bodies(statement)[is_rare:]:
                self._count(inner, in_nest or is_nest)
