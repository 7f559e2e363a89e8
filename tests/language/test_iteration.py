"""Generators, iterators, ranges, slices and unpacking, against CPython."""

import itertools
import math

import numpy as np
import pytest

from kernelctl import CompileError, kernel, prange
from tests.support.agreement import agrees

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0, 6.0])


def positives(x):
    for v in x:
        if v > 0:
            yield v


def framed(x):
    yield 10.0
    for v in x:
        if v > 8:
            return
        yield v
        if v < 0:
            yield -v
    yield 20.0


def both_ways(x):
    yield from positives(x)
    yield from reversed(x)


def collatz(start):
    while start != 1:
        yield start
        start = start // 2 if start % 2 == 0 else 3 * start + 1


def logged(x, log):
    for i, v in enumerate(x):
        log[0] = i + 1
        yield v


def several_yields(x):
    total, count = 0.0, 0
    for v in framed(x):
        total = total * 0.5 + v
        count += 1
    return total, count, v


def jumps(x):
    total = 0.0
    for v in both_ways(x):
        if v == 4:
            continue
        if v == -5:
            break
        if total > 1000:
            return -1.0
        total += v
    else:
        total = -total
    return total


def nested_generators(x):
    total = 0.0
    for a in positives(x):
        for b in positives(v - a for v in x):
            total += a * b
    return total


def endless(x):
    return sum(1 for _ in collatz(len(x) + 19)), max(collatz(len(x) + 3))


def lazy(x):
    log = np.zeros(1, np.int64)
    found = any(v < 0 for v in logged(x, log))
    seen = log[0]
    pairs = sum(i * v for i, v in zip(range(3), logged(x, log), strict=False))
    return found, seen, pairs, log[0]


def adapters(x):
    total = 0.0
    for i, (a, b) in enumerate(zip(positives(x), x, strict=False), 2):
        total += i * a - b
    pairs = zip(x[:-1], x[::-1], strict=False)
    rising = sum(1 for a, b in pairs if b > a)
    return total, rising, sum(map(abs, filter(None, x))), sum(map(max, x, x[::-1]))


def consumers(x):
    squares = (v * v for v in x)
    return (
        sum(squares, 1.0),
        math.prod(v for v in x if v > 1),
        all(v < 9 for v in x),
        min((v for v in x if v > 100), default=-1.0),
        next((i for i, v in enumerate(x) if v > 3), -1),
        sum(v > 0 for v in x),
    )


def keys(x):
    best = max(range(len(x)), key=lambda i: abs(x[i] - 4))
    return best, min(x, key=abs), max((v, -i) for i, v in enumerate(x))[1], min(-3, 2, key=abs)


def tuples(x):
    a, b, c = tuple(x[k] * k for k in range(3))
    low, high = (f(x) for f in (np.min, np.max))
    first, *middle, last = (*x.shape, a, b, c)
    return first, len(middle), middle[1], last, low, high


def arrays_from(x):
    return np.fromiter(positives(x), np.float64), np.fromiter(collatz(7), np.int32, 5)


def mixed_items(x):
    total = 0.0
    for item in (x, x.reshape(1, -1), 2.5, None, x[:3]):
        if item is None:
            continue
        if total > 1000:
            break
        total += np.sum(item)
    return total


def ranges(x):
    odd = range(1, len(x), 2)
    down = range(len(x) + 5, -3, -4)
    total = sum(x[i] for i in odd) + sum(x[i] for i in reversed(odd))
    return total, len(odd), len(down), down[1], down[-1], 5 in odd, 4 in odd, down[1:].start


def slices(x):
    inner, every = slice(1, -1), slice(None, None, -2)
    both = (slice(None), inner)
    start, stop, step = every.indices(len(x))
    return x[inner] * 2, x.reshape(1, -1)[both].sum(), start, stop, step, (1, 2, 3)[inner][0]


def searches(x):
    return 4 in x, 5 in x, 9 not in positives(x), 4 in x.reshape(1, -1)


