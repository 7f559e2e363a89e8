"""Values whose type depends on the path: optionals, and arrays that change dtype or rank."""

from collections import namedtuple

import numpy as np
import pytest

from kernelctl import CompileError, kernel
from tests.support.agreement import agrees
from tests.support.language import build, cpu_only

X = np.array([3.0, -1.0, 4.0, -1.0, 5.0])
K = np.array([3, 1, 4, 1, 7])


def find(x, wanted):
    for i in range(len(x)):
        if x[i] == wanted:
            return i


def test_the_best_so_far():
    def largest(x):
        best = None
        for value in x:
            if best is None or value > best:
                best = value
        return np.float64(0) if best is None else best

    agrees(largest, X)
    agrees(largest, X[:0])


def test_none_is_used_only_where_python_would_use_it():
    def steps(x, start):
        previous, total = None, 0
        for i in range(start, len(x)):
            if i > 0:
                total += abs(x[i] - previous)
            previous = x[i]
        return total

    agrees(steps, K, 0)
    agrees(steps, K, 1, raises=TypeError)


@pytest.mark.parametrize(
    ("use", "error"),
    [
        ("at + 1", TypeError),
        ("-at", TypeError),
        ("at < 2", TypeError),
        ("float(at)", TypeError),
        ("max(at, 1)", TypeError),
        ("np.zeros((at, 2)).size", TypeError),
        ("row[0]", TypeError),
        ("len(row)", TypeError),
        ("row.sum()", AttributeError),
        ("row.shape[0]", AttributeError),
        ("find(x, wanted) * 2 + x[0]", TypeError),
        ("x[0] + 1 + find(x, wanted)", TypeError),
        ("(row, at)[0][0]", TypeError),
        ("at or -1", None),
        ("at == 2", None),
        ("(at, 1) == (2, 1)", None),
        ("at in (1, 2)", None),
        ("not at", None),
        ("isinstance(at, int)", None),
        ("at + 1 if wanted == 4 else 0", None),
        ("bool(row is not None and row[0] > 1)", None),
        ("len(x[at:])", None),
    ],
)
def test_each_use_of_an_optional(use, error):
    text = f"""
    def find(x, wanted):
        for i in range(len(x)):
            if x[i] == wanted:
                return i

    def use(x, wanted):
        at = find(x, wanted)
        row = None if at is None else x[at:]
        return {use}
    """
    agrees(text, K, 4)
    agrees(text, K, 9, raises=error)


def test_none_under_a_condition_that_skips_it():
    def weigh(x, weights, weighted):
        total = x[0]
        if weighted:
            total *= weights[0]
        return total

    agrees(weigh, X, None, False)
    agrees(weigh, X, None, True, raises=TypeError)


def test_more_optionals_than_a_loop_is_copied_for():
    def total_of(x, wanted):
        a, b, c, d, e = find(x, 3), find(x, 1), find(x, 7), find(x, 4), find(x, wanted)
        total = 0
        for _ in range(3):
            total += a + b + c + d + e
        return total

    agrees(total_of, K, 4)
    agrees(total_of, K, 9, raises=TypeError)


def test_unpacking_and_catching():
    def products(given):
        total = 0
        try:
            for a, b in (1, 2), (3, 4) if given else None:
                total += a * b
        except TypeError:
            total = -total
        return total

    assert (agrees(products, True), agrees(products, False)) == (14, -2)


def test_an_operand_before_a_union_is_evaluated_once():
    def bump(counts):
        counts[0] += 1
        return 1

    def count(x, counts, wanted):
        counts[bump(counts)] += find(x, wanted)
        return max(bump(counts), find(x, wanted))

    agrees(count, K, np.zeros(2, np.int64), 4)


def test_an_array_changes_dtype_under_a_branch():
    def spread(x, halve):
        if halve:
            x = x * 0.5
        total = 0
        for i in range(len(x)):
            total += x[i]
        return total + x.max()

    for halve in True, False:
        agrees(spread, K, halve, number_types=False)


def test_an_array_changes_dtype_in_the_first_iteration():
    def blend(a, rounds, out):
        acc = np.zeros(len(a), np.int32)
        for _ in range(rounds):
            acc = acc + 0.5 * a
        out[:] = acc
        return acc.itemsize

    for rounds in 0, 1, 3:
        agrees(blend, X, rounds, np.zeros(5))


def test_a_number_becomes_an_array():
    def column_sums(rows, out):
        total = 0
        for row in rows:
            total = total + row
        out[:] = total
        return isinstance(total, np.ndarray)

    agrees(column_sums, np.arange(6.0).reshape(2, 3), np.ones(3))
    agrees(column_sums, np.ones((0, 3)), np.ones(3))


