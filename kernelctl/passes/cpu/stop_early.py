"""End a reduction once its result is settled, as that of `any`, `all` or a first position is.

    for i in prange(n):                  for each strip, twice as long as the one before:
        reduce found or x[i]       =>        for i in prange(strip): reduce found or x[i]
                                             if found: break

The strips keep their lanes, and the long ones their threads.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import identity
from kernelctl.analysis.values import Values
from kernelctl.ir.build import ZERO, add, apply, multiply, subtract, trip_count
from kernelctl.ir.effects import ASSIGN, READ, does_only
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Declare,
    Expression,
    For,
    If,
    Leave,
    Let,
    Reduce,
    Statement,
    While,
)
from kernelctl.ir.operators import GREATEST, LEAST
from kernelctl.ir.types import I64
from kernelctl.ir.walk import (
    changed_variables,
    contains,
    reads,
    substitute,
    transform_outermost,
    walk,
)
from kernelctl.transforms.context import Context


def stop_early(body: Body, context: Context) -> Body:
    values, sizes = context.values(body), context.machine.loops

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or not (loop.parallel or loop.schedule.lanes > 1):
            return None
        # Inside threads or lanes, the rows are mostly too short to repay the strips.
        is_nest = contains(loop.body, For)
        first = loop.schedule.granule if is_nest else sizes.settling_strip
        is_long = values.interval(values.trips(loop))[1] > 4 * first
        settled = _settled(loop, values) if is_long and not loop.schedule.cold else None
        return _in_strips(loop, settled, first, context) if settled else (loop,)

    return transform_outermost(body, change)


def _settled(loop: For, values: Values) -> Expression | None:
    """A condition under which no later iteration can change anything."""
    changed, statements = changed_variables(loop.body), list(walk(loop.body))
    if len(changed) != 1 or not does_only(loop.body, READ | ASSIGN):
        return None
    (variable,) = changed
    step, *more = (
        x for x in statements if isinstance(x, Assign | Reduce) and x.variable == variable
    )
    if more or not isinstance(step, Reduce) or any(variable in reads(x) for x in statements):
        return None
    if variable.type.is_bool and step.operator in ("or", *GREATEST):
        return variable
    if variable.type.is_bool and step.operator in ("and", *LEAST):
        return apply("not", variable)
    choice, nothing = values.operation(step.value), identity(step.operator, variable.type)
    is_position = choice and choice.operator == "select" and step.operator in LEAST
    if choice and is_position and {*choice.operands[1:]} == {loop.variable, nothing}:
        return apply("less_equal", variable, loop.variable)
    return None


def _in_strips(loop: For, settled: Expression, first: int, context: Context) -> Body:
    names, span, trips = context.names, loop.span, trip_count(loop)
    done, label = names.variable(I64, "done", mutable=True), names.fresh("settled")
    left, right = (names.variable(I64, name) for name in ("left", "right"))
    # A strip overshoots by no more than it has come, nor than a part of the whole.
    part = apply("floor_divide", trips, first * context.machine.loops.settling_parts)
    width = apply("max", apply("min", done, multiply(part, first)), first)
    reached: dict[str, Expression] = {loop.variable.name: right}
    is_over = apply("or", substitute(settled, reached), apply("greater_equal", right, loop.stop))
    work = (
        Let(left, add(loop.start, done), span),
        Let(right, add(left, apply("min", width, subtract(trips, done))), span),
        replace(loop, start=left, stop=right),
        If(is_over, (Leave(label, span),), (), span),
        Assign(done, subtract(right, loop.start), span),
    )
    context.remark("unroll", span, "stops once its result is settled")
    return Declare(done, ZERO, span), Block(label, (While(work, span, loop.origin),), span)
