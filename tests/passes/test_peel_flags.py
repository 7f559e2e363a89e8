"""A loop whose first winner is special becomes a reduction after it."""

import itertools

import numpy as np
import pytest

from kernelctl import dims, f64, i32, kernel
from tests.support.passes import Cases

(n,) = dims("n")
cases = Cases()


@cases.fires("peel-flags")
def greatest_of_a_generator(x: f64[n]):
    return max(v * 2 for v in x)


@cases.fires("peel-flags")
def least_of_some(x: f64[n]):
    return min((v for v in x if v != 1), default=7.0)


@cases.fires("peel-flags")
def none_at_first(x: f64[n]):
    best = None
    for v in x:
        if best is None or v > best:
            best = v
    return 7.0 if best is None else best


@cases.fires("peel-flags")
def found_with_its_place(x: f64[n]):
    found, best, at = False, 0.0, -1
    for i in range(len(x)):
        if not found or x[i] < best:
            found, best, at = True, x[i], i
    return at


@cases.declines("peel-flags")
def flag_rises_again(x: i32[n]):
    is_empty, best = True, 0
    for v in x:
        if is_empty or v > best:
            best = v
        is_empty = v % 5 == 0
    return best


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


@pytest.mark.parametrize("function", [least_of_some, none_at_first, found_with_its_place])
def test_a_nan_wins_only_if_it_comes_first(function):
    compiled, values = kernel(function), (np.nan, 1.0, -np.inf, 2.0)
    for items in itertools.product(values, repeat=3):
        for repeats in 0, 1, 40:
            x = np.repeat(items, repeats)
            assert repr(float(compiled(x))) == repr(float(function(x)))


@pytest.mark.parametrize("function", [greatest_of_a_generator, none_at_first])
def test_the_rest_gets_lanes(function):
    assert kernel(function).compile(target="cpu").performance.vector_width > 1
