"""Runs a random program in NumPy, compiled and in the reference, on inputs of several shapes."""

import random
import warnings

import numpy as np

import kernelctl
from tests.arrays.generator import Generator, Rejected, make_inputs
from tests.arrays.support import strides_that_matter
from tests.support.language import build


def generate(seed, kind=Generator):
    """The generator and its text, from the first seed at or after this one that gives a program."""
    for attempt in range(100):
        generator = kind(seed * 100 + attempt)
        try:
            return generator, generator.source()
        except Rejected:
            continue
    raise AssertionError("no program was found")


def other_sizes(seed):
    """Empty axes, axes of 1 that stretch at run time, and axes long enough for whole vectors."""
    rng = random.Random(seed)
    for choices in [(0, 1, 2, 3)] * 4 + [(1, 2, 3, 4, 5)] * 6 + [(9, 18, 35)] * 2:
        side = rng.choice(choices)
        sizes = {axis: rng.choice([side, rng.choice(choices)]) for axis in "mn"}
        yield sizes | {"k": rng.randint(1, 3), "p": rng.randint(0, 2), "q": rng.randint(-3, 3)}


def outcome(function, inputs, errors):
    """The results and the arguments afterwards, or the exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            results = function(*inputs.values())
    except errors as error:
        return error
    return [*results, *inputs.values()]


def assert_agree(actual, expected, where):
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        note = f"value {number}, {where}"
        if np.asarray(wanted).dtype.kind == "f":
            precision = 2e-5 if np.asarray(wanted).dtype == np.float32 else 1e-12
            np.testing.assert_allclose(got, wanted, precision, precision, err_msg=note, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, note, strict=True)
        if np.ndim(wanted) and wanted.flags.writeable:  # a diagonal is returned as a copy
            assert strides_that_matter(got) == strides_that_matter(wanted), note


def check(seed, kind=Generator):
    """Gives the number of shapes on which there were values to compare."""
    generator, text = generate(seed, kind)
    kernel = build(text)
    layouts = generator.layouts
    compared = 0
    for sizes in [generator.sizes, *other_sizes(seed)]:
        # Shapes with an axis of 0 or 1 have every layout, and each new mixture compiles anew.
        if layouts and min(sizes[axis] for axis in "kmn") <= 1:
            continue
        inputs = [make_inputs(generator.dtypes, sizes, seed, layouts) for _ in range(3)]
        where = f"seed {seed}, {sizes}, {layouts}, {generator.dtypes}\n{text}"
        expected = outcome(kernel.__wrapped__, inputs[0], (ValueError, IndexError, OverflowError))
        for function, arguments in zip((kernel, kernel.reference), inputs[1:], strict=True):
            try:
                actual = outcome(function, arguments, kernelctl.KernelFault)
            except kernelctl.CompileError as error:
                raise AssertionError(where) from error
            if isinstance(expected, Exception):
                assert isinstance(actual, Exception), f"NumPy says {expected!r}, {where}"
            else:
                assert not isinstance(actual, Exception), f"{actual}, {where}"
                assert_agree(actual, expected, where)
        compared += not isinstance(expected, Exception)
    return compared
