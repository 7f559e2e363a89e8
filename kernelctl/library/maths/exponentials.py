"""Exponentials, as 2 ** k times a polynomial of a small remainder."""

from kernelctl.library.intrinsics import Value, muladd
from kernelctl.library.maths.arithmetic import bits_of, clamp, horner, polynomial, power_of_two
from kernelctl.library.maths.coefficients import EXP, EXP2, EXP_ROOT, LN2_PARTS, LOG2_E
from kernelctl.library.maths.formats import Format

# Past these, the exponential is zero or infinite with room to spare.
EXP_LIMITS = (120.0, 800.0)


def reduce(x: Value, offset: int, form: Format) -> tuple[Value, Value, Value]:
    """Write x as k log(2) + head + tail. Gives a word that ends in k + offset, head and tail."""
    shifted = muladd(x, LOG2_E, form.shifter + offset)
    k = shifted - (form.shifter + offset)
    head = muladd(k, -LN2_PARTS[form.row][0], x)
    return bits_of(shifted, form), head, k * -LN2_PARTS[form.row][1]


def scale(x: Value, twice_biased: Value, form: Format) -> Value:
    """x * 2 ** k, given k + 2 * bias. Two factors reach both subnormals and infinity."""
    half = twice_biased >> 1
    return x * power_of_two(half, form) * power_of_two(twice_biased - half, form)


def exp_parts(x: Value, offset: int, form: Format) -> tuple[Value, Value]:
    """exp(x) as a factor near 1, and a word that ends in its power of two plus `offset`."""
    shifted = muladd(x, LOG2_E, form.shifter + offset)
    k = shifted - (form.shifter + offset)
    r = muladd(k, -LN2_PARTS[form.row][1], muladd(k, -LN2_PARTS[form.row][0], x))
    factor = muladd(muladd(polynomial(r, EXP[form.row]), r, 1.0), r, 1.0)
    return factor, bits_of(shifted, form)


def exp(x: Value, form: Format) -> Value:
    bounded = clamp(x, -EXP_LIMITS[form.row], EXP_LIMITS[form.row])
    if form.fast:
        return _exp_by_squaring(bounded, form)
    factor, exponent = exp_parts(bounded, 2 * form.bias, form)
    return scale(factor, exponent, form)


def _exp_by_squaring(x: Value, form: Format) -> Value:
    """exp(x / 2) is always normal, so one factor scales it, and the square does the rest."""
    shifted = muladd(x, LOG2_E / 2, form.shifter + form.bias)
    k = shifted - (form.shifter + form.bias)
    r = muladd(k, -2 * LN2_PARTS[0][1], muladd(k, -2 * LN2_PARTS[0][0], x))
    root = muladd(horner(r, EXP_ROOT), r, 1.0) * power_of_two(bits_of(shifted, form), form)
    return root * root


def exp_of_sum(x: Value, correction: Value, form: Format) -> Value:
    """exp(x + correction), for a correction far below 1 that counts only while x is in range."""
    limit = EXP_LIMITS[form.row]
    exponent, head, tail = reduce(clamp(x, -limit, limit), 2 * form.bias, form)
    tail += correction if abs(x) < limit else 0.0
    return scale(1.0 + (head + beyond_linear(head, tail, form)), exponent, form)


def beyond_linear(head: Value, tail: Value, form: Format) -> Value:
    """expm1(head + tail) - head."""
    r = head + tail
    return muladd(r * r, polynomial(r, EXP[form.row]), tail)


def exp2(x: Value, form: Format) -> Value:
    bounded = clamp(x, -1.5 * form.bias, 1.5 * form.bias)
    shifted = bounded + (form.shifter + 2 * form.bias)
    r = bounded - (shifted - (form.shifter + 2 * form.bias))
    return scale(muladd(polynomial(r, EXP2[form.row]), r, 1.0), bits_of(shifted, form), form)


def scaled_expm1(x: Value, shift: int, form: Format) -> Value:
    """expm1(x) * 2 ** shift, for an x at which exp(x) * 2 ** shift is normal."""
    exponent, head, tail = reduce(x, form.bias + shift, form)
    power = power_of_two(exponent, form)
    # Where subtracting 1 cancels, the inner sum is exact.
    return muladd(power, beyond_linear(head, tail, form), muladd(power, head, power - 2.0**shift))


def expm1(x: Value, form: Format) -> Value:
    # By way of half the result, since 2 ** k overflows a little before the result does.
    half = scaled_expm1(clamp(x, -40.0, 710.0 if form.wide else 89.0), -1, form)
    return x if abs(x) < 2.0**-60 else half + half
