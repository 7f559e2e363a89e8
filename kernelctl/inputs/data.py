"""Arrays that somebody supplied, and their conversion to a parameter's dtype.

A shape is known before the elements are read. Conversion goes a piece at a time, and refuses what
would change a value's meaning.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.dtypes import is_float, is_inexact
from kernelctl.ir.signature import Layout
from kernelctl.ir.types import BY_NUMPY_NAME, limits

# Elements handled at once, which bounds every temporary.
CHUNK = 1 << 17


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
    if dtype.names:
        raise ArgumentError(
            f"{origin} holds records, where only numbers will do",
            hint="records suit a parameter that has no annotation",
        )
    if not (dtype.kind in "biu" or is_inexact(dtype)):
        raise ArgumentError(f"{origin} holds {dtype}, but a kernel takes only numbers")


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
    if array.dtype.names or dtype.names:
        raise ArgumentError(f"{origin} holds {array.dtype}, but {dtype} is needed")
    return convert(array, dtype, refusal(origin, array.shape, dtype))


def from_array(origin: str, array: np.ndarray) -> Data:
    check_numeric(origin, array.dtype)
    return Data(
        origin,
        array.shape,
        array.dtype,
        lambda dtype, written: as_dtype(origin, array, dtype, copy=written),
    )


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
    span = "" if is_inexact(dtype) else " (whole numbers from {} to {})"
    return f"which {type_name(dtype)} cannot hold" + (span and span.format(*integer_limits(dtype)))


def index_text(position: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(index) for index in np.unravel_index(position, shape))}]"


def has_fewer_digits(first: np.dtype, second: np.dtype) -> bool:
    """Whether neither is an integer, and the first is the coarser."""

    def fraction_bits(dtype: np.dtype) -> int:
        known = BY_NUMPY_NAME.get(dtype.name)
        return known.format.fraction_bits if known else np.finfo(dtype).nmant

    return is_inexact(first) and is_inexact(second) and fraction_bits(first) < fraction_bits(second)


def describe_conversion(source: np.dtype, target: np.dtype) -> str | None:
    """What the user should hear about a conversion, if anything."""
    steps = [] if source.isnative else ["swapped its bytes"]
    if source.name != target.name:
        verb = "narrowed" if has_fewer_digits(target, source) else "converted"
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
            kept = piece if dtype.kind == "c" else piece.real
            converted[:] = kept
            if (lost := _lost(kept, converted) | (kept is not piece and piece.imag != 0)).any():
                position = int(lost.argmax())
                raise refuse(start + position, piece[position].item())
    return result


def _lost(source: np.ndarray, converted: np.ndarray) -> np.ndarray:
    if is_inexact(converted.dtype):
        return np.isinf(converted) & np.isfinite(source)
    if not is_float(source.dtype):
        return converted != source
    low, high = integer_limits(converted.dtype)
    # A float rounds `high`, but holds the power of two after it exactly.
    in_range = (source >= np.float64(low)) & (source < np.float64(high + 1))
    return ~(in_range & (source == np.trunc(source)))
