"""Closures over variables that go on changing, with `nonlocal`, `:=` and `match`."""

import numpy as np

from tests.fuzz.features import Program

CPU_ONLY = True

_PRELUDE = """
def apply(function, times, v):
    for _ in range(times):
        v = function(v) % 101
    return v
def adder(k):
    def add(v, by=1):
        return v + k * by
    k += 1
    return add
def compose(outer, inner):
    return lambda v: outer(inner(v))
def fuzzed(x):
    a, b, calls, i = len(x), 2, 0, 0
    def counted(v):
        nonlocal calls
        calls += 1
        return f(v) + calls
    def down(v):
        return down(v - 1) + b if v % 4 else a
    f = lambda v: v * a + b
    g = adder(a)
"""
_FUNCTIONS = ("f", "g", "counted", "down", "adder(b)", "(lambda v, c=a: v + c - b)")
_STEPS = (
    "a = {f}({v}) % 53",
    "b = apply({f}, {c}, {v})",
    "a, b = b, (a + {c}) % 31",
    "b = sum({f}(k) for k in range({v} % 4)) % 47",
    "a = max(range(4), key={f})",
    "a = (b + (b := {v} % 7) + b) % 29",
    "b = (a := a + 1) % 5 if {v} % 2 and (b := b + {c}) > 3 else b + a",
    "a = int(any((calls := calls + k) % 5 == 0 for k in range({c})))",
    "h = compose({f}, f)\nb += 1\na = h({v}) % 59",
    "f = lambda v: v - a * {c}",
    "while (a := a // 2) > {c}:\n    b += a % 3\nelse:\n    b += 1",
    "match {v} % 3, b % 2:\n    case (0, k) | (k, 0) if k < 2:\n        a += k\n"
    "    case 1 | 2, k:\n        b += k + {c}",
    "match {v} % 5:\n    case 0:\n        a += 1\n    case int(k) if k > {c}:\n        b = k\n"
    "    case _:\n        a, b = b, a",
)


def _steps(rng, indent):
    for _ in range(rng.randint(1, 3)):
        values = ("a", "b", "i", "(a + b)")
        step = rng.choice(_STEPS).format(
            f=rng.choice(_FUNCTIONS), v=rng.choice(values), c=rng.randrange(4)
        )
        yield from (" " * indent + line for line in step.split("\n"))


def generate(rng):
    lines = [_PRELUDE, *_steps(rng, 4), "    for i in range(len(x)):", *_steps(rng, 8)]
    lines += ["        if x[i] > 2:", *_steps(rng, 12), "    return a, b, calls, f(1)"]
    runs = [(np.arange(length) * 3 % 5,) for length in (0, 1, 6)]
    return Program("\n".join(lines), runs, may_refuse=("too large",))
