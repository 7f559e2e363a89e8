"""Type promotion by NumPy 2's rules, conversions, and IR builders that fold constants.

A *weak* type is that of one of Python's own numbers, which adapts to the other operand. A *strong*
one is NumPy's.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, reduce
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.limits import MAX_CONSTANT_BITS
from kernelctl.frontend.values import Case, Scalar, describe_type, literal
from kernelctl.ir import build
from kernelctl.ir.evaluation import evaluator, folded
from kernelctl.ir.intervals import Interval, clipped, lies_in
from kernelctl.ir.nodes import Check, Constant, Expression, Operation
from kernelctl.ir.operators import COMPARISONS, OPERATORS, OPPOSITES
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, C64, C128, F32, F64, I64, U64, Type, limits

WEAK_INT = ScalarType(I64, weak=True)
WIDE = (-(1 << 64), (1 << 64) - 1)  # what a Python integer holds in two words
_RANKS = {"bool": 0, "int": 1, "uint": 1, "float": 2, "bfloat": 2, "complex": 3}

# Each operator on Python's own numbers, before any wrapping or rounding.
PYTHON_OPERATORS = {name: x.evaluate for name, x in OPERATORS.items() if x.evaluate}


@cache
def joined(first: ScalarType, second: ScalarType) -> ScalarType | None:
    """NumPy's promotion, or None for u64 with a signed type, which no type holds."""
    first, second = (WEAK_INT if x.weak and x.element.is_integer else x for x in (first, second))
    if _RANKS[first.element.kind] < _RANKS[second.element.kind]:
        first, second = second, first
    high, low = first.element, second.element
    if second.weak:
        return first
    if high.is_complex and not (first.weak and low.is_complex):
        part = joined(ScalarType(high.part, first.weak), ScalarType(low.part))
        return ScalarType(C128 if part == ScalarType(F64) else C64)
    if first.weak:
        return second if _RANKS[high.kind] == _RANKS[low.kind] else ScalarType(high)
    if low.is_bool or high.kind == low.kind:
        return first if high.bits >= low.bits else second
    if high.is_float:  # the narrowest float that holds both, or else the widest
        wide = (x for x in (high, F32) if _holds(x, high) and _holds(x, low))
        return ScalarType(next(wide, F64))
    signed, unsigned = (high, low) if high.kind == "int" else (low, high)
    if unsigned.bits == 64:
        return None
    return ScalarType(Type("int", max(signed.bits, 2 * unsigned.bits)))


def _holds(real: Type, other: Type) -> bool:
    if other.is_float:
        return real == other or real.bits > other.bits
    return real.format.fraction_bits + 1 >= other.bits


def in_promotion_order(types: Iterable[ScalarType]) -> list[ScalarType]:
    """A float takes in any integers, and a weak number adapts to the strong ones."""
    return sorted(types, key=lambda x: (not x.element.is_inexact, x.weak, x.element.is_bool))


def promote(context: Context, types: Iterable[ScalarType]) -> ScalarType:
    """The type that NumPy computes in. No integer holds a u64 and a signed one, so that is f64."""
    return reduce(lambda x, y: joined(x, y) or ScalarType(F64), in_promotion_order(types))


def bounded_literal(context: Context, value: complex) -> Scalar:
    if isinstance(value, int) and value.bit_length() > MAX_CONSTANT_BITS:
        message = f"this constant has more than {MAX_CONSTANT_BITS} bits"
        raise context.error(message, "integers have 64 bits; write a float such as 1e300")
    return literal(value)


