"""NumPy's dtypes for the scalar formats. That of `bf16` is in ml_dtypes, which is optional."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError


class bfloat(np.void):  # type: ignore[misc]
    """Without ml_dtypes, the elements of another library's array, which only kernels can read.

    NumPy makes the dtype's name from this class's and its bits.
    """


@cache
def dtype_named(name: str) -> np.dtype:
    """Raises TypeError for a name that NumPy does not know."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        from ml_dtypes import bfloat16
    except ImportError:
        return np.dtype((bfloat, 2))
    return np.dtype(bfloat16)


def is_stand_in(dtype: np.dtype) -> bool:
    return dtype.type is bfloat


def readable(dtype: np.dtype) -> np.dtype:
    """The same dtype, for values that NumPy or its user is to read."""
    if is_stand_in(dtype):
        message = "a NumPy array or scalar of bf16 needs the package ml_dtypes, which is missing"
        hint = "pip install ml_dtypes; or convert to f32, or store into a tensor that is passed in"
        raise ArgumentError(message, hint=hint)
    return dtype


def type_to_show(name: str) -> Any:
    """The scalar class for a message, in which a `bf16` is an `f32` if need be."""
    dtype = dtype_named(name)
    return np.float32 if is_stand_in(dtype) else dtype.type


def is_float(dtype: np.dtype) -> bool:
    """To NumPy, `bfloat16` is of no kind of number."""
    return dtype.kind == "f" or (dtype.kind == "V" and dtype.name == "bfloat16")


def view_in(
    array: np.ndarray, dtype: np.dtype, first: int, shape: Sequence[int], strides: Sequence[int]
) -> np.ndarray:
    """Elements that start `first` bytes past the first of `array`. They are writable if it is."""
    interface = {
        "version": 3,
        "typestr": dtype.str,
        "data": (array.ctypes.data + first, not array.flags.writeable),
        "shape": tuple(shape),
        "strides": tuple(strides),
    }
    return array_over(SimpleNamespace(__array_interface__=interface, base=array), dtype)


def is_inexact(dtype: np.dtype) -> bool:
    return dtype.kind == "c" or is_float(dtype)


def array_over(exporter: Any, dtype: np.dtype) -> np.ndarray:
    """The array of an `__array_interface__`, whose type strings have none for `bfloat16`."""
    array = np.asarray(exporter)
    return array if array.dtype.type is dtype.type else array.view(dtype)
