"""Exact functions of a float's fields, and the fused multiply-add."""

import math

from kernelctl.language import f32, f64, i32
from kernelctl.library.intrinsics import Value, bitcast, copysign, muladd, unlikely
from kernelctl.library.maths.arithmetic import (
    bits_of,
    clamp,
    exact_product,
    exact_sum,
    leading_power,
)
from kernelctl.library.maths.exponentials import scale
from kernelctl.library.maths.formats import DOUBLE, Format


def is_ordinary(x: Value) -> Value:
    """Finite and not zero."""
    return (x != 0.0) & (abs(x) < math.inf)


def frexp(x: Value, form: Format) -> tuple[Value, Value]:
    """The mantissa, from 1 / 2 up to 1, and the exponent of an ordinary float."""
    tiny = abs(x) < form.smallest_normal
    bits = bits_of(x * 2.0**form.fraction_bits if tiny else x, form)
    field = bits & form.exponent_mask
    mantissa = bitcast(form.real, bits ^ field | form.bias - 1 << form.fraction_bits)
    exponent = form.real(i32(field >> form.fraction_bits) - (form.bias - 1))
    return mantissa, exponent - form.fraction_bits if tiny else exponent


def frexp_mantissa(x: Value, form: Format) -> Value:
    return frexp(x, form)[0] if is_ordinary(x) else x


def frexp_exponent(x: Value, form: Format) -> Value:
    return frexp(x, form)[1] if is_ordinary(x) else 0.0


def ldexp(x: Value, count: Value, form: Format) -> Value:
    # Starting from the mantissa keeps the first factor exact, so a subnormal rounds only once.
    mantissa, exponent = frexp(x, form)
    total = clamp(exponent + count, -1.5 * (form.bias + 1), 1.5 * (form.bias + 1))
    result = scale(mantissa, bits_of(total + (form.shifter + 2 * form.bias), form), form)
    return result if is_ordinary(x) else x


def _smallest(form: Format) -> float:
    return form.smallest_normal * 2.0**-form.fraction_bits


def nextafter(x: Value, toward: Value, form: Format) -> Value:
    bits = bits_of(x, form)
    stepped = bitcast(form.real, bits + 1 if (toward > x) == (x > 0.0) else bits - 1)
    result = copysign(form.real(_smallest(form)), toward) if x == 0.0 else stepped
    result = toward if x == toward else result
    return result if (x == x) & (toward == toward) else x + toward


def ulp(x: Value, form: Format) -> Value:
    return max(leading_power(x, form) * 2.0**-form.fraction_bits, _smallest(form)) if x == x else x


def fma(a: Value, b: Value, c: Value, form: Format) -> Value:
    if form.fused:
        return muladd(a, b, c)
    if not form.wide:
        return f32(_sum_to_odd(f64(a) * f64(b), f64(c)))
    finite = (abs(a) < math.inf) & (abs(b) < math.inf)
    special = c if finite & (not abs(c) < math.inf) else a * b + c
    usual = is_ordinary(a) & is_ordinary(b) & (abs(c) < math.inf)
    return _fma_double(a, b, c) if usual else special


def _sum_to_odd(a: Value, b: Value) -> Value:
    """An f64 sum whose last bit is set when it is inexact, so that it can be rounded again."""
    total, lost = exact_sum(a, b)
    bits = bits_of(total, DOUBLE)
    toward_zero = bits - ((bits ^ bits_of(lost, DOUBLE)) >> 63)
    return bitcast(f64, toward_zero | 1) if abs(lost) > 0.0 else total


def _fma_double(a: Value, b: Value, c: Value) -> Value:
    """Boldo and Melquiond's emulation, on mantissas so that nothing overflows on the way."""
    a_mantissa, a_exponent = frexp(a, DOUBLE)
    b_mantissa, b_exponent = frexp(b, DOUBLE)
    c_mantissa, c_exponent = frexp(c, DOUBLE)
    exponent = a_exponent + b_exponent
    gap = c_exponent - exponent
    # An addend far below the product can only break a tie, which it does at any small size.
    addend = ldexp(c_mantissa, clamp(gap, -200.0, 200.0), DOUBLE) if c != 0.0 else c
    product, product_lost = exact_product(a_mantissa, b_mantissa, DOUBLE)
    head, head_lost = exact_sum(addend, product)
    total, lost = exact_sum(head, _sum_to_odd(head_lost, product_lost))
    result = ldexp(total, exponent, DOUBLE)
    if unlikely(abs(result) <= DOUBLE.smallest_normal):
        # A subnormal was rounded twice, which goes wrong where the first rounding made a tie.
        dropped = total - ldexp(result, -exponent, DOUBLE)
        tie = abs(dropped) == ldexp(f64(1.0), -1075.0 - exponent, DOUBLE)
        wrong = tie & (lost != 0.0) & ((lost > 0.0) == (dropped > 0.0))
        result = copysign(ldexp(total + dropped, exponent, DOUBLE), total) if wrong else result
    return c if (gap > 100.0) & (c != 0.0) else result
