"""The pass manager: runs a pipeline on a kernel, and on each function that inlining leaves.

Analyses read only the SSA form that `simplify` gives, so it runs after any pass that changed the
body, unless that pass is marked `tidy=False`. Bodies are immutable and compare by identity: a pass
that changes nothing costs no `simplify`, and the next pass shares its analyses through the Context.
An optimisation that raises is left out, with a warning, and the pipeline starts again.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

from kernelctl.errors import InternalError, KernelError
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.verdicts import loop_verdicts, users_remarks
from kernelctl.transforms.context import Context
from kernelctl.transforms.foreign import decide_calls_c
from kernelctl.transforms.simplify import simplify


class Pass(NamedTuple):
    """`run` returns the very body that it was given if it has nothing to change."""

    name: str
    run: Callable[[Body, Context], Body]
    tidy: bool = True  # simplify what it changed, since the next pass analyses the result
    optional: bool = True  # the code is right without it, only slower


_BUG_HINT = "results are unaffected, but this is a bug in kernelctl; please report it"


class _PassFailed(Exception):
    """Holds the pass's name, and has its error as the cause."""


def apply_passes(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None,
    passes: Sequence[Pass],
    forget: Callable[[], None] = lambda: None,
) -> Outcome:
    """Optimise a kernel, and each function that inlining leaves."""
    definition = decide_calls_c(definition, machine.architecture != "gpu")
    if not definition.functions:
        return _optimise(definition, machine, stop_after, passes, forget)
    from kernelctl.transforms import inlining  # most kernels have no function

    started = perf_counter()
    if machine.architecture == "gpu":
        inlining.refuse_recursion(definition)
        definition = inlining.inline_everywhere(definition)
    else:
        definition = inlining.inline_by_cost(definition)
    inlined = "inline", perf_counter() - started
    bodies = definition, *map(definition.of_function, definition.functions)
    kernel, *rest = parts = [_optimise(x, machine, stop_after, passes, forget) for x in bodies]
    pairs = zip(definition.functions, rest, strict=True)
    functions = tuple(function._replace(body=x.definition.body) for function, x in pairs)
    made = {x.name: x for part in parts for x in part.definition.functions[len(functions) :]}
    return kernel._replace(
        definition=replace(kernel.definition, functions=(*functions, *made.values())),
        remarks=tuple(dict.fromkeys(x for part in parts for x in part.remarks)),
        loops=tuple({x.span: x for part in parts for x in part.loops}.values()),
        checks=tuple(dict.fromkeys(x for part in parts for x in part.checks)),
        seconds=(inlined, *(x for part in parts for x in part.seconds)),
    )


def _optimise(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None,
    passes: Sequence[Pass],
    forget: Callable[[], None],
) -> Outcome:
    """Run the passes on one body. If a pass raises, start again without it, and warn.

    `forget` clears what the passes decided outside the Context. With KERNELCTL_VERIFY=1, the IR is
    checked after each pass, and no error is passed over.
    """
    assert stop_after in (None, *(step.name for step in passes))
    optional = {step.name for step in passes if step.optional}
    skipped: set[str] = set()
    warnings: list[str] = []
    while True:
        context = Context(definition, machine)
        for message in warnings:
            context.remark("warning", definition.span, message, _BUG_HINT)
        try:
            return _run(definition, context, stop_after, passes, skipped)
        except _PassFailed as failure:
            (name,), error = failure.args, failure.__cause__
        assert error is not None
        if _verifies() or skipped == optional:
            raise error
        # A pass that cannot be left out may have tripped over the work of one that can.
        skipped |= {name} if name in optional else optional
        without = "it" if name in optional else "any optimisation"
        cause = f"{type(error).__name__}: {error}"
        warnings.append(
            f"the pass {name!r} failed ({cause}), so this was compiled without {without}"
        )
        forget()


def _run(
    definition: KernelDefinition,
    context: Context,
    stop_after: str | None,
    passes: Sequence[Pass],
    skipped: set[str],
) -> Outcome:
    body = context.identify_loops(definition.body)
    seconds = []

    def module(body: Body) -> KernelDefinition:
        functions = (*definition.functions, *context.functions.values())
        return replace(definition, body=body, functions=functions)

    def verify(body: Body, stage: str) -> None:
        try:
            if _verifies():
                from kernelctl.ir import verifier

                verifier.verify(module(body))
        except InternalError as error:
            raise InternalError(f"after {stage}: {error}") from None

    verify(body, "the front end")
    for step in passes:
        started = perf_counter()
        try:
            result = body if step.name in skipped else step.run(body, context)
            if result is not body:
                verify(result, step.name)
            if step.tidy and result is not context.simplified:
                result = simplify(result, context)
                verify(result, f"simplifying after {step.name}")
        except (KernelError, MemoryError):
            raise
        except Exception as error:
            raise _PassFailed(step.name) from error
        body = result
        seconds.append((step.name, perf_counter() - started))
        if step.name == stop_after:
            break
    return Outcome(
        module(body),
        users_remarks(definition.body, context),
        loop_verdicts(definition.body, context),
        tuple(context.kept_checks),
        context.identical_pairs,
        tuple(seconds),
    )


def _verifies() -> bool:
    return os.environ.get("KERNELCTL_VERIFY") == "1"
