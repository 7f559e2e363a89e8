"""Bounds on the size of integers, with which overflow checks are proved or hoisted.

A bound is a polynomial in the sizes of the values that come from outside a region. A variable that
loops only add to is bounded by its start, plus each addend times the iterations around it.
"""

from collections.abc import Iterable
from functools import reduce
from math import prod

from kernelctl.analysis.values import MAX_STEPS, Values
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.intervals import magnitude
from kernelctl.ir.nodes import Body, Constant, Expression, For, Let, Operation, Statement, Variable
from kernelctl.ir.operators import FITS
from kernelctl.ir.types import F32, I64, limits
from kernelctl.ir.walk import bodies, defines

Bound = dict[tuple[str, ...], int]  # the coefficient of each product of sizes, none negative
Loops = tuple[Statement, ...]

_LIKELY_SIZE = 1 << 12  # of a value that nothing is known of, to judge whether a test would pass
_SMALL = 1 << 32  # a value known to be within this is not looked into
_MOST_TERMS = 16
_SUMS = ("add", "subtract")
_NO_LARGER = ("negate", "absolute", "min", "max", "select", "floor_divide", "shift_right", "modulo")


def _sum(first: Bound, second: Bound) -> Bound:
    return {key: first.get(key, 0) + second.get(key, 0) for key in first | second}


def larger(first: Bound, second: Bound) -> Bound:
    return {key: max(first.get(key, 0), second.get(key, 0)) for key in first | second}


def _product(first: Bound, second: Bound) -> Bound:
    terms = ({tuple(sorted(a + b)): x * y} for a, x in first.items() for b, y in second.items())
    return reduce(_sum, terms, {})


