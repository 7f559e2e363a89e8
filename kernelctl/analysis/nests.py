"""Perfect loop nests, how their loops move through memory, and the contractions among them.

The CPU tiles and interchanges these nests, and a GPU maps them to its grid.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases
from kernelctl.analysis.dependence import Dependence, Vector
from kernelctl.analysis.legality import Obstacle, conflicting_pairs, is_unordered, lane_obstacle
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.ir.build import add, apply, trip_count
from kernelctl.ir.effects import COMPUTE, does_only
from kernelctl.ir.machine import LONGEST_STRIDE
from kernelctl.ir.nodes import Body, Constant, Expression, For, If, Let, Load, Statement, While
from kernelctl.ir.walk import changed_variables, contains
from kernelctl.lazy import lazy_property

_MOST_PAIRS = 16  # for which dependence vectors are worked out


class LoopAxis:
    """One loop of a nest, as if it were the only one around the nest's body."""

    def __init__(self, loop: For, body: Body, values: Values) -> None:
        self.loop = loop if body is loop.body else replace(loop, body=body)
        self.name = loop.variable.name
        self.count = trip_count(loop)
        self._values = values

    @lazy_property
    def variance(self) -> Variance:
        return Variance(self.loop, self._values)

    def at(self, place: Expression) -> dict[str, Expression]:
        """The counter's value in the iteration `place`, counted from 0."""
        return {self.name: add(self.loop.start, place)}

    def streams(self, access: Access) -> bool:
        """Whether neighbouring iterations reach neighbouring elements."""
        return self.variance.pattern(access) == "contiguous"

    def ignores(self, access: Access) -> bool:
        """Whether every iteration reaches the same element."""
        return self.variance.pattern(access) == "uniform"

    def leaps(self, access: Access) -> bool:
        """Whether neighbouring iterations are a fixed and long way apart in memory."""
        step = self.variance.access_step(access)
        near = isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE
        return step is not None and not near


def is_repeatable(statement: Statement, aliases: Aliases) -> bool:
    """Whether running the statement again gives the same value, and does nothing else."""
    is_fixed = isinstance(statement, Load) and aliases.is_read_only(statement.array)
    return isinstance(statement, Let) or is_fixed


class LoopNest:
    """A perfect, rectangular nest: `loop`, and each loop that ends the body of the one before.

    What lies between two of them has to be repeatable, and is sunk into `body`. The nest stops
    before a loop that `admits` refuses, or at `depth` loops.
    """

    def __init__(
        self,
        loop: For,
        values: Values,
        aliases: Aliases,
        admits: Callable[[For], bool] = lambda _: True,
        depth: int | None = None,
    ) -> None:
        self.loop = loop
        self.span = loop.span
        self.values = values
        self.dependence = Dependence(loop, values)
        self.inside = self.dependence.inside
        self.aliases = aliases.within(loop.body)  # what it never writes is read-only here
        self.loops = [loop]
        prelude, body = list[Statement](), loop.body
        while len(self.loops) != depth and body and isinstance(inner := body[-1], For):
            if not (admits(inner) and self.is_fixed(inner.start, inner.stop)):
                break
            if not all(is_repeatable(x, self.aliases) for x in body[:-1]):
                break
            self.loops.append(inner)
            prelude += body[:-1]
            body = inner.body
        self.body: Body = (*prelude, *body)
        self.axes = [LoopAxis(each, self.body, values) for each in self.loops]

    def is_fixed(self, *expressions: Expression) -> bool:
        """Whether they have one value for the whole nest."""
        return self.dependence.is_invariant(*expressions)

    def is_free(self, fast_math: bool) -> bool:
        """Whether its iterations may run in any order, with any of its loops on the lanes."""
        if not all(is_unordered(x, self.values, self.aliases, fast_math) for x in self.loops):
            return False
        return not any(lane_obstacle(axis.loop, axis.variance) for axis in self.axes)

    def dependences(self) -> set[Vector] | None:
        """Each vector that its loops carry, from the earlier access to the later.

        An order of the loops is legal if it leaves a "<" first in each, after any "=". None if
        anything else makes the order matter, or if there are too many to work out.
        """
        if not does_only(self.body, COMPUTE) or changed_variables(self.body):
            return None
        pairs = conflicting_pairs(self.dependence, self.aliases)
        if isinstance(pairs, Obstacle) or len(pairs) > _MOST_PAIRS or contains(self.body, For):
            return None
        found = set()
        for vector in (x for pair in pairs for x in self.dependence.vectors(*pair)):
            if signs := "".join(x.direction for x in vector).lstrip("="):
                found.add(vector if signs[0] == "<" else tuple(-x for x in vector))
        return found

    def is_affine_load(self, load: Statement, *loops: For) -> bool:
        """Whether the counters of `loops` alone tell what a statement loads, so it can be staged.

        The nest never writes that memory. Whether the load is sure to run is for the caller.
        """
        if not isinstance(load, Load) or not self.aliases.is_read_only(load.array):
            return False
        counters = {loop.variable.name for loop in loops}
        names = {name for index in load.indices for name in self.values.form(index).terms}
        return self.dependence.is_fixed(load.array) and self.inside.isdisjoint(names - counters)


def loop_pair(loop: Statement, values: Values, aliases: Aliases) -> LoopNest | None:
    """The nest of `loop` and the loop that ends its body, if the CPU may still rearrange them."""
    if not isinstance(loop, For) or loop.schedule.cold:
        return None
    nest = LoopNest(
        loop, values, aliases, lambda x: not x.schedule.cold and x.schedule.lanes == 1, 2
    )
    return nest if len(nest.loops) == 2 else None


class Contraction(NamedTuple):
    """A nest whose body runs one inner loop of fixed length, as a matrix product's does.

        for i, j:  before;  for k: ... a[i, k] ... b[k, j] ...;  after

    The body is that when the `conditions` hold, which are the same for the whole nest.
    """

    before: Body
    depth: LoopAxis  # the inner loop
    after: Body
    conditions: list[Expression]


def find_contraction(nest: LoopNest) -> Contraction | None:
    """Looks through the branches that the nest decides once, taking the usual arm of each."""
    body, conditions = nest.body, []
    while holder := next((x for x in body if contains((x,), For, While)), None):
        at = body.index(holder)
        if not isinstance(holder, If) or not nest.is_fixed(holder.condition):
            break
        conditions.append(apply("not", holder.condition) if holder.rare else holder.condition)
        body = (*body[:at], *(holder.otherwise if holder.rare else holder.then), *body[at + 1 :])
    if not isinstance(holder, For) or not nest.is_fixed(holder.start, holder.stop):
        return None
    if contains((*holder.body, *body[at + 1 :]), For, While):
        return None
    depth = LoopAxis(holder, holder.body, nest.values)
    return Contraction(body[:at], depth, body[at + 1 :], conditions)


def contraction_operands(
    loads: Iterable[Load], rows: LoopAxis, columns: LoopAxis
) -> dict[Load, LoopAxis]:
    """The loads that depend on only one of the two axes, with that axis, if each axis has some.

    A tile of rows by columns then uses each value that it loads for many results.
    """
    found = {
        load: rows if columns.ignores(load) else columns
        for load in loads
        if rows.ignores(load) != columns.ignores(load)
    }
    return found if len(set(found.values())) == 2 else {}
