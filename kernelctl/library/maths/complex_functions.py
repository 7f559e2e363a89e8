"""Functions of a complex number, which comes as its parts `x` and `y`.

Branch cuts follow the signs of zeros, and infinities and NaN follow annex G of the C standard. The
formulas are Smith's for division, and Kahan's, from "Branch Cuts for Complex Elementary Functions".
"""

import math

from kernelctl.library.intrinsics import Value, copysign, pair, trunc, unlikely
from kernelctl.library.maths.formats import Format

LONGEST_PRODUCT = 100  # a whole power up to this is a repeated product, as in Python and NumPy
_LN2, _LN10 = math.log(2), math.log(10)


def _size(x: Value, y: Value) -> Value:
    return max(abs(x), abs(y))


def _huge(form: Format) -> Value:
    """A few numbers up to this can be added, and the sum inverted, without leaving the range."""
    return 2.0 ** (form.bias - 3)


def _swapped(z: Value) -> Value:
    return pair(z.imag, z.real)


def divide(a: Value, b: Value, x: Value, y: Value, form: Format, as_python: bool) -> Value:
    """NumPy multiplies by a reciprocal where Python divides, so their last bits differ."""
    above, below = _size(a, b), _size(x, y)
    if unlikely((max(above, below) > _huge(form)) | (below < form.smallest_normal)):
        up = form.real(2.0**60) if above < 1.0 else form.real(1.0)
        scale = 0.125 if _huge(form) < max(above, below) < math.inf else up
        a, b, x, y = a * scale, b * scale, x * scale, y * scale
    steep = abs(y) > abs(x)
    larger, smaller = y if steep else x, x if steep else y
    ratio = 0.0 if smaller == larger == 0.0 else smaller / larger
    divisor = larger + smaller * ratio if larger != 0.0 else abs(smaller)
    real = a * ratio + b if steep else a + b * ratio
    imag = b * ratio - a if steep else b - a * ratio
    if as_python:
        return pair(real / divisor, imag / divisor)
    return pair(real * (1.0 / divisor), imag * (1.0 / divisor))


def power(x: Value, y: Value, a: Value, b: Value, form: Format, as_python: bool) -> Value:
    result = pair(form.real(1.0), 0.0)
    if (b == 0.0) & (a == trunc(a)) & (abs(a) < LONGEST_PRODUCT + as_python):
        square, left = pair(x, y), abs(a)
        while left > 0.0:
            half = trunc(0.5 * left)
            result = result * square if left > half + half else result
            square, left = square * square, half
        if a < 0.0:
            result = divide(
                form.real(1.0), form.real(0.0), result.real, result.imag, form, as_python
            )
    else:
        radius, angle = math.hypot(x, y), math.atan2(y, x)
        length, phase = radius**a, angle * a
        if b != 0.0:
            logarithm = math.log(radius)
            length, phase = math.exp(a * logarithm - angle * b), phase + b * logarithm
        result = rect(length, phase, form)
    if unlikely((x == 0.0) & (y == 0.0) & ((a != 0.0) | (b != 0.0))):
        part = form.real(0.0) if a > 0.0 else form.real(math.nan)
        result = pair(part, part)
    return result


def sqrt(x: Value, y: Value, form: Format) -> Value:
    size = _size(x, y)
    up = form.real(2.0**30) if size < form.smallest_normal * 4 else form.real(1.0)
    scale = 0.5 if size > _huge(form) else up
    a, b = abs(x) * scale * scale, y * scale * scale
    larger = math.sqrt(0.5 * (a + math.hypot(a, b))) / scale
    smaller = abs(y) if (larger == 0.0) | (abs(y) == math.inf) else abs(y) / (larger + larger)
    larger = smaller if smaller == math.inf else larger
    return pair(smaller if x < 0.0 else larger, copysign(larger if x < 0.0 else smaller, y))


