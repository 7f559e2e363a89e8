"""Packing: copy what a load reads into a contiguous panel, and read that in its place.

for k in depth:                      for k in depth: for j in columns: panel[k, j] = b[j, k]
    use b[j, k]                =>    for k in depth: use panel[k, j]
"""

from collections.abc import Callable
from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.ir.build import Names, cast, row_major, subtract, trip_count
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import Allocate, Body, Expression, For, Let, Load, Statement, Store
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import clone, walk


def pack_panel(
    load: Load,
    depth: For,
    column: Expression,
    width: Expression,
    across: Callable[[Body], For],
    values: Values,
    names: Names,
) -> tuple[Body, dict[Statement, Body]]:
    """The statements that fill the panel, and what reads it in place of those in `depth`.

    It has a row for each iteration of `depth`. `across` makes the loop over its `width` columns.
    A storage-only float is widened as it is packed, and so only once.
    """
    span, element = load.span, load.array.element.computed_in
    panel = row_major(names.variable(POINTER, "panel"), element, (trip_count(depth), width))
    place = subtract(depth.variable, depth.start), column
    indices = tuple(values.expression(values.form(index)) for index in load.indices)
    copy = replace(load, indices=indices), Store(panel, place, cast(element, load.variable), span)
    fill = For(depth.variable, depth.start, depth.stop, (across(copy),), False, span)
    allocation = Allocate(panel.base, element, panel.shape, SCRATCH_SITE, span)
    packing = allocation, *clone((fill,), names)
    if element == load.array.element:
        return packing, {load: (Load(load.variable, panel, place, span),)}
    wide = names.variable(element)
    narrow = Let(load.variable, cast(load.array.element, wide), span)
    reads: dict[Statement, Body] = {load: (Load(wide, panel, place, span), narrow)}
    for statement in walk(depth.body):
        if isinstance(statement, Let) and statement.value == cast(element, load.variable):
            reads[statement] = (replace(statement, value=wide),)
    return packing, reads
