"""Races NumPy-style programs against NumPy and Numba, with only the decorator changed."""

import copy
import importlib
import sys
import warnings
from functools import partial
from statistics import geometric_mean

import harness
import numpy as np
from array_programs import PROGRAMS
from harness import OURS, Result, Target, WrongAnswer

import kernelctl

NUMPY, SERIAL, PARALLEL = "numpy", "numba", "numba parallel"
# NumPy and Numba both call OpenBLAS, whose idle threads spin for about this long.
PAUSE_SECONDS = 0.12


def outputs(function, arguments):
    """What a call returns and leaves in its arguments, which it gets a copy of."""
    arguments = copy.deepcopy(arguments)
    returned = function(*arguments)
    return [x for x in (*arguments, returned) if isinstance(x, np.ndarray)]


def agrees(actual, expected):
    """Within a share of the largest magnitude, since every contestant sums in its own order."""
    share = {"float32": 1e-4, "float64": 1e-9}.get(expected.dtype.name, 0)
    return bool(np.all(np.abs(actual - expected) <= share * np.abs(expected).max()))


def race_program(name: str, schedule: harness.Schedule) -> Result:
    function, size, inputs = PROGRAMS[name]
    numba_build = partial(importlib.import_module("array_numba").compiled, name)
    functions = {
        OURS: kernelctl.kernel(function),
        NUMPY: function,
        SERIAL: numba_build(parallel=False),
        PARALLEL: numba_build(parallel=True),
    }
    arguments = inputs(np.random.default_rng(0), size)
    expected = outputs(function, arguments)

    def is_right(label: str) -> bool:
        pairs = zip(outputs(functions[label], arguments), expected, strict=True)
        return all(agrees(*pair) for pair in pairs)

    for label in OURS, SERIAL:
        if not is_right(label):
            raise WrongAnswer(f"{name}: {label} and NumPy differ")
    # Parallel Numba may write a slice while it reads an overlapping one, or refuse to broadcast.
    try:
        problem = "" if is_right(PARALLEL) else "gives a wrong answer"
    except AssertionError:
        problem = "refuses the shapes"
    if problem:
        print(f"{name}: {PARALLEL} {problem}, so it is not timed", file=sys.stderr)
        del functions[PARALLEL]
    calls = {label: partial(each, *arguments) for label, each in functions.items()}
    return Result(
        name, harness.fastest_calls(calls, schedule._replace(pause_seconds=PAUSE_SECONDS))
    )


def over_numba(result: Result) -> float:
    return min(result.speed_over(label) for label in (SERIAL, PARALLEL) if label in result.seconds)


def main() -> int:
    options = harness.parse_options(__doc__, list(PROGRAMS))
    warnings.filterwarnings("ignore", module="numba|array_")
    results = [race_program(name, options.schedule) for name in options.names]
    headings = ("ms", "NumPy ms", "Numba ms", "Parallel ms", "Over NumPy", "Over best Numba")
    table = harness.new_table("Program", *headings)
    for result in results:
        times = (result.seconds.get(label) for label in (OURS, NUMPY, SERIAL, PARALLEL))
        shown = (f"{1e3 * seconds:.2f}" if seconds else "fails" for seconds in times)
        ratios = result.speed_over(NUMPY), over_numba(result)
        table.add_row(result.name, *shown, *(f"{ratio:.2f}x" for ratio in ratios))
    means = (
        geometric_mean(result.speed_over(NUMPY) for result in results),
        geometric_mean(map(over_numba, results)),
    )
    table.add_row("Geometric mean", "", "", "", "", *(f"{mean:.2f}x" for mean in means))
    harness.show(table)
    slowest = min(results, key=lambda result: result.speed_over(NUMPY))
    targets = [Target(f"Least over NumPy ({slowest.name})", slowest.speed_over(NUMPY), 0.8)]
    if set(options.names) == set(PROGRAMS):
        targets.append(Target("Geometric mean over NumPy", means[0], 4))
        targets.append(Target("Geometric mean over the better Numba", means[1], 1.5))
    figures = {"results": [result._asdict() for result in results]}
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
