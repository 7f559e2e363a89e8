"""Runs seeds, and reports each failure as a small kernel."""

from tests.fuzz.generator import generate
from tests.fuzz.program import HEADER
from tests.fuzz.shrinking import shrink


def describe(seed, failure, case):
    inputs = case.inputs[0]
    facts = {"settings": case.settings[0], **inputs._asdict()}
    return "\n".join(
        [
            f"seed {seed}: {failure.kind}",
            failure.detail.rstrip(),
            ", ".join(f"{key}: {value}" for key, value in facts.items() if value),
            case.source.removeprefix(HEADER).strip(),
            f"again: python -m tests.fuzz --seed {seed} --count 1",
        ]
    )


def try_seed(worker, seed, shrink_seconds):
    """None, or a report."""
    # Looking for races keeps the generator honest, but it is slow.
    found = worker.check(generate(seed), find_races=seed % 8 == 0)
    if not found:
        return None
    failure, case = found

    def still_fails(candidate):
        nonlocal failure
        again = worker.check(candidate, find_races=True, patience=20)
        if again and again[0].kind == failure.kind:
            failure = again[0]
            return True
        return False

    if shrink_seconds:
        case = shrink(case, still_fails, shrink_seconds)
    return describe(seed, failure, case)
