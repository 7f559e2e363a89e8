"""Numba's arithmetic on numbers. All are strong: operands are cast, and the result wraps."""

from functools import reduce

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.numbers import both, cast, choose, fits, operate, too_large
from kernelctl.frontend.values import Scalar
from kernelctl.ir import build
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.types import C128, F64, I32, I64, U64, Type, limits
from kernelctl.language import numba_typing as typing

_BY_ZERO = {"divide": "division", "floor_divide": "division", "modulo": "modulo"}


def typed(context: Context, value: Scalar) -> Scalar:
    """One of Python's numbers as an i64, u64 or f64, and one of several types in their union."""
    if value.cases:
        element = reduce(typing.unified, (case.type.element for case in value.cases))
        return Scalar(cast(value, element))
    if not value.is_python_integer:
        return Scalar(value.expression) if value.weak else value
    member = value.member
    if value.known is None:
        value = context.exact(value)
    elif not (fits(value.known, I64) or fits(value.known, U64)):
        raise too_large(context, value.known, U64 if value.known > 0 else I64)
    element = I64 if lies_in(value.interval, I64) else U64
    return Scalar(cast(value, element), bounds=value.bounds, member=member)


def boxed(value: Scalar) -> Scalar:
    """As the number of Python's that Numba hands back."""
    element = value.element
    if element.is_integer:
        word = I64 if lies_in(value.interval, I64) else U64
        return Scalar(cast(value, word), True, value.bounds, member=value.member)
    return Scalar(
        cast(value, C128 if element.is_complex else F64 if element.is_float else element), True
    )


def converted(context: Context, value: Scalar, to: Type) -> Scalar:
    """A cast that never faults."""
    value = typed(context, value)
    if value.element == to:
        return value
    if value.element.is_float and to.is_integer:
        return Scalar(_truncated(context, value, to))
    holds = to.is_integer and lies_in(value.interval, to)
    return Scalar(cast(value, to), bounds=value.interval if holds else None)


def _truncated(context: Context, value: Scalar, to: Type) -> Expression:
    """Numba leaves a float that does not fit undefined. This is what SSE2 makes of it."""
    word = I32 if lies_in(limits(to), I32) else I64
    x, (low, high) = context.share(cast(value, value.element.computed_in)), limits(word)
    valid = operate("less", operate("absolute", x), high + 1)
    cut = cast(value, word) if value.known is not None else Operation("truncate", word, (x,))
    whole = cast(Scalar(choose(valid, cut, Constant(word, low))), to)
    if to == U64:
        return choose(operate("greater_equal", x, high + 1), cast(Scalar(x), U64), whole)
    return whole


def binary(context: Context, name: str, raises: bool, left: Scalar, right: Scalar) -> Scalar:
    """`raises` says that dividing by zero is a fault. Otherwise integers give 0."""
    left, right = typed(context, left), typed(context, right)
    element = typing.scalar_result(name, left.element, right.element)
    if name == "power" and element.is_integer:
        return _power(context, raises, converted(context, left, element), right)
    left, right = converted(context, left, element), converted(context, right, element)
    if name in typing.SHIFTS and element.is_integer and not lies_in(right.interval, (0, 63)):
        right = Scalar(operate("and", right.expression, 63), bounds=(0, 63))  # as the CPU does
    if name in typing.DIVISIONS and not right.known:
        right = context.shared(right)
        is_valid = operate("not_equal", right.expression, 0)
        if raises:
            message = f"{'integer ' * element.is_integer}{_BY_ZERO[name]} by zero"
            context.check(is_valid, "division", message)
        if element.is_integer:
            return _quotient(name, left, right, build.TRUE if raises else is_valid)
    return arithmetic.binary(context, name, left, right)


def _quotient(name: str, left: Scalar, right: Scalar, is_valid: Expression) -> Scalar:
    zero, one = (build.constant(left.element, x) for x in (0, 1))
    divisor = one if right.known == 0 else choose(is_valid, right.expression, one)
    return Scalar(choose(is_valid, operate(name, left.expression, divisor), zero))


def _power(context: Context, raises: bool, base: Scalar, exponent: Scalar) -> Scalar:
    """A negative power of an integer is 0, unless that is 1 or -1."""
    element = base.element
    if exponent.interval[0] >= 0:
        exponent = converted(context, exponent, element)
        if exponent.known is not None and exponent.known >= 0:
            return arithmetic.binary(context, "power", base, exponent)
        return Scalar(build.apply("power", base.expression, exponent.expression))
    x, count = context.share(base.expression), context.share(cast(exponent, I64))
    is_negative = context.share(operate("less", count, 0))
    is_pole = both(is_negative, operate("equal", x, 0))
    if raises:
        context.check(operate("not", is_pole), "division", "0 cannot be raised to a negative power")
    power = build.apply("power", x, choose(is_negative, operate("and", count, 1), count))
    is_unit = operate("equal", operate("absolute", x), 1)
    small = choose(is_pole, build.integer(limits(I64)[0]), build.ZERO)
    return Scalar(choose(both(is_negative, operate("not", is_unit)), small, power))


def unary(context: Context, name: str, operand: Scalar) -> Scalar:
    """It works in the operand's own type, and only the result is widened."""
    operand = typed(context, operand)
    if operand.element.is_bool and name != "not":
        operand = converted(context, operand, I64)
    result = arithmetic.unary(context, name, operand)
    if not result.element.is_integer:
        return result
    return converted(context, Scalar(result.expression), typing.widened(result.element))
