"""Races the bundled kernels, checks on and untuned, against Numba, C, ISPC and OpenBLAS."""

import ctypes
import importlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target, Tolerance
from peers import native_peers

import kernelctl
from kernelctl.bench.limits import Limits, binding_roof, measure_limits
from kernelctl.bench.machine import describe_machine


class Workload(NamedTuple):
    """`flops` counts what the source says, from the arguments after a call.

    It is None where maths functions, whose cost is no fixed count, do most of the work.
    """

    flops: Callable[..., int] | None
    over_numba: float | None = None
    over_fastest: float = 0.9
    tolerance: Tolerance = Tolerance()
    updated: int | None = None  # the argument that is both read and written


WORKLOADS = {
    "saxpy": Workload(lambda a, x, y: 2 * x.size, over_numba=0.8, updated=2),
    "dot": Workload(lambda x, y: 2 * x.size, over_numba=0.8),
    "gelu": Workload(None, over_numba=10),
    "black_scholes": Workload(None, over_numba=8),
    "histogram": Workload(None, updated=1),
    "softmax": Workload(None, over_numba=3),
    "layernorm": Workload(lambda x, gain, bias, out: 8 * x.size, over_numba=0.8),
    "spmv": Workload(lambda starts, columns, values, x, y: 2 * values.size),
    "jacobi": Workload(lambda u, out: 5 * u[2:, 2:].size, over_numba=0.8),
    "blur": Workload(lambda image, out: 9 * out.size, over_numba=0.8),
    "transpose": Workload(None),
    # The peers fuse multiplies and adds, which moves the escape of points on the set's edge.
    "mandelbrot": Workload(
        lambda limit, steps: 8 * int(steps.sum()), over_numba=4, tolerance=Tolerance(outliers=0.005)
    ),
    "nbody": Workload(lambda position, mass, out: 20 * mass.size**2, over_numba=0.8),
    "matmul": Workload(lambda a, b, c: 2 * a.size * c.shape[1], over_fastest=0.85),
}
NATIVE_LABELS = ("gcc", "ispc-x8", "ispc-x16")


class Work(NamedTuple):
    """What one call must do at the least."""

    working_set: int
    traffic: int
    flops: int | None


def native_libraries() -> dict[str, ctypes.CDLL]:
    """The C and ISPC peers, built when missing or stale. Names those that cannot be built."""
    # They are built for this CPU alone, so a checkout on a shared disk needs a folder for each.
    folder = harness.BUILD / "native" / describe_machine()["arch"]
    folder.mkdir(parents=True, exist_ok=True)
    edited = max(source.stat().st_mtime for source in native_peers.HERE.glob("*.*"))
    paths = {label: folder / f"{label}.so" for label in NATIVE_LABELS}
    if not all(path.exists() and path.stat().st_mtime > edited for path in paths.values()):
        for path in paths.values():
            path.unlink(missing_ok=True)
        try:
            native_peers.build(folder)
        except (OSError, subprocess.CalledProcessError) as error:
            missing = [tool for tool in ("gcc", "ispc") if not shutil.which(tool)]
            cause = f"{' and '.join(missing)} not on PATH" if missing else error
            print(f"Some peers cannot be built: {cause}", file=sys.stderr)
    return {label: ctypes.CDLL(str(path)) for label, path in paths.items() if path.exists()}


def race_workload(
    name: str, libraries: dict[str, ctypes.CDLL], schedule: harness.Schedule
) -> tuple[Result, Work]:
    workload = WORKLOADS[name]
    kernel = kernelctl.load(name)
    arguments = harness.example_arguments(kernel)
    numba_peers = importlib.import_module("peers.numba_peers")
    calls = {
        OURS: partial(kernel, *arguments),
        NUMBA: partial(getattr(numba_peers, name), *arguments),
        **native_peers.bind(libraries, name, arguments),
    }
    result = harness.race(name, calls, arguments, workload.tolerance, schedule)
    working_set = sum(value.nbytes for value in arguments if isinstance(value, np.ndarray))
    again = 0 if workload.updated is None else arguments[workload.updated].nbytes
    flops = workload.flops(*arguments) if workload.flops else None
    return result, Work(working_set, working_set + again, flops)


