"""Full unrolling: replace a short inner loop of constant length by copies of its body.

    for i in prange(n):                  for i in prange(n):
        for k in range(2):         =>        y[i] += x[i] * w[0]
            y[i] += x[i + k] * w[k]          y[i] += x[i + 1] * w[1]

Its indices become constants, which makes a window plain offsets, lets a small local array become
variables, and leaves the loop around it innermost.
"""

from kernelctl.ir.build import add, apply
from kernelctl.ir.nodes import Assign, Body, Check, For, Reduce, Statement, While
from kernelctl.ir.walk import (
    changed_variables,
    clone,
    contains,
    splice,
    transform,
    walk,
    with_bodies,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import UNROLLED_STATEMENTS


def unroll_short_loops(body: Body, context: Context) -> Body:
    values = context.values(body)
    most_trips = context.settings.unroll or context.machine.loops.full_unroll_trips

    def visit(statements: Body, shared: set[str], nested: bool) -> Body:
        """`shared` names the variables that the enclosing parallel loop reduces."""

        def change(statement: Statement) -> Body:
            loops = isinstance(statement, For | While)
            within = shared
            if isinstance(statement, For) and statement.parallel:
                within = {variable.name for variable in changed_variables(statement.body)}
            statement = with_bodies(statement, lambda x: visit(x, within, nested or loops))
            if not isinstance(statement, For) or not nested:
                return (statement,)
            trips = values.constant_trips(statement)
            if trips is None or trips > most_trips or contains(statement.body, For, While):
                return (statement,)
            if trips * sum(1 for _ in walk(statement.body)) > UNROLLED_STATEMENTS:
                return (statement,)
            context.remark("unroll", statement.span, f"unrolled {trips} times")
            return _copies(statement, trips, shared, context)

        return splice(statements, change)

    return visit(body, set(), False)


def _copies(loop: For, trips: int, shared: set[str], context: Context) -> Body:
    def in_order(statement: Statement) -> Body | None:
        if not isinstance(statement, Reduce) or statement.variable.name in shared:
            return None
        total = apply(statement.operator, statement.variable, statement.value)
        step = Assign(statement.variable, total, statement.span)
        if statement.site is None:
            return (step,)
        fits = apply(f"{statement.operator}_fits", statement.variable, statement.value)
        return Check(fits, statement.site, (), statement.span), step

    body = transform(loop.body, in_order)
    return tuple(
        statement
        for trip in range(trips)
        for statement in clone(body, context.names, {loop.variable.name: add(loop.start, trip)})
    )
