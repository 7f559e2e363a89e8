"""The gamma function and its logarithm, both from a two-word logarithm in f64."""

import math

from kernelctl.language import f64
from kernelctl.library.intrinsics import Value, copysign, floor, muladd, rint, unlikely
from kernelctl.library.maths.arithmetic import (
    exact_product,
    exact_sum,
    horner,
    ordered_sum,
    polynomial,
)
from kernelctl.library.maths.coefficients import LGAMMA, SINC, STIRLING, STIRLING_PARTS
from kernelctl.library.maths.exponentials import exp_of_sum
from kernelctl.library.maths.formats import DOUBLE, FUSED_DOUBLE, Format
from kernelctl.library.maths.logarithms import extended_log

_LARGE = 11.0  # where Stirling's series takes over


def _stirling(x: Value, form: Format) -> tuple[Value, Value]:
    log_head, log_tail = extended_log(x, form)
    head, tail = exact_product(x - 0.5, log_head - 1.0, form)
    inverse = 1.0 / x
    small = muladd(inverse, horner(inverse * inverse, STIRLING), STIRLING_PARTS[1])
    head, first_lost = ordered_sum(head, f64(STIRLING_PARTS[0]))
    head, second_lost = ordered_sum(head, small)
    return head, muladd(x - 0.5, log_tail, tail + first_lost + second_lost)


def _recurrence(nearest: Value, t: Value, form: Format) -> tuple[Value, Value]:
    """The product of t + j for whole j from the lesser of `nearest` and 2 up to the greater."""
    head, tail = f64(1.0), f64(0.0)
    step = min(nearest, 2.0)
    while step < max(nearest, 2.0):
        factor, factor_tail = exact_sum(t, step)
        product, lost = exact_product(head, factor, form)
        head, tail = product, muladd(tail, factor, muladd(head, factor_tail, lost))
        step += 1.0
    return head, tail


def _log_gamma(x: Value, form: Format) -> tuple[Value, Value]:
    """log |gamma(x)| as a head and a tail, or NaN at a pole or on overflow.

    It is a base, plus or minus the logarithm of a factor. For a small x the base is lgamma near 2,
    and the factor comes from the recurrence. For a large negative x, it comes from the reflection.
    """
    nearest = rint(x)
    t = x - nearest
    large = not abs(x) < _LARGE
    factor, factor_tail = _recurrence(2.0 if large else nearest, t, form)
    base, base_tail = exact_product(t, polynomial(t, LGAMMA), form)
    if unlikely(large):
        base, base_tail = _stirling(abs(x), form)
        if unlikely(x < 0.0):
            base, base_tail = -base, -base_tail
            z = t * t
            factor, factor_tail = exact_product(x, muladd(t * z, horner(z, SINC), t), form)
    log_head, log_tail = extended_log(abs(factor), form)
    log_tail += factor_tail / factor
    direction = f64(1.0) if nearest >= 2.0 else f64(-1.0)
    head, lost = exact_sum(base, direction * log_head)
    return head, muladd(direction, log_tail, lost + base_tail)


def lgamma(x: Value, form: Format) -> Value:
    head, tail = _log_gamma(f64(x), FUSED_DOUBLE if form.fused else DOUBLE)
    total = form.real(head + tail)
    return total if total == total else abs(x) + math.inf


def gamma(x: Value, form: Format) -> Value:
    wide = FUSED_DOUBLE if form.fused else DOUBLE
    head, tail = _log_gamma(f64(min(x, 200.0)), wide)
    size = form.real(exp_of_sum(head, tail, wide))
    below = floor(x)
    result = -size if (x < 0.0) & (floor(0.5 * below) != 0.5 * below) else size
    result = math.nan if (x < 0.0) & (below == x) else result
    return copysign(form.real(math.inf), x) if x == 0.0 else result
