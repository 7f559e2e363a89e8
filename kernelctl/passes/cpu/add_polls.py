"""Look at the stop flag in every loop but an innermost one that is known to be short.

An innermost loop's Poll costs next to nothing, since the emitter moves it between long strips.
"""

from dataclasses import replace

from kernelctl.analysis.facts import Facts
from kernelctl.analysis.values import Values
from kernelctl.ir.nodes import Body, Expression, For, If, Poll, Statement, While
from kernelctl.ir.walk import contains, transform_outermost
from kernelctl.transforms.context import Context

_FEW_TRIPS = 1 << 16


def add_polls(body: Body, context: Context) -> Body:
    values = Values(body, context.info)
    facts = Facts(values)

    def branch(arm: Body, test: Expression, truth: bool) -> Body:
        if not contains(arm, For, While):
            return arm
        with facts.scope():
            facts.assume(test, truth)
            return transform_outermost(arm, change)

    def change(statement: Statement) -> Body | None:
        if isinstance(statement, If):
            then = branch(statement.then, statement.condition, True)
            otherwise = branch(statement.otherwise, statement.condition, False)
            return (replace(statement, then=then, otherwise=otherwise),)
        if not isinstance(statement, For | While):
            return None
        is_innermost = isinstance(statement, For) and not contains(statement.body, For, While)
        if is_innermost and facts.nonnegative(-values.trips(statement) + _FEW_TRIPS):  # type: ignore[arg-type]
            return (statement,)
        inner = transform_outermost(statement.body, change)
        return (replace(statement, body=(Poll(statement.span), *inner)),)

    return transform_outermost(body, change)


def split_polls(body: Body) -> tuple[Body, Body]:
    """A loop's own polls and the rest of its body, for a pass that makes short loops out of it."""
    polls = tuple(x for x in body if isinstance(x, Poll))
    return polls, tuple(x for x in body if not isinstance(x, Poll))
