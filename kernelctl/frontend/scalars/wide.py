"""Python integers in two words, from -2**64 to 2**64 - 1: what a 64-bit mask can leave."""

from typing import NamedTuple

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import (
    WIDE,
    both,
    cast,
    choose,
    either,
    high_word,
    negation,
    operate,
)
from kernelctl.frontend.values import Scalar
from kernelctl.ir import build
from kernelctl.ir.build import TRUE, ZERO
from kernelctl.ir.intervals import Interval, clipped, lies_in
from kernelctl.ir.nodes import Expression
from kernelctl.ir.types import I64, U64


class Words(NamedTuple):
    """The integer `low + high * 2**64`, if `valid` holds. `low` is a u64, and `high` an i64."""

    low: Expression
    high: Expression
    valid: Expression = TRUE

    @staticmethod
    def of(value: Scalar) -> "Words":
        return Words(cast(value, U64), high_word(value))

    @property
    def is_negative(self) -> Expression:
        return operate("less", self.high, 0)

    @property
    def magnitude(self) -> Expression:
        """It is 0 for -2**64."""
        return choose(self.is_negative, operate("negate", self.low), self.low)

    def as_scalar(self, context: Context, bounds: Interval) -> Scalar:
        """In as few words as the bounds allow."""
        if lies_in(bounds, I64):
            return Scalar(build.cast(I64, self.low), True, bounds)
        high = None if bounds[0] >= 0 else context.share(self.high)
        return Scalar(context.share(self.low), True, clipped(bounds, WIDE), high)


def is_wide(value: Scalar) -> bool:
    return value.element == U64 or not lies_in(value.interval, I64)


def combine(context: Context, name: str, left: Words, right: Words) -> Words:
    """A sum, a difference, a product or a bitwise operation."""
    low = context.share(operate(name, left.low, right.low))
    if name == "multiply":
        differ = operate("not_equal", left.is_negative, right.is_negative)
        negative = both(differ, operate("not_equal", low, 0))
        valid: Expression = build.apply("multiply_fits", left.magnitude, right.magnitude)
        for side in left, right:
            has_magnitude = either(negation(side.is_negative), operate("not_equal", side.low, 0))
            valid = both(valid, has_magnitude)
        return Words(low, choose(negative, build.integer(-1), ZERO), valid)
    high = operate(name, left.high, right.high)
    if name not in ("add", "subtract"):
        return Words(low, high)
    carry = operate("less", *((low, left.low) if name == "add" else (left.low, right.low)))
    high = context.share(operate(name, high, build.cast(I64, carry)))
    return Words(low, high, build.apply("within", high, -1, 0))


def shift_right(value: Words, count: Expression) -> Words:
    """By a u64 count. A negative value is shifted as its complement, which has no high bits."""
    sign = build.cast(U64, value.high)
    shifted = operate("shift_right", operate("xor", value.low, sign), count)
    return Words(operate("xor", shifted, sign), value.high)


def shift_left(context: Context, value: Words, count: Expression) -> Words:
    """By a u64 count."""
    result = Words(context.share(operate("shift_left", value.low, count)), value.high)
    keeps_all = operate("equal", shift_right(result, count).low, value.low)
    in_reach = either(operate("less", count, 64), negation(value.is_negative))
    return result._replace(valid=both(keeps_all, in_reach))


def divide(context: Context, value: Words, size: Expression) -> tuple[Words, Expression]:
    """The floored quotient and the u64 remainder, over a u64 that is not zero."""
    sign = build.cast(U64, value.high)
    quotient = operate("floor_divide", operate("xor", value.low, sign), size)
    low = context.share(operate("xor", quotient, sign))
    rest = operate("subtract", value.low, operate("multiply", low, size))
    return Words(low, value.high), context.share(rest)


def with_sign_of(divisor: Words, rest: Expression) -> Words:
    """Python's remainder, from that by the divisor's magnitude."""
    flips = both(divisor.is_negative, operate("not_equal", rest, 0))
    low = choose(flips, operate("add", rest, divisor.low), rest)
    return Words(low, choose(flips, build.integer(-1), ZERO))


def gcd(context: Context, x: Expression, y: Expression) -> Scalar:
    """Of two u64. Two steps of Euclid's algorithm bring them below 2**63."""
    pairs = [(context.share(operate("max", x, y)), context.share(operate("min", x, y)))]
    for _ in range(2):
        large, small = pairs[-1]
        pairs.append((small, context.share(operate("modulo", large, operate("max", small, 1)))))
    result = build.cast(U64, build.apply("gcd", *(build.cast(I64, z) for z in pairs.pop())))
    for large, small in reversed(pairs):
        result = choose(operate("equal", small, 0), large, result)
    return Scalar(context.share(result), True, (0, WIDE[1]))


def isqrt(context: Context, x: Expression) -> Scalar:
    """Of a u64, from the root of its quarter."""
    half = build.apply("isqrt", build.cast(I64, operate("shift_right", x, 2)))
    odd = context.share(build.cast(U64, operate("add", operate("multiply", half, 2), 1)))
    is_over = operate("greater", operate("multiply", odd, odd), x)
    root = operate("subtract", odd, build.cast(U64, is_over))
    return Scalar(build.cast(I64, root), True, (0, 1 << 32))


def compare(name: str, left: Words, right: Words) -> Expression:
    same_high = operate("equal", left.high, right.high)
    return choose(
        same_high, operate(name, left.low, right.low), operate(name, left.high, right.high)
    )
