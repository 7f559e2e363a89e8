"""Loop tiling of a two-deep nest, with its rows unrolled and jammed and its columns vectorised.

for i in rows:                       for tile in tiles:
    for j in columns:          =>        for i in range(top, bottom, group):
        body(i, j)                           for j in range(left, right), on the lanes:
                                                 body(i, j); body(i + 1, j); ...
"""

from kernelctl.analysis.nests import LoopAxis, LoopNest
from kernelctl.ir.build import ZERO, add, apply, divide_up, integer, multiply, subtract, trip_count
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Body, Expression, For, Let, Schedule, Statement
from kernelctl.ir.types import I64
from kernelctl.ir.walk import clone
from kernelctl.transforms.context import Context
from kernelctl.transforms.unroll_and_jam import jam


class Tiles:
    """Columns go to the lanes, and rows are jammed in groups. Tiles run along the columns first."""

    def __init__(
        self,
        nest: LoopNest,
        rows: LoopAxis,
        columns: LoopAxis,
        group: int,
        lanes: int,
        context: Context,
    ) -> None:
        self.nest = nest
        self.rows = rows
        self.columns = columns
        self.group = group
        self.lanes = lanes
        self.context = context
        self.top, self.bottom, self.left, self.right = (
            context.names.variable(I64, name) for name in ("top", "bottom", "left", "right")
        )
        context.tiled.add(loop_id(nest.loop))
        context.record_lanes(columns.loop, columns.variance, lanes)

    def across(self, body: Body) -> For:
        """`body` for each column of the tile, on the lanes."""
        return _part(self.columns.loop, self.left, self.right, body, lanes=self.lanes)

    def sweep(self, body: Body) -> Body:
        """`body` for each element of the tile: whole groups of rows, then single ones."""
        loop, names = self.rows.loop, self.context.names
        spare = apply("modulo", subtract(self.bottom, self.top), self.group)
        middle = subtract(self.bottom, spare)
        jammed = self.across(jam(body, loop.variable, self.group, self.rows.variance, names))
        grouped = _part(loop, self.top, middle, (jammed,), self.group)
        single = _part(loop, middle, self.bottom, (self.across(body),))
        return (*clone((grouped,), names), *clone((single,), names))

    def loop(self, most_rows: int, width: int, work: Body) -> Statement:
        """`work` for each tile, in parallel if the nest's outer loop was."""
        rows, columns, outer = self.rows.loop, self.columns.loop, self.nest.loop
        row_count = trip_count(rows)
        # Equal heights, so that no thread is left with a sliver.
        bands = divide_up(row_count, most_rows)
        height = multiply(divide_up(divide_up(row_count, bands), self.group), self.group)
        across = divide_up(trip_count(columns), width)
        tile, span = self.context.names.variable(I64, "tile"), outer.span
        band: Expression = apply("floor_divide", tile, across)
        top = add(rows.start, multiply(band, height))
        left = add(columns.start, multiply(subtract(tile, multiply(band, across)), width))
        corners = (
            Let(self.top, apply("min", top, rows.stop), span),
            Let(self.bottom, apply("min", add(self.top, height), rows.stop), span),
            Let(self.left, left, span),
            Let(self.right, apply("min", add(self.left, integer(width)), columns.stop), span),
        )
        parallel = outer.parallel or self.nest.loops[-1].parallel
        return For(
            tile,
            ZERO,
            multiply(bands, across),
            (*corners, *work),
            parallel,
            span,
            origin=outer.origin,
        )


def _part(
    loop: For, start: Expression, stop: Expression, body: Body, step: int = 1, lanes: int = 1
) -> For:
    """Some of the loop's iterations, within one thread."""
    return For(
        loop.variable, start, stop, body, False, loop.span, step, Schedule(lanes), loop.origin
    )
