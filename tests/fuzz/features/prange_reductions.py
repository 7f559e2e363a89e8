"""A prange with conditional extremes, array totals and atomics, whose answer no order changes."""

import numpy as np

from tests.fuzz.features import Program

SEEDS = 4

_TESTS = ("{v} {sign} {top}", "{top} {sign} {v}", "i % 3 and {v} {sign} {top}")
_STEPS = (
    "row = row + a[i] * {c}",
    "peak[:] = np.maximum(peak, a[i] - {c})",
    "tickets += int(kc.atomic_add(count, 0, 1))",
    "if a[i, 0] == {c}: continue",
)


def generate(rng):
    lines = []
    for top, where in rng.sample([("top", "where"), ("low", "at")], rng.randint(1, 2)):
        v = rng.choice(("a[i, 0]", "abs(a[i, 1])", "a[i].sum()"))
        test = rng.choice(_TESTS).format(v=v, top=top, sign=rng.choice(("<", "<=", ">", ">=")))
        step = rng.choice(
            (f"{top} = {v}", f"{top}, {where} = {v}, i", f"{where} = -i; {top} = {v}")
        )
        lines.append(f"if {test}: {step}")
    lines += (step.format(c=rng.randrange(3)) for step in rng.sample(_STEPS, rng.randrange(4)))
    rng.shuffle(lines)
    text = [
        "import numpy as np\nimport kernelctl as kc",
        "def fuzzed(a, row, peak, count):",
        f"    top, low = {rng.choice(('0', '-1.0'))}, a.dtype.type(1)",
        "    where, at, tickets = -1, -1, 0",
        "    for i in kc.prange(len(a)):",
        *(f"        {line}" for line in lines),
        "    return top, low, where, at, tickets, row",
    ]
    numbers, dtype = np.random.default_rng(rng.randrange(1000)).integers, rng.choice(("f4", "i4"))
    runs = [
        (numbers(-3, 3, (rows, 3)).astype(dtype), *np.ones((2, 3), dtype).copy(), np.zeros(1, "i4"))
        for rows in (0, 5, 1100)
    ]
    return Program("\n".join(text), runs, number_types=False)
