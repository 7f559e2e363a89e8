"""Lists, dicts and sets as arguments, results and globals."""

import enum
import pickle
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, KernelWarning, kernel
from tests.support.agreement import agrees


class Edge(NamedTuple):
    to: int
    weight: float


@dataclass(frozen=True)
class Point:
    x: float
    name: str


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def copied(items):
    return [item for item in items]  # noqa: C416


@pytest.mark.parametrize(
    "items",
    [
        [],
        [1, 2.5, None],
        [np.int8(3), 1000],
        [np.float32(1), np.float32(2)],
        [2**63, 1],
        [(1, "é"), (2, "")],
        [[Edge(1, 0.5)], []],
        [{"a": {1}}, {}],
        [Point(1.0, "p"), Point(2.0, "q")],
        [Colour.BLUE, Colour.RED],
        [np.arange(6).reshape(2, 3).T, np.ones((1, 1), int)],
    ],
    ids=repr,
)
def test_items_go_in_and_come_out(items):
    agrees(copied, items)


def total(values):
    return sum(values[k] * 2 for k in range(len(values)))


def test_a_new_length_compiles_nothing():
    compiled = kernel(total)
    assert compiled.compile([1.0]).id == compiled.compile([1.0, 2.0]).id
    assert (compiled([1.0]), compiled([1.0, 2.0])) == (2, 6)


def test_a_dict_that_is_only_read_is_seen_afresh():
    def look_up(table, key):
        return [sum(table[key])]

    compiled, table = kernel(look_up), {1: [2]}
    for k in range(3):
        table[1].append(k)
        assert compiled(table, 1) == look_up(table, 1)


def test_a_warm_call_sees_items_of_other_types():
    compiled = kernel(total)
    for values in [[1.5], [2.5, 1.0], [3], [1, 0.5], [np.float32(2)], [], [1.5]] * 2:
        assert compiled(values) == total(values)
        assert isinstance(compiled(values), np.float32) == isinstance(total(values), np.float32)
    with pytest.raises(ArgumentError, match="mixes items"):
        compiled([1.5, [2.5]])


def test_a_list_that_is_only_read_compiles_for_a_gpu():
    def weighted(x, rows, out):
        for i, row in enumerate(rows):
            out[i] = sum(x[k] * weight for k, weight in row)

    arguments = np.ones(2), [[(0, 2.0), (1, 1.0)], []], np.zeros(2)
    assert kernel(weighted).compile(*arguments, target="cuda:sm_90").metadata.target == "cuda:sm_90"
    agrees(weighted, *arguments)


def change(rows, index, seen, queue):
    rows[0].append(5)
    rows.append(rows.pop(0))
    index.setdefault("new", []).append(len(rows))
    seen.add(3)
    queue.append(1.5)
    return rows


def test_changes_reach_the_callers_own_objects():
    compiled = kernel(change)
    for engine in compiled, compiled.reference:
        first, second, old = [1], [2], [7]
        rows, index, seen, queue = [first, second, first], {"old": old}, {1}, deque([0.5], 1)
        assert engine(rows, index, seen, queue) is rows
        assert [*map(id, rows)] == [id(second), id(first), id(first)]
        assert (first, index, seen, [*queue]) == ([1, 5], {"old": [7], "new": [3]}, {1, 3}, [1.5])
        assert index["old"] is old


def test_empty_arguments_take_their_types_from_use():
    def collect(x, found, groups):
        for k, value in enumerate(x):
            found.append((k, value))
            groups[k % 2].append(value)

    agrees(collect, np.arange(3.0), [], defaultdict(list))


@dataclass
class Particle:
    x: float
    speed: float
    visited: list