class Magnitudes:
    """Without `symbolic`, outside values have their worst size, and every bound is a number."""

    def __init__(self, region: Body, values: Values, symbolic: bool) -> None:
        self.values, self.symbolic = values, symbolic
        self._loops: dict[str, Loops] = {}  # around each definition in the region
        self._changes: dict[str, list[tuple[Statement, Loops]]] = {}  # to each mutable variable
        self._known: dict[str, Bound] = {}
        self._survey(region, ())

    def _survey(self, body: Body, loops: Loops) -> None:
        for statement in body:
            self._loops.update((variable.name, loops) for variable in defines(statement))
            if isinstance(statement, nodes.Declare | nodes.Assign | nodes.Reduce):
                self._changes.setdefault(statement.variable.name, []).append((statement, loops))
            is_loop = isinstance(statement, For | nodes.While)
            for inner in bodies(statement):
                self._survey(inner, (*loops, statement) if is_loop else loops)

    def of_test(self, test: Operation) -> tuple[Bound, int] | None:
        """A bound, and the limit up to which it makes an overflow test pass."""
        first, second = test.operands[0], test.operands[1]
        if first.type != I64:
            return None
        if test.operator in FITS:
            combine = _product if FITS[test.operator] == "multiply" else _sum
            return combine(self.of(first), self.of(second)), limits(I64)[1]
        low, high = self.values.range_of(second)[0], self.values.range_of(test.operands[2])[0]
        if self.values.range_of(first)[0] >= low:
            return self.of(first), high
        return self.of(first), min(high, -low)

    def estimate(self, bound: Bound, likely: int = _LIKELY_SIZE) -> int:
        """What a bound is likely to come to, or exactly what it is if it is a number."""

        def size(name: str) -> int:
            return min(self._worst(self.values.variables[name]), likely)

        return sum(factor * prod(map(size, names)) for names, factor in bound.items())

    def test(self, bound: Bound, limit: int) -> Expression:
        """Whether the bound is within the limit. In floats it cannot overflow, but it rounds."""
        total: Expression = constant(F32, 0)
        for names, factor in sorted(bound.items()):
            sizes = (apply("absolute", cast(F32, self.values.variables[name])) for name in names)
            term: Expression = constant(F32, factor)
            total = apply("add", total, reduce(lambda x, y: apply("multiply", x, y), sizes, term))
        return apply("less", total, limit * 0.999)

    def _worst(self, value: Expression) -> int:
        return magnitude(self.values.range_of(value))

    def of(self, value: Expression) -> Bound:
        if not isinstance(value, Variable):
            return {(): self._worst(value)}
        if value.name not in self._known:
            worst: Bound = {(): self._worst(value)}
            self._known[value.name] = worst  # where a trip count depends on the value itself
            found = self._derive(value) if worst[()] > _LIKELY_SIZE else worst
            is_better = len(found) <= _MOST_TERMS and self.estimate(found) < worst[()]
            self._known[value.name] = found if is_better else worst
        return self._known[value.name]

    def _outside(self, variable: Variable) -> Bound:
        return {(variable.name,): 1} if self.symbolic else {(): self._worst(variable)}

    def _derive(self, variable: Variable) -> Bound:
        definition = self.values.definitions.get(variable.name)
        if variable.mutable and variable.type == I64:
            return self._of_recurrence(variable)
        if variable.name not in self._loops:
            return self._outside(variable)
        if isinstance(definition, For):
            return larger(self._below_zero(definition.start), self.of(definition.stop))
        if isinstance(definition, nodes.Index):
            return self.of(definition.extent)
        operation, inputs = self.values.operation(variable), self._inputs(variable)
        if inputs:
            is_sum = operation and operation.operator in _SUMS
            return reduce(_sum if is_sum else larger, map(self.of, inputs))
        if operation and operation.operands and variable.type == I64:
            first, last = operation.operands[0], operation.operands[-1]
            match operation.operator:
                case "multiply":
                    return _product(self.of(first), self.of(last))
                case "shift_left" if isinstance(last, Constant) and 0 <= last.value < 64:
                    return _product(self.of(first), {(): 1 << last.value})
                case "and" | "or" | "xor":
                    return _product(larger(self.of(first), self.of(last)), {(): 2})
        return {(): self._worst(variable)}

    def _below_zero(self, value: Expression) -> Bound:
        return {} if self.values.range_of(value)[0] >= 0 else self.of(value)

    def _inputs(self, value: Expression) -> list[Expression]:
        """The values that this one is a sum of, or no larger than the largest of."""
        if not isinstance(value, Variable) or value.type != I64:
            return []
        if value.mutable:
            changes = (getattr(x, "value", None) for x, _ in self._changes.get(value.name, ()))
            return [x for x in changes if x]
        definition = self.values.definitions.get(value.name)
        if value.name not in self._loops or not isinstance(definition, Let):
            return []
        operation = definition.value
        if not isinstance(operation, Operation):
            return [operation]
        operator, operands = operation.operator, list(operation.operands)
        if operator in ("floor_divide", "shift_right", "modulo"):
            return [operands[operator == "modulo"]]
        return operands[-2:] if operator in (*_SUMS, *_NO_LARGER) else []

    def _cycle(self, variable: Variable) -> set[Expression]:
        """The values that both come from a mutable variable and lead back into it."""
        users: dict[Expression, list[Expression]] = {variable: []}
        pending: list[Expression] = [variable]
        for value in pending:
            for source in self._inputs(value) if self._worst(value) > _SMALL else ():
                if source not in users:
                    pending.append(source)
                users.setdefault(source, []).append(value)
        cycle: set[Expression] = {variable}
        pending = [variable]
        for value in pending:
            pending += [user for user in users[value] if user not in cycle]
            cycle.update(users[value])
        return cycle

    def _of_recurrence(self, variable: Variable) -> Bound:
        cycle = self._cycle(variable)
        unbounded: Bound = {(): self._worst(variable)}
        members = sorted((x for x in cycle if isinstance(x, Variable)), key=lambda x: x.name)
        # Loops around all its declarations start it afresh.
        depth = min(len(self._loops.get(x.name, ())) for x in members if x.mutable)
        start: Bound = {}
        steps: list[tuple[Expression, Loops]] = []
        for member in members:
            operation = self.values.operation(member)
            others = [x for x in self._inputs(member) if x not in cycle]
            if member.mutable and member.name not in self._loops:
                start = larger(start, self._outside(member))
            for change, loops in self._changes.get(member.name, ()):
                if isinstance(change, nodes.Reduce) and change.operator not in ("min", "max"):
                    if change.operator != "add" or change.value in cycle:
                        return unbounded
                    steps.append((change.value, loops))
                    others.remove(change.value)
            if operation and operation.operator in _SUMS:
                if not others:
                    return unbounded
                steps.append((others[0], self._loops[member.name]))
            else:
                start = reduce(larger, map(self.of, others), start)
        return _sum(start, self._growth(steps, depth))

    def _growth(self, steps: list[tuple[Expression, Loops]], depth: int) -> Bound:
        each = (_product(self.of(x), self._iterations(loops[depth:])) for x, loops in steps)
        counted: Bound = reduce(_sum, each, {})
        longest: Bound = reduce(larger, (self.of(step) for step, _ in steps), {})
        return min(counted, _product(longest, {(): MAX_STEPS}), key=self.estimate)

    def _iterations(self, loops: Iterable[Statement]) -> Bound:
        count: Bound = {(): 1}
        for loop in loops:
            if not isinstance(loop, For):
                return {(): MAX_STEPS}
            count = _product(count, _sum(self._below_zero(loop.start), self.of(loop.stop)))
        return count
