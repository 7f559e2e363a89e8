"""Look at the stop flag in every loop that could otherwise run long without doing so.

An innermost loop needs no look if it is short, or if memory bounds its time: when it is over part
of an array, and on lanes or a cheap share of a `prange`. A serial one over part of an array looks
once for each strip of its turns, and any other loop in each turn.
"""

from dataclasses import replace

from kernelctl.ir.build import apply, integer, subtract
from kernelctl.ir.nodes import Body, Expression, For, If, Poll, Statement, While
from kernelctl.ir.walk import clone, contains, transform_outermost, walk
from kernelctl.passes.analysis.affine import Affine
from kernelctl.passes.analysis.cost import own_cycles
from kernelctl.passes.analysis.facts import Facts
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context
from kernelctl.passes.simplify import simplify
from kernelctl.passes.strips import Strips

_FEW_TRIPS = 1 << 16
_CHEAP_CYCLES = 10.0  # for a turn


def add_polls(body: Body, context: Context) -> Body:
    poller = _Poller(body, context)
    polled = poller.visit(body, ())
    return simplify(polled, context) if poller.made_strips else polled


class _Poller:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.values = Values(body, context.info)
        self.facts = Facts(self.values)
        self.sizes = Affine(_FEW_TRIPS, {size.name: 4 for size in context.info.dimensions})
        self.made_strips = False

    def visit(self, body: Body, around: tuple[For, ...]) -> Body:
        return transform_outermost(body, lambda statement: self._change(statement, around))

    def _change(self, statement: Statement, around: tuple[For, ...]) -> Body | None:
        if isinstance(statement, If):
            then = self._branch(statement.then, statement.condition, True, around)
            otherwise = self._branch(statement.otherwise, statement.condition, False, around)
            return (replace(statement, then=then, otherwise=otherwise),)
        if not isinstance(statement, For | While):
            return None
        if isinstance(statement, For):
            around = (*around, statement)
            if not contains(statement.body, For, While) and (done := self._innermost(around)):
                return (done,)
        inner = self.visit(statement.body, around)
        return (replace(statement, body=(Poll(statement.span), *inner)),)

    def _branch(self, body: Body, test: Expression, truth: bool, around: tuple[For, ...]) -> Body:
        if not contains(body, For, While):
            return body
        with self.facts.scope():
            self.facts.assume(test, truth)
            return self.visit(body, around)

    def _innermost(self, nest: tuple[For, ...]) -> For | If | None:
        """The last loop of `nest`, if it can do without a look in each turn."""
        loop = nest[-1]
        trips = self.values.trips(loop)
        if not self.facts.nonnegative(self.sizes - trips):
            return None
        is_cheap = sum(map(own_cycles, walk(loop.body))) < _CHEAP_CYCLES
        if any(x.schedule.lanes > 1 or (x.parallel and is_cheap) for x in nest):
            return loop
        if self.facts.nonnegative(Affine(_FEW_TRIPS) - trips):
            return loop
        if loop.parallel or loop.step > 1 or loop.schedule.cold:
            return None
        self.made_strips = True
        strips = Strips(loop, integer(_FEW_TRIPS), self.names)
        long = strips.each((Poll(loop.span), strips.across(loop.body)))
        if len(nest) == 1:
            return long
        # Setting up a strip would double the time of a row of three.
        is_long = apply("greater", subtract(loop.stop, loop.start), _FEW_TRIPS)
        return If(is_long, (long,), clone((loop,), self.names), loop.span, rare=True)
