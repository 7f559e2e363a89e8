"""What the races share: a clean environment, checked answers, alternated timing and the table."""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

import kernelctl
from kernelctl.inputs import Request, plan_inputs

BUILD = Path(__file__).parent / "build"
OURS = "kernelctl"
NUMBA = "numba"

# These make OpenBLAS pick slower code than it would choose for this CPU.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# OpenBLAS's idle threads spin for far longer than those of the other pools.
_EXTRA_PAUSE_SECONDS = {"openblas": 0.12}


class Schedule(NamedTuple):
    """Each contestant has one turn a round, after a pause that lets other pools fall asleep."""

    rounds: int
    turn_seconds: float
    pause_seconds: float


FULL = Schedule(rounds=8, turn_seconds=0.1, pause_seconds=0.05)
QUICK = Schedule(rounds=4, turn_seconds=0.06, pause_seconds=0.03)


class Tolerance(NamedTuple):
    """`relative` is to the largest expected magnitude; `outliers` is a share of the elements."""

    relative: float = 1e-4
    outliers: float = 0.0


class Result(NamedTuple):
    name: str
    seconds: dict[str, float]  # each contestant's fastest call

    @property
    def fastest_peer(self) -> str:
        return min((label for label in self.seconds if label != OURS), key=self.seconds.__getitem__)

    def speed_over(self, label: str) -> float:
        return self.seconds[label] / self.seconds[OURS]


class Target(NamedTuple):
    description: str
    measured: float
    limit: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.measured <= self.limit if self.at_most else self.measured >= self.limit


class WrongAnswer(Exception):
    """Two contestants disagree, so their times would mean nothing."""


def parse_options(
    description: str | None, names: Sequence[str], switches: Mapping[str, str] | None = None
) -> argparse.Namespace:
    """`switches` are a benchmark's own flags, each with its help."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="take fewer samples")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    for flag, purpose in (switches or {}).items():
        parser.add_argument(flag, action="store_true", help=purpose)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in names]:
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(names)}")
    options.names = options.names or list(names)
    options.schedule = QUICK if options.quick else FULL
    return options


@contextmanager
def fair_environment() -> Iterator[None]:
    """Peers at their best, and kernelctl on the CPU with an empty cache and so no tuning."""
    if any(name in os.environ for name in _HANDICAPS):
        # OpenBLAS read them when NumPy was imported, so only a new process is rid of them.
        kept = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
        os.execve(sys.executable, sys.orig_argv, kept)
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            NUMBA_CACHE_DIR=str(BUILD / "numba"), KERNELCTL_CACHE_DIR=cache, KERNELCTL_TARGET="cpu"
        )
        yield


def example_arguments(kernel: kernelctl.Kernel, **sizes: int) -> list[Any]:
    """The kernel's example, in call order, with NumPy scalars as the C peers need them."""
    return list(plan_inputs(kernel, Request(sizes)).build().args)


def race(
    name: str,
    calls: Mapping[str, Callable[[], Any]],
    arguments: Sequence[Any],
    tolerance: Tolerance,
    schedule: Schedule,
) -> Result:
    """All `calls` work on the same `arguments`, so none has better-placed memory than another."""
    check_answers(name, calls, arguments, tolerance)
    result = Result(name, fastest_calls(calls, schedule))
    times = "  ".join(f"{label} {1e3 * seconds:.3f}" for label, seconds in result.seconds.items())
    print(f"{name}, ms:  {times}", file=sys.stderr)
    return result


def check_answers(
    name: str,
    calls: Mapping[str, Callable[[], Any]],
    arguments: Sequence[Any],
    tolerance: Tolerance,
    oracle: str = NUMBA,
) -> None:
    """Compare every array and the return value with `oracle`'s, each time from the same start."""
    arrays = [value for value in arguments if isinstance(value, np.ndarray)]
    originals = [array.copy() for array in arrays]

    def answer(label: str) -> list[np.ndarray]:
        for array, original in zip(arrays, originals, strict=True):
            array[...] = original
        returned = calls[label]()
        return [*arrays, np.asarray(returned if np.isscalar(returned) else 0)]

    expected = [array.copy() for array in answer(oracle)]
    for label in (label for label in calls if label != oracle):
        for actual, wanted in zip(answer(label), expected, strict=True):
            if (share := _share_wrong(actual, wanted, tolerance.relative)) > tolerance.outliers:
                pair = f"{label} and {oracle}"
                raise WrongAnswer(f"{name}: {pair} differ in {share:.4%} of an output")


def _share_wrong(actual: np.ndarray, expected: np.ndarray, relative: float) -> float:
    if expected.dtype.kind != "f":
        return float(np.mean(actual != expected))
    return float(np.mean(~(np.abs(actual - expected) <= relative * np.abs(expected).max())))


def restorer(arguments: Sequence[Any], originals: Sequence[Any]) -> Callable[[], None]:
    """Puts back the arrays that a call has changed, so that every call does the same work."""
    pairs = [pair for pair in zip(arguments, originals, strict=True) if not np.array_equal(*pair)]

    def restore() -> None:
        for array, original in pairs:
            array[...] = original

    return restore


def fastest_calls(
    calls: Mapping[str, Callable[[], Any]],
    schedule: Schedule,
    prepare: Callable[[], Any] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The least time that each call took. Every round starts with a different contestant.

    `prepare` runs before each call, and is not timed.
    """
    labels = list(calls)
    best = dict.fromkeys(labels, math.inf)
    time.sleep(max(_EXTRA_PAUSE_SECONDS.get(label, 0) for label in labels))
    for number in range(schedule.rounds):
        first = number % len(labels)
        for label in labels[first:] + labels[:first]:
            time.sleep(schedule.pause_seconds)
            fastest = _fastest_in_turn(calls[label], schedule.turn_seconds, prepare, clock)
            best[label] = min(best[label], fastest)
            time.sleep(_EXTRA_PAUSE_SECONDS.get(label, 0))
    return best


def _fastest_in_turn(
    call: Callable[[], Any], seconds: float, prepare: Callable[[], Any], clock: Callable[[], float]
) -> float:
    best, count = math.inf, 0
    deadline = clock() + seconds
    # The first call of a turn wakes its threads, so there is always a second.
    while clock() < deadline or count < 2:
        prepare()
        start = clock()
        call()
        best = min(best, clock() - start)
        count += 1
    return best


def new_table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", no_wrap=True)
    return table


def show(*parts: Any) -> None:
    console = Console(markup=False, highlight=False, width=120)
    for part in parts:
        console.print(part)
        console.print()


def conclude(targets: Sequence[Target], figures: Mapping[str, Any], path: Path | None) -> int:
    """Show the targets, write the figures if asked, and give the exit code: 1 after a miss."""
    table = new_table("Target", "Measured", "Wanted", "")
    for target in targets:
        wanted = f"{'at most' if target.at_most else 'at least'} {target.limit:g}"
        outcome = "met" if target.met else "MISSED"
        table.add_row(target.description, f"{target.measured:.3g}", wanted, outcome)
    show(table)
    if path:
        listed = [{**target._asdict(), "met": target.met} for target in targets]
        path.write_text(json.dumps({"format": 1, **figures, "targets": listed}, indent=2) + "\n")
    return 0 if all(target.met for target in targets) else 1
