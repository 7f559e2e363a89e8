"""Start-up, call overhead, compile time and growth with size, each as a ratio from one run."""

import importlib
import math
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import harness
import numpy as np
from harness import NUMBA, OURS, Schedule, Target
from race import WORKLOADS

import kernelctl

_CALLS_PER_SAMPLE = 2000
# Only a kernel that the process has not seen is really compiled, so each gets a name of its own.
_SERIAL_NUMBERS = count()


def new_process(schedule: Schedule) -> list[Target]:
    """`kernelctl run saxpy n=8` over importing the libraries that any such tool needs."""
    run = [sys.executable, "-m", "kernelctl", "run", "saxpy", "n=8"]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "floor": lambda: [sys.executable, "-c", "import numpy, llvmlite.binding"],
            "cached": lambda: run,
            "uncached": lambda: [*run, "--cache-dir", tempfile.mkdtemp(dir=folder)],
        }
        calls = {label: partial(_run_quietly, words) for label, words in commands.items()}
        seconds = harness.fastest_calls(calls, schedule._replace(turn_seconds=0))
    _note("new process", seconds)
    return [
        Target(
            f"New process, {label}, over the imports",
            seconds[label] / seconds["floor"],
            limit,
            True,
        )
        for label, limit in (("cached", 2.2), ("uncached", 3.2))
    ]


def _run_quietly(words: Callable[[], list[str]]) -> None:
    subprocess.run(words(), check=True, capture_output=True)


def small_call(schedule: Schedule) -> list[Target]:
    kernel = kernelctl.load("saxpy")
    a, x, y = arguments = harness.example_arguments(kernel, n=8)
    functions = {OURS: kernel, NUMBA: _numba_peers().saxpy}
    once = {label: partial(function, *arguments) for label, function in functions.items()}
    harness.check_answers("saxpy", once, arguments, harness.Tolerance())

    def repeat(function: Any, a: float) -> None:
        for _ in range(_CALLS_PER_SAMPLE):
            function(a, x, y)

    calls = {label: partial(repeat, function, float(a)) for label, function in functions.items()}
    totals = harness.fastest_calls(calls, schedule)
    _note("a call on 8 elements", {label: t / _CALLS_PER_SAMPLE for label, t in totals.items()})
    return [Target("A call on 8 elements, speed over Numba", totals[NUMBA] / totals[OURS], 7)]


Packed = namedtuple("Packed", "x y out a b")


@dataclass
class Fields:
    x: np.ndarray
    y: np.ndarray
    out: np.ndarray
    a: float
    b: float


def _flat(x, y, out, a, b):
    for i in range(len(out)):
        out[i] = a * x[i] + b * y[i]


def _packed(p):
    _flat(p.x, p.y, p.out, p.a, p.b)


def tuple_call(schedule: Schedule) -> list[Target]:
    p = Packed(np.ones(8), np.ones(8), np.zeros(8), 2.0, 3.0)

    def repeat(function: Any, arguments: tuple[Any, ...]) -> None:
        for _ in range(_CALLS_PER_SAMPLE):
            function(*arguments)

    calls = {
        "flat": partial(repeat, kernelctl.kernel(_flat), tuple(p)),
        "named tuple": partial(repeat, kernelctl.kernel(_packed), (p,)),
        "dataclass": partial(repeat, kernelctl.kernel(_packed), (Fields(*p),)),
    }
    totals = harness.fastest_calls(calls, schedule)
    _note("a call with five leaves", {label: t / _CALLS_PER_SAMPLE for label, t in totals.items()})
    ratio = totals["named tuple"] / totals["flat"]
    return [Target("A call with a named tuple, over the flat call", ratio, 2, True)]


