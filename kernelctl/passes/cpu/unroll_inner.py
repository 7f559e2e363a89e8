"""Partial unrolling of small innermost loops that have no lanes of their own, to count less often.

    for i in range(n):                   for i in range(0, n & -4, 4):
        h[0, x[i]] += 1            =>        h[0, x[i]] += 1; h[1, x[i + 1]] += 1; ...
                                         for i in range(n & -4, n): h[0, x[i]] += 1

Where an array is privatised with several rows, as here, each copy of the body updates its own, so
that a run of equal indices does not wait on one element.
"""

from dataclasses import replace

from kernelctl.ir import nodes
from kernelctl.ir.build import add, apply, trip_count
from kernelctl.ir.effects import ATOMIC, COMPUTE, EXIT, FAULT, GUARD, POLL, WRITE, does_only, may
from kernelctl.ir.nodes import Body, For, Statement
from kernelctl.ir.walk import bodies, clone, contains, transform_outermost
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import UNROLLED_TILE_STATEMENTS
from kernelctl.transforms.polling import split_polls
from kernelctl.transforms.updates import in_own_row

_COPYABLE = COMPUTE | ATOMIC | FAULT | GUARD | EXIT | POLL


def unroll_scalar_loops(body: Body, context: Context) -> Body:
    count = context.settings.unroll or context.machine.loops.scalar_unroll
    count = 1 << count.bit_length() - 1
    largest = context.machine.loops.scalar_unroll_statements

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        if loop.schedule.cold or loop.schedule.lanes > 1:
            return (loop,)
        unsuitable = contains(loop.body, For, nodes.Table) or not does_only(loop.body, _COPYABLE)
        if unsuitable or count == 1 or loop.step > 1 or _size(loop.body) > largest:
            return None
        if not may(loop.body, WRITE | EXIT):
            return None  # what it carries between iterations sets its pace
        return _unrolled(loop, count, context)

    return transform_outermost(body, change)


def unroll_tiles(body: Body, context: Context) -> Body:
    """Unroll the inner loop of each register tile, to compute fewer addresses."""

    def change(loop: Statement) -> Body | None:
        if (
            not (isinstance(loop, For) and loop.schedule.hot)
            or _size(loop.body) > UNROLLED_TILE_STATEMENTS
        ):
            return None
        return _unrolled(loop, context.machine.loops.register_tile_unroll, context)

    return transform_outermost(body, change)


def _unrolled(loop: For, count: int, context: Context) -> Body:
    polls, work = split_polls(loop.body)
    copies = [
        clone(in_own_row(work, at), context.names, {loop.variable.name: add(loop.variable, at)})
        for at in range(count)
    ]
    middle = add(loop.start, apply("and", trip_count(loop), -count))
    unrolled = (*polls, *(statement for copy in copies for statement in copy))
    schedule = loop.schedule._replace(remainder=True)
    rest = clone((replace(loop, start=middle, body=work, schedule=schedule),), context.names)
    return (replace(loop, stop=middle, body=unrolled, step=count), *rest)


def _size(body: Body) -> int:
    return sum(
        1 if isinstance(x, nodes.If) and x.rare else 1 + sum(map(_size, bodies(x)))
        for x in split_polls(body)[1]
    )