def cast(value: Scalar, to: Type) -> Expression:
    """As an explicit cast converts: integers wrap, and floats saturate."""
    known, bits = value.known, value.expression
    if (value.high or value.element.is_complex) and to.is_bool:
        return truth(value)
    if to.is_complex and not value.element.is_complex:
        return paired(cast(value, to.part), Constant(to.part, 0.0))
    if value.element.is_complex:
        return (
            build.constant(to, known)
            if known is not None and to.is_complex
            else build.cast(to, bits)
        )
    if value.high and to.is_float:
        size = choose(operate("equal", bits, 0), build.constant(to, 2.0**64), _negated(bits, to))
        negative = operate("less", value.high, 0)
        return choose(negative, operate("negate", size), build.cast(to, bits))
    if known is None:
        return build.cast(to, value.expression)
    if value.weak and to.is_float:
        return build.constant(to, float(known))  # by way of f64, as in NumPy
    return Constant(to, evaluator("cast", to, value.element)(known))


def paired(real: Expression, imag: Expression) -> Expression:
    """The complex number with those parts."""
    type = C128 if real.type == F64 else C64
    if isinstance(real, Constant) and isinstance(imag, Constant):
        return Constant(type, complex(real.value, imag.value))
    return Operation("complex", type, (real, imag))


def _negated(bits: Expression, to: Type) -> Expression:
    return build.cast(to, operate("negate", bits))


def high_word(value: Scalar) -> Expression:
    """The i64 whose bits lie above an integer's low 64."""
    if value.high or value.known is not None:
        return value.high or build.integer(value.known >> 64)
    if value.interval[0] >= 0:
        return build.ZERO
    return operate("shift_right", cast(value, I64), 63)


def fits(value: int, integer: Type) -> bool:
    low, high = limits(integer)
    return low <= value <= high


def too_large(context: Context, known: int, to: Type) -> CompileError:
    shown = known if known.bit_length() <= 128 else f"of {known.bit_length()} bits"
    low, high = limits(to)
    hint = f"{to} holds {low} to {high}; widen the other value, or wrap this one with a cast"
    return context.error(f"the constant {shown} does not fit {to}", hint)


def convert(context: Context, value: Scalar, to: Type) -> Expression:
    """As an operand converts: like `cast`, but a Python integer has to fit."""
    value = checked(as_unsigned(value) if to == U64 else value)
    if value.is_python_integer and to.is_integer:
        if value.known is None:
            require_fit(context, value, to)
        elif not fits(value.known, to):
            context.postponed.append(too_large(context, value.known, to))
    if to.is_inexact or to.bits > value.element.bits:
        warn_if_wrapped(context, value, "widened")
    return cast(value, to)


def checked(value: Scalar) -> Scalar:
    """The value with its deferred checks made, so that all its bits are right."""
    if value.deferred is None:
        return value
    value.deferred.require()
    return replace(value, deferred=None)


def as_unsigned(value: Scalar) -> Scalar:
    """A Python integer such as `1 << k`, in the form that stays exact from 2**63 on."""
    return (value.deferred and value.deferred.unsigned) or value


def fit_test(value: Scalar, bounds: Interval) -> Expression:
    """Whether an integer lies within the bounds."""
    (low, high), own = bounds, value.interval
    if lies_in(own, bounds) or own[1] < low or own[0] > high:
        return Constant(BOOL, lies_in(own, bounds))
    if value.high is None:
        return build.apply("within", value.expression, *clipped(bounds, limits(value.element)))
    if low >= 0:
        positive = Scalar(value.expression, True)
        return both(operate("equal", value.high, 0), fit_test(positive, bounds))
    signed = Scalar(cast(value, I64), True)
    return both(operate("equal", value.high, high_word(signed)), fit_test(signed, bounds))


def require_fit(
    context: Context, value: Scalar, to: Type, unless: Expression = build.FALSE
) -> None:
    """Fault unless an integer's value is one that `to` holds."""
    test = either(unless, fit_test(value, limits(to)))
    if value.high or not lies_in(value.interval, U64 if value.element == U64 else I64):
        context.defer(test, f"an integer does not fit {to}").require()
    else:
        context.defer(
            test, f"the integer {{0}} does not fit {to}", cast(value, value.element)
        ).require()


