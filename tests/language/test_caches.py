"""`functools.cache`, `lru_cache` and the module `copy`, against CPython."""

import copy
import math
import pickle
from functools import cache, lru_cache

import pytest

from kernelctl import kernel
from tests.support.agreement import compare
from tests.support.language import cpu_only

pytestmark = cpu_only


def nested(n):
    @cache
    def paths(i, j):
        return paths(i - 1, j) + paths(i, j - 1) if i and j else 1

    return paths(n, n)


def evicting(n):
    calls = []

    @lru_cache(maxsize=2)
    def square(k):
        calls.append(k)
        return k * k

    return sum(square(k * k % 5 % 3) for k in range(n)), calls


@cache
def _even(n):
    return 1 if n < 2 else _odd(n - 1) + _odd(n - 2)


@lru_cache
def _odd(n):
    return 1 if n < 2 else _even(n - 1) + _even(n=n - 2)


def outside(n):
    return _even(n + 50)


class Stairs:
    @cache  # noqa: B019
    def ways(self, n):
        return 1 if n < 2 else self.ways(n - 1) + self.ways(n - 2)


def method(n):
    return Stairs().ways(n + 50)


def copies(n):
    rows = [[n]] * 2 + [[n]]
    deep, shallow = copy.deepcopy(rows), copy.copy(rows)
    deep[0].append(1)
    shallow[2].append(2)
    return deep[1], deep[2], rows[0], rows[2]


def fewest_coins(n):
    """The result is an int beside an infinity."""
    best = [0] + [math.inf] * n
    for coin in 2, 5:
        for amount in range(coin, n + 1):
            best[amount] = min(best[amount], best[amount - coin] + 1)
    return best[n]


@pytest.mark.parametrize("function", [nested, evicting, outside, method, copies, fewest_coins])
def test_it_gives_pythons_answer(function):
    compiled = kernel(function)
    for n in 3, 25:
        assert compare(compiled, (n,), {})[1] is None
        assert type(compiled(n)) is type(function(n))


def test_a_pickled_kernel_keeps_its_helpers_caches():
    assert pickle.loads(pickle.dumps(kernel(outside)))(30) == outside(30)
