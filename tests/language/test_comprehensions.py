"""Comprehensions, itertools and the small methods, against CPython."""

import functools
import itertools
import operator
from itertools import accumulate, chain, combinations, count, islice, pairwise, product

import numpy as np
import pytest

from kernelctl import prange
from tests.support.agreement import agrees
from tests.support.language import cpu_only

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0, 6.0])
INNER, EVERY, REAL = np.s_[1:-1], range(0, 4, 2), int | float


def arrays(x):
    size = len(x)
    return (
        np.array([v * 2 for v in x]),
        np.array([[i * j for j in range(size - 1)] for i in prange(size)]),
        np.array([(v, i) for i, v in enumerate(x)], dtype=np.float32),
        np.array([a - b for a in x for b in range(3)]),
        np.array([v > 0 for v in x]),
        np.array([sum(v * k for v in x) for k in (1, 2)]),
    )


def unseen_lists(x):
    return sum([v * v for v in x if v > 0]), max([abs(v) for v in x]), np.mean([v + 1 for v in x])


def combined(x):
    total = 0.0
    for (i, a), b in product(enumerate((1, 2)), x):
        total = total * 0.5 + i * a - b
    for a, b, c in combinations(x, 3):
        total += a * b - c
    for i, j in itertools.permutations(range(3), 2):
        total += x[i] * j
    pairs = itertools.combinations_with_replacement(range(3), 2)
    return total, sum(i * j for i, j in pairs), sum(map(sum, product(range(2), repeat=3)))


def streams(x):
    rises = sum(b - a for a, b in pairwise(chain(x, (0.5, 1.5), range(2))) if b > a)
    root = next(k for k in count(1) if k * k > 10 * len(x))
    thirds = sum(islice((v * 2 for v in count(0.5, 0.25)), 2, 11, 3))
    peak = max(accumulate(x)), sum(accumulate(x, max)), sum(accumulate(x, operator.mul, initial=1))
    run = (
        sum(itertools.takewhile(lambda v: v > -2, x)),
        sum(itertools.dropwhile(lambda v: v > 0, x)),
    )
    return rises, root, thirds, *peak, *run, sum(islice(itertools.cycle(x), 11))


def weighted(v, by=1.0, shift=0.0):
    return v * by + shift


def forwarding(function, *values, **options):
    return function(*values, **options) + options.get("shift", 100) + len(options)


def functions(x):
    tripled = functools.partial(weighted, by=3)
    return (
        functools.reduce(operator.sub, x),
        functools.reduce(lambda a, b: a * 2 + b, x, 1),
        min(enumerate(x), key=operator.itemgetter(1))[0],
        tripled(x[0], shift=1),
        forwarding(weighted, x[1], by=2),
        forwarding(weighted, x[1], shift=x[2]),
    )


def methods(x):
    size, sign = len(x), (1, -1, 1, 2)
    bits = size.bit_length(), (-(size**9)).bit_count(), (size - size).bit_length()
    wholes = x[0].is_integer(), (x[0] / 2).is_integer()
    return (
        *bits,
        *wholes,
        x[1].item(),
        x[:1].item(),
        x[2].real,
        sign.count(1),
        sign.index(size // 4),
    )


def types(x):
    size = len(x)
    tests = isinstance(size, int | float), isinstance(x, REAL), isinstance(None, int | tuple | None)
    return *tests, type(size) is int, type(x) is np.ndarray, type(size)(2.5), type(x[0])(1)


def outer_values(x):
    last = (..., -1)
    return x[INNER].sum() + sum(x[k] for k in EVERY), x.reshape(2, -1)[last].sum()


@pytest.mark.parametrize(
    "function",
    [arrays, unseen_lists, combined, streams, functions, methods, types, outer_values],
    ids=lambda function: function.__name__,
)
def test_agrees_with_python(function):
    for x in X, X[:4]:
        agrees(function, x, number_types=False)


@cpu_only
def test_a_set_takes_generators_that_choose_between_values():
    def remainders(x):
        found = {int(a) if a % 2 else -int(a) for a in x}
        found.update((int(a) * 3 if a > 2 else 7 for a in x), (max(int(a), 9) for a in x))
        return sorted(found)

    agrees(remainders, np.arange(5))
