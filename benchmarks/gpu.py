"""Races the bundled kernels on an NVIDIA GPU, checks on and untuned, against PyTorch, cuBLAS and
CUDA C, and their first calls against Triton's."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import harness
import torch
from gpu_workloads import WORKLOADS
from harness import OURS, Target, WrongAnswer

import kernelctl
from kernelctl.runtime.binding import bind
from kernelctl.runtime.dispatch import select_variant

FIRST_CALL = "first_call"
FIRST_STEPS = ("Import and definitions", "First call", "First call of the next kernel")
PREPARED, VULKAN = "prepared", "vulkan"
ROUNDS = 5
TURN_SECONDS = 0.02
TOLERANCE = 1e-4  # of the largest expected magnitude

# Makes a call that many times, and gives the seconds that they took.
Run = Callable[[int], float]


def timed_by_events(call: Callable[[], Any]) -> Run:
    """Calls in a row, so whatever Python does between launches counts if the GPU waits for it."""

    def run(repeats: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()
        start.record()
        for _ in range(repeats):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    return run


def prepared(kernel: kernelctl.Kernel, arguments: list[Any], target: str) -> Run:
    """As `kernelctl bench` times it: with the arguments bound, and copied to the device, once."""
    call = bind(kernel, arguments, {})
    ready = select_variant(kernel, call, target).prepare(call)
    return lambda repeats: ready.run(repeats) / 1e9


def median_seconds(runs: Mapping[str, Run]) -> dict[str, float]:
    """Every round starts with a different contestant."""
    repeats = {label: max(1, round(TURN_SECONDS / run(1))) for label, run in runs.items()}
    labels, turns = list(runs), {label: [] for label in runs}
    for number in range(ROUNDS):
        first = number % len(labels)
        for label in labels[first:] + labels[:first]:
            turns[label].append(runs[label](repeats[label]) / repeats[label])
    return {label: median(seconds) for label, seconds in turns.items()}


def require_same(label: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
    allowed = TOLERANCE * expected.abs().max() if expected.is_floating_point() else 0
    if wrong := int((~((actual - expected).abs() <= allowed)).sum()):
        raise WrongAnswer(f"{label} differs from the first peer in {wrong:,} elements")


def race_workload(name: str, vulkan: str | None) -> dict[str, Any]:
    workload, kernel = WORKLOADS[name], kernelctl.load(name)
    arguments = workload.arguments()
    peers = workload.peers(*arguments)
    calls = {**peers, OURS: partial(kernel, *arguments)}
    # Each kernel returns a number or writes its last argument.
    output, original = arguments[-1], arguments[-1].clone()

    def answer(call: Callable[[], Any]) -> torch.Tensor:
        output.copy_(original)
        returned = call()
        return torch.as_tensor(output if returned is None else returned, device="cuda").clone()

    expected = answer(next(iter(peers.values())))
    for label, call in calls.items():
        require_same(label, answer(call), expected)
    runs = {label: timed_by_events(call) for label, call in calls.items()}
    runs[PREPARED] = prepared(kernel, arguments, "cuda")
    if vulkan:
        output.copy_(original)
        on_host = [x.cpu().numpy() if isinstance(x, torch.Tensor) else x for x in arguments]
        returned = kernel.compile(target=vulkan)(*on_host)
        found = torch.as_tensor(on_host[-1] if returned is None else returned, device="cuda")
        require_same(vulkan, found, expected)
        runs[VULKAN] = prepared(kernel, on_host, vulkan)
    seconds = median_seconds(runs)
    fastest = min(peers, key=seconds.__getitem__)
    compiled = kernel.compile(*arguments)
    return {
        "name": name,
        "size": workload.size,
        "seconds": seconds,
        "fastest_peer": fastest,
        "over_peer": seconds[fastest] / seconds[OURS],
        "checks_kept": len(compiled.metadata.checks),
        "resources": dict(compiled.metadata.resources),
    }


def first_calls(label: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        empty = dict.fromkeys(("KERNELCTL_CACHE_DIR", "TRITON_CACHE_DIR"), folder)
        command = [sys.executable, Path(__file__).with_name("gpu_first_call.py"), label]
        environment = {**os.environ, **empty, "CUDA_CACHE_DISABLE": "1"}
        return json.loads(subprocess.check_output(command, env=environment))


def results_table(rows: list[dict[str, Any]], vulkan: str | None) -> Any:
    extra = ("Vulkan ms", "Of CUDA") if vulkan else ()
    table = harness.new_table(
        "Workload", "Size", "Call ms", "Bench ms", "Fastest peer", "Its ms", "Over it", *extra
    )
    for row in rows:
        seconds, peer = row["seconds"], row["fastest_peer"]
        ms = {label: f"{1e3 * value:.3f}" for label, value in seconds.items()}
        share = (ms[VULKAN], f"{seconds[PREPARED] / seconds[VULKAN]:.2f}x") if vulkan else ()
        ratio = f"{row['over_peer']:.2f}x"
        table.add_row(
            row["name"], row["size"], ms[OURS], ms[PREPARED], peer, ms[peer], ratio, *share
        )
    return table


def parse_options() -> argparse.Namespace:
    names = [*WORKLOADS, FIRST_CALL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument(
        "--vulkan", nargs="?", const="vulkan", metavar="TARGET", help="also time a Vulkan target"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in names]:
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(names)}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no NVIDIA GPU")
    options.names = options.names or names
    return options


def main() -> int:
    options = parse_options()
    torch.manual_seed(0)
    rows, targets, first = [], [], {}
    for name in (name for name in options.names if name in WORKLOADS):
        try:
            rows.append(race_workload(name, options.vulkan))
            speed, outcome = rows[-1]["over_peer"], rows[-1]["seconds"]
        except (WrongAnswer, kernelctl.KernelError) as error:
            speed, outcome = 0.0, f"FAILED: {error}"
        print(f"{name}: {outcome}", file=sys.stderr)
        targets.append(Target(f"{name} over its fastest peer", speed, WORKLOADS[name].wanted))
    if options.vulkan and rows:
        shares = [row["seconds"][PREPARED] / row["seconds"][VULKAN] for row in rows]
        targets.append(Target("Vulkan over CUDA, geometric mean", geometric_mean(shares), 0.8))
    notes = [
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; medians of {ROUNDS} turns"
    ]
    if FIRST_CALL in options.names:
        first = {label: first_calls(label) for label in (OURS, "Triton")}
        for step, ours, theirs in zip(FIRST_STEPS, *first.values(), strict=True):
            notes.append(f"{step}: {1e3 * ours:.0f} ms, and {1e3 * theirs:.0f} ms in Triton")
        sooner = first["Triton"][1] / first[OURS][1]
        targets.append(Target("first call sooner than Triton", sooner, 10))
    harness.show("\n".join(notes), results_table(rows, options.vulkan))
    figures = {"gpu": torch.cuda.get_device_name(), "results": rows, "first_call_seconds": first}
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # an empty one holds no tuning
        os.environ.update(KERNELCTL_CACHE_DIR=cache, KERNELCTL_TARGET="cuda")
        sys.exit(main())
