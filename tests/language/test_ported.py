"""Programs as people write them for Numba, with only the decorator changed."""

import enum
import math
import sys
from collections import namedtuple
from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
import pytest

from kernelctl import KernelFault, kernel, prange
from tests.support.language import assert_like_python, sample


@kernel
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int32)
    for i in range(len(a) + 1):
        table[i, 0] = i
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


def partition(values, low, high):
    pivot, i = values[high], low
    for j in range(low, high):
        if values[j] < pivot:
            values[i], values[j] = values[j], values[i]
            i += 1
    values[i], values[high] = values[high], values[i]
    return i


@kernel
def quicksort(values):
    stack = np.empty((len(values) + 2, 2), dtype="i8")
    stack[0, 0], stack[0, 1] = 0, len(values) - 1
    top = 1
    while top:
        top -= 1
        low, high = stack[top]
        if low >= high:
            continue
        middle = partition(values, low, high)
        for start, end in (low, middle - 1), (middle + 1, high):
            stack[top, 0], stack[top, 1] = start, end
            top += 1


@kernel
def search_sorted(haystack, needles):
    found = np.empty(needles.shape, np.intp)
    for i in prange(needles.size):
        low, high = 0, haystack.shape[0]
        while low < high:
            middle = (low + high) // 2
            if haystack[middle] < needles[i]:
                low = middle + 1
            else:
                high = middle
        found[i] = low
    return found


@kernel
def sieve(limit):
    prime = np.ones(limit + 1, dtype=np.bool_)
    prime[0] = prime[1] = False
    for candidate in range(2, int(limit**0.5) + 1):
        if prime[candidate]:
            for multiple in range(candidate * candidate, limit + 1, candidate):
                prime[multiple] = False
    return prime


NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


@kernel
def life(board):
    rows, columns = board.shape
    following = np.zeros_like(board)
    for i in prange(rows):
        for j in prange(columns):
            alive = 0
            for down, across in NEIGHBOURS:
                alive += int(board[(i + down) % rows, (j + across) % columns])
            following[i, j] = alive == 3 or (board[i, j] == 1 and alive in [2, 3])
    return following


def root_of(parents, node):
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def components(edges, count):
    parents = np.empty(count, edges.dtype)
    for node in range(count):
        parents[node] = node
    for first, second in edges:
        a, b = root_of(parents, first), root_of(parents, second)
        if a != b:
            parents[max(a, b)] = min(a, b)
            count -= 1
    return count, parents


@kernel
def assign_clusters(points, centres):
    labels = np.empty(len(points), np.int32)
    sizes = np.zeros(len(centres), np.dtype("int64"))
    for i in prange(len(points)):
        best, nearest = np.finfo(points.dtype).max, -1
        for number, centre in enumerate(centres):
            distance = 0.0
            for a, b in zip(points[i], centre):  # noqa: B905 (as it is usually written)
                distance += (a - b) ** 2
            if distance < best:
                best, nearest = distance, number
        labels[i] = nearest
        sizes[nearest] += 1
    return labels, sizes


@kernel
def checksums(data, seed):
    crc, mixed = np.uint32(0xFFFFFFFF), np.uint64(seed)
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0xEDB88320 if crc & 1 else 0)
        mixed += np.uint64(0x9E3779B97F4A7C15) + byte
        mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    return ~crc, mixed


def slope(y):
    return 1.0 - 0.5 * y


def integrate(derivative, y, step, count):
    for _ in range(count):
        y += step * derivative(y + 0.5 * step * derivative(y))
    return y


@kernel
def solve(starts, step=0.125):
    for i in prange(len(starts)):
        starts[i] = integrate(slope, starts[i], step, count=20)


class Axis(enum.IntEnum):
    ACROSS = 0
    DOWN = 1


@dataclass
class Physics:
    gravity: float = 9.75


PHYSICS = Physics()
Box = namedtuple("Box", "width height")
BOX, OTHER_BOX = Box(3, 2.5), Box(4, 1.5)


@kernel
def outer_constants(x):
    box = BOX if x[0] > 0 else OTHER_BOX
    total = PHYSICS.gravity * box.width + BOX[Axis.DOWN] + Axis.DOWN.value + sqrt(pi)
    for weight in [1, 2, 4]:
        total += weight * x.itemsize
    limits = sys.float_info.epsilon, np.iinfo(np.int16).min, float("inf"), x.dtype == np.float32
    corner = np.full_like(x, x.dtype.type(7), shape=(2,) * 2 + x.shape)
    extras = math.prod(corner.shape) + math.dist((0, 3), (4, 0)) + np.fix(x[0] / 4)
    return total, limits[0], limits[1], limits[2], limits[3], corner, extras


PROGRAMS = {
    edit_distance: lambda: (sample("u8", 40, 0, 4), sample("u8", 33, 0, 4, seed=1)),
    quicksort: lambda: (sample("f32", 200),),
    search_sorted: lambda: (np.sort(sample("i32", 50)), sample("i32", 67, seed=1)),
    sieve: lambda: (1000,),
    life: lambda: (sample("u8", (9, 35), 0, 2),),
    components: lambda: (sample("i64", (30, 2), 0, 40), 40),
    assign_clusters: lambda: (sample("f32", (67, 3)), sample("f32", (5, 3), seed=1)),
    checksums: lambda: (sample("u8", 100, 0, 256), 12345),
    solve: lambda: (sample("f64", 67),),
    outer_constants: lambda: (sample("f32", 3),),
}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_ported_program_gives_pythons_answer(engine, program):
    assert_like_python(engine, program, *PROGRAMS[program]())


def test_numbas_own_helpers_types_and_prange(engine):
    numba = pytest.importorskip("numba")

    @numba.njit(inline="always")
    def halve(value):
        return numba.float32(value) / 2

    @kernel
    @numba.njit(parallel=True)
    def halves(x):
        out = np.empty(len(x), numba.types.float32)
        for i in numba.prange(len(x)):
            out[i] = halve(x[i]) + numba.boolean(x[i])
        return out

    x = sample("i32", 67)
    expected = (x / 2 + (x != 0)).astype(np.float32)
    np.testing.assert_array_equal(engine(halves, x), expected, strict=True)


@kernel
def modular_powers(triples):
    out = np.empty(len(triples), np.int64)
    for i in prange(len(triples)):
        out[i] = pow(int(triples[i, 0]), int(triples[i, 1]), mod=int(triples[i, 2]))
    return out


def test_pow_with_a_modulus_never_overflows(engine):
    numbers = [0, 1, 2, -1, -7, 561, 2**32, 2**32 + 1, 2**61 - 1, 2**63 - 1, -(2**63)]
    triples = [(a, b, c) for a in numbers for b in numbers if b >= 0 for c in numbers if c]
    assert_like_python(engine, modular_powers, np.array(triples))
    for triple, cause in ((2, -1, 7), "negative"), ((2, 3, 0), "zero"):
        with pytest.raises(KernelFault, match=cause):
            engine(modular_powers, np.array([triple]))
