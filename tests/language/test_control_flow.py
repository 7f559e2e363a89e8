"""Statements, in lanes that disagree. Each kernel also runs in plain CPython, undecorated."""

import numpy as np
import pytest

from kernelctl import dims, f32, i32, i64, kernel, prange
from tests.support.language import assert_like_python, cpu_only, sample

m, n = dims("m", "n")


@kernel
def branches(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        v = x[i]
        if v < -20:
            v = -v
        elif -5 <= v < 5 != i:
            if v % 2 and i > 2:
                continue
            v += 100
        elif v > 40 or not v % 7:
            pass
        else:
            out[i] = 1
            continue
        out[i] += v


@kernel
def collatz(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        v, steps = abs(x[i]), i32(0)
        while v > 1:
            v = 3 * v + 1 if v & 1 else v >> 1
            steps += 1
        out[i] = steps


@kernel
def early_exits(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        total = i32(0)
        for j in range(x[i] % 9):
            if j == 2:
                continue
            k = j
            while True:
                k += 1
                if k % 3 == 0:
                    continue
                total += k
                if k > 5 + x[i] % 3:
                    break
            if total > 40:
                break
            total += 1
        out[i] = total


@kernel
def loop_else(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        for divisor in range(2, 6):
            if x[i] % divisor == 0:
                out[i] = divisor
                break
        else:
            out[i] = -1


@kernel
def assignments(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        a = b = x[i]
        c: i32 = a + 1
        a, b = b + c, a
        (a, b), c = (b, c), a
        a -= 3
        a *= b
        a //= 2
        a %= 1000
        a <<= 2
        a >>= 1
        a |= 5
        a &= ~2
        a ^= c
        a **= 2
        out[i], b = a, out[i]
        out[i] += b


@kernel
def loop_variable_is_reset(x: i32[n], out: i32[n]):
    for i in prange(len(x)):
        stop = int(x[i]) % 5
        for j in range(stop):
            stop = 0
            j += 10
            out[i] += j


@kernel
def index_is_assigned_first(x: i32[n], out: i32[n]):
    for i in range(len(x) - 1):
        j = i
        j, out[j] = j + 1, x[j]


@kernel
def carried_values(x: i32[n], out: i32[n]):
    previous, current = i32(0), i32(1)
    for i in range(len(x)):
        previous, current = current, previous + x[i]
        out[i] = out[i - 1] + current


@kernel
def compaction(x: i32[n], out: i32[n]):
    count = 0
    for value in x:
        if value > 10:
            out[count] = value
            count += 1
    return count


@kernel
def search(x: i32[n], out: i32[n]):
    for i in range(len(x)):
        if x[i] == 49:
            return i, x[i - 1]
        out[i] = 7
    return -1, i32(0)


@kernel
def iteration_forms(x: i32[n], out: i32[n]):
    total = i64(0)
    for i, (a, b) in enumerate(zip(x, out)):  # noqa: B905 (the lengths are equal)
        total += i64(a) * b + i
    for i, a in enumerate(x, 1):
        out[-i] = a
    for i in reversed(range(len(x))):
        total = total * 3 + x[i]
    for weight in (2, 3, 5):
        total += weight
    return total


@kernel
def last_value_of_the_variable(x: i32[n], out: i32[n]):
    i = -7
    for i in range(0, len(x), 3):
        if x[i] > 47:
            break
    return i


ONE_DIMENSION = [branches, collatz, early_exits, loop_else, assignments, loop_variable_is_reset]
ONE_DIMENSION += [index_is_assigned_first, carried_values, compaction, search, iteration_forms]
ONE_DIMENSION += [last_value_of_the_variable]


@pytest.mark.parametrize("tested", ONE_DIMENSION, ids=lambda tested: tested.name)
def test_statements_mean_what_python_means(engine, tested):
    for length in engine.lengths:
        length = min(length, 5003)  # CPython has to run it too
        x, out = sample("i32", length, seed=length), sample("i32", length, seed=1)
        assert_like_python(engine, tested, x, out)


@kernel
def stepped(start: int, stop: int, step: int, out: i64[200]):
    for i in prange(start, stop, step):
        out[(i - start) // step] = i
    last = count = 0
    for j in range(start, stop, step):
        last = j
        count += 1
    return last, count


@pytest.mark.parametrize(
    "bounds",
    [
        *[(0, 0, 1), (5, 2, 1), (2, 5, -1), (0, 100, 1), (-50, 50, 3), (99, -1, -1), (70, 3, -7)],
        *[(0, 1, 2**62), (2**63 - 40, 2**63 - 1, 3), (-(2**63) + 40, -(2**63), -3)],
    ],
)
def test_ranges_with_any_step(engine, bounds):
    assert_like_python(engine, stepped, *bounds, np.zeros(200, np.int64))


@kernel
def nests(x: f32[m, n], out: f32[m, n], flipped: f32[n, m]):
    rows, columns = x.shape
    for i in prange(rows):
        first = x[i, 0] if columns else f32(0)
        for j in prange(min(i, columns)):
            out[i][j] = x[i][j] - first
        for j in range(columns - 1, -1, -2):
            flipped[j, i] = x[i, j] + x.size * x.ndim
    for j in prange(1, columns):
        for i in range(1, rows):
            out[i, j] += out[i - 1, j]


def test_nested_loops(engine):
    for rows, columns in engine.shapes:
        x = sample("f32", (min(rows, 130), columns))
        assert_like_python(engine, nests, x, np.zeros_like(x), np.zeros(x.shape[::-1], np.float32))


@cpu_only
def test_print(engine, capfd):
    @kernel
    def show(x: f32[n], count: i32):
        for i in range(n):
            print("x", i, x[i], x[i] > 1, count, "100%", (x[i], n), f"{i=}", sep=" ")

    engine(show, np.array([0.5, 1.25], np.float32), -3)
    assert capfd.readouterr().out.splitlines() == [
        "x 0 0.5 False -3 100% (np.float32(0.5), 2) i=0",
        "x 1 1.25 True -3 100% (np.float32(1.25), 2) i=1",
    ]
