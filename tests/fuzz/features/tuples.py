"""Nested tuples that are passed in, unpacked, swapped in a loop and indexed."""

import numpy as np

from tests.fuzz.features import Program

_STEPS = (
    "a, b = b, a + {c}",
    "pair = (pair[1], a) if x[i] > {c} else pair",
    "(a, b), pair = pair, (b, a - {c})",
    "x[i] = pair[i % 2] + b",
    "a += int(x[i + {c}])",
)


def generate(rng):
    steps = [rng.choice(_STEPS).format(c=rng.randrange(3)) for _ in range(rng.randint(1, 4))]
    lines = ["def fuzzed(x, given):", "    a, pair = given", "    b = 1"]
    lines += ["    for i in range(len(x)):", *(f"        {step}" for step in steps)]
    runs = [
        (np.arange(length) % 4, (rng.randrange(9), (rng.randrange(9), rng.randrange(9))))
        for length in (0, 1, 5, 19)
    ]
    return Program("\n".join([*lines, "    return a, b, pair[0], pair[1]"]), runs)
