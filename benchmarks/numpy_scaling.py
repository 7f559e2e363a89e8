"""How the time and memory of NumPy's functions in a kernel grow at ten times the size.

Each case of numpy_cases/ runs on one thread with its own arguments, and again with its long arrays
sorted, reversed and all equal. The table has the worst of the four. It needs Linux and glibc.
"""

import ctypes
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import Target
from numpy_functions import FAMILIES, SIZE, timed

import kernelctl

# Ten times the work takes up to this much longer, with a logarithm and a slower level of cache.
# An algorithm that needs more, such as a matrix product, may grow half again as much as NumPy's.
MOST_TIME, OVER_NUMPY = 25, 1.5
MOST_MEMORY = 12
LEAST_MEBIBYTES = 1.0  # the resident size is too coarse to show less

ARRANGEMENTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as given": lambda a: a,
    "sorted": lambda a: np.sort(a, None).reshape(a.shape),
    "reversed": lambda a: np.sort(a, None)[::-1].copy().reshape(a.shape),
    "equal": lambda a: np.full_like(a, a.flat[0]),
}


class Growth(NamedTuple):
    arrangement: str
    time: float
    allowed_time: float
    memory: float
    mebibytes: float  # at the larger size


def keep_freed_pages() -> None:
    """Or only the larger size would pay for page faults, since malloc gives large blocks back."""
    trim_threshold, most_mappings = -1, -4  # M_TRIM_THRESHOLD and M_MMAP_MAX
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def status_mebibytes(field: str) -> float:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) / 1024


def peak_mebibytes(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    """How far one call raises the resident size, its result included."""
    copies = [np.copy(x) if isinstance(x, np.ndarray) else x for x in arguments]
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_mebibytes("VmRSS")
    _result = function(*copies)
    return max(status_mebibytes("VmHWM") - before, LEAST_MEBIBYTES)


def time_growth(function: Callable[..., Any], sizes: Sequence[Any], rounds: int) -> float:
    small, large = (min(timed(function, x)[0] for _ in range(rounds)) for x in sizes)
    return large / small


def growths(function: Any, cases: Sequence[Sequence[Any]], rounds: int) -> Iterator[Growth]:
    """`cases` holds the arguments at both sizes. An array is long if it grows with them."""
    kernel = kernelctl.kernel(function)
    grows = [isinstance(x, np.ndarray) and y.size > x.size for x, y in zip(*cases, strict=True)]
    for name, arrange in list(ARRANGEMENTS.items())[: None if any(grows) else 1]:
        sizes = [[arrange(x) if grows[k] else x for k, x in enumerate(case)] for case in cases]
        try:
            time = time_growth(kernel, sizes, rounds)
        except kernelctl.KernelFault:
            if name == "as given":
                raise
            continue  # as for a singular matrix
        allowed: float = MOST_TIME
        if time > MOST_TIME:
            allowed = max(allowed, OVER_NUMPY * time_growth(function, sizes, rounds))
        small, large = (peak_mebibytes(kernel, x) for x in sizes)
        yield Growth(name, time, allowed, large / small, large)


def main() -> int:
    options = harness.parse_options(__doc__, FAMILIES)
    kernelctl.set_thread_count(1)
    keep_freed_pages()
    size = SIZE // 10 if options.quick else SIZE
    table = harness.new_table("Case", "Time", "Worst on", "Memory", "MiB")
    figures, targets = {}, []
    for family in options.names:
        small, large = map(import_module(f"numpy_cases.{family}").cases, (size, 10 * size))
        for name, (function, *arguments) in small.items():
            cases = arguments, large[name][1:]
            found = figures[name] = list(growths(function, cases, options.schedule.rounds))
            slow = max(found, key=lambda x: x.time / x.allowed_time)
            memory, mebibytes = max(x.memory for x in found), max(x.mebibytes for x in found)
            shown = f"{slow.time:.1f}x", slow.arrangement, f"{memory:.1f}x", f"{mebibytes:.0f}"
            table.add_row(name, *shown)
            targets.append(Target(f"{name}: time", slow.time, slow.allowed_time, at_most=True))
            targets.append(Target(f"{name}: memory", memory, MOST_MEMORY, at_most=True))
    harness.show(table)
    listed = {name: [x._asdict() for x in found] for name, found in figures.items()}
    return harness.conclude(targets, {"size": size, "growths": listed}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
