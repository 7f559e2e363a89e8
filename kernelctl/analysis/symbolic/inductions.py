"""Derived induction variables: what a mutable variable, as in `k += 2`, holds at each place."""

from collections.abc import Hashable
from functools import partial

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.analysis.symbolic.symbols import Symbols
from kernelctl.ir import nodes
from kernelctl.ir.intervals import Interval
from kernelctl.ir.nodes import Body, For, Statement, Variable
from kernelctl.ir.types import I64, limits
from kernelctl.ir.walk import bodies, changed_variables, walk

_DEEPEST = 6  # of the choices in a step
_LONGEST_STEP = 1 << 12


class Inductions:
    """An answer equals the value modulo the size of its type, and is None if there is none."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols

    def before(self, statement: Statement, variable: Variable) -> Polynomial | None:
        """What a mutable variable holds when a statement starts."""
        place = self._symbols.places.get(statement)
        return place and self._after(place.body[: place.position], place.owner, variable)

    def _after(self, done: Body, owner: Statement, variable: Variable) -> Polynomial | None:
        """What it holds once the first statements of a body of `owner` are done."""
        for statement in reversed(done):
            if isinstance(statement, nodes.Declare | nodes.Assign):
                if statement.variable == variable:
                    return self._symbols.wrapping(statement.value) if statement.value else None
            elif variable in changed_variables((statement,)):
                if isinstance(statement, nodes.If):
                    return self._after_branch(statement, variable)
                return self._after_loop(statement, variable)
        if isinstance(owner, For | nodes.While) and variable in changed_variables(owner.body):
            return self._symbols.remembered(
                (owner, variable), lambda: self._induction(owner, variable)
            )
        return self.before(owner, variable)

    def _after_branch(self, branch: nodes.If, variable: Variable) -> Polynomial:
        def make() -> Polynomial:
            first, second = (self._after(arm, branch, variable) for arm in bodies(branch))
            if first is None or second is None or variable.type != I64:
                return self._symbols.unknown(
                    self._symbols.places[branch].depth, limits(variable.type)
                )
            return self._symbols.either(branch.condition, first, second, I64)

        return self._symbols.remembered((branch, variable), make)

    def _steps(self, loop: For | nodes.While, variable: Variable) -> list[Polynomial]:
        """What each iteration adds to a variable: always the same, or from a least to a most."""
        symbols, depth = self._symbols, self._symbols.depth_inside(loop)
        head = symbols.unknown(depth, limits(variable.type))
        # What was worked out from the variable's own value at the head of the loop.
        inner = list(walk(loop.body))
        stale: set[Hashable] = {(statement, variable) for statement in inner}
        stale |= {x.variable.name for x in inner if isinstance(x, nodes.Let)}
        with symbols.supposing((loop, variable), head, stale):
            end = self._after(loop.body, loop, variable)
        if end is None:
            return []
        if all(symbols.table[name].depth < depth for name in (end - head).symbols):
            return [end - head]
        low, high = self._interval(end - head, _DEEPEST)
        is_small = variable.type == I64 and max(-low, high) <= _LONGEST_STEP
        return [Polynomial.number(low), Polynomial.number(high)] if is_small else []

    def _interval(self, value: Polynomial, depth: int) -> Interval:
        """Taking each option of a choice in turn lets the variable's earlier value cancel."""
        table = self._symbols.table
        name = next((x for x in value.symbols if table[x].options), None)
        if name is None or not depth:
            return value.interval(self._symbols.range_of)
        options = dict.fromkeys(table[name].options)
        lows, highs = zip(
            *(self._interval(value.replace(name, x), depth - 1) for x in options), strict=True
        )
        return min(lows), max(highs)

    def _stepped(
        self, entry: Polynomial, steps: list[Polynomial], count: Polynomial, depth: int
    ) -> Polynomial:
        least, most = (entry + step * count for step in (steps[0], steps[-1]))
        if least == most:
            return least
        range_of = self._symbols.range_of
        ends = [end for x in (least, most) for end in (x - entry).interval(range_of)]
        gain = self._symbols.unknown(depth, (min(ends), max(ends)))
        own = entry + gain
        self._symbols.table[gain.symbols[0]].facts = own - least, most - own
        return own

    def _induction(self, loop: For | nodes.While, variable: Variable) -> Polynomial:
        """What a variable holds at the head of each iteration."""
        symbols, depth = self._symbols, self._symbols.depth_inside(loop)
        entry, steps = self.before(loop, variable), self._steps(loop, variable)
        if entry is None or not steps:
            return symbols.unknown(depth, limits(variable.type))
        if isinstance(loop, For):
            done = symbols.value(loop.variable) - symbols.value(loop.start)
        else:
            done = symbols.remembered(loop, partial(symbols.unknown, depth, (0, limits(I64)[1])))
        return self._stepped(entry, steps, done, depth)

    def _after_loop(self, loop: Statement, variable: Variable) -> Polynomial | None:
        if not isinstance(loop, For):
            return None
        entry, steps = self.before(loop, variable), self._steps(loop, variable)
        if entry is None or not steps:
            return None
        trips = self._symbols.value(loop.stop) - self._symbols.value(loop.start)
        if trips.interval(self._symbols.range_of)[0] < 0:
            trips = self._symbols.extreme(trips, Polynomial(), "max", I64)
        return self._stepped(entry, steps, trips, self._symbols.depth_inside(loop) - 1)
