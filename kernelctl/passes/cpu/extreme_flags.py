"""Break the dependence of a flag on a running minimum or maximum, so that both become reductions.

    found = found or x > best      =>    found = found or x > first_best
    best = max(best, x)                  best = max(best, x)

`first_best` is the value before the loop, which `best` equals for as long as the flag is unset.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import IMPROVES, Recurrences
from kernelctl.ir.build import apply
from kernelctl.ir.effects import LEAVE, ORDINARY, does_only
from kernelctl.ir.nodes import (
    Assign,
    Body,
    For,
    Let,
    Statement,
)
from kernelctl.ir.walk import splice, transform, walk
from kernelctl.transforms.context import Context


def detach_extreme_flags(body: Body, context: Context) -> Body:
    if not any(isinstance(x, Assign) and x.variable.type.is_bool for x in walk(body)):
        return body

    def change(loop: Statement) -> Body | None:
        # An exit between the two assignments could leave one of them out.
        if not isinstance(loop, For) or not does_only(loop.body, ORDINARY & ~LEAVE):
            return None
        recurrences = Recurrences(loop)
        firsts: list[Statement] = []
        changed: dict[Statement, Body] = {}
        for step in recurrences.steps.values():
            if step.operator != "select" and (extreme := recurrences.tracked_extreme(step)):
                first = context.names.variable(extreme.current.type)
                firsts.append(Let(first, extreme.assign.variable, loop.span))
                test = apply(IMPROVES[extreme.operator], extreme.operand, first)
                test = apply("not", test) if step.operator == "and" else test
                flag = apply(step.operator, step.current, test)
                changed[step.assign] = (replace(step.assign, value=flag),)
        return (*firsts, replace(loop, body=splice(loop.body, changed.get))) if changed else None

    return transform(body, change)
