"""Logarithms. With x = 2 ** e * (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s)."""

import math

from kernelctl.language import f32, i32
from kernelctl.library.intrinsics import Value, bitcast, muladd, unlikely
from kernelctl.library.maths.arithmetic import bits_of, exact_product, horner, ordered_sum
from kernelctl.library.maths.coefficients import (
    LN2,
    LN2_PARTS,
    LOG,
    LOG2_E_PARTS,
    LOG10_E_PARTS,
    LOG_EXTENDED,
    LOG_FAST,
    SQRT_HALF,
    TWO_THIRDS_PARTS,
)
from kernelctl.library.maths.formats import Format

# The fraction field of sqrt(1 / 2), where one exponent hands over to the next.
_BOUNDARIES = (int((2 * SQRT_HALF - 1) * 2**23), int((2 * SQRT_HALF - 1) * 2**52))


def _split_normal(x: Value, form: Format) -> tuple[Value, Value]:
    unit = 1 << form.fraction_bits
    lowest = (form.bias - 1) * unit + _BOUNDARIES[form.row]
    if form.wide:
        # AVX2 cannot convert 64-bit integers, so the exponent goes into the bits of a float.
        moved = bits_of(x, form) + (unit - _BOUNDARIES[1])
        field = bitcast(form.real, moved >> 52 | (form.bias + 52) * unit)
        exponent = field - (2.0**52 + form.bias)
    else:
        moved = bits_of(x, form) - lowest
        exponent = f32(bitcast(i32, moved) >> 23)
    return bitcast(form.real, (moved & unit - 1) + lowest), exponent


def split(x: Value, form: Format) -> tuple[Value, Value]:
    """x as m * 2 ** e, with m between sqrt(1 / 2) and sqrt(2).

    Where the logarithm is infinite or NaN, e is that value, and m is still in range.
    """
    mantissa, exponent = _split_normal(x, form)
    unit = 1 << form.fraction_bits
    if unlikely(bits_of(x, form) - unit >= form.exponent_mask - unit):
        mantissa, exponent = _split_normal(x * 2.0**form.fraction_bits, form)
        exponent = exponent - form.fraction_bits if x < 1.0 else x
        exponent = -math.inf if x == 0.0 else exponent
        exponent = math.nan if x < 0.0 else exponent
    return mantissa, exponent


def _linear_and_rest(mantissa: Value, form: Format) -> tuple[Value, Value]:
    """log(mantissa) as an exact f and a smaller rest, which damps the errors of s."""
    f = mantissa - 1.0
    s = f / (mantissa + 1.0)
    z = s * s
    return f, s * muladd(z, horner(z, LOG[form.row]), -f)


def log(x: Value, form: Format) -> Value:
    mantissa, exponent = split(x, form)
    if form.fast:
        s = (mantissa - 1.0) / (mantissa + 1.0)
        z = s * s
        return muladd(s, muladd(horner(z, LOG_FAST), z, 2.0), exponent * LN2)
    f, rest = _linear_and_rest(mantissa, form)
    return _add_exponent(exponent, f, rest, form)


def _add_exponent(exponent: Value, f: Value, rest: Value, form: Format) -> Value:
    parts = LN2_PARTS[form.row]
    return muladd(exponent, parts[0], f + muladd(exponent, parts[1], rest))


def log1p(x: Value, form: Format) -> Value:
    total = 1.0 + x
    mantissa, exponent = split(total, form)
    f, rest = _linear_and_rest(mantissa, form)
    lost = (x - (total - 1.0)) / total
    result = _add_exponent(exponent, f, rest + lost, form)
    return x if x == 0.0 else _unless_special(result, exponent)


def _unless_special(result: Value, exponent: Value) -> Value:
    return result if abs(exponent) < math.inf else exponent


def log2(x: Value, form: Format) -> Value:
    mantissa, exponent = split(x, form)
    f, rest = _linear_and_rest(mantissa, form)
    high, low = LOG2_E_PARTS[form.row]
    return exponent + muladd(f, high, muladd(f, low, rest * high))


def log10(x: Value, form: Format) -> Value:
    """Carries two words, so that a power of ten gives a whole number."""
    mantissa, exponent = split(x, form)
    f, rest = _linear_and_rest(mantissa, form)
    head, tail = ordered_sum(exponent * LN2_PARTS[form.row][0], f)
    tail += muladd(exponent, LN2_PARTS[form.row][1], rest)
    high, low = LOG10_E_PARTS[form.row]
    product, lost = exact_product(head, form.real(high), form)
    return _unless_special(product + muladd(tail, high, muladd(head, low, lost)), exponent)


def extended_log(x: Value, form: Format) -> tuple[Value, Value]:
    """The logarithm of a positive, finite f64 to about 64 bits, as a head and a small tail."""
    mantissa, exponent = split(x, form)
    f = mantissa - 1.0
    inverse = 1.0 / (mantissa + 1.0)
    s = f * inverse
    product, lost = exact_product(s, f, form)
    s_tail = (f - (s + s) - product - lost) * inverse
    z, z_tail = exact_product(s, s, form)
    cube, cube_tail = exact_product(z, s, form)
    series, series_tail = ordered_sum(form.real(TWO_THIRDS_PARTS[0]), z * horner(z, LOG_EXTENDED))
    term, tail = exact_product(cube, series, form)
    tail = muladd(cube, series_tail + TWO_THIRDS_PARTS[1], tail)
    tail = muladd(muladd(z_tail, s, cube_tail), series, tail)
    # The slope of 2 atanh(s) is 2 (1 + z + z z + ...).
    tail = muladd(s_tail + s_tail, muladd(z, z, z) + 1.0, tail)
    partial, first_lost = ordered_sum(exponent * LN2_PARTS[1][0], s + s)
    head, second_lost = ordered_sum(partial, term)
    return head, muladd(exponent, LN2_PARTS[1][1], first_lost + second_lost + tail)
