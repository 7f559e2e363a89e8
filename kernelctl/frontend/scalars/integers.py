"""Arithmetic on Python's integers, which is exact or faults.

An operand or a result may still have overflow checks to come: see `Deferred`.
"""

from collections.abc import Sequence
from dataclasses import replace

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.inference.joining import watermark
from kernelctl.frontend.scalars import wide
from kernelctl.frontend.scalars.modular import overflow_conditions, remainder_of_product
from kernelctl.frontend.scalars.numbers import (
    WIDE,
    as_unsigned,
    both,
    cast,
    checked,
    convert,
    either,
    high_word,
    negation,
    operate,
    too_large,
)
from kernelctl.frontend.scalars.wide import Words, is_wide
from kernelctl.frontend.values import WHOLE, Deferred, Scalar, Term, literal
from kernelctl.ir import build
from kernelctl.ir.build import TRUE
from kernelctl.ir.intervals import Interval, lies_in, result_interval
from kernelctl.ir.nodes import Expression
from kernelctl.ir.types import I64, U64, limits
from kernelctl.ir.walk import variables_in

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "shift_left": "<<", "power": "**"}
_SIGNS["floor_divide"] = "//"
_UNBOUNDED = (-(1 << 200), 1 << 200)
_ZERO, _ONE = literal(0), literal(1)


