"""The counter of a flattened loop as the digits that `divmod(p, width)` takes it apart into.

Each digit then counts as a loop of its own, which the solver finds far easier than quotients.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.ir.build import ONE, add, apply
from kernelctl.ir.nodes import Constant, Expression, Let, Operation
from kernelctl.ir.types import I64, limits
from kernelctl.ir.walk import walk

if TYPE_CHECKING:
    from kernelctl.analysis.symbolic import Symbolic


class Digits:
    def __init__(self, symbolic: Symbolic) -> None:
        self._symbolic = symbolic
        self._radices: dict[Polynomial, Polynomial] = {}

    def divisions(self) -> list[Operation]:
        """What splits the counter by a parameter, then the quotient by another, and so on."""
        symbolic, loop = self._symbolic, self._symbolic.loop
        if not symbolic.is_fixed(loop.start, loop.stop):
            return []
        whole, found, masks = loop.variable, list[Operation](), list[Operation]()
        for let in walk(loop.body):
            if not (isinstance(let, Let) and isinstance(let.value, Operation)):
                continue
            operator, operands = let.value.operator, let.value.operands
            other = next((x for x in operands if x != whole), whole)
            if whole not in operands or isinstance(other, Constant) or not symbolic.is_fixed(other):
                continue
            if operator in ("floor_divide", "shift_right") and operands[0] == whole:
                found.append(let.value)
                whole = let.variable
            elif operator == "and" and not symbolic.bits.complement(other):
                masks.append(Operation("floor_divide", I64, (whole, add(other, ONE))))
        return found or masks[:1]

    def counter(self) -> Polynomial:
        """It takes the first and last rows for whole ones."""
        symbolic, loop = self._symbolic, self._symbolic.loop
        total, scale, depth = Polynomial(), Polynomial.number(1), symbolic.depth_inside(loop)
        ends: list[Expression] = [loop.start, add(loop.stop, -1)]
        for division in self.divisions():
            operand, is_shift = division.operands[1], division.operator == "shift_right"
            radix = symbolic.bits.power(operand) if is_shift else symbolic.value(operand, True)
            assert radix
            symbolic.risk(-radix)
            digit = symbolic.unknown(depth, (0, limits(I64)[1]))
            symbolic.symbols[digit.symbols[0]].facts = digit, radix - digit - 1
            self._radices[digit] = radix
            total, scale = total + digit * scale, scale * radix
            ends = [apply(division.operator, end, operand) for end in ends]
        low, high = symbolic.values.range_of(loop.variable)
        first, last = (symbolic.parameter(end, limits(I64)) for end in ends)
        top = symbolic.unknown(depth, (min(low, 0), max(high, 0)))
        symbolic.symbols[top.symbols[0]].facts = top - first, last - top
        return total + top * scale

    def is_under(self, value: Polynomial, limit: Polynomial) -> bool:
        """Whether it is a digit, and so plainly at least 0 and under `limit`."""
        radix = self._radices.get(value)
        return radix is not None and limit in (radix, radix * 2)

    def quotient(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
        """If the remainder is a digit."""
        if not (self._radices and divisor.shape):
            return None
        whole, rest = dividend.divided(divisor)
        return whole if self.is_under(rest, divisor) else None
