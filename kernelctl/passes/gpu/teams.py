"""Map a nest's iterations to whole workgroups, and its inner `prange`s to their threads.

    for i in prange(n):                  a workgroup for each i:
        for j in prange(m):        =>        for j in range(thread, m, threads): share += x[i, j]
            s += x[i, j]                     s += sum of the shares, across the workgroup
        y[i] = s                             if thread == 0: y[i] = s

Every thread runs the statements between the inner loops, so all have the same values and reach the
same barriers. Only the first thread lets those statements take effect.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.reductions import identity
from kernelctl.ir.build import FALSE, apply, multiply
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Assign,
    Barrier,
    Body,
    Declare,
    For,
    Leave,
    Load,
    Poll,
    Reduce,
    Statement,
    Store,
    Update,
    While,
)
from kernelctl.ir.types import BOOL, I64, U32
from kernelctl.ir.walk import bodies, clone, splice, with_bodies
from kernelctl.passes.gpu.arithmetic import product, serial, unflatten, when
from kernelctl.passes.gpu.collectives import across_workgroup
from kernelctl.passes.gpu.copies import Copy
from kernelctl.passes.gpu.faults import can_stop, guarded, now_and_then, read_stop_flag
from kernelctl.passes.gpu.launches import Launcher, reductions_of
from kernelctl.passes.gpu.local_arrays import LocalArrays
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper
from kernelctl.passes.gpu.vectors import Vectors, find_vectors


def workgroup_level(body: Body, repeated: bool = False) -> Iterator[tuple[Statement, bool]]:
    """The statements outside any inner `prange`, each with whether a loop is around it."""
    for statement in body:
        yield statement, repeated
        if not (isinstance(statement, For) and statement.parallel):
            for inner in bodies(statement):
                yield from workgroup_level(inner, repeated or isinstance(statement, For | While))


class Phase(NamedTuple):
    """An inner nest, which the threads of a workgroup share out."""

    nest: GridNest
    vectors: Vectors | None

    @property
    def lanes(self) -> int:
        return self.vectors.lanes if self.vectors else 1


class Team:
    def __init__(self, nest: GridNest, mapper: Mapper) -> None:
        self.nest, self.mapper, self.names = nest, mapper, mapper.names
        self.launcher = launcher = Launcher(
            mapper, mapper.workgroup(mapper.tuning.team_workgroup), nest.span
        )
        launcher.reduce_outer_variables(nest.body)
        self.level = dict(workgroup_level(nest.body))
        self.phases: dict[Statement, Phase] = {}
        for loop in self.level:
            if isinstance(loop, For) and loop.parallel:
                inner = GridNest(loop, mapper)
                vectors = find_vectors(inner, nest, mapper) if len(inner.axes) == 1 else None
                self.phases[loop] = Phase(inner, vectors)
        common = frozenset(x for x in self.level if isinstance(x, Allocate))
        self.arrays = LocalArrays(nest.body, nest.inside, launcher, common)
        self.exchanged = self._exchanged()

    def ownership(self, access: Access, phase: Phase) -> object | None:
        """Equal for accesses that reach any one element from the same thread, if they both do."""
        (axis, *more), values, array = phase.nest.axes, self.mapper.values, access.array
        counters = {x.variable.name for x in self.level if isinstance(x, For)}
        parts = (axis.loop.start, array.offset, *access.indices)
        forms = [values.form(x) for x in parts]
        own = [form.without(axis.name) for form in forms]
        changing = phase.nest.inside | (
            self.nest.inside if self.level[phase.nest.loop] else counters
        )
        changing -= {x.name for x in self.nest.axes}
        moves = any(form.coefficient(axis.name) for form in forms)
        if not self.nest.is_fixed(*array.strides):
            return None
        if more or not moves or any(form.mentions(changing) for form in own):
            return None
        return (
            phase.lanes,
            array.element,
            array.strides,
            tuple(own),
            tuple(form.coefficient(axis.name) for form in forms),
        )

    def _exchanged(self) -> set[str]:
        """The alias groups through which one thread may see, or spoil, the work of another."""
        aliases = self.mapper.aliases
        uses: dict[str, list[tuple[Statement, Access, object]]] = {}
        for statement in self.level:
            if phase := self.phases.get(statement):
                found = [(x, self.ownership(x, phase)) for x in phase.nest.accesses]
            else:
                found = [(statement, None)] if isinstance(statement, Access) else []
            for access, owner in found:
                uses.setdefault(aliases.group(access.array), []).append((statement, access, owner))
        exchanged = set()
        for group, entries in uses.items():
            holders, accesses, owners = (set(column) for column in zip(*entries, strict=True))
            local = not all(self.nest.is_fixed(x.array.base) for x in accesses)
            again = any(self.level[x] for x in holders) or (local and self.launcher.repeats)
            if all(isinstance(x, Load) for x in accesses) or (len(holders) == 1 and not again):
                continue
            if len(owners) > 1 or None in owners or (local and again):
                exchanged.add(group)
        return exchanged

    def build(self) -> Body:
        nest, launcher = self.nest, self.launcher
        for axis in nest.axes:
            note = f"a workgroup of {launcher.workgroup} threads for each iteration"
            self.mapper.note(axis.loop, note)
        counts = [axis.count for axis in nest.axes]
        finding, places = unflatten(launcher.tile, counts, self.names, nest.span)
        work = launcher.copy(self.body(nest.body), nest.at(places))
        return launcher.finish(product(counts), (*finding, *work))

    def body(self, body: Body) -> Body:
        return splice(body, self._statement)

    def _barrier_for(self, arrays: list[Array], like: Statement) -> Body:
        needed = any(self.mapper.aliases.group(array) in self.exchanged for array in arrays)
        return (Barrier(like.span),) if needed else ()

    def _statement(self, statement: Statement) -> Body:
        launcher = self.launcher
        if phase := self.phases.get(statement):
            arrays = [access.array for access in phase.nest.accesses]
            return self._phase(phase, self._barrier_for(arrays, statement))
        match statement:
            case Load():
                return statement, *self._barrier_for([statement.array], statement)
            case Store() | Update():
                return launcher.once((statement,)), *self._barrier_for([statement.array], statement)
            case Reduce(variable) if variable.name in launcher.totals:
                return (launcher.once((statement,)),)
            case Allocate():
                return self.arrays.replace((statement,))
            case Poll():
                return self._poll(statement)
        return (with_bodies(statement, self.body),)

    def _poll(self, poll: Poll) -> Body:
        """The flag may change between two threads' looks, so they agree on what they saw."""
        names, span = self.names, poll.span
        ticks, stopped = names.variable(U32, "ticks", True), names.variable(BOOL, "stopped", True)
        self.launcher.prologue.append(Declare(ticks, identity("add", U32), span))
        read, is_set = read_stop_flag(names, span)
        look = (
            read,
            Declare(stopped, is_set, span),
            *across_workgroup(stopped, "or", self.launcher, repeated=True),
            when(stopped, (Leave(self.launcher.exit, span),), span),
        )
        return now_and_then(ticks, look, span, self.mapper.tuning)

    def _phase(self, phase: Phase, barrier: Body) -> Body:
        names, launcher, inner = self.names, self.launcher, phase.nest
        span, repeated = inner.span, self.level[inner.loop] or launcher.repeats
        before: list[Statement] = []
        after: list[Statement] = []
        shares: Copy = {}
        for variable, operator in reductions_of(inner.body):
            if variable.name not in launcher.totals:
                shares[variable.name] = share = names.variable(variable.type, variable.name, True)
                before.append(self.mapper.start_share(share, variable, operator, span))
                total = names.variable(variable.type, mutable=True)
                after.append(Declare(total, share, span))
                after += across_workgroup(total, operator, launcher, repeated)
                after.append(Assign(variable, apply(operator, variable, total), span))
        inner.report_accesses(self.mapper)
        wide = f", {phase.lanes} iterations at a time with wide accesses" if phase.vectors else ""
        for axis in inner.axes:
            self.mapper.note(axis.loop, f"the threads of the workgroup{wide}", phase.lanes)
        work = self.share_out(phase, shares)
        if can_stop(work):
            stopped = names.variable(BOOL, "stopped", True)
            work = Declare(stopped, FALSE, span), *guarded(work, self.mapper, span, stopped)
            after += across_workgroup(stopped, "or", launcher, repeated)
            after.append(when(stopped, (Leave(launcher.exit, span),), span))
        return (*before, *work, *barrier, *after)

    def share_out(self, phase: Phase, shares: Copy) -> Body:
        """One thread's part of the phase."""
        names, launcher, (inner, vectors) = self.names, self.launcher, phase
        span, lanes = inner.span, phase.lanes
        placed, place = inner.with_body(self.arrays.replace(inner.body)), names.variable(I64)
        counts = [axis.count for axis in inner.axes]
        if vectors:
            work = vectors.run(placed, self.nest, place, shares)
        else:
            finding, places = unflatten(place, counts, names, span)
            work = (*finding, *clone(placed.body, names, {**shares, **inner.at(places)}))
        first = multiply(launcher.thread, lanes)
        return (serial(place, first, product(counts), work, span, launcher.workgroup * lanes),)
