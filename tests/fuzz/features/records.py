"""Records that are read, written, copied and held as views, in any order."""

import numpy as np

from tests.fuzz.features import Program

_STEPS = (
    "a[i][{f}] = a[i - {c}][{g}] % 50",
    "a[{f}][i] += held[{g}] > 3",
    "held = a[i + {c}] if a[i][{f}] > held[{g}] else held",
    "held[{f}] = i",
    "a[i], a[{c}] = a[{c}], a[i]",
    "a[i] = held",
    "held = held.copy()",
    "a[i - {c}] = (i, 1, {c})",
    "a[:{c}] = a[i]",
    "a[1:] = a[:-1]",
    "a = a[::-1]",
    "count += 1 if a[i] == held else 0",
)


def generate(rng):
    names = [repr(name) for name in "xyz"]
    types = [(name, rng.choice(["u1", "i2", "i8", "f4", "f8"])) for name in "xyz"]
    dtype = np.dtype(types, align=rng.random() < 0.5)
    steps = [
        rng.choice(_STEPS).format(f=rng.choice(names), g=rng.choice(names), c=rng.randrange(3))
        for _ in range(rng.randint(1, 4))
    ]
    lines = ["def fuzzed(a):", "    held, count = a[0], 0", "    for i in range(len(a)):"]
    lines += [*(f"        {step}" for step in steps), "    return count, held, a[1:]"]
    rows = [tuple(rng.randrange(9) for _ in names) for _ in range(19)]
    runs = [(np.array(rows[:length], dtype),) for length in (0, 1, 5, 19)]
    return Program("\n".join(lines), runs)
