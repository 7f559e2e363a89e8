"""Look at the stop flag in the loops that nothing bounds, so that a time limit can end them.

A loop over an array is bounded by memory, and an innermost loop with a 32-bit counter by that.
Outside any `prange` one slow thread does all the work, so there only innermost loops are spared.
"""

from dataclasses import replace

from kernelctl.ir.nodes import (
    Assign,
    Body,
    Constant,
    Expression,
    For,
    If,
    Leave,
    Let,
    Poll,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.walk import contains, defines, transform, walk
from kernelctl.passes.analysis.affine import Affine
from kernelctl.passes.analysis.facts import Facts
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context

_FEW_TRIPS = 1 << 16


def add_polls(body: Body, context: Context) -> Body:
    values = Values(body, context.info)
    facts = Facts(values)
    sizes = Affine(_FEW_TRIPS, {size.name: 4 for size in context.info.dimensions})

    grids = (x for x in walk(body) if isinstance(x, For) and x.parallel)
    in_grids = {x.variable for grid in grids for x in walk(grid.body) if isinstance(x, For)}

    def is_bounded(loop: For | While) -> bool:
        innermost = not contains(loop.body, For, While)
        if isinstance(loop, While):
            return innermost and _counts_in_32_bits(loop, values)
        trips = values.trips(loop)
        if loop.parallel or facts.nonnegative(sizes - trips):
            return loop.parallel or innermost or loop.variable in in_grids
        return innermost and values.interval(trips)[1] <= 1 << 32

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For | While) or is_bounded(loop):
            return None
        return (replace(loop, body=(Poll(loop.span), *loop.body)),)

    return transform(body, change)


def _counts_in_32_bits(loop: While, values: Values) -> bool:
    """Whether it runs only while a narrow variable, which each turn adds 1 to, is under a limit."""
    statements = list(walk(loop.body))
    inside = {variable.name for statement in statements for variable in defines(statement)}
    exits = [x for x in loop.body if isinstance(x, If) and contains((x,), Leave)]
    if len(exits) != 1 or not exits[0].then or not isinstance(exits[0].then[-1], Leave):
        return False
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
                    return True
    return False
