"""Runs cases, and reports each failure as a small kernel."""

import os
import textwrap

from tests.fuzz.cases import to_toml
from tests.fuzz.generator import generate
from tests.fuzz.program import ON_CPU
from tests.fuzz.shrinking import shrink

CI_SEEDS = range(240 if ON_CPU else 100)
# Verifying and looking for races add half to the time, so long runs do them on a share.
_CAREFUL_EVERY = 8


def try_case(worker, name, case, shrink_steps=0, careful=True):
    """None, or a report that is a table for regressions.toml."""
    found = worker.check(case, careful)
    if not found:
        return None
    failure, case = found

    def still_fails(candidate):
        nonlocal failure
        again = worker.check(candidate, careful=True, seconds=5)
        if again and again[0].kind == failure.kind:
            failure = again[0]
            return True
        return False

    if shrink_steps:
        # The verifier may see the same bug sooner.
        failure, _ = worker.check(case, careful=True) or found
        case = shrink(case, still_fails, shrink_steps)
    heading = textwrap.indent(f"{name}: {failure.kind}\n{failure.detail.rstrip()}", "# ", bool)
    return f"{heading}\n{to_toml(name, case)}"


def try_seed(worker, seed, shrink_steps=0, calls=False):
    careful = os.environ.get("KERNELCTL_VERIFY") == "1" or seed % _CAREFUL_EVERY == 0
    return try_case(worker, f"seed-{seed}", generate(seed, calls), shrink_steps, careful)