def sign(x: Value, y: Value, form: Format) -> Value:
    size = math.hypot(x, y)
    real, imag = x / size, y / size
    if unlikely((size == 0.0) | (size == math.inf)):
        is_wide, is_tall = abs(x) == math.inf, abs(y) == math.inf
        real = copysign(1.0, x) if is_wide else form.real(0.0)
        imag = copysign(1.0, y) if is_tall else form.real(0.0)
        if is_wide & is_tall:
            real, imag = x - x, y - y
        elif (size != 0.0) & (not is_wide) & (not is_tall):
            size = math.hypot(0.5 * x, 0.5 * y)
            real, imag = 0.5 * x / size, 0.5 * y / size
    return pair(real, imag)


def _product(size: Value, factor: Value) -> Value:
    """A zero on either side wins over an infinity or a NaN."""
    product = size * factor
    is_lost = (product != product) & ((size == 0.0) | (factor == 0.0))
    return copysign(0.0, size) * copysign(1.0, factor) if is_lost else product


def _mended(z: Value, first: Value, second: Value, cosine: Value, sine: Value) -> Value:
    """`z` is `first * cosine` and `second * sine`, where any of those may not be finite."""
    real, imag = z.real, z.imag
    if unlikely((real != real) | (imag != imag)):
        is_endless = (abs(first) == math.inf) & (cosine != cosine)
        real, imag = abs(first) if is_endless else _product(first, cosine), _product(second, sine)
    return pair(real, imag)


def rect(length: Value, angle: Value, form: Format) -> Value:
    cosine, sine = math.cos(angle), math.sin(angle)
    return _mended(pair(length * cosine, length * sine), length, length, cosine, sine)


def _grown(x: Value, y: Value, first: Value, second: Value, share: float) -> Value:
    """`first * cos(y)` and `second * sin(y)`. For a large `x`, their size is `share * exp(x)`."""
    cosine, sine = math.cos(y), math.sin(y)
    real, imag = first * cosine, second * sine
    if unlikely(not abs(real) + abs(imag) < math.inf):
        if abs(first) == math.inf:  # a product may still be in range
            root = math.exp(0.5 * abs(x))
            real = copysign(share, first) * root * cosine * root
            imag = copysign(share, second) * root * sine * root
        z = _mended(pair(real, imag), first, second, cosine, sine)
        is_lost = (cosine != cosine) & (0.0 < abs(x) < math.inf)
        real, imag = cosine if is_lost else z.real, cosine if is_lost else z.imag
    return pair(real, imag)


def exp(x: Value, y: Value, form: Format) -> Value:
    size = math.exp(x)
    return _grown(x, y, size, size, 1.0)


def exp2(x: Value, y: Value, form: Format) -> Value:
    return exp(x * _LN2, y * _LN2, form)


def expm1(x: Value, y: Value, form: Format) -> Value:
    half = math.sin(0.5 * y)
    return pair(math.expm1(x) * math.cos(y) - 2.0 * half * half, math.exp(x) * math.sin(y))


def _log_of_size(x: Value, y: Value, form: Format) -> Value:
    larger, smaller = max(abs(x), abs(y)), min(abs(y), abs(x))
    size = math.hypot(x, y)
    is_near_one = (size > 0.75) & (size < 1.5)
    near = 0.5 * math.log1p((larger - 1.0) * (larger + 1.0) + smaller * smaller)
    result = near if is_near_one else math.log(size)
    if unlikely((size == math.inf) | (size < form.smallest_normal)):
        shift = form.real(1.0) if size == math.inf else form.real(-60.0)
        scale = form.real(0.5) if size == math.inf else form.real(2.0**60)
        result = math.log(math.hypot(x * scale, y * scale)) + shift * _LN2
    return result


def log(x: Value, y: Value, form: Format) -> Value:
    return pair(_log_of_size(x, y, form), math.atan2(y, x))


def log2(x: Value, y: Value, form: Format) -> Value:
    return pair(_log_of_size(x, y, form) / _LN2, math.atan2(y, x) / _LN2)


def log10(x: Value, y: Value, form: Format) -> Value:
    return pair(_log_of_size(x, y, form) / _LN10, math.atan2(y, x) / _LN10)


def log1p(x: Value, y: Value, form: Format) -> Value:
    return log(x + 1.0, y, form)


