"""A `prange` runs in order exactly where its iterations may conflict.

Here the loops that stay parallel run backwards, so any conflict among them shows on one thread.
"""

import random
import re
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from kernelctl import CompileError
from kernelctl.ir.build import add, subtract
from kernelctl.ir.nodes import For
from kernelctl.ir.walk import clone, transform
from kernelctl.passes.running import Pass, apply_passes
from kernelctl.runtime.options import configured
from tests.support.language import assert_same, build, in_python

HEADING = "def tested(x: i64[:], y: i64[:], a: i64[:, :], g: int, h: int, w: int, q: i32):"
SCALARS = {"g": 3, "h": 5, "w": 4, "q": 4}


def kernel_of(body):
    """A bar with no space before it starts a new line of the body."""
    lines = ["n, (m, k) = len(x), a.shape", *re.split(r"(?<! )\|", body)]
    return build("\n    ".join([HEADING, *lines]))


def arguments(length=120, **scalars):
    x, y = np.arange(length) * 7 % 11, np.arange(length) % 5
    return [x, y, np.arange(400).reshape(20, 20) % 13 + 1, *(SCALARS | scalars).values()]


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

    with patch("kernelctl.passes.pipeline.apply_passes", run), configured(use_cache=False):
        yield


def compiled(body, fallback=True):
    """Without the `fallback`, a nest whose test fails does nothing."""
    keep = (lambda slow, context: clone(slow, context.names)) if fallback else lambda *_: ()
    with running_backwards(), patch("kernelctl.passes.guard_conflicts.as_cold", keep):
        return kernel_of(body).with_settings().compile(target="cpu")


def notes(variant):
    return [x.message for x in variant.metadata.remarks if x.topic == "threads"]


def assert_like_python(body, variant, **scalars):
    actual, expected = arguments(**scalars), arguments(**scalars)
    in_python(kernel_of(body), *expected)
    variant(*actual)
    for ours, theirs in zip(actual[:3], expected, strict=False):
        assert_same(ours, theirs, f"{body} with {scalars}")


PROVED = [
    "for i in prange(n): x[i - 1] = i",
    "for i in prange(n): x[i - g] = i",
    "for i in prange(n): x[(i + n // 2) % n] = i",
    "for i in prange(n // 2): x[i], x[-1 - i] = x[-1 - i], x[i]",
    "for i in prange(n // 2): x[::2][i] = x[1::2][i]",
    "for i in prange(n):| if i % 2 == 0: x[i // 2] = i",
    "for i in prange(n):| if i == 0: y[0] = x[i]",
    "for i in prange(n):| if x[i] > 0: y[0] = 9",
    "for i in prange(h):| for j in prange(w): x[i * w + j] = i",
    "for i in prange(h):| for j in prange(w): x[j * h + i] = i",
    "for i in prange(h):| for j in prange(w):|  for c in prange(g): x[(i * w + j) * g + c] = i",
    "for i in prange(h):| for j in prange(w):|  for c in range(3): x[(i * w + j) * 3 + c] = i",
    "for i in prange(h):| p = i * w| for j in range(w):|  x[p] = i|  p += 1",
    "for i in prange(h):| j = i * w| while j < (i + 1) * w:|  x[j] = i|  j += 1",
    "for i in prange(h): x[4 * i : 4 * i + 4] = i",
    "for i in prange(m * k): a[i // k, i % k] = i",
    "for i in prange(m):| for j in range(i): a[i, j], a[j, i] = a[j, i], a[i, j]",
    "for i in prange(m):| for j in prange(m):|  if j > i: a[i, j] = a[j, i]",
    "for i in prange(1, m - 1):| for j in range(1 + i % 2, k - 1, 2): a[i, j] = a[i - 1, j]",
    "for p in range(g):| for i in prange(p + 1, m):|  for j in range(p, m): a[i, j] -= a[p, j]",
    "for p in range(g):| for i in prange(m):|  if i != p: a[i] -= a[p]",
    "for d in range(2, m):| for i in prange(1, d): a[i, d - i] = a[i - 1, d - i] + a[i, d - i - 1]",
    "for t in prange(0, n, g):| for j in range(t, min(t + g, n)): x[j] = t",
    "for t in prange(g):| for j in range(t * h, n if t == g - 1 else t * h + h): x[j] = t",
    "for i in prange(h):| p = i| if i > g:|  y[i] = 1|  p = i + h| x[p] = i",
    "for _ in range(g):| for i in prange(1, n - 1): x[i] = y[i - 1] + y[i + 1]| x, y = y, x",
    # These come from data.
    "for i in prange(5): x[y[i]] = i",
    "for i in prange(4):| for j in range(y[i], y[i + 1]):|  x[j] *= 2|  a[i, 0] += x[j]",
    "for i in prange(4):| for j in prange(y[i], y[i + 1]): x[j] = i",
]

