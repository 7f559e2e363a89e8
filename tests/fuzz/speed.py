"""Reports generated kernels that are slower than themselves with `lanes=1`."""

import argparse
import sys
import time
import tomllib
from collections import Counter
from copy import deepcopy
from functools import partial
from math import prod
from pathlib import Path

from benchmarks.harness import Schedule, fastest_calls, restorer
from kernelctl import KernelFault, kernel, set_thread_count
from tests.fuzz.cases import HEADER, Build, Case, from_table, parameters_of, to_toml
from tests.fuzz.cpython import defined
from tests.fuzz.generator import generate
from tests.fuzz.inputs import make_arguments
from tests.fuzz.program import DIMENSIONS, ON_CPU

_LEAST_SECONDS, _ENOUGH_SECONDS = 20e-6, 200e-6
_MOST_ELEMENTS = 1_000_000
_SIDES = [round(20 * 1.5**step) for step in range(27)]
_GLANCE = Schedule(rounds=1, turn_seconds=0, pause_seconds=0)
_SHORT = Schedule(rounds=3, turn_seconds=0.002, pause_seconds=0)
_LONG = Schedule(rounds=8, turn_seconds=0.01, pause_seconds=0)


def seconds_of(kernels, case, inputs, schedule):
    """Each kernel's least CPU time, in their order, with every call on the same values."""
    arguments, _ = make_arguments(case, inputs, ordinary=True)
    values = list(arguments.values())
    originals = deepcopy(values)
    calls = {str(number): partial(each, **arguments) for number, each in enumerate(kernels)}
    calls["0"]()  # shows which arrays change
    restore = restorer(values, originals)
    return list(fastest_calls(calls, schedule, restore, time.thread_time).values())


def enlarged(scalar, case):
    """The case's last inputs at sizes that are large enough to time, or else why there are none."""
    arrays, _ = parameters_of(case.source)
    found = "too short to time"
    for side in _SIDES:
        # Unequal, so that no test of extents passes by chance.
        sizes = {name: side + number for number, name in enumerate(DIMENSIONS)}
        if any(prod(axis.size(sizes) for axis in x.axes) > _MOST_ELEMENTS for x in arrays):
            break
        inputs = case.inputs[-1]._replace(sizes=sizes, overlap=())
        try:
            (seconds,) = seconds_of([scalar], case, inputs, _GLANCE)
        except KernelFault:
            return "faults" if isinstance(found, str) else found
        if seconds >= _LEAST_SECONDS:
            found = inputs
        if seconds >= _ENOUGH_SECONDS:
            break
    return found


def try_case(name, case, ratio, enlarge):
    """Print the case if it is slower, and say what became of it."""
    with defined(HEADER + case.source) as namespace:
        kernels = kernel(namespace["fuzzed"]), kernel(lanes=1)(namespace["fuzzed"])
        inputs = enlarged(kernels[1], case) if enlarge else case.inputs[0]
        if isinstance(inputs, str):
            return inputs
        for schedule in (_SHORT, _LONG):
            default, scalar = seconds_of(kernels, case, inputs, schedule)
            if default < ratio * scalar:
                return "no slower"
    times = f"{1e6 * default:.0f} us, against {1e6 * scalar:.0f} us with lanes=1"
    print(f"# {name}: {default / scalar:.2f} times as long: {times}")
    print(to_toml(name, Case(case.source, (Build(),), (inputs,))), end="\n\n", flush=True)
    return "slower"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.speed", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--ratio", type=float, default=1.25, help="the least slowdown to report")
    parser.add_argument("--replay", type=Path, help="time the cases in an earlier run's output")
    options = parser.parse_args()
    if not ON_CPU:
        parser.error("it times the CPU alone; unset KERNELCTL_TARGET")
    if options.replay:
        tables = tomllib.loads(options.replay.read_text())
        cases = ((name, from_table(table)) for name, table in tables.items())
    else:
        seeds = range(options.seed, options.seed + options.count)
        cases = ((f"seed-{seed}", generate(seed)) for seed in seeds)
    set_thread_count(1)
    tally = Counter(try_case(*named, options.ratio, not options.replay) for named in cases)
    print("#", ", ".join(f"{outcome} {count}" for outcome, count in tally.most_common()))
    return int("slower" in tally)


if __name__ == "__main__":
    sys.exit(main())
