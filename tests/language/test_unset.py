"""A variable that may be unset compiles, and faults only where Python raises."""

import numpy as np
import pytest

from kernelctl import CompileError
from tests.support.agreement import agrees
from tests.support.language import build

X = np.array([3.0, -1.0, 4.0, -1.0, 5.0])


def test_set_in_a_loop_that_may_be_empty():
    def halve(value, limit):
        for _ in range(limit):
            error = value - 1
            value = value * 0.5
        return error

    agrees(halve, 8.0, 3)
    agrees(halve, 8.0, 0, raises=UnboundLocalError)


def test_set_by_the_first_iteration():
    def rises(x, start):
        count = 0
        for i in range(start, len(x)):
            if i > 0 and x[i] > previous:  # noqa: F821
                count += 1
            previous = x[i]  # noqa: F841
        return count

    assert agrees(rises, X, 0) == 2
    agrees(rises, X, 1, raises=UnboundLocalError)


def test_arrays_and_tuples():
    def last(x, rounds):
        for k in range(rounds):
            if k % 2:
                doubled, pair = x * k, (k, x[k])
            while k > 3:
                total = doubled.sum()
                k -= 1
        return doubled, pair[1], total

    agrees(last, X, 5)
    agrees(last, X, 3, raises=UnboundLocalError)
    agrees(last, X, 1, raises=UnboundLocalError)


def test_a_chain_of_branches_with_no_else():
    def roots(n):
        total = 0.0
        for i in range(n):
            if i == 0:
                z = 1.5
            elif i == 1:
                z = z * 2
            elif i < 4:
                z += i
            total += z
        return total

    agrees(roots, 6)


def test_an_update_of_what_may_be_unset():
    def total_of(x, wanted):
        if wanted:
            total = 0.0
        for value in x:
            total += value
        return total if len(x) else -1.0

    agrees(total_of, X, True, number_types=False)
    agrees(total_of, X[:0], False, number_types=False)
    agrees(total_of, X, False, raises=UnboundLocalError)


PRIVATE = """
def scale(x, out, weighted):
    {before}
    for i in prange(len(x)):
        if weighted:
            weight = x[i] * 2
        out[i] = x[i]
        if {test}:
            out[i] += weight
"""


@pytest.mark.parametrize("before", ["pass", "weight = 0.0"])
def test_private_and_read_under_the_same_condition(before):
    for weighted in True, False:
        agrees(PRIVATE.format(before=before, test="weighted"), X, np.zeros(5), weighted)


def test_an_iteration_of_a_prange_sees_no_other_value(engine):
    text = """
    def fill(x, out):
        for i in prange(len(x)):
            if x[i] > 0:
                last = x[i]
            out[i] = last
    """
    agrees(text, abs(X), np.zeros(5))
    with pytest.raises(UnboundLocalError, match="'last' is unset"):
        engine(build(text), X, np.zeros(5))
    with pytest.raises(CompileError, match="carried from one iteration"):
        build(PRIVATE.format(before="weight = 0.0", test="x[i] > 0"))(X, np.zeros(5), True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("totl += x[0]", "unknown name 'totl'"),
        ("x[0] = y\n    y = 1", "'y' is read before it is set"),
        ("for v in x:\n        y = y + v", "'y' is read before it is set"),
    ],
)
def test_what_no_assignment_can_reach_is_refused(body, message):
    with pytest.raises(CompileError, match=message):
        build(f"def f(x):\n    {body}\n")(X)
