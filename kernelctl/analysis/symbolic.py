"""The integers and conditions of a nest of loops, as polynomials and constraints on their symbols.

A parameter is a symbol with one value for the whole nest. Any other symbol is a counter, a
quotient, a choice or an unknown, and comes with what holds of it. A translation may also take
risks, such as that a narrow product does not wrap, which a test before the nest can rule out.
"""

import math
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from kernelctl.analysis.bits import Bits
from kernelctl.analysis.digits import Digits
from kernelctl.analysis.inductions import Inductions
from kernelctl.analysis.polynomial import Interval, Polynomial
from kernelctl.analysis.projection import System, equation
from kernelctl.analysis.provenance import Loop, Provenance
from kernelctl.analysis.values import defined_in
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import cast
from kernelctl.ir.nodes import Body, Constant, Expression, For, Operation, Statement, Variable
from kernelctl.ir.operators import OPPOSITES
from kernelctl.ir.types import F64, I64, U64, Type, limits
from kernelctl.ir.walk import array_expressions, bodies, reads, variables_in

Cases = list[System]  # of which one holds
ALWAYS: Cases = [()]

_MOST_CASES = 6
_DEEPEST = 6  # of the `and`s and `or`s in a condition
_MOST_TERMS = 24
_HIGHEST_DEGREE = 6
_STEEPEST = 1 << 16  # a larger factor may belong to a hash, which wraps on purpose
_EXACT = 1 << 52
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