def binary(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    """Any operator but true division."""
    left, right = (_as_integer(value) for value in (left, right))
    if name == "power":
        return _power(context, left, context.exact(right))
    if name in ("shift_left", "shift_right"):
        return _shift(context, name, _held(context, left), context.exact(right))
    if name in ("floor_divide", "modulo"):
        return _divide(context, name, _held(context, left), context.exact(right))
    if name in ("add", "subtract"):
        spare = 1 << 64  # as in `value - 2**64`
        left, right = (x if x.known == spare else _held(context, x) for x in (left, right))
    else:
        left, right = _held(context, left), _held(context, right)
    if name in ("and", "or", "xor"):
        return _bitwise(context, name, left, right)
    result = _ring(context, name, left, right)
    if name == "subtract" and right.known == 1 and (count := _exponent_of_two(left)):
        _set_unsigned(result, _low_ones(context, count))
    return result


def _exponent_of_two(value: Scalar) -> Scalar | None:
    term = value.deferred and value.deferred.term
    is_power = term and term.operator == "shift_left" and term.operands[0].known == 1
    return term.operands[1] if term and is_power else None


def _low_ones(context: Context, count: Scalar) -> Scalar:
    """The mask `(1 << count) - 1`, which fits a u64 even for a count of 64."""
    places = cast(count, U64)
    bits = operate("subtract", operate("shift_left", build.constant(U64, 1), places), 1)
    bounds = (0, (1 << min(max(count.interval[1], 0), 64)) - 1)
    valid = TRUE if count.interval[1] <= 64 else operate("less_equal", places, 64)
    deferred = context.defer(valid, "a mask of {0} bits does not fit 64 bits", places)
    return Scalar(bits, True, bounds, deferred=deferred)


def unary(context: Context, name: str, value: Scalar) -> Scalar:
    """`name` is "negate", "absolute" or "not"."""
    if name == "not":
        return _bitwise(context, "xor", value, literal(-1))
    if name == "negate":
        result = _ring(context, "subtract", _ZERO, value)
        negated = build.apply("negate", value.expression)
        return result if is_wide(value) else replace(result, expression=negated)
    value = context.shared(checked(value))
    if value.interval[0] >= 0:
        return value
    bounds = result_interval("absolute", value.interval, value.interval) or _UNBOUNDED
    if is_wide(value):
        words = Words.of(value)
        valid = either(negation(words.is_negative), operate("not_equal", words.low, 0))
        result = Words(words.magnitude, build.ZERO).as_scalar(context, bounds)
        return _after(context, result, TRUE if lies_in(bounds, WIDE) else valid, "abs", [value])
    result = Scalar(build.apply("absolute", value.expression), True, _held_bounds(bounds))
    valid = (
        TRUE if lies_in(bounds, I64) else build.apply("subtract_fits", build.ZERO, value.expression)
    )
    return _after(context, result, valid, "abs", [value])


def _as_integer(value: Scalar) -> Scalar:
    if not value.element.is_bool:
        return value
    return Scalar(cast(value, I64), True, None if value.known is not None else (0, 1))


def _held(context: Context, value: Scalar) -> Scalar:
    """Of a constant too large for two words, only the low bits can be used."""
    if value.known is None or lies_in(value.interval, WIDE):
        return value
    refusal = too_large(context, value.known, I64)
    deferred = Deferred(refusal=refusal)
    context.emit(deferred)
    return Scalar(build.integer(value.known), True, deferred=deferred)


def _held_bounds(bounds: Interval) -> Interval:
    return bounds if lies_in(bounds, I64) else limits(I64)


def _pinned(context: Context, value: Scalar) -> Scalar:
    """The value as it is now, whatever is assigned later."""
    changes = any(variable.mutable for variable in variables_in([value.expression]))
    return context.fixed(value) if changes else value  # type: ignore[return-value]


def _after(
    context: Context, result: Scalar, valid: Expression, name: str, operands: Sequence[Scalar]
) -> Scalar:
    """`result`, which is exact if its operands are and `valid` holds. The operands are pinned."""
    sources = [(value.deferred, 0) for value in operands if value.deferred]
    if valid == TRUE and not sources:
        return result
    if any(map(is_wide, operands)):
        deferred = context.defer(
            valid, f"the result of {_SIGNS.get(name, name)} does not fit 64 bits"
        )
    else:
        shown = f"{{0}} {_SIGNS[name]} {{1}}" if name in _SIGNS else f"{name}({{0}})"
        values = (cast(value, I64) for value in operands)
        deferred = context.defer(valid, f"{shown} does not fit 64 bits", *values)
    deferred.sources, deferred.term = sources, Term(name, tuple(operands))
    deferred.mark = watermark(context)
    return replace(result, deferred=deferred)


def _ring(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    """A sum, difference, product or bitwise operation, whose low bits follow from the operands'."""
    bounds = result_interval(name, left.interval, right.interval) or _UNBOUNDED
    if is_wide(left) or is_wide(right):
        operands = [context.shared(_pinned(context, value)) for value in (left, right)]
        context.subtracts_wide |= name == "subtract"
        words = wide.combine(context, name, *map(Words.of, operands))
        valid = TRUE if lies_in(bounds, WIDE) else words.valid
        return _after(context, words.as_scalar(context, bounds), valid, name, operands)
    result = Scalar(operate(name, cast(left, I64), cast(right, I64)), True, _held_bounds(bounds))
    if lies_in(bounds, I64) and not (left.deferred or right.deferred):
        return result
    operands = [_pinned(context, value) for value in (left, right)]
    if lies_in(bounds, I64):
        return _after(context, result, TRUE, name, operands)
    valid = build.apply(f"{name}_fits", *(cast(value, I64) for value in operands))
    result = _after(context, result, valid, name, operands)
    if lies_in(bounds, U64):
        bits = build.cast(U64, operate(name, *(cast(value, I64) for value in operands)))
        _set_unsigned(result, _after(context, Scalar(bits, True, bounds), TRUE, name, operands))
    return result


def _set_unsigned(result: Scalar, unsigned: Scalar) -> None:
    assert result.deferred is not None
    result.deferred.unsigned = unsigned


def _bitwise(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    if name != "and":
        return _ring(context, name, as_unsigned(left), as_unsigned(right))
    # Prefer a mask that needs no check, and then the narrower.
    pairs = [(x, as_unsigned(mask)) for x, mask in ((left, right), (right, left))]
    pairs = [(x, mask) for x, mask in pairs if mask.interval[0] >= 0]
    if pairs:
        value, mask = min(pairs, key=lambda pair: (bool(pair[1].deferred), pair[1].interval[1]))
        return _masked(context, value, checked(mask))
    for value, mask in (left, right), (right, left):
        if (conditions := overflow_conditions(context, value)) is not None:
            return _masked_unless_negative(context, value, checked(mask), conditions)
    return _ring(context, name, left, right)


def _masked(context: Context, value: Scalar, mask: Scalar) -> Scalar:
    top = mask.interval[1]
    if value.deferred:
        value.deferred.require(top.bit_length())
    elif value.interval[0] >= 0:
        top = min(top, value.interval[1])
    element = I64 if lies_in(mask.interval, I64) else U64
    bits = operate("and", cast(value, element), cast(mask, element))
    return Scalar(build.cast(I64 if lies_in((0, top), I64) else U64, bits), True, (0, top))


def _masked_unless_negative(
    context: Context, value: Scalar, mask: Scalar, conditions: Expression
) -> Scalar:
    """A mask such as `size - 1` keeps only low bits, unless it turns out to be negative."""
    mask = context.shared(mask)
    valid = either(operate("greater_equal", high_word(mask), 0), conditions)
    result = _ring(context, "and", replace(value, deferred=None), mask)
    deferred = context.defer(valid, "the operand of a negative mask does not fit 64 bits")
    return replace(result, deferred=deferred)


def _shift(context: Context, name: str, value: Scalar, count: Scalar) -> Scalar:
    if count.known is not None:
        count = Scalar(convert(context, count, I64), weak=True)
    if count.interval[0] < 0:
        count = context.shared(count)
        valid = operate("greater_equal", count.expression, 0)
        context.check(valid, "value", "negative shift count")
    least, most = (min(max(end, 0), WHOLE) for end in count.interval)
    if name == "shift_left":
        bounds = result_interval(name, value.interval, (least, most)) or _UNBOUNDED
        return _shift_left(context, value, count, bounds)
    value = as_unsigned(value)
    bounds = result_interval(name, value.interval, (least, most)) or value.interval
    if is_wide(value) or is_wide(count):
        words = wide.shift_right(Words.of(context.shared(value)), cast(count, U64))
        result = words.as_scalar(context, bounds)
    else:
        result = Scalar(operate(name, cast(value, I64), cast(count, I64)), True, bounds)
    return _reading_higher(result, value, most)


def _reading_higher(result: Scalar, value: Scalar, bits: int) -> Scalar:
    """`result`, whose low bits come from those of `value` and so many more."""
    return replace(result, deferred=value.deferred and Deferred([(value.deferred, bits)]))


def _shift_left(context: Context, value: Scalar, count: Scalar, bounds: Interval) -> Scalar:
    def in_two_words(operands: list[Scalar]) -> Scalar:
        words = wide.shift_left(context, Words.of(operands[0]), cast(operands[1], U64))
        valid = TRUE if lies_in(bounds, WIDE) else words.valid
        return _after(context, words.as_scalar(context, bounds), valid, "shift_left", operands)

    if is_wide(value) or is_wide(count):
        return in_two_words([context.shared(_pinned(context, x)) for x in (value, count)])
    shifted = operate("shift_left", cast(value, I64), cast(count, I64))
    result = Scalar(shifted, True, _held_bounds(bounds))
    if lies_in(bounds, I64) and not value.deferred:
        return result
    operands = [_pinned(context, x) for x in (value, count)]
    number, places = (cast(x, I64) for x in operands)
    if lies_in(bounds, I64):
        return _after(context, result, TRUE, "shift_left", operands)
    if count.known is not None and 0 <= count.known < 63:
        valid: Expression = build.apply("multiply_fits", number, 1 << count.known)
    elif value.known is not None and value.known > 0:
        valid = build.apply("within", places, 0, 63 - value.known.bit_length())
    else:
        back = operate("shift_right", operate("shift_left", number, places), places)
        valid = operate("equal", back, number)
    result = _after(context, result, valid, "shift_left", operands)
    if value.interval[0] >= 0:
        _set_unsigned(result, in_two_words(operands))
    return result


def _divide(context: Context, name: str, value: Scalar, divisor: Scalar) -> Scalar:
    known = divisor.known
    if known is not None and 0 < known <= 1 << 64 and known & (known - 1) == 0:
        if name == "modulo":
            return _masked(context, value, literal(known - 1))
        if value.deferred or is_wide(value) or is_wide(divisor):
            return _shift(context, "shift_right", value, literal(known.bit_length() - 1))
    if known is not None and not lies_in(divisor.interval, U64 if known > 0 else I64):
        context.postponed.append(too_large(context, known, I64))
        return value
    if divisor.interval[0] <= 0 <= divisor.interval[1]:
        value, divisor = context.shared(value), context.shared(divisor)
        message = f"integer division by zero: {{0}} {'%' if name == 'modulo' else '//'} 0"
        shown = cast(value, U64 if is_wide(value) and not value.high else I64)
        context.check(operate("not_equal", divisor.expression, 0), "division", message, shown)
    if value.deferred and (unsigned := value.deferred.unsigned) and not unsigned.deferred:
        value = unsigned

    def plain(dividend: Scalar) -> Scalar:
        return _divide_exactly(context, name, dividend, divisor)

    if name == "modulo" and (rest := remainder_of_product(context, value, divisor, plain)):
        return rest
    return plain(checked(value))


def _divide_exactly(context: Context, name: str, value: Scalar, divisor: Scalar) -> Scalar:
    bounds = result_interval(name, value.interval, divisor.interval) or _UNBOUNDED
    if not (is_wide(value) or is_wide(divisor)):
        result = Scalar(
            operate(name, cast(value, I64), cast(divisor, I64)), True, _held_bounds(bounds)
        )
        if lies_in(bounds, I64):
            return result
        operands = [_pinned(context, x) for x in (value, divisor)]
        first, second = (cast(x, I64) for x in operands)
        valid = either(
            build.apply("subtract_fits", build.ZERO, first), operate("not_equal", second, -1)
        )
        return _after(context, result, valid, name, operands)
    by = Words.of(context.shared(divisor))
    size = context.share(by.magnitude)
    quotient, rest = wide.divide(context, Words.of(context.shared(value)), size)
    if name == "modulo":
        return wide.with_sign_of(by, rest).as_scalar(context, bounds)
    floored = quotient.as_scalar(context, (min(value.interval[0], 0), max(value.interval[1], 0)))
    if divisor.interval[0] >= 0:
        return quotient.as_scalar(context, bounds)

    def opposite() -> Scalar:
        is_whole = Scalar(build.cast(I64, operate("equal", rest, 0)), True, (0, 1))
        return _ring(context, "add", unary(context, "not", floored), is_whole)

    return context.as_scalar(branch(context, by.is_negative, opposite, lambda: floored))


def _power(context: Context, base: Scalar, exponent: Scalar) -> Scalar:
    if exponent.known is not None and exponent.known >= 0 and base.known is None:
        return _repeated_product(context, context.shared(base), exponent.known)
    base, exponent = _held(context, base), _held(context, exponent)
    operands = [context.shared(_pinned(context, x)) for x in (base, exponent)]
    number, count = cast(operands[0], I64), cast(operands[1], I64)
    message = "negative integer power: {0} ** {1} (a float base allows it)"
    if not lies_in(exponent.interval, (0, limits(I64)[1])):
        is_natural = operate("greater_equal", count, 0)
        if base.interval[0] <= 0:
            has_inverse = either(is_natural, operate("not_equal", number, 0))
            context.check(has_inverse, "division", message, number, count)
        context.limit(is_natural, "value", message, number, count)
    if base.known == 2:
        bounds = max(exponent.interval[0], 0), max(exponent.interval[1], 0)
        return _shift(context, "shift_left", _ONE, replace(operands[1], bounds=bounds))
    result = context.let(build.apply("power", number, count))
    is_negative = both(
        operate("less", number, 0), operate("not_equal", operate("and", count, 1), 0)
    )
    valid = both(
        operate("not_equal", build.apply("power_fits", number, count), 0),
        operate("equal", operate("less", result, 0), is_negative),
    )
    if is_wide(base):
        valid = both(
            valid, operate("equal", high_word(operands[0]), operate("shift_right", number, 63))
        )
    return _after(context, Scalar(result, True), valid, "power", operands)


def _repeated_product(context: Context, base: Scalar, count: int) -> Scalar:
    result = base if count else _ONE
    for bit in f"{count:b}"[1:]:
        result = context.shared(_ring(context, "multiply", result, result))
        if bit == "1":
            result = context.shared(_ring(context, "multiply", result, base))
    return result
