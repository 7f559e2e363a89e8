"""The time of a cache miss, from source to loaded code, beside another version of kernelctl."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean

import harness
from harness import Target

from kernelctl.bench.repositories import find_repository

ROOT = Path(__file__).resolve().parents[1]
BUNDLED = {path.stem: path for path in sorted((ROOT / "kernels").glob("*.*"))}
_CALLS = 100

_ATTENTION = """
import numpy as np
from kernelctl import dims, f32, kernel

n, m, d = dims("n", "m", "d")

@kernel
def attention(q: f32[n, d], k: f32[m, d], v: f32[m, d]):
    scores = q @ k.T
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True) @ v
"""
# The lines around the calls, and how far in the calls are.
_PLACES = {
    "prange": ("for i in prange(n):\n    v = x[i]", "    ", "    x[i] = v"),
    "serial": ("v = x[0]\nfor i in range(n):", "    ", "    x[i] = v"),
    "straight": ("v = x[0]", "", "x[0] = v"),
}


def _many_sines(place: str, type: str) -> str:
    head, indent, foot = _PLACES[place]
    calls = [f"{indent}v = math.sin(v + {number}.5)" for number in range(_CALLS)]
    return "\n".join(["body = '''", head, *calls, foot, "'''", "[args]", f"x = '{type}[n]'", ""])


SOURCES = {
    "attention.py": _ATTENTION,
    **{f"sin_{x}_{type}.toml": _many_sines(x, type) for x in _PLACES for type in ("f32", "f64")},
}


class Worker:
    """A process that imports kernelctl from one tree, and has an empty cache."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def seconds(self, kernel: Path) -> float:
        assert self._process.stdin and self._process.stdout
        print(kernel, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"{kernel.name} did not compile")
        return float(answer)


@contextmanager
def worker(tree: Path, clock: str) -> Iterator[Worker]:
    words = [sys.executable, str(Path(__file__).with_name("compile_worker.py")), clock]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTHONPATH": str(tree), "KERNELCTL_CACHE_DIR": cache}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, env=environment, stdin=pipe, stdout=pipe, text=True
        ) as process:
            yield Worker(process)


def measure(
    trees: Mapping[str, Path], kernels: Mapping[str, Path], rounds: int, clock: str, is_warm: bool
) -> dict[str, dict[str, float]]:
    """The least seconds for each kernel and tree. The trees alternate."""
    best = {name: dict.fromkeys(trees, math.inf) for name in kernels}
    with ExitStack() as stack:
        lasting = {label: stack.enter_context(worker(x, clock)) for label, x in trees.items()}
        # This imports what the kernels need, and leaves its bytecode for the new processes.
        for process in lasting.values():
            for name in {"gelu", *(kernels.keys() & {"attention"})}:
                process.seconds(kernels.get(name, BUNDLED["gelu"]))
        for number in range(rounds):
            for name, path in kernels.items():
                for label in sorted(trees, reverse=number % 2 == 1):
                    if is_warm:
                        seconds = lasting[label].seconds(path)
                    else:
                        with worker(trees[label], clock) as new:
                            seconds = new.seconds(path)
                    best[name][label] = min(best[name][label], seconds)
    return best


def checkout(other: str, folder: Path) -> Path:
    """`other` is a checkout already, or a git revision to write into `folder`."""
    if Path(other, "kernelctl").is_dir():
        return Path(other).resolve()
    repository = find_repository(ROOT)
    commit = repository.commit(other)
    (tree := folder / "other").mkdir()
    repository.check_out(commit, repository.tree(commit).files, tree, folder / "index")
    return tree


def _show(title: str, times: Mapping[str, Mapping[str, float]]) -> None:
    table = harness.new_table(title, "ms", "Other, ms", "Sooner by")
    for name, seconds in times.items():
        ours, other = seconds["ours"], seconds["other"]
        table.add_row(name, f"{1e3 * ours:.0f}", f"{1e3 * other:.0f}", f"{other / ours:.2f}x")
    harness.show(table)


def _speed(times: Mapping[str, Mapping[str, float]]) -> float:
    return geometric_mean(seconds["other"] / seconds["ours"] for seconds in times.values())


def main() -> int:
    parts = ("warm", "first", "large")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", metavar="OTHER", help="a checkout of kernelctl, or a git revision")
    parser.add_argument("--only", choices=parts, action="append", help="run just these parts")
    parser.add_argument("--rounds", type=int, default=5, help="samples of each bundled kernel")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    clock = "thread_time" if options.cpu_time else "perf_counter"
    figures, targets = {}, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trees = {"ours": ROOT, "other": checkout(options.other, folder)}
        large = {Path(file).stem: folder / file for file in SOURCES}
        for path in large.values():
            path.write_text(SOURCES[path.name])
        for part in options.only or parts:
            kernels, rounds = (large, 1) if part == "large" else (BUNDLED, options.rounds)
            figures[part] = measure(trees, kernels, rounds, clock, is_warm=part != "first")
    if times := figures.get("warm"):
        _show("In a warm process", times)
        targets.append(Target("Bundled kernels, warm, speed over the other", _speed(times), 1.5))
    if times := figures.get("first"):
        _show("First in a process", times)
        targets.append(Target("Bundled kernels, first, speed over the other", _speed(times), 1))
    if times := figures.get("large"):
        _show("Large kernels", times)
        slowest = max(seconds["ours"] for name, seconds in times.items() if name != "attention")
        targets.append(Target(f"{_CALLS} calls of sin, seconds at worst", slowest, 2, True))
    return harness.conclude(targets, {"seconds": figures}, options.json)


if __name__ == "__main__":
    sys.exit(main())
