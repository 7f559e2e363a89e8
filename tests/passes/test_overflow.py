"""Overflow checks are proved away, hoisted, or kept."""

import pytest

from kernelctl import dims, f32, i32, i64, prange, u8
from tests.support.passes import Cases

m, n, k = dims("m", "n", "k")
cases = Cases()

CHECK, STAYS, HOISTED = "_fits(", "an overflow check stays", "checks run once"


@cases.removes("prove", CHECK)
def counter(x: f32[m, n], out: i64[1]):
    count = 0
    for i in range(m):
        for j in range(n):
            if x[i, j] > 3:
                count += 1
    out[0] = count


@cases.removes("prove", CHECK)
def steps_of_a_while(x: i64[n], out: i64[n]):
    for i in prange(n):
        value, steps = x[i], 0
        while value > 1:
            value, steps = value // 2, steps + 1
        out[i] = steps


@cases.removes("prove", "{site=")
def sum_of_bytes(x: u8[n]):
    total = 0
    for i in prange(n):
        total += int(x[i])
    return total


@cases.removes("prove", CHECK)
def step_under_a_guard(x: i64[n], out: i64[n]):
    for i in range(n):
        low, high = int(x[i]), int(out[i])
        out[i] = low + 1 if low < high else high


@cases.removes("simplify", CHECK)
def only_masked(x: i64[n], out: i64[n]):
    for i in prange(n):
        out[i] = (int(x[i]) * 6364136223846793005 + i) & 0xFFFF


@cases.fires("hoist-checks", HOISTED)
@cases.declines("hoist-checks", STAYS)
def flat_index(x: f32[m, n], out: i32[m, n]):
    for i in prange(m):
        for j in range(n):
            out[i, j] = i * n + j


@cases.fires("hoist-checks", HOISTED)
@cases.declines("hoist-checks", STAYS)
def sum_over_a_grid(x: i32[m, n]):
    total = 0
    for i in prange(m):
        for j in range(n):
            total += int(x[i, j])
    return total


@cases.fires("hoist-checks", HOISTED)
@cases.declines("hoist-checks", STAYS)
def remainder_of_a_small_product(out: i64[m, n]):
    for i in prange(m):
        for j in range(n):
            out[i, j] = i * j % 7


@cases.fires("hoist-checks", STAYS)
def product_of_elements(x: i64[n], out: i64[n]):
    for i in prange(n):
        out[i] = int(x[i]) * int(out[i])


@cases.fires("hoist-checks", STAYS)
def doubling(x: i64[m], out: i64[1]):
    total = 1
    for i in range(m):
        total += total + int(x[i] & 1)
    out[0] = total


@cases.fires("overflow-checks", "f64(")
def sum_of_any_integers(x: i64[n]):
    total = 0
    for i in prange(n):
        total += int(x[i])
    return total


@cases.fires("choose-lanes", "{lanes=")
def serial_sum_of_any_integers(x: i64[n]):
    total = 0
    for i in range(n):
        total += int(x[i]) * 3
    return total


@cases.fires("hoist-checks", "or in it if it is long")
def weighted_sum(x: i32[n]):
    total = 0
    for i in range(n):
        total += int(x[i]) * i
    return total


@cases.fires("choose-lanes", "{lanes=")
@cases.declines("hoist-checks", STAYS)
def sum_of_clamped_elements(x: i32[n]):
    total = 0
    for i in range(n):
        total += min(x[i], 5)
    return total


@cases.fires("extreme-flags")
def type_of_a_maximum_matters(x: i32[n]):
    best = 3
    for i in range(n):
        if x[i] > best:
            best = x[i]
    return best * n


@cases.declines("extreme-flags")
def flag_is_set_by_ties_too(x: f32[n]):
    best, found = x[0], False
    for i in range(1, n):
        found = found or bool(x[i] >= best)
        best = max(best, x[i])
    return found


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()
