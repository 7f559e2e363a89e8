"""Polynomials, exact sums and products, and bit access."""

from kernelctl.library.intrinsics import Value, bitcast, muladd
from kernelctl.library.maths.formats import Format


def horner(x: Value, coefficients: tuple[float, ...]) -> Value:
    total = muladd(x, coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = muladd(total, x, coefficient)
    return total


def polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """Horner's rule; a long one runs its odd and even terms side by side to halve the latency."""
    if len(coefficients) < 9:
        return horner(x, coefficients)
    square = x * x
    rest = muladd(horner(square, coefficients[2::2]), x, horner(square, coefficients[1::2]))
    return muladd(rest, x, coefficients[0])


def rational(x: Value, parts: tuple[tuple[float, ...], ...]) -> Value:
    return horner(x, parts[0]) / monic(x, parts[1])


def monic(x: Value, coefficients: tuple[float, ...]) -> Value:
    """A polynomial whose last coefficient is 1, so that its first step is a plain sum."""
    total = x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = muladd(total, x, coefficient)
    return total


def clamp(x: Value, low: float, high: float) -> Value:
    """NaN passes through, since Python's min and max keep their first operand."""
    return min(max(x, low), high)


def sigmoid(x: Value, parts: tuple[tuple[float, ...], ...], limit: float) -> Value:
    """An odd rational function that climbs to exactly 1 at `limit`, and stays there."""
    bounded = clamp(x, -limit, limit)
    z = bounded * bounded
    return bounded * horner(z, parts[0]) / monic(z, parts[1])


def bits_of(x: Value, form: Format) -> Value:
    return bitcast(form.word, x)


def sign_of(x: Value, form: Format) -> Value:
    return bits_of(x, form) & form.sign_bit


def flip_sign(x: Value, sign: Value, form: Format) -> Value:
    return bitcast(form.real, bits_of(x, form) ^ sign)


def power_of_two(biased: Value, form: Format) -> Value:
    """The float whose sign and exponent fields are the lowest bits of `biased`."""
    return bitcast(form.real, biased << form.fraction_bits)


def leading_power(x: Value, form: Format) -> Value:
    """The greatest power of two that is at most `abs(x)`, or 0 for a subnormal."""
    return bitcast(form.real, bits_of(x, form) & form.exponent_mask)


def ordered_sum(large: Value, small: Value) -> tuple[Value, Value]:
    """The rounded sum and what it lost, when `large` is zero or the greater in magnitude."""
    total = large + small
    return total, (large - total) + small


def exact_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def upper_half(x: Value, form: Format) -> Value:
    """`x` rounded to half its bits. Unlike Veltkamp's product, this suits huge values too."""
    dropped = form.fraction_bits // 2 + 1
    rounded = bits_of(x, form) + (1 << dropped - 1)
    return bitcast(form.real, rounded >> dropped << dropped)


def exact_product(a: Value, b: Value, form: Format) -> tuple[Value, Value]:
    """The rounded product and what it lost, short of overflow and underflow."""
    product = a * b
    if form.fused:
        return product, muladd(a, b, -product)
    a_high, b_high = upper_half(a, form), upper_half(b, form)
    a_low, b_low = a - a_high, b - b_high
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
