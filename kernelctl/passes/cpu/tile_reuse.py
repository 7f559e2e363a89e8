"""Register tiling and packing, for a nest whose innermost loop reuses its loads.

In a contraction, a table of distances or the like, some loads depend on the row alone and some on
the column alone. A tile of rows by columns then loads each value once for many results. The column
loads of a tile are first copied into a contiguous panel, which stays in cache for all its rows.
The innermost loop keeps its order, so results do not change.
"""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.nests import LoopPair, PairedLoop, free_nest
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, array_name, conjunction, subtract, trip_count
from kernelctl.ir.effects import COMPUTE, does_only
from kernelctl.ir.nodes import Body, Expression, For, If, Load, Statement, Store
from kernelctl.ir.walk import (
    changed_variables,
    contains,
    transform,
    transform_outermost,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.packing import pack_panel
from kernelctl.transforms.tiling import Tiles

_BAND_ROWS = 528  # enough rows that packing costs a few percent
_DEPTHS = 4, 1 << 15  # outside these, a panel is not worth making or does not fit any cache
_MOST_STATEMENTS = 100
# Each row takes an address register, and may share its cache set with all the others. LLVM also
# loads every row's value before it uses any, and spills them past this many.
_MOST_ROWS = 8


class _Reuse(NamedTuple):
    rows: PairedLoop
    columns: PairedLoop
    depth: For  # the innermost loop
    conditions: list[Expression]  # under which it runs
    panels: list[Load]


def tile_reuse(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        deep = isinstance(loop, For) and loop.body and isinstance(loop.body[-1], For)
        if not (deep and contains(loop.body[-1].body, For)):  # type: ignore[union-attr]
            return None
        local = aliases.within((loop,))
        nest = free_nest(loop, values, local, context.settings.fast_math)
        reuse = nest and _find_reuse(nest, Dependence(loop, values), local)  # type: ignore[arg-type]
        return _tiled(loop, nest, reuse, values, context) if nest and reuse else None

    return transform_outermost(body, change)


def _find_reuse(nest: LoopPair, dependence: Dependence, aliases: Aliases) -> _Reuse | None:
    # Packing reads ahead of the source's order, so nothing may be able to cut that order short.
    if not does_only(nest.body, COMPUTE):
        return None
    body, conditions = nest.body, list[Expression]()
    while len(holders := [x for x in body if contains((x,), For)]) == 1:
        holder = holders[0]
        if not isinstance(holder, If) or not dependence.is_invariant(holder.condition):
            break
        body, conditions = holder.then, [*conditions, holder.condition]
    depth = holders[0] if len(holders) == 1 else None
    if (
        not isinstance(depth, For)
        or contains(depth.body, For)
        or len(depth.body) > _MOST_STATEMENTS
    ):
        return None
    if not dependence.is_invariant(depth.start, depth.stop):
        return None
    rows, columns = nest.outer, nest.inner
    stores = [access for access in accesses_in(nest.body) if isinstance(access, Store)]
    if stores and all(rows.variance.pattern(store) == "contiguous" for store in stores):
        rows, columns = columns, rows

    def only_along(axis: PairedLoop, other: PairedLoop) -> list[Load]:
        loads = (x for x in depth.body if isinstance(x, Load) and aliases.is_read_only(x.array))
        return [
            load
            for load in loads
            if axis.variance.pattern(load) != "uniform" == other.variance.pattern(load)
        ]

    counters = {depth.variable.name, columns.loop.variable.name}
    elsewhere = dependence.inside - counters
    panels = [
        load
        for load in only_along(columns, rows)
        if dependence.is_fixed(load.array)
        and not any(dependence.values.form(index).mentions(elsewhere) for index in load.indices)
    ]
    if not panels or not only_along(rows, columns):
        return None
    return _Reuse(rows, columns, depth, conditions, panels)


def _tile_shape(reuse: _Reuse, native: int, sums: int, context: Context) -> tuple[int, int]:
    """The rows and lanes of a tile that fills the registers."""
    settings = context.settings

    def rows_that_fit(lanes: int) -> int:
        registers = max(lanes // native, 1)
        spare = context.machine.vector_registers - registers * len(reuse.panels) - 2
        return spare // (registers * max(sums, 1))

    wide = rows_that_fit(2 * native) > _MOST_ROWS
    lanes = settings.lanes or min((4 if wide else 2) * native, 64)
    return settings.unroll or min(max(rows_that_fit(lanes), 2), _MOST_ROWS), lanes


def _tiled(
    loop: Statement, nest: LoopPair, reuse: _Reuse, values: Values, context: Context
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
        fill, read = pack_panel(load, depth, column, lanes, tiles.across, values, names)
        packing += fill
        packed[load] = (read,)
    hot = replace(depth, body=transform(depth.body, packed.get), schedule=nodes.Schedule(hot=True))
    body = transform_outermost(nest.body, lambda x: (hot,) if x is depth else None)
    work = (*packing, *tiles.sweep(body))
    tiled = tiles.loop(settings.tile or _BAND_ROWS, lanes, work)

    sources = " and ".join(dict.fromkeys(array_name(load.array) for load in reuse.panels))
    note = f"tiles of {group} x {lanes} in registers, with panels of {sources} packed"
    context.remark("tiling", nest.outer.loop.span, note)
    worthwhile = conjunction(
        [
            apply("greater_equal", trip_count(rows.loop), group),
            apply("greater_equal", trip_count(columns.loop), max(native // 2, 2)),
            apply("greater_equal", length, _DEPTHS[0]),
            apply("less_equal", length, _DEPTHS[1]),
            *reuse.conditions,
        ]
    )
    return (If(worthwhile, (tiled,), (loop,), loop.span),)
