"""Casts and joins. A type here is a class: Python's for a weak number, NumPy's for a strong one."""

from functools import cache
from typing import Any

import numpy as np

from kernelctl.frontend.symbols import Record
from kernelctl.ir.signature import ArrayType, ScalarType

INT_MIN, INT_MAX = -(1 << 63), (1 << 63) - 1
WEAK = (bool, int, float)
INTEGERS = (int, np.integer, np.bool_)
FLOATS = (float, np.floating)
UNSET = object()  # a local variable's value until it is assigned


class Fault(Exception):
    """A failed check. The traceback tells which line of the kernel it belongs to."""


def kind_of(declared: Any) -> Any:
    """The class for a scalar type, a tuple of classes for several, and None for an array."""
    if isinstance(declared, ScalarType):
        if declared.weak:
            return {"bool": bool, "int": int, "float": float}[declared.element.kind]
        return np.dtype(declared.element.numpy_name).type
    if declared is None or isinstance(declared, ArrayType):
        return None
    return tuple(map(kind_of, declared))


def wrap(value: int) -> int:
    return value if INT_MIN <= value <= INT_MAX else (value - INT_MIN) % (1 << 64) + INT_MIN


@cache
def bounds(kind: Any) -> tuple[int, int]:
    info = np.iinfo(np.int64 if kind is int else kind)
    return int(info.min), int(info.max)


def convert(value: Any, kind: Any) -> Any:
    """`value` as a `kind`: integers wrap, and floats saturate with NaN giving 0."""
    if type(value) is kind:
        return value
    if isinstance(value, np.ndarray | tuple):
        return convert_array(np.asarray(value), kind)
    if kind is bool or kind is np.bool_:
        return kind(value != 0)
    if issubclass(kind, FLOATS):
        return kind(value)
    low, high = bounds(kind)
    if isinstance(value, FLOATS):
        number = float(value)
        return kind(0 if number != number else int(min(max(number, low), high)))
    return kind((int(value) - low) % (high - low + 1) + low)


def convert_array(array: np.ndarray, kind: Any) -> np.ndarray:
    target = np.dtype(kind)
    if array.dtype.kind != "f" or target.kind not in "iu":
        return array.astype(target)
    low, high = bounds(target.type)
    wide = array.astype(np.float64)
    result = np.where((wide > low) & (wide < high), wide, 0).astype(target)
    result[wide <= low] = low
    result[wide >= high] = high
    return result


@cache
def join(first: Any, second: Any) -> Any:
    """The type that NumPy 2 promotes the two to; weak only if both are."""
    if first in WEAK and second in WEAK:
        return max(first, second, key=WEAK.index)
    return np.result_type(first(0), second(0)).type


def merge(value: Any, kind: Any) -> Any:
    """`value` at its joined type. A tuple has a tuple of types, and None changes nothing."""
    if kind is None or value is UNSET or isinstance(value, np.ndarray):
        return value
    if type(kind) is tuple:
        items = tuple(map(merge, value, kind))
        is_named = isinstance(value, Record)
        return Record.of(dict(zip(vars(value), items, strict=True))) if is_named else items
    return convert(value, kind)


def fit(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The operands with Python integers wrapped to the integer type of the rest, if it is one."""
    strong = [x for x in operands if isinstance(x, np.generic | np.ndarray)]
    if not strong or (common := np.result_type(*strong)).kind not in "iu":
        return operands
    if any(type(x) is float for x in operands):
        return operands
    return tuple(convert(x, common.type) if type(x) is int else x for x in operands)
