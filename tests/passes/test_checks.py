"""Passes that remove, hoist or cheapen checks."""

import numpy as np
import pytest

from kernelctl import dims, f32, f64, i32, i64, kernel, prange, u8
from tests.support.passes import Cases

m, n, k = dims("m", "n", "k")
cases = Cases()


@cases.removes("prove", "= index(")
def stencil_keeps_no_index(x: f32[n], out: f32[n]):
    for i in prange(1, n - 1):
        out[i] = x[i - 1] + x[i + 1]


@cases.removes("prove", "= index(")
def guard_proves_its_index(x: f32[n], at: i64[m], out: f32[m]):
    for i in prange(m):
        j = at[i] - 3
        if 0 <= j < n:
            out[i] = x[j]


@cases.removes("prove", "check ")
def divisor_is_positive_inside_its_loop(x: u8[n], out: u8[n]):
    for i in prange(n):
        out[i] = x[(i + 3) % n]


@cases.keeps("prove", "= index(", sizes=((1, 1, 1), (3, 5, 2), (1, 6, 1), (19, 71, 9)))
def one_past_the_end_keeps_its_index(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[i + 1] if x[i] > 4 else 0


@cases.keeps("prove", "= index(")
def overflow_may_defeat_a_guard(x: f32[n], at: i64[m], out: f32[m]):
    for i in prange(m):
        j = at[i] * 4611686018427387904
        if j >= 0 and j + j < n:
            out[i] = x[j]


@cases.fires("hoist-checks")
def lengths_are_compared_once(x: f32[m], out: f32[n]):
    for i in prange(n):
        out[i] = x[i]


@cases.fires("hoist-checks")
def skipped_access_never_faults(x: f32[m], out: f32[n]):
    for i in range(n):
        if x[0] < 100:
            break
        out[i] = x[i + 5]


@cases.fires("hoist-checks", sizes=((71, 9, 1), (72, 9, 8), (71, 9, 8), (400, 40, 9), (9, 9, 2)))
def step_is_a_dimension(x: f32[m], other: f32[k], out: f32[n]):
    for j in range(n):
        out[j] = x[j * k + 7]


@cases.fires("hoist-checks", sizes=((71, 9, 2), (71, 20, 3), (71, 40, 4)))
def falling_step_may_wrap_around(x: f32[m], other: f32[k], out: f32[n]):
    for j in range(n):
        out[j] = x[20 - j * k]


@cases.declines("hoist-checks", "bounds checks run once", ((5, 5, 1), (4, 5, 1), (300, 19, 1)))
def index_is_a_square(x: f32[m], out: f32[n]):
    for j in range(n):
        out[j] = x[(j - 2) * (j - 2)]


@cases.declines("hoist-checks")
def index_read_from_memory(x: f32[m], at: i32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[at[i] - 4]


@cases.fires("lower-indices")
def gather_after_its_indices_are_overwritten(x: f32[n], at: i32[n], out: f32[n]):
    for i in prange(n):
        place = at[i] - i32(4)
        before = at[i]
        at[i] = 0
        out[i] = np.sqrt(x[place]) / 3 + np.sqrt(x[before]) / 7


@cases.fires("peel-edges")
def clamped_neighbours(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[max(i - 2, 0)] - x[min(i + 1, n - 1)]


@cases.fires("peel-edges")
def first_index_wraps(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[i] - x[i - 1]


@cases.declines("peel-edges")
def edge_of_unknown_width(x: f32[n], y: f32[k], out: f32[n]):
    for i in prange(n):
        out[i] = x[max(i - k, 0)]


WINDOWS = (1, 1, 1), (3, 5, 2), (40, 71, 9), (71, 40, 3), (300, 290, 280)


@cases.fires("split-windows", sizes=WINDOWS)
def windows_cross_both_ends(x: i32[m], y: f32[k], out: i64[n]):
    for j in prange(n):
        out[j] = x[j - k : j + k].sum()


@cases.fires("split-windows", sizes=WINDOWS)
def windows_go_backwards_in_steps(x: i32[m], y: f32[k], out: i64[n]):
    for j in range(n):
        for value in x[n - 2 * j : n - 2 * j + k]:
            out[j] += value


@cases.declines("split-windows")
def slices_grow(x: i32[m], out: i64[n]):
    for j in prange(n):
        out[j] = x[:j].sum()


@cases.fires("choose-lanes", "{lanes=32", WINDOWS[:4])
def lanes_each_have_a_scratch_array(x: i32[n], y: f32[k], out: i32[n]):
    for j in prange(n):
        history = np.empty(16, np.int32)
        history[0] = x[j]
        count = min(k, 16)
        for t in range(1, count):
            history[t] = history[t - 1] * i32(3) + history[t >> 1]
            if history[t] & 2:
                history[t - 1] = t
        out[j] = history[x[j] % count]


@cases.fires("convert-narrowly")
def floats_on_both_sides_of_32_bits(x: f64[n], out: i64[n]):
    for i in prange(n):
        out[i] = int((x[i] - 4) * 1073741824.0 / (8 - x[i]))


@cases.declines("convert-narrowly")
def already_narrow(x: f64[n], out: i32[n]):
    for i in prange(n):
        out[i] = i32(x[i] * 1e9)


@cases.fires("add-polls", shows="poll")
def unknown_trip_count(limit: i64[1], out: i64[1]):
    for i in range(limit[0]):
        out[0] = out[0] * 3 + i


@cases.fires("add-polls", shows="poll", sizes=((1, 1, 1), (1, 16_385, 1), (1, 16_389, 1)))
def recurrence_across_strips(x: i32[n]):
    for i in range(1, n):
        x[i] ^= x[i - 1]


@cases.fires("add-polls", shows="poll", sizes=((3, 3, 1), (2, 65_536, 1), (1, 65_603, 1)), lanes=16)
def rows_of_any_length(x: i32[m, n]):
    total = 0
    for i in range(m):
        for j in range(n):
            total ^= x[i, j] * j
    return total


@cases.declines("add-polls", shows="poll")
def known_to_be_short(x: f32[n]):
    for i in range(min(n, 1000)):
        x[i] += 1


@cases.fires("hoist-loads")
def fixed_element(x: i64[n], scale: i32[1]):
    for i in range(1, n):
        x[i] = scale[0] + x[i - 1]


@cases.declines("hoist-loads")
def fixed_element_is_rewritten(x: i64[n]):
    for i in range(1, n):
        x[x[i] % n] = x[0] + 1


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


def test_only_a_try_is_blamed_for_a_check_that_is_a_branch():
    @kernel
    def turned(x, out):
        for i in range(len(x)):
            out[i] = x[i] * np.exp(-1j * out[i].real)

    @kernel
    def guarded(x, out):
        for i in range(len(x)):
            try:
                out[i] = x[i].real
            except IndexError:
                break

    def blames_a_try(function):
        compiled = function.compile(np.ones(3, complex), np.ones(3, complex), target="cpu")
        return any("a try" in check.reason for check in compiled.metadata.checks)

    assert blames_a_try(guarded) and not blames_a_try(turned)
