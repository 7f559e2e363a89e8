"""Exact remainders of floats, and NumPy's `%` and `//`, which are defined by them."""

import math

from kernelctl.library.intrinsics import Value, bitcast, copysign, floor, muladd, trunc, unlikely
from kernelctl.library.maths.arithmetic import bits_of, flip_sign, leading_power, sign_of
from kernelctl.library.maths.formats import Format
from kernelctl.library.maths.representation import frexp


def _quotient_bits(form: Format) -> int:
    """How long a quotient can be while its product with the divisor is still exact."""
    return form.fraction_bits if form.fused else (form.fraction_bits + 1) // 2


def _subtract_multiple(size: Value, divisor: Value, quotient: Value, form: Format) -> Value:
    whole = trunc(quotient)
    if form.fused:
        left = muladd(-whole, divisor, size)
    else:
        dropped = form.fraction_bits // 2 + 1
        high = bitcast(form.real, bits_of(divisor, form) >> dropped << dropped)
        left = size - whole * high - whole * (divisor - high)
    # The quotient may have been rounded up to a whole number.
    return left + divisor if left < 0.0 else left


def _positive_fmod(size: Value, divisor: Value, form: Format) -> Value:
    limit = 2.0 ** _quotient_bits(form)
    left, quotient = size, size / divisor
    if unlikely((quotient >= limit) & (size < math.inf) & (divisor > 0.0)):
        # Long division, by multiples of the divisor that keep each quotient under the limit.
        unit = frexp(divisor, form)[0] * (4.0 / limit)
        while left / divisor >= limit:
            multiple = max(unit * leading_power(left, form), divisor)
            left = _subtract_multiple(left, multiple, left / multiple, form)
        quotient = left / divisor
    return left if left < divisor else _subtract_multiple(left, divisor, quotient, form)


def fmod(x: Value, y: Value, form: Format) -> Value:
    return copysign(_positive_fmod(abs(x), abs(y), form), x)


def remainder(x: Value, y: Value, form: Format) -> Value:
    divisor = abs(y)
    # Removing an even multiple first tells which way a tie goes.
    left = _positive_fmod(abs(x), divisor + divisor, form)
    once = left - divisor
    nearest = once - divisor if once + once >= divisor else once
    return flip_sign(nearest if left + left > divisor else left, sign_of(x, form), form)


def _overshoots(left: Value, y: Value) -> Value:
    return (left != 0.0) & ((y < 0.0) != (left < 0.0))


def modulo(x: Value, y: Value, form: Format) -> Value:
    left = fmod(x, y, form)
    return left + y if _overshoots(left, y) else copysign(left, y)


def floor_divide(x: Value, y: Value, form: Format) -> Value:
    left = fmod(x, y, form)
    quotient = (x - left) / y
    quotient = quotient - 1.0 if _overshoots(left, y) else quotient
    whole = floor(quotient)
    whole = whole + 1.0 if quotient - whole > 0.5 else whole
    plain = x / y
    return plain if y == 0.0 else copysign(whole, plain)
