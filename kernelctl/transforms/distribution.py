"""Loop distribution: give lanes to all of a serial loop but its recurrences.

    for i in range(n):                   for each strip of the iterations:
        s = s * a + exp(x[i])      =>        for i in strip, on lanes: t[i] = exp(x[i])
        y[i] = tanh(s)                       for i in strip: s = s * a + t[i]; u[i] = s
                                             for i in strip, on lanes: y[i] = tanh(u[i])

The stages follow the strongly connected components of the dependence graph. A value that crosses
from one to another waits in a buffer that stays in the first cache.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.legality import is_reorderable
from kernelctl.analysis.statement_order import ancestors, control_flow, data_flow, joined
from kernelctl.analysis.variance import Variance
from kernelctl.ir.build import integer, row_major
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.effects import ATOMIC, COMPUTE, FAULT, GUARD, does_only
from kernelctl.ir.nodes import Allocate, Body, For, Let, Load, Statement, Store, Update, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import clone, contains, defines, free_variables, reads, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import DISTRIBUTED_STAGES, DISTRIBUTED_STATEMENTS
from kernelctl.transforms.strip_mining import Strips


class Stage(NamedTuple):
    body: Body
    recurrences: list[Body]  # none if it can have lanes
    received: list[Variable]  # from earlier stages


class _Graph:
    """Each top-level statement of the loop is a node."""

    def __init__(self, loop: For, variance: Variance, aliases: Aliases, fast_math: bool) -> None:
        body = loop.body
        self.needs = joined(data_flow(body), control_flow(body))
        self.carried: set[tuple[int, int]] = set()  # edges from one iteration to a later one
        mentions: dict[Variable, list[int]] = {}
        for at, statement in enumerate(body):
            for variable in (*defines(statement), *free_variables((statement,))):
                if variable.mutable:
                    mentions.setdefault(variable, []).append(at)
        for variable, (head, *rest) in mentions.items():
            last = rest[-1] if rest else head
            self.needs[head].add(last)
            if variable not in defines(body[head]) and not is_reorderable(
                loop, variable, fast_math
            ):
                self.carried.add((last, head))
        dependence = Dependence(loop, variance.values)
        accesses = [(at, x) for at, statement in enumerate(body) for x in accesses_in((statement,))]
        written = [(at, x) for at, x in accesses if not aliases.is_read_only(x.array)]
        for (early, first), (late, second) in combinations_with_replacement(written, 2):
            writes = not (isinstance(first, Load) and isinstance(second, Load))
            if writes and aliases.may_share(first.array, second.array):
                self._order(early, first, late, second, dependence)

    def _order(
        self, early: int, first: Access, late: int, second: Access, dependence: Dependence
    ) -> None:
        edges = [(early, late), (late, early)]
        if not (isinstance(first, Update) or dependence.carries(first, second)):
            self.needs[late].add(early)
            return
        if distance := dependence.distance(first, second):
            edges = [edges[distance < 0]]
        for source, sink in edges:
            self.needs[sink].add(source)
            self.carried.add((source, sink))

    def levels(self) -> tuple[list[int], list[frozenset[int]]]:
        """The earliest stage of each node, odd for one that runs in order, and the recurrences."""
        before = [ancestors(self.needs, {at}) | {at} for at in range(len(self.needs))]
        levels, recurrences = [-1] * len(before), []
        for at in sorted(range(len(before)), key=lambda at: len(before[at])):
            if levels[at] >= 0:
                continue
            cycle = frozenset(other for other in before[at] if at in before[other])
            is_serial = any(source in cycle and sink in cycle for source, sink in self.carried)
            recurrences += [cycle] * is_serial
            edges = ((x, sink) for sink in cycle for x in self.needs[sink] - cycle)
            level = max((levels[edge[0]] + (edge in self.carried) for edge in edges), default=0)
            for member in cycle:
                levels[member] = level + (level % 2 != is_serial)
        return levels, recurrences


def find_stages(loop: For, variance: Variance, aliases: Aliases, fast_math: bool) -> list[Stage]:
    """None if it cannot be distributed, or has nothing to gain lanes."""
    body, statements = loop.body, list(walk(loop.body))
    if loop.parallel or len(statements) > DISTRIBUTED_STATEMENTS or contains(body, For):
        return []
    if not does_only(body, COMPUTE | ATOMIC | FAULT | GUARD):
        return []
    if any(variance.values.variables[name].type == POINTER for name in variance.steps):
        return []
    aliases = aliases.within(body)
    levels, recurrences = _Graph(loop, variance, aliases, fast_math).levels()
    places = {x: at for at, statement in enumerate(body) for x in defines(statement)}
    repeatable: set[int] = set()  # as quick to do again as to keep in a buffer
    for at, statement in enumerate(body):
        is_cheap = isinstance(statement, Let) and variance.step(statement.variable) is not None
        is_cheap |= isinstance(statement, Load) and aliases.is_read_only(statement.array)
        if is_cheap and all(places[x] in repeatable for x in reads(statement) if x in places):
            repeatable.add(at)
    stages = []
    for level in sorted({x for at, x in enumerate(levels) if at not in repeatable}):
        members = [at for at, x in enumerate(levels) if x == level and at not in repeatable]
        received: dict[Variable, None] = {}
        for at in members:
            for variable in free_variables((body[at],)):
                if (source := places.get(variable, at)) in repeatable:
                    members += [source] * (source not in members)
                elif source not in members:
                    received[variable] = None
        cycles = (x for x in recurrences if levels[min(x)] == level)
        own = [tuple(body[at] for at in sorted(cycle)) for cycle in cycles]
        stages.append(Stage(tuple(body[at] for at in sorted(members)), own, list(received)))
    gains = not all(stage.recurrences for stage in stages)
    return stages if gains and 1 < len(stages) <= DISTRIBUTED_STAGES else []


def distributed(loop: For, stages: Sequence[Stage], lanes: int, context: Context) -> Body:
    names, span = context.names, loop.span
    width = integer(context.machine.loops.distributed_strip)
    strips = Strips(loop, width, names)
    crossing = dict.fromkeys(x for stage in stages for x in stage.received)
    buffers = {x: row_major(names.variable(POINTER), x.type, (width,)) for x in crossing}
    place = (strips.column,)
    work: list[Statement] = []
    for body, recurrences, received in stages:
        sent = [x for statement in body for x in defines(statement) if x in buffers]
        loads = (Load(x, buffers[x], place, span) for x in received)
        stores = (Store(buffers[x], place, x, span) for x in sent)
        schedule = loop.schedule._replace(lanes=1 if recurrences else lanes)
        part = replace(strips.across((*loads, *body, *stores)), schedule=schedule)
        work += clone((part,), names)
    room = (Allocate(x.base, x.element, x.shape, SCRATCH_SITE, span) for x in buffers.values())
    return (*room, strips.each(tuple(work)))
