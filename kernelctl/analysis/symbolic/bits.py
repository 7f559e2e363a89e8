"""Shifts and bitwise operators as arithmetic on a nest's symbols, where that can be tested."""

from collections import defaultdict
from collections.abc import Callable

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.analysis.symbolic.symbols import Symbols
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ONE, add, apply, cast
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.types import I64, limits
from kernelctl.lazy import lazy_property

_LONGEST_SHIFT = 60
_NEAR = 8  # counts that differ by more are unrelated


class Bits:
    """An answer equals the value modulo the size of its type, and is None if there is none."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._values = symbols.values

    def translate(self, operation: Operation) -> Polynomial | None:
        symbols, left, right = self._symbols, operation.operands[0], operation.operands[-1]
        orders = (left, right), (right, left)
        rules: list[Callable[[Expression, Expression], Polynomial | None]]
        match operation.operator:
            case _ if _is_inversion(operation):
                return -symbols.wrapping(left) - 1
            case "shift_left" if power := self.power(right):
                return symbols.wrapping(left) * power
            case "shift_right" if power := self.power(right):
                return symbols.quotient(symbols.value(left, strict=True), power)
            case "and":
                rules = [self._high_bits, self._low_bits]
            case "or":
                rules = [self._joined, self._set_bit]
            case "xor" if symbols.reading.permuting:
                rules = [self._permuted]
            case "xor":
                rules = [self._flipped_bit, self._permuted]
            case _:
                return None
        return next(filter(None, (rule(*pair) for rule in rules for pair in orders)), None)

    def power(self, count: Expression) -> Polynomial | None:
        """2 to the power `count`, if that is a parameter. Near counts share one symbol."""
        if isinstance(count, Constant):
            return Polynomial.number(1 << count.value) if 0 <= count.value < 64 else None
        symbols, form = self._symbols, self._values.form(count)
        if not symbols.is_fixed(count):
            return None
        extra = max(x for x in (form.constant - y for y in self._counts(form)) if x <= _NEAR)
        least = symbols.of_parameters(form - extra)
        symbols.risk(-least - 1, least + extra - min(count.type.bits, _LONGEST_SHIFT + 1))
        power = apply("shift_left", ONE, self._values.expression(form - extra))
        return symbols.parameter(power, (1, 1 << _LONGEST_SHIFT)) * (1 << extra)

    def shifted_constant(self, value: Expression) -> Polynomial | None:
        """`1 << count` from before the nest, if it has to be related to another shift."""
        operation = self._values.operation(value)
        if not (operation and operation.operator == "shift_left"):
            return None
        factor, count = operation.operands
        if not isinstance(factor, Constant) or isinstance(count, Constant):
            return None
        is_related = len(self._counts(self._values.form(count))) > 1 and 0 < factor.value < 8
        if not (is_related and (power := self.power(count))):
            return None
        self._symbols.within(power * factor.value, value.type)
        return power * factor.value

    def _counts(self, form: Affine) -> list[int]:
        """The constant parts of the kernel's shift counts that are otherwise this one."""
        return self._shifts[frozenset(form.terms.items())]

    @lazy_property
    def _shifts(self) -> dict[object, list[int]]:
        found: dict[object, list[int]] = defaultdict(list)
        for operation in map(self._values.operation, self._values.variables.values()):
            if operation and operation.operator in ("shift_left", "shift_right"):
                form = self._values.form(operation.operands[1])
                found[frozenset(form.terms.items())].append(form.constant)
        return found

    def _is_power_of_two(self, value: Expression, offset: int = 0) -> bool:
        """Whether `value + offset` is one, or is taken to be since that can be tested."""
        symbols = self._symbols
        if isinstance(value, Constant):
            return value.value + offset > 0 and (value.value + offset).bit_count() == 1
        if not symbols.is_fixed(value):
            return False
        power = add(cast(I64, value), offset)
        stray = symbols.parameter(apply("and", power, add(power, -1)), limits(I64))
        symbols.risk(stray - 1, -stray - 1, -symbols.value(value) - offset)
        return True

    def _low_bits(self, value: Expression, mask: Expression) -> Polynomial | None:
        """They are the same whether or not the value has wrapped."""
        if not self._is_power_of_two(mask, 1):
            return None
        whole, size = self._symbols.wrapping(value), self._symbols.value(mask) + 1
        return whole - self._symbols.quotient(whole, size) * size

    def _high_bits(self, value: Expression, mask: Expression) -> Polynomial | None:
        low = self.complement(mask)
        rest = self._low_bits(value, low) if low else None
        return rest and self._symbols.wrapping(value) - rest

    def complement(self, mask: Expression) -> Expression | None:
        """The mask of low bits, if this one is its opposite."""
        if isinstance(mask, Constant):
            return Constant(mask.type, ~mask.value) if mask.value < 0 else None
        operation = self._operation(mask)
        if not (operation and self._symbols.is_fixed(mask)):
            return None
        return operation.operands[0] if _is_inversion(operation) else None

    def _operation(self, value: Expression) -> Operation | None:
        """What computes its bits, whichever sign they are read with."""
        operation = self._values.operation(value)
        if operation and operation.operator == "cast":
            (source,) = operation.operands
            if source.type.is_integer and source.type.bits == value.type.bits:
                return self._operation(source)
        return operation

    def _alignment(self, value: Expression) -> Polynomial | None:
        """A power of two that divides a value that changes in the nest."""
        operation = self._operation(value)
        if operation is None or self._symbols.is_fixed(value):
            return None
        left, right = operation.operands[0], operation.operands[-1]
        match operation.operator:
            case "shift_left":
                factor = self.power(right)
            case "multiply" if isinstance(right, Constant):
                factor = Polynomial.number(right.value & -right.value)
            case "and" if (low := self.complement(left) or self.complement(right)) is not None:
                return self._symbols.value(low) + 1 if self._is_power_of_two(low, 1) else None
            case "or" if self._joined(left, right) and (factor := self._alignment(right)):
                self._symbols.risk(factor - (self._alignment(left) or 0) - 1)
                return factor
            case _:
                return None
        return factor and factor * (self._alignment(left) or 1)

    def _joined(self, high: Expression, low: Expression) -> Polynomial | None:
        """`(i << s) | j` is a sum, where `j` fits in the bits that the shift cleared."""
        symbols = self._symbols
        with symbols.risking():
            ours, theirs = self._alignment(high), self._alignment(low)
            least = theirs or (symbols.value(low) if isinstance(low, Constant) else 1)
        if not ours or (ours - least).interval(symbols.range_of)[1] <= 0:
            return None
        size, part = self._alignment(high), symbols.value(low)
        assert size
        symbols.risk(-part - 1, part - size)
        return symbols.wrapping(high) + part

    def _set_bit(self, value: Expression, bit: Expression) -> Polynomial | None:
        return self._flipped_bit(value, bit, stays=True)

    def _flipped_bit(
        self, value: Expression, bit: Expression, stays: bool = False
    ) -> Polynomial | None:
        """As for the partner in a butterfly."""
        if not self._is_power_of_two(bit):
            return None
        symbols = self._symbols
        whole, size = symbols.value(value), symbols.value(bit)
        quotient = symbols.quotient(whole, size * 2)
        above = whole - quotient * size * 2 - size
        if symbols.is_digit_under(above + size, size):
            return whole + size
        options = [((-above - 1,), whole + size), ((above,), whole if stays else whole - size)]
        return symbols.choice([*options], value.type)

    def _permuted(self, value: Expression, other: Expression) -> Polynomial | None:
        """`i ^ mask` and the Gray code `i ^ (i >> 1)` differ wherever `i` does."""
        symbols, shift = self._symbols, self._operation(other)
        if symbols.is_fixed(other):
            key = other
        elif shift and shift.operator == "shift_right" and shift.operands[0] == value:
            key = shift.operands[1]
            if not (isinstance(key, Constant) and key.value > 0):
                return None
        else:
            return None
        source = symbols.value(value, strict=True)
        most = symbols.value(other, strict=True) if key is other else source
        symbols.risk(-source - 1, -most - 1)
        own, symbol = symbols.derived((0, limits(value.type)[1]), source)
        symbol.facts, symbol.image = (own, source + most - own), ((key, key is other), source)
        return own


def _is_inversion(operation: Operation) -> bool:
    ones = Constant(operation.type, -1)
    return operation.operator == "not" or (
        operation.operator == "xor" and ones in operation.operands[1:]
    )
