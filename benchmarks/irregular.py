"""Races ten irregular programs against Numba: the same source, on one thread, our checks on.

A first call is timed in a new process with an empty cache and NumPy loaded, from just before the
call. That leaves out `import numba` and the decorators, and counts whatever a compiler imports at
its first call, which for kernelctl is most of itself. The last column adds each one's `import`.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from types import FunctionType
from typing import Any

import numpy as np

PROGRAMS = Path(__file__).with_name("irregular_programs.py")
FIRST_CALL = "--first-call"


def load_programs() -> Any:
    """A new copy of the module, since Numba needs its helpers replaced."""
    spec = importlib.util.spec_from_file_location(f"programs_{len(sys.modules)}", PROGRAMS)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def prepare(compiler: str, name: str) -> Callable[[], Any]:
    """A call of one program, which is not compiled yet."""
    programs, library = load_programs(), importlib.import_module(compiler)
    decorate = library.njit if compiler == "numba" else library.kernel
    for helper, function in list(vars(programs).items()):
        is_compiled = isinstance(function, FunctionType) and helper[0] != "_"
        if is_compiled and (helper == name or compiler == "numba"):
            wrap = library.vectorize if helper in programs.UFUNCS else decorate
            is_own = function.__module__ == programs.__name__
            setattr(programs, helper, wrap(function) if is_own else function)
    return partial(getattr(programs, name), *programs.INPUTS[name](np.random.default_rng(1)))


def first_call_seconds(compiler: str, name: str) -> tuple[float, ...]:
    """Without the compiler's import, and with it."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "KERNELCTL_CACHE_DIR": cache}
        command = [sys.executable, __file__, FIRST_CALL, compiler, name]
        return tuple(map(float, subprocess.check_output(command, env=environment).split()))


def time_first_call(compiler: str, name: str) -> None:
    importing = seconds_of(partial(importlib.import_module, compiler))
    calling = seconds_of(prepare(compiler, name))
    print(calling, importing + calling)


def seconds_of(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main() -> int:
    import harness
    from harness import NUMBA, OURS, Result, Target

    everything = list(load_programs().INPUTS)
    options = harness.parse_options(__doc__, everything)
    headings = "ms", "Numba ms", "Over Numba", "First call s", "Numba s", "Sooner", "With import"
    table = harness.new_table("Program", *headings)
    runs, starts, wholes = columns = list[Result](), list[Result](), list[Result]()
    for name in options.names:
        calls = {compiler: prepare(compiler, name) for compiler in (OURS, NUMBA)}
        if not np.allclose(calls[OURS](), calls[NUMBA](), rtol=1e-9, atol=0):
            raise harness.WrongAnswer(f"{name}: {OURS} and Numba differ")
        runs.append(Result(name, harness.fastest_calls(calls, options.schedule)))
        repeats = range(1 if options.quick else 3)
        firsts = {x: min(first_call_seconds(x, name) for _ in repeats) for x in calls}
        for k, column in enumerate((starts, wholes)):
            column.append(Result(name, {x: seconds[k] for x, seconds in firsts.items()}))
        times = [f"{1e3 * runs[-1].seconds[x]:.2f}" for x in calls]
        waits = [f"{starts[-1].seconds[x]:.2f}" for x in calls]
        ratio, *ratios = (f"{column[-1].speed_over(NUMBA):.2f}x" for column in columns)
        table.add_row(name, *times, ratio, *waits, *ratios)
    speed, sooner, whole = (geometric_mean(x.speed_over(NUMBA) for x in part) for part in columns)
    table.add_row(
        "Geometric mean", "", "", f"{speed:.2f}x", "", "", f"{sooner:.2f}x", f"{whole:.2f}x"
    )
    harness.show(table)
    targets = [Target(f"{x.name} over Numba", x.speed_over(NUMBA), 0.85) for x in runs]
    if set(options.names) == set(everything):
        targets.append(Target("Geometric mean over Numba", speed, 1.2))
        targets.append(Target("First calls, times sooner than Numba's", sooner, 3))
    figures = {"results": [x._asdict() for x in runs], "first_calls": [x._asdict() for x in starts]}
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    os.environ["KERNELCTL_THREADS"] = "1"
    if sys.argv[1:2] == [FIRST_CALL]:
        time_first_call(*sys.argv[2:])
    else:
        from harness import fair_environment

        with fair_environment():
            sys.exit(main())
