"""`compile --require`: the compiler's verdicts as assertions."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelctl.cli.failures import CheckFailed
from kernelctl.errors import ArgumentError, KernelError, suggest
from kernelctl.ir.remarks import LoopVerdict
from kernelctl.runtime.variant import Variant


class Requirement(NamedTuple):
    kind: str
    line: int | None = None


def parse_requirement(text: str) -> Requirement:
    if text in ("vectorized", "no-checks"):
        return Requirement(text)
    if match := re.fullmatch(r"vectorized:([0-9]{1,9})", text):
        return Requirement("vectorized", int(match[1]))
    raise ArgumentError(
        f"--require takes vectorized, vectorized:LINE or no-checks, not {text!r}",
        hint=suggest(text, ["vectorized", "no-checks"]),
    )


def unmet_requirements(
    built: Sequence[Variant], requirements: Sequence[Requirement], complete: bool
) -> list[KernelError]:
    """Unless `complete`, a line may belong to a kernel that did not compile."""
    errors: list[KernelError] = []
    for kind, line in dict.fromkeys(requirements):
        if line is not None:
            errors += _at_line(built, line, complete)
            continue
        for compiled in built:
            errors += _scalar_nests(compiled) if kind == "vectorized" else _kept_checks(compiled)
    return errors


def _no_lanes(compiled: Variant, loop: LoopVerdict) -> CheckFailed:
    cause = f": {loop.note.removeprefix('scalar: ')}" if loop.note else ""
    message = f"this loop of {compiled.name} is not vectorized{cause}"
    return CheckFailed(message, loop.span, loop.hint or None)


def _scalar_nests(compiled: Variant) -> Iterator[CheckFailed]:
    loops = compiled.metadata.loops
    parallel = [loop for loop in loops if loop.parallel]
    yield from (_no_lanes(compiled, loop) for loop in parallel if not loop.nest_has_lanes)
    # Otherwise turning the last prange into a range would satisfy the requirement.
    if loops and not parallel and all(loop.lanes == 1 for loop in loops):
        yield _no_lanes(compiled, loops[0])


def _at_line(built: Sequence[Variant], line: int, complete: bool) -> Iterator[KernelError]:
    loops = [
        (compiled, loop)
        for compiled in built
        for loop in compiled.metadata.loops
        if loop.span.file == compiled.debug_info.span.file
    ]
    chosen = [(compiled, loop) for compiled, loop in loops if loop.span.line == line]
    if complete and not chosen:
        lines = ", ".join(map(str, sorted({loop.span.line for _, loop in loops})))
        hint = f"loops start on these lines: {lines}" if lines else None
        yield ArgumentError(f"no loop starts on line {line}", hint=hint)
    yield from (_no_lanes(compiled, loop) for compiled, loop in chosen if not loop.nest_has_lanes)


def _kept_checks(compiled: Variant) -> Iterator[CheckFailed]:
    for span, array, reason in compiled.metadata.checks:
        yield CheckFailed(f"{compiled.name} keeps a bounds check on {array}: {reason}", span)
