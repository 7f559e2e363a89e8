"""Look at the stop flag in every loop that could otherwise run long without doing so.

An innermost loop over part of an array needs no look: memory bounds its time.
"""

from dataclasses import replace

from kernelctl.ir.nodes import Body, For, Poll, Statement, While
from kernelctl.ir.walk import contains, transform
from kernelctl.passes.analysis.affine import Affine
from kernelctl.passes.analysis.facts import Facts
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context

_FEW_TRIPS = 1 << 16


def add_polls(body: Body, context: Context) -> Body:
    values = Values(body, context.info)
    facts = Facts(values)
    sizes = Affine(_FEW_TRIPS, {size.name: 4 for size in context.info.dimensions})

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For | While):
            return None
        innermost = isinstance(loop, For) and not contains(loop.body, For, While)
        if innermost and facts.nonnegative(sizes - values.trips(loop)):  # type: ignore[arg-type]
            return None
        return (replace(loop, body=(Poll(loop.span), *loop.body)),)

    return transform(body, change)