def compile_time(schedule: Schedule) -> list[Target]:
    """Both compilers are warm, and neither has the kernel in a cache."""
    _our_compile_seconds(kernelctl.load("dot"))
    _numba_compile_seconds("dot")
    targets = []
    for name in WORKLOADS:
        kernel = kernelctl.load(name)
        seconds = {OURS: math.inf, NUMBA: math.inf}
        for _ in range(max(1, schedule.rounds // 4)):
            seconds[OURS] = min(seconds[OURS], _our_compile_seconds(kernel))
            seconds[NUMBA] = min(seconds[NUMBA], _numba_compile_seconds(name))
        _note(f"compiling {name}", seconds)
        speed = seconds[NUMBA] / seconds[OURS]
        targets.append(Target(f"Compiling {name}, speed over Numba", speed, 3))
    return targets


def _our_compile_seconds(kernel: kernelctl.Kernel) -> float:
    unseen = kernel.with_settings(name=f"kernel_{next(_SERIAL_NUMBERS)}")
    return _seconds(partial(unseen.compile, target="cpu"))


def _numba_compile_seconds(name: str) -> float:
    import numba

    arguments = harness.example_arguments(kernelctl.load(name))
    peer = getattr(_numba_peers(), name)
    if name == "histogram":  # a Python wrapper, which adds the thread count
        peer, arguments = _numba_peers()._histogram, [*arguments, 1]
    unseen = numba.jit(**peer.targetoptions)(peer.py_func)
    return _seconds(partial(unseen.compile, tuple(map(numba.typeof, arguments))))


def more_elements(schedule: Schedule) -> list[Target]:
    """The smaller size already has 128 MiB of data, so both run from memory."""
    targets = []
    for name in ("saxpy", "gelu"):
        kernel = kernelctl.load(name)
        calls = {
            label: partial(kernel, *harness.example_arguments(kernel, n=size))
            for label, size in (("small", 1 << 24), ("large", 10 << 24))
        }
        seconds = harness.fastest_calls(calls, schedule)
        _note(f"tenfold elements of {name}", seconds)
        growth = seconds["large"] / seconds["small"]
        targets.append(Target(f"Ten times the elements of {name}, run time", growth, 12, True))
    return targets


def more_statements(schedule: Schedule) -> list[Target]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for statements in (40, 400):
            path = Path(folder, f"long_{statements}.toml")
            path.write_text(_long_kernel(statements))
            seconds[f"{statements} statements"] = min(
                _our_compile_seconds(kernelctl.load(str(path))) for _ in range(schedule.rounds // 2)
            )
    _note("compiling", seconds)
    short, long = seconds.values()
    return [Target("Ten times the statements, compile time", long / short, 12, True)]


def _long_kernel(statements: int) -> str:
    """Arithmetic, branches and loads, each of which the result depends on."""
    forms = (
        "v = v * {0}.5 + w",
        "w = abs(w - v) / (1.0 + v * v)",
        "if v > {0}.25: v = w - x[i + {1}]",
        "w = min(w, v + {0}.0) + x[i + {1}]",
    )
    lines = [forms[number % 4].format(number, number % 7) for number in range(statements)]
    body = "\n    ".join(["for i in prange(n):", "v = w = x[i]", *lines, "out[i] = v + w"])
    return f"body = '''\n{body}\n'''\n[args]\nx = 'f32[n + 7]'\nout = 'f32[n]'\n"


def _numba_peers() -> Any:
    return importlib.import_module("peers.numba_peers")


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _note(what: str, seconds: dict[str, float]) -> None:
    times = "  ".join(f"{label} {1e3 * value:.4g}" for label, value in seconds.items())
    print(f"{what}, ms:  {times}", file=sys.stderr)
    TIMES[what] = seconds


TIMES: dict[str, dict[str, float]] = {}
MEASURES = {
    "process": new_process,
    "call": small_call,
    "tuple": tuple_call,
    "compile": compile_time,
    "elements": more_elements,
    "statements": more_statements,
}


def main() -> int:
    options = harness.parse_options(__doc__, list(MEASURES))
    targets = [target for name in options.names for target in MEASURES[name](options.schedule)]
    return harness.conclude(targets, {"seconds": TIMES}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
