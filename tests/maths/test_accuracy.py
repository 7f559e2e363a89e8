"""A seeded sample of every approximated function. benchmarks/accuracy.py runs the full sweep."""

import math
from functools import cache

import numpy as np
import pytest

from benchmarks.accuracy import greatest_error, truth_kernel
from kernelctl import kernel, prange
from tests.support.maths import (
    CASES,
    FAST_BOUND,
    OLD_TARGETS,
    PROMISED,
    TYPES,
    evaluate,
    true_results,
)
from tests.support.maths_inputs import sample

TARGETS = ["cpu", *OLD_TARGETS[:1]]


@cache
def problem(name, dtype):
    operands = sample(name, CASES[name].arity, dtype, 3000 if name in PROMISED else 800)
    return operands, true_results(name, operands)


def assert_within(bound, name, dtype, target, fast_math):
    operands, truth = problem(name, dtype)
    results = evaluate(CASES[name].function, operands, target, fast_math)
    errors = truth.errors(results)
    worst = errors.argmax()
    assert errors[worst] <= bound, ([x[worst] for x in operands], results[worst])
    # At zeros, infinities and NaN, a result of 0, 1 or infinity is not a matter of tolerance.
    special = np.any([(x == 0) | ~np.isfinite(x) for x in operands], axis=0)
    special &= np.isin(np.abs(truth.library), [0, 1, np.inf])
    np.testing.assert_array_equal(results[special], truth.library[special])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", CASES)
def test_error_is_within_the_documented_bound(name, dtype, target):
    assert_within(CASES[name].bound, name, dtype, target, False)


@pytest.mark.parametrize("target", ["cpu", *OLD_TARGETS[1:]])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", PROMISED)
def test_fast_math_is_within_its_bound(name, dtype, target):
    assert_within(FAST_BOUND, name, dtype, target, True)


EXPONENTS = (-4, -3, -2, -1, -0.5, 0.5, 2, 3, 4, 5, 6, 7, 8)


def constant_powers(x, out):
    for i in prange(len(x)):
        for row, exponent in enumerate(EXPONENTS):
            out[row, i] = x[i] ** exponent


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_constant_exponents_keep_the_bound_of_pow(dtype, fast_math):
    """Small ones become products, a division or a square root."""
    (x,) = sample("cbrt", 1, dtype, 1000)
    out = np.empty((len(EXPONENTS), len(x)), dtype)
    kernel(constant_powers, fast_math=fast_math)(x, out)
    for exponent, results in zip(EXPONENTS, out, strict=True):
        errors = true_results("power", [x, np.full_like(x, exponent)]).errors(results)
        assert errors.max() <= (FAST_BOUND if fast_math else 3), (exponent, x[errors.argmax()])


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("function", [np.tanh, math.erf])
def test_a_sigmoid_reaches_one_and_never_passes_it(function, fast_math):
    x = np.arange(*np.array([3, 10], np.float32).view(np.int32), dtype=np.int32).view(np.float32)
    results = evaluate(function, [x], fast_math=fast_math)
    assert results.max() == results[-1] == 1


def whole_results(dtype):
    """Functions, their operands, and results that the type holds exactly."""
    info = np.finfo(dtype)
    twos = range(info.minexp - info.nmant, info.maxexp)
    tens = range(11 if dtype is np.float32 else 23)
    powers = [(x, y) for x in range(-40, 100) for y in range(54) if abs(x) ** y < 2**info.nmant]
    factorials = range(14 if dtype is np.float32 else 23)
    return {
        "exp2": ([twos], [2.0**n for n in twos]),
        "log2": ([[2.0**n for n in twos]], twos),
        "log10": ([[float(10**n) for n in tens]], tens),
        "cbrt": ([[n**3 for n in range(-255, 256)]], range(-255, 256)),
        "power": (list(zip(*powers, strict=True)), [x**y for x, y in powers]),
        "hypot": ([[3, 5, 8, 0], [4, 12, -15, -7]], [5, 13, 17, 7]),
        "gamma": ([[n + 1 for n in factorials]], [float(math.factorial(n)) for n in factorials]),
        "lgamma": ([[1, 2]], [0, 0]),
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", whole_results(np.float32))
def test_whole_results_are_exact(name, dtype, target):
    operands, expected = whole_results(dtype)[name]
    results = evaluate(CASES[name].function, [np.array(x, dtype) for x in operands], target)
    np.testing.assert_array_equal(results, np.array(expected, dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_the_measure_sees_each_kind_of_error(dtype):
    x = np.array([1, 1, 1, -0.0, np.inf], dtype)
    truth = true_results("sin", [x])
    near = dtype(math.sin(1))
    results = np.array([near, near + 5 * np.spacing(near), np.nan, 0.0, 1], dtype)
    errors = truth.errors(results)
    assert errors[0] <= 0.5 and 4.5 <= errors[1] <= 5.5 and np.isinf(errors[2:]).all()


def test_the_sweep_sees_each_kind_of_error():
    near = np.float32(math.sin(1))
    cases = [(1, near), (np.inf, np.nan), (1, near + 5 * np.spacing(near))]
    cases += [(1, np.nan), (-0.0, 0.0), (np.inf, 1)]
    describe_truth, errors = truth_kernel(np.sin), []
    for x, result in np.array(cases, np.float32)[:, :, None]:
        truth = np.empty(1), np.empty(1), np.empty_like(x)
        describe_truth(x, *truth)
        errors.append(greatest_error(result, *truth))
    assert max(errors[:2]) <= 0.5 and 4.5 <= errors[2] <= 5.5 and np.isinf(errors[3:]).all()
