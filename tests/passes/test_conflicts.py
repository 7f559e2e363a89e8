"""A `prange` runs in order exactly where its iterations may conflict.

Here the loops that stay parallel run backwards, so any conflict among them shows on one thread.
"""

import random
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from kernelctl import CompileError
from kernelctl.ir.build import add, subtract
from kernelctl.ir.nodes import For
from kernelctl.ir.walk import clone, transform
from kernelctl.passes.manager import Pass, apply_passes
from kernelctl.runtime.options import configured
from tests.support.conflicts import (
    IN_ORDER,
    IN_PARTS,
    PROVED,
    SCALARS,
    TESTED,
    TRUSTED,
    arguments,
    assert_like_python,
    kernel_of,
)
from tests.support.language import build, in_python


def backwards(body, context):
    def change(loop):
        if not (isinstance(loop, For) and loop.parallel):
            return None
        mirrored = subtract(add(loop.start, loop.stop), add(loop.variable, 1))
        inner = clone(loop.body, context.names, {loop.variable.name: mirrored})
        return (replace(loop, body=inner, parallel=False),)

    return transform(body, change)


@contextmanager
def running_backwards():
    def run(definition, machine, stop_after, passes):
        after = [step.name for step in passes].index("guard-conflicts") + 1
        rest = [step for step in passes[after:] if not step.optional]
        passes = [*passes[:after], Pass("backwards", backwards), *rest]
        return apply_passes(definition, machine, stop_after, passes)

    with patch("kernelctl.passes.cpu.pipeline.apply_passes", run), configured(use_cache=False):
        yield


@contextmanager
def falling_back(fallback):
    """Without the `fallback`, a nest whose test fails does nothing."""
    keep = (lambda slow, context: clone(slow, context.names)) if fallback else lambda *_: ()
    with running_backwards(), patch("kernelctl.passes.common.guard_conflicts.as_cold", keep):
        yield


def compiled(body, fallback=True):
    with falling_back(fallback):
        return kernel_of(body).with_settings().compile(target="cpu")


def notes(variant):
    return [x.message for x in variant.metadata.remarks if x.topic == "threads"]


@pytest.mark.parametrize("body", PROVED)
def test_independence_is_proved(body):
    variant = compiled(body)
    assert notes(variant) == []
    assert_like_python(body, variant)


@pytest.mark.parametrize("body", TRUSTED)
def test_indices_from_data_are_trusted(body):
    variant = compiled(body)
    assert notes(variant) == ["trusts its data to keep the iterations apart in x"]
    assert_like_python(body, variant)


@pytest.mark.parametrize("body", TESTED)
def test_independence_is_tested(body):
    variant = compiled(body, fallback=False)
    tests = [note for note in notes(variant) if not note.startswith("trusts")]
    assert tests and all("a test before it" in note for note in tests)
    assert_like_python(body, variant)
    if scalars := TESTED[body]:
        assert_like_python(body, compiled(body), **scalars)


@pytest.mark.parametrize("body", IN_PARTS)
def test_one_conflicting_iteration_runs_apart(body):
    variant = compiled(body)
    assert notes(variant) and all("three parts" in note for note in notes(variant))
    assert_like_python(body, variant)


@pytest.mark.parametrize("body", [*IN_PARTS, *TESTED])
def test_a_loop_that_is_tested_or_split_keeps_its_threads(body):
    variant = kernel_of(body).compile(target="cpu")
    assert any(loop.threads for loop in variant.metadata.loops)
    assert_like_python(body, variant, **TESTED.get(body) or {})


@pytest.mark.parametrize("body", IN_ORDER)
def test_a_conflict_at_any_size_runs_in_order(body):
    variant = compiled(body)
    (note,) = notes(variant)
    assert note.startswith("runs in order: ")
    assert_like_python(body, variant)


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.int32])
def test_keys_are_tested_for_repeats(dtype):
    source = """def rows(a, at, first, count):
    for i in prange(first, first + count):
        for j in range(a.shape[1]):
            a[at[i], j] = a[at[i], j] * 2 + i"""
    rows, rng, variants = build(source), np.random.default_rng(0), {}
    for fallback in (True, False):
        with falling_back(fallback):
            example = np.ones((2, 2)), np.zeros(2, dtype), 0, 0
            variants[fallback] = rows.with_settings().compile(*example, target="cpu")
    for trial in range(300):
        at = rng.choice(np.arange(-2 * (trial % 5 == 0), 40), 12, replace=trial % 2 == 0)
        at = (np.sort(at) if trial % 3 == 0 else at).astype(np.int64)
        at = (at % 40 if dtype is np.uint8 else at).astype(dtype)
        first, count = int(rng.integers(0, 4)), int(rng.integers(1, 9))
        expected, actual, unaided = (np.ones((40, 3)) for _ in range(3))
        in_python(rows, expected, at, first, count)
        variants[True](actual, at, first, count)
        variants[False](unaided, at, first, count)
        used = at[first : first + count]
        assert (actual == expected).all()
        assert (unaided == expected).all() == (used.min() >= 0 and len(set(used)) == count)


