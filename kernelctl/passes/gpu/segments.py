"""Share an iteration's own reduction among a few threads, where each iteration has its own row.

    for i in prange(n):                  8 neighbouring threads for each i:
        for k in range(lo, hi):    =>        for k in range(lo + lane, hi, 8): share += v[k]
            s += v[k]                        s += sum of the shares, by shuffles

A sparse or dense matrix-vector product then reads its rows in coalesced pieces. This reassociates
the reduction, which is allowed for integers and under `fast_math`.
"""

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.legality import carried_obstacle
from kernelctl.analysis.nests import LoopAxis
from kernelctl.analysis.reductions import reduction_operator
from kernelctl.ir import nodes
from kernelctl.ir.build import FALSE, add, apply, multiply
from kernelctl.ir.effects import ALLOCATE, ASSIGN, FAULT, GUARD, LEAVE, POLL, READ, does_only, may
from kernelctl.ir.nodes import Assign, Body, Declare, Expression, For, If, Let, Statement, Variable
from kernelctl.ir.types import BOOL, I64
from kernelctl.ir.walk import changed_variables, clone, contains, transform, walk
from kernelctl.passes.gpu.arithmetic import cold, pieces, serial, split, when
from kernelctl.passes.gpu.collectives import butterfly
from kernelctl.passes.gpu.copies import Copy, interleave, most_copies
from kernelctl.passes.gpu.faults import can_stop, guarded
from kernelctl.passes.gpu.grids import map_to_threads
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper

_COPIES = 2  # iterations that a lane has in flight
_REPEATABLE = READ | ASSIGN | FAULT | GUARD | LEAVE | POLL  # every lane of a segment runs these


def map_to_segments(nest: GridNest, mapper: Mapper) -> Body | None:
    holder = next((x for x in nest.body if contains((x,), For)), None)
    subgroup = mapper.capabilities.subgroup
    if holder is None or len(nest.axes) > 1 or nest.loop.schedule.cold or subgroup < 4:
        return None
    at = nest.body.index(holder)
    before, after, loops = nest.body[:at], nest.body[at + 1 :], _versions(holder)
    if not loops or not does_only((*before, *loops), _REPEATABLE) or may(after, ALLOCATE):
        return None
    if contains(after, For, nodes.While):  # which one lane would run alone
        return None
    if changed_variables(nest.body) or not all(_is_shareable(x, mapper) for x in loops):
        return None
    inner, (axis,) = LoopAxis(loops[-1], loops[-1].body, mapper.values), nest.axes
    apart = ("strided", "gathered")
    if not any(
        inner.streams(x) and axis.variance.pattern(x) in apart for x in accesses_in((inner.loop,))
    ):
        return None
    dense = nest.is_fixed(inner.loop.start, inner.loop.stop)
    lanes = min(
        mapper.settings.lanes or (subgroup if dense else mapper.tuning.ragged_lanes), subgroup
    )
    mapper.note(axis.loop, f"{lanes} neighbouring threads for each iteration")
    mapper.note(inner.loop, f"shared among those {lanes} threads", lanes)
    nest.report_accesses(mapper)
    shared = _Segments(nest, mapper, lanes).build(before, holder, after)
    if not dense:
        return shared
    long = apply("greater_equal", inner.count, lanes)
    return (If(long, shared, map_to_threads(nest, mapper), nest.span),)


def _versions(holder: Statement) -> list[For]:
    """The loop, or its checked and unchecked copies."""
    if isinstance(holder, For):
        return [holder]
    if not isinstance(holder, If) or not holder.rare:
        return []
    branches = [
        [x for x in body if not isinstance(x, Let)] for body in (holder.then, holder.otherwise)
    ]
    loops = [body[0] for body in branches if len(body) == 1 and isinstance(body[0], For)]
    return loops if len(loops) == 2 and loops[0].schedule.cold else []


def _is_shareable(loop: For, mapper: Mapper) -> bool:
    simple = not contains(loop.body, For) and bool(changed_variables(loop.body))
    return simple and carried_obstacle(loop, mapper.settings.fast_math) is None


class _Segments:
    def __init__(self, nest: GridNest, mapper: Mapper, lanes: int) -> None:
        self.nest, self.names, self.lanes = nest, mapper.names, lanes
        self.launcher = Launcher(mapper, mapper.workgroup(mapper.tuning.grid_workgroup), nest.span)
        self.row, self.lane = split(self.launcher.thread, lanes)
        self.shares: list[Copy] = [{} for _ in range(_COPIES)]

    def build(self, before: Body, holder: Statement, after: Body) -> Body:
        """Every thread reaches the shuffles, whether it has a row or a fault."""
        names, span, launcher, (axis,) = self.names, self.nest.span, self.launcher, self.nest.axes
        rows = launcher.workgroup // self.lanes
        row = add(multiply(launcher.tile, rows), self.row)
        loop = next(x for x in walk((holder,)) if isinstance(x, For))
        start: list[Statement] = []
        combine: list[Statement] = []
        merge: list[Statement] = []
        for variable in changed_variables(loop.body):
            operator = reduction_operator(loop, variable) or ""
            total, *others = parts = [self._share(variable, copy) for copy in self.shares]
            start += [launcher.mapper.start_share(x, variable, operator, span) for x in parts]
            combine += [Assign(total, apply(operator, total, x), span) for x in others]
            combine += butterfly(total, operator, self.lanes, launcher.thread, names, span)
            merge.append(Assign(variable, apply(operator, variable, total), span))
        work = clone((*before, *transform((holder,), self._shared_out)), names, axis.at(row))
        live: Expression = apply("less", row, axis.count)
        work = (when(live, work, span),)
        if can_stop(work):
            stopped = names.variable(BOOL, "stopped", mutable=True)
            work = Declare(stopped, FALSE, span), *guarded(work, launcher.mapper, span, stopped)
            combine += butterfly(stopped, "or", self.lanes, launcher.thread, names, span)
            live = apply("and", live, apply("not", stopped))
        ending = clone((*before, *merge, *after), names, axis.at(row))
        first = when(apply("and", live, apply("equal", self.lane, 0)), ending, span)
        return launcher.finish(pieces(axis.count, rows), (*start, *work, *combine, first))

    def _share(self, variable: Variable, copy: Copy) -> Variable:
        copy[variable.name] = share = self.names.variable(variable.type, variable.name, True)
        return share

    def _shared_out(self, loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        names, span, name, lanes = self.names, loop.span, loop.variable.name, self.lanes
        counter, first = names.variable(I64), add(loop.start, self.lane)
        copies = [{**x, name: add(counter, at * lanes)} for at, x in enumerate(self.shares)]
        head = clone(loop.body, names, dict(copies[0]))
        more = apply("less", add(counter, lanes), loop.stop)
        if loop.schedule.cold or most_copies(loop.body) < _COPIES:
            second = when(more, clone(loop.body, names, copies[1]), span)
            body: Body = (*head, second)
        else:
            body = (If(more, interleave(loop.body, copies, self.nest, names), head, span),)
        return (cold(serial(counter, first, loop.stop, body, span, _COPIES * lanes)),)
