"""What the passes make of distances, directions and conditions, against CPython."""

import random

import numpy as np
import pytest

from kernelctl.analysis.reductions import Recurrences
from kernelctl.ir.walk import changed_variables
from kernelctl.passes.cpu.pipeline import run_passes
from tests.support.ir import AVX2, defining
from tests.support.language import build
from tests.support.language_files import lowered
from tests.support.nests import simplified


def decisions(kernel):
    """The lanes of the innermost loop as a whole, and all remarks."""
    outcome = run_passes(lowered(kernel), AVX2, "choose-lanes")
    loop = outcome.loops[-1]
    return 1 if "split into" in loop.note else loop.lanes, " ".join(
        x.message for x in outcome.remarks
    )


def assert_matches_python(kernel, shape, *scalars):
    ours = np.random.default_rng(0).integers(0, 99, shape).astype("i4")
    theirs = ours.copy()
    kernel(ours, *scalars)
    kernel.reference(theirs, *scalars)
    np.testing.assert_array_equal(ours, theirs, str(scalars))


def row_loop(statement, bounds="100, n - 100", **settings):
    return build(
        f"def f(x: i32[n], p: int):\n  for i in range({bounds}):\n    {statement}", **settings
    )


@pytest.mark.parametrize(
    ("statement", "lanes"),
    [
        ("x[i] = x[i + 1] ^ 5", 32),
        ("x[i] = x[i - 16] ^ 5", 16),
        ("x[i] = x[i - 24] ^ x[i + 3]", 16),
        ("x[i] = x[i - 67] ^ 5", 32),
        ("x[i] = x[i - 1] ^ 5", 1),
        ("x[i] = x[i - 11] ^ 5", 1),
        ("x[i] = 7; x[i - 70] = x[i + 1]", 1),
        ("t = x[i + 1]; x[i] = t + 1; x[i - 70] = x[i + 1]", 1),
        ("if x[i] & 1: x[i] = x[i + 2]", 32),
        ("if x[i] & 1: x[i - 70] = x[i + 1]\n    else: x[i] = 4", 1),
    ],
)
def test_a_constant_distance_limits_the_lanes(statement, lanes):
    kernel = row_loop(statement)
    assert decisions(kernel)[0] == lanes
    assert_matches_python(kernel, 403, 0)


def test_lanes_that_are_asked_for_stop_at_the_distance():
    kernel = row_loop("x[i] = x[i - 7] ^ 5", lanes=16)
    assert decisions(kernel)[0] == 4
    assert_matches_python(kernel, 403, 0)


def test_a_refusal_names_the_distance():
    assert "an earlier one writes, at distance 3" in decisions(row_loop("x[i] = x[i - 3] + 1"))[1]


@pytest.mark.parametrize(
    ("statement", "bounds"),
    [
        ("x[i] = max(x[i], x[i - p] + 1)", "100, n - 100"),
        ("x[i] = max(x[i], x[i - p] + 1)", "n - 100, 100, -1"),
        ("x[i + p] = i; x[i] += 1", "100, n - 100"),
    ],
)
def test_a_run_time_offset_is_tested_before_the_loop(statement, bounds):
    kernel = row_loop(statement, bounds)
    assert decisions(kernel)[0] > 1
    for offset in (-65, -64, -33, -32, -31, -8, -1, 0, 1, 2, 7, 16, 31, 32, 33, 63, 64):
        assert_matches_python(kernel, 339, offset)


def test_rows_that_differ_at_run_time_have_no_dependence():
    kernel = build("""
        def f(x: i32[m, n], p: int, q: int):
            for j in range(1, n):
                x[p & 1, j] = x[q & 1, j - 1] + 1
    """)
    assert decisions(kernel)[0] > 1
    for rows in ((0, 1), (1, 1)):
        assert_matches_python(kernel, (2, 77), *rows)


@pytest.mark.parametrize(
    ("value", "is_interchanged"),
    [
        ("x[i - 1, j] ^ x[i, j - 1]", True),
        ("x[i - 1, j - 1] + 1", True),
        ("x[i + 1, j - 1] + 1", False),  # the direction vector (<, >)
        ("x[i - 1, j + 1] ^ x[i - 1, j]", False),  # the same, from the load to the store
        ("x[i, j - 1] + 1", False),  # legal, but the inner loop would no longer be free
    ],
)
def test_direction_vectors_decide_an_interchange(value, is_interchanged):
    kernel = build(f"""
        def f(x: i32[m, n]):
            for j in range(1, n - 1):
                for i in range(1, m - 1):
                    x[i, j] = {value}
    """)
    assert ("swapped" in decisions(kernel)[1]) == is_interchanged
    assert_matches_python(kernel, (19, 45))


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        (["s = s + v"], ["reduction"]),
        (["s = s + v", "x[i] = s"], ["scan"]),
        (["s = max(s, v)", "x[i] = s"], ["scan"]),
        (["s = s + 2", "x[i] = s"], ["induction"]),
        (["if v < s:", "    s = v", "    t = i"], ["argmin", "argmin"]),
        (["if s < v:", "    s = v", "    t = i"], ["argmax", "argmax"]),
        (["s = s + s * v"], ["other"]),
        (["t = s", "s = v"], ["other", "other"]),
    ],
)
def test_recurrences_are_told_apart(lines, kinds):
    head = ["var s = 0", "var t = 0", "for i in range(0, n):", "    v = x[i]"]
    body = [*head, *(f"    {line}" for line in lines), "return s, t"]
    definition = simplified("\n    ".join(["kernel f(x: i64[n]) -> (i64, i64):", *body]))
    loop = defining(definition, "i")
    assert [Recurrences(loop).kind(x) for x in changed_variables(loop.body)] == kinds


def random_recurrence(rng):
    """Loads and stores at near offsets, which may be strided, reversed, masked or on two axes."""
    stride, nested = rng.choice([1, 1, 1, 2, 3]), rng.random() < 0.25

    def element():
        if nested:
            return f"x[i + {rng.randint(-1, 1)}, j + {rng.randint(-1, 1)}]"
        offset = rng.choice([0, 0, 1, 2, 3, -1, -2, -4, -5, -16, -17, 16, 32, -64, "p", "-p"])
        return f"x[{rng.choice(['0', '0', '0', 'p & 1'])}, {stride} * i + {offset}]"

    def statement():
        store = (
            f"{element()} = {rng.choice([f'{element()} ^ i32(i)', f'{element()} - {element()}'])}"
        )
        return rng.choice([store, store, f"if {element()} & 1: {store}", f"{element()} += 3"])

    bounds = rng.choice([f"70, n // {stride} - 70", f"n // {stride} - 71, 69, -1"])
    head = "for j in range(1, n - 1):\n    for i in range(1, m - 1):" if nested else ""
    body = "".join(f"\n      {statement()}" for _ in range(rng.choice([1, 1, 2])))
    text = f"def f(x: i32[m, n], p: int):\n  {head or f'for i in range({bounds}):'}{body}"
    return text, (18, 21) if nested else (2, 223 * stride)


@pytest.mark.parametrize("seed", range(8))
def test_random_recurrences_keep_their_values(seed):
    rng = random.Random(seed)
    text, shape = random_recurrence(rng)
    kernel = build(text, lanes=rng.choice([None, 4, 16]))
    for offset in (0, 1, -1, 3, -4, 15, 16, -33, 64):
        assert_matches_python(kernel, shape, offset)
