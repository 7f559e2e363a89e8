"""What textbooks write without a thought, against CPython."""

import enum
import heapq
import itertools
import math
import operator
from collections import Counter, namedtuple

import pytest

from kernelctl import kernel
from tests.support.agreement import compare
from tests.support.language import cpu_only

pytestmark = cpu_only


class Swapped(namedtuple("Pair", "a b")):
    def __iter__(self):
        yield self.b
        yield self.a


def own_iteration(n):
    pair = Swapped(n, 2)
    a, b = pair
    firsts = next(enumerate(pair)), next(zip(pair, (7, 8), strict=True))
    return a, b, (*pair,), list(pair), firsts, pair[0], Tree(n, 2, 3)._asdict()


def equal_to_itself(x):
    t = (x, 1)
    return t == t, t != t, t <= t, t < t


def brackets(n):
    found = []

    def extend(text, opened, closed):
        if closed == n:
            found.append(text)
        if opened < n:
            extend(text + "(", opened + 1, closed)
        if closed < opened:
            extend(text + ")", opened, closed + 1)

    extend("", 0, 0)
    return found


def recursion_in_a_callback(n):
    return 1 + sum(map(recursion_in_a_callback, range(n)))


Tree = namedtuple("Tree", "key left right")


def _tree(low, high):
    middle = (low + high) // 2
    return Tree(middle, _tree(low, middle), _tree(middle + 1, high)) if low < high else None


def _weight(node, depth):
    if node is None:
        return 0
    key, left, _ = node
    return key * depth + _weight(left, depth + 1) + _weight(node[2], depth + 1)


def tree_of_named_tuples(n):
    root = _tree(0, n)
    return _weight(root._replace(key=100), 1), len(root), isinstance(root, tuple)


class Countdown:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        if self.count == 0:
            raise StopIteration
        self.count -= 1
        return self.count


def own_iterator(n):
    items = Countdown(n)
    return next(items), list(items), next(items, -1)


class Step(enum.Enum):
    N = 1
    NE = 5


def member_by_name(name):
    return Step[name.upper()].value


def misuse_of_one_type(n):
    value = "ab" if n > 1 else 1.5
    if n == 3:
        return "yes" if "a" in value else "no"
    value *= 2.0
    return value


def groups(text):
    stale = [len(list(x)) for _, x in list(itertools.groupby(text))]
    return [(x, len(list(y))) for x, y in itertools.groupby(text, lambda c: c < "a")], stale


def padded(n):
    pairs = itertools.zip_longest(range(n), [8, 9], fillvalue=-1)
    return [(operator.truediv(a, b), operator.lt(a, b)) for a, b in pairs]


def counter_arithmetic(n):
    a, b = Counter([1, 1, 2, n]), Counter([3, 1])
    return a - b, a | b, a & b, b <= a


class Task:
    def __init__(self, cost):
        self.cost = cost


def queued(step):
    """With a step of 0 the numbers tie, and Python compares the tasks."""
    heap = []
    for k in range(4):
        heapq.heappush(heap, (k % 2, k * step, Task(k), abs))
    return heapq.heappop(heap)[2].cost


def list_or_none(items):
    if len(items) < 2:
        return None
    items.reverse()
    return items


def count_or_infinity(n):
    counts = [n, math.inf]
    return [0] * counts[n // 3], "abc"[counts[0] % 3]


def unbound_methods(text):
    letters = iter(text)
    return list(map(str.upper, text)), all(x in letters for x in "ba")


def _in_order(node):
    if node is not None:
        yield from _in_order(node.left)
        yield node.key
        yield from _in_order(node.right)


def _orders(items):
    if len(items) < 2:
        yield items
        return
    for k, first in enumerate(items):
        for rest in _orders(items[:k] + items[k + 1 :]):
            yield [first, *rest]


def recursive_generators(n):
    return list(_in_order(_tree(0, n))), [x[0] for x in _orders(list(range(n)))]


def backtracking_generator(n):
    path = []

    def extend(start):
        yield sum(path)
        for k in range(start, n):
            path.append(k)
            yield from extend(k + 1)
            path.pop()

    return list(extend(0))


class Chore(Task):
    pass


def of_several_classes(tasks):
    for task in tasks:
        task.cost += 10 if isinstance(task, Chore) else 1


def rows_as_dicts(rows):
    return [row["name"].upper() for row in rows if row["age"] > 25]


def numbers_and_signs(tokens):
    total = 0
    for token in tokens:
        total = -total if token == "-" else total + token
    return total


CASES = {
    of_several_classes: [[Task(1), Chore(2), Task(3)], [Chore(1), Task(2)]],
    rows_as_dicts: [[{"name": "a", "age": 30}, {"name": "b", "age": 20}]],
    numbers_and_signs: [[1, "-", 5], [1, "+"]],
    recursive_generators: [1, 4],
    backtracking_generator: [0, 4],
    queued: [1, 0],
    list_or_none: [[1], [1, 2]],
    count_or_infinity: [2, 3],
    unbound_methods: ["abc", "bca"],
    own_iteration: [1],
    equal_to_itself: [math.nan],
    brackets: [0, 3],
    recursion_in_a_callback: [5],
    tree_of_named_tuples: [1, 40],
    own_iterator: [0, 4],
    member_by_name: ["ne", "s"],
    misuse_of_one_type: [0, 2, 3],
    groups: ["", "aaBCCd"],
    padded: [0, 3],
    counter_arithmetic: [2, 3],
}


@pytest.mark.parametrize("function", CASES, ids=lambda x: x.__name__)
def test_an_idiom_gives_pythons_answer(function):
    compiled = kernel(function)
    for argument in CASES[function]:
        assert compare(compiled, (argument,), {})[1] is None
