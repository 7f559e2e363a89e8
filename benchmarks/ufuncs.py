"""Races ufuncs and a stencil, checks on, against the same functions under Numba's decorators."""

import math
import sys
from functools import partial
from statistics import geometric_mean
from typing import Any

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target, Tolerance

import kernelctl

THREADED = "Numba with threads"


def hypotenuse(x, y):
    return math.sqrt(x * x + y * y) if x > y else y


def logistic(x, y):
    return 1 / (1 + math.exp(-x * y))


def distance(a, b, out):
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) ** 2
    out[0] = math.sqrt(total)


def laplacian(a):
    return a[0, 1] + a[1, 0] + a[-1, 0] + a[0, -1] - 4 * a[0, 0]


# The function, and the shapes of its inputs and of its output.
CASES: dict[str, tuple[Any, ...]] = {
    "branch": (hypotenuse, (1 << 20,), (1 << 20,), (1 << 20,)),
    "maths": (logistic, (1 << 20,), (1 << 20,), (1 << 20,)),
    "broadcast": (hypotenuse, (1000, 1), (1, 1000), (1000, 1000)),
    "short_rows": (hypotenuse, (300_000, 3), (300_000, 3), (300_000, 3)),
    "small_call": (hypotenuse, (8,), (8,), (8,)),
    "short_cores": (distance, (1 << 18, 4), (1 << 18, 4), (1 << 18,)),
    "long_cores": (distance, (4000, 250), (4000, 250), (4000,)),
    "stencil": (laplacian, (1000, 1000), (1000, 1000)),
}


def decorated(library: Any, function: Any, **options: str) -> Any:
    if function is distance:
        return library.guvectorize(["(f8[:], f8[:], f8[:])"], "(n),(n)->()", **options)(function)
    return library.vectorize(["f8(f8, f8)"], **options)(function)


def race_case(name: str, schedule: harness.Schedule) -> Result:
    """Numba's time is the better of those with and without its threads."""
    import numba

    function, *shapes = CASES[name]
    arguments = [*map(np.random.default_rng(0).random, shapes)]
    if function is laplacian:
        ours, theirs = kernelctl.stencil(function), numba.stencil(function)
        compilers = numba.njit, numba.njit(parallel=True)
        rivals = [each(lambda a, out: theirs(a, out=out)) for each in compilers]
    else:
        ours = decorated(kernelctl, function)
        rivals = [decorated(numba, function, target=target) for target in ("cpu", "parallel")]
    pairs = zip((OURS, NUMBA, THREADED), (ours, *rivals), strict=True)
    calls = {label: partial(each, *arguments[:-1], out=arguments[-1]) for label, each in pairs}
    seconds = harness.race(name, calls, arguments, Tolerance(1e-10), schedule).seconds
    return Result(name, {OURS: seconds[OURS], NUMBA: min(seconds[NUMBA], seconds[THREADED])})


def main() -> int:
    options = harness.parse_options(__doc__, list(CASES))
    results = [race_case(name, options.schedule) for name in options.names]
    table = harness.new_table("Case", "µs", "Numba µs", "Over Numba")
    for result in results:
        times = [f"{1e6 * result.seconds[label]:.1f}" for label in (OURS, NUMBA)]
        table.add_row(result.name, *times, f"{result.speed_over(NUMBA):.2f}x")
    targets = [Target(f"{x.name} over Numba", x.speed_over(NUMBA), 0.85) for x in results]
    mean = geometric_mean(result.speed_over(NUMBA) for result in results)
    table.add_row("Geometric mean", "", "", f"{mean:.2f}x")
    if set(options.names) == set(CASES):
        targets.append(Target("Geometric mean over Numba", mean, 1.2))
    harness.show(table)
    figures = {"results": [result._asdict() for result in results]}
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
