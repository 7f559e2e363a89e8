"""What a serial loop carries: counters, last values, fixed elements and recurrences."""

import numpy as np
import pytest

from kernelctl import dims, f32, f64, i32, i64, kernel
from tests.support.agreement import agrees
from tests.support.passes import Cases

m, n = dims("m", "n")
cases = Cases()


@cases.fires("count-loops")
def counts_down(x: i32[n], out: i32[n]):
    i = n - 1
    while i >= 0:
        out[i] = x[i] + 1
        i -= 2
    return i


@cases.fires("count-loops")
def searches(x: i32[n]):
    i = 0
    while i < n and x[i] != 7:
        i += 1
    return i


@cases.declines("count-loops")
def goes_on_past_its_bound(x: i32[n]):
    i = 0
    while i < n or x[i % n] > 8 + i:
        i += 1
    return i


@cases.fires("choose-lanes")
def flattens(grid: i32[m, n], flat: i32[1400]):
    at = 0
    for i in range(m):
        for j in range(n):
            flat[at] = grid[i, j]
            at += 1
    return at


@cases.fires("choose-lanes")
def trails_the_counter(x: i32[n], out: i32[n]):
    before = n - 1
    for i in range(n):
        out[i] = x[i] + x[before]
        before = i


@cases.fires("choose-lanes")
def differences(x: f32[n], out: f32[n]):
    older = old = f32(0)
    for i in range(n):
        out[i] = x[i] - old - older
        older, old = old, x[i]
    return older + old


@cases.fires("choose-lanes")
def last_large(x: i32[n]):
    at, value = -1, i32(0)
    for i in range(n):
        if x[i] > 6:
            at, value = i, x[i]
    return 10 * at + value


@cases.fires("promote")
def flags_rows(x: i32[m, n], out: i32[m]):
    for i in range(m):
        for j in range(n):
            if x[i, j] > 7:
                out[i] += 1


@cases.fires("forward-stores")
def second_order(x: i32[n], y: i32[n]):
    for i in range(2, n):
        y[i] = x[i] + y[i - 1] - y[i - 2]


@cases.declines("forward-stores")
def another_store_may_intervene(x: i32[n], y: i32[n]):
    for i in range(1, n):
        y[i] = y[i - 1] + 1
        y[x[i] % n] = 0


@cases.fires("choose-lanes", shows="split into 3 loops")
def filtered(x: f64[n], y: f64[n]):
    state = 0.0
    for i in range(n):
        state = state * 0.5 + np.sqrt(x[i]) / (x[i] + 3)
        y[i] = np.sqrt(state) / (state + 7)
    return state


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


def test_a_distributed_sum_keeps_its_order():
    def total(x):
        found = np.float32(0)
        for i in range(len(x)):
            found += x[i] / 7
        return found

    x = np.random.default_rng(0).lognormal(0, 4, 1000).astype(np.float32)
    assert kernel(total)(x) == total(x)


def test_a_sum_that_skips_every_term_keeps_its_sign():
    def gains(x, total):
        for each in x:
            if each > 0:
                total += each
        return total

    assert repr(float(kernel(gains)(-np.ones(99), -0.0))) == "-0.0"


def test_in_place_differences_are_a_recurrence():
    def changes(x, out):
        old = 0.0
        for i in range(len(x)):
            out[i] = x[i] - old
            old = x[i]

    ours, theirs = (np.arange(100.0) ** 2 for _ in range(2))
    kernel(changes)(ours, ours)
    changes(theirs, theirs)
    assert (ours == theirs).all()


@pytest.mark.parametrize("ends", [(-(2**63), 2**63 - 1), (2**63 - 3, 2**63 - 1), (5, -(2**63))])
def test_a_count_may_span_all_integers(ends):
    def find(x: i64[n], first: int, end: int):
        at, k = first, 0
        while at < end and x[k] != 3:
            at += 1
            k += 1
        return at, k

    agrees(find, np.arange(9), *ends)
