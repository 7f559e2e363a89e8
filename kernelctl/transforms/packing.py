"""Packing: copy what a load reads into a contiguous panel, and read that in its place.

for k in depth:                      for k in depth: for j in columns: panel[k, j] = b[j, k]
    use b[j, k]                =>    for k in depth: use panel[k, j]
"""

from collections.abc import Callable
from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.ir.build import Names, integer, row_major, subtract, trip_count
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import Allocate, Body, Expression, For, Load, Store
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import clone


def pack_panel(
    load: Load,
    depth: For,
    column: Expression,
    width: int,
    across: Callable[[Body], For],
    values: Values,
    names: Names,
) -> tuple[Body, Load]:
    """The statements that fill the panel, and the load that reads it in place of `load`.

    It has a row for each iteration of `depth`. `across` makes the loop over its `width` columns.
    """
    span, element = load.span, load.array.element
    panel = row_major(
        names.variable(POINTER, "panel"), element, (trip_count(depth), integer(width))
    )
    place = subtract(depth.variable, depth.start), column
    indices = tuple(values.expression(values.form(index)) for index in load.indices)
    copy = replace(load, indices=indices), Store(panel, place, load.variable, span)
    fill = For(depth.variable, depth.start, depth.stop, (across(copy),), False, span)
    allocation = Allocate(panel.base, element, panel.shape, SCRATCH_SITE, span)
    return (allocation, *clone((fill,), names)), Load(load.variable, panel, place, span)
