"""How often `bench --max-slowdown 10%` stops a kernel made 30% slower, and an unchanged one."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

import harness
from harness import Target

# Each step waits for the one before, so the time is in proportion to their number.
KERNEL = """
body = '''
for i in prange(n):
    v = x[i]
    for step in range({steps}):
        v = v * v * 0.25 + 0.5
    out[i] = v
'''
[args]
x = "f32[n]"
out = "f32[n]"
[example]
n = 65536
"""
STEPS = {"old": 200, "equal": 200, "slower": 260}
SHARES = {"slower": 38 / 40, "equal": 1 / 40}  # of the trials that must, and that may, fail


@contextmanager
def one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


LOADS = {"idle": nullcontext, "busy": one_core_busy}


def trial(folder: Path, name: str, seed: int) -> tuple[bool, dict]:
    """Whether the gate closed, in a process of its own as in CI, and the result."""
    words = ["bench", f"{name}.toml", "--against", "old.toml", "--max-slowdown", "10%", "--json"]
    finished = subprocess.run(
        [sys.executable, "-m", "kernelctl", *words, "--seed", str(seed)],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if finished.returncode not in (0, 1):
        raise RuntimeError(f"bench exited {finished.returncode}:\n{finished.stderr}")
    return finished.returncode == 1, json.loads(finished.stdout)["results"][0]


def experiment(folder: Path, name: str, trials: int) -> dict:
    outcomes = [trial(folder, name, seed) for seed in range(trials)]
    ratios = [result["ratio"] for _, result in outcomes]
    return {
        "failed": sum(failed for failed, _ in outcomes),
        "verdicts": dict(Counter(result["verdict"] for _, result in outcomes)),
        "ratios": [min(ratios), median(ratios), max(ratios)],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="of each of the four cases")
    parser.add_argument("--load", choices=LOADS, help="only this one")
    parser.add_argument("--kernel", choices=SHARES, help="only this one")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    table = harness.new_table("Case", "Failed", "Least, median and greatest ratio", "Verdicts")
    targets, figures = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for name, steps in STEPS.items():
            Path(folder, f"{name}.toml").write_text(KERNEL.format(steps=steps))
        for load in [options.load] if options.load else LOADS:
            for name in [options.kernel] if options.kernel else SHARES:
                case = f"{name.capitalize()} kernel, {load}"
                with LOADS[load]():
                    found = figures[case] = experiment(Path(folder), name, options.trials)
                print(case, found, file=sys.stderr)
                ratios = "  ".join(f"{ratio:.3f}" for ratio in found["ratios"])
                verdicts = ", ".join(f"{count} {word}" for word, count in found["verdicts"].items())
                table.add_row(case, f"{found['failed']} of {options.trials}", ratios, verdicts)
                limit = SHARES[name] * options.trials
                targets.append(Target(f"{case}: failures", found["failed"], limit, name == "equal"))
    harness.show(table)
    return harness.conclude(targets, {"trials": options.trials, "cases": figures}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
