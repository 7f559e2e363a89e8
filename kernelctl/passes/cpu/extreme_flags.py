"""Break the dependence of a flag on a running minimum or maximum, so that both become reductions.

    found = found or x > best      =>    found = found or x > first_best
    best = max(best, x)                  best = max(best, x)

`first_best` is the value before the loop, which `best` equals for as long as the flag is unset.
"""

from dataclasses import replace
from itertools import product

from kernelctl.analysis.values import Values
from kernelctl.ir.build import apply
from kernelctl.ir.effects import LEAVE, ORDINARY, does_only
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Expression,
    For,
    Let,
    Operation,
    Reduce,
    Statement,
    Variable,
)
from kernelctl.ir.walk import changed_variables, splice, transform, walk
from kernelctl.transforms.context import Context

_ORDERS = {"max": "greater", "min": "less"}
_MIRRORS = {"greater": "less", "less": "greater"}


def detach_extreme_flags(body: Body, context: Context) -> Body:
    if not any(isinstance(x, Assign) and x.variable.type.is_bool for x in walk(body)):
        return body
    values = context.values(body)

    def change(loop: Statement) -> Body | None:
        # An exit between the two assignments could leave one of them out.
        if not isinstance(loop, For) or not does_only(loop.body, ORDINARY & ~LEAVE):
            return None
        steps = _sole_steps(loop, values)
        firsts: list[Statement] = []
        changed: dict[Statement, Body] = {}
        for (setting, step), (choosing, extreme) in product(steps.items(), repeat=2):
            if _notes_change(step, extreme, values):
                first = context.names.variable(extreme.type)
                firsts.append(Let(first, choosing.variable, loop.span))
                test = apply(_ORDERS[extreme.operator], extreme.operands[1], first)
                test = apply("not", test) if step.operator == "and" else test
                flag = apply(step.operator, step.operands[0], test)
                changed[setting] = (replace(setting, value=flag),)
        return (*firsts, replace(loop, body=splice(loop.body, changed.get))) if changed else None

    return transform(body, change)


def _sole_steps(loop: For, values: Values) -> dict[Assign, Operation]:
    """The one assignment of each outer variable, if it is an operation with that variable first."""
    changes = [x for x in walk(loop.body) if isinstance(x, Assign | Reduce)]
    found = {}
    for variable in changed_variables(loop.body):
        first, *others = (x for x in changes if x.variable == variable)
        if others or not isinstance(first, Assign) or first not in loop.body:
            continue
        step = values.operation(first.value)
        if step is None or len(step.operands) != 2:
            continue
        # Python's min and max skip a NaN only on the right.
        for operands in (step.operands, step.operands[::-1])[: 1 if step.type.is_float else 2]:
            if _is_snapshot(operands[0], variable, loop):
                found[first] = replace(step, operands=operands)
    return found


def _is_snapshot(value: Expression, variable: Variable, loop: For) -> bool:
    return any(isinstance(x, Let) and (x.variable, x.value) == (value, variable) for x in loop.body)


def _notes_change(step: Operation, extreme: Operation, values: Values) -> bool:
    """Whether the step sets its flag, or clears it, just when the extreme changes."""
    test = values.operation(step.operands[1])
    if step.operator == "and":
        test = values.operation(test.operands[0]) if test and test.operator == "not" else None
    if test is None or step.operator not in ("and", "or") or extreme.operator not in _ORDERS:
        return False
    order = _ORDERS[extreme.operator]
    spellings = (order, extreme.operands[::-1]), (_MIRRORS[order], extreme.operands)
    return (test.operator, test.operands) in spellings
