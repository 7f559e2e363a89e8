"""An array that somebody supplied, whose shape is known before its elements are read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.inputs.conversion import cannot_hold, convert, index_text
from kernelctl.ir.signature import Layout


class Data(NamedTuple):
    origin: str  # for messages: a file's name, or words such as "the list"
    shape: tuple[int, ...]
    dtype: np.dtype
    # The elements in a dtype. If they are to be written, the array is the caller's own.
    read: Callable[[np.dtype, bool], np.ndarray]
    path: str | None = None
    from_text: bool = False  # text has no dtype of its own, so reading it converts nothing
    table: bool = False  # one row or one column also serves as a vector
    mapped: Layout | None = None  # how it lies in its file, if it is used from there
    notes: tuple[str, ...] = ()


def check_numeric(origin: str, dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise ArgumentError(
            f"{origin} holds pickled objects, which are never loaded",
            hint="save an array of numbers",
        )
    if dtype.kind not in "biuf":
        raise ArgumentError(f"{origin} holds {dtype}, but a kernel takes only real numbers")


def refusal(
    origin: str, shape: tuple[int, ...], dtype: np.dtype
) -> Callable[[int, Any], ArgumentError]:
    def refuse(position: int, value: Any) -> ArgumentError:
        place = f" at {index_text(position, shape)}" if shape else ""
        return ArgumentError(f"{origin} has {value}{place}, {cannot_hold(dtype)}")

    return refuse


def as_dtype(origin: str, array: np.ndarray, dtype: np.dtype, copy: bool) -> np.ndarray:
    """A row-major array of `dtype`: `array` itself if that will do."""
    if array.dtype == dtype:
        return np.array(array, order="C") if copy else np.require(array, requirements=["C", "A"])
    return convert(array, dtype, refusal(origin, array.shape, dtype))


def from_array(origin: str, array: np.ndarray) -> Data:
    check_numeric(origin, array.dtype)
    return Data(
        origin,
        array.shape,
        array.dtype,
        lambda dtype, written: as_dtype(origin, array, dtype, copy=written),
    )
