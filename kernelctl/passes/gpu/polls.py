"""Poll the stop flag in the loops that may run long, so that a time limit can end them.

    for i in prange(n):                  if n or m is vast:
        for k in range(m): ...     =>        the nest, with a poll in each long loop
                                         else:
                                             the nest as it was

A poll would keep a nest from being tiled, so a nest whose loops the host can bound is versioned.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.cost import longest
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.gpu import Tuning
from kernelctl.ir.loops import Loop, outermost_loops
from kernelctl.ir.nodes import (
    Array,
    Assign,
    Body,
    Constant,
    Expression,
    For,
    If,
    Index,
    Leave,
    Let,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.signature import Layout
from kernelctl.ir.types import F64
from kernelctl.ir.walk import contains, defines, transform_outermost, walk
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.context import Context
from kernelctl.transforms.polling import needs_no_poll, with_poll
from kernelctl.transforms.versioning import as_cold


def add_polls(body: Body, context: Context, decisions: Decisions) -> Body:
    return _Poller(body, context, decisions.capabilities.tuning).outside(body)


class _Poller:
    def __init__(self, body: Body, context: Context, tuning: Tuning) -> None:
        self.context, self.tuning = context, tuning
        self.values = context.values(body)
        # With a stride of 0, an extent takes no memory.
        arrays = (x for x in context.info.arguments if x.layout is not Layout.CONTIGUOUS)
        self.strided = {x.value.base for x in arrays if isinstance(x.value, Array)}

    def outside(self, body: Body) -> Body:
        """Outside any `prange`, the host or one slow thread does all the work."""

        def change(loop: Statement) -> Body | None:
            if not isinstance(loop, Loop):
                return None
            if isinstance(loop, For) and loop.parallel:
                return self.grid(loop)
            polled = replace(loop, body=self.outside(loop.body))
            return (polled if self.is_short(loop) else with_poll(polled),)

        return transform_outermost(body, change)

    def is_short(self, loop: Loop) -> bool:
        return needs_no_poll(loop, self.values, self.context.machine.loops.unpolled_trips)

    def grid(self, grid: For) -> Body:
        inside, loops = defined_in(grid), [x for x in walk((grid,)) if isinstance(x, Loop)]
        bounds = {loop: self.bound(loop, inside) for loop in loops}
        open_ended = [x for x in loops if bounds[x] is None and not self.walks_a_row(x)]
        usual = _with_polls(grid, open_ended)
        doubts = [x for chain in _chains(grid) for x in self.doubts(chain, bounds)]
        if not doubts:
            return usual
        long = [x for x in loops if not (self.is_short(x) or _only_adds_an_axis(x))]
        vast = as_cold(_with_polls(grid, long), self.context)
        doubt = reduce(partial(apply, "or"), dict.fromkeys(doubts))
        return (If(doubt, vast, usual, grid.span, rare=True),)

    def bound(self, loop: Loop, inside: set[str]) -> Affine | None:
        """About its most iterations, in what the host knows."""
        values = self.values
        trips = values.trips(loop) if isinstance(loop, For) else _narrow_limit(loop, values)
        return trips and longest(trips, values, inside)

    def walks_a_row(self, loop: Loop) -> bool:
        """Whether it is an innermost loop over part of an array, as over a sparse row."""
        return not contains(loop.body, For, While) and self.walks_memory([loop])

    def walks_memory(self, chain: list[Loop]) -> bool:
        """Whether the loops' counters choose an axis each of one array, whose size bounds them."""
        counters = [loop.variable.name if isinstance(loop, For) else "" for loop in chain]
        for access in (x for x in chain[-1].body if isinstance(x, Access)):
            forms = [self.values.form(self.unchecked(index)) for index in access.indices]
            axes = [[name for name in counters if form.coefficient(name)] for form in forms]
            if access.array.base not in self.strided and all([x] in axes for x in counters):
                return True
        return False

    def unchecked(self, index: Expression) -> Expression:
        definition = self.values.definitions.get(getattr(index, "name", ""))
        return definition.value if isinstance(definition, Index) else index

    def doubts(self, chain: list[Loop], bounds: dict[Loop, Affine | None]) -> list[Expression]:
        """The host's tests for whether loops, each inside the last, are vast."""
        tuning = self.tuning
        known = [(loop, form) for loop in chain if (form := bounds[loop])]
        most = math.prod(max(self.values.interval(form)[1], 1) for _, form in known)
        serial = [x for x in chain if not (isinstance(x, For) and x.parallel)]
        long = [loop for loop, _ in known if not self.is_short(loop)]
        if most <= tuning.unpolled_in_a_thread:
            return []
        if not set(serial) & set(long) and self.walks_memory(long):
            return []  # threads share out an array, which the device's memory bounds
        total: Expression = constant(F64, 1)
        each = total
        for loop, form in known:
            trips = apply("max", cast(F64, self.values.expression(form)), 1.0)
            threads = tuning.outer_threads if loop is chain[0] else tuning.inner_threads
            share = trips if loop in serial else apply("max", apply("divide", trips, threads), 1.0)
            total, each = apply("multiply", total, trips), apply("multiply", each, share)
        return [
            apply("greater", total, tuning.unpolled_in_all),
            apply("greater", each, tuning.unpolled_in_a_thread),
        ]


def _chains(loop: Loop) -> Iterator[list[Loop]]:
    """Each way from a loop to an innermost one."""
    inner = outermost_loops(loop.body)
    yield from ([loop, *chain] for x in inner for chain in _chains(x)) if inner else [[loop]]


def _only_adds_an_axis(loop: Loop) -> bool:
    """Whether it is a `prange` that ends with another, which has the poll for both."""
    pair = (loop, *loop.body[-1:])
    return len(pair) == 2 and all(isinstance(x, For) and x.parallel for x in pair)


def _with_polls(grid: For, loops: list[Loop]) -> Body:
    def visit(loop: Statement) -> Body | None:
        if not isinstance(loop, Loop):
            return None
        polled = replace(loop, body=transform_outermost(loop.body, visit))
        return (with_poll(polled) if loop in loops else polled,)

    return transform_outermost((grid,), visit)


def _narrow_limit(loop: While, values: Values) -> Affine | None:
    """The limit, if it runs only while a narrow variable that it counts up by 1 is under one."""
    statements = list(walk(loop.body))
    inside = {variable.name for statement in statements for variable in defines(statement)}
    exits = [x for x in loop.body if isinstance(x, If) and contains((x,), Leave)]
    if len(exits) != 1 or not exits[0].then or not isinstance(exits[0].then[-1], Leave):
        return None
    test = values.operation(exits[0].condition)
    pending: list[Expression] = list(test.operands) if test and test.operator == "not" else []
    for condition in pending:
        operation = values.operation(condition)
        if operation and operation.operator == "and":
            pending += operation.operands
        elif operation and operation.operator == "less":
            count, limit = operation.operands
            source = values.definitions.get(count.name) if isinstance(count, Variable) else None
            fixed = isinstance(limit, Constant) or getattr(limit, "name", "") not in inside
            if (
                fixed
                and count.type.is_integer
                and count.type.bits <= 32
                and isinstance(source, Let)
            ):
                sets = [
                    x for x in statements if isinstance(x, Assign) and x.variable == source.value
                ]
                steps = len(sets) == 1 and values.form(sets[0].value) == values.form(count) + 1
                if steps and sets[0] in loop.body:
                    return values.exact(limit)
    return None
