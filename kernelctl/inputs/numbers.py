"""Numbers written as text, with big integers kept exact."""

import math
import re
import reprlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.inputs.data import convert, integer_limits
from kernelctl.ir.dtypes import is_inexact

_BOOLEANS = {"true": True, "false": False}
_EXACT_BELOW = 2.0**53
_INTEGER = re.compile(r"[+-]?[\d_]+")


class WholeFloat(float):
    """A float such as `1e23`, which remembers the integer that its text spelt."""

    exact: int


def parse_number(text: str) -> bool | int | float | None:
    """The number that `text` spells, as Python would type it, or None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    try:
        value = float(text)
    except ValueError:
        return _BOOLEANS.get(text.lower())
    if math.isinf(value):
        return value if "inf" in text.lower() else None
    if abs(value) < _EXACT_BELOW or math.isnan(value):
        return int(value) if value.is_integer() and _INTEGER.fullmatch(text) else value
    from decimal import Decimal

    exact = Decimal(text)
    if _INTEGER.fullmatch(text):
        return int(exact)
    rounded = WholeFloat(value)
    rounded.exact = int(exact)
    return rounded


def parse_scalar(text: str) -> complex | None:
    """The same, where a complex number such as `1+2j` will do too."""
    if (number := parse_number(text)) is not None:
        return number
    with suppress(ValueError):
        return complex(text.replace(" ", "")) if any(map(str.isdigit, text)) else None
    return None


def whole(value: Any) -> Any:
    """`value` as an int if it is a float with no fraction, and otherwise as it is."""
    if isinstance(value, WholeFloat):
        return value.exact
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value


def _spelt(value: float) -> int | float:
    return whole(value) if abs(value) < _EXACT_BELOW else value


def shorten(text: str) -> str:
    """`text` quoted, for a message."""
    return repr(text) if len(text) < 60 else reprlib.repr(text)


class Numbers:
    """A growing list of numbers, at eight bytes each."""

    def __init__(self) -> None:
        self._values = array("d")
        self._big: dict[int, int] = {}  # by position: integers that an f64 may round
        self._types: set[type] = set()

    def extend(self, numbers: Sequence[Any]) -> None:
        self._types.update(map(type, numbers))
        for position, number in enumerate(numbers, len(self._values)):
            if _EXACT_BELOW <= abs(number) < 2.0**65:
                self._big[position] = whole(number)
        self._values.extend(float(number) for number in numbers)

    @property
    def natural_dtype(self) -> np.dtype:
        """The dtype of an argument that declares none."""
        if self._types == {bool}:
            return np.dtype(bool)
        if not self._types or not self._types <= {bool, int}:
            return np.dtype(np.float64)
        return np.dtype(np.uint64 if max(self._big.values(), default=0) >= 1 << 63 else np.int64)

    def to_array(self, dtype: np.dtype, refuse: Callable[[int, Any], ArgumentError]) -> np.ndarray:
        """A flat array. `refuse(position, value)` gives the error for what `dtype` cannot hold."""
        values = np.array(self._values)
        if is_inexact(dtype):
            return convert(values, dtype, refuse)
        values[list(self._big)] = 0
        result = convert(values, dtype, lambda position, value: refuse(position, _spelt(value)))
        low, high = integer_limits(dtype)
        for position, value in self._big.items():
            if not low <= value <= high:
                raise refuse(position, value)
            result[position] = value
        return result
