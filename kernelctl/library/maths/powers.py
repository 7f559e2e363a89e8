"""Powers and roots of floats."""

import math

from kernelctl.language import f32, f64
from kernelctl.library.intrinsics import Value, copysign, muladd, sqrt, trunc, unlikely
from kernelctl.library.maths.arithmetic import (
    bits_of,
    clamp,
    exact_product,
    flip_sign,
    horner,
    power_of_two,
    sign_of,
    upper_half,
)
from kernelctl.library.maths.coefficients import CBRT, EXP2, LOG2
from kernelctl.library.maths.exponentials import exp_of_sum
from kernelctl.library.maths.formats import DOUBLE, Format
from kernelctl.library.maths.logarithms import extended_log, split


def power(x: Value, y: Value, form: Format) -> Value:
    result = _power_double(abs(x), y, form) if form.wide else _power_single(abs(x), y, form)
    if unlikely(not ((x > 0.0) & (x + abs(y) < math.inf))):
        result = _power_special(x, y, result, form)
    return result


def _power_single(x: Value, y: Value, form: Format) -> Value:
    """In f64, whose spare bits and range cost less than pairs of f32."""
    mantissa, exponent = split(x, form)
    f = f64(mantissa) - 1.0
    s = f / (f + 2.0)
    t = clamp(f64(y) * muladd(s, horner(s * s, LOG2), f64(exponent)), -200.0, 200.0)
    shifted = t + (DOUBLE.shifter + DOUBLE.bias)
    r = t - (shifted - (DOUBLE.shifter + DOUBLE.bias))
    return f32(muladd(horner(r, EXP2[0]), r, 1.0) * power_of_two(bits_of(shifted, DOUBLE), DOUBLE))


def _power_double(x: Value, y: Value, form: Format) -> Value:
    head, tail = extended_log(x, form)
    # Any greater exponent gives the same result, and this one can be split without overflow.
    bounded = y if form.fused else clamp(y, -(2.0**100), 2.0**100)
    product, lost = exact_product(bounded, head, form)
    return exp_of_sum(product, muladd(bounded, tail, lost), form)


def _power_special(x: Value, y: Value, magnitude: Value, form: Format) -> Value:
    """C's rules for a base that is not positive, and for infinities and NaN."""
    size = abs(x)
    extreme = (size == 0.0) | (size == math.inf) | (abs(y) == math.inf)
    limit = form.real(math.inf) if (size > 1.0) == (y > 0.0) else form.real(0.0)
    result = limit if extreme else magnitude
    result = result if (x == x) & (y == y) else x + y
    result = 1.0 if (y == 0.0) | (x == 1.0) | ((size == 1.0) & extreme) else result
    whole = trunc(y) == y
    odd = whole & (trunc(0.5 * y) != 0.5 * y)
    result = flip_sign(result, sign_of(x, form), form) if odd else result
    return math.nan if (x < 0.0) & (not whole) & (not extreme) else result


def cbrt(x: Value, form: Format) -> Value:
    mantissa, exponent = split(abs(x), form)
    shifted = muladd(exponent, 1 / 3, form.shifter + form.bias)
    left = muladd(shifted - (form.shifter + form.bias), -3.0, exponent)
    target = mantissa * power_of_two(bits_of(left + (form.shifter + form.bias), form), form)
    root = horner(target, CBRT)
    if form.wide:
        root = _halley(root, target, muladd(root * root, root, -target))
    # A short root has an exact square, which makes the last step's residual exact.
    root = upper_half(root, form)
    cube, lost = exact_product(root * root, root, form)
    root = _halley(root, target, cube - target + lost)
    result = copysign(root * power_of_two(bits_of(shifted, form), form), x)
    return result if abs(exponent) < math.inf else x


def _halley(root: Value, target: Value, residual: Value) -> Value:
    return root - root * residual / muladd(target, 3.0, residual + residual)


def hypot(x: Value, y: Value, form: Format) -> Value:
    if form.wide:
        larger = max(abs(x), abs(y))
        down = f64(2.0**-600) if larger > 2.0**500 else f64(1.0)
        factor = 2.0**600 if larger < 2.0**-450 else down
        a, b = x * factor, y * factor
        inverse = power_of_two(2 * form.bias - (bits_of(factor, form) >> 52), form)
        result = sqrt(muladd(a, a, b * b)) * inverse
    else:
        result = f32(sqrt(muladd(f64(x), f64(x), f64(y) * f64(y))))
    return math.inf if (abs(x) == math.inf) | (abs(y) == math.inf) else result
