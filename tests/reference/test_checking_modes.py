"""What the reference adds for --check. tests/language holds it to the language itself."""

import time

import numpy as np
import pytest

from kernelctl.errors import InternalError
from kernelctl.reference import RaceFound, ReferenceTooSlow, run_reference
from kernelctl.reference.library import attribute_of, function_named
from kernelctl.runtime.binding import bind
from tests.support.language import build


def run(kernel, *arguments, **modes):
    call = bind(kernel, arguments, {})
    variant = kernel.source, call.specialisation, kernel.settings
    return run_reference(*variant, call.values, call.sizes, **modes)


def race_in(statement, where):
    racing = build(f"""
        def put(row, j, value):
            row[j] = value
        def racing(where: i64[n], out: i32[4, 8]):
            for i in prange(2, n):
                j = where[i]
                {statement}
    """)
    return run(racing, np.array(where), np.zeros((4, 8), np.int32), find_races=True)


def test_a_race_names_both_iterations_the_element_and_the_line():
    with pytest.raises(RaceFound) as caught:
        race_in("out[1, j] = i", [0, 0, 3, 5, 4, 5])
    assert caught.value.line == 6
    assert caught.value.message == (
        "race on out[1, 5]: iteration i = 3 writes it, and iteration i = 5 writes it"
    )


@pytest.mark.parametrize(
    "statement",
    [
        "out[1, j if i == 2 else j - 8] = i",
        "put(out[1], j, i)",
        "out[0, i] = out[0, j]",
        "out[0, j] += 1; out[1, i] = out[0, j]",
        "out[0, j] += 1; out[0, j] |= 1",
        "out[0, j] //= 2",
        "out[0, j] = 1 - out[0, j]",
        "for p in prange(3): out[i, j + p // 2] = p",
        "np.put(out, j, i)",
        "np.add.at(out[0], j, 1); np.maximum.at(out[0], j, 9 * i)",
    ],
)
def test_races(statement):
    with pytest.raises(RaceFound):
        race_in(statement, [0, 0, 3, 3])


@pytest.mark.parametrize(
    "statement",
    [
        "out[0, i] = out[1, j]",
        "out[0, i] = 1; out[0, i] += out[0, i]",
        "out[0, j] += 1; out[0, j] -= i; out[0, j] = out[0, j] + 2",
        "out[0][j] = max(i, out[0][j])",
        "own = np.zeros(4); own[j] = 1; out[0, i] = own[j]",
        "for p in range(3): out[i, j] = p",
        "np.add.at(out[0], where, i); out[0, j] += 1",
        "out[i] = np.take(out, i, axis=0) + out.item(i, 0) + np.iscomplexobj(out)",
        "np.put(out, i, 1); out.put(i + 8, 2)",
        "np.copyto(out[0], i, where=np.arange(8) == i)",
    ],
)
def test_what_is_no_race(statement):
    race_in(statement, [0, 0, 3, 3])


TENTHS = np.full(20_000, 0.1, np.float32)
NARROW, WIDE = np.cumsum(TENTHS)[-1], np.float32(TENTHS.sum(dtype=np.float64))


@pytest.mark.parametrize(
    ("loop", "step", "settings", "expected"),
    [
        ("prange", "total += x[i]", {}, WIDE),
        ("prange", "total = x[i] + total + 0", {}, WIDE),
        ("prange", "out[0] += x[i]", {}, WIDE),
        ("range", "total += x[i]", {}, NARROW),
        ("range", "total += x[i]", {"fast_math": True}, WIDE),
        ("range", "total += x[i]; x[i] = total", {"fast_math": True}, NARROW),
    ],
)
def test_wide_accumulates_reductions_alone_in_f64(loop, step, settings, expected):
    text = f"""
        def add_up(x: f32[n], out: f32[1]):
            total = 0.0
            for i in {loop}(n):
                {step}
            return total + out[0]
    """
    for wide, wanted in (True, expected), (False, NARROW):
        result = run(build(text, **settings), TENTHS.copy(), np.zeros(1, np.float32), wide=wide)
        assert result == wanted
        assert type(result) is np.float32


@pytest.mark.parametrize("loop", ["while count", "for _ in range(2**60)"])
def test_the_deadline_ends_any_loop(loop):
    endless = build(f"def endless(count: int):\n    {loop}:\n        continue")
    with pytest.raises(ReferenceTooSlow):
        run(endless, 1, deadline=time.monotonic() + 0.05)


def test_nothing_outside_the_language_can_be_reached():
    for name in "numpy.load", "numpy.memmap", "builtins.eval", "builtins.open", "math.__loader__":
        with pytest.raises(InternalError):
            function_named(name)
    assert function_named("numpy.ndarray") is np.empty  # which takes no buffer or strides
    for value, name in (np.zeros(1), "tofile"), (np.zeros(1), "ctypes"), (np.float32, "mro"):
        with pytest.raises(InternalError):
            attribute_of(value, name)
