"""Constant folding and algebraic simplification of one operation. simplify.py applies them.

    2 + 3                 ->  5
    i // 8                ->  i >> 3
    a if a < b else b     ->  min(b, a)

No rewrite changes a value, even for NaN or a signed zero.
"""

import math
from collections.abc import Callable
from typing import Any

from kernelctl.ir.build import cast, constant
from kernelctl.ir.evaluation import folded
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.operators import OPERATORS
from kernelctl.ir.types import Type, limits

Lookup = Callable[[Expression], Operation | None]

_ROUNDINGS = ("floor", "ceil", "trunc", "rint")
_WITHOUT_NAN = {"minimum": "min", "fmin": "min", "maximum": "max", "fmax": "max"}


def fold(operation: Operation, lookup: Lookup) -> Expression:
    """Something simpler that equals `operation`, or that very object. Operands are atoms."""
    operator, type, operands = operation.operator, operation.type, operation.operands
    known = 0
    for operand in operands:
        if isinstance(operand, Constant) and not isinstance(operand.value, tuple):
            known += 1
    if known and known == len(operands):
        result = folded(operation)
        if result is not None:
            return result
    elif known and OPERATORS[operator].commutative and not isinstance(operands[1], Constant):
        return Operation(operator, type, operands[::-1])
    if operator in _WITHOUT_NAN and not type.is_float:
        return Operation(_WITHOUT_NAN[operator], type, operands)
    simpler: Expression | None = None
    if operator == "select":
        simpler = _select(operation, lookup)
    elif operator in ("cast", "bitcast"):
        simpler = _cast(operation, lookup)
    elif type.is_bool:
        simpler = _logic(operation, lookup)
    elif len(operands) == 2 and known and (right := _number(operands[1])) is not None:
        rules = _float_by_constant if type.is_float else _integer_by_constant
        simpler = rules(operation, right, lookup)
    return simpler or operation


def _number(value: Expression) -> Any:
    return value.value if isinstance(value, Constant) and type(value.value) is not tuple else None


def _integer_by_constant(operation: Operation, right: int, lookup: Lookup) -> Expression | None:
    operator, type, left = operation.operator, operation.type, operation.operands[0]

    def with_constant(operator: str, value: int, operand: Expression = left) -> Operation:
        return Operation(operator, type, (operand, constant(type, value)))

    power_of_two = right > 0 and right & (right - 1) == 0
    match operator:
        case "add" | "or" | "xor" | "shift_left" | "shift_right" if right == 0:
            return left
        case "multiply" | "floor_divide" if right == 1:
            return left
        case "multiply" | "and" if right == 0:
            return constant(type, 0)
        case "subtract":
            return with_constant("add", -right)
        case "add" if (inner := lookup(left)) and inner.operator == "add":
            earlier = _number(inner.operands[1])
            if earlier is not None:
                return with_constant("add", earlier + right, inner.operands[0])
        case "floor_divide" if power_of_two:
            return with_constant("shift_right", right.bit_length() - 1)
        case "modulo" if power_of_two:
            return with_constant("and", right - 1)
    return None


def _float_by_constant(operation: Operation, right: float, _: Lookup) -> Expression | None:
    operator, type, left = operation.operator, operation.type, operation.operands[0]
    if operator == "multiply" and right == 1:
        return left
    if operator == "add" and right == 0 and math.copysign(1, right) < 0:
        return left
    if operator == "divide" and abs(math.frexp(right)[0]) == 0.5 and 2**-100 < abs(right) < 2**100:
        return Operation("multiply", type, (left, constant(type, 1 / right)))
    return None


def _cast(operation: Operation, lookup: Lookup) -> Expression | None:
    target, (value,) = operation.type, operation.operands
    if value.type == target:
        return value
    inner = lookup(value)
    if inner and inner.operator == "select" and operation.operator == "cast":
        return _cast_of_choice(target, inner, lookup)
    if inner and inner.operator == "truncate" and target.is_float and operation.operator == "cast":
        return _float_again(target, inner, lookup)
    if inner is None or inner.operator != operation.operator:
        return None
    original, middle = inner.operands[0].type, value.type
    if operation.operator == "bitcast":
        exact = True
    elif original.is_float:
        exact = middle == original or (middle.is_float and middle.bits > original.bits)
    elif middle.is_integer:
        (low, high), (least, most) = limits(original.element), limits(middle.element)
        exact = (least <= low and high <= most) or (
            target.is_integer and target.bits <= middle.bits
        )
    else:
        exact = False
    return Operation(operation.operator, target, inner.operands) if exact else None


