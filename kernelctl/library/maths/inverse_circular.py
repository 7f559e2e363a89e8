"""Inverse sine, cosine and tangent."""

import math

from kernelctl.library.intrinsics import Value, copysign, muladd, sqrt
from kernelctl.library.maths.arithmetic import polynomial, sign_of
from kernelctl.library.maths.coefficients import ASIN, ATAN, HALF_PI_PARTS
from kernelctl.library.maths.formats import Format


def _from_right_angles(count: int, angle: Value, form: Format) -> Value:
    """count * pi / 2 - angle."""
    parts = HALF_PI_PARTS[form.row]
    return count * parts[0] - (angle - count * parts[1])


def _folded_asin(size: Value, form: Format) -> Value:
    """asin(size) up to 1 / 2, and above that half of acos(size)."""
    near = size <= 0.5
    z = size * size if near else muladd(size, -0.5, 0.5)
    s = size if near else sqrt(z)
    return muladd(s * z, polynomial(z, ASIN[form.row]), s)


def asin(x: Value, form: Format) -> Value:
    angle = _folded_asin(abs(x), form)
    return copysign(angle if abs(x) <= 0.5 else _from_right_angles(1, angle + angle, form), x)


def acos(x: Value, form: Format) -> Value:
    angle = _folded_asin(abs(x), form)
    far = _from_right_angles(2, angle + angle, form) if x < 0.0 else angle + angle
    return _from_right_angles(1, copysign(angle, x), form) if abs(x) <= 0.5 else far


def _first_quadrant(ratio: Value, steep: Value, form: Format) -> Value:
    """atan(ratio), or atan(1 / ratio) if steep, for a ratio from 0 to 1."""
    z = ratio * ratio
    angle = muladd(ratio * z, polynomial(z, ATAN[form.row]), ratio)
    return _from_right_angles(1, angle, form) if steep else angle


def atan(x: Value, form: Format) -> Value:
    size = abs(x)
    return copysign(_first_quadrant(min(size, 1.0 / size), size > 1.0, form), x)


def atan2(y: Value, x: Value, form: Format) -> Value:
    rise, run = abs(y), abs(x)
    steep = rise > run
    ratio = (run if steep else rise) / (rise if steep else run)
    # Two zeros count as flat, and two infinities as diagonal.
    ratio = min(rise, 1.0) if (rise == run) & ((run == 0.0) | (run == math.inf)) else ratio
    angle = _first_quadrant(ratio, steep, form)
    return copysign(angle if sign_of(x, form) == 0 else _from_right_angles(2, angle, form), y)
