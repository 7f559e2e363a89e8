"""Casts and joins. A type here is a class: Python's for a weak number, NumPy's for a strong one."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from kernelctl.frontend.source.symbols import Record
from kernelctl.ir.dtypes import is_float
from kernelctl.ir.signature import ArrayType, ScalarType
from kernelctl.ir.types import BF16

WEAK = (bool, int, float, complex)
INTEGERS = (int, np.integer, np.bool_)
NUMPY_FLOATS = (np.floating, BF16.dtype.type)
FLOATS = (float, *NUMPY_FLOATS)
COMPLEX = (complex, np.complexfloating)
UNSET = object()  # a local variable's value until it is assigned
_MOST_BITS = 1 << 22  # one operation on a larger integer could outlast any deadline


class Fault(Exception):
    """A failed check, with the name of Python's exception for it, and a message.

    The traceback tells which line of the kernel it belongs to.
    """

    original: BaseException | None = None  # of a `raise`


class Limit(Fault):
    """A fault where Python would go on, which therefore no handler catches."""


def require_bits(count: int) -> None:
    if count > _MOST_BITS:
        raise Limit("OverflowError", f"an integer grows past {_MOST_BITS} bits")


def kind_of(declared: Any) -> Any:
    """The class for a scalar type, a tuple of classes for several, and None for an array."""
    if isinstance(declared, ScalarType):
        if declared.weak:
            return {"bool": bool, "int": int, "uint": int, "float": float, "complex": complex}[
                declared.element.kind
            ]
        return declared.element.dtype.type
    if declared is None or isinstance(declared, ArrayType):
        return None
    return tuple(map(kind_of, declared))


@cache
def bounds(kind: Any) -> tuple[int, int]:
    info = np.iinfo(np.int64 if kind is int else kind)
    return int(info.min), int(info.max)


def float_facts(kind: Any) -> Any:
    """`np.finfo`, which not every version of NumPy has for a `bfloat16`."""
    if np.dtype(kind) != BF16.dtype:
        return np.finfo(kind)
    from ml_dtypes import finfo

    return finfo(kind)


def convert(value: Any, kind: Any) -> Any:
    """`value` cast to a `kind`: integers wrap, and floats saturate with NaN giving 0."""
    if type(value) is kind:
        return value
    if isinstance(value, np.ndarray | tuple):
        return convert_array(np.asarray(value), kind)
    if kind is bool or kind is np.bool_:
        return kind(value != 0)
    if issubclass(kind, (*FLOATS, *COMPLEX)):
        return kind(value)
    low, high = bounds(kind)
    if isinstance(value, FLOATS):
        number = float(value)
        return kind(0 if number != number else int(min(max(number, low), high)))
    return kind((int(value) - low) % (high - low + 1) + low)


def convert_array(array: np.ndarray, kind: Any) -> np.ndarray:
    target = np.dtype(kind)
    if not is_float(array.dtype) or target.kind not in "iu":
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


def stored(value: Any, kind: Any) -> Any:
    """`value` as an element of that kind. NumPy checks it, but for floats into unsigned types."""
    if isinstance(value, tuple):
        return np.array([stored(item, kind) for item in value], kind)
    if type(value) is kind or isinstance(value, np.ndarray):
        return convert(value, kind)
    if kind is int:
        return int(value)
    if issubclass(kind, np.integer) and not isinstance(value, np.integer):
        return kind(int(value))
    return kind(int(value)) if issubclass(kind, np.signedinteger) else convert(value, kind)


def filler(value: Any, kind: Any) -> Any:
    """The same for `np.full` and its kin, where one of NumPy's integers wraps."""
    return convert(value, kind) if isinstance(value, np.integer) else stored(value, kind)


def _each(change: Callable[[Any, Any], Any], value: Any, kind: Any) -> Any:
    """A tuple has a tuple of types, and None changes nothing."""
    if kind is None or value is UNSET or isinstance(value, np.ndarray):
        return value
    if type(kind) is not tuple:
        return change(value, kind) if isinstance(value, (*INTEGERS, *FLOATS, *COMPLEX)) else value
    if not isinstance(value, tuple) or len(value) != len(kind):  # another alternative of a union
        return value
    items = tuple(_each(change, *pair) for pair in zip(tuple.__iter__(value), kind, strict=False))
    if isinstance(value, Record):
        return value._holding(items)
    return tuple.__new__(type(value), items) if hasattr(value, "_fields") else items


def _rounded(value: Any, kind: Any) -> Any:
    return convert(value, kind) if isinstance(value, (*FLOATS, *COMPLEX)) else value


def merge(value: Any, kind: Any) -> Any:
    """`value` after a merge, where a float takes the joined precision and nothing else changes."""
    return _each(_rounded, value, kind)


def declared(value: Any, kind: Any) -> Any:
    """`value` at the type of an annotation or of the kernel's result."""
    return _each(stored, value, kind)
