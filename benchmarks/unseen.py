"""Races ten kernels unlike the bundled ones, checks on and untuned, against careful Numba."""

import importlib
import sys
from functools import partial
from statistics import geometric_mean

import harness
import unseen_kernels
from harness import NUMBA, OURS, Result, Target, Tolerance

# Rounding decides which of two equally near centres wins, hence its outliers.
TOLERANCES = {
    "kernel_density": Tolerance(1e-10),
    "greyscale": Tolerance(),
    "heat_3d": Tolerance(1e-10),
    "lennard_jones": Tolerance(),
    "nearest_centre": Tolerance(outliers=1e-4),
    "kepler": Tolerance(1e-10),
    "murmur_hash": Tolerance(),
    "fir_filter": Tolerance(),
    "manhattan": Tolerance(),
    "column_variance": Tolerance(1e-10),
}


def race_kernel(name: str, schedule: harness.Schedule) -> Result:
    kernel = getattr(unseen_kernels, name)
    rival = getattr(importlib.import_module("unseen_numba"), name)
    arguments = harness.example_arguments(kernel)
    calls = {OURS: partial(kernel, *arguments), NUMBA: partial(rival, *arguments)}
    return harness.race(name, calls, arguments, TOLERANCES[name], schedule)


def main() -> int:
    options = harness.parse_options(__doc__, list(TOLERANCES))
    results = [race_kernel(name, options.schedule) for name in options.names]
    table = harness.new_table("Kernel", "ms", "Numba ms", "Over Numba")
    targets = []
    for result in results:
        times = [f"{1e3 * result.seconds[label]:.3f}" for label in (OURS, NUMBA)]
        table.add_row(result.name, *times, f"{result.speed_over(NUMBA):.2f}x")
        targets.append(Target(f"{result.name} over Numba", result.speed_over(NUMBA), 0.9))
    mean = geometric_mean(result.speed_over(NUMBA) for result in results)
    table.add_row("Geometric mean", "", "", f"{mean:.2f}x")
    if set(options.names) == set(TOLERANCES):
        targets.append(Target("Geometric mean over Numba", mean, 2))
    harness.show(table)
    figures = {"results": [result._asdict() for result in results]}
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
