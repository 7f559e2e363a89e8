"""Interchange the i-k-j form of a contraction into i-j-k, which can then be tiled.

    for i:                                   for i:
        for k:                         =>        for j:
            for j:                                   for k:
                c[i, j] += a[i, k] * b[k, j]             c[i, j] += a[i, k] * b[k, j]

What else the loop over `i` holds is distributed into loops of its own. Each element still takes its
terms in the same order.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.legality import is_free
from kernelctl.analysis.nests import (
    LoopAxis,
    contraction_operands,
    is_repeatable,
)
from kernelctl.analysis.values import Values
from kernelctl.ir.build import apply, conjunction, trip_count
from kernelctl.ir.effects import ALLOCATE, COMPUTE, does_only
from kernelctl.ir.nodes import Body, For, If, Load, Statement, Store
from kernelctl.ir.walk import changed_variables, clone, contains, defines, transform_outermost
from kernelctl.transforms.context import Context


def sink_contractions(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(rows: Statement) -> Body | None:
        if not isinstance(rows, For) or rows.schedule.cold:
            return None
        nests = [x for x in rows.body if isinstance(x, For) and x.body and type(x.body[-1]) is For]
        is_plain = does_only(rows.body, COMPUTE | ALLOCATE)
        if len(nests) != 1 or not is_plain or changed_variables(rows.body):
            return None
        depth = nests[0]
        columns = depth.body[-1]
        assert isinstance(columns, For)
        local = aliases.within((rows,))
        others = [x for x in rows.body if not is_repeatable(x, local)]
        if any(defines(x) and not isinstance(x, For) for x in others):
            return None
        if depth.parallel or not _accumulates(rows, depth, columns, values, local):
            return None
        position = others.index(depth)
        swapped = replace(columns, body=(replace(depth, body=(*depth.body[:-1], *columns.body)),))
        common = tuple(x for x in rows.body if x not in others)
        parts = others[:position], [swapped], others[position + 1 :]
        loops = [replace(rows, body=(*common, *part)) for part in parts if part]
        apart = tuple(x for loop in loops for x in clone((loop,), context.names))
        least = context.machine.loops.contraction_least_trips
        large = (apply("greater_equal", trip_count(x), least) for x in (rows, depth))
        return (If(conjunction(large), apart, (rows,), rows.span),)

    return transform_outermost(body, change)


def _accumulates(rows: For, depth: For, columns: For, values: Values, aliases: Aliases) -> bool:
    """Whether `depth` only revisits elements, with loads that rows and columns can share."""
    bounds = depth.start, depth.stop, columns.start, columns.stop
    if contains(columns.body, For) or not Dependence(rows, values).is_invariant(*bounds):
        return False
    if changed_variables(depth.body) or not all(is_repeatable(x, aliases) for x in depth.body[:-1]):
        return False
    down, deep, along = (LoopAxis(loop, loop.body, values) for loop in (rows, depth, columns))
    accesses = accesses_in(depth.body)
    written = [x for x in accesses if not aliases.is_read_only(x.array)]
    loads = [x for x in accesses if isinstance(x, Load) and x not in written]
    return (
        any(isinstance(access, Store) for access in written)
        and all(map(deep.ignores, written))
        and bool(contraction_operands(loads, down, along))
        and is_free(rows, values, aliases, False)
        # A prange promises nothing about columns that meet from different iterations of `depth`.
        and is_free(replace(columns, parallel=False), values, aliases, False)
    )