def figures_of(result: Result, work: Work, limits: Limits | None) -> dict[str, Any]:
    nanoseconds = 1e9 * result.seconds[OURS]
    gb_per_s = work.traffic / nanoseconds
    gflop_per_s = work.flops / nanoseconds if work.flops else None
    roof = limits and binding_roof(limits, gb_per_s, gflop_per_s, work.working_set, "f32")
    return {
        "name": result.name,
        "seconds": result.seconds,
        "fastest_peer": result.fastest_peer,
        "over_numba": result.speed_over(NUMBA),
        "over_fastest": result.speed_over(result.fastest_peer),
        "gb_per_s": gb_per_s,
        "gflop_per_s": gflop_per_s,
        "roof": roof._asdict() if roof else None,
    }


def results_table(rows: list[dict[str, Any]]) -> Any:
    table = harness.new_table(
        *("Workload", "ms", "Numba ms", "Over Numba", "Fastest peer", "Its ms", "Over it"),
        *("GB/s", "GFLOP/s", "Share of limit"),
    )
    for row in rows:
        seconds, roof = row["seconds"], row["roof"]
        table.add_row(
            row["name"],
            f"{1e3 * seconds[OURS]:.3f}",
            f"{1e3 * seconds[NUMBA]:.3f}",
            f"{row['over_numba']:.2f}x",
            row["fastest_peer"],
            f"{1e3 * seconds[row['fastest_peer']]:.3f}",
            f"{row['over_fastest']:.2f}x",
            f"{row['gb_per_s']:.1f}",
            f"{row['gflop_per_s']:.1f}" if row["gflop_per_s"] else "",
            f"{roof['share']:.0%} of {roof['kind']}" if roof else "",
        )
    numba, fastest = (
        geometric_mean(row[key] for row in rows) for key in ("over_numba", "over_fastest")
    )
    table.add_row("Geometric mean", "", "", f"{numba:.2f}x", "", "", f"{fastest:.2f}x")
    return table


def targets_of(rows: list[dict[str, Any]]) -> list[Target]:
    targets = []
    for row in rows:
        name, workload = row["name"], WORKLOADS[row["name"]]
        if workload.over_numba:
            targets.append(Target(f"{name} over Numba", row["over_numba"], workload.over_numba))
        description = f"{name} over its fastest peer"
        targets.append(Target(description, row["over_fastest"], workload.over_fastest))
    if {row["name"] for row in rows} == set(WORKLOADS):
        mean = geometric_mean(row["over_fastest"] for row in rows)
        targets.append(Target("Geometric mean over the fastest peers", mean, 1.1))
    return targets


def describe_limits(limits: Limits) -> str:
    curve = ", ".join(f"{size >> 20} MiB {rate:.0f}" for size, rate in limits.gb_per_s[-7:])
    return f"Limits: {limits.gflop_per_s['f32']:.0f} GFLOP/s in f32; GB/s by size of data: {curve}"


def main() -> int:
    options = harness.parse_options(__doc__, list(WORKLOADS))
    machine = describe_machine()
    libraries = native_libraries()
    raced = [race_workload(name, libraries, options.schedule) for name in options.names]
    limits = None if options.quick else measure_limits(machine["threads"])
    rows = [figures_of(result, work, limits) for result, work in raced]
    absent = [label for label in NATIVE_LABELS if label not in libraries]
    notes = [f"{machine['cpu']} ({machine['arch']}), {machine['threads']} threads; fastest calls"]
    if limits:
        notes.append(describe_limits(limits))
    if absent:
        notes.append(f"ABSENT from the fastest peers: {', '.join(absent)}")
    harness.show("\n".join(notes), results_table(rows))
    figures = {"machine": machine, "limits": limits and limits._asdict(), "absent": absent}
    return harness.conclude(targets_of(rows), {**figures, "results": rows}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
