"""Python's operators on scalars."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.limits import MAX_CONSTANT_BITS
from kernelctl.frontend.numbers import (
    PYTHON_OPERATORS,
    WEAK_INT,
    both,
    bounded_literal,
    cast,
    choose,
    convert,
    either,
    fits,
    joined,
    negation,
    operate,
    promote,
)
from kernelctl.frontend.values import Scalar, describe_type, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, F32, F64, I64, U8, U64, Type

BINARY = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
}
COMPARING = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_BIT_SIGNS = {"and": "&", "or": "|", "xor": "^", "shift_left": "<<", "shift_right": ">>"}
_EXACT: dict[str, Callable[..., Any]] = {
    **PYTHON_OPERATORS,
    "power": operator.pow,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
}


def result_type(context: Context, name: str, left: ScalarType, right: ScalarType) -> ScalarType:
    """The type of a binary operator's result, which is also the type that it works in."""
    result = promote(context, (left, right))
    if result.element.is_bool and name not in ("and", "or", "xor"):
        hint = "convert one with int(), or use & | ^ for logic"
        raise context.error("arithmetic between two booleans is not allowed", hint)
    if result.element.is_float and name in _BIT_SIGNS:
        message = f"{_BIT_SIGNS[name]} needs integers, not {describe_type(result)}"
        raise context.error(message, "convert with int()")
    if name == "divide" and not result.element.is_float:
        return ScalarType(F64, result.weak)
    if context.loop_depth and not (left.weak or right.weak):
        _remark_on_widening(context, left.element, right.element, result.element)
    return result


def _remark_on_widening(context: Context, left: Type, right: Type, result: Type) -> None:
    if result not in (left, right) or (result == F64 and F32 in (left, right)):
        narrow = F32 if F32 in (left, right) else max(left, right, key=lambda type: type.bits)
        message = f"{left} with {right} widens to {result} inside a loop"
        context.remark("widening", message, f"if {narrow} is enough, cast with {narrow}()")


