"""The passes that every target starts with, and how any list of passes is run."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

from kernelctl.errors import ArgumentError, InternalError, suggest
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.passes.conflicts import refuse_conflicts
from kernelctl.passes.context import Context
from kernelctl.passes.contract import contract_temporaries
from kernelctl.passes.fuse import fuse_statements
from kernelctl.passes.identical import find_identical_pairs
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.prove import prove
from kernelctl.passes.report_allocations import report_allocations
from kernelctl.passes.restructure import restructure
from kernelctl.passes.scalarise import scalarise_small_arrays
from kernelctl.passes.simplify import simplify
from kernelctl.passes.unroll import unroll_short_loops
from kernelctl.passes.verdicts import loop_verdicts


class Pass(NamedTuple):
    """`run` returns the very body that it was given if it has nothing to change."""

    name: str
    run: Callable[[Body, Context], Body]
    tidy: bool = True  # simplify what it changed, since the next pass analyses the result


# What helps on any target. These keep every `prange` as the source wrote it.
COMMON_PASSES = (
    Pass("restructure", restructure, tidy=False),
    Pass("simplify", simplify, tidy=False),
    # Arguments that may be one array are found next, and have to suit the fused loops.
    Pass("fuse", fuse_statements),
    # These two judge the loops as written, before any is unrolled.
    Pass("conflicts", refuse_conflicts),
    Pass("identical", find_identical_pairs),
    Pass("contract", contract_temporaries),
    # Constant indices let the prover, and then scalarise, see each element.
    Pass("unroll", unroll_short_loops),
    Pass("prove", prove),
    Pass("scalarise", scalarise_small_arrays),
    Pass("report-allocations", report_allocations, tidy=False),
)

# Passes recurse a few frames for each level of nesting that the front end allows.
_RECURSION_LIMIT = 5000


def apply_passes(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None,
    passes: Sequence[Pass],
) -> Outcome:
    """Optimise a kernel. With KERNELCTL_VERIFY=1, check the IR after each pass."""
    known = [step.name for step in passes]
    if stop_after is not None and stop_after not in known:
        hint = suggest(stop_after, known) or f"the passes are {', '.join(known)}"
        raise ArgumentError(f"there is no pass called {stop_after!r}", hint=hint)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    context = Context(definition, machine)
    body = tidied = definition.body
    seconds = []
    _verify(definition, body, "the front end")
    for step in passes:
        started = perf_counter()
        result = step.run(body, context)
        if result is not body:
            _verify(definition, result, step.name)
        if step.run is simplify:
            tidied = result
        elif step.tidy and result is not tidied:
            result = tidied = simplify(result, context)
            _verify(definition, result, f"simplifying after {step.name}")
        body = result
        seconds.append((step.name, perf_counter() - started))
        if step.name == stop_after:
            break
    return Outcome(
        replace(definition, body=body),
        tuple(context.remarks),
        loop_verdicts(definition.body, context),
        tuple(context.kept_checks),
        context.identical_pairs,
        tuple(seconds),
    )


def _verify(definition: KernelDefinition, body: Body, stage: str) -> None:
    if os.environ.get("KERNELCTL_VERIFY") == "1":
        from kernelctl.ir.verifier import verify

        try:
            verify(replace(definition, body=body))
        except InternalError as error:
            raise InternalError(f"after {stage}: {error}") from None