def sinh(x: Value, y: Value, form: Format) -> Value:
    return _grown(x, y, math.sinh(x), math.cosh(x), 0.5)


def cosh(x: Value, y: Value, form: Format) -> Value:
    return _grown(x, y, math.cosh(x), math.sinh(x), 0.5)


def tanh(x: Value, y: Value, form: Format) -> Value:
    tangent, rise = math.tan(y), math.sinh(x)
    secant = 1.0 + tangent * tangent  # squared
    divisor = 1.0 + secant * rise * rise
    real, imag = secant * math.sqrt(1.0 + rise * rise) * rise / divisor, tangent / divisor
    if unlikely(not abs(x) < (22.0 if form.wide else 11.0)):
        is_settled = (abs(x) == math.inf) | ((x == x) & (tangent == tangent))
        real = copysign(1.0, x) if is_settled else real
        imag = 4.0 * tangent / secant * math.exp(-2.0 * abs(x))
        imag = copysign(0.0, y) if (imag != imag) & (is_settled | (y == 0.0)) else imag
    return pair(x if x == 0.0 else real, imag)


def sin(x: Value, y: Value, form: Format) -> Value:
    return _swapped(sinh(y, x, form))


def cos(x: Value, y: Value, form: Format) -> Value:
    return cosh(-y, x, form)


def tan(x: Value, y: Value, form: Format) -> Value:
    return _swapped(tanh(y, x, form))


def _is_far(x: Value, y: Value, form: Format) -> Value:
    """Whether 1 is lost beside the number."""
    return (abs(x) > form.shifter) | (abs(y) > form.shifter)


def _inverse_sine(x: Value, y: Value, form: Format, of_cosine: bool) -> Value:
    """asin, or the conjugate of acos."""
    below, above = sqrt(1.0 - x, -y, form), sqrt(1.0 + x, y, form)
    if of_cosine:
        angle = 2.0 * math.atan2(below.real, above.real)
    else:
        angle = math.atan2(x, below.real * above.real - below.imag * above.imag)
    height = math.asinh(below.real * above.imag - below.imag * above.real)
    if unlikely(_is_far(x, y, form) | (y != y)):
        side = abs(y) if x != 0.0 else form.real(1.0)
        angle = math.atan2(side, x) if of_cosine else math.atan2(x, side)
        height = copysign(math.log(math.hypot(0.5 * x, 0.5 * y)) + 2 * _LN2, y)
    return pair(angle, height)


def asin(x: Value, y: Value, form: Format) -> Value:
    return _inverse_sine(x, y, form, False)


def acos(x: Value, y: Value, form: Format) -> Value:
    z = _inverse_sine(x, y, form, True)
    return pair(z.real, -z.imag)


def asinh(x: Value, y: Value, form: Format) -> Value:
    return _swapped(asin(y, x, form))


def acosh(x: Value, y: Value, form: Format) -> Value:
    z = _inverse_sine(x, y, form, True)
    return pair(abs(z.imag), copysign(z.real, y))


def atanh(x: Value, y: Value, form: Format) -> Value:
    size, rest = abs(x), 1.0 - abs(x)
    real = 0.25 * math.log1p(4.0 * size / (rest * rest + y * y))
    imag = 0.5 * math.atan2(y + y, rest * (1.0 + size) - y * y)
    if unlikely(_is_far(x, y, form)):
        half = math.hypot(0.5 * x, 0.5 * y)
        real = form.real(0.0) if half == math.inf else 0.25 * size / half / half
        imag = copysign(math.pi / 2, y) if (y == y) & ((x == x) | (half == math.inf)) else x + y
    elif unlikely((rest == 0.0) & (abs(y) < 1.0 / form.shifter)):  # its square may underflow
        real = 0.5 * (_LN2 - math.log(abs(y)))
        imag = y if y == 0.0 else copysign(math.pi / 4, y)
    return pair(x if x == 0.0 else copysign(real, x), imag)


def atan(x: Value, y: Value, form: Format) -> Value:
    return _swapped(atanh(y, x, form))
