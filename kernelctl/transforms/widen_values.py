"""Widen a loop's values to vectors, by how each differs from lane to lane.

a = n * 2                            a = n * 2                   # uniform: stays a scalar
b = i + a                      =>    b = i + a                   # linear: the first lane's
c = b * b                            c = ramp(b, 1) * ramp(b, 1) # varying: gains lanes
"""

from kernelctl.analysis.variance import Variance
from kernelctl.errors import Span
from kernelctl.ir.build import ZERO, add, apply, cast, constant, subtract
from kernelctl.ir.nodes import (
    Assign,
    Constant,
    Declare,
    Expression,
    If,
    Let,
    Operation,
    Statement,
    Variable,
)
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.types import I32, I64, U64, Type, wrap
from kernelctl.transforms.context import Context

_SMALL_STEP = 1 << 10
_NARROW = 1 << 30  # a first lane below this leaves all lanes within 32 bits


class ValueWidener:
    def __init__(self, variance: Variance, lanes: int, mask_bits: int, context: Context) -> None:
        self.variance = variance
        self.lanes = lanes
        self.names = context.names
        self.mask_type = Type("bool", mask_bits, lanes)
        self._accumulators: dict[str, Variable] = {}

    def wide(self, type: Type) -> Type:
        return self.mask_type if type.is_bool else type.with_lanes(self.lanes)

    def accumulator(self, variable: Variable) -> Variable:
        """A vector that stands in for an outer variable which the loop reduces."""
        partial = self.names.variable(self.wide(variable.type), variable.name, mutable=True)
        self._accumulators[variable.name] = partial
        return partial

    def variable(self, variable: Variable) -> Variable:
        own = Variable(variable.name, self.wide(variable.type), variable.mutable)
        return self._accumulators.get(variable.name, own)

    def broadcast(self, value: Expression) -> Expression:
        return Operation("broadcast", self.wide(value.type), (value,))

    def ramp(self, first: Expression, step: Expression) -> Expression:
        type = self.wide(first.type)
        factor = step.value if isinstance(step, Constant) else 1
        lanes = tuple(wrap(lane * factor, first.type) for lane in range(self.lanes))
        offsets: Expression = Constant(type, lanes)
        if not isinstance(step, Constant):
            offsets = apply("multiply", self.broadcast(cast(first.type, step)), offsets)
        return apply("add", self.broadcast(first), offsets)

    def vector(self, value: Expression) -> Expression:
        step = self.variance.step(value)
        if step is not None:
            return self.broadcast(value) if step is ZERO else self.ramp(value, step)
        if isinstance(value, Variable):
            return self.variable(value)
        assert isinstance(value, Operation)
        operands = [self.vector(operand) for operand in value.operands]
        if value.operator == "select" and self.variance.is_uniform(value.operands[0]):
            operands[0] = value.operands[0]
        return Operation(value.operator, self.wide(value.type), tuple(operands))

    def first_lanes(self, count: Expression) -> Expression:
        """A mask of the first `count` lanes, for a count under 128."""
        type = Type("int", self.mask_type.bits)
        numbers = Constant(self.wide(type), tuple(range(self.lanes)))
        return Operation("less", self.mask_type, (numbers, self.broadcast(cast(type, count))))

    def lane(self, value: Expression, lane: Expression) -> Expression:
        """The scalar that one lane holds."""
        step = self.variance.step(value)
        if step is None:
            return Operation("extract", value.type, (self.vector(value), lane))
        if step is ZERO:
            return value
        return apply("add", value, cast(value.type, apply("multiply", step, lane)))

    def define(self, variable: Variable, value: Expression, span: Span) -> list[Statement]:
        """Statements that define a varying variable."""
        result = self.variable(variable)
        if isinstance(value, Operation) and self._counts_in_64_bits(value):
            if value.operator in COMPARISONS and (narrow := self._compare(result, value, span)):
                return narrow
            converts = value.operator == "cast" and value.type.is_float
            if converts or value.operator in ("floor_divide", "modulo"):
                return self._narrow_if_small(result, value, span)
        return [Let(result, self.vector(value), span)]

    def _counts_in_64_bits(self, operation: Operation) -> bool:
        """Whether its operands are 64-bit and nearly equal across lanes, as loop indices are."""
        steps = [self.variance.step(operand) for operand in operation.operands]
        return all(operand.type in (I64, U64) for operand in operation.operands) and all(
            isinstance(step, Constant) and abs(step.value) <= _SMALL_STEP for step in steps
        )

    def _compare(
        self, result: Variable, comparison: Operation, span: Span
    ) -> list[Statement] | None:
        """Compare the lanes' small offsets with the clamped difference of the first lanes."""
        sides, steps = [], []
        for operand in comparison.operands:
            step = self.variance.step(operand)
            assert step is not None
            if operand.type != I64:
                return None
            if max(map(abs, self.variance.values.range_of(operand))) > 1 << 61:
                if step is not ZERO:
                    return None
                operand = _clamped(operand, 1 << 62)
            sides.append(operand)
            steps.append(step)
        gap, step = apply("subtract", *sides), subtract(*steps)
        gaps = self.ramp(cast(I32, _clamped(gap, _NARROW)), step)
        mask = Operation(comparison.operator, self.mask_type, (gaps, constant(gaps.type, 0)))
        if comparison.operator not in ("equal", "not_equal"):
            return [Let(result, mask, span)]
        # Most iterations are too far from the one that is equal for any lane to be so.
        reach = abs(step.value) * self.lanes  # type: ignore[union-attr]
        is_near = apply("less_equal", cast(U64, add(gap, reach)), 2 * reach)
        usual = Constant(self.mask_type, comparison.operator == "not_equal")
        return self._unless_rarely(result, usual, is_near, mask, span)

    def _unless_rarely(
        self, result: Variable, usual: Expression, when: Expression, other: Expression, span: Span
    ) -> list[Statement]:
        chosen = self.names.variable(result.type, mutable=True)
        return [
            Declare(chosen, usual, span),
            If(when, (Assign(chosen, other, span),), (), span, rare=True),
            Let(result, chosen, span),
        ]

    def _narrow_if_small(self, result: Variable, value: Operation, span: Span) -> list[Statement]:
        """Convert or divide in 32-bit lanes, which machines do several times faster."""
        operands, large = [], []
        for operand in value.operands:
            step = self.variance.step(operand)
            assert step is not None
            first = cast(I32, operand)
            operands.append(self.broadcast(first) if step is ZERO else self.ramp(first, step))
            # Unsigned lanes must not step below zero.
            least = -_NARROW if operand.type == I64 else max(0, -step.value * self.lanes)  # type: ignore[union-attr]
            low, high = self.variance.values.range_of(operand)
            large += [apply("less", operand, least)] if low < least else []
            large += [apply("greater", operand, _NARROW)] if high > _NARROW else []
        if value.operator == "cast":
            narrow: Expression = cast(result.type, operands[0])
        else:
            narrow = cast(result.type, apply(value.operator, *operands))
        if not large:
            return [Let(result, narrow, span)]
        either = large[0]
        for condition in large[1:]:
            either = apply("or", either, condition)
        return self._unless_rarely(result, narrow, either, self.vector(value), span)


def _clamped(value: Expression, limit: int) -> Expression:
    return apply("min", apply("max", value, -limit), limit)