def word_for(context: Context, bounds: Interval) -> Type:
    """The likelier type to hold a two-word integer, which faults if that is the wrong one."""
    may_be_low = context.subtracts_wide and bounds[0] < limits(I64)[0]
    is_unsigned = context.has_unsigned_words and bounds[1] > limits(I64)[1] and not may_be_low
    return U64 if is_unsigned else I64


def in_one_word(context: Context, value: Scalar) -> Scalar:
    """A Python integer with its checks made."""
    value = checked(value)
    if value.high is None:
        return value
    to = word_for(context, value.interval)
    require_fit(context, value, to)
    return Scalar(cast(value, to), True, clipped(value.interval, limits(to)), cases=value.cases)


def warn_if_wrapped(context: Context, value: Scalar, use: str) -> None:
    """NumPy warns where scalar arithmetic overflows. A kernel can only where it may."""
    if value.wrapped:
        message = f"this {value.element} arithmetic may overflow before it is {use}"
        hint = f"widen first, as in int(a) + int(b); or write {value.element}(a + b) to wrap"
        context.remark("warning", message, hint, value.wrapped)


def operate(name: str, first: Expression, *rest: Expression | float) -> Expression:
    """`build.apply`, folded where the operands are constants."""
    operation = build.apply(name, first, *rest)
    return folded(operation) or operation


def negation(condition: Expression) -> Expression:
    if type(condition) is Constant:
        return Constant(BOOL, not condition.value)
    if type(condition) is Operation:
        if condition.operator == "not":
            return condition.operands[0]
        if condition.operator in COMPARISONS and not condition.operands[0].type.is_inexact:
            return Operation(OPPOSITES[condition.operator], BOOL, condition.operands)
    return build.apply("not", condition)


def both(first: Expression, second: Expression) -> Expression:
    if type(first) is Constant:
        return second if first.value else first
    if type(second) is Constant:
        return first if second.value else second
    return build.apply("and", first, second)


def either(first: Expression, second: Expression) -> Expression:
    if type(first) is Constant:
        return first if first.value else second
    if type(second) is Constant:
        return second if second.value else first
    return build.apply("or", first, second)


def any_of(conditions: Iterable[Expression]) -> Expression:
    result: Expression = build.FALSE
    for condition in conditions:
        result = either(result, condition)
    return result


def choose(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    if type(condition) is Constant:
        return if_true if condition.value else if_false
    return if_true if if_true == if_false else build.select(condition, if_true, if_false)


def truth(value: Scalar) -> Expression:
    if value.known is not None:
        return Constant(BOOL, bool(value.known))
    if value.high:
        return either(operate("not_equal", value.expression, 0), operate("less", value.high, 0))
    return (
        value.expression if value.element.is_bool else build.apply("not_equal", value.expression, 0)
    )


def _if_whole(context: Context, value: Scalar, case: Case, role: str) -> Expression:
    """Python's integer on some paths and its float on others, like a count beside `inf`."""
    site = context.site("raise", escaped(f"TypeError: {role} must be an integer"), "TypeError")
    context.emit(Check(case.flag, site, (), context.span))
    if case.digits:
        return case.digits
    is_exact = operate("less", operate("absolute", value.expression), 2.0**53)
    context.limit(is_exact, "value", "an integer that shares a variable with floats is too large")
    return cast(value, I64)


def whole_number(context: Context, value: Any, role: str, node: Any = None) -> Expression:
    """An integer of any type as i64, where Python would use `__index__`."""
    scalar = context.as_scalar(value, node)
    whole = [case for case in scalar.cases if case.type == WEAK_INT and lies_in(case.bounds, I64)]
    if scalar.element.is_float and whole and all(case.type.weak for case in scalar.cases):
        return _if_whole(context, scalar, whole[0], role)
    if scalar.element.is_inexact:
        message = f"{role} must be an integer, not {describe_type(scalar.type)}"
        raise context.error(message, "use // to divide, or convert with int()", node)
    if scalar.element == U64 and not scalar.weak:
        require_fit(context, scalar, I64)
    return convert(context, scalar, I64)