class Symbolic:
    """For judging one `loop` of the nest."""

    def __init__(self, nest: For, loop: For, provenance: Provenance, reading: Reading) -> None:
        self.reading = reading
        self.nest = nest
        self.loop = loop
        self.values = provenance.values
        self.provenance = provenance
        self.inside = defined_in(nest)
        self.symbols: dict[str, Symbol] = {}
        self.defined: set[str] = set()  # the symbols that are chosen among expressions
        self.places: dict[Statement, Place] = {}
        self._known: dict[Hashable, tuple[Polynomial, System]] = {}
        self._risks: list[Polynomial] = []
        self._depths: dict[str, int] = {}
        self.bits = Bits(self)
        self.digits = Digits(self)
        self._survey(nest, 1)

    def _survey(self, owner: Statement, depth: int) -> None:
        for body in bodies(owner):
            for position, statement in enumerate(body):
                self.places[statement] = Place(owner, body, position, depth)
                self._survey(statement, depth + isinstance(statement, For | nodes.While))

    def depth_inside(self, loop: Statement) -> int:
        return 1 if loop is self.nest else self.places[loop].depth + 1

    def range_of(self, name: str) -> Interval:
        return self.symbols[name.removesuffix("'")].interval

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

    def wrapping(self, value: Expression) -> Polynomial:
        """Equal to `value` modulo the size of its type."""
        if isinstance(value, Constant):
            return Polynomial.number(int(value.value))
        if isinstance(value, Operation):  # an argument's extent or stride, which stays as declared
            result = self._operation(value)
            assert result is not None
            return result
        return self.remembered(value.name, lambda: self._variable(value))

    def _variable(self, variable: Variable) -> Polynomial:
        values = self.values
        if variable.name not in self.inside:
            form = values.form(variable)
            is_plain = variable.type == I64 or (variable.type == U64 and len(form.terms) == 1)
            if not is_plain or any(abs(k) > _STEEPEST for k in form.terms.values()):
                form = values.exact(variable)
            total = self.of_parameters(form)
            for name in form.terms:
                if (power := self.bits.shifted_constant(values.variables[name])) is not None:
                    total = total.replace(name, power)
            return total
        definition = values.definitions[variable.name]
        interval = values.range_of(variable)
        result = None
        match definition:
            case For():
                return self._counter(definition)
            case nodes.Index():
                return self._index(definition)
            case nodes.Let(_, Operation() as operation):
                result = self._operation(operation)
            case nodes.Let(_, Variable() as source) if source.mutable:
                result = Inductions(self).before(definition, source)
            case nodes.Let(_, source):
                result = self.wrapping(source)
            case nodes.Load():
                return self._loaded(definition)
        if result is None or len(result.terms) > _MOST_TERMS or result.degree > _HIGHEST_DEGREE:
            return self.unknown(self.places[definition].depth, interval)
        return result

    def of_parameters(self, form: Affine) -> Polynomial:
        for name in form.terms:
            own = self.values.variables[name]
            self.symbols.setdefault(name, Symbol(0, self.values.range_of(own), own))
        return Polynomial.of(form)

    def _loaded(self, load: nodes.Load) -> Polynomial:
        """An unknown, which is the same wherever one element of an unchanging array is read.

        It is a parameter if a test before the nest can read that element too.
        """
        listed = self.provenance.listed(load)
        interval = (min(listed), max(listed)) if listed else self.values.range_of(load.variable)
        make = partial(self.unknown, self._changes_at(load.variable), interval)
        if not self.provenance.aliases.within(self.nest.body).is_read_only(load.array):
            return make()
        indices = [self.values.before_wrapping(index) for index in load.indices]
        if self.is_fixed(*array_expressions(load.array), *indices):
            make = partial(self.parameter, load.variable, interval)
        elif (key := self.reading.key) and self.values.element(key) == self.values.element(load):
            make = partial(self._key, interval[1])
        return self.remembered(self.values.element(load), make)

    def _key(self, most: int) -> Polynomial:
        counter = self.value(self.loop.variable)
        own, symbol = self.derived((0, most), counter)
        symbol.image = self.reading.key, counter
        return own

    def _changes_at(self, variable: Variable) -> int:
        """The depth of the innermost loop in which it may change."""
        if variable.name not in self.inside:
            return 0
        if variable.name not in self._depths:
            maker = self.values.definitions[variable.name]
            parts = list(reads(maker))
            if isinstance(maker, For):
                depth = self.depth_inside(maker)
            elif isinstance(maker, nodes.Allocate) or any(x.mutable for x in parts):
                depth = self.places[maker].depth
            else:
                depth = max([self._written_at(maker), *map(self._changes_at, parts)])
            self._depths[variable.name] = depth
        return self._depths[variable.name]

    def _written_at(self, load: Statement) -> int:
        """The depth of the innermost loop around a load that writes to its array."""
        owner = load
        while isinstance(load, nodes.Load) and (place := self.places.get(owner)):
            owner = place.owner
            is_loop = isinstance(owner, For | nodes.While)
            if is_loop and not self.provenance.aliases.within((owner,)).is_read_only(load.array):
                return place.depth
        return 0

    def _new(self, symbol: Symbol) -> tuple[Polynomial, Symbol]:
        self.symbols[name := f"#{len(self.symbols)}"] = symbol
        return Polynomial.symbol(name), symbol

    def unknown(self, depth: int, interval: Interval) -> Polynomial:
        return self._new(Symbol(depth, interval))[0]

    def derived(self, interval: Interval, *sources: Polynomial) -> tuple[Polynomial, Symbol]:
        depths = (self.symbols[name].depth for source in sources for name in source.symbols)
        return self._new(Symbol(max(depths, default=0), interval))

    def parameter(self, value: Expression, interval: Interval) -> Polynomial:
        return self.remembered(value, lambda: self._new(Symbol(0, interval, value))[0])

    def is_testable(self, value: Polynomial) -> bool:
        return all(self.symbols[name].parameter for name in value.symbols)

    def _counter(self, loop: For) -> Polynomial:
        if loop is self.loop and self.reading.digits:
            return self.digits.counter()
        counter, symbol = self._new(
            Symbol(self.depth_inside(loop), self.values.range_of(loop.variable))
        )
        start = self.value(loop.start)
        if self.reading.coarse and (loop.schedule.generated or not loop.parallel):
            symbol.facts = (counter - start,)
            return counter
        stop = self.value(loop.stop)
        symbol.ends = counter - start, stop - counter - 1
        symbol.facts = (*symbol.ends, stop - start - 1)
        return counter

    def _index(self, index: nodes.Index) -> Polynomial:
        raw, extent = self.value(index.value), self.value(index.extent)
        if not index.wraps or self._counts_from_the_start(index.value):
            return raw
        return self.choice([((raw,), raw), ((-raw - 1,), raw + extent)], I64)

    def _counts_from_the_start(self, position: Expression) -> bool:
        """Whether it is taken not to be negative: a product seldom is, nor an outer loop's data."""
        raw, loops = self.value(position), self._data_loops(position)
        low, high = raw.interval(self.range_of)
        if low >= 0 or (loops and self.loop not in loops and high >= 0):
            return True
        counters = raw.symbols if self.reading.digits else ()  # which may start at a tile's corner
        starts = (start for name in counters for start in self.symbols[name].ends[:1])
        is_product = any(x.degree > 1 for x in (raw, *starts))
        if is_product:
            self._risks.append(-raw - 1)
        return is_product

    def choice(self, options: list[tuple[System, Polynomial]], type: Type) -> Polynomial:
        ends = [end for _, value in options for end in value.interval(self.range_of)]
        sources = (x for system, value in options for x in (*system, value))
        least, most = limits(type)
        own, symbol = self.derived((max(min(ends), least), min(max(ends), most)), *sources)
        symbol.cases = [(*system, *equation(own - value)) for system, value in options]
        symbol.options = tuple(value for _, value in options)
        self.defined.update(own.symbols)
        return own

    def _operation(self, operation: Operation) -> Polynomial | None:
        operator, operands, type = operation.operator, operation.operands, operation.type
        if operator == "select":
            return self._selection(operation)
        if operator in ("truncate", "cast") and operands[0].type.is_float:
            return self._ratio(operands[0]) if type == I64 else None
        if not operands or not all(x.type.is_integer for x in operands):
            return None
        left, right = operands[0], operands[-1]
        match operator:
            case "add":
                return self.wrapping(left) + self.wrapping(right)
            case "subtract":
                return self.wrapping(left) - self.wrapping(right)
            case "multiply":
                return self.wrapping(left) * self.wrapping(right)
            case "negate":
                return -self.wrapping(left)
            case "cast":
                return self.value(left) if type.bits > left.type.bits else self.wrapping(left)
            case "absolute":
                own = self.value(left)
                return self.choice([((own,), own), ((-own - 1,), -own)], type)
            case "min" | "max":
                return self.extreme(self.value(left), self.value(right), operator, type)
            case "floor_divide" | "modulo":
                dividend, divisor = self.value(left, strict=True), self.value(right)
                quotient = self.quotient(dividend, divisor)
                return quotient if operator == "floor_divide" else dividend - quotient * divisor
        return self.bits.translate(operation)

    def _ratio(self, value: Expression) -> Polynomial | None:
        """`int(i / n)`, which is `i // n` for numbers that an f64 holds with a bit to spare."""
        operation = self.values.operation(value)
        if not operation or value.type != F64:
            return None
        if operation.operator in ("floor", "trunc"):
            return self._ratio(operation.operands[0])
        parts = [*operation.operands]
        match operation.operator, parts[-1]:
            case "multiply", Constant(_, factor) if math.frexp(factor)[0] == 0.5:
                parts[-1] = Constant(F64, 1 / factor)
            case operator, _ if operator != "divide":
                return None
        dividend, divisor = map(self._whole, parts)
        if dividend is None or divisor is None:
            return None
        self.risk(-dividend - 1, dividend - _EXACT, -divisor, divisor - _EXACT)
        return self.quotient(dividend, divisor)

    def _whole(self, value: Expression) -> Polynomial | None:
        """The integer that a float was made from."""
        if isinstance(value, Constant):
            return Polynomial.number(int(value.value)) if value.value.is_integer() else None
        made = self.values.operation(value)
        is_whole = made and made.operator == "cast" and made.operands[0].type.is_integer
        return self.value(made.operands[0], strict=True) if made and is_whole else None

    def _selection(self, operation: Operation) -> Polynomial:
        condition, if_true, if_false = operation.operands
        test = self.values.operation(condition)
        if test and test.operator == "less" and test.operands[1] == Constant(I64, 0):
            clamp, bound = self.values.operation(if_false), test.operands[0]
            is_slice = clamp and clamp.operator == "min" and bound in clamp.operands
            if is_slice and self._counts_from_the_start(bound):
                return self.value(if_false)
        return self.either(condition, self.value(if_true), self.value(if_false), operation.type)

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
            symbol = self.symbols[own.symbols[0]]
            symbol.depth = max(symbol.depth, self.places[definition].depth)
        return own

    def extreme(self, left: Polynomial, right: Polynomial, which: str, type: Type) -> Polynomial:
        sign = 1 if which == "min" else -1
        gap = (right - left) * sign
        own = self.choice([((gap,), left), ((-gap - 1,), right)], type)
        symbol = self.symbols[own.symbols[0]]
        symbol.facts, symbol.bound = ((left - own) * sign, (right - own) * sign), sign
        return own

    def quotient(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        if whole := self.digits.quotient(dividend, divisor):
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
