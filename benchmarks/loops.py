"""Races plain loops and nests, with no annotations or settings, against C on one thread.

Each family of loop_cases/ is a Python file and a C file of the same loops. A ratio is the time of
the faster of gcc and clang over ours. Every fifth case is held out: tune nothing on those.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import OURS, Schedule, Target, Tolerance
from loop_cases.inputs import CASES, Case
from peers.native_peers import as_c_value

import kernelctl

SOURCES = Path(__file__).parent / "loop_cases"
FLAGS = ["-O3", "-march=native", "-fPIC", "-shared"]
CPYTHON, SCALAR = "CPython", "lanes=1"
TURN_SECONDS = 0.008
SWITCHES = {
    "--held-out": "also run the cases that are held out, and report them apart",
    "--scalar": "also time each case with lanes=1",
    "--check": "compare the answers, and time nothing",
}


class Group(NamedTuple):
    """Families, and the speed over C that they must reach in the mean and at the least."""

    name: str
    families: list[str]
    mean: float
    least: float


LOOPS = [
    *("dependences", "counters", "scalars", "distribution", "recurrences", "branches"),
    *("reductions", "searches", "indirection", "packing", "unrolled", "disjoint"),
    *("arithmetic", "interchange"),
]
NESTS = ["products", "solvers", "stencils", "programmes", "mining"]
GROUPS = [Group("loops", LOOPS, 1.25, 0.8), Group("nests", NESTS, 2.2, 0.9)]


class Timing(NamedTuple):
    case: Case
    seconds: dict[str, float]

    @property
    def over_c(self) -> float:
        peers = self.seconds.keys() - {OURS, SCALAR}
        return min(self.seconds[label] for label in peers) / self.seconds[OURS]


@cache
def find_compilers() -> dict[str, Path]:
    """gcc and clang on PATH, each under its plain name or else with its highest version."""
    found = {}
    for name in ("gcc", "clang"):
        versions = [
            (float(match[1] or "inf"), path)
            for folder in os.get_exec_path()
            for path in Path(folder).glob(f"{name}*")
            if (match := re.fullmatch(rf"{name}(?:-(\d+))?", path.name))
        ]
        if not versions:
            sys.exit(f"{name} is not on PATH, and the targets are set against both gcc and clang")
        found[name] = max(versions, key=lambda version: version[0])[1]
    return found


@cache
def build_family(family: str) -> dict[str, ctypes.CDLL]:
    libraries = {}
    with tempfile.TemporaryDirectory(dir=harness.BUILD) as folder:
        for label, compiler in find_compilers().items():
            path = Path(folder, f"{family}-{label}.so").resolve()
            command = [compiler, *FLAGS, SOURCES / f"{family}.c", "-o", path, "-lm"]
            subprocess.run(command, check=True)
            libraries[label] = ctypes.CDLL(str(path))
    return libraries


def checked_calls(
    case: Case, functions: Mapping[str, Any], sizes: list[int], oracle: str
) -> tuple[dict[str, Callable[[], Any]], list[Any]]:
    """Calls that give `oracle`'s answer at these sizes, and the arguments that they share."""
    arguments = case.arguments(sizes)
    words = [as_c_value(value) for value in (*sizes, *arguments)]
    calls = {
        label: partial(function, *(words if label in find_compilers() else arguments))
        for label, function in functions.items()
    }
    # C fuses multiplications with additions, and so rounds differently.
    is_single = any(np.asarray(value).dtype == np.float32 for value in arguments)
    tolerance = Tolerance(1e-4 if is_single else 1e-9)
    with np.errstate(over="ignore"):
        harness.check_answers(case.name, calls, arguments, tolerance, oracle)
    return calls, arguments


def contestants(case: Case, with_scalar: bool) -> dict[str, Any]:
    """The compiled functions, once each agrees with CPython at sizes that CPython can afford."""
    small = [min(size, max(16, round(size**0.55))) for size in case.sizes]
    with np.errstate(over="ignore"):
        result = case.function(*case.arguments(small))
    functions = {OURS: kernelctl.kernel(case.function)}
    if with_scalar:
        functions[SCALAR] = kernelctl.kernel(lanes=1)(case.function)
    for label, library in build_family(case.family).items():
        functions[label] = library[case.name]
        functions[label].restype = None if result is None else type(as_c_value(result))
    checked_calls(case, {CPYTHON: case.function, **functions}, small, CPYTHON)
    return functions


