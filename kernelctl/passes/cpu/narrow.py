"""Integer narrowing: compute in 16 or 32 bits what was widened and provably still fits.

    y = i64(pixel) * 77            =>    y = i64(i16(pixel) * 77)

A vector of such values then takes a quarter of the registers.
"""

from kernelctl.ir.build import cast
from kernelctl.ir.nodes import Body, Constant, Expression, Let, Operation, Statement
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.types import I16, I32, U16, Type, limits
from kernelctl.ir.walk import transform
from kernelctl.transforms.context import Context

_SAME_WHEN_NARROW = frozenset(
    [
        *("add", "subtract", "multiply", "negate", "absolute", "min", "max", "select"),
        *("and", "or", "xor", "shift_left", "shift_right", "floor_divide", "modulo"),
        *COMPARISONS,
    ]
)


def narrow_integers(body: Body, context: Context) -> Body:
    values = context.values(body)
    widened: set[Expression] = set()  # equal to a narrower value, so narrowing them is free

    def narrowest(numbers: list[Expression]) -> Type | None:
        if not any(x in widened for x in numbers):
            return None
        ranges = [values.range_of(number) for number in numbers]
        low, high = min(min(ranges)), max(max(ends) for ends in ranges)
        fitting = (x for x in (I16, U16, I32) if limits(x)[0] <= low and high <= limits(x)[1])
        return next((x for x in fitting if x.bits < numbers[0].type.bits), None)

    def change(statement: Statement) -> Body | None:
        if not (isinstance(statement, Let) and isinstance(statement.value, Operation)):
            return None
        variable, operation = statement.variable, statement.value
        operator, operands = operation.operator, operation.operands
        if operator == "cast" and variable.type.is_integer:
            source = operands[0].type
            if not source.is_float and source.bits < variable.type.bits:
                widened.add(variable)
            return None
        to_float = operator == "cast" and variable.type.is_float
        chooser = operands[:1] if operator == "select" else ()
        numbers = list(operands[len(chooser) :])
        if not (to_float or operator in _SAME_WHEN_NARROW) or not numbers[0].type.is_integer:
            return None
        if not all(x in widened or isinstance(x, Constant) for x in numbers):
            return None
        counts = variable.type.is_integer
        type = narrowest([*numbers, variable] if counts else numbers)
        if type is None:
            return None
        narrow = (*chooser, *(cast(type, number) for number in numbers))
        result = Operation(operator, type if counts else variable.type, narrow)
        if counts:
            widened.add(variable)
        return (Let(variable, cast(variable.type, result), statement.span),)

    return transform(body, change)