def test_a_lone_scatter_keeps_its_lanes_and_its_order():
    body = "for i in prange(n):| if y[i] != 2: x[i * i % 7] = i"
    variant = kernel_of(body).with_settings(lanes=8).compile(target="cpu")
    (loop,) = variant.metadata.loops
    assert (loop.threads, loop.lanes) == (False, 8)
    assert_like_python(body, variant)


def test_two_scatters_to_one_array_get_no_lanes():
    body = "for i in prange(n):| x[i * i % 7] = i| x[i * i % 5] = -i"
    variant = kernel_of(body).with_settings(lanes=8).compile(target="cpu")
    (loop,) = variant.metadata.loops
    assert "split into 2 loops, so only its recurrence is scalar" in loop.note
    assert_like_python(body, variant)


def random_index(rng, names, depth=2):
    if not depth or rng.random() < 0.2:
        return rng.choice([*names, *names, "g", "w", "h", "q", "n", "1", "2", "3"])
    a, b = (random_index(rng, names, depth - 1) for _ in range(2))
    scalar = rng.choice(["g", "w", "h", "2", "3", "4"])
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {scalar} + {b}", f"{a} * {b}", f"-{a}"]
    forms += [f"{a} // {scalar}", f"{a} % {scalar}", f"{a} & {scalar}", f"{a} >> 1"]
    forms += [f"{a} ^ {scalar}", f"{a} | {scalar}", f"{a} << ({scalar} & 3)"]
    forms += [f"min({a}, {b})", f"max({a}, {b})", f"abs({a})", f"{a} if {b} < {scalar} else {b}"]
    forms += [f"{a} ^ {a} >> 1", f"int({a} / {scalar})", f"~{a}", f"{a} & ~({scalar} - 1)"]
    forms += [f"{a} + y[{scalar}]", f"i % {scalar} * h + i // {scalar}"]
    packed = [f"{a} << {scalar} | {b}", f"{a} | 1 << {scalar}"]
    packed += ["i >> g << g + 1 | i & (1 << g) - 1"]
    forms += packed
    return f"({rng.choice(forms[:3] * 3 + forms)})"


def random_body(rng):
    names, lines = ["i"], [f"for i in prange({rng.choice(['h', 'g, h', 'h, g, -1', '0, h, w'])}):"]
    if rng.random() < 0.3:
        lines.append(f"p = {random_index(rng, names, 1)}")
    steps = len(lines) > 1
    if rng.random() < 0.6:
        ends = ", ".join(random_index(rng, names, rng.choice([0, 1])) for _ in range(2))
        lines.append(f"for j in {rng.choice(['range', 'prange'][: 2 - steps])}({ends}):")
        names = [*names, "j"]
    if steps:
        lines.append(f"p += {rng.choice(['1', 'g', 'i'])}")
        names = [*names, "p"]
    if rng.random() < 0.3:
        sign = rng.choice(["<", "==", "!=", ">="])
        lines.append(f"if {random_index(rng, names, 1)} {sign} {random_index(rng, names, 1)}:")
    if steps and rng.random() < 0.3:
        lines.append(
            f"if {random_index(rng, names, 1)} < g: y[0] = 1; p = {random_index(rng, names)}"
        )
    first, second, third, fourth = (random_index(rng, names, rng.choice([1, 2])) for _ in range(4))
    stamp = f"(i * 100 + {names[-1]})"
    statements = [
        f"x[{first}] = {stamp}",
        f"x[{first}] = x[{second}] ^ {stamp}",
        f"x[{first}] += x[{first}] % 7 + {stamp}",
        f"a[{first}, {second}] = {stamp}",
        f"a[{first}, {second}] = a[{third}, {fourth}] ^ {stamp}",
        f"x[{first} : {second}] = {stamp}",
        f"x[g:][{first}] = x[::2][{second}] ^ {stamp}",
        f"a.reshape(-1)[{first}] = a[{second}, {third}] ^ {stamp}",
    ]
    lines.append(rng.choice(statements))
    depths = np.cumsum([0, *(line.endswith(":") for line in lines)])
    return "|".join(" " * depth + line for depth, line in zip(depths, lines, strict=False))


def assert_random_loop_is_right(seed):
    """Gives the number of runs that were compared."""
    rng = random.Random(seed)
    body, compared = random_body(rng), 0
    try:
        variant = compiled(body)
    except CompileError as error:
        assert "conflict" in error.message or "zero" in error.message
        return 0
    for _ in range(60):
        scalars = {name: rng.randint(-3, 7) for name in SCALARS} | {"length": rng.randint(4, 40)}
        try:
            in_python(kernel_of(body), *arguments(**scalars))
        except (IndexError, ArithmeticError, ValueError):
            continue
        assert_like_python(body, variant, **scalars)
        compared += 1
    return compared


def test_random_indices():
    assert sum(map(assert_random_loop_is_right, range(40))) > 1000
