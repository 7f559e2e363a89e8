"""The IR's operators on Python's numbers, for the few scalars that the host computes."""

import math
import operator as python
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from kernelctl.ir.build import constant
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.types import Type, limits

Function = Callable[..., Any]

_CODES = {"int": "bh?i???q", "uint": "BH?I???Q", "float": "???f???d", "pointer": "???????Q"}
_ANY_TYPE: dict[str, Function] = {
    "equal": python.eq,
    "not_equal": python.ne,
    "less": python.lt,
    "less_equal": python.le,
    "greater": python.gt,
    "greater_equal": python.ge,
    "select": lambda condition, if_true, if_false: if_true if condition else if_false,
    "min": min,
    "max": max,
    "minimum": lambda a, b: b if b != b else min(a, b),
    "maximum": lambda a, b: b if b != b else max(a, b),
    "fmin": lambda a, b: b if a != a else min(a, b),
    "fmax": lambda a, b: b if a != a else max(a, b),
    "and": python.and_,
    "or": python.or_,
    "xor": python.xor,
}
_NUMBERS: dict[str, Function] = {
    "add": python.add,
    "subtract": python.sub,
    "multiply": python.mul,
    "negate": python.neg,
    "absolute": abs,
}
_INTEGERS: dict[str, Function] = {
    **_NUMBERS,
    "not": python.invert,
    "floor_divide": lambda a, b: a // b if b else 0,
    "modulo": lambda a, b: a % b if b else 0,
    "shift_left": lambda a, count: a << count if 0 <= count < 64 else 0,
    "shift_right": lambda a, count: a >> (count if 0 <= count < 64 else 64),
}
# In f64, from which an f32 result rounds to the correctly rounded one.
_FLOATS: dict[str, Function] = {
    **_NUMBERS,
    "divide": np.divide,
    "quick_divide": np.divide,
    "estimate_rsqrt": lambda x: 1 / np.sqrt(x),
    "copysign": math.copysign,
    **{name: getattr(np, name) for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
}


def struct_code(type: Type) -> str:
    return "?" if type.is_bool else _CODES[type.kind][type.size - 1]


def implementation(operator: str, type: Type, source: Type) -> Function:
    """`source` is the first operand's type. NumPy's floating-point warnings must be off."""
    if operator in ("cast", "truncate"):
        return _conversion(source, type)
    if operator == "bitcast":
        pack, unpack = (struct.Struct(f"<{struct_code(x)}") for x in (source, type))
        return lambda value: unpack.unpack(pack.pack(value))[0]
    if operator in _ANY_TYPE or operator in COMPARISONS:
        return _ANY_TYPE[operator]
    if type.is_bool:
        return python.not_
    if operator == "muladd":
        return lambda a, b, c: _fused(a, b, c, type)
    exact, fit = (_FLOATS if type.is_float else _INTEGERS)[operator], _fitter(type)
    return lambda *operands: fit(exact(*operands))


def _fitter(type: Type) -> Function:
    if type.is_float:
        return lambda value: constant(type, value).value
    low, high = limits(type)
    return lambda value: value if low <= value <= high else (value - low) % (high - low + 1) + low


def _conversion(source: Type, target: Type) -> Function:
    if target.is_bool:
        return bool
    if target.is_float and not source.is_float:
        return lambda value: float(np.array(value, source.numpy_name).astype(target.numpy_name))
    if target.is_float:
        return _fitter(target)
    if source.is_float:
        low, high = limits(target)
        return lambda value: 0 if value != value else int(min(max(value, low), high))
    return int if source.is_bool else _fitter(target)


def _fused(a: float, b: float, c: float, type: Type) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if not exact:
        return a * b + c  # which has the right sign
    try:
        near = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if type.bits == 32 and near != exact and not struct.pack("<d", near)[0] & 1:
        # An odd last bit keeps the second rounding from seeing a tie that is not one.
        near = math.nextafter(near, math.inf if exact > near else -math.inf)
    return float(constant(type, near).value)
