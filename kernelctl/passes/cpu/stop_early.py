"""End a reduction once its result is settled, as that of `any` or `all` is.

    for i in prange(n):                  for each strip, twice as long as the one before:
        reduce found or x[i]       =>        for i in prange(strip): reduce found or x[i]
                                             if found: break

The strips keep their lanes, and the long ones their threads. A first position becomes a search.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import identity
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
        settled = _settled(loop) if is_long and not loop.schedule.cold else None
        return _in_strips(loop, settled, first, context) if settled else (loop,)

    return transform_outermost(body, change)


def search_for_positions(body: Body, context: Context) -> Body:
    """The least position that passes a test is the first, which a skimmed loop finds sooner."""

    def change(loop: Statement) -> Body | None:
        if not (isinstance(loop, For) and loop.parallel):
            return None
        step = _sole_reduction(loop)
        if not (step and step.operator in LEAST and step is loop.body[-1]):
            return (loop,)
        choice, nothing = context.values(body).operation(step.value), identity("min", I64)
        if (
            not choice
            or choice.operator != "select"
            or choice.operands[1:] != (loop.variable, nothing)
        ):
            return (loop,)
        label, span = context.names.fresh("found"), loop.span
        found = (replace(step, value=loop.variable), Leave(label, span))
        work = (*loop.body[:-1], If(choice.operands[0], found, (), span))
        return (Block(label, (replace(loop, body=work, parallel=False),), span),)

    return transform_outermost(body, change)


def _sole_reduction(loop: For) -> Reduce | None:
    """The loop's one effect, if it has no other."""
    changed, statements = changed_variables(loop.body), list(walk(loop.body))
    if len(changed) != 1 or not does_only(loop.body, READ | ASSIGN):
        return None
    step, *more = (
        x for x in statements if isinstance(x, Assign | Reduce) and x.variable in changed
    )
    is_read = any(changed[0] in reads(x) for x in statements)
    return step if isinstance(step, Reduce) and not (more or is_read) else None


def _settled(loop: For) -> Expression | None:
    """A condition under which no later iteration can change anything."""
    if not (step := _sole_reduction(loop)) or not step.variable.type.is_bool:
        return None
    if step.operator in ("or", *GREATEST):
        return step.variable
    return apply("not", step.variable) if step.operator in ("and", *LEAST) else None


def _in_strips(loop: For, settled: Expression, first: int, context: Context) -> Body:
    names, span, trips = context.names, loop.span, trip_count(loop)
    done, label = names.variable(I64, "done", mutable=True), names.fresh("settled")
    left, right = (names.variable(I64, name) for name in ("left", "right"))
    # A strip overshoots by no more than it has come, nor than a part of the whole.
    part = apply("floor_divide", trips, first * context.machine.loops.settling_parts)
    width = apply("max", apply("min", done, multiply(part, first)), first)
    is_over = apply("or", settled, apply("greater_equal", right, loop.stop))
    work = (
        Let(left, add(loop.start, done), span),
        Let(right, add(left, apply("min", width, subtract(trips, done))), span),
        replace(loop, start=left, stop=right),
        If(is_over, (Leave(label, span),), (), span),
        Assign(done, subtract(right, loop.start), span),
    )
    context.remark("unroll", span, "stops once its result is settled")
    return Declare(done, ZERO, span), Block(label, (While(work, span, loop.origin),), span)
