"""Races NumPy's functions in a kernel against NumPy and Numba, on one thread.

Each file of numpy_cases/ holds one family. Its `cases(size)` gives a dict from a name to a plain
function and its arguments, and its optional `LEAST` lowers the ratio to NumPy that a name must
reach. Every answer is checked against NumPy's. Numba is left out where it refuses the function.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target

import kernelctl

NUMPY = "numpy"
SIZE = 1_000_000
PRECISIONS = {"complex64": 1e-4, "float32": 1e-4, "float16": 5e-3, "bfloat16": 4e-2}
FAMILIES = sorted(x.stem for x in (Path(__file__).parent / "numpy_cases").glob("[a-z]*.py"))


def timed(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[float, list[Any]]:
    """The CPU time of a call on copies of the arguments, and what it returns and leaves in them."""
    copies = [np.copy(x) if isinstance(x, np.ndarray) else x for x in arguments]
    start = time.process_time()
    result = function(*copies)
    seconds = time.process_time() - start
    results = result if isinstance(result, tuple | list) else () if result is None else (result,)
    return seconds, [*results, *copies]


def race_case(name: str, function: Any, arguments: Sequence[Any], rounds: int) -> Result:
    import numba

    calls = {OURS: kernelctl.kernel(function), NUMPY: function, NUMBA: numba.njit(function)}
    for ours, theirs in zip(*(timed(calls[x], arguments)[1] for x in (OURS, NUMPY)), strict=True):
        precision = PRECISIONS.get(np.asarray(theirs).dtype.name, 1e-9)
        if np.shape(ours) != np.shape(theirs) or not np.allclose(
            ours, theirs, precision, precision, equal_nan=True
        ):
            raise harness.WrongAnswer(f"{name}: the kernel and NumPy differ")
    try:
        timed(calls[NUMBA], arguments)
    except (numba.TypingError, numba.UnsupportedError, NotImplementedError):
        del calls[NUMBA]
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for label, call in calls.items():
            best[label] = min(best[label], timed(call, arguments)[0])
    return Result(name, best)


def main() -> int:
    options = harness.parse_options(__doc__, FAMILIES)
    kernelctl.set_thread_count(1)
    table = harness.new_table("Case", "ms", "Over NumPy", "Over Numba")
    results, targets = [], []
    for family in options.names:
        module = import_module(f"numpy_cases.{family}")
        for name, (function, *arguments) in module.cases(SIZE).items():
            result = race_case(name, function, arguments, options.schedule.rounds)
            results.append(result)
            ratios = [
                f"{result.speed_over(x):.2f}x" if x in result.seconds else ""
                for x in (NUMPY, NUMBA)
            ]
            table.add_row(name, f"{1e3 * result.seconds[OURS]:.2f}", *ratios)
            least = getattr(module, "LEAST", {}).get(name, 0.9)
            targets.append(Target(f"{name} over NumPy", result.speed_over(NUMPY), least))
    if shared := [x.speed_over(NUMBA) for x in results if NUMBA in x.seconds]:
        targets.append(Target("Geometric mean over Numba", geometric_mean(shared), 2))
    harness.show(table)
    return harness.conclude(targets, {"results": [x._asdict() for x in results]}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
