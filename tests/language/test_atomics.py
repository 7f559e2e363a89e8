"""`atomic_add` and its kin give the old value, whatever order the iterations take."""

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import kernel, prange
from tests.support.language import LONG, assert_like_python, assert_same, sample


@kernel
def compact(x, out, count):
    for i in prange(len(x)):
        if x[i] > 0:
            slot = kc.atomic_add(count, 0, 1)
            out[slot] = x[i]


def test_compaction(engine):
    x = sample("f32", engine.lengths[-1])
    out, count = np.zeros_like(x), np.zeros(1, np.int32)
    engine(compact, x, out, count)
    assert_same(np.sort(out[: count[0]]), np.sort(x[x > 0]))


@kernel
def tickets(counters, drawn):
    for i in prange(len(drawn)):
        drawn[i] = kc.atomic_sub(counters, (1, i % 3), 1)


@pytest.mark.parametrize("name", ["i2", "u4", "i8", "f4", "f8"])
def test_no_two_iterations_see_one_value(name):
    counters, drawn = np.full((2, 3), 10_000, name), np.zeros(30_000, name)
    tickets(counters, drawn)
    assert_same(counters, np.array([[10_000] * 3, [0] * 3], name))
    assert_same(np.sort(drawn), np.repeat(np.arange(1, 10_001), 3).astype(name))


@kernel
def each_operation(cells, keys, x, found):
    for i in prange(len(x)):
        k = keys[i]
        found[0, i] = kc.atomic_min(cells[0], k, x[i])
        found[1, i] = kc.atomic_max(cells[1], k, x[i])
        found[2, i] = kc.atomic_exchange(cells[2], k, x[i])
        found[3, i] = kc.atomic_cas(cells[3], k, 1, x[i])
        if cells.dtype.kind != "f":
            found[4, i] = kc.atomic_and(cells[4], k, x[i])
            found[5, i] = kc.atomic_or(cells[5], k, x[i])
            found[6, i] = kc.atomic_xor(cells[6], k, x[i])
        kc.atomic_add(cells[7], k, x[i])


@pytest.mark.parametrize("name", ["u8", "i32", "i64", "f32"])
def test_each_operation(engine, name):
    keys, x = np.random.default_rng(0).permutation(40), sample(name, 40)
    if name == "f32":
        x[::7] = np.nan
    cells = sample(name, (8, 40), -2, 3, seed=1)
    assert_like_python(engine, each_operation, cells, keys, x, np.zeros_like(cells))


@kernel
def claim(seen, keys):
    firsts = 0
    for i in prange(len(keys)):
        total = 0
        for j in prange(keys.shape[1]):
            total += keys[i, j]
        if not kc.atomic_cas(seen, total, False, True):
            firsts += 1
    return firsts, kc.atomic_exchange(seen, 0, False)


def test_one_iteration_wins_each_swap(engine):
    keys = sample("i32", (LONG // 100 if engine.compiled else 30, 70), 0, 9)
    seen = np.zeros(9 * 70, bool)
    seen[0] = True
    assert engine(claim, seen, keys) == (len(set(keys.sum(1))), True)
    assert_same(np.flatnonzero(seen), np.unique(keys.sum(1)).astype(np.intp))


def test_checks(engine):
    with pytest.raises(IndexError):
        engine(tickets, np.zeros((2, 2), np.int32), np.zeros(3, np.int32))
    for function, problem in [
        (lambda a: kc.atomic_or(a.astype(np.float32), 0, 1), "cannot take a 1-D array of f32"),
        (lambda a: kc.atomic_add(a, 0, 0.5), "cannot put a float"),
        (lambda a: kc.atomic_add(a, (0, 0), 1), "an index for each axis"),
    ]:
        with pytest.raises(kc.CompileError, match=problem):
            engine(kernel(function), np.zeros(2, np.int32))
