"""Arithmetic on Python's and NumPy's booleans, and on u64 with signed integers."""

from itertools import product

import numpy as np
import pytest

from kernelctl import CompileError, KernelWarning
from tests.support.agreement import agrees
from tests.support.language import build

pytestmark = pytest.mark.filterwarnings("ignore::kernelctl.KernelWarning")

X = np.array([3.0, -1.0, 0.0, 2.0])
PAIRS = list(product([False, True], repeat=2))


def test_pythons_booleans_are_integers():
    def count(i, j):
        a, b = i > 0, j > 0
        return a + b, a - b, a * b, a << b, a**b, a // True, a / True, a & b, True + True, -a

    for pair in PAIRS:
        agrees(count, *map(int, pair))


@pytest.mark.parametrize("operands", ["x[0], y[0]", "x, y", "x, True"])
def test_numpys_booleans_are_logical(operands):
    text = f"""
    def combine(x, y):
        a, b = {operands}
        return a + b, a * b, a << b, a**b, a // (b | True), a / (b | True), np.square(a)
    """
    for a, b in PAIRS:
        agrees(text, np.array([a, b]), np.array([b, True]))


def test_a_sum_of_numpys_booleans_warns():
    with pytest.warns(KernelWarning, match="never 2"):
        assert build("def both(x):\n    return (x[0] > 0) + (x[3] > 0)")(X) is np.True_


def test_a_sum_of_booleans_that_may_be_pythons_is_refused():
    with pytest.raises(CompileError, match="may be Python's"):
        build("def f(x):\n    return (math.sqrt(x[0]) > 1) + (math.sqrt(x[3]) > 1)")(X)


def test_a_merge_of_both_kinds():
    def add(x, pythons):
        a = True if pythons else x[0] > 0
        return a + a

    def subtract(x, pythons):
        a = True if pythons else x[0] > 0
        return a - True

    agrees(add, X, True, number_types=False)
    agrees(add, X, False, number_types=False)
    agrees(subtract, X, True)
    agrees(subtract, X, False, raises=TypeError)


def test_updates_and_reductions():
    text = """
    def tally(x, seen):
        signs, count = 0, False
        for i in prange(len(x)):
            signs += (float(x[i]) > 0) - (float(x[i]) < 0)
            count += i > 0
            seen[i % 2] += x[i] > 2
        seen *= seen
        return signs, count
    """
    agrees(text, X, np.zeros(2, bool))


@pytest.mark.parametrize("operands", ["u[0], s[0]", "u[1], s[1]", "u, s"])
def test_u64_with_a_signed_integer(operands):
    text = f"""
    def mix(u, s):
        a, b = {operands}
        return a + b, b - a, a * b, a / b, a < b, a == b, np.maximum(a, b), np.sign(a + b)
    """
    agrees(text, np.uint64([2**63, 7]), np.int64([2**63 - 1, -2]))


def test_only_a_mix_that_may_round_warns(recwarn):
    big, small = np.uint64([7]), np.int32([2])
    assert build("def ratio(u, s):\n    return u[0] / s[0], (u[0] & 255) + s[0]")(big, small) == (
        3.5,
        9,
    )
    assert not recwarn
    with pytest.warns(KernelWarning, match="rounds integers past"):
        assert build("def total(u, s):\n    return u[0] + s[0]")(big, small) == 9


def test_u64_indices_and_bounds():
    def between(starts, x, back):
        total = 0.0
        for k in range(starts[0], starts[1]):
            total += x[k] + x[starts[0]] + len(x[back[0] : starts[1]])
        return total

    agrees(between, np.uint64([1, 3]), X, np.int64([-4]))


@pytest.mark.parametrize("shape", [(1,), (1, 1), (0,), (2,)])
def test_an_array_of_one_element_is_true_or_false(shape):
    def tests(x, level):
        if x > level:
            return 1 if x else 2
        return 3 + (not x) + 2 * bool(x[::-1])

    for value, level in product([0.0, 2.0], [-1, 5]):
        x = np.full(shape, value)
        agrees(tests, x, level, raises=None if x.size == 1 else ValueError)
