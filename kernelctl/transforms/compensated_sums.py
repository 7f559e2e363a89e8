"""Compensated summation: make array statements' f64 sums as accurate as NumPy's pairwise ones.

    for i in prange(n), 4 lanes:         for each short run of i:
        reduce s add x[i]          =>        part = sum of x[i] for i in run, on the lanes
                                             s, error = two_sum(s, part), keeping the error
    use s                                use s + error

Each lane adds a short run of elements, as each of NumPy's partial sums does. The threads' blocks
are added like the runs.
"""

import math
from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.ir.build import add, apply, constant, select
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Declare,
    Expression,
    For,
    Let,
    Reduce,
    Statement,
    Variable,
)
from kernelctl.ir.types import F64, I64
from kernelctl.ir.walk import (
    changed_variables,
    clone,
    splice,
    substitute,
    walk,
    with_bodies,
    with_expressions,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.polling import split_polls

_RUN = 16  # elements that one lane adds in order


def is_accurate(total: Variable, values: Values) -> bool:
    """Whether it is such a sum. A pass that splits one up marks each partial sum likewise."""
    declaration = values.definitions.get(total.name)
    return isinstance(declaration, Declare) and declaration.accurate


def compensate_sums(body: Body, context: Context) -> Body:
    sums = {x.variable for x in walk(body) if isinstance(x, Declare) and x.accurate}
    if not sums:
        return body
    for statement in walk(body):
        if isinstance(statement, Assign | Reduce) and getattr(statement, "operator", "") != "add":
            sums.discard(statement.variable)
    return _Compensator(sums, context).body(body)


class _Compensator:
    """A sum inside the lanes of an outer loop stays as it is: NumPy adds down columns in order."""

    def __init__(self, sums: set[Variable], context: Context) -> None:
        self.sums = sums
        self.names = context.names
        self.errors: dict[Variable, Variable] = {}
        self.readings: dict[str, Expression] = {}

    def body(self, body: Body) -> Body:
        return splice(body, self.statement)

    def statement(self, statement: Statement) -> Body:
        match statement:
            case Declare(total, _, span) if total in self.sums:
                self.errors[total] = error = self.names.variable(F64, mutable=True)
                # After an infinity the error is NaN.
                finite = apply("less", apply("absolute", total), math.inf)
                self.readings[total.name] = select(finite, apply("add", total, error), total)
                return statement, Declare(error, constant(F64, 0), span)
            case Reduce(total) if total in self.errors:
                return self.addition(statement)
            case For():
                totals = [x for x in changed_variables(statement.body) if x in self.errors]
                if statement.schedule.lanes > 1:
                    return (self.in_runs(statement, totals) if totals else statement,)
                statement = replace(statement, parallel=False) if totals else statement
        statement = with_expressions(statement, lambda x: substitute(x, self.readings))
        return (with_bodies(statement, self.body),)

    def addition(self, step: Reduce) -> Body:
        """Knuth's two-sum, which finds the exact error of an addition."""
        total, error, span = step.variable, self.errors[step.variable], step.span
        value, new, taken = (self.names.variable(F64) for _ in range(3))
        kept = apply("subtract", new, taken)
        lost = apply("add", apply("subtract", total, kept), apply("subtract", value, taken))
        return (
            Let(value, substitute(step.value, self.readings), span),
            Let(new, apply("add", total, value), span),
            Let(taken, apply("subtract", new, total), span),
            Assign(error, apply("add", error, lost), span),
            Assign(total, new, span),
        )

    def in_runs(self, loop: For, totals: list[Variable]) -> For:
        first, span, length = self.names.variable(I64), loop.span, _RUN * loop.schedule.lanes
        parts = {total: self.names.variable(F64, mutable=True) for total in totals}
        polls, body = split_polls(loop.body)
        run = replace(
            loop, start=first, stop=apply("min", add(first, length), loop.stop), body=body
        )
        work = (
            *polls,
            *(Declare(part, constant(F64, 0), span) for part in parts.values()),
            *clone((run,), self.names, {total.name: part for total, part in parts.items()}),
            *(
                x
                for pair in parts.items()
                for x in self.addition(Reduce(pair[0], "add", pair[1], span))
            ),
        )
        return For(first, loop.start, loop.stop, work, False, span, length, origin=loop.origin)
