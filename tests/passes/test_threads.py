"""Passes that hand loops to threads and keep their updates safe."""

import numpy as np
import pytest

import kernelctl
from kernelctl import dims, f32, i32, i64, prange, u8
from tests.support.passes import SIZES, Cases

m, n, k = dims("m", "n", "k")
cases = Cases()
LONG = (*SIZES, (9, 40_001, 1))


@cases.fires("parallelise", sizes=LONG)
def parallel_sum(x: i64[n]):
    total = 5
    for i in prange(n):
        total += x[i]
    return total


@cases.fires("parallelise", shows="for part.", sizes=(*SIZES, (1, 30_001, 1), (3, 20_001, 1)))
def few_long_rows(x: f32[m, n], scales: f32[m], out: f32[m, n]):
    for i in prange(m):
        scale = scales[i]
        for j in prange(1, n):
            out[i, j] += np.sqrt(x[i, j]) / scale if scale else 1


@cases.declines("parallelise", shows="for part.", sizes=((1, 30_001, 1),))
def row_shares_its_counts(x: u8[m, n], counts: i32[m, 256]):
    for i in prange(m):
        for j in prange(n):
            counts[i, x[i, j]] += 1


@cases.declines("parallelise")
def serial_loop(x: i64[n]):
    for i in range(n):
        x[i] += 1


@cases.fires("parallelise", shows="its own copy", sizes=LONG)
def small_histogram(x: u8[n], counts: i32[256]):
    for i in prange(n):
        counts[x[i]] += 1


@cases.fires("parallelise", shows="its own copy", sizes=((1, 9, 1), (3000, 40_001, 1)))
def histogram_of_any_size(x: i32[n], counts: i64[m]):
    for i in prange(n):
        counts[(x[i] * 371 + i) % m] += 2


@cases.declines("parallelise", shows="its own copy", sizes=LONG)
def two_operators_on_one_array(x: u8[n], marks: i32[512]):
    for i in prange(n):
        marks[int(x[i])] += 1
        marks[int(x[i]) + 256] |= 16


@cases.fires("resolve-updates")
def each_has_its_element(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] += x[i]


@cases.declines("resolve-updates", sizes=LONG)
def neighbours_share_an_element(x: i32[n], out: i32[n + 1]):
    for i in prange(n):
        out[i] += x[i]
        out[i + 1] += 1


@cases.fires("reduce-updates", sizes=LONG)
def one_element_for_all(x: i32[n], out: i32[1]):
    for i in prange(n):
        out[0] += x[i]


@cases.declines("reduce-updates")
def element_depends_on_data(x: i32[n], out: i32[2]):
    for i in prange(n):
        out[x[i] & 1] += 1


@cases.fires("stream-stores")
def only_written(x: f32[m, n], out: f32[m, n]):
    for i in prange(m):
        for j in prange(1, n):
            out[i, j] = x[i, j] - x[i, j - 1]


@cases.declines("stream-stores")
def read_before_written(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] += x[i]


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


@pytest.mark.parametrize("shape", [(1, 3_200_003), (2001, 1603), (320_001, 10)])
def test_outputs_large_enough_to_stream_at_every_alignment(shape):
    kernel = kernelctl.kernel(only_written).compile(target="cpu")
    size = shape[0] * shape[1]
    x = (np.arange(size, dtype=np.float32) % 1001).reshape(shape)
    for offset in (0, 1, 15):
        memory = np.full(size + 32, -1, np.float32)
        out = memory[offset : offset + size].reshape(shape)
        kernel(x, out)
        assert np.array_equal(out[:, 1:], np.diff(x))
        assert (out[:, 0] == -1).all() and (memory[offset + size :] == -1).all()