def test_ranks():
    def corner(x, flat, two):
        a = x.ravel() if flat else x
        first = a[0] if a.ndim == 1 else a[0, 1]
        return first + a[1, 1] if two else first

    grid = np.arange(6.0).reshape(2, 3)
    agrees(corner, grid, True, False)
    agrees(corner, grid, False, True)
    agrees(corner, grid, True, True, raises=IndexError)


def test_functions_strings_and_tuples():
    def double(v):
        return 2 * v

    def square(v):
        return v * v

    def choose(v, first):
        function, side = (double, "left") if first else (square, "right")
        shape = (v,) if first else (v, 2)
        return function(v) + len(shape) + shape[-1] + (10 if side == "left" else 20)

    for first in True, False:
        agrees(choose, 5, first)


def test_tuples_of_different_classes():
    Point, Size = namedtuple("Point", "x y"), namedtuple("Size", "y x")

    def first(point, size, which):
        chosen = point if which == 0 else size if which == 1 else (5, 6)
        return chosen[0] * 10 + chosen.x

    agrees(first, Point(1, 2), Size(3, 4), 0)
    agrees(first, Point(1, 2), Size(3, 4), 1)
    agrees(first, Point(1, 2), Size(3, 4), 2, raises=AttributeError)


def test_a_loop_over_arrays_of_several_types():
    def total_of(a, b):
        total = 0.0
        for part in a, b, None:
            if part is not None:
                total += float(part.sum())
        return total

    agrees(total_of, X, K)


def test_narrowing_by_an_exit_or_a_named_test():
    def guarded(x, wanted):
        at = find(x, wanted)
        missing = at is None
        if missing:
            return -1
        other = find(x, wanted - 1)
        assert other is not None
        return at + other

    agrees(guarded, K, 4)
    agrees(guarded, K, 9)
    agrees(guarded, K, 7, raises=AssertionError)


def test_an_optional_array_in_a_prange():
    text = """
    def weigh(x, weighted):
        weights = x * 2 if weighted else None
        total = 0.0
        for i in prange(len(x)):
            total += x[i] if weights is None else x[i] * weights[i]
        return total
    """
    for weighted in True, False:
        agrees(text, X, weighted, number_types=False)


@cpu_only
def test_recursion_with_none():
    def lowest(x, low, high, bound):
        if low == high:
            return bound
        if high - low == 1:
            return x[low] if bound is None or x[low] < bound else bound
        middle = (low + high) // 2
        return lowest(x, middle, high, lowest(x, low, middle, bound))

    def least(x):
        return lowest(x, 0, len(x), None) + 1

    agrees(least, X)
    agrees(least, X[:0], raises=TypeError)


def test_a_kernel_returns_none_or_a_value():
    def rest(x, wanted):
        at = find(x, wanted)
        return (None, 0) if at is None else (x[at:], at)

    for wanted in 4, 9:
        agrees(find, K, wanted)
        agrees(rest, K, wanted)


def test_a_kernel_returns_the_type_that_python_gives():
    def varied(x, way):
        if way == 0:
            return x.astype(np.float32)
        if way == 1:
            return np.zeros((2, len(x)))
        if way == 2:
            return len(x), x
        if way == 3:
            return x[0]
        if way == 4:
            return x

    compiled = kernel(varied)
    for way in (*range(6), *range(6)):  # the second round takes the native entry
        agrees(compiled, X, way)


def test_u64_or_i64_returned_beside_a_float():
    def least(big, small, halve):
        if halve:
            return big[0] / 2
        if small[1]:
            return min(big[0], small[0])

    for small in [2, 1], [9, 1], [9, 0]:
        agrees(least, np.uint64([5]), np.int64(small), False, number_types=False)


def test_u64_and_i64_keep_their_types():
    def pick(big, small, first):
        value = big[0] if first else small[0]
        return value, value // 2, value < 0, max(big[1], small[1], 3), min(big[0], small[0])

    for first in True, False:
        agrees(
            pick, np.uint64([2**64 - 1, 5]), np.int64([-7, 2**62 + 1]), first, number_types=False
        )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("t = 0\n    for v in x:\n        t = (t, v)\n    return t is None", "too many types"),
        ("t = None\n    for v in x:\n        x[0] = t + v", "expected a number, not None"),
        ("t = x if x[0] else None\n    return t.shap", "no attribute 'shap'"),
        ("t = 1 if x[0] else None\n    return t[0]", "cannot index"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(CompileError, match=message):
        build(f"def f(x):\n    {body}\n")(X)


def test_an_optional_operand_may_change_arrays():
    def bumped(x, whole):
        x[0] += 1
        if x[0] < 9:
            return x[::-1] * 2 if whole else x[1]

    def updates(x):
        total = np.zeros(len(x))
        total += bumped(x, True)
        x[0] += bumped(x, False)
        return total, x + bumped(x, True), x * 2 + bumped(x, True)

    agrees(updates, X)
    agrees(updates, X + 3, raises=TypeError)
