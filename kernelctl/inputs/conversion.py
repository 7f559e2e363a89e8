"""Changing an array's dtype a piece at a time, refusing what would change a value's meaning."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.types import BY_NUMPY_NAME, limits

# Elements handled at once, which bounds every temporary.
CHUNK = 1 << 17


def chunks(*arrays: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """The position of a piece in row-major order, then that piece of each array."""
    start = 0
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for pieces in np.nditer(arrays, flags, order="C", buffersize=CHUNK):
        group: Any = pieces if len(arrays) > 1 else (pieces,)
        yield start, *group
        start += len(group[0])


def type_name(dtype: np.dtype) -> str:
    return str(BY_NUMPY_NAME.get(dtype.name, dtype.name))


def integer_limits(dtype: np.dtype) -> tuple[int, int]:
    return limits(BY_NUMPY_NAME[dtype.name])


def cannot_hold(dtype: np.dtype) -> str:
    """The end of a sentence about a value that was refused."""
    span = "" if dtype.kind == "f" else " (whole numbers from {} to {})"
    return f"which {type_name(dtype)} cannot hold" + (span and span.format(*integer_limits(dtype)))


def index_text(position: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(index) for index in np.unravel_index(position, shape))}]"


def describe_conversion(source: np.dtype, target: np.dtype) -> str | None:
    """What the user should hear about a conversion, if anything."""
    steps = [] if source.isnative else ["swapped its bytes"]
    if source.name != target.name:
        narrows = source.kind == target.kind == "f" and source.itemsize > target.itemsize
        verb = "narrowed" if narrows else "converted"
        steps.append(f"{verb} {source.name} to {target.name}")
    return " and ".join(steps) or None


def convert(
    array: np.ndarray, dtype: np.dtype, refuse: Callable[[int, Any], ArgumentError]
) -> np.ndarray:
    """A row-major copy. `refuse(position, value)` gives the error for what `dtype` cannot hold."""
    result = np.empty(array.shape, dtype)
    flat = result.reshape(-1)
    with np.errstate(all="ignore"):
        for start, piece in chunks(array):
            converted = flat[start : start + len(piece)]
            converted[:] = piece
            if (lost := _lost(piece, converted)).any():
                position = int(lost.argmax())
                raise refuse(start + position, piece[position].item())
    return result


def _lost(source: np.ndarray, converted: np.ndarray) -> np.ndarray:
    if converted.dtype.kind == "f":
        return np.isinf(converted) & np.isfinite(source)
    if source.dtype.kind != "f":
        return converted != source
    low, high = integer_limits(converted.dtype)
    # A float rounds `high`, but holds the power of two after it exactly.
    in_range = (source >= np.float64(low)) & (source < np.float64(high + 1))
    return ~(in_range & (source == np.trunc(source)))
