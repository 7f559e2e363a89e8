"""Pack short rows that an inner nest reads again and again into a transposed panel.

    for i in prange(n):                  for each strip of i:
        for c in range(m):         =>        panel[k, i - left] = x[i, k]    # for all i and k
            for k in range(d):               for i in strip:
                use x[i, k]                      for c: for k: use panel[k, i - left]

When each iteration compares its own row with many others, as a nearest-neighbour search does, the
outer loop can then be vectorised with contiguous loads, however short the rows are.
"""

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.legality import is_free
from kernelctl.analysis.nests import LoopNest
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, array_name, conjunction, integer, trip_count
from kernelctl.ir.effects import ALLOCATE, ATOMIC, COMPUTE, DIVERGE, does_only
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Body, For, If, Load, Statement
from kernelctl.ir.walk import clone, contains, transform, transform_outermost
from kernelctl.transforms.context import Context
from kernelctl.transforms.packing import pack_panel
from kernelctl.transforms.strip_mining import Strips


def pack_rows(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or loop.schedule.lanes > 1:
            return (loop,) if isinstance(loop, For) else None
        if loop_id(loop) in context.tiled:
            return (loop,)
        nests = [(a, b) for a in _loops(loop.body) for b in _loops(a.body)]
        # Packing reads ahead of the source's order, so nothing may be able to cut that short.
        if len(nests) != 1 or not does_only(loop.body, COMPUTE | ATOMIC | ALLOCATE | DIVERGE):
            return None
        ((repeat, along),) = nests
        loads = _reused_rows(LoopNest(loop, values, aliases, depth=1), repeat, along)
        if not loads or not is_free(loop, values, aliases, context.settings.fast_math):
            return None
        return _packed(loop, repeat, along, loads, values, context)

    return transform_outermost(body, change)


def _loops(body: Body) -> list[For]:
    return [statement for statement in body if isinstance(statement, For)]


def _reused_rows(nest: LoopNest, repeat: For, along: For) -> list[Load]:
    """The loads to pack, if that leaves none in the innermost loop that lanes would gather."""
    bounds = repeat.start, repeat.stop, along.start, along.stop
    if contains(along.body, For, nodes.While) or not nest.is_fixed(*bounds):
        return []
    variance = nest.axes[0].variance
    awkward = [x for x in accesses_in(along.body) if variance.pattern(x) in ("strided", "gathered")]
    loads = [
        load
        for load in awkward
        if isinstance(load, Load) and load in along.body
        if nest.is_affine_load(load, nest.loop, along)
    ]
    return loads if len(loads) == len(awkward) else []


def _packed(
    loop: For, repeat: For, along: For, loads: list[Load], values: Values, context: Context
) -> Body:
    names, length, memory = context.names, trip_count(along), context.machine.memory
    width = memory.panel_columns
    strips = Strips(loop, integer(width), names)
    packing: list[Statement] = []
    packed: dict[Statement, Body] = {}
    for load in loads:
        fill, reads = pack_panel(
            load, along, strips.column, integer(width), strips.across, values, names
        )
        packing += fill
        packed |= reads
    work = (*packing, *clone((strips.across(transform(loop.body, packed.get)),), names))
    sources = " and ".join(dict.fromkeys(array_name(load.array) for load in loads))
    context.remark("tiling", loop.span, f"short rows of {sources} packed, {width} at a time")
    worthwhile = conjunction(
        [
            apply("greater_equal", trip_count(repeat), memory.panel_least_reuse),
            apply("less_equal", length, memory.panel_longest_row),
        ]
    )
    return (If(worthwhile, (strips.each(work),), (loop,), loop.span),)
