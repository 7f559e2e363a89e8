"""Arithmetic on Python's and NumPy's booleans, and on u64 with signed integers."""

import numpy as np

from tests.fuzz.features import Program

_BOOLEANS = ("(p > 0)", "(p < 2)", "True", "(s[0] > 0)", "(u[0] > s[1])", "either")
_INTEGERS = ("u[0]", "u[1]", "s[0]", "s[1]", "p", "word")


def _expression(rng, atoms, depth):
    if not depth:
        return rng.choice(atoms)
    left, right = (_expression(rng, atoms, rng.randrange(depth)) for _ in range(2))
    if atoms is _INTEGERS and rng.random() < 0.3:
        return f"{rng.choice(['min', 'max'])}({left}, {right})"
    return f"({left} {rng.choice(['+', '+', '-', '*', '<', '=='])} {right})"


def generate(rng):
    results = [_expression(rng, rng.choice([_BOOLEANS, _INTEGERS]), 2) for _ in range(2)]
    lines = [
        "def fuzzed(u, s, p):",
        "    either = p > 1 if p else s[1] > 0",
        "    word = u[1] if p > 1 else s[1]",
        f"    return {', '.join(results)}",
    ]
    pairs = ([3, 9], [4, -2]), ([1, 0], [-5, 7])
    runs = [(np.uint64(u), np.int64(s), p) for u, s in pairs for p in range(3)]
    # A u64 that wraps is too long for a float that it shares a result with.
    faults = ("beside floats", "with floats")
    return Program("\n".join(lines), runs, 0, False, faults, ("cannot subtract",))
