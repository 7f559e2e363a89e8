"""The symbols of a loop nest, each with its range and the constraints that define it.

A parameter is a symbol with one value for the whole nest. Any other is an induction variable, a
quotient, a choice or an unknown. A polynomial may rest on assumptions, such as that a narrow
product does not wrap. Each is recorded as a risk: the constraint under which it fails, which a
test before the nest can rule out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.analysis.symbolic.elimination import System, equation
from kernelctl.analysis.symbolic.provenance import Provenance
from kernelctl.analysis.values import defined_in
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import cast
from kernelctl.ir.intervals import Interval
from kernelctl.ir.loops import Loop
from kernelctl.ir.nodes import Body, Constant, Expression, For, Statement
from kernelctl.ir.operators import OPPOSITES
from kernelctl.ir.types import I64, Type, limits
from kernelctl.ir.walk import bodies, variables_in

Cases = list[System]  # of which one holds
ALWAYS: Cases = [()]

_MOST_CASES = 6
_DEEPEST = 6  # of the `and`s and `or`s in a condition
_TAME = 1 << 61  # a limit for 64-bit values that a test can still compute with


@dataclass(slots=True)
class Symbol:
    depth: int  # of the innermost loop in which it changes
    interval: Interval
    parameter: Expression | None = None
    facts: System = ()
    ends: System = ()  # of a counter: the two facts that bound it
    cases: Cases = field(default_factory=list)
    options: tuple[Polynomial, ...] = ()  # of a choice: the values that it is among
    image: tuple[Hashable, Polynomial] | None = None  # a one-to-one map, and what it is of
    bound: int = 0  # 1 for a `min` and -1 for a `max`: what its facts say about it

    @property
    def constraints(self) -> list[Polynomial]:
        """All that ties it to other symbols."""
        source = self.image[1:] if self.image else ()
        return [x for system in (self.facts, source, *self.cases) for x in system]


class Place(NamedTuple):
    """Where a statement stands. The nest's own body has depth 1."""

    owner: Statement
    body: Body
    position: int
    depth: int


class Reading(NamedTuple):
    """One way to translate a nest. Each is true, and suits the solver for some indices."""

    coarse: bool = False  # ignores where the loops of array statements and `range` loops stop
    digits: bool = False  # takes the counter for the parts that `divmod` makes of it
    permuting: bool = False  # takes `i ^ mask` for any one-to-one map, rather than one bit's flip
    key: nodes.Load | None = None  # takes its element to be distinct and not negative


