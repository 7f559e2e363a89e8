"""Map loops to the device: decide what the host runs, and make launches of the other loops.

    for t in range(steps):               for t in range(steps):      # on the host
        for i in prange(n): ...    =>        launch a grid over i
    for i in range(n): ...               launch one thread for the loop

The host runs the statements outside all loops, and the serial loops that launch or allocate. Each
special mapping is imported when a kernel may need it, since a first call waits for the imports.
"""

from functools import partial, reduce

from kernelctl.errors import CompileError
from kernelctl.ir.build import apply, cast
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.gpu import GRID_SITE, MOST_ITERATIONS, RECORD
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import (
    Allocate,
    Atomic,
    Body,
    Call,
    Check,
    For,
    If,
    Print,
    Statement,
    Update,
    While,
)
from kernelctl.ir.types import F64, U8
from kernelctl.ir.walk import contains, defines, transform_outermost, walk
from kernelctl.passes.gpu.arithmetic import product
from kernelctl.passes.gpu.grids import map_to_threads
from kernelctl.passes.gpu.local_arrays import escapes, greatest
from kernelctl.passes.gpu.nests import GridNest, is_short
from kernelctl.passes.gpu.state import Decisions, Mapper
from kernelctl.transforms.context import Context


def refuse_printing(body: Body, _: Context) -> Body:
    for statement in walk(body):
        if isinstance(statement, Print):
            hint = "remove it, or debug with the target 'cpu'"
            raise CompileError("print works only on the CPU", statement.span, hint)
    return body


def map_loops(body: Body, context: Context, decisions: Decisions) -> Body:
    mapper = Mapper(body, context, decisions)
    decisions.loops.update(loop_id(x) for x in walk(body) if isinstance(x, For | While))

    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.parallel:
            nest = GridNest(loop, mapper)
            return (*_check_size(nest), *_map_nest(nest, mapper))
        if not isinstance(loop, For | While):
            return None
        if not _needs_host(loop, mapper):
            from kernelctl.passes.gpu.single import map_to_one_thread

            return map_to_one_thread(loop, mapper)
        mapper.note_serial(loop, "the host, with launches in each iteration")
        return None

    record = Allocate(RECORD, U8, (), SCRATCH_SITE, body[0].span) if body else None
    return (record, *transform_outermost(body, change)) if record else body


def _check_size(nest: GridNest) -> Body:
    if len(nest.axes) == 1:
        return ()
    counts = (cast(F64, axis.count) for axis in nest.axes)
    fits = apply("less_equal", reduce(partial(apply, "multiply"), counts), MOST_ITERATIONS)
    return (Check(fits, GRID_SITE, (), nest.span),)


def _needs_host(loop: For | While, mapper: Mapper) -> bool:
    statements, values = list(walk(loop.body)), mapper.values
    if contains(loop.body, Call):
        return True
    nests = (x for x in statements if isinstance(x, For) and x.parallel)
    if not all(is_short(nest, values, mapper.tuning.cheaper_than_a_launch) for nest in nests):
        return True
    extents = [extent for x in statements if isinstance(x, Allocate) for extent in x.shape]
    inside = {x.name for statement in (loop, *statements) for x in defines(statement)}
    return escapes(loop) or any(greatest(x, inside, values) is None for x in extents)


def _map_nest(nest: GridNest, mapper: Mapper) -> Body:
    # The threads of a workgroup would each repeat an atomic operation between its inner loops.
    if contains(nest.body, Atomic):
        return map_to_threads(nest, mapper)
    if not contains(nest.body, For):
        return _map_flat(nest, mapper)
    from kernelctl.passes.gpu.reuse import map_with_reuse

    if tiled := map_with_reuse(nest, mapper):
        return (If(*tiled, _map_deep(nest, mapper), nest.span),)
    return _map_deep(nest, mapper)


def _map_flat(nest: GridNest, mapper: Mapper) -> Body:
    """One thread for each iteration."""
    found = None
    if contains(nest.body, Update):
        from kernelctl.passes.gpu.histograms import map_with_private_copies

        found = map_with_private_copies(nest, mapper)
    if not found and len(nest.axes) > 1:
        from kernelctl.passes.gpu.transposes import map_transposed

        found = map_transposed(nest, mapper)
    return found or map_to_threads(nest, mapper)


def _map_deep(nest: GridNest, mapper: Mapper) -> Body:
    from kernelctl.passes.gpu.rows import map_to_workgroups
    from kernelctl.passes.gpu.segments import map_to_segments

    loops = (x for x in walk(nest.body) if isinstance(x, For) and x.parallel)
    if all(is_short(loop, mapper.values, mapper.tuning.one_thread_iterations) for loop in loops):
        return map_to_segments(nest, mapper) or _map_flat(nest, mapper)
    if not _coalesces_outside(nest, mapper):
        return map_to_workgroups(nest, mapper)
    many = apply(
        "greater_equal", product(axis.count for axis in nest.axes), mapper.tuning.enough_threads
    )
    return (If(many, map_to_threads(nest, mapper), map_to_workgroups(nest, mapper), nest.span),)


def _coalesces_outside(nest: GridNest, mapper: Mapper) -> bool:
    """Whether the inner loops go down columns, so that threads do better along the outer one."""
    loops = [x for x in walk(nest.body) if isinstance(x, For) and x.parallel]
    inner = [GridNest(loop, mapper) for loop in loops]
    return not nest.loop.schedule.cold and any(
        nest.axes[-1].streams(access) and each.axes[-1].variance.pattern(access) == "strided"
        for each in inner
        for access in each.accesses
    )