# Each with scalars for which the loop has a conflict, if there are any.
TESTED = {
    "for i in prange(h): x[i + g + 2] = x[i] + 1": {"g": 1},
    "for i in prange(g, h): x[i] = i": {"g": -100, "h": 100},
    "for i in prange(h): x[g + i * w] += x[g + i * w] + i": {"w": 0},
    "for i in prange(h):| for j in prange(g): x[i * w + j] = i": {"w": 2},
    "for i in prange(h):| for j in range(w): x[j * (g + 2) + i] = i": {"g": 1},
    "for i in prange(g):| for j in prange(w): a[i, j * (h - 4)] = j": {"h": 4},
    "for i in prange(h):| for j in prange(w): x[i * q + j] = i": {"q": 3},
    "for i in prange(h):| for j in range(y[i]): x[i * w + j] = i": {"w": 0},
    "for i in prange(h * w): x[u8(i * 8) // 8] = i": {"h": 10},
    "for i in prange(h * w): a[i // w, i % w] = i": None,
    "for i in prange(h * w): x[(i + g) % n] = i": {"h": 40},
    "for i in prange(g): x[(i + h) & (w - 1)] = i": {"w": 6},
    "for i in prange(n): x[i // (g - 2)] = i": {"g": 4},
    "for i in prange(g): x[min(i, h)] = i": {"h": 1},
    "for i in prange(h): x[g + 2 :][i] = x[i]": {"g": 0},
    "for i in prange(h): x[i * w : (i + 1) * w] = i": None,
    "for i in prange(h): x[i * w : i * w + g] = i": {"w": 2},
    "for i in prange(g): x[i::h] = i": {"h": 2},
    "for i in prange(h): a[i] = a[i] * 2 + a[g + 2]": {"g": 0},
    "for i in prange(h): a.reshape(-1)[i * k + g] = a[i, 0] + i": {"g": 20},
    "for i in prange(h):| for j in range(i + 1): x[i * (i + 1) // 2 + j] = i": None,
    "for i in prange(h):| for j in range(i + 1, h): x[h * i - i * (i + 3) // 2 + j - 1] = i": None,
    "for t in prange(g):| for j in range(t * n // g, (t + 1) * n // g): x[j] = t": None,
    "for t in prange(g):| for j in range(t, n, h): x[j] = t": {"h": 2},
    "for s in prange(0, 90, 2 * h):| for j in range(w): x[s + j] -= x[s + j + h]": {"w": 6},
    "for t in prange(n // 2):| i = t // h * 2 * h + t % h| x[i], x[i + h] = x[i + h], x[i]": None,
    "for i in prange(16):| if i ^ w > i: x[i], x[i ^ w] = x[i ^ w], x[i]": {"w": 3},
    "z = x if g < 0 else y|for i in prange(n - 1): z[i + 1] = x[i] + 1": {"g": -1},
}

IN_ORDER = [
    "for i in prange(n): x[i // 2] = i",
    "for i in prange(n): x[i] = x[n - 1 - i]",
    "for i in prange(n): x[i : i + 2] = i",
    "for i in prange(n): x[i * i % 7] = i",
    "for i in prange(n): x[0] += 1; x[i] *= 2",
    "for i in prange(n):| if x[i] > 0: y[0] = i",
    "for i in prange(n):| if x[i] > 0:|  y[a[0, 0]] = i|  a[0, 0] += 1",
    "for i in prange(40):| a[x[i], y[x[i]]] = i| y[x[i]] += 1",
    "for i in prange(5):| for j in range(n):|  if x[j] == i: x[j] = i + 1",
    "for i in prange(m):| for j in range(y[i]): x[j] = i",
    "for i in prange(m):| for j in prange(m): a[i, j] = a[j, i]",
    "for i in prange(m):| for j in prange(k): a[i, j // 2] = j",
    "for i in prange(2, n - 2):| for d in (-2, -1, 0, 1, 2):|  if d: x[i] = x[i + d] + 1",
]


@pytest.mark.parametrize("body", PROVED)
def test_independence_is_proved(body):
    variant = compiled(body)
    assert notes(variant) == []
    assert_like_python(body, variant)


@pytest.mark.parametrize("body", TESTED)
def test_independence_is_tested(body):
    variant = compiled(body, fallback=False)
    assert notes(variant) and all("a test before it" in note for note in notes(variant))
    assert_like_python(body, variant)
    if scalars := TESTED[body]:
        assert_like_python(body, compiled(body), **scalars)


@pytest.mark.parametrize("body", IN_ORDER)
def test_a_conflict_at_any_size_runs_in_order(body):
    variant = compiled(body)
    (note,) = notes(variant)
    assert note.startswith("runs in order: ")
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
        except (IndexError, ZeroDivisionError, ValueError):
            continue
        assert_like_python(body, variant, **scalars)
        compared += 1
    return compared


def test_random_indices():
    assert sum(map(assert_random_loop_is_right, range(40))) > 1000
