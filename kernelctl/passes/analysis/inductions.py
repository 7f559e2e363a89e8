"""What a mutable variable holds at each place in a nest, such as one that a loop counts up."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Body, For, Statement, Variable
from kernelctl.ir.types import I64, limits
from kernelctl.ir.walk import bodies, changed_variables
from kernelctl.passes.analysis.polynomial import Polynomial

if TYPE_CHECKING:
    from kernelctl.passes.analysis.symbolic import Symbolic


class Inductions:
    """An answer equals the value modulo the size of its type, and is None if there is none."""

    def __init__(self, symbolic: Symbolic) -> None:
        self._symbolic = symbolic

    def before(self, statement: Statement, variable: Variable) -> Polynomial | None:
        """What a mutable variable holds when a statement starts."""
        place = self._symbolic.places.get(statement)
        return place and self._after(place.body[: place.position], place.owner, variable)

    def _after(self, done: Body, owner: Statement, variable: Variable) -> Polynomial | None:
        """What it holds once the first statements of a body of `owner` are done."""
        for statement in reversed(done):
            if isinstance(statement, nodes.Declare | nodes.Assign):
                if statement.variable == variable:
                    return self._symbolic.wrapping(statement.value) if statement.value else None
            elif variable in changed_variables((statement,)):
                if isinstance(statement, nodes.If):
                    return self._after_branch(statement, variable)
                return self._after_loop(statement, variable)
        if isinstance(owner, For | nodes.While) and variable in changed_variables(owner.body):
            return self._symbolic.remembered(
                (owner, variable), lambda: self._induction(owner, variable)
            )
        return self.before(owner, variable)

    def _after_branch(self, branch: nodes.If, variable: Variable) -> Polynomial:
        def make() -> Polynomial:
            first, second = (self._after(arm, branch, variable) for arm in bodies(branch))
            if first is None or second is None or variable.type != I64:
                return self._symbolic.unknown(
                    self._symbolic.places[branch].depth, limits(variable.type)
                )
            return self._symbolic.either(branch.condition, first, second, I64)

        return self._symbolic.remembered((branch, variable), make)

    def _step(self, loop: For | nodes.While, variable: Variable) -> Polynomial | None:
        """What each iteration adds to a variable, if that is always the same."""
        depth = self._symbolic.depth_inside(loop)
        head = self._symbolic.unknown(depth, limits(variable.type))
        with self._symbolic.supposing((loop, variable), head):
            end = self._after(loop.body, loop, variable)
        step = end and end - head
        is_fixed = step and all(self._symbolic.symbols[name].depth < depth for name in step.symbols)
        return step if is_fixed else None

    def _induction(self, loop: For | nodes.While, variable: Variable) -> Polynomial:
        """What a variable holds at the head of each iteration."""
        entry, step = self.before(loop, variable), self._step(loop, variable)
        depth = self._symbolic.depth_inside(loop)
        if entry is None or step is None:
            return self._symbolic.unknown(depth, limits(variable.type))
        if isinstance(loop, For):
            return entry + step * (
                self._symbolic.value(loop.variable) - self._symbolic.value(loop.start)
            )
        done = partial(self._symbolic.unknown, depth, (0, limits(I64)[1]))
        return entry + step * self._symbolic.remembered(loop, done)

    def _after_loop(self, loop: Statement, variable: Variable) -> Polynomial | None:
        if not isinstance(loop, For):
            return None
        entry, step = self.before(loop, variable), self._step(loop, variable)
        if entry is None or step is None:
            return None
        trips = self._symbolic.value(loop.stop) - self._symbolic.value(loop.start)
        if trips.interval(self._symbolic.range_of)[0] < 0:
            trips = self._symbolic.extreme(trips, Polynomial(), "max", I64)
        return entry + step * trips
