"""Poll the stop flag in every loop that may run long, so that Ctrl-C or a time limit can end it.

    for i in range(n):                   for i in range(n):
        for k in range(16): ...    =>        poll
                                             for k in range(16): ...

A short innermost loop need not poll. A long one's poll costs next to nothing, since the emitter
strip-mines the loop and polls once a strip.
"""

from dataclasses import replace

from kernelctl.analysis.facts import Facts
from kernelctl.ir.nodes import Body, Expression, For, If, Load, Statement, Store, While
from kernelctl.ir.walk import contains, transform_outermost
from kernelctl.transforms.context import Context
from kernelctl.transforms.polling import needs_no_poll, with_poll


def add_polls(body: Body, context: Context) -> Body:
    values = context.values(body)
    facts = Facts(values)

    def copies_rows(loop: For | While) -> bool:
        """As a container does when it grows, which takes less time than filling it did."""
        fields = context.aliases(body).fields if type(loop) is For and loop.schedule.cold else None
        return bool(fields) and all(
            isinstance(x, Load | Store) and x.array.base.name in fields  # type: ignore[operator]
            for x in loop.body
        )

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
        most = context.machine.loops.unpolled_trips
        if copies_rows(statement) or needs_no_poll(statement, values, most, facts):
            return (statement,)
        inner = transform_outermost(statement.body, change)
        return (with_poll(replace(statement, body=inner)),)

    return transform_outermost(body, change)
