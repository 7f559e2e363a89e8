"""Reads the description of an array out of a DLPack capsule."""

import ctypes
from typing import Any, NamedTuple

HOST_DEVICE_TYPES = (1, 3, 11)  # kDLCPU, kDLCUDAHost and kDLROCMHost
CUDA_DEVICE_TYPES = (2, 13)  # kDLCUDA and kDLCUDAManaged

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_READ_ONLY, _IS_COPIED = 1, 2
# Before version 1 there is no flag for what may be written. These have only arrays that may.
_ALWAYS_WRITABLE = ("torch", "cupy")


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported(NamedTuple):
    """The memory is valid while `capsule` lives. It is never marked used, so it frees itself."""

    capsule: Any
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None for row-major
    device_type: int
    ordinal: int
    writable: bool  # and writes reach the producer's own array


def _capsule(value: Any, **options: Any) -> Any:
    """An older producer knows fewer of the options, so they are dropped from the last."""
    try:
        return value.__dlpack__(**options)
    except TypeError:
        if not options or (len(options) == 1 and options["stream"] is not None):
            raise
    options.popitem()
    return _capsule(value, **options)


def export(value: Any, stream: int | None) -> Exported:
    """The producer makes `stream` wait for the work that it has queued on the array."""
    try:
        capsule, is_own = _capsule(value, stream=stream, max_version=(1, 0), copy=False), True
    except BufferError:  # a copy will do for reading
        capsule, is_own = _capsule(value, stream=stream, max_version=(1, 0)), False
    name = _name(capsule)
    address = _pointer(capsule, name)
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(address)
        if versioned.major != 1:
            raise BufferError(f"it has DLPack version {versioned.major}, not 1")
        tensor, writable = versioned.tensor, not versioned.flags & (_READ_ONLY | _IS_COPIED)
    else:
        libraries = (base.__module__.partition(".")[0] for base in type(value).__mro__)
        tensor, writable = (
            _Tensor.from_address(address),
            any(x in _ALWAYS_WRITABLE for x in libraries),
        )
    kind = _KINDS.get(tensor.code, f"type {tensor.code} of ")
    dtype = "bool" if tensor.code == _BOOL else f"{kind}{tensor.bits}"
    strides = tensor.strides[: tensor.ndim] if tensor.strides and tensor.ndim else None
    return Exported(
        capsule,
        tensor.data + tensor.byte_offset,
        dtype if tensor.lanes == 1 else f"{dtype}x{tensor.lanes}",
        tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else (),
        strides and tuple(stride * tensor.bits // 8 for stride in strides),
        tensor.device_type,
        tensor.device_id,
        writable and is_own,
    )
