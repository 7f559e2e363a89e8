"""Rounding to whole numbers, for machines with no instruction that does it."""

from kernelctl.library.intrinsics import Value, copysign
from kernelctl.library.maths.formats import Format


def rint(x: Value, form: Format) -> Value:
    whole = 2.0**form.fraction_bits  # no float from here up has a fraction
    return copysign(abs(x) + whole - whole, x) if abs(x) < whole else x


def floor(x: Value, form: Format) -> Value:
    nearest = rint(x, form)
    return nearest - 1.0 if nearest > x else nearest


def ceil(x: Value, form: Format) -> Value:
    return -floor(-x, form)


def trunc(x: Value, form: Format) -> Value:
    return copysign(floor(abs(x), form), x)