def test_instances_in_a_list_are_the_callers_own():
    def step(particles):
        for particle in particles:
            particle.x += particle.speed
            particle.visited.append(particle.x)
        particles.sort(key=lambda particle: particle.x)
        return particles[0]

    compiled = kernel(step)
    for engine in compiled, compiled.reference:
        fast, slow = Particle(0.0, 3.0, []), Particle(1.0, 1.0, [1.0])
        particles = [fast, slow]
        assert engine(particles) is particles[0] is slow
        assert particles == [Particle(2.0, 1.0, [1.0, 2.0]), Particle(3.0, 3.0, [3.0])]
    with pytest.raises(ArgumentError, match="twice in argument 'particles'"):
        compiled([fast, fast])


SETTINGS = {"steps": 3, "rate": 0.5, "weights": np.ones(2), "mode": "add"}


def test_each_value_in_a_dict_of_settings_keeps_its_type(monkeypatch):
    def run(given):
        total = given.get("start", 0.0)
        for _ in range(given["steps"] + SETTINGS["steps"]):
            total += given["weights"][0] * SETTINGS["rate"] if given["mode"] == "add" else 0
        return total

    def count(totals):
        totals["more"] = totals["calls"] + 1

    compiled = kernel(run)
    agrees(compiled, SETTINGS)
    monkeypatch.setitem(SETTINGS, "rate", 2.0)
    agrees(compiled, SETTINGS)
    agrees(count, {"calls": 1, "seconds": 0.5})


def append_and_read(a, b):
    a.append(1)
    return len(b)


def test_one_list_passed_twice_is_one_list():
    same = [0]
    assert kernel(append_and_read)(same, same) == 2
    with pytest.raises(ArgumentError, match="'a' is changed, and is also in 'b'"):
        kernel(append_and_read)(same, [same])


def test_one_list_returned_twice_is_one_list():
    def twice(n):
        inner = [n]
        return inner, [inner]

    inner, outer = kernel(twice)(1)
    assert outer[0] is inner


def shift(arrays, source):
    for a in arrays:
        for i in range(1, len(a)):
            a[i] = source[i - 1] + 1
    return arrays[0]


def test_arrays_in_a_list_are_the_callers_memory():
    compiled, a, b = kernel(shift), np.zeros(40), np.zeros(3)
    assert compiled([a, b], np.ones(40)) is a
    assert b.tolist() == [0, 2, 2]
    with pytest.warns(KernelWarning, match="overlap"):
        compiled([a], a)
    assert a.tolist() == list(range(40))
    b.flags.writeable = False
    with pytest.raises(ArgumentError, match="writable"):
        compiled([b], a)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([1, [2]], "mixes items of the types int and list"),
        ([(1,), (1, 2)], "tuples of different lengths"),
        ([np.ones(2), np.ones((2, 2))], "1-D float64 and 2-D float64"),
        ([2**64], "do not fit 64 bits"),
        ([object()], "which a kernel cannot take"),
    ],
)
def test_unalike_items_are_refused(items, message):
    with pytest.raises(ArgumentError, match=message):
        kernel(copied)(items)


STEPS = [[1, 2], [3]]
COSTS = {(0, 1): 2.0, (5, 1): 3.0, (2, 2): 4.0}
ODD = {1, 3}


def read_globals(k):
    return sum(STEPS[-1]), COSTS.get((k, 1), -1.0), k in ODD, list(COSTS)


def test_globals_have_todays_contents(monkeypatch):
    monkeypatch.setitem(globals(), "STEPS", [[1, 2], [3]])
    monkeypatch.setitem(globals(), "COSTS", dict(COSTS))
    compiled = kernel(read_globals)
    first, sent = read_globals(5), pickle.dumps(compiled)
    for k in range(6):
        assert compiled(k) == compiled(k) == compiled.reference(k) == read_globals(k)
        STEPS[-1].append(k)
        COSTS[k + 1, 1] = k / 2
    assert pickle.loads(sent)(5) == first


def test_a_global_cannot_change():
    def remember(k):
        STEPS[0].append(k)

    with pytest.raises(CompileError, match="this list is a global"):
        kernel(remember)(1)