def orders(x):
    count = 0
    for a in x:
        for b in x:
            count += int((a > 0, a) < (b > 0, b)) + 2 * int((abs(a), 1) >= (abs(b), 1, 0))
    return count, bool((math.nan, 1) < (x[0], 2))


def in_a_prange(x):
    out = np.empty_like(x)
    total = 0
    for i in prange(len(x)):
        out[i] = sum(v * x[i] for v in positives(x))
        for _ in positives(x[:i]):
            total += 1
    return out, total


def caught(x):
    total = 0.0
    try:
        for v in (x[i] for i in range(100)):
            total += v
    except IndexError:
        total += 0.5
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(several_yields, jumps, nested_generators, endless, lazy, adapters, consumers, keys),
        *(tuples, arrays_from, mixed_items, ranges, slices, searches, orders, in_a_prange, caught),
    ],
    ids=lambda function: function.__name__,
)
def test_agrees_with_python(function):
    for x in X, np.abs(X[:5]):
        agrees(function, x, number_types=False)


def test_no_items():
    agrees("def f(x):\n    return max(v for v in x if v > 99)", X, raises=ValueError)
    agrees("def f(x):\n    return next(v for v in x if v > 99)", X, raises=StopIteration)
    agrees("def f(x):\n    a, b = reversed(x)\n    return b", X, raises=ValueError)


def twice(x):
    items = positives(x)
    return sum(items) + sum(items)


def each_iteration(x):
    items, total = enumerate(x), 0
    for _ in range(3):
        total += next(items)[0]
    return total


def kept_across_iterations(x):
    total = 0.0
    for i in range(3):
        if i == 0:
            items = positives(x)
        total += sum(items)
    return total


def pairs_twice(x):
    pairs = zip((1, 2), (3, len(x)), strict=True)
    return sum(a for a, _ in pairs) + sum(b for _, b in pairs)


def countdown(k):
    if k:
        yield k
        yield from countdown(k - 1)


def recursive(x):
    return all(countdown(len(x)))


def two_generators(x):
    return sum(a * b for a, b in zip(positives(x), positives(x), strict=False))


def moving_bound(x):
    top = 0.0
    for v in (v for v in x if v > top):
        top = v
    return top


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (twice, "only once"),
        (each_iteration, "made outside this loop"),
        (kept_across_iterations, "from an earlier iteration"),
        (pairs_twice, "only once"),
        (recursive, "is recursive"),
        (two_generators, "at most one generator"),
        (moving_bound, "changes 'top'"),
        (positives, "cannot itself be a generator"),
    ],
)
def test_refused_by_cause(function, cause):
    with pytest.raises(CompileError, match=cause):
        kernel(function)(X)


@pytest.mark.parametrize("place", [0, 1, 40])
def test_a_nan_is_the_extreme_only_if_it_is_first(place):
    x = np.arange(41, dtype=np.float32) % 7
    x[place] = np.nan
    agrees("def f(x):\n    return max(v for v in x), min(-v for v in x if v != 3)", x)


def windows(x, rows, part):
    return sum(x[i] for i in rows), x[part].sum(), rows[::-1], slice(part.start, len(x))


def test_ranges_and_slices_as_arguments_and_results():
    compiled = kernel(windows)
    for rows, part in (range(3), slice(2, None)), (range(7, 0, -2), slice(-3, None)):
        agrees(compiled, X, rows, part)
    agrees(compiled, X, range(1, 2), np.s_[::2])


def test_a_sum_of_arrays():
    agrees("def f(x):\n    return sum(row * 2 for row in x)", X.reshape(2, 4))


def resuming(x):
    items, tickets = iter(x), itertools.count(5)
    total = next(items) * next(tickets)
    for v in items:
        total += v * next(items, 0.5) + next(tickets)
    return total, sum(items), next(tickets)


def test_an_iterator_of_a_sequence_can_be_resumed():
    for x in X, X[:5], X[:1]:
        agrees(resuming, x, number_types=False)