def _float_again(target: Type, integer: Operation, lookup: Lookup) -> Expression | None:
    """A rounded float need not pass through an integer. Adding 0.0 drops the sign of a zero."""
    rounded = lookup(integer.operands[0])
    if target.is_storage_only or not (rounded and rounded.operator in _ROUNDINGS):
        return None
    return Operation("add", target, (cast(target, integer.operands[0]), constant(target, 0.0)))


def _cast_of_choice(target: Type, choice: Operation, lookup: Lookup) -> Expression | None:
    """Choose in the narrow type, where one side was only widened from it."""
    condition, *sides = choice.operands
    widenings = (x for x in map(lookup, sides) if x and x.operator == "cast")
    narrows = target.lanes == 1 and target.bits < choice.type.bits
    if not (narrows and any(x.operands[0].type == target for x in widenings)):
        return None
    return Operation(
        "select", target, (condition, *(Operation("cast", target, (x,)) for x in sides))
    )


def _logic(operation: Operation, lookup: Lookup) -> Expression | None:
    operator, operands = operation.operator, operation.operands
    if operator == "not":
        inner = lookup(operands[0])
        return inner.operands[0] if inner and inner.operator == "not" else None
    if operator not in ("and", "or"):
        return None
    left, right = operands
    if (known := _number(right)) is not None:
        return left if known == (operator == "and") else right
    inner = lookup(right)
    if left == right or (inner and inner.operator == operator and left in inner.operands):
        return right
    # The lanes that remain when those of `left` that meet a condition have left.
    if operator == "and" and inner and inner.operator == "not":
        leaving = lookup(inner.operands[0])
        if leaving and leaving.operator == "and" and leaving.operands[0] == left:
            staying = Operation("not", operation.type, leaving.operands[1:])
            return Operation("and", operation.type, (left, staying))
    return None


def _select(operation: Operation, lookup: Lookup) -> Expression | None:
    type, (condition, if_true, if_false) = operation.type, operation.operands
    if (known := _number(condition)) is not None:
        return if_true if known else if_false
    if if_true == if_false:
        return if_true
    if type.is_bool and condition.type == type:
        if _number(if_false) is False:
            return Operation("and", type, (condition, if_true))
        if _number(if_true) is True:
            return Operation("or", type, (condition, if_false))
        if _number(if_true) is False:
            return Operation("and", type, (Operation("not", type, (condition,)), if_false))
    test = lookup(condition)
    if test and test.operator == "not":
        return Operation("select", type, (test.operands[0], if_false, if_true))
    if test and (extreme := _as_extreme(test, if_true, if_false)):
        return Operation(extreme, type, (if_false, if_true))
    step = lookup(if_true) if type.is_float and type.lanes == 1 else None
    if step and step.operator == "add" and step.operands[0] == if_false:
        # Adding -0.0 changes nothing, and a sum then waits for no choice.
        term = Operation("select", type, (condition, step.operands[1], constant(type, -0.0)))
        return Operation("add", type, (if_false, term))
    step = lookup(if_true) if type.lanes == condition.type.lanes > 1 else None
    if step is None:
        return None
    if (
        step.operator == "add"
        and type.is_integer
        and step.operands == (if_false, constant(type, 1))
    ):
        return Operation("add", type, (if_false, Operation("cast", type, (condition,))))
    return None


def _as_extreme(test: Operation, if_true: Expression, if_false: Expression) -> str | None:
    """ "min" or "max" if choosing by `test` is that of (`if_false`, `if_true`)."""
    order = test.operator.removesuffix("_equal") if if_true.type.is_integer else test.operator
    if order not in ("less", "greater") or if_true.type.is_bool:
        return None
    if test.operands == (if_true, if_false):
        return "min" if order == "less" else "max"
    if test.operands == (if_false, if_true):
        return "max" if order == "less" else "min"
    return None
