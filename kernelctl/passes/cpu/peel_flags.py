"""Split an innermost loop where its "nothing yet" flag falls, so that the rest is a reduction.

    for i in range(n):                       for i in range(n):
        if is_empty or x[i] > best:              if not is_empty: break
            best = x[i]               =>         (the body)
        is_empty = False                     for i in range(that i, n):
                                                 best = max(best, x[i])

It is the flag of `best is None`, and that of `max` of a generator. It must never rise again.
"""

from collections.abc import Iterator
from dataclasses import replace

from kernelctl.analysis.reductions import IMPROVES
from kernelctl.ir.build import FALSE, TRUE, add, apply
from kernelctl.ir.effects import ORDINARY, WRITE, does_only
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    If,
    Leave,
    Let,
    Operation,
    Reduce,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.types import I64
from kernelctl.ir.walk import clone, contains, defines, transform, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import PEELED_STATEMENTS

_Values = dict[Expression, Expression]


def peel_flags(body: Body, context: Context) -> Body:
    if not any(isinstance(x, Assign) and x.variable.type.is_bool for x in walk(body)):
        return body

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.parallel or loop.schedule.cold:
            return None
        if contains(loop.body, For, While) or not does_only(loop.body, ORDINARY & ~WRITE):
            return None
        statements = list(walk(loop.body))
        if len(statements) > PEELED_STATEMENTS or not (found := _settling_flag(statements)):
            return None
        # A rare branch stays a branch, and then an outer loop is the one to get lanes.
        if any(isinstance(x, If) and x.rare for x in statements):
            return None
        values = context.values(body)
        if values.interval(values.trips(loop))[1] < context.machine.loops.peel_least_trips:
            return None
        return _split(loop, *found, context)

    return transform_outermost(body, change)


def _settling_flag(statements: list[Statement]) -> tuple[Variable, Constant] | None:
    """A flag that overrides a comparison with a carried value, and the value that it settles at."""
    values: _Values = {x.variable: x.value for x in statements if isinstance(x, Let)}
    changes = [x for x in statements if isinstance(x, Assign | Reduce)]
    carried = {x.variable for x in changes} - {y for x in statements for y in defines(x)}
    contests = {
        name
        for name, x in values.items()
        if isinstance(x, Operation) and x.operator in IMPROVES.values()
        if not carried.isdisjoint(map(values.get, x.operands))
    }
    for first in map(values.get, _overrides(statements, contests)):
        flag, settled = first, FALSE
        if isinstance(first, Operation) and first.operator == "not":
            flag, settled = values.get(first.operands[0]), TRUE
        if isinstance(flag, Variable) and flag in carried and flag.type.is_bool:
            own = (x for x in changes if x.variable == flag)
            if all(type(x) is Assign and _keeps(x.value, flag, settled, values) for x in own):
                return flag, settled
    return None


def _overrides(statements: list[Statement], contests: set[Expression]) -> Iterator[Expression]:
    """The left side of each `or` that has one of those on its right. It may still be a branch."""
    for statement in statements:
        match statement:
            case Let(_, Operation("or", _, (left, right))) if right in contests:
                yield left
            case If(left, _, otherwise) if any(
                y in contests for x in otherwise for y in defines(x)
            ):
                yield left


def _keeps(value: Expression, flag: Variable, settled: Constant, values: _Values) -> bool:
    """Whether `value` is `settled` once the flag is."""
    if value in (flag, settled):
        return True
    if isinstance(value, Variable):
        return value in values and _keeps(values[value], flag, settled, values)
    if not isinstance(value, Operation):
        return False
    if value.operator == "select":
        return all(_keeps(x, flag, settled, values) for x in value.operands[1:])
    absorbs = value.operator == ("or" if settled == TRUE else "and")
    return absorbs and any(_keeps(x, flag, settled, values) for x in value.operands)


def _split(loop: For, flag: Variable, settled: Constant, context: Context) -> Body:
    names, span = context.names, loop.span
    resume, label = names.variable(I64, "resume", mutable=True), names.fresh("settled")
    leave = If(apply("equal", flag, settled), (Leave(label, span),), (), span)
    first = (leave, Assign(resume, add(loop.variable, 1), span), *loop.body)
    head = replace(loop, body=first, schedule=loop.schedule._replace(cold=True, threads=False))

    def settle(statement: Statement) -> Body | None:
        if isinstance(statement, Let) and statement.value == flag:
            return (replace(statement, value=settled),)
        return () if isinstance(statement, Assign) and statement.variable == flag else None

    start = names.variable(I64)
    return (
        Declare(resume, loop.start, span),
        Block(label, clone((head,), names), span),
        # The clamp gives later passes its range.
        Let(start, apply("max", loop.start, apply("min", resume, loop.stop)), span),
        replace(loop, start=start, body=transform(loop.body, settle)),
    )
