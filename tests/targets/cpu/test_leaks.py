"""Every heap block of an object is freed, however its kernel ends. glibc counts the bytes."""

import ctypes
import gc
from contextlib import nullcontext, suppress

import numpy as np
import pytest

from kernelctl import KernelFault, kernel, prange, time_limit

LIBC = ctypes.CDLL(None)
pytestmark = pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")

# Each array that a kernel makes here is far larger than what Python may allocate meanwhile.
X = np.ones(50_000)


class _Usage(ctypes.Structure):
    _fields_ = (("words", ctypes.c_size_t * 10),)


def bytes_in_use():
    LIBC.mallinfo2.restype = _Usage
    words = LIBC.mallinfo2().words
    return words[4] + words[7]  # in mapped chunks, and in the arenas


def arrays_left_by(call):
    call()
    gc.collect()
    before = bytes_in_use()
    for _ in range(4):
        call()
    gc.collect()
    return round((bytes_in_use() - before) / X.nbytes)


class Node:
    def __init__(self, array):
        self.array, self.rows = array, [array * 2]


def fill(nodes, x, depth, index):
    nodes.append(Node(x + depth))
    return fill(nodes, x, depth - 1, index) if depth else x[index]


@kernel
def nested(x, index):
    nodes, table = [], {}
    for k in range(6):
        table[k % 4] = [x * k, x]
        nodes.append(Node(table[k % 4][0]))
        nodes[0].array = nodes[-1].rows.pop()
    fill(nodes, x, 3, index)
    return nodes[2].array, table[1], nodes[2].array[1:]


@kernel
def on_threads(x, index):
    shared, out = [x * 2, x * 3], np.zeros(64)
    for i in prange(64):
        own = [shared[i % 2], x + i]
        out[i] = own[0][i] + own[1][index * (i == 40)]
    return out


@kernel
def for_ever(x):
    rows = [x * 2]
    while rows:
        rows = [rows[0] + 1, x * 3]


@pytest.mark.parametrize("function", [nested, on_threads])
def test_a_call_that_returns_or_faults_leaves_nothing(function):
    def fault():
        with pytest.raises(IndexError):
            function(X, len(X))

    assert arrays_left_by(lambda: function(X, 0)) == 0
    assert arrays_left_by(fault) == 0


def test_results_that_are_kept_are_counted():
    kept = []
    assert arrays_left_by(lambda: kept.append(nested(X, 0))) == 4 * 2


def test_a_call_that_is_stopped_leaves_nothing():
    def stopped():
        with suppress(KernelFault), time_limit(0.02):
            for_ever(X)

    assert arrays_left_by(stopped) == 0


class Link:
    def __init__(self, array, before):
        self.array, self.before, self.after = array, before, None


def ring_of(x, count):
    link = Link(x * count, ring_of(x, count - 1) if count else None)
    if link.before is not None:
        link.before.after = link
    return link


@kernel
def cycles(x, index):
    out = np.zeros(8)
    for i in prange(8):
        out[i] = ring_of(x, 3).before.after.array[index * (i == 5)]
    return ring_of(x, 2).before.array + out[0] * 0


@pytest.mark.parametrize("index", [0, len(X)])
def test_cycles_are_freed_when_the_call_ends(index):
    def call():
        with pytest.raises(IndexError) if index else nullcontext():
            assert cycles(X, index)[0] == 1

    assert arrays_left_by(call) == 0


@kernel
def chain(count):
    head = None
    for k in range(count):
        head = Link(k, head)
    return -1 if head is None else head.array


def test_a_long_chain_is_freed_without_recursion():
    assert chain(1_000_000) == 999_999
