"""Instances whose fields change: they are references, as in Python."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, kernel, prange
from tests.support.agreement import agrees, difference
from tests.support.language import cpu_only

X = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0])


@dataclass
class Stats:
    scale: float
    count: int = 0
    total: float = 0.0

    def add(self, value):
        self.count += 1
        self.total += self.scale * value


@dataclass(frozen=True)
class Point:
    x: float


class Stack:
    pushes = 0

    def __init__(self, capacity):
        self.data = np.zeros(capacity)
        self.clear()

    def clear(self):
        self.size = 0

    def push(self, value):
        if self.size == len(self.data):
            larger = np.zeros(2 * self.size)
            larger[: self.size] = self.data
            self.data = larger
        self.data[self.size] = value
        self.size += 1
        self.pushes += 1

    @property
    def top(self):
        return self.data[self.size - 1]

    @top.setter
    def top(self, value):
        self.data[self.size - 1] = value


class Best:
    def __init__(self):
        self.value = None

    def offer(self, value):
        if self.value is None or value > self.value:
            self.value, self.earlier = value, self.value


class Pair:
    def __init__(self, left, right):
        self.left, self.right = left, right


GLOBAL = Stats(2.0)


def summary(x):
    stats = Stats(0.5)
    for value in x:
        stats.add(value)
    return stats.count, stats.total


def test_a_local_instance_needs_no_heap():
    agrees(summary, X)
    kernel(summary).compile(X, target="cuda:sm_90")


def aliases(x):
    low, high = Stats(1.0), Stats(2.0)
    for value in x:
        side = low if value < 0 else high
        side.add(value)
    same = low
    same.count += 10
    return low, high.total, same is low, low is high, dataclasses.replace(low) is low


def stacked(x):
    stack = Stack(1)
    before = stack.data
    for value in x:
        stack.push(value)
    stack.top += 1
    return stack.data[: stack.size], stack.pushes, before[0], Stack(3).pushes


def swapped(x):
    pair = Pair(Stats(1.0), Stats(3.0))
    for value in x:
        pair.left.add(value)
        pair.left, pair.right = pair.right, pair.left
    return pair.left.total, pair.right.total, pair == pair, pair != Pair(pair.left, pair.right)


def best_of(x):
    best = Best()
    for value in x:
        best.offer(value)
    return best.value if best.earlier is None else best.value - best.earlier


def visit(stats, x):
    if len(x) == 1:
        stats.add(x[0])
    elif len(x):
        visit(stats, x[: len(x) // 2])
        visit(stats, x[len(x) // 2 :])


def recursive(x):
    stats = Stats(1.0)
    before = stats.count
    visit(stats, x)
    return before, stats.count, stats.total


def as_keys(x):
    first, second = Pair(1, 2), Pair(1, 2)
    totals = {first: 0.0}
    for value in x:
        key = first if value > 0 else second
        totals[key] = totals.get(key, 0.0) + value
    return totals[first], totals[second], Pair(1, 2) in totals


def per_row(x, out):
    shared = Stats(2.0)
    for i in prange(len(out)):
        own = Stack(1)
        for value in x[: i % 7]:
            own.push(value * shared.scale)
        out[i] = own.data[: own.size].sum()


@cpu_only
@pytest.mark.parametrize("function", [aliases, stacked, swapped, best_of, recursive, as_keys])
def test_agrees(function):
    agrees(function, X)


@cpu_only
def test_a_field_that_was_never_set_is_an_attribute_error():
    agrees(best_of, X[:0], raises=AttributeError)


@cpu_only
def test_each_iteration_of_a_prange_may_change_its_own_objects():
    agrees(per_row, X, np.zeros(3000))


class Tree:
    def __init__(self, key, parent):
        self.key, self.parent = key, parent
        self.left = self.right = None

    def height(self):
        left = 0 if self.left is None else self.left.height()
        return 1 + max(left, 0 if self.right is None else self.right.height())


def inserted(node, key, parent):
    if node is None:
        return Tree(key, parent)
    if key < node.key:
        node.left = inserted(node.left, key, node)
    else:
        node.right = inserted(node.right, key, node)
    return node


def tree_of(x):
    root = Tree(x[0], None)
    for key in x[1:]:
        inserted(root, key, None)
    return root


def search_tree(x):
    node = root = tree_of(x)
    while node.right is not None:
        node = node.right
    total = 0.0
    while node is not None:
        total += node.key
        node = node.parent
    return root.height(), total


def long_chain(x):
    head, count = None, 0
    for k in range(len(x) * 1000):
        head = Pair(k, head)
    while head is not None:
        count, head = count + head.left, head.right
    return count


def ring(x):
    first = last = Pair(x[0], None)
    for value in x[1:]:
        last.right = Pair(value, None)
        last = last.right
    last.right = first
    for _ in range(15):
        last = last.right
    return last.left


@cpu_only
@pytest.mark.parametrize("function", [search_tree, long_chain, ring])
def test_an_instance_may_link_to_others_of_its_class(function):
    agrees(function, X)


def shares(x):
    stats = Stats(1.0)
    for i in prange(len(x)):
        stats.add(x[i])


def changes_a_global(x):
    GLOBAL.add(x[0])


def changes_a_frozen_one(x):
    Point(1.0).x = x[0]


def returns_a_tree(x):
    return tree_of(x)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (shares, "would share a Stats that changes"),
        (changes_a_global, "which is a global"),
        (changes_a_frozen_one, "frozen"),
        (returns_a_tree, "links to others cannot leave"),
    ],
)
def test_refusals_name_the_cause(function, cause):
    with pytest.raises(CompileError, match=cause):
        kernel(function)(X)


def test_a_gpu_refuses_an_object_that_needs_a_heap():
    with pytest.raises(CompileError, match="a Stats needs a heap"):
        kernel(swapped).compile(X, target="cuda:sm_90")


def add_all(stats, x):
    for value in x:
        stats.add(value)


def push_all(stack, x):
    for value in x:
        stack.push(value)
    return stack.top


def exchange(pair):
    pair.left.count += 1
    pair.left, pair.right = pair.right, pair.left
    return pair, pair.right


def restart(pair, x):
    pair.left = [*pair.left, *x]
    pair.right.append(Stats(x[0]))


@cpu_only
@pytest.mark.parametrize(
    "call",
    [
        (add_all, Stats(2.0), X),
        (push_all, Stack(2), X),
        (exchange, Pair(Stats(1.0), Stats(2.0, 5))),
        (restart, Pair([1], []), X),
    ],
    ids=lambda call: call[0].__name__,
)
def test_the_caller_sees_what_is_assigned(call):
    agrees(*call, number_types=False)


@cpu_only
@pytest.mark.parametrize("run", [kernel(exchange), kernel(exchange).reference])
def test_an_argument_keeps_its_identity(run):
    first, second = Stats(1.0), Stats(2.0)
    pair = Pair(first, second)
    returned, right = run(pair)
    assert returned is pair
    assert right is pair.right is first
    assert pair.left is second


def twice(x):
    stats = Stats(1.0)
    stats.count += 1
    return stats, stats, [stats]


@cpu_only
def test_an_instance_that_is_returned_twice_is_one_object():
    first, second, (third,) = kernel(twice)(X)
    assert first is second is third


@cpu_only
def test_one_instance_that_changes_cannot_be_two_arguments():
    stats = Stats(1.0)
    with pytest.raises(ArgumentError, match="same object"):
        kernel(exchange)(Pair(stats, stats))


@cpu_only
def test_warm_calls_update_whichever_instance_they_are_given():
    compiled, ours, theirs = kernel(push_all), [Stack(1), Stack(4)], [Stack(1), Stack(4)]
    for k in range(12):
        given = X[: k % 3 + 1].astype("f4" if k % 4 == 3 else "f8")
        found = compiled(x=given, stack=ours[k % 2]) if k % 5 else compiled(ours[k % 2], given)
        assert found == push_all(theirs[k % 2], given)
    assert difference(ours, theirs) is None
