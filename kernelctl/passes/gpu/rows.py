"""Keep a row in its threads' registers between the inner loops that go over it.

    for j in prange(m): s += x[i, j]           r = this thread's elements of x[i]
    for j in prange(m): y[i, j] = x[i, j] / s  s = sum of r, across the workgroup
                                          =>   its elements of y[i] = r / s

Softmax then reads and writes memory once, though its source does each more often. The host picks
the version by the row's length. Every version combines a reduction in the same order.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import takewhile
from typing import Literal, NamedTuple

from kernelctl.ir.build import add, apply, array_name, conjunction, multiply
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Declare,
    Expression,
    If,
    Let,
    Load,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.walk import substitute
from kernelctl.passes.gpu.arithmetic import when
from kernelctl.passes.gpu.copies import Copy, interleave, most_copies, weight
from kernelctl.passes.gpu.faults import can_stop
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper
from kernelctl.passes.gpu.teams import Phase, Team
from kernelctl.passes.gpu.vectors import wide_load
from kernelctl.transforms.limits import ROW_WEIGHT

Action = Literal["fetch", "reuse", "keep", "keep and store"]


class _Plan(NamedTuple):
    phases: list[Phase]
    actions: dict[Statement, tuple[Action, Hashable]]  # with the row that each concerns


def map_to_workgroups(nest: GridNest, mapper: Mapper) -> Body:
    general = Team(nest, mapper)
    plan = None if nest.loop.schedule.cold else _plan(general)
    if plan is None:
        return general.build()
    first, threads = plan.phases[0], general.launcher.workgroup
    length, lanes = first.nest.axes[0].count, first.lanes
    rows = {row: access for access, (_, row) in plan.actions.items()}.values()
    arrays = [access.array for access in rows]  # type: ignore[union-attr]
    registers = sum(max(array.element.size // 4, 1) for array in arrays)
    size = sum(weight(phase.nest.body) for phase in plan.phases)
    counts = [
        count
        for count in mapper.tuning.row_elements
        if count >= lanes
        and count * registers <= mapper.tuning.row_registers
        and count * size <= ROW_WEIGHT
    ]
    if counts:
        subjects = " and ".join(dict.fromkeys(map(array_name, arrays)))
        note = f"rows of {subjects} stay in registers, up to {counts[-1] * threads} elements"
        mapper.context.remark("tiling", nest.span, note)
    aligned = [phase.vectors.aligned for phase in plan.phases if phase.vectors]
    whole = conjunction([apply("equal", apply("and", length, lanes - 1), 0), *aligned])
    variants = [(count, _RowTeam(nest, mapper, plan, count).build()) for count in counts]
    body = general.build()
    for count, variant in reversed(variants):
        fits = apply("and", whole, apply("less_equal", length, count * threads))
        body = (If(fits, variant, body, nest.span),)
    return body


def _plan(team: Team) -> _Plan | None:
    """Follow the rows through the phases, if they are worth keeping."""
    aliases, nest = team.nest.aliases, team.nest
    phases = [
        phase
        for statement in nest.body
        if (phase := team.phases.get(statement))
        and len(phase.nest.axes) == 1
        and most_copies(phase.nest.body) > 1
        and nest.is_fixed(phase.nest.loop.start, phase.nest.loop.stop)
    ]
    phases = [phase for phase in phases if _shape(phase) == _shape(phases[0])]
    rows: dict[Statement, Hashable] = {}
    for phase in phases:
        for access in (x for x in phase.nest.body if isinstance(x, Load | Store)):
            owner, array = team.ownership(access, phase), access.array
            if owner and nest.is_fixed(array.base) and phase.nest.is_fixed(array.offset):
                rows[access] = array.base, owner
    # A written array is followed only if every access to it is, and by its owner.
    lost = team.exchanged | {
        aliases.group(x.array)
        for x in nest.accesses
        if x not in rows and not aliases.is_read_only(x.array)
    }
    actions: dict[Statement, tuple[Action, Hashable]] = {}
    held: dict[Hashable, Load | Store] = {}
    unread: dict[Hashable, Store] = {}  # the last store of each row, while no load has needed it
    for phase in phases:
        stored = set()
        # What follows a check may be in range only because that check passed.
        unguarded = set(takewhile(lambda x: not can_stop((x,)), phase.nest.body))
        for access in (x for x in phase.nest.body if isinstance(x, Load | Store)):
            group = aliases.group(access.array)
            if access not in rows or group in lost:
                continue
            row = rows[access]
            if isinstance(access, Store):
                if row in unread:
                    actions[unread[row]] = "keep", row
                held = {key: x for key, x in held.items() if aliases.group(x.array) != group}
                actions[access], held[row], unread[row] = ("keep and store", row), access, access
                stored.add(group)
            elif row in held:
                actions[access] = "reuse", row
            else:
                unread = {key: x for key, x in unread.items() if aliases.group(x.array) != group}
                # A fetch goes to the start of its phase.
                if group not in stored and access in unguarded:
                    actions[access], held[row] = ("fetch", row), access
    useful = {row for action, row in actions.values() if action in ("reuse", "keep")}
    actions = {access: step for access, step in actions.items() if step[1] in useful}
    return _Plan(phases, actions) if actions else None


def _shape(phase: Phase) -> Hashable:
    return phase.nest.loop.start, phase.nest.loop.stop, phase.lanes


class _RowTeam(Team):
    def __init__(self, nest: GridNest, mapper: Mapper, plan: _Plan, count: int) -> None:
        super().__init__(nest, mapper)
        self._plan, self._count = plan, count
        self._cells: dict[Hashable, list[Variable]] = {}
        for access, (_, row) in plan.actions.items():
            assert isinstance(access, Load | Store)
            if row not in self._cells:
                element, name = access.array.element, access.array.base.name
                self._cells[row] = [self.names.variable(element, name, True) for _ in range(count)]
                self.launcher.prologue += [Declare(x, None, nest.span) for x in self._cells[row]]

    def share_out(self, phase: Phase, shares: Copy) -> Body:
        inner, lanes, launcher = phase.nest, phase.lanes, self.launcher
        if not any(inner.loop is each.nest.loop for each in self._plan.phases):
            return super().share_out(phase, shares)
        (axis,) = inner.axes
        fetches: list[Statement] = []
        work: list[Statement] = []
        for at in range(0, self._count, lanes):
            first = add(multiply(launcher.thread, lanes), at * launcher.workgroup)
            live = apply("less", first, axis.count)
            fetches.append(when(live, self._fetch(phase, at, axis.at(first)), inner.span))
            copies = [{**shares, **axis.at(add(first, lane))} for lane in range(lanes)]
            special = partial(self._access, phase, at)
            body = interleave(inner.body, copies, self.nest, self.names, special)
            work.append(when(live, body, inner.span))
        return (*fetches, *work)

    def _fetch(self, phase: Phase, at: int, counter: Copy) -> Body:
        values, statements = self.mapper.values, list[Statement]()
        for load in (x for x in phase.nest.body if isinstance(x, Load)):
            action, row = self._plan.actions.get(load, ("", None))
            if action != "fetch":
                continue
            found: list[Expression] = []
            forms = [values.expression(values.form(index)) for index in load.indices]
            if phase.vectors and load in phase.vectors.accesses:
                indices = tuple(substitute(form, counter) for form in forms)
                steps, found = wide_load(load.array, indices, phase.lanes, self.names, load)
                statements += steps
            for lane in range(len(found), phase.lanes):
                moved = {name: add(value, lane) for name, value in counter.items()}
                indices = tuple(substitute(form, moved) for form in forms)
                found.append(element := self.names.variable(load.array.element))
                statements.append(Load(element, load.array, indices, load.span))
            pairs = zip(self._cells[row][at:], found, strict=False)
            statements += [Assign(cell, value, load.span) for cell, value in pairs]
        return tuple(statements)

    def _access(
        self, phase: Phase, at: int, access: Statement, copies: Sequence[Copy]
    ) -> Body | None:
        action, row = self._plan.actions.get(access, ("", None))
        if not action:
            return phase.vectors.special(access, copies) if phase.vectors else None
        pairs = list(zip(self._cells[row][at:], copies, strict=False))
        if isinstance(access, Load):
            reads = []
            for cell, copy in pairs:
                copy[access.variable.name] = value = self.names.variable(cell.type)
                reads.append(Let(value, cell, access.span))
            return tuple(reads)
        assert isinstance(access, Store)
        keep = [Assign(cell, substitute(access.value, copy), access.span) for cell, copy in pairs]
        special = phase.vectors.special if phase.vectors else None
        stores = (access,) if action == "keep and store" else ()
        return (*keep, *interleave(stores, copies, self.nest, self.names, special))
