"""Lists, dicts, sets and their modules inside a kernel, against CPython."""

import bisect
import heapq
import math
from collections import Counter, defaultdict, deque

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, kernel, prange
from tests.support.agreement import agrees
from tests.support.language import cpu_only

X = np.random.default_rng(1).normal(size=70)
KEYS = np.random.default_rng(2).integers(0, 40, 300)


def list_methods(keys):
    a = [1, 2, 3] + [0] * 2
    for k in keys[:9]:
        a.insert(k % 7 - 3, int(k))
    a += (5, 6)
    a.remove(0)
    a.reverse()
    taken = a.pop(), a.pop(1), a.pop(-2)
    del a[2]
    return a, taken, a.index(2), a.count(0), 3 in a, a[-1], a.copy() == a, a < [*a, 0], 2 * a[:2]


def slices(start, stop, step):
    a, b, c = list(range(9)), list(range(9)), list(range(9))
    del a[start:stop:step]
    b[start:stop] = [-1, -2]
    c[start:stop:step] = c[start:stop:step][::-1]
    return a, b, c


def growing_while_iterated(n):
    seen = [1]
    for x in seen:
        if x < n:
            seen.extend([2 * x, 2 * x + 1])
    first, *rest = seen
    return first, rest, list(zip(seen, reversed(seen))), max(seen), sum(seen)  # noqa: B905


def shared_rows(n):
    same, apart = [[0] * n] * 2, [[0] * n for _ in range(2)]
    same[0][1] = apart[0][1] = 7
    return same, apart, same[0] is same[1], list(filter(None, [[n], []]))


def written_out_arguments(n):
    rows = [[k] for k in range(n)]
    joined = sum(rows, [])  # noqa: RUF017
    return joined, max([1], [n]), min(rows[:0], default=[]), next(iter(rows[:0]), [7])


def mixed_items(x):
    best, parents = [math.inf] * 4, [None] * 4
    best[0] = 0
    for k in range(1, 3):
        best[k], parents[k] = best[k - 1] + x[k], k - 1
    return best, parents


def sorting(x, keys):
    pairs = [(k % 5, i) for i, k in enumerate(keys[:50])]
    pairs.sort(key=lambda pair: pair[0], reverse=True)
    return pairs, sorted(x), sorted(pairs), sorted(x, key=abs), heapq.nlargest(3, x)


def heaps(x):
    heap = list(x[:20])
    heapq.heapify(heap)
    taken = []
    for value in x[20:]:
        heapq.heappush(heap, value)
        taken += heapq.heappushpop(heap, -value), heapq.heapreplace(heap, value / 2)
        if value > 0:
            taken.append(heapq.heappop(heap))
    return heap, taken


def bisecting(keys):
    ordered = []
    for k in keys[:30]:
        bisect.insort(ordered, k)
    return ordered, bisect.bisect_left(ordered, 20), bisect.bisect(ordered, 20, 2)


def dict_churn(keys):
    d = {}
    for i, k in enumerate(keys):
        if i % 3 == 0:
            d.pop(k, 0)
        elif i % 17 == 0 and d:
            d.popitem()
        else:
            d[k] = d.setdefault(k, 0) + i
    return d, list(reversed(d))


def dict_methods(n):
    d = {1: 2.0, **dict.fromkeys(range(n), 0.5)} | dict([(9, 1.0)])  # noqa: C406
    copy = d.copy()
    del d[0]
    for k in d:
        d[k] += 1
    return d, copy == d, d.get(-1), d.get(1), sum(d.values()), sorted(d.keys() & {1, 9, 77})


def equal_keys(x):
    d, pairs = {1: 1, -0.0: 2}, {(1, 2.0): 3}
    return d[1.0], d[True], d[np.uint8(0)], pairs[1.0, 2], 0.5 in d, x[0] / x[0] in d


def set_algebra(keys):
    a, b = set(keys[:20]), {k for k in keys[10:40]}  # noqa: C416
    c = a ^ b
    c -= {keys[0]}
    c.discard(-1)
    return a | b, a & b, c, a <= a | b, a.isdisjoint(b), a.issuperset(keys[:3]), a == b


def queues(keys):
    queue, recent = deque([0]), deque(maxlen=3)
    for k in keys[:40]:
        recent.append(k)
        if k % 4 == 0 and queue:
            queue.popleft()
        elif k % 2:
            queue.appendleft(int(k))
        else:
            queue.append(int(k))
    queue.rotate(2)
    return queue, recent, queue[-1]


def grouping(keys, x):
    groups = defaultdict(list)
    for k, value in zip(keys, x):  # noqa: B905
        groups[k % 4].append(value)
    counts = Counter(keys)
    return groups, counts, counts.most_common(3), counts[-1], max(counts, key=counts.get)


