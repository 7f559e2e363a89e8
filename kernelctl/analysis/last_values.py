"""Variables that a serial loop overwrites without computing them from what they held.

    if x[i] > 0: at = i                  only its last value matters
    out[i] = v - before; before = v      each iteration reads the one before's: it trails

Neither keeps a loop off the lanes. The first takes the last lane that set it, and the second is the
vector of new values, shifted by one lane.
"""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import NamedTuple

from kernelctl.analysis.aliasing import Aliases
from kernelctl.analysis.reductions import reduction_operator
from kernelctl.analysis.statement_order import control_flow, data_flow, joined, memory_flow
from kernelctl.analysis.values import Values
from kernelctl.ir.build import TRUE, apply, select
from kernelctl.ir.loops import outermost_loops
from kernelctl.ir.nodes import Assign, Body, Expression, For, Let, Reduce, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import changed_variables, defines, reads, walk


class LastValue(NamedTuple):
    """Where its one assignment runs and `condition` holds, the variable becomes `value`."""

    condition: Expression
    value: Expression
    trails: bool = False


class LastValues:
    """Of one simplified loop. `body` has each trailing variable read after its next value."""

    def __init__(self, loop: For, values: Values, aliases: Aliases) -> None:
        self._values = values
        self.body = loop.body
        self.found: dict[Variable, LastValue] = {}
        changed = [] if loop.parallel else changed_variables(loop.body)
        others = [x for x in changed if x.type != POINTER and not reduction_operator(loop, x)]
        if not others:
            return
        statements = list(walk(loop.body))
        self._uses = Counter(x for statement in statements for x in reads(statement))
        repeated = changed_variables(outermost_loops(loop.body))
        snapshots: dict[Variable, Let] = {}
        for variable in others:
            changes = (x for x in statements if isinstance(x, Assign | Reduce))
            assign, *more = (x for x in changes if x.variable == variable)
            taken = [x for x in statements if isinstance(x, Let) and x.value == variable]
            is_plain = not more and variable not in repeated and self._uses[variable] == len(taken)
            if not (is_plain and isinstance(assign, Assign)) or len(taken) > 1:
                continue
            if not taken:
                self.found[variable] = LastValue(TRUE, assign.value)
            elif chosen := self._chosen(assign.value, taken[0].variable):
                self.found[variable] = chosen
            elif assign in loop.body and taken[0] in loop.body[: loop.body.index(assign)]:
                self.found[variable] = LastValue(TRUE, assign.value, trails=True)
                snapshots[variable] = taken[0]
        if snapshots:
            self._reorder(snapshots, aliases)

    def _chosen(self, value: Expression, old: Variable) -> LastValue | None:
        """For a choice between the old value and new ones, if nothing else reads the old."""
        choice = self._values.operation(value)
        if not (choice and choice.operator == "select" and isinstance(value, Variable)):
            return None
        if self._uses[value] > 1 or self._uses[old] > 1:
            return None
        test, first, second = choice.operands
        for takes, new, rest in (test, first, second), (apply("not", test), second, first):
            if rest == old:
                return LastValue(takes, new)
            if inner := self._chosen(rest, old):
                either = apply("or", takes, inner.condition)
                return LastValue(either, select(takes, new, inner.value))
        return None

    def _reorder(self, snapshots: dict[Variable, Let], aliases: Aliases) -> None:
        body = self.body
        graph = joined(data_flow(body), control_flow(body), memory_flow(body, aliases))
        places = {x: at for at, statement in enumerate(body) for x in defines(statement)}
        for variable, snapshot in snapshots.items():
            value = self.found[variable].value
            if isinstance(value, Variable) and value in places:
                graph[places[snapshot.variable]].add(places[value])
        if (order := _sorted(body, TopologicalSorter(dict(enumerate(graph))))) is None:
            self.found = {x: last for x, last in self.found.items() if not last.trails}
        else:
            self.body = order


def _sorted(body: Body, sorter: TopologicalSorter[int]) -> Body | None:
    """As near to the source's order as the graph allows, or None if a value comes from itself."""
    try:
        sorter.prepare()
    except CycleError:
        return None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, node)
        order.append(heappop(ready))
        sorter.done(order[-1])
    return tuple(body[at] for at in order)
