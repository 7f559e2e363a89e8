"""Tile a loop over columns that holds a loop down each, so that memory is read along the rows.

    for j in prange(m):                  for each wide strip of j:
        s = 0                      =>        for j in strip: saved[j] = 0
        for i in range(n):                   for each band of a few i:
            s += a[i, j]                         for j in strip: for i in band: saved[j] += a[i, j]
        y[j] = s                             for j in strip: y[j] = saved[j]

As written, the nest uses a sliver of each row before it leaps to the next, which defeats the
prefetchers. Each column's variables are expanded into scratch arrays, and it keeps its own order.
"""

from dataclasses import replace
from itertools import groupby

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.cost import straight_cycles
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.legality import is_free
from kernelctl.analysis.nests import (
    LoopAxis,
)
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    WORKER_COUNT,
    apply,
    conjunction,
    divide_up,
    integer,
    row_major,
    trip_count,
)
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.machine import CACHE_LINE, Machine
from kernelctl.ir.nodes import Body, For, Let, Load, Statement, Store, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import (
    changed_variables,
    clone,
    contains,
    defines,
    free_variables,
    transform_outermost,
    walk,
)
from kernelctl.transforms.compensated_sums import is_accurate
from kernelctl.transforms.context import Context
from kernelctl.transforms.strip_mining import Strips


def stream_rows(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    aliases = context.aliases(body)
    memory = context.machine.memory

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        if loop.schedule.cold or loop.schedule.lanes > 1 or loop.schedule.strips:
            return (loop,)
        inner = [x for x in loop.body if isinstance(x, For) and not contains(x.body, For)]
        if not inner or values.interval(values.trips(loop))[1] < memory.strip_columns:
            return None
        columns, dependence = Variance(loop, values), Dependence(loop, values)
        descents = [x for x in inner if _descends(x, columns, dependence, context.machine)]
        if not descents or changed_variables(loop.body):
            return None
        if not is_free(loop, values, aliases, context.settings.fast_math):
            return None
        return _streamed(loop, descents, columns, context)

    return transform_outermost(body, change)


def _descends(loop: For, columns: Variance, dependence: Dependence, machine: Machine) -> bool:
    values, memory = columns.values, machine.memory
    if not dependence.is_invariant(loop.start, loop.stop) or loop.schedule.lanes > 1:
        return False
    if not 8 * memory.prefetch_streams < values.interval(values.trips(loop))[1] < 1 << 61:
        return False
    rows, accesses = LoopAxis(loop, loop.body, values), accesses_in(loop.body)
    return (
        straight_cycles(walk(loop.body), machine) <= memory.column_bound_cycles
        and all(columns.pattern(x) in ("uniform", "contiguous") for x in accesses)
        and any(columns.pattern(x) == "contiguous" and rows.leaps(x) for x in accesses)
    )


def _streamed(loop: For, descents: list[For], columns: Variance, context: Context) -> Body | None:
    names, span, memory = context.names, loop.span, context.machine.memory
    # Indices are computed again in each stage, so that the analyses still see through them.
    cheap: list[Statement] = []
    kept: list[Variable] = []
    for statement in loop.body:
        is_let = isinstance(statement, Let) and columns.step(statement.variable) is not None
        if is_let and not any(x in kept for x in free_variables((statement,))):
            cheap.append(statement)
        else:
            kept += defines(statement) if not isinstance(statement, For) else ()
    rest = (statement for statement in loop.body if statement not in cheap)
    stages = [tuple(run) for _, run in groupby(rest, lambda x: x in descents and x)]
    inputs = [[x for x in free_variables(stage) if x in kept] for stage in stages]
    saved = list(dict.fromkeys(variable for group in inputs for variable in group))
    if len(saved) > memory.strip_variables or any(
        x.type == POINTER or columns.is_uniform(x) for x in saved
    ):
        return None

    share = divide_up(trip_count(loop), WORKER_COUNT) if loop.parallel else trip_count(loop)
    widest = min(context.settings.tile or memory.strip_columns, memory.strip_columns)
    # Equal widths, in whole cache lines, so that no thread is left with a sliver.
    even = divide_up(share, apply("max", divide_up(share, widest), 1))
    width = apply("and", apply("add", apply("max", even, 1), CACHE_LINE - 1), -CACHE_LINE)
    strips = Strips(loop, width, names)
    scratch = {
        x: row_major(names.variable(POINTER, x.name), x.type, (integer(memory.strip_columns),))
        for x in saved
    }
    work: list[Statement] = [
        nodes.Allocate(x.base, x.element, x.shape, SCRATCH_SITE, span) for x in scratch.values()
    ]
    for stage, needed in zip(stages, inputs, strict=True):
        restoring: list[Statement] = []
        for variable in needed:
            value = names.variable(variable.type, variable.name) if variable.mutable else variable
            restoring.append(Load(value, scratch[variable], (strips.column,), span))
            if variable.mutable:
                accurate = is_accurate(variable, columns.values)
                restoring.append(nodes.Declare(variable, value, span, accurate))
        fresh = [*changed_variables(stage), *(x for each in stage for x in defines(each))]
        saving = [Store(scratch[x], (strips.column,), x, span) for x in fresh if x in scratch]
        if stage[0] in descents:
            (descent,) = (x for x in descents if x is stage[0])
            bands = Strips(descent, integer(memory.prefetch_streams), names)
            strip = strips.across((*cheap, *restoring, bands.across(descent.body), *saving))
            whole = replace(bands.each((strip,)), parallel=False)
        else:
            whole = strips.across((*cheap, *restoring, *stage, *saving))
        work += clone((whole,), names)
    note = f"columns go down together, {memory.prefetch_streams} rows at a time"
    context.remark("tiling", span, note)
    # A few columns share a cache line and short ones make one band, so strips would only cost.
    tests = [apply("greater_equal", trip_count(loop), memory.strip_least_columns)]
    outer = free_variables((loop,))
    if all(x in outer for x in free_variables((replace(descents[0], body=()),))):
        tests.append(apply("greater", trip_count(descents[0]), memory.prefetch_streams))
    return (nodes.If(conjunction(tests), (strips.each(tuple(work)),), (loop,), span),)
