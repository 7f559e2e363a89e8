"""Translate the integers of a loop nest into polynomials in its symbols, as SCEV does in LLVM."""

import math
from functools import partial

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.analysis.symbolic.bits import Bits
from kernelctl.analysis.symbolic.inductions import Inductions
from kernelctl.analysis.symbolic.provenance import Provenance
from kernelctl.analysis.symbolic.symbols import Reading, Symbol, Symbols
from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, add, apply
from kernelctl.ir.nodes import Constant, Expression, For, Operation, Statement, Variable
from kernelctl.ir.types import F64, I64, U64, limits
from kernelctl.ir.walk import array_expressions, reads, walk

_MOST_TERMS = 24
_HIGHEST_DEGREE = 6
_STEEPEST = 1 << 16  # a larger factor may belong to a hash, which wraps on purpose
_EXACT = 1 << 52


class Translation(Symbols):
    def __init__(self, nest: For, loop: For, provenance: Provenance, reading: Reading) -> None:
        super().__init__(nest, loop, provenance, reading)
        self.bits = Bits(self)
        self._depths: dict[str, int] = {}

    def wrapping(self, value: Expression) -> Polynomial:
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

    def _counter(self, loop: For) -> Polynomial:
        if loop is self.loop and self.reading.digits:
            return self._counter_in_digits()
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

    def divisions(self) -> list[Operation]:
        """What splits the counter by a parameter, then the quotient by another, and so on."""
        loop = self.loop
        if not self.is_fixed(loop.start, loop.stop):
            return []
        whole, found, masks = loop.variable, list[Operation](), list[Operation]()
        for let in walk(loop.body):
            if not (isinstance(let, nodes.Let) and isinstance(let.value, Operation)):
                continue
            operator, operands = let.value.operator, let.value.operands
            other = next((x for x in operands if x != whole), whole)
            if whole not in operands or isinstance(other, Constant) or not self.is_fixed(other):
                continue
            if operator in ("floor_divide", "shift_right") and operands[0] == whole:
                found.append(let.value)
                whole = let.variable
            elif operator == "and" and not self.bits.complement(other):
                masks.append(Operation("floor_divide", I64, (whole, add(other, ONE))))
        return found or masks[:1]

    def _counter_in_digits(self) -> Polynomial:
        """Delinearise a flattened loop: each part of `divmod(p, width)` counts as a loop.

        The solver finds that far easier than quotients. The first and last rows count as whole.
        """
        loop = self.loop
        total, scale, depth = Polynomial(), Polynomial.number(1), self.depth_inside(loop)
        ends: list[Expression] = [loop.start, add(loop.stop, -1)]
        for division in self.divisions():
            operand, is_shift = division.operands[1], division.operator == "shift_right"
            radix = self.bits.power(operand) if is_shift else self.value(operand, True)
            assert radix
            self.risk(-radix)
            digit = self.unknown(depth, (0, limits(I64)[1]))
            self.table[digit.symbols[0]].facts = digit, radix - digit - 1
            self._radices[digit] = radix
            total, scale = total + digit * scale, scale * radix
            ends = [apply(division.operator, end, operand) for end in ends]
        low, high = self.values.range_of(loop.variable)
        first, last = (self.parameter(end, limits(I64)) for end in ends)
        top = self.unknown(depth, (min(low, 0), max(high, 0)))
        self.table[top.symbols[0]].facts = top - first, last - top
        return total + top * scale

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
        starts = (start for name in counters for start in self.table[name].ends[:1])
        is_product = any(x.degree > 1 for x in (raw, *starts))
        if is_product:
            self._risks.append(-raw - 1)
        return is_product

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
