"""Transpose square tiles in shared memory, where a nest reads and writes along different axes.

    y[i, j] = x[j, i]              =>    tile[j, i] = x[j, i]        # neighbouring threads along i
                                         barrier
                                         y[i, j] = tile[j, i]        # neighbouring threads along j

Both its loads and its stores are then coalesced.
"""

from kernelctl.analysis.nests import LoopAxis
from kernelctl.ir.build import ZERO, add, apply, array_name, conjunction, integer, multiply
from kernelctl.ir.effects import ALLOCATE, ORDINARY, does_only
from kernelctl.ir.nodes import Barrier, Body, If, Load, Statement, Store
from kernelctl.ir.types import I64
from kernelctl.ir.walk import changed_variables, clone, splice
from kernelctl.passes.gpu.arithmetic import serial, split, when
from kernelctl.passes.gpu.grids import map_to_threads
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper
from kernelctl.passes.gpu.tiles import Tiling, loads_ahead


def map_transposed(nest: GridNest, mapper: Mapper) -> Body | None:
    *others, columns = nest.axes
    if (
        nest.loop.schedule.cold
        or changed_variables(nest.body)
        or not does_only(nest.body, ORDINARY & ~ALLOCATE)
    ):
        return None
    early = [x for x in loads_ahead(nest.body, nest) if columns.leaps(x)] if others else []
    rows = next((axis for axis in others if any(map(axis.streams, early))), None)
    if rows is None:
        return None
    loads = [load for load in early if rows.streams(load)]
    launcher = Launcher(mapper, mapper.workgroup(mapper.tuning.grid_workgroup), nest.span)
    threads, size = launcher.workgroup, sum(load.array.element.size for load in loads)
    wanted = mapper.tuning.transposed_sides
    sides = [
        side
        for side in wanted
        if side <= threads <= side * side
        and side * side * len(loads) <= mapper.tuning.loads_in_flight * threads
        and side * (side + 1) * size + 16 * len(loads) <= launcher.spare_bytes
    ]
    if not sides:
        return None
    side = min(sides, key=lambda side: abs(side - (mapper.settings.tile or wanted[0])))
    sources = " and ".join(dict.fromkeys(array_name(load.array) for load in loads))
    note = f"tiles of {side} x {side} of {sources} are transposed in shared memory"
    mapper.context.remark("tiling", nest.span, note)
    tiled = _tiled(Tiling(nest, launcher, {rows: side, columns: side}), rows, loads, side)
    large = conjunction(apply("greater_equal", axis.count, wanted[-1]) for axis in (rows, columns))
    return (If(large, tiled, map_to_threads(nest, mapper), nest.span),)


def _tiled(tiling: Tiling, rows: LoopAxis, loads: list[Load], side: int) -> Body:
    nest, launcher = tiling.nest, tiling.launcher
    names, span, columns = launcher.names, nest.span, nest.axes[-1]
    slow, quick = split(launcher.thread, side)
    step, pitch = launcher.workgroup // side, side + 1  # the odd pitch spreads a column over banks
    row = names.variable(I64)
    fetches: list[Statement] = []
    stores: list[Statement] = []
    transposed: dict[Statement, Body] = {}
    for load in loads:
        tile = launcher.shared(load.array.element, side * pitch, load.array.base.name)
        for offset in range(0, side, step):
            column, value = add(slow, offset), names.variable(tile.element)
            indices = tiling.indices(load, tiling.clamped({rows: quick, columns: column}))
            fetches.append(Load(value, load.array, indices, load.span))
            stores.append(Store(tile, (add(multiply(column, pitch), quick),), value, load.span))
        place = add(multiply(quick, pitch), add(slow, row))
        transposed[load] = (Load(load.variable, tile, (place,), load.span),)
    places = {rows: add(slow, row), columns: quick}
    body = clone(splice(nest.body, transposed.get), names, tiling.exact(places))
    sweep = serial(row, ZERO, integer(side), (when(tiling.covers(places), body, span),), span, step)
    return tiling.finish((*fetches, *stores, Barrier(span), sweep))
