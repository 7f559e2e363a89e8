"""What `fast_math` allows on a GPU: its special function unit, for f32 roots and quotients."""

from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import Body, Constant, Expression, Let, Operation, Statement
from kernelctl.ir.types import F32
from kernelctl.ir.walk import transform
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context

_TINY = 2.0**-100
_ENOUGH_BITS = 22  # two ULP
_DEEPEST = 8


def use_reciprocal_roots(body: Body, context: Context) -> Body:
    if not context.settings.fast_math or context.machine.estimate_bits < _ENOUGH_BITS:
        return body
    values = Values(body, context.info)

    def least(value: Expression, depth: int = 0) -> float:
        """What a sum of squares and constants is at least, unless it is NaN. Else negative."""
        if isinstance(value, Constant):
            return float(value.value)
        operation = values.operation(value) if depth < _DEEPEST else None
        if operation and operation.operator == "add":
            parts = [least(operand, depth + 1) for operand in operation.operands]
            return max(parts) if all(part >= 0 for part in parts) else -1.0
        squares = operation and operation.operator == "multiply" and len({*operation.operands}) == 1
        return 0.0 if squares else -1.0

    def change(statement: Statement) -> Body | None:
        if not (operands := _quotient(statement)):
            return None
        root = values.operation(operands[1])
        if root is None or root.operator != "sqrt":
            return None
        (square,) = root.operands
        inverse: Expression = apply("estimate_rsqrt", square)
        if not least(square) >= _TINY:
            # The unit takes a subnormal number for zero.
            small, one = apply("less", square, _TINY), constant(F32, 1)
            scaled = apply("multiply", square, select(small, constant(F32, 2.0**64), one))
            undo = select(small, constant(F32, 2.0**32), one)
            inverse = apply("multiply", apply("estimate_rsqrt", scaled), undo)
        assert isinstance(statement, Let)
        return (Let(statement.variable, apply("multiply", inverse, operands[0]), statement.span),)

    return transform(body, change)


def use_quick_division(body: Body, context: Context) -> Body:
    def change(statement: Statement) -> Body | None:
        if not (operands := _quotient(statement)):
            return None
        assert isinstance(statement, Let)
        return (Let(statement.variable, apply("quick_divide", *operands), statement.span),)

    return transform(body, change) if context.settings.fast_math else body


def _quotient(statement: Statement) -> tuple[Expression, ...]:
    value = statement.value if isinstance(statement, Let) else None
    divides = isinstance(value, Operation) and value.operator == "divide" and value.type == F32
    return value.operands if divides else ()  # type: ignore[union-attr]
