"""Tuples and stars whose length only the run can tell, frozensets and OrderedDict."""

import functools
import itertools
import math
from collections import OrderedDict, namedtuple

import numpy as np
import pytest

from kernelctl import CompileError, kernel
from kernelctl.numba import int64, njit, typed
from tests.support.agreement import compare
from tests.support.language import cpu_only

pytestmark = cpu_only
Point = namedtuple("Point", "x y")


def as_keys(items):
    seen = {tuple(items): 0}
    seen[tuple(sorted(items))] = 1
    return seen, (1, 2) in seen


def operators(items):
    t = tuple(items)
    return (0,) + t[1:] * 2, (*t, 9), t < (2, 1), (2, 1) == t, isinstance(t, tuple), (7,) * len(t)  # noqa: SIM300


def grown_in_a_loop(items):
    path = ()
    for item in items:
        path += (item,)
    return path


def _paths(path, left):
    return [path] if left == 0 else _paths((*path, left), left - 1) + _paths(path, left - 1)


def grown_in_a_recursion(items):
    return _paths((), len(items))


def rotated(rows):
    return list(zip(*rows[::-1]))  # noqa: B905


def unzipped(items):
    numbers, names = zip(*[(x, str(x)) for x in items])  # noqa: B905
    return np.array(numbers), "".join(names)


def spread(items):
    return math.gcd(*items), math.hypot(*items), max(*items), Point(*items)


def chosen(items):
    count = len(items) - 1
    return (
        list(itertools.combinations(items, count)),
        list(itertools.combinations_with_replacement(items, count)),
    )


def arranged(items):
    return list(itertools.permutations(items)), list(itertools.permutations(items, len(items) // 2))


def multiplied(rows):
    return list(itertools.product(*rows)), list(itertools.chain(*rows))


def frozen(items):
    whole = frozenset(items)
    return {whole: 1}.get(frozenset(items[::-1])), whole - {1}


def least_recent(items):
    cache = OrderedDict()
    for item in items:
        cache[item] = item * item
        cache.move_to_end(item)
        if len(cache) > 3:
            cache.popitem(last=False)
    return cache


def tables_in_step(items):
    table = dict(enumerate(items))
    return list(zip(table, table.values(), strict=True))


def by_comparison(items):
    return sorted(items, key=functools.cmp_to_key(lambda a, b: b - a))


LISTS = [[2, 1], [5], [3, 1, 4, 1]]
ROWS = [[[1, 2, 3], [4, 5]], [[1], []], []]
CASES = {
    **dict.fromkeys([as_keys, operators, grown_in_a_loop, grown_in_a_recursion, spread], LISTS),
    **dict.fromkeys([chosen, arranged, frozen, tables_in_step, by_comparison], LISTS),
    **dict.fromkeys([rotated, multiplied], ROWS),
    unzipped: [[2, 1], []],
    least_recent: [[k * k % 7 + k % 3 for k in range(60)]],
}


@pytest.mark.parametrize("function", CASES, ids=lambda x: x.__name__)
def test_it_gives_pythons_answer(function):
    compiled = kernel(function)
    for argument in CASES[function]:
        assert compare(compiled, (argument,), {}, rtol=1e-15)[1] is None


def test_a_tuple_is_not_taken_for_a_list_of_indices():
    @kernel
    def element(a, index):
        return a[tuple(index)]

    a = np.arange(6).reshape(2, 3)
    assert element(a, [1, 0]) == 3
    with pytest.raises(ValueError, match="one index for each axis"):
        element(a, [1])


def test_a_star_of_any_length_needs_a_function_without_defaults():
    @kernel
    def spread_over(items):
        def add(a, b=1):
            return a + b

        return add(*items)

    with pytest.raises(CompileError, match="number of these arguments is not a constant"):
        spread_over([1])


def test_a_copy_or_a_slice_of_a_typed_list_keeps_its_type():
    @njit
    def copies():
        items = typed.List.empty_list(int64)
        items.append(1)
        whole, part = items.copy(), items[:]
        whole.append(2.5)
        part.append(2.5)
        return whole[1], part[1]

    assert copies() == copies.reference() == (2, 2)
