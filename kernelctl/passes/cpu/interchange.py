"""Loop interchange: walk a nest in the order of its memory.

    for j in prange(m):                  for i in prange(n):
        for i in prange(n):        =>        for j in prange(m):
            y[i, j] = x[i, j]                    y[i, j] = x[i, j]

That is legal unless a dependence has the direction vector (<, >).

If reads and writes disagree, as in a transpose, the nest is tiled and its rows are unrolled and
jammed. shuffle_strides.py then transposes each group of rows in registers.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.nests import (
    LoopAxis,
    LoopNest,
    loop_pair,
)
from kernelctl.ir.machine import CACHE_LINE
from kernelctl.ir.nodes import Body, For, Load, Statement, While
from kernelctl.ir.walk import contains, transform, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.tiling import Tiles


def interchange_loops(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not (isinstance(loop, For) and loop.body and isinstance(loop.body[-1], For)):
            return None
        if contains(loop.body[-1].body, For, While):
            return None
        if (nest := loop_pair(loop, values, aliases)) is None:
            return None
        outer, inner = nest.axes
        shortest = context.machine.loops.interchange_least_trips
        if any(values.interval(values.trips(x.loop))[1] < shortest for x in (outer, inner)):
            return None
        if not (downward := _following(outer, inner)):
            return None
        is_free = nest.is_free(context.settings.fast_math)
        if _following(inner, outer):
            if not is_free:
                return None
            writes_downward = any(not isinstance(access, Load) for access in downward)
            rows, columns = (inner, outer) if writes_downward else (outer, inner)
            return _transposed(nest, rows, columns, context)
        if outer.loop.parallel == inner.loop.parallel and (is_free or _dependences_allow(nest)):
            note = "swapped with the loop inside it, to follow memory"
            context.remark("tiling", outer.loop.span, note)
            return (replace(inner.loop, body=(outer.loop,)),)
        return None

    return transform_outermost(body, change)


def interchange_outer_loops(body: Body, context: Context) -> Body:
    """Of three loops, make the outermost the middle one if only it follows some array's memory."""
    if context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or len(loop.body) != 1:
            return None
        middle = loop.body[0]
        if not (isinstance(middle, For) and middle.body and middle.parallel == loop.parallel):
            return None
        last = middle.body[-1]
        if not isinstance(last, For) or contains(last.body, For, While) or last.schedule.lanes > 1:
            return None
        nest = loop_pair(loop, values, aliases)
        if nest is None or _following(*nest.axes[::-1]):
            return None
        gains = any(map(LoopAxis(last, last.body, values).leaps, _following(*nest.axes)))
        if not (gains and nest.is_free(context.settings.fast_math)):
            return None
        context.remark("tiling", loop.span, "swapped with the loop inside it, to follow memory")
        return (replace(middle, body=(replace(loop, body=middle.body),)),)

    return transform(body, change)


def _dependences_allow(nest: LoopNest) -> bool:
    """Whether a serial nest may be interchanged, and gives up no loop that could be vectorised."""
    vectors = None if nest.loop.parallel else nest.dependences()
    if vectors is None:
        return False
    directions = {"".join(distance.direction for distance in vector) for vector in vectors}
    # A free outer loop takes the lanes where it is, and a free inner one has to stay free.
    is_outer_free, loses_inner = directions <= {"=<"}, "<=" in directions and "=<" not in directions
    return not ("<>" in directions or is_outer_free or loses_inner)


def _following(axis: LoopAxis, other: LoopAxis) -> list[Access]:
    """The accesses that are contiguous along `axis`, and leap along `other`."""
    accesses = accesses_in(axis.loop.body)
    return [x for x in accesses if axis.streams(x) and other.leaps(x)]


def _transposed(nest: LoopNest, rows: LoopAxis, columns: LoopAxis, context: Context) -> Body | None:
    settings = context.settings
    if (
        settings.lanes == 1
        or sum(1 for _ in walk(nest.body)) > context.machine.loops.transposed_statements
    ):
        return None
    size = max(access.array.element.size for access in _following(rows, columns))
    group = min(context.machine.vector_bits // 8 // size, 16)
    lanes = settings.lanes or min(CACHE_LINE // size, 16)
    tiles = Tiles(nest, rows, columns, group, lanes, context)
    note = f"tiles of {group} x {lanes}, transposed in registers"
    context.remark("tiling", nest.span, note)
    edge = settings.tile or context.machine.memory.transposed_tile_edge
    width = -(-edge // lanes) * lanes
    return (tiles.loop(edge, width, tiles.sweep(nest.body)),)