def binary(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    result = result_type(context, name, left.type, right.type)
    if result.weak and left.known is not None and right.known is not None:
        exact = _fold(name, left.known, right.known)
        if exact is not None:
            return bounded_literal(context, exact)
    element = result.element
    first, second = convert(context, left, element), convert(context, right, element)
    if name == "power":
        raise_to = float_power if element.is_float else _integer_power
        return Scalar(raise_to(context, first, second), result.weak)
    if name in ("floor_divide", "modulo") and element.is_integer:
        first, second = checked_division(context, first, second, "%" if name == "modulo" else "//")
    return Scalar(operate(name, first, second), result.weak)


def checked_division(
    context: Context, dividend: Expression, divisor: Expression, sign: str
) -> tuple[Expression, Expression]:
    if not (type(divisor) is Constant and divisor.value):
        dividend, divisor = context.share(dividend), context.share(divisor)
        message = f"integer division by zero: {{0}} {sign} 0"
        context.check(operate("not_equal", divisor, 0), "division", message, dividend)
    return dividend, divisor


def _fold(name: str, left: Any, right: Any) -> Any:
    """Python's own result, or None where the language departs from it."""
    if not (isinstance(left, float) or isinstance(right, float)):
        if name == "power" and right < 0:
            return None
        # Computing a huge result could take hours, and the caller refuses it anyway.
        if name == "power" and (abs(left).bit_length() - 1) * right > MAX_CONSTANT_BITS:
            return 1 << MAX_CONSTANT_BITS
        if name == "shift_left" and right >= max(64, MAX_CONSTANT_BITS - left.bit_length()):
            return 0  # as at run time
    try:
        result = _EXACT[name](left, right)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(result, complex) else result


def _repeated_product(context: Context, base: Expression, count: int) -> Expression:
    if count <= 1:
        return base if count else build.constant(base.type, 1)
    half = context.share(_repeated_product(context, base, count // 2))
    square = operate("multiply", half, half)
    return operate("multiply", square, base) if count % 2 else square


def _integer_power(context: Context, base: Expression, exponent: Expression) -> Expression:
    if type(exponent) is Constant and exponent.value >= 0:
        return _repeated_product(context, context.share(base), exponent.value)
    if base.type.kind == "int":
        base, exponent = context.share(base), context.share(exponent)
        message = "negative integer power: {0} ** {1} (a float base allows it)"
        context.check(operate("greater_equal", exponent, 0), "value", message, base, exponent)
    return build.apply("power", base, exponent)


def float_power(context: Context, base: Expression, exponent: Expression) -> Expression:
    known = exponent.value if type(exponent) is Constant else None
    # Each further product can add an ULP, and each factor of a reciprocal another.
    if known in range(1, 9 if context.settings.fast_math else 5):
        return _repeated_product(context, context.share(base), int(known))  # type: ignore[arg-type]
    one = build.constant(base.type, 1)
    if known in range(-4 if context.settings.fast_math else -2, 0):
        reciprocal = context.share(operate("divide", one, base))
        return _repeated_product(context, reciprocal, -int(known))  # type: ignore[arg-type]
    if known == -0.5:
        return operate("divide", one, float_power(context, base, build.constant(base.type, 0.5)))
    if known == 0.5:
        # Unlike a square root, a power is positive at -0.0 and at minus infinity.
        base = context.share(base)
        root = build.apply("absolute", build.apply("sqrt", base))
        return choose(operate("equal", base, -math.inf), build.constant(base.type, math.inf), root)
    return build.apply("power", base, exponent)


def unary(context: Context, name: str, value: Scalar) -> Scalar:
    """`name` is "negate", "positive", "absolute" or "not", which here is `~`."""
    if value.element.is_bool:
        if value.weak:
            value = Scalar(cast(value, I64), weak=True)
        elif name in ("negate", "positive"):
            raise context.error("a boolean has no sign", "use 'not', or convert it with int()")
        else:
            return Scalar(negation(value.expression)) if name == "not" else value
    if name == "not" and value.element.is_float:
        raise context.error(f"~ needs an integer, not {describe_type(value.type)}", "use 'not'")
    if name == "positive" or (name == "absolute" and value.element.kind == "uint"):
        return value
    if value.known is not None:
        exact = ~value.known if name == "not" else PYTHON_OPERATORS[name](value.known)
        return literal(exact) if value.weak else Scalar(build.constant(value.element, exact))
    return Scalar(build.apply(name, value.expression), value.weak)


def exact_type(left: Scalar, right: Scalar) -> Type | None:
    """A type in which two integers keep their values, if there is one."""
    types = []
    for value, other in (left, right), (right, left):
        adapts = value.weak and (value.element.is_bool or value.known is not None)
        if adapts and value.known is not None and not fits(value.known, other.element):
            if not fits(value.known, I64):
                return None
            adapts = False
        types.append(ScalarType(value.element, adapts))
    result = joined(*types)
    return result and result.element


def compare(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    weak = left.weak and right.weak
    has_float = left.element.is_float or right.element.is_float
    if left.known is not None and right.known is not None and (weak or not has_float):
        return Scalar(Constant(BOOL, PYTHON_OPERATORS[name](left.known, right.known)), weak)
    if has_float:
        element = promote(context, (left.type, right.type)).element
        return Scalar(operate(name, cast(left, element), cast(right, element)), weak)
    return Scalar(_compare_integers(context, name, left, right), weak)


def _compare_integers(context: Context, name: str, left: Scalar, right: Scalar) -> Expression:
    holds = PYTHON_OPERATORS[name]
    # A constant outside the other side's range compares alike with all of it, 0 included.
    if left.known is not None and not fits(left.known, right.element):
        return Constant(BOOL, holds(left.known, 0))
    if right.known is not None and not fits(right.known, left.element):
        return Constant(BOOL, holds(0, right.known))
    if element := exact_type(left, right):
        element = U8 if element.is_bool else element
        return operate(name, cast(left, element), cast(right, element))
    left, right = context.shared(left), context.shared(right)
    signed, when_negative = (right, holds(0, -1)) if left.element == U64 else (left, holds(-1, 0))
    negative = operate("less", signed.expression, 0)
    unsigned = operate(name, cast(left, U64), cast(right, U64))
    return either(negative, unsigned) if when_negative else both(negation(negative), unsigned)


def extreme(context: Context, name: str, values: list[Scalar]) -> Scalar:
    """Python's `min` or `max`, in the join of the types."""
    result = promote(context, (value.type for value in values))
    if result.weak and all(value.known is not None for value in values):
        best = literal(PYTHON_OPERATORS[name](value.known for value in values))
        return best if best.type == result else Scalar(cast(best, result.element), weak=True)
    element = result.element
    converted = [convert(context, value, element) for value in values]
    # A weak integer may not fit the result, but must still be compared by its true value.
    if element.is_integer and element != I64:
        loose = [x.type == WEAK_INT and x.known is None for x in values]
        if any(loose):
            return Scalar(_exact_extreme(context, name, values, element))
    chosen = Scalar(converted[0], result.weak)
    for other in converted[1:]:
        chosen = context.shallow(Scalar(operate(name, chosen.expression, other), result.weak))
    return chosen


def _exact_extreme(context: Context, name: str, values: list[Scalar], element: Type) -> Expression:
    if element != U64:
        wide = [Scalar(cast(value, I64), weak=True) for value in values]
        return cast(extreme(context, name, wide), element)
    signed = extreme(context, name, [x for x in values if x.weak and x.known is None])
    unsigned = extreme(context, name, [x for x in values if not x.weak or x.known is not None])
    signed, unsigned = context.shared(signed), context.shared(unsigned)
    wins = compare(context, "less" if name == "min" else "greater", signed, unsigned)
    return choose(wins.expression, cast(signed, U64), cast(unsigned, U64))
