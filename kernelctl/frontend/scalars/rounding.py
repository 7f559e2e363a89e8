"""Lowers `round`, `math.floor`, `ceil` and `trunc`, and `int()`, `float()` and `bool()`."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.inference.forms import require_digits
from kernelctl.frontend.scalars.arithmetic import binary
from kernelctl.frontend.scalars.complex_numbers import refusal, require_real
from kernelctl.frontend.scalars.numbers import (
    both,
    bounded_literal,
    cast,
    checked,
    choose,
    operate,
    whole_number,
)
from kernelctl.frontend.scalars.storing import whole_part
from kernelctl.frontend.values import Scalar, literal
from kernelctl.ir import build
from kernelctl.ir.build import apply
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.types import F64, I64, U64, Type

_MAX_ROUNDED_DIGITS = 22  # the last power of ten that an f64 holds exactly


def to_integer(name: str, context: Context, x: Scalar, /) -> Scalar:
    """`round` and `math.floor`, `ceil` or `trunc`, which give a Python integer."""
    require_real(context, x, "an integer")
    if x.has_digits:
        return context.as_scalar(by_case(context, partial(to_integer, name, context), [x]))
    if x.element.is_float:
        require_digits(context, x)
        if x.known is not None and math.isfinite(x.known):
            x = literal(float(round(x.known) if name == "rint" else getattr(math, name)(x.known)))
        elif x.known is None and name != "trunc":
            x = Scalar(apply(name, x.expression))
    return to_python(context, I64, x)


def to_python(context: Context, element: Type, x: Scalar) -> Scalar:
    """`bool(x)`, `int(x)` or `float(x)`."""
    if element != I64:
        return Scalar(cast(checked(x), element), weak=True)
    if x.has_digits:
        return to_integer("trunc", context, x)
    if x.element.is_float:
        if x.known is not None and math.isfinite(x.known):
            return bounded_literal(context, int(x.known))
        return Scalar(whole_part(context, x, I64), weak=True)
    if x.known is not None:
        return literal(int(x.known))
    if x.element == U64 and not lies_in(x.interval, I64):
        return replace(x, weak=True, cases=(), wrapped=None)
    return Scalar(cast(x, I64), True, x.interval, deferred=x.deferred)


def round_number(context: Context, number: Scalar, ndigits: Scalar | None = None) -> Scalar:
    if number.element.is_complex:
        raise refusal(context, "round", "use np.round, or round each part")
    if ndigits is None:
        return to_integer("rint", context, number)
    digits = whole_number(context, ndigits, "the number of digits")
    if ndigits.known is not None and number.known is not None and number.weak:
        with suppress(OverflowError):
            return literal(round(number.known, max(-400, ndigits.known)))
    if not number.element.is_float:
        return _round_integer(context, number, ndigits.known)
    if ndigits.known is None or abs(ndigits.known) > _MAX_ROUNDED_DIGITS:
        message = f"round needs a constant number of digits, up to {_MAX_ROUNDED_DIGITS}"
        raise context.error(message, "write round(x * scale) / scale")
    x = context.share(number.expression)
    if digits == build.ZERO:
        return Scalar(apply("rint", x), number.weak)
    scale = build.constant(x.type, 10.0 ** abs(ndigits.known))
    there, back = ("multiply", "divide")[:: 1 if ndigits.known > 0 else -1]
    scaled = context.let(apply(there, x, scale))
    whole = context.let(apply("rint", scaled))
    if not number.weak:
        return Scalar(apply(back, whole, scale))
    # Python rounds the exact value, so what the scaling lost decides an apparent tie.
    if ndigits.known > 0:
        lost = context.let(apply("fma", x, scale, apply("negate", scaled)))
    else:
        lost = context.let(apply("fma", apply("negate", scaled), scale, x))
    is_tie = apply("equal", apply("absolute", apply("subtract", scaled, whole)), 0.5)
    moved = apply("add", scaled, apply("copysign", build.constant(F64, 0.5), lost))
    nearest = choose(both(is_tie, apply("not_equal", lost, 0)), apply("copysign", moved, x), whole)
    has_digits = apply("less", apply("absolute", scaled), 2.0**53)
    return Scalar(choose(has_digits, apply(back, nearest, scale), x), weak=True)


def _round_integer(context: Context, number: Scalar, digits: int | None) -> Scalar:
    number = to_python(context, I64, number) if number.element.is_bool else context.shared(number)
    if digits is None or digits < -18:
        message = "round needs a constant number of digits, from -18 for an integer"
        raise context.error(message, "write round(x / scale) * scale")
    if digits >= 0:
        return number
    wide = cast(number, number.element if number.element.bits == 64 else I64)
    scale = 10**-digits
    quotient = context.share(operate("floor_divide", wide, scale))
    odd = apply("and", quotient, 1)
    up = apply("greater", apply("add", operate("modulo", wide, scale), odd), scale // 2)
    nearest = Scalar(apply("add", quotient, build.cast(wide.type, up)), number.weak)
    rounded = binary(context, "multiply", nearest, literal(scale))
    return rounded if number.weak else Scalar(cast(rounded, number.element))
