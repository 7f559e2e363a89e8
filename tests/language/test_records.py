"""Structured arrays and 0-D arrays, against NumPy."""

import itertools

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, kernel, prange
from tests.support.agreement import agrees
from tests.support.language import cpu_only
from tests.support.processes import python_frames

PARTICLE = np.dtype([("x", "f8"), ("v", "f4"), ("id", "u1")])
BODY = np.dtype([("at", "f8", (3,)), ("mass", "i4"), ("cell", [("i", "i2"), ("j", "i2")])], True)
NAMED = np.dtype([("name", "U3"), ("score", "i4"), ("when", "M8[s]")])


def filled(dtype, shape):
    records, rng = np.zeros(shape, dtype), np.random.default_rng(0)
    for name in dtype.names:
        field = records[name]
        if field.dtype.names:
            field[...] = filled(field.dtype, field.shape)
        else:
            field[...] = rng.integers(1, 50, field.shape).astype(field.dtype)
    return records


def drift(a):
    for particle in a:
        particle["x"] += 0.5 * particle["v"]


def drift_in_parallel(a):
    total = 0.0
    for i in prange(len(a)):
        a[i]["x"] = a[i]["x"] + a["v"][i]
        total += a[i]["id"] * 1.0
    return total


def by_columns(a):
    a["x"] += a["v"] * 2
    a["id"][1:] = 7
    return a["x"].sum(), a["v"], a.shape, a.size, a.ndim, a.itemsize


def whole_records(a):
    first = a[0].copy()
    a[0] = a[-1]
    a[-1] = first
    a[1] = (0.5, 2, 3)
    a[2], a[3] = a[3], a[2]  # both are views, so this is no swap
    x, v, _ = a[4]
    return x + v + a[1][2], a[2] == a[3], a[0] != a[1]


def slices(a):
    a[1:3] = a[4:6]
    a[::4] = 0
    a[np.array([1, 5])] = (1, 2, 3)
    return a[::-2], a[np.array([3, 3, 0])], a[2], a[..., None]


def made(a):
    out = np.zeros(len(a) + 1, PARTICLE)
    same, ones = np.empty_like(a), np.ones((2, 2), dtype=a.dtype)
    for i, record in enumerate(a):
        out[i + 1]["x"] = record["x"] * i
        same[i] = record
    return out, same, ones, np.concatenate((a, out))


def farthest(a):
    best = a[0]
    for record in a[1:]:
        if record["x"] > best["x"]:
            best = record
    best["id"] = 0
    return best["x"], isinstance(a, np.ndarray), isinstance(best, np.ndarray)


LAYOUTS = {
    "packed": lambda: filled(PARTICLE, 9),
    "aligned": lambda: filled(np.dtype(PARTICLE.descr, align=True), 9),
}


@pytest.mark.parametrize(
    "function", [drift, drift_in_parallel, by_columns, whole_records, slices, farthest]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_records(function, layout):
    agrees(function, LAYOUTS[layout]())


def test_new_records():
    agrees(made, filled(PARTICLE, 5))


def test_subarrays_and_nested_records():
    def step(grid):
        for i in prange(grid.shape[0]):
            for j in range(grid.shape[1]):
                body = grid[i, j]
                body["at"] += body["mass"]
                body["at"][1] = int(body["cell"]["i"]) - int(grid["cell"][i][j]["j"])
        grid[0, 0] = grid[1][2]
        grid[..., 1]["cell"] = (4, 5)
        return grid[1], grid["cell"], grid[0, 1]["at"], grid[..., 2].copy()

    agrees(step, filled(BODY, (2, 3)))


def test_fields_of_other_types_are_moved_with_their_records():
    def by_score(table):
        out = table.copy()
        for i in range(1, len(out)):
            held, j = out[i].copy(), i
            while j and out[j - 1]["score"] > held["score"]:
                out[j] = out[j - 1]
                j -= 1
            out[j] = held
        return out

    agrees(by_score, filled(NAMED, 7))
    with pytest.raises(CompileError, match="'name' is of type <U3, which a kernel can only copy"):
        kernel(lambda table: table[0]["name"])(filled(NAMED, 2))


def test_a_recarray_has_attributes_and_a_plain_array_has_not():
    def move(a):
        for particle in a:
            particle.x += particle.v
        a.id = 3
        return a.x.sum(), a[1:]

    agrees(move, filled(PARTICLE, 4).view(np.recarray))
    with pytest.raises(CompileError, match="attribute only of a"):
        kernel(move)(filled(PARTICLE, 4))


def test_one_record_is_the_callers_own():
    @kernel
    def bump(record):
        record["id"] += 1

    records = np.zeros(3, PARTICLE)
    bump(records[1])
    assert records["id"].tolist() == [0, 1, 0]


def test_a_returned_slice_is_a_view():
    records = filled(PARTICLE, 6)
    kernel(lambda a: a[1::2])(records)[1]["x"] = -1
    assert records["x"][3] == -1
    assert kernel(lambda a: a)(records) is records


def test_faults():
    def store(a, i, value):
        a[i]["id"] = value

    agrees(store, filled(PARTICLE, 3), 3, 1, raises=IndexError)
    agrees(store, filled(PARTICLE, 3), 0, 256, raises=OverflowError)
    with pytest.raises(CompileError, match="no field 'idd'") as caught:
        kernel(lambda a: a[0]["idd"])(filled(PARTICLE, 3))
    assert "'id'" in caught.value.hint
    with pytest.raises(ArgumentError, match="holds Python objects"):
        kernel(drift)(np.zeros(2, [("x", "f8"), ("v", "O")]))


@cpu_only
def test_a_warm_call_runs_no_python_and_sees_another_dtype():
    moved, records = kernel(drift), filled(PARTICLE, 9)
    moved(records)
    assert python_frames(moved, records[2:]) == []
    swapped = np.array([(1, 4)], [("v", "f8"), ("x", "f4")])
    moved(swapped)
    assert swapped.tolist() == [(1, 4.5)]


def test_a_0d_array_is_an_array_and_a_number():
    def use(x, count, a):
        same = x
        for i in range(count):
            same += a[i]
        count[()] = count - 1
        a[count] = x
        kinds = isinstance(x, np.ndarray), isinstance(x + 1, np.ndarray), x.ndim, x.shape
        return kinds, np.zeros((count, 2)) + x, x[()], abs(-x), float(x), x if x > 0 else same

    agrees(use, np.array(1.5), np.array(3, np.int32), np.arange(4.0))


def test_a_0d_array_is_rebound_by_assignment_and_shared_by_a_prange():
    def use(x, total, a):
        for i in prange(len(a)):
            total += a[i]
        for _ in range(len(a)):
            x = x * 2
        return x

    agrees(use, np.array(1.5), np.array(0), np.arange(5))


def test_a_warm_call_tells_dtypes_apart_by_their_layout():
    @kernel
    def doubled(records):
        out = records.copy()
        records["a"] *= 2
        return out, records[1:]

    fields = [("a", "u1"), ("b", "f4")]
    dtypes = [fields, fields, fields[::-1], np.dtype(fields, align=True), [*fields, ("c", "i2")]]
    for dtype, cls in itertools.product(dtypes, (np.ndarray, np.recarray, np.recarray)):
        records = np.ones(3, dtype).view(cls)
        before, rest = doubled(records)
        assert type(before) is type(rest) is cls and before.dtype == rest.dtype == records.dtype
        assert before["a"].tolist() == [1] * 3 and rest["a"].tolist() == [2] * 2
        assert np.shares_memory(rest, records)
