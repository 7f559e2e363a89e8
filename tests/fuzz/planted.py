"""Measures the fuzzer's power: python -m tests.fuzz.planted

Each bug goes into a temporary copy of the compiler, which then meets the CI-sized run's random
kernels. The regression kernels take no part.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.fuzz.campaign import CI_SEEDS

ROOT = Path(__file__).parents[2]
MOST_MISSED = 1


class Bug(NamedTuple):
    """Replaces the one `old` in a file of kernelctl."""

    file: str
    old: str
    new: str


BUGS = {
    "the prover reads <= as <": Bug(
        "analysis/facts.py",
        'strict = operator in ("less", "greater")',
        'strict = operator != "greater_equal"',
    ),
    "a hoisted check allows one past the end": Bug(
        "passes/common/hoist_checks.py",
        "needs.append(extent - form - 1)",
        "needs.append(extent - form)",
    ),
    "loads ignore their mask": Bug(
        "transforms/widen_statements.py",
        "Lanes(total, mask)",
        "Lanes(total, None if isinstance(access, nodes.Load) else mask)",
    ),
    "uniform work runs though no lane is on": Bug(
        "transforms/widen_statements.py", "if acts and self.variance", "if False and self.variance"
    ),
    "lanes that broke out rejoin the loop": Bug(
        "transforms/widen_statements.py", "mask = self._without_leavers(loop.body, mask)", "pass"
    ),
    "a dependence between neighbours is missed": Bug(
        "analysis/dependence.py", "_distance(*x) == 0 or", "_distance(*x) in (0, 1, -1) or"
    ),
    "narrowing forgets the range of the result": Bug(
        "passes/cpu/narrow.py", "[*numbers, variable] if counts else numbers", "numbers"
    ),
    "a packed panel assumes that its loop starts at 0": Bug(
        "transforms/packing.py", "subtract(depth.variable, depth.start)", "depth.variable"
    ),
    "private copies start at 0 whatever the operator": Bug(
        "transforms/privatise.py", "identity(self.update.operator,", 'identity("add",'
    ),
    "strided stores merge though a field is missing": Bug(
        "passes/cpu/shuffle_strides.py", "if is_whole and", "if stride and len(members) > 1 and"
    ),
}


def planted(bug):
    text = (ROOT / "kernelctl" / bug.file).read_text()
    if text.count(bug.old) != 1:
        sys.exit(f"{bug.file} has {text.count(bug.old)} of {bug.old!r}; update BUGS in {__file__}")
    return text.replace(bug.old, bug.new)


def first_failure(bug=None):
    """The heading of the first report, or None."""
    with tempfile.TemporaryDirectory() as folder:
        for part in "kernelctl", "tests":
            shutil.copytree(ROOT / part, Path(folder, part))
        if bug:
            Path(folder, "kernelctl", bug.file).write_text(planted(bug))
        seeds = f"--seed={CI_SEEDS.start}", f"--count={len(CI_SEEDS)}"
        run = subprocess.run(
            [sys.executable, "-m", "tests.fuzz", *seeds, "--shrink=0", "--stop-after=1"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder, "KERNELCTL_VERIFY": "1"},
            capture_output=True,
            text=True,
        )
    heading = run.stdout.partition("\n")[0].removeprefix("# ")
    # A bug that no longer fits the code around it would be caught for the wrong reason.
    misfits = ("NameError", "AttributeError", "TypeError", "SyntaxError", "UnboundLocalError")
    if run.returncode and (not heading.startswith("seed") or any(x in heading for x in misfits)):
        sys.exit(f"the run itself broke:\n{run.stdout}{run.stderr}")
    return heading if run.returncode else None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.planted", description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="plant only bugs with these words")
    words = parser.parse_args().words
    chosen = {name: bug for name, bug in BUGS.items() if words in name}
    if not chosen:
        parser.error(f"no bug's name has {words!r}")
    for bug in chosen.values():
        planted(bug)
    if not words and (failure := first_failure()):
        sys.exit(f"the compiler fails with no bug planted: {failure}")
    missed = 0
    for name, bug in chosen.items():
        failure = first_failure(bug)
        missed += not failure
        print(f"{name:52}{failure or 'MISSED'}", flush=True)
    print(f"caught {len(chosen) - missed} of {len(chosen)}")
    return int(missed > (0 if words else MOST_MISSED))


if __name__ == "__main__":
    sys.exit(main())