class Symbols(ABC):
    """For judging one `loop` of the nest. `Translation` says what each value of the IR is."""

    def __init__(self, nest: For, loop: For, provenance: Provenance, reading: Reading) -> None:
        self.reading = reading
        self.nest = nest
        self.loop = loop
        self.values = provenance.values
        self.provenance = provenance
        self.inside = defined_in(nest)
        self.table: dict[str, Symbol] = {}
        self.defined: set[str] = set()  # the symbols that are chosen among expressions
        self.places: dict[Statement, Place] = {}
        self._known: dict[Hashable, tuple[Polynomial, System]] = {}
        self._risks: list[Polynomial] = []
        self._radices: dict[Polynomial, Polynomial] = {}  # of each digit of the counter
        self._survey(nest, 1)

    @abstractmethod
    def wrapping(self, value: Expression) -> Polynomial:
        """Equal to `value` modulo the size of its type."""

    def _survey(self, owner: Statement, depth: int) -> None:
        for body in bodies(owner):
            for position, statement in enumerate(body):
                self.places[statement] = Place(owner, body, position, depth)
                self._survey(statement, depth + isinstance(statement, For | nodes.While))

    def depth_inside(self, loop: Statement) -> int:
        return 1 if loop is self.nest else self.places[loop].depth + 1

    def range_of(self, name: str) -> Interval:
        return self.table[name.removesuffix("'")].interval

    @contextmanager
    def risking(self) -> Iterator[list[Polynomial]]:
        """Gathers the constraints of which none may hold, if what is translated is to be true."""
        outer, self._risks = self._risks, []
        try:
            yield self._risks
        finally:
            self._risks = outer

    def risk(self, *risks: Polynomial) -> None:
        self._risks += (x for x in risks if x.interval(self.range_of)[1] >= 0)

    def is_fixed(self, *values: Expression) -> bool:
        """Whether they are known before the nest."""
        return not any(x.name in self.inside for x in variables_in(values))

    def value(self, value: Expression, strict: bool = False) -> Polynomial:
        """An i64 that has wrapped indexes no array, unless it is divided: that needs `strict`."""
        result = self.wrapping(value)
        is_trusted = value.type.bits >= 32 and self._data_loops(value)
        if (strict or value.type != I64) and not is_trusted:
            self.within(result, value.type)
        return result

    def _data_loops(self, value: Expression) -> set[Loop]:
        """Those of the nest with which data in the value changes."""
        return {x for x in self.provenance.loops(value) if x is self.nest or x in self.places}

    def within(self, value: Polynomial, type: Type) -> None:
        (low, high), (least, most) = value.interval(self.range_of), limits(type)
        if low < least:
            self._risks.append(-value + max(least, -_TAME) - 1)
        if high > most:
            self._risks.append(value - min(most, _TAME) - 1)

    def remembered(self, key: Hashable, make: Callable[[], Polynomial]) -> Polynomial:
        if key not in self._known:
            with self.risking() as risks:
                self._known[key] = make(), tuple(dict.fromkeys(risks))
        result, taken = self._known[key]
        self._risks += taken
        return result

    @contextmanager
    def supposing(
        self, key: Hashable, value: Polynomial, stale: Container[Hashable]
    ) -> Iterator[None]:
        """Remember a value for now, without the `stale` keys, then forget what came of it."""
        known = self._known
        self._known = {x: known[x] for x in known if x not in stale} | {key: (value, ())}
        try:
            yield
        finally:
            self._known = known

    def of_parameters(self, form: Affine) -> Polynomial:
        for name in form.terms:
            own = self.values.variables[name]
            self.table.setdefault(name, Symbol(0, self.values.range_of(own), own))
        return Polynomial.of(form)

    def _new(self, symbol: Symbol) -> tuple[Polynomial, Symbol]:
        self.table[name := f"#{len(self.table)}"] = symbol
        return Polynomial.symbol(name), symbol

    def unknown(self, depth: int, interval: Interval) -> Polynomial:
        return self._new(Symbol(depth, interval))[0]

    def derived(self, interval: Interval, *sources: Polynomial) -> tuple[Polynomial, Symbol]:
        depths = (self.table[name].depth for source in sources for name in source.symbols)
        return self._new(Symbol(max(depths, default=0), interval))

    def parameter(self, value: Expression, interval: Interval) -> Polynomial:
        return self.remembered(value, lambda: self._new(Symbol(0, interval, value))[0])

    def is_testable(self, value: Polynomial) -> bool:
        return all(self.table[name].parameter for name in value.symbols)

    def choice(self, options: list[tuple[System, Polynomial]], type: Type) -> Polynomial:
        ends = [end for _, value in options for end in value.interval(self.range_of)]
        sources = (x for system, value in options for x in (*system, value))
        least, most = limits(type)
        own, symbol = self.derived((max(min(ends), least), min(max(ends), most)), *sources)
        symbol.cases = [(*system, *equation(own - value)) for system, value in options]
        symbol.options = tuple(value for _, value in options)
        self.defined.update(own.symbols)
        return own

    def either(
        self, condition: Expression, if_true: Polynomial, if_false: Polynomial, type: Type
    ) -> Polynomial:
        options = [
            (system, value)
            for truth, value in ((True, if_true), (False, if_false))
            for system in self.cases(condition, truth)
        ]
        own = self.choice(options, type)
        # A condition that has no translation may change where the values do not.
        definition = self.values.definitions.get(getattr(condition, "name", ""))
        if definition in self.places:
            symbol = self.table[own.symbols[0]]
            symbol.depth = max(symbol.depth, self.places[definition].depth)
        return own

    def extreme(self, left: Polynomial, right: Polynomial, which: str, type: Type) -> Polynomial:
        sign = 1 if which == "min" else -1
        gap = (right - left) * sign
        own = self.choice([((gap,), left), ((-gap - 1,), right)], type)
        symbol = self.table[own.symbols[0]]
        symbol.facts, symbol.bound = ((left - own) * sign, (right - own) * sign), sign
        return own

    def quotient(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        if self._radices and divisor.shape:
            whole, rest = dividend.divided(divisor)
            if self.is_digit_under(rest, divisor):
                return whole

        def make() -> Polynomial:
            low, high = dividend.interval(self.range_of)
            is_positive = divisor.interval(self.range_of)[0] >= 0  # a division by 0 is never used
            if not is_positive and self.is_testable(divisor):
                self._risks.append(-divisor - 1)
                is_positive = True
            size = max(-low, high)
            interval = (min(low, 0), max(high, 0)) if is_positive else (-size, size)
            quotient, symbol = self.derived(interval, dividend, divisor)
            rest = dividend - quotient * divisor
            rising, falling = (rest, divisor - rest - 1), (-rest, rest - divisor - 1)
            if is_positive:
                symbol.facts = (*rising, divisor - 1)
            else:
                symbol.cases = [(*rising, divisor - 1), (*falling, -divisor - 1)]
            return quotient

        return self.remembered((dividend, divisor), make)

    def cases(
        self, condition: Expression, truth: bool, taken: System = (), depth: int = _DEEPEST
    ) -> Cases:
        """What follows from the condition having that truth, at no risk but those `taken`."""
        if isinstance(condition, Constant):
            return ALWAYS if condition.value == truth else []
        operation = self.values.operation(condition)
        operator, operands = (operation.operator, operation.operands) if operation else ("", ())
        if operator == "not":
            return self.cases(operands[0], not truth, taken, depth)
        if getattr(condition, "name", "") not in self.inside and operator not in OPPOSITES:
            flag = self.parameter(cast(I64, condition), (0, 1))
            return [(flag - 1 if truth else -flag,)]
        if operator in ("and", "or") and depth:
            first, second = (self.cases(x, truth, taken, depth - 1) for x in operands)
            found = first + second
            if (operator == "and") == truth:
                found = [a + b for a in first for b in second]
            return found if len(found) <= _MOST_CASES and all(found) else ALWAYS
        if operator not in OPPOSITES or not operands[0].type.is_integer:
            return ALWAYS
        with self.risking() as risks:
            gap = self.value(operands[0]) - self.value(operands[1])
        by_operator: dict[str, Cases] = {
            "equal": [equation(gap)],
            "not_equal": [(gap - 1,), (-gap - 1,)],
            "less": [(-gap - 1,)],
            "less_equal": [(-gap,)],
            "greater": [(gap - 1,)],
            "greater_equal": [(gap,)],
        }
        is_safe = all(risk in taken for risk in risks)
        return by_operator[operator if truth else OPPOSITES[operator]] if is_safe else ALWAYS

    def is_digit_under(self, value: Polynomial, limit: Polynomial) -> bool:
        """Whether it is a digit, and so plainly at least 0 and under `limit`."""
        radix = self._radices.get(value)
        return radix is not None and limit in (radix, radix * 2)
