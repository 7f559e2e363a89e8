"""Passes that reorder, tile or pack loop nests."""

import math

import numpy as np
import pytest

from kernelctl import dims, f32, f64, i32, kernel, prange, u8
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.targets.cpu.machine import find_cpu
from tests.support.language_files import lowered
from tests.support.passes import SIZES, Cases

m, n, k = dims("m", "n", "k")
cases = Cases()


@cases.fires("tile-reuse", sizes=(*SIZES, (7, 17, 4), (535, 5, 4)))
def product(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for p in range(k):
                total += a[i, p] * b[p, j]
            c[i, j] = total


@cases.fires("unroll-tiles")
@cases.fires("tile-reuse")
def least_sum(a: f64[m, k], b: f64[n, k], c: f64[m, n]):
    for i in range(m):
        for j in range(n):
            least = math.inf
            for p in range(k):
                least = min(least, a[i, p] + b[j, p])
            c[i, j] = least


@cases.fires("tile-reuse")
def product_of_a_temporary(x: i32[k, n], c: i32[n, n]):
    doubled = np.empty((k, n), dtype=np.int32)
    for p in prange(k):
        for j in prange(n):
            doubled[p, j] = 2 * x[p, j]
    for i in prange(n):
        for j in prange(n):
            total = i32(0)
            for p in range(k):
                total += doubled[p, i] * doubled[p, j]
            c[i, j] = total


@cases.declines("tile-reuse", sizes=((1, 1, 1), (1, 18, 1)))
def product_reads_its_own_output(a: i32[n, n], c: i32[n, n]):
    for i in range(n):
        for j in range(n):
            total = i32(0)
            for p in range(n):
                total += a[i, p] * c[p, j]
            c[i, j] = total


@cases.declines("unroll-tiles")
@cases.declines("tile-reuse")
def inner_loop_can_end_early(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for p in range(k):
                if a[i, p] == 0:
                    break
                total += a[i, p] * b[p, j]
            c[i, j] = total


@cases.fires("tile-reuse")
@cases.fires("sink-contractions")
def product_by_rows(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in prange(m):
        for j in range(n):
            c[i, j] = 0
        for p in range(k):
            factor = a[i, p]
            for j in range(n):
                c[i, j] += factor * b[p, j]
        for j in range(n):
            c[i, j] -= 1


@cases.declines("sink-contractions")
def rows_build_on_earlier_rows(a: i32[m, k], b: i32[k, n], c: i32[m + 1, n]):
    for i in range(m):
        for p in range(k):
            for j in range(n):
                c[i + 1, j] += a[i, p] * b[p, j] + c[i, j]


@cases.fires("promote")
def element_accumulates(x: f32[m, n], out: f32[m]):
    for i in range(m):
        for j in range(n):
            out[i] += x[i, j]


@cases.declines("promote")
def element_is_among_its_terms(x: i32[m, n]):
    for i in range(m):
        for j in range(1, n):
            x[i, n // 2] += x[i, j]


@cases.fires("interchange", shows="transposed in registers", sizes=(*SIZES, (131, 137, 1)))
def transposed(x: f32[m, n], out: f32[n, m]):
    for i in prange(m):
        for j in prange(n):
            out[j, i] = x[i, j] + 1


@cases.fires("interchange", shows="transposed in registers")
def transposed_bytes(x: u8[m, n], out: u8[n, m]):
    for i in range(m):
        for j in range(n):
            out[j, i] = x[i, j]


@cases.fires("interchange", shows="swapped")
def against_memory(x: f64[m, n], out: f64[m, n]):
    for j in range(n):
        for i in range(m):
            out[i, j] = 2 * x[i, j]


@cases.declines("interchange")
def against_memory_with_a_diagonal_dependence(x: i32[m, n]):
    for j in range(1, n):
        for i in range(m - 1):
            x[i, j] += x[i + 1, j - 1]


@cases.fires("interchange-outer", sizes=(*SIZES, (19, 3, 35)))
def axes_reversed(x: f32[m, n, k], out: f32[k, n, m]):
    for i in prange(m):
        for j in prange(n):
            for p in prange(k):
                out[p, j, i] = x[i, j, p]


@cases.declines("interchange-outer")
def axes_reversed_with_a_dependence(x: i32[m, n, k], out: i32[k, n, m]):
    for i in range(1, m):
        for j in range(n - 1):
            for p in range(k):
                out[p, j, i] = x[i, j, p] + out[p, j + 1, i - 1]


@cases.fires("pack-rows", sizes=(*SIZES, (5, 3, 300)))
def nearest(points: f32[n, k], centres: f32[m, k], labels: i32[n]):
    for i in prange(n):
        best, least = 0, math.inf
        for c in range(m):
            distance = 0.0
            for d in range(k):
                distance += abs(points[i, d] - centres[c, d])
            if distance < least:
                best, least = c, distance
        labels[i] = best


@cases.declines("pack-rows")
def row_changes_between_readings(points: i32[n, k], centres: i32[m, k]):
    for i in prange(n):
        for c in range(m):
            for d in range(k):
                points[i, d] = points[i, d] * 3 + centres[c, d]


@cases.fires("stream-rows", sizes=(*SIZES, (9, 2100, 1)))
def column_spread(table: f64[m, n], out: f64[n]):
    for j in prange(n):
        top = table[0, j]
        for i in range(m):
            top = max(top, table[i, j])
        total = 0.0
        for i in range(m):
            total += top - table[i, j]
        out[j] = total + top


@cases.declines("stream-rows")
def column_needs_the_last(table: i32[m, n], out: i32[n + 1]):
    for j in range(n):
        total = out[j]
        for i in range(m):
            total += table[i, j]
        out[j + 1] = total


@cases.fires("choose-lanes", shows="{lanes=", sizes=((1, 1, 1), (1, 35, 1)))
@cases.fires("split-crossings", sizes=((1, 1, 1), (1, 21, 1)))
def element_read_by_all_is_written_once(d: i32[n, n]):
    for p in range(n):
        for i in range(n):
            for j in range(n):
                d[i, j] = d[i, j] * 3 + d[i, p] - d[p, j]


@cases.declines("split-crossings")
def every_iteration_depends(x: i32[n]):
    for j in range(1, n):
        x[j] = x[j - 1] + x[n // 2]


@pytest.mark.parametrize(
    ("cpu", "shape"), [("x86-64-v3", "6 x 16"), ("x86-64-v4", "6 x 64"), ("aarch64", "6 x 16")]
)
def test_more_registers_make_a_tile_wider(cpu, shape):
    outcome = run_passes(lowered(kernel(product)), find_cpu(cpu).machine, "tile-reuse")
    assert any(f"tiles of {shape} " in remark.message for remark in outcome.remarks)


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()
