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
from kernelctl.ir.nodes import Constant, Expression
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
        return _round_integer(context, number, digits)
    digits, most = context.fix(digits), _MAX_ROUNDED_DIGITS
    is_few = both(operate("greater_equal", digits, -most), operate("less_equal", digits, most))
    _require_digits(context, is_few, f"round takes up to {most} digits")
    x = context.share(number.expression)
    if digits == build.ZERO:
        return Scalar(apply("rint", x), number.weak)
    scale = context.fix(_power_of_ten(x.type, operate("absolute", digits)))
    is_up = context.fix(operate("greater", digits, 0))

    def moved(value: Expression, up: str, down: str) -> Expression:
        return choose(is_up, apply(up, value, scale), apply(down, value, scale))

    scaled = context.let(moved(x, "multiply", "divide"))
    whole = context.let(apply("rint", scaled))
    if not number.weak:
        return Scalar(moved(whole, "divide", "multiply"))
    # Python rounds the exact value, so what the scaling lost decides an apparent tie.
    negated = apply("negate", scaled)
    lost = context.let(
        choose(is_up, apply("fma", x, scale, negated), apply("fma", negated, scale, x))
    )
    is_tie = apply("equal", apply("absolute", apply("subtract", scaled, whole)), 0.5)
    beside = apply("add", scaled, apply("copysign", build.constant(F64, 0.5), lost))
    nearest = choose(both(is_tie, apply("not_equal", lost, 0)), apply("copysign", beside, x), whole)
    has_digits = apply("less", apply("absolute", scaled), 2.0**53)
    return Scalar(choose(has_digits, moved(context.let(nearest), "divide", "multiply"), x), True)


def _require_digits(context: Context, is_few: Expression, message: str) -> None:
    if is_few == build.FALSE:
        raise context.error(message, "write round(x * scale) / scale")
    context.limit(is_few, "value", message)


def _power_of_ten(element: Type, exponent: Expression) -> Expression:
    """For an exponent whose power a 64-bit number of that kind holds exactly."""
    if type(exponent) is Constant:
        return build.constant(element, 10**exponent.value)
    wide = F64 if element.is_float else I64
    power: Expression = build.constant(wide, 1)
    for bit in (1, 2, 4, 8, 16):
        is_set = apply("not_equal", apply("and", exponent, bit), 0)
        factors = build.constant(wide, 10**bit), build.constant(wide, 1)
        power = apply("multiply", power, choose(is_set, *factors))
    return build.cast(element, power)


def _round_integer(context: Context, number: Scalar, digits: Expression) -> Scalar:
    number = to_python(context, I64, number) if number.element.is_bool else context.shared(number)
    digits = context.fix(digits)
    is_few = operate("greater_equal", digits, -18)
    _require_digits(context, is_few, "round takes digits from -18 for an integer")
    zeros = context.fix(operate("max", build.subtract(build.ZERO, digits), 0))
    if zeros == build.ZERO:
        return number
    wide = cast(number, number.element if number.element.bits == 64 else I64)
    scale = context.fix(_power_of_ten(wide.type, zeros))
    quotient = context.share(operate("floor_divide", wide, scale))
    odd = apply("and", quotient, 1)
    rest, half = operate("modulo", wide, scale), operate("floor_divide", scale, 2)
    up = both(operate("greater", zeros, 0), apply("greater", apply("add", rest, odd), half))
    nearest = Scalar(apply("add", quotient, build.cast(wide.type, up)), number.weak)
    factor = Scalar(build.cast(I64, scale), True, (1, 10**18))
    factor = literal(scale.value) if type(scale) is Constant else factor
    rounded = binary(context, "multiply", nearest, factor)
    return rounded if number.weak else Scalar(cast(rounded, number.element))
