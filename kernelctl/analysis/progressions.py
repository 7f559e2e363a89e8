"""Tests for an index that moves by a step known only at run time, as in `x[j * width + i]`."""

from kernelctl.analysis.values import Values, defined_in
from kernelctl.analysis.variance import Variance
from kernelctl.ir.build import add, apply, cast, multiply
from kernelctl.ir.nodes import Expression, For, Index, Operation, Variable
from kernelctl.ir.types import I64, U64

_TAME = 1 << 31  # a step and a count this small have a product that cannot overflow
_DEEPEST = 6


def range_tests(index: Index, loop: For, values: Values) -> list[Expression] | None:
    """Conditions, valid before `loop`, under which the index is in range in all its iterations."""
    inside = defined_in(loop)

    def at_start(value: Expression | None, depth: int = _DEEPEST) -> Expression | None:
        if value == loop.variable:
            return loop.start
        if isinstance(value, Variable) and value.name in inside:
            # Narrower arithmetic may wrap on the way from the first index to the last.
            return at_start(values.operation(value), depth) if value.type == I64 else None
        if not isinstance(value, Operation):
            return value
        operands = [at_start(operand, depth - 1) if depth else None for operand in value.operands]
        known = tuple(operand for operand in operands if operand)
        return Operation(value.operator, value.type, known) if known == tuple(operands) else None

    first, step = at_start(index.value), at_start(Variance(loop, values).step(index.value))
    if first is None or step is None or at_start(index.extent) != index.extent:
        return None
    count = add(apply("subtract", loop.stop, loop.start), -1)
    last = add(first, multiply(step, count))
    return [
        apply("less", cast(U64, count), _TAME),
        apply("less", cast(U64, add(step, _TAME)), 2 * _TAME),
        *(apply("less", cast(U64, end), cast(U64, index.extent)) for end in (first, last)),
    ]
