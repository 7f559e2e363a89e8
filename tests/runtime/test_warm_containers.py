"""Calls that carry containers, once the native entry has them: each must see every change."""

import copy
import operator
import pickle
import random
from dataclasses import dataclass

import numpy as np
import pytest

from kernelctl import ArgumentError, KernelWarning, kernel
from kernelctl.numba import njit, types
from kernelctl.numba.typed import Dict, List
from kernelctl.runtime.variant import Variant
from tests.support.language import cpu_only

pytestmark = cpu_only


@pytest.fixture
def launches(monkeypatch):
    """The names of the kernels that were launched from Python."""
    names, launch = [], Variant.launch
    monkeypatch.setattr(
        Variant, "launch", lambda x, call: (names.append(x.name), launch(x, call))[1]
    )
    return names


@njit
def weighted(items):
    total = 0
    for k, item in enumerate(items):
        total += (k + 1) * item
    return total


@njit
def lookup(table, key):
    return table.get(key, -1)


@pytest.mark.parametrize(
    "change",
    [
        *(operator.methodcaller(name) for name in ("pop", "clear", "sort", "reverse")),
        *(operator.methodcaller(name, 1) for name in ("append", "remove", "__delitem__")),
        *(operator.methodcaller(name, 0, 9) for name in ("insert", "__setitem__")),
        *(operator.methodcaller(name, [4]) for name in ("extend", "__iadd__")),
        operator.methodcaller("__imul__", 2),
        njit(lambda items: items.append(5)),
    ],
)
def test_a_typed_list_is_read_again_after_a_change(change):
    items = List([3, 1, 2])
    for _ in range(3):
        assert weighted(items) == weighted(items) == weighted.py_func(items)
        items.append(1)
        weighted(items)
        change(items)


@pytest.mark.parametrize(
    "change",
    [
        *(operator.methodcaller(name) for name in ("popitem", "clear")),
        *(operator.methodcaller(name, 1) for name in ("pop", "__delitem__")),
        *(operator.methodcaller(name, 2, 9) for name in ("setdefault", "__setitem__")),
        *(operator.methodcaller(name, {0: 3, 1: 4}) for name in ("update", "__ior__")),
        njit(lambda table: table.pop(1)),
    ],
)
def test_a_typed_dict_is_read_again_after_a_change(change):
    table = Dict({0: 5})
    for _ in range(3):
        table[1] = 7
        assert lookup(table, 1) == lookup(table, 1) == 7
        change(table)
        assert [lookup(table, k) for k in range(3)] == [table.get(k, -1) for k in range(3)]


def test_a_change_to_an_inner_list_or_to_a_copy_is_seen():
    @njit
    def last(rows):
        return rows[-1][-1]

    rows = List([inner := List([1])])
    for k in range(2, 6):
        inner.append(k)
        assert last(rows) == last(rows) == k
    table = Dict({1: 2})
    assert lookup(table, 1) == lookup(table, 1) == 2
    for twin in copy.copy(table), copy.deepcopy(table), pickle.loads(pickle.dumps(table)):
        twin[1] = 3
        assert (lookup(twin, 1), lookup(table, 1)) == (3, 2)


@pytest.mark.parametrize(
    ("key_type", "make"),
    [
        (types.int64, lambda r: r.randrange(-(1 << 63), 1 << 63) >> r.randrange(64)),
        (types.int8, lambda r: r.randrange(-128, 128)),
        (types.uint64, lambda r: np.uint64(r.randrange(1 << 64))),
        (types.unicode_type, lambda r: "".join(r.choices("ab\0é😀", k=r.randrange(6)))),
        (
            types.Tuple([types.int32, types.unicode_type]),
            lambda r: (r.randrange(-9, 9), r.choice("abc") * r.randrange(4)),
        ),
    ],
)
def test_the_hosts_index_finds_every_key(key_type, make, launches):
    rng, table = random.Random(1), Dict.empty(key_type, types.int64)
    for size in 0, 1, 2, 150:
        table.update((make(rng), k) for k in range(size))
        keys = [*table, *(make(rng) for _ in range(50))]
        assert [lookup(table, x) for x in keys] == [table.get(x, -1) for x in keys]
    assert len(launches) <= 3  # a key is a NumPy integer, or a small or a large one of Python's


def test_an_unchanged_typed_container_is_not_read_again(monkeypatch):
    table, items = Dict({1: 2}), List([3])
    for _ in range(2):
        lookup(table, 1), weighted(items)
    monkeypatch.setattr(Dict, "items", None, raising=False)
    monkeypatch.setattr(List, "__iter__", None)
    assert (lookup(table, 1), weighted(items)) == (2, 3)


@dataclass
class Tally:
    count: int
    seen: list


def test_changes_come_back_from_a_warm_call(launches):
    def note(tally, totals, rows, others, word):
        tally.count += 1
        tally.seen.append(word)
        totals[word] = totals.get(word, 0.0) + 0.5
        rows[0].append(tally.count)
        others[0].count += 2
        return rows[1]

    def plain(pairs, totals):
        pairs.append((len(pairs), "x"))
        totals[1] += 1
        return len(pairs), None

    compiled = kernel(note)
    ours, theirs = ((Tally(0, ["a"]), {"a": 1.0}, [[1], [2]], [Tally(1, ["b"])]) for _ in range(2))
    for word in "abca":
        assert compiled(*ours, word) is ours[2][1]
        note(*theirs, word)
        assert ours == theirs
    compiled, ours, theirs = kernel(plain), ([(0, "")], {1: 2}), ([(0, "")], {1: 2})
    for _ in range(3):
        assert (compiled(*ours), ours) == (plain(*theirs), theirs)
    assert launches == ["note", "plain"]


def test_a_warm_call_notices_shared_containers():
    @kernel
    def grow(first, second):
        first.append(1)
        return len(second)

    shared = [0]
    assert (grow([0], [0]), grow([0], [0]), grow(shared, shared)) == (1, 1, 2)
    assert grow([0], [[0]]) == grow([0], [[0]]) == 1
    with pytest.raises(ArgumentError, match="is changed, and is also in"):
        grow(shared, [shared])


def test_a_warm_call_notices_arrays_that_overlap(launches):
    @kernel
    def shift(targets, source):
        for target in targets:
            for i in range(len(target)):
                target[i] += source[i]

    for _ in range(3):
        shift([np.zeros(4), np.zeros(4)], np.ones(4))
    assert launches == ["shift"]
    x = np.ones(5)
    with pytest.warns(KernelWarning, match="serially"):
        shift([np.zeros(4), x[1:]], x[:4])
    assert x.tolist() == [1, 2, 3, 4, 5]
    with pytest.warns(KernelWarning, match="serially"):
        shift([x[1:], x[:4]], np.ones(4))
    x.flags.writeable = False
    with pytest.raises(ArgumentError, match="must be writable"):
        shift([x], np.ones(5))
