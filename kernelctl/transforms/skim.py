"""Skim a serial loop whose iterations mostly do nothing, such as a search or an argmin.

The lanes test a block of iterations against the variables as they stand. If none would act, the
block is skipped; otherwise it runs as written, so ties, NaN and early exits keep their meaning.
"""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.reductions import IMPROVES, Recurrences, Step
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import FALSE, TRUE, add, apply, integer
from kernelctl.ir.nodes import Assign, Body, Expression, For, If, Let, Load, Schedule
from kernelctl.ir.types import BOOL, I64
from kernelctl.ir.walk import clone, contains, free_variables
from kernelctl.transforms.context import Context


class Skim(NamedTuple):
    probe: Body  # has no effect
    triggers: list[Expression]  # an iteration acts only if one of these holds


def find_skim(loop: For, values: Values) -> Skim | None:
    ends = (*values.range_of(loop.start), *values.range_of(loop.stop))
    if loop.parallel or contains(loop.body, For, nodes.While) or max(map(abs, ends)) > 1 << 61:
        return None
    probe: list[nodes.Statement] = []
    triggers: list[Expression] = []
    has_branched, recurrences = False, Recurrences(loop)
    for statement in loop.body:
        # Past a branch, a load may rely on an exit that it took to be in range.
        if isinstance(statement, Let) or (isinstance(statement, Load) and not has_branched):
            probe.append(statement)
        elif isinstance(statement, If) and not statement.otherwise:
            triggers.append(statement.condition)
            has_branched = True
        elif isinstance(statement, Assign) and (trigger := _changes(recurrences.step(statement))):
            triggers.append(trigger)
        else:
            return None
    needed = set(free_variables(tuple(Let(loop.variable, x, loop.span) for x in triggers)))
    for statement in reversed(probe[:]):
        if statement.variable in needed:  # type: ignore[union-attr]
            needed.update(free_variables((statement,)))
        else:
            probe.remove(statement)
    return Skim(tuple(probe), triggers) if contains(probe, Load) else None


def _changes(step: Step | None) -> Expression | None:
    """A condition without which an assignment leaves its variable as it was."""
    if step and step.operator in IMPROVES:
        return apply(IMPROVES[step.operator], step.operand, step.current)
    return step.condition if step else None


def probe_loop(loop: For, skim: Skim, first: Expression, hit: nodes.Variable, lanes: int) -> For:
    """Sets `hit` if one of `lanes` iterations from `first` on would act."""
    tests = (nodes.Reduce(hit, "or", trigger, loop.span) for trigger in skim.triggers)
    body = (*skim.probe, *tests)
    stop = add(first, integer(lanes))
    return replace(loop, start=first, stop=stop, body=body, schedule=Schedule(lanes=lanes))


def skimmed(loop: For, skim: Skim, lanes: int, context: Context) -> Body:
    names, span = context.names, loop.span
    first, hit = names.variable(I64, "first"), names.variable(BOOL, "hit", mutable=True)
    end = add(first, lanes)
    probe = clone((probe_loop(loop, skim, first, hit, lanes),), names)
    acting = replace(loop, start=first, stop=apply("min", end, loop.stop))
    block = (
        nodes.Declare(hit, TRUE, span),
        If(apply("less_equal", end, loop.stop), (Assign(hit, FALSE, span), *probe), (), span),
        If(hit, (acting,), (), span),
    )
    context.remark("unroll", span, "skips each block in which no iteration would act")
    return (For(first, loop.start, loop.stop, block, False, span, lanes, origin=loop.origin),)
