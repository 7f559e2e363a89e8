"""Array arguments, on the host or a GPU: taking them without a copy, their layouts, and overlap.

Only this file and dispatch.py know where an array lives.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelctl.boundary import arrays as language
from kernelctl.errors import ArgumentError
from kernelctl.ir.dtypes import array_over, dtype_named
from kernelctl.ir.signature import ArrayType, Layout
from kernelctl.ir.types import BY_NUMPY_NAME, NUMPY_TYPES
from kernelctl.runtime.scalars import describe_value, require_plain_arithmetic
from kernelctl.targets import tensors
from kernelctl.targets.cuda import dlpack
from kernelctl.targets.cuda.arrays import ForeignArray, foreign_array

AnyArray = np.ndarray | ForeignArray

# Exact overlap is NP-complete. Past this many steps we assume it, which costs only speed.
_OVERLAP_EFFORT = 100_000


def as_array(name: str, value: Any) -> AnyArray | None:
    """A view of the memory that `value` exports, or None if it exports none."""
    require_plain_arithmetic(name, value)
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, np.generic):
        return None
    try:
        if (on_gpu := foreign_array(value)) is not None:
            return on_gpu
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"argument {name!r} is a {type(value).__name__} that a kernel cannot take: {error}"
        ) from error
    try:
        try:
            return np.asarray(memoryview(value))
        except (TypeError, BufferError):
            return _from_dlpack(value) if hasattr(value, "__dlpack__") else None
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"argument {name!r} must be a plain array in host memory, but the "
            f"{type(value).__name__} could not be viewed as one: {error}"
        ) from error


def plain_view(value: Any) -> Any:
    """An array in host memory as the plain ndarray that native entries read. Else `value`."""
    if type(value) in (np.ndarray, float, int):
        return value
    try:
        array = as_array("", value)
    except ArgumentError:
        return value
    return array if isinstance(array, np.ndarray) and array.ndim else value


def _from_dlpack(value: Any) -> np.ndarray:
    """NumPy's own import heeds neither a copy, nor which older producers may be written."""
    if tensors.is_tensor(value):
        tensors.require_plain(value)
    found = dlpack.export(value, None)
    if found.device_type not in dlpack.HOST_DEVICE_TYPES:
        raise BufferError(f"it is on a device of DLPack's type {found.device_type}")
    dtype = dtype_named(found.dtype)
    if 0 in found.shape:  # it may have no address
        return np.empty(found.shape, dtype)
    interface = {
        "version": 3,
        "typestr": dtype.str,
        "data": (found.address, not found.writable),
        "shape": found.shape,
        "strides": found.strides,
    }
    return array_over(SimpleNamespace(__array_interface__=interface, owner=found.capsule), dtype)


def array_type_of(array: AnyArray) -> ArrayType | None:
    """The type that an unannotated parameter takes from `array`, if we have its dtype."""
    element = BY_NUMPY_NAME.get(array.dtype.name)
    return ArrayType(element, (None,) * array.ndim) if element else None


def convert_array(name: str, declared: ArrayType, value: Any) -> AnyArray:
    """A view of `value`, which has the declared dtype and rank."""
    array, dtype = as_array(name, value), declared.element.numpy_name
    spelt = f"{'np' if declared.element in NUMPY_TYPES else 'ml_dtypes'}.{dtype}"
    if array is None:
        expected, hint = "an array", f"make one with np.array(..., dtype={spelt})"
    elif array.dtype != declared.element.dtype or array.dtype.name != dtype:
        order = "native-endian " if array.dtype.name == dtype else ""
        expected, hint = f"an array of {order}{dtype}", f"convert it with .astype({spelt})"
    elif array.ndim != len(declared.shape):
        expected, hint = f"a {len(declared.shape)}-dimensional array", None
    else:
        return array
    came = describe_value(value if array is None else array)
    raise ArgumentError(
        f"argument {name!r} must be {expected} ({declared}), but got {came}", hint=hint
    )


def _outline(array: AnyArray) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.outline()


def layout_of(array: AnyArray) -> Layout:
    return language.layout_of(_outline(array))


def is_writable(array: AnyArray) -> bool:
    return _outline(array).flags.writeable


def are_identical(first: AnyArray, second: AnyArray) -> bool:
    """Whether each index names the same element of both."""
    first, second = _outline(first), _outline(second)
    return (
        first.ctypes.data == second.ctypes.data
        and first.dtype == second.dtype
        and first.shape == second.shape
        and language.strides_that_matter(first) == language.strides_that_matter(second)
    )


def overlap(first: AnyArray, second: AnyArray) -> bool:
    """Whether some byte is in both. Interleaved views that share none do not overlap."""
    first, second = _outline(first), _outline(second)
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(array: AnyArray) -> bool:
    """Whether two indices name elements that share a byte."""
    array = _outline(array)
    # If two do, so do two whose indices are zero up to the first axis where they differ.
    while not array.flags.forc:
        if overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