def to_arrays(x):
    pieces = [x[: k + 1] * 2 for k in range(3)]
    rows = [[k, k + 1] for k in range(3)]
    joined = np.concatenate(pieces), np.vstack([p[:1] for p in pieces]), np.stack(rows, 1)
    return pieces, joined, np.array(rows), x[rows[1]], np.sqrt(rows[0]), x[:2].tolist()


@cpu_only
@pytest.mark.parametrize(
    "case",
    [
        (list_methods, KEYS),
        (growing_while_iterated, 9),
        (shared_rows, 3),
        (written_out_arguments, 3),
        (sorting, X, KEYS),
        (heaps, X),
        (bisecting, KEYS),
        (dict_churn, KEYS),
        (dict_methods, 4),
        (equal_keys, X),
        (set_algebra, KEYS),
        (queues, KEYS),
        (grouping, KEYS, X),
        (to_arrays, X),
    ],
    ids=lambda case: case[0].__name__,
)
def test_agrees_with_python(case):
    agrees(*case)


@cpu_only
def test_items_of_several_types():
    assert agrees(mixed_items, X, number_types=False)[1] == [None, 0, 1, None]
    assert type(kernel(mixed_items)(X)[0][0]) is int


@cpu_only
def test_slices():
    compiled = kernel(slices)
    for start in (-11, -3, 0, 4, 12):
        for stop in (-11, -2, 0, 5, 12):
            for step in (-3, -1, 1, 2):
                assert compiled(start, stop, step) == slices(start, stop, step)


def failing(which):
    a, d, s = [1], {1: 2}, {1}
    if which == 0:
        a[-2] = 0
    elif which == 1:
        a.pop()
        a.pop()
    elif which == 2:
        a.remove(5)
    elif which == 3:
        d[77] += 1
    elif which == 4:
        for k in d:
            d[k + 1] = 0
    else:
        s.remove(2)


@cpu_only
def test_faults():
    compiled = kernel(failing)
    for which, error in enumerate(
        [IndexError, IndexError, ValueError, KeyError, RuntimeError, KeyError]
    ):
        agrees(compiled, which, raises=error)
    with pytest.raises(KeyError, match="77"):
        compiled(3)


@cpu_only
def test_nan_has_no_place_in_an_order_or_a_table():
    def use(x, as_key):
        return len(set(x)) if as_key else len(sorted(x))

    compiled = kernel(use)
    for engine in compiled, compiled.reference:
        for as_key in True, False:
            with pytest.raises(KernelFault, match="NaN"):
                engine(np.array([1, math.nan]), as_key)


@cpu_only
def test_a_prange_may_read_a_container_or_make_its_own():
    def reading(keys, out):
        squares = {k: k * k for k in range(40)}
        for i in prange(len(keys)):
            own = [squares[k] for k in keys[i : i + 3]]
            out[i] = sum(own)

    def sharing(keys):
        found = []
        for i in prange(len(keys)):
            found.append(keys[i])

    agrees(reading, KEYS, np.zeros(300))
    with pytest.raises(CompileError, match="share a list that changes"):
        kernel(sharing)(KEYS)


def test_a_list_that_is_only_read_needs_no_heap():
    def neighbours(x):
        steps = [(0, 1), (1, 2), (2, 3)]
        total = 0.0
        for offset, weight in steps:
            if offset in {0, 2}:
                total += x[offset] * weight + steps[offset][1]
        return total

    agrees(neighbours, np.arange(3.0), number_types=False)


WEIGHTS = {3: 0.5, 11: 2.0, 7: 4.0}


def test_globals_and_arguments_that_are_only_read_need_no_heap():
    def weighted(keys, rows, out):
        for i in prange(len(out)):
            out[i] = WEIGHTS.get(keys[i], 1.0) * sum(rows[i % len(rows)])

    agrees(weighted, KEYS, [[1.0, 2.0], [], [4.0]], np.zeros(len(KEYS)))


@cpu_only
def test_a_list_is_no_key():
    def keyed(n):
        return len({[n]: 1})

    with pytest.raises(CompileError, match="a list cannot be a key"):
        kernel(keyed)(1)


@cpu_only
@pytest.mark.parametrize("count", [7, 300])
def test_a_prange_may_change_the_items_of_a_container(count):
    def grouped(keys, count):
        groups, total = [{0: 0} for _ in range(count)], 0
        for i in prange(len(keys)):
            group = groups[i % count]
            group[keys[i]] = i
            total += i
        return groups, total

    agrees(grouped, KEYS, count)
