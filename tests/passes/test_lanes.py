"""Passes that give loops lanes, or make lanes cheaper."""

import numpy as np
import pytest

from kernelctl import dims, f32, i32, i64, prange, u8
from tests.support.passes import SIZES, Cases

m, n, k = dims("m", "n", "k")
cases = Cases()
LONG = (*SIZES, (1, 9001, 1))


@cases.fires("choose-lanes")
def independent_range(x: f32[n], out: f32[n]):
    for i in range(n):
        out[i] = 2 * x[i]


@cases.declines("choose-lanes")
def running_total(x: i32[n]):
    for i in range(1, n):
        x[i] += x[i - 1]


@cases.declines("choose-lanes")
def float_sum_keeps_its_order(x: f32[n]):
    total = f32(0)
    for i in range(n):
        total += x[i]
    return total


@cases.fires("vectorise", shows="; mask")
def costly_body_has_a_masked_tail(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = np.sqrt(x[i]) / (x[i] + 1) + 1 / (x[i] + 2) + 1 / (x[i] + 3)


@cases.declines("vectorise", shows="; mask")
def cheap_body_has_a_scalar_tail(x: u8[n], out: u8[n]):
    for i in prange(n):
        out[i] = x[i] + 1


@cases.fires("choose-lanes", shows="skips each block", sizes=LONG)
def first_least(x: f32[n]):
    least, where = f32(100), -1
    for i in range(n):
        value = x[i] - f32(i32(i) >> 9)
        if value < least:
            least, where = value, i
    return where


@cases.fires("choose-lanes", shows="skips each block", sizes=LONG)
def first_pair_of_eights(x: u8[n]):
    for i in range(40, n - 1):
        if (x[i] == 8) & (x[i + 1] == 8):
            return i
    return -1


@cases.declines("choose-lanes", shows="skips each block")
def search_that_also_counts(x: i32[n]):
    total = 0
    for i in range(n):
        total += x[i]
        if total > 200:
            break
    return total


@cases.fires("vectorise", shows="{rare}")
def all_but_itself(x: i32[n], out: i32[n]):
    for i in prange(n):
        total = i32(0)
        for j in range(n):
            total = total * 3 + (x[j] if j != i else x[i] * 5) + i32(2 * i == n - j)
        out[i] = total


@cases.fires("share-counters")
def two_counters(x: i32[n], out: i32[n]):
    for i in prange(n):
        value, iterations, even = x[i] + 1, 0, 0
        while iterations < 6 and value != 1:
            value = value // 2 if value % 2 == 0 else 3 * value + 1
            iterations += 1
            even += 2
        out[i] = 100 * iterations + even


@cases.declines("share-counters")
def counter_sometimes_waits(x: i32[n], out: i32[n]):
    for i in prange(n):
        value, iterations = x[i], 0
        while value > 0:
            if value % 3:
                iterations += 1
            value -= value // 2 + 1
        out[i] = iterations


@cases.fires("sink-declarations")
def variable_ends_with_its_loop(x: i32[n], out: i32[n]):
    for i in prange(n):
        value, iterations = x[i], 0
        while value > 1:
            value //= 2
            iterations += value
        out[i] = iterations


@cases.declines("sink-declarations")
def variable_outlives_its_loop(x: i32[n], out: i32[n]):
    for i in prange(n):
        value = x[i] + 20
        while value > 4:
            value //= 2
        out[i] = value


@cases.fires("narrow")
def weighted_bytes(x: u8[n], y: u8[n], out: i64[n]):
    for i in prange(n):
        out[i] = (int(x[i] * 31) * 200 + int(y[i]) * 55) // 9


@cases.declines("narrow")
def product_needs_all_its_bits(x: i32[n], out: i64[n]):
    for i in prange(n):
        out[i] = int(x[i]) * 4000000007


@cases.fires("narrow-sums", shows="summed as i16", sizes=LONG)
def count(x: u8[n]):
    total = 1 << 40
    for i in prange(n):
        if x[i] > 0:
            total += 7
    return total


@cases.fires("narrow-sums", shows="summed as i32", sizes=LONG)
def serial_sum_of_bytes(x: u8[n]):
    total = 0
    for i in range(n):
        total -= int(255 - x[i])
    return total


@cases.declines("narrow-sums", sizes=LONG)
def terms_could_overflow_a_block(x: i32[n]):
    total = 0
    for i in prange(n):
        total += int(x[i] * 200000000)
    return total


@cases.fires("merge-stores")
def every_arm_stores(x: f32[n], out: f32[n]):
    for i in prange(n):
        if x[i] > 6:
            out[i] = 1
        elif x[i] > 3:
            out[i] = x[i]
        else:
            out[i] = -x[i]


@cases.declines("merge-stores")
def one_arm_overwrites_what_was_read(x: f32[n]):
    for i in prange(n):
        if x[i] > 4:
            x[i] = 4


@cases.declines("merge-stores")
def one_arm_stores_to_an_unread_element(x: f32[n], out: f32[m]):
    for i in prange(n):
        if i < m and x[i] > 4:
            out[i] = 1


@cases.declines("merge-stores")
def arms_store_to_different_elements(x: i32[n], out: i32[n, 2]):
    for i in prange(n):
        if x[i] > 4:
            out[i, 0] = 1
        else:
            out[i, 1] = 1


@cases.fires("shuffle-strides")
def records(points: f32[n, 3], out: f32[n, 2]):
    for i in prange(n):
        out[i, 0] = points[i, 0] * points[i, 1] * points[i, 2] / 4
        out[i, 1] = (points[i, 0] + points[i, 2]) / 3


@cases.removes("shuffle-strides", "step 3")
def records_in_place(points: f32[n, 3]):
    for i in prange(n):
        for axis in range(3):
            points[i, axis] = np.sqrt(points[i, axis]) / 3


@cases.keeps("shuffle-strides", "step 2")
def field_is_read_after_its_store(points: f32[n, 2], out: f32[n, 2]):
    for i in prange(n):
        out[i, 0] = np.sqrt(points[i, 1]) / 3
        out[i, 1] = np.sqrt(points[i, 0]) / 7


@cases.declines("shuffle-strides")
def one_field_is_stored(x: f32[n], out: f32[n, 3]):
    for i in prange(n):
        out[i, 1] = np.sqrt(x[i]) / 3


@cases.fires("unroll")
def short_window(x: f32[n + 2], out: f32[n]):
    for i in prange(n):
        for tap in range(3):
            out[i] += x[i + tap]


@cases.declines("unroll")
def window_of_unknown_length(x: f32[n + k], taps: f32[k], out: f32[n]):
    for i in prange(n):
        for tap in range(k):
            out[i] += x[i + tap]


@cases.fires("scalar-replace")
def small_array(x: f32[n], out: f32[n]):
    for i in prange(n):
        powers = np.ones(3, dtype=np.float32)
        for p in range(1, 3):
            powers[p] = powers[p - 1] * x[i]
        out[i] = powers[1] + powers[2]


@cases.declines("scalar-replace")
def small_array_with_a_varying_index(x: i32[n], out: i32[n]):
    for i in prange(n):
        seen = np.zeros(3, dtype=np.int32)
        seen[x[i] % 3] = 1
        out[i] = seen[1]


@cases.fires("unroll-scalar")
def short_recurrence(x: i32[n]):
    for i in range(1, n):
        x[i] += 3 * x[i - 1]


@cases.declines("unroll-scalar")
def nest(x: i32[m, n]):
    for i in range(1, m):
        while x[i, 0] < x[i - 1, 0]:
            x[i, 0] += 2


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()
