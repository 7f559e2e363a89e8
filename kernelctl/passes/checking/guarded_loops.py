"""The pranges whose conflicts the compiler takes care of, on every target."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.build import add, apply
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body, For, Let, Statement
from kernelctl.ir.walk import names_for, transform, walk
from kernelctl.passes.cpu.pipeline import run_passes


class GuardedLoops(NamedTuple):
    split: frozenset[Span]  # run in parts around one iteration, so no part has a conflict
    ordered: frozenset[Span]  # always run in order


def guarded_loops(definition: KernelDefinition, machine: Machine) -> GuardedLoops:
    """A helper's loop counts only if it fares the same at every call."""
    pranges = {x.span for x in walk(definition.code) if isinstance(x, For) and x.parallel}
    body = run_passes(definition, machine, "guard-conflicts").definition.code
    loops = [x for x in walk(body) if isinstance(x, For) and x.span in pranges]
    parts = {
        inner
        for loop in loops
        if loop.schedule.strips
        for inner in walk((loop,))
        if isinstance(inner, For) and inner.origin == loop.origin
    }
    split = {x.span for x in parts} - {x.span for x in loops if x not in parts}
    ordered = {x.span for x in loops} - {x.span for x in loops if x.parallel}
    return GuardedLoops(frozenset(split), frozenset(ordered))


def backwards(definition: KernelDefinition, loops: Collection[Span]) -> KernelDefinition:
    """With the iterations of those loops in the opposite order."""
    names = names_for(
        definition.code, (x for each in definition.functions for x in each.parameters)
    )

    def change(loop: Statement) -> Body | None:
        if not (isinstance(loop, For) and loop.span in loops):
            return None
        counter = names.variable(loop.variable.type)
        mirrored = apply("subtract", add(loop.stop, -1), apply("subtract", counter, loop.start))
        body = Let(loop.variable, mirrored, loop.span), *loop.body
        return (replace(loop, variable=counter, body=body),)

    return definition.rewritten(lambda body: transform(body, change))
