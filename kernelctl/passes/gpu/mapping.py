"""Decide what the host runs, and turn each other loop into launches.

The host runs the statements outside all loops, and the serial loops that launch or allocate.
"""

from kernelctl.errors import CompileError
from kernelctl.ir.build import apply
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.gpu import RECORD
from kernelctl.ir.nodes import Allocate, Body, For, If, Print, Statement, While
from kernelctl.ir.types import U8
from kernelctl.ir.walk import defines, transform_outermost, walk
from kernelctl.passes.context import Context
from kernelctl.passes.gpu.arithmetic import product
from kernelctl.passes.gpu.grids import map_to_threads
from kernelctl.passes.gpu.histograms import map_with_private_copies
from kernelctl.passes.gpu.local_arrays import escapes, greatest
from kernelctl.passes.gpu.nests import Nest, is_short
from kernelctl.passes.gpu.reuse import map_with_reuse
from kernelctl.passes.gpu.rows import map_to_workgroups
from kernelctl.passes.gpu.segments import map_to_segments
from kernelctl.passes.gpu.single import map_to_one_thread
from kernelctl.passes.gpu.state import Decisions, Mapper
from kernelctl.passes.gpu.teams import has_inner_level
from kernelctl.passes.gpu.transposes import map_transposed

_CHEAPER_THAN_A_LAUNCH = 64  # turns
_ENOUGH_THREADS = 4096


def refuse_printing(body: Body, _: Context) -> Body:
    for statement in walk(body):
        if isinstance(statement, Print):
            hint = "remove it, or debug with the target 'cpu'"
            raise CompileError("print works only on the CPU", statement.span, hint)
    return body


def map_loops(body: Body, context: Context, decisions: Decisions) -> Body:
    mapper = Mapper(body, context, decisions)
    decisions.loops.update(x.span for x in walk(body) if isinstance(x, For | While))

    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.parallel:
            return _map_nest(Nest(loop, mapper), mapper)
        if not isinstance(loop, For | While):
            return None
        if not _needs_host(loop, mapper):
            return map_to_one_thread(loop, mapper)
        decisions.notes.setdefault(loop.span, "the host, with launches in each turn")
        return None

    record = Allocate(RECORD, U8, (), SCRATCH_SITE, body[0].span) if body else None
    return (record, *transform_outermost(body, change)) if record else body


def _needs_host(loop: For | While, mapper: Mapper) -> bool:
    statements, values = list(walk(loop.body)), mapper.values
    nests = (x for x in statements if isinstance(x, For) and x.parallel)
    if not all(is_short(nest, values, _CHEAPER_THAN_A_LAUNCH) for nest in nests):
        return True
    extents = [extent for x in statements if isinstance(x, Allocate) for extent in x.shape]
    inside = {x.name for statement in (loop, *statements) for x in defines(statement)}
    return escapes(loop) or any(greatest(x, inside, values) is None for x in extents)


def _map_nest(nest: Nest, mapper: Mapper) -> Body:
    if tiled := map_with_reuse(nest, mapper):
        return (If(*tiled, _map_untiled(nest, mapper), nest.span),)
    return _map_untiled(nest, mapper)


def _map_untiled(nest: Nest, mapper: Mapper) -> Body:
    if not has_inner_level(nest.body, mapper):
        return (
            map_with_private_copies(nest, mapper)
            or map_transposed(nest, mapper)
            or map_to_segments(nest, mapper)
            or map_to_threads(nest, mapper)
        )
    if not _coalesces_outside(nest, mapper):
        return map_to_workgroups(nest, mapper)
    many = apply("greater_equal", product(axis.count for axis in nest.axes), _ENOUGH_THREADS)
    return (If(many, map_to_threads(nest, mapper), map_to_workgroups(nest, mapper), nest.span),)


def _coalesces_outside(nest: Nest, mapper: Mapper) -> bool:
    """Whether the inner loops go down columns, so that threads do better along the outer one."""
    loops = [x for x in walk(nest.body) if isinstance(x, For) and x.parallel]
    inner = [Nest(loop, mapper) for loop in loops]
    return not nest.loop.schedule.cold and any(
        nest.axes[-1].streams(access) and each.axes[-1].variance.pattern(access) == "strided"
        for each in inner
        for access in each.accesses
    )
