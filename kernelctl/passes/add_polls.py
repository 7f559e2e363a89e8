"""Look at the stop flag in every loop that could otherwise run long without doing so.

An innermost loop over part of an array needs no look: memory bounds its time.
"""

from dataclasses import replace

from kernelctl.ir.nodes import Body, Expression, For, If, Poll, Statement, While
from kernelctl.ir.walk import contains, transform_outermost
from kernelctl.passes.analysis.affine import Affine
from kernelctl.passes.analysis.facts import Facts
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context

_FEW_TRIPS = 1 << 16


def add_polls(body: Body, context: Context) -> Body:
    values = Values(body, context.info)
    facts = Facts(values)
    sizes = Affine(_FEW_TRIPS, {size.name: 4 for size in context.info.dimensions})

    def change(statement: Statement) -> Body | None:
        if isinstance(statement, If):
            then = branch(statement.then, statement.condition, True)
            otherwise = branch(statement.otherwise, statement.condition, False)
            return (replace(statement, then=then, otherwise=otherwise),)
        if not isinstance(statement, For | While):
            return None
        if isinstance(statement, For):
            innermost = not contains(statement.body, For, While)
            if innermost and facts.nonnegative(sizes - values.trips(statement)):
                return (statement,)
        inner = transform_outermost(statement.body, change)
        return (replace(statement, body=(Poll(statement.span), *inner)),)

    def branch(inner: Body, condition: Expression, truth: bool) -> Body:
        if not contains(inner, For, While):
            return inner
        with facts.scope():
            facts.assume(condition, truth)
            return transform_outermost(inner, change)

    return transform_outermost(body, change)
