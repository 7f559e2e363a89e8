"""How a list of passes is run."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

from kernelctl.errors import InternalError
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.passes.context import Context
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.simplify import simplify
from kernelctl.passes.verdicts import loop_verdicts


class Pass(NamedTuple):
    """`run` returns the very body that it was given if it has nothing to change."""

    name: str
    run: Callable[[Body, Context], Body]
    tidy: bool = True  # simplify what it changed, since the next pass analyses the result


# Passes recurse a few frames for each level of nesting that the front end allows.
_RECURSION_LIMIT = 5000


def apply_passes(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None,
    passes: Sequence[Pass],
) -> Outcome:
    """Optimise a kernel. With KERNELCTL_VERIFY=1, check the IR after each pass."""
    assert stop_after in (None, *(step.name for step in passes))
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
