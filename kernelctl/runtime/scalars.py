"""Scalar arguments: their types, and conversion that never loses a value silently."""

import math
import numbers
import reprlib
from typing import Any

import numpy as np

from kernelctl.boundary.subclasses import subclass_refusal, value_refusal
from kernelctl.errors import ArgumentError
from kernelctl.ir.dtypes import is_float, is_stand_in
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BY_NUMPY_NAME, BY_PYTHON_TYPE, I64, U64, Type, fitted, limits
from kernelctl.targets.gpu.device import DeviceArray

_PROTOCOLS = ("__dlpack__", "__cuda_array_interface__")
INT, LARGE_INT = ScalarType(I64, weak=True), ScalarType(U64, weak=True)


class ArgumentOverflow(ArgumentError, OverflowError):
    """A number that does not fit its parameter, which is an OverflowError in NumPy too."""


def is_large_int(value: Any) -> bool:
    """Whether it is a Python integer from 2**63 to 2**64 - 1, as the state of a hash may be."""
    return isinstance(value, int) and value >> 63 == 1


def widened(declared: ScalarType, value: Any) -> ScalarType:
    """The type at which a parameter takes `value`: an `int` has a second one, from 2**63 up."""
    return LARGE_INT if declared == INT and is_large_int(value) else declared


def scalar_type_of(value: Any) -> ScalarType | None:
    """The type that an unannotated parameter takes from `value`, if that is a scalar we have."""
    if isinstance(value, np.generic | np.ndarray):
        element = BY_NUMPY_NAME.get(value.dtype.name)
        return ScalarType(element) if element and value.ndim == 0 else None
    if is_large_int(value):
        return LARGE_INT
    for kind, element in BY_PYTHON_TYPE.items():
        if isinstance(value, kind):
            return ScalarType(element, weak=True)
    return None


def require_plain_arithmetic(name: str, value: Any) -> None:
    """Refuse a number, or an array of any rank, whose bits are not all that it means."""
    kind: type = type(value)
    refusal, wanted = None, "array"
    if isinstance(value, np.ndarray):
        refusal = subclass_refusal(kind)
    elif isinstance(value, int | float | complex | np.number):
        refusal, wanted = value_refusal(kind), "number"
    elif hasattr(kind, "__getattr__") and hasattr(kind, "__mul__") and _forwards_protocols(value):
        hint = "a kernel would see only its numbers; pass the array inside it"
        refusal = f"a {kind.__name__}, which has its own arithmetic", hint
    if refusal:
        message = f"argument {name!r} must be a plain {wanted}, but got {refusal[0]}"
        raise ArgumentError(message, hint=refusal[1])


def _forwards_protocols(wrapper: Any) -> bool:
    """As a quantity with units does, to the array inside it."""
    return any(not hasattr(type(wrapper), x) and hasattr(wrapper, x) for x in _PROTOCOLS)


def convert_scalar(name: str, declared: ScalarType, value: Any) -> Any:
    """`value` as a Python number for a weak type, and as a NumPy scalar for the rest."""
    require_plain_arithmetic(name, value)
    element = declared.element
    number = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if isinstance(number, np.bool_):
        number = bool(number)
    elif isinstance(number, np.generic) and number.dtype.kind == "V" and is_float(number.dtype):
        number = number.item()
    wanted: Any = numbers.Real if element.is_float else numbers.Integral
    if element.is_complex:
        wanted = numbers.Complex
    if not isinstance(number, wanted) or isinstance(number, np.timedelta64):
        real = "a real number" if isinstance(number, complex | np.complexfloating) else "a number"
        what = real if element.is_inexact else "a boolean" if element.is_bool else "an integer"
        raise ArgumentError(
            f"argument {name!r} must be {what} ({declared}), but got {describe_value(value)}"
        )
    if element.is_complex:
        parts: list[Any] = [_fitting_float(x, element.part) for x in (number.real, number.imag)]
        plain: Any = None if None in parts else complex(*parts)
        span = ""
    elif element.is_float:
        plain = _fitting_float(number, element)
        span = ""
    else:
        low, high = limits(element)
        plain = int(number) if low <= int(number) <= high else None
        span = f" ({low} to {high})"
    if plain is None:
        raise ArgumentOverflow(
            f"argument {name!r} must fit {declared}{span}, but got {describe_value(value)}"
        )
    if is_stand_in(element.dtype):
        return fitted(plain, element)
    converted = element.dtype.type(plain)
    return converted.item() if declared.weak else converted


def _fitting_float(number: Any, element: Type) -> float | None:
    try:
        value = float(number)
    except OverflowError:
        return None
    if math.isinf(value):
        return value if value == number else None
    return None if abs(value) >= element.format.overflow else value


def describe_value(value: Any) -> str:
    """What came, in a few words, for an error message."""
    if isinstance(value, np.ndarray | DeviceArray):
        order = "" if value.dtype.isnative else "byte-swapped "
        return f"an array of {order}{value.dtype.name} with shape {value.shape}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, np.generic):
        return f"the {value.dtype.name} {value}"
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