def time_calls(
    case: Case, calls: Mapping[str, Any], arguments: Sequence[Any], rounds: int
) -> dict[str, float]:
    """Each call's least CPU time, less that of reading the clock and, for C, that of ctypes."""
    fastest = partial(harness.fastest_calls, clock=time.thread_time)
    restore = harness.restorer(arguments, case.arguments(case.sizes))
    seconds = fastest(calls, Schedule(rounds, TURN_SECONDS, 0), prepare=restore)
    # A C function ignores the arguments that it does not take, so any short one will do.
    idle = {"python": tuple, "c": partial(ctypes.CDLL(None).labs, *calls["gcc"].args)}
    overhead = fastest(idle, Schedule(1, 0.001, 0))
    return {
        label: value - overhead["c" if label in find_compilers() else "python"]
        for label, value in seconds.items()
    }


def report(title: str, group: Group, timings: Sequence[Timing]) -> list[Target]:
    """Show the cases, worst first, and give the group's targets."""
    labels = list(timings[0].seconds)
    extra = [f"Over {SCALAR}"] * (SCALAR in labels)
    table = harness.new_table(title, "Family", *(f"{x}, us" for x in labels), "Over C", *extra)
    for timing in sorted(timings, key=lambda timing: timing.over_c):
        case, seconds = timing
        ratios = [timing.over_c, *(seconds[SCALAR] / seconds[OURS] for _ in extra)]
        times = [f"{1e6 * seconds[label]:.1f}" for label in labels]
        table.add_row(case.name, case.family, *times, *(f"{x:.2f}x" for x in ratios))
    harness.show(table)
    ratios = [timing.over_c for timing in timings]
    slow = sum(ratio < group.least for ratio in ratios)
    targets = [
        Target(f"{title}: the least over C", min(ratios), group.least),
        Target(f"{title}: cases under {group.least}x, of {len(ratios)}", slow, 0, at_most=True),
    ]
    is_held_out = timings[0].case.is_held_out
    whole = [x for family in group.families for x in CASES[family] if x.is_held_out == is_held_out]
    if len(timings) == len(whole):
        targets.append(Target(f"{title}: geometric mean", geometric_mean(ratios), group.mean))
    return targets


def choose_cases() -> tuple[list[Case], Any]:
    """The cases that the command line names, by group, by family or singly, and its options."""
    named = {}
    for group in GROUPS:
        for family in group.families:
            import_module(f"loop_cases.{family}")
            named[family] = CASES[family]
        named[group.name] = [case for family in group.families for case in CASES[family]]
    everything = [case for group in GROUPS for case in named[group.name]]
    named |= {case.name: [case] for case in everything}
    options = harness.parse_options(__doc__, list(named), SWITCHES)
    wanted = {case for name in options.names for case in named[name]}
    cases = [x for x in everything if x in wanted and (options.held_out or not x.is_held_out)]
    if not cases:
        sys.exit("Every case that is named is held out, and runs only with --held-out")
    return cases, options


def main() -> int:
    cases, options = choose_cases()
    kernelctl.set_thread_count(1)
    timings, failures = [], {}
    for number, case in enumerate(cases, 1):
        print(f"{number} of {len(cases)}: {case.name}", file=sys.stderr)
        try:
            functions = contestants(case, options.scalar)
            calls, arguments = checked_calls(case, functions, case.sizes, "gcc")
        except (kernelctl.CompileError, kernelctl.KernelFault, harness.WrongAnswer) as error:
            print(error, file=sys.stderr)
            failures[case.name] = str(error)
            continue
        if not options.check:
            seconds = time_calls(case, calls, arguments, options.schedule.rounds)
            timings.append(Timing(case, seconds))
    targets = [Target("Cases that are refused or wrong", len(failures), 0, at_most=True)]
    for is_held_out in (False, True):
        for group in GROUPS:
            title = f"Held-out {group.name}" if is_held_out else group.name.capitalize()
            part = [x for x in timings if x.case.is_held_out == is_held_out]
            if part := [x for x in part if x.case.family in group.families]:
                targets += report(title, group, part)
    results = [
        {"name": x.name, "family": x.family, "held_out": x.is_held_out, "seconds": seconds}
        for x, seconds in timings
    ]
    return harness.conclude(targets, {"results": results, "failures": failures}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
