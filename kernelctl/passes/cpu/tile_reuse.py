"""Register tiling and packing of a contraction, or any nest whose innermost loop reuses its loads.

    for i: for j:                            for each tile:
        for k:                         =>        panel[k, j - left] = b[k, j]    # for all k and j
            s += a[i, k] * b[k, j]               for a few i at once, with j on the lanes:
                                                     for k: s += a[i, k] * panel[k, j - left]

Some loads depend on the row alone and some on the column alone, so a tile loads each value once for
many results. The panel is contiguous, and stays in cache for all the tile's rows. The innermost
loop keeps its order, so results do not change.
"""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.nests import (
    LoopAxis,
    LoopNest,
    contraction_operands,
    find_contraction,
    loop_pair,
)
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, array_name, conjunction, integer, subtract, trip_count
from kernelctl.ir.effects import COMPUTE, does_only
from kernelctl.ir.nodes import Body, Expression, For, If, Load, Statement, Store
from kernelctl.ir.walk import (
    changed_variables,
    contains,
    transform,
    transform_outermost,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import TILED_STATEMENTS
from kernelctl.transforms.packing import pack_panel
from kernelctl.transforms.tiling import Tiles


class _Reuse(NamedTuple):
    rows: LoopAxis
    columns: LoopAxis
    depth: For  # the innermost loop
    conditions: list[Expression]  # under which it runs
    panels: list[Load]
    narrow: list[Load]  # of storage-only floats for the rows, which are widened beforehand


def tile_reuse(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        deep = isinstance(loop, For) and loop.body and isinstance(loop.body[-1], For)
        if not (deep and contains(loop.body[-1].body, For)):  # type: ignore[union-attr]
            return None
        nest = loop_pair(loop, values, aliases)
        reuse = _find_reuse(nest) if nest else None
        if not (nest and reuse and nest.is_free(context.settings.fast_math)):
            return None
        return _tiled(loop, nest, reuse, values, context)

    return transform_outermost(body, change)


def _find_reuse(nest: LoopNest) -> _Reuse | None:
    # Packing reads ahead of the source's order, so nothing may be able to cut that order short.
    contraction = find_contraction(nest) if does_only(nest.body, COMPUTE) else None
    if contraction is None or len(contraction.depth.loop.body) > TILED_STATEMENTS:
        return None
    (rows, columns), depth = nest.axes, contraction.depth.loop
    stores = [access for access in accesses_in(nest.body) if isinstance(access, Store)]
    if stores and all(map(rows.streams, stores)):
        rows, columns = columns, rows
    loads = (x for x in depth.body if isinstance(x, Load) and nest.aliases.is_read_only(x.array))
    operands = contraction_operands(loads, rows, columns)
    affine = [x for x, axis in operands.items() if nest.is_affine_load(x, depth, axis.loop)]
    panels = [load for load in affine if operands[load] is columns]
    counters = rows.loop.variable.name, depth.variable.name

    def is_matrix(load: Load) -> bool:
        """A copy of overlapping windows would be far larger than their array."""
        return not any(all(map(nest.values.form(x).coefficient, counters)) for x in load.indices)

    narrow = [x for x in affine if operands[x] is rows and x.array.element.is_storage_only]
    narrow = [*filter(is_matrix, narrow)]
    return _Reuse(rows, columns, depth, contraction.conditions, panels, narrow) if panels else None


def _tile_shape(reuse: _Reuse, native: int, sums: int, context: Context) -> tuple[int, int]:
    """The rows and lanes of a tile that fills the registers."""
    settings = context.settings

    def rows_that_fit(lanes: int) -> int:
        registers = max(lanes // native, 1)
        spare = context.machine.vector_registers - registers * len(reuse.panels) - 2
        return spare // (registers * max(sums, 1))

    most_rows = context.machine.loops.register_tile_rows
    wide = rows_that_fit(2 * native) > most_rows
    lanes = settings.lanes or min((4 if wide else 2) * native, 64)
    return settings.unroll or min(max(rows_that_fit(lanes), 2), most_rows), lanes


def _tiled(
    loop: Statement, nest: LoopNest, reuse: _Reuse, values: Values, context: Context
) -> Body:
    settings, names = context.settings, context.names
    rows, columns, depth = reuse.rows, reuse.columns, reuse.depth
    sums = changed_variables(depth.body)
    bits = max(x.type.bits for x in [*sums, *(load.variable for load in reuse.panels)])
    native = context.machine.vector_bits // bits
    group, lanes = _tile_shape(reuse, native, len(sums), context)
    tiles = Tiles(nest, rows, columns, group, lanes, context)

    length = trip_count(depth)
    column = subtract(columns.loop.variable, tiles.left)
    packing: list[Statement] = []
    packed: dict[Statement, Body] = {}
    for load in reuse.panels:
        fill, reads = pack_panel(load, depth, column, integer(lanes), tiles.across, values, names)
        packing += fill
        packed |= reads
    widening: list[Statement] = []
    along = subtract(depth.variable, depth.start)

    def through_depth(copy: Body) -> For:
        return For(
            depth.variable,
            depth.start,
            depth.stop,
            copy,
            False,
            depth.span,
            1,
            nodes.Schedule(native),
        )

    for load in reuse.narrow:
        fill, reads = pack_panel(load, rows.loop, along, length, through_depth, values, names)
        widening += (replace(x, parallel=nest.loop.parallel) if type(x) is For else x for x in fill)
        packed |= reads
    hot = replace(depth, body=transform(depth.body, packed.get), schedule=nodes.Schedule(hot=True))
    body = transform_outermost(nest.body, lambda x: (hot,) if x is depth else None)
    work = (*packing, *tiles.sweep(body))
    tiled = tiles.loop(settings.tile or context.machine.memory.tile_band_rows, lanes, work)

    sources = " and ".join(dict.fromkeys(array_name(load.array) for load in reuse.panels))
    note = f"tiles of {group} x {lanes} in registers, with panels of {sources} packed"
    context.remark("tiling", nest.span, note)
    worthwhile = conjunction(
        [
            apply("greater_equal", trip_count(rows.loop), group),
            apply("greater_equal", trip_count(columns.loop), max(native // 2, 2)),
            apply("greater_equal", length, context.machine.memory.tile_least_depth),
            apply("less_equal", length, context.machine.memory.tile_most_depth),
            *reuse.conditions,
        ]
    )
    return (If(worthwhile, (*widening, tiled), (loop,), loop.span),)
