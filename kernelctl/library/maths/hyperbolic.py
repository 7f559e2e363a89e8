"""Hyperbolic functions and their inverses."""

import math

from kernelctl.library.intrinsics import Value, copysign, muladd, sqrt, unlikely
from kernelctl.library.maths.arithmetic import sigmoid
from kernelctl.library.maths.coefficients import LN2, TANH_FAST, TANH_FAST_LIMIT
from kernelctl.library.maths.exponentials import EXP_LIMITS, exp_parts, scale, scaled_expm1
from kernelctl.library.maths.formats import Format
from kernelctl.library.maths.logarithms import log1p

_SATURATED = 20.0  # from here on, exp(-x) is lost beside exp(x)
_HUGE = 2.0**60  # from here on, 1 is lost beside x, and x * x may overflow


def tanh(x: Value, form: Format) -> Value:
    if form.fast:
        return sigmoid(x, TANH_FAST, TANH_FAST_LIMIT)
    size = min(abs(x), _SATURATED)
    grown = scaled_expm1(size + size, 0, form)
    return copysign(grown / (grown + 2.0), x)


def _half_exp(size: Value, form: Format) -> Value:
    factor, exponent = exp_parts(min(size, EXP_LIMITS[form.row]), 2 * form.bias - 1, form)
    return scale(factor, exponent, form)


def cosh(x: Value, form: Format) -> Value:
    half = _half_exp(abs(x), form)
    return half + 0.25 / half


def sinh(x: Value, form: Format) -> Value:
    grown = scaled_expm1(min(abs(x), 80.0), 0, form)
    result = 0.5 * (grown + grown / (grown + 1.0))
    if unlikely(abs(x) > 80.0):
        result = _half_exp(abs(x), form)
    return copysign(result, x)


def _log_of_double_or(size: Value, excess: Value, form: Format) -> Value:
    """log(2 size) when size is huge, else log(1 + excess)."""
    huge = size > _HUGE
    result = log1p(size if huge else excess, form)
    return result + LN2 if huge else result


def asinh(x: Value, form: Format) -> Value:
    size = abs(x)
    excess = size + size * size / (1.0 + sqrt(muladd(size, size, 1.0)))
    return copysign(_log_of_double_or(size, excess, form), x)


def acosh(x: Value, form: Format) -> Value:
    above = x - 1.0
    result = _log_of_double_or(x, above + sqrt(muladd(above, above, above + above)), form)
    return math.nan if x < 1.0 else result


def atanh(x: Value, form: Format) -> Value:
    size = abs(x)
    return copysign(0.5 * log1p((size + size) / (1.0 - size), form), x)
