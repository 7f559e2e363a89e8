"""Arrays that PyTorch, CuPy, JAX and their like already hold on a GPU."""

import sys
from collections.abc import Hashable, Sequence
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.dtypes import array_over, dtype_named, readable
from kernelctl.targets import tensors
from kernelctl.targets.cuda import dlpack, driver
from kernelctl.targets.gpu.device import DeviceArray

DEFAULT_STREAM = 1  # CU_STREAM_LEGACY, as both protocols spell it too


class Placement(NamedTuple):
    """Where an array lies, and in which stream's order it may be used."""

    address: int
    dtype: Any  # a name or a type string, or PyTorch's own
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None for row-major
    writable: bool
    stream: int
    # Its library does its own work in `stream`, so a call need not wait for the kernel to end.
    ordered: bool
    ordinal: int | None  # None when only the driver can tell


def place(value: Any) -> tuple[Placement, Any] | None:
    """With what keeps the memory valid. None for anything that is not on an NVIDIA GPU."""
    if tensors.is_tensor(value):
        return (_place_tensor(sys.modules["torch"], value), value) if value.is_cuda else None
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface and interface.get("stream"):
        return _from_interface(interface), value
    locate = getattr(value, "__dlpack_device__", None)
    if locate and locate()[0] in dlpack.CUDA_DEVICE_TYPES:
        found = dlpack.export(value, DEFAULT_STREAM)
        # The interface has the flag that older DLPack lacks, but it says nothing of a copy.
        is_same = interface and interface["data"][0] == found.address
        writable = not interface["data"][1] if interface and is_same else found.writable
        layout = found.address, found.dtype, found.shape, found.strides
        return Placement(*layout, writable, DEFAULT_STREAM, False, found.ordinal), found.capsule
    return (_from_interface(interface), value) if interface else None


def fingerprint(value: Any, exported: list[Any]) -> Hashable | None:
    """Equal just when `place` would be, and quicker to get. `exported` keeps the memory valid."""
    if type(value) is getattr(sys.modules.get("torch"), "Tensor", None):
        if not value.is_cuda or value.requires_grad or tensors.has_tangent(value):
            return None
        if value.is_neg() or value.is_conj():
            return None
        stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(value.get_device())
        return value.data_ptr(), value.dtype, value.shape, value.stride(), stream
    if isinstance(value, np.ndarray) or (found := place(value)) is None:
        return None
    exported.append(found[1])
    return found[0]


def _place_tensor(torch: Any, tensor: Any) -> Placement:
    """Neither protocol tells which stream is PyTorch's current one."""
    tensors.require_plain(tensor)
    unit, ordinal = tensor.element_size(), tensor.get_device()
    strides = None if tensor.is_contiguous() else tuple(unit * step for step in tensor.stride())
    stream = torch._C._cuda_getCurrentRawStream(ordinal) or DEFAULT_STREAM
    layout = tensor.data_ptr(), tensor.dtype, tuple(tensor.shape), strides
    return Placement(*layout, True, stream, True, ordinal)


def _from_interface(interface: dict[str, Any]) -> Placement:
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    address, read_only = interface["data"]
    strides, stream = interface.get("strides"), interface.get("stream")
    return Placement(
        address,
        interface["typestr"],
        tuple(interface["shape"]),
        tuple(strides) if strides else None,
        not read_only,
        stream or DEFAULT_STREAM,
        bool(stream),
        None,
    )


class _Origin(NamedTuple):
    source: Any  # what the caller passed
    keeper: Any
    placement: Placement
    ordinal: int | None  # an empty array may be on no GPU


class ForeignArray(DeviceArray):
    """An argument that another library holds in a GPU's memory."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<GPU array of {self.dtype.name} with shape {self.shape}>"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def placement(self) -> Placement:
        return self.owner.placement

    @property
    def ordinal(self) -> int | None:
        return self.owner.ordinal

    def outline(self) -> np.ndarray:
        """For NumPy to judge layout and overlap by. Reading an element of it would crash."""
        described = _interface(self._replace(address=self.address or self.dtype.itemsize))
        return array_over(SimpleNamespace(__array_interface__=described), self.dtype).view(_Outline)


class _Outline(np.ndarray):
    """Debuggers and test runners print the variables in a traceback."""

    def __repr__(self) -> str:
        return f"<outline of a GPU array with shape {self.shape}>"

    __str__ = __repr__


def foreign_array(value: Any) -> ForeignArray | None:
    """Raises BufferError, or the producer's own error, for one that a kernel cannot take."""
    if isinstance(value, ForeignArray):
        return value
    if (found := place(value)) is None:
        return None
    placement, keeper = found
    address, element, shape, strides, writable, *_, ordinal = placement
    name = str(element).removeprefix("torch.")
    try:
        dtype = dtype_named(name)
    except TypeError:
        raise BufferError(f"its elements are {name}") from None
    strides = strides or _row_major(shape, dtype)
    if prod(shape):
        steps = (stride for stride, extent in zip(strides, shape, strict=True) if extent > 1)
        if any(place % dtype.alignment for place in (address, *steps)):
            raise BufferError("its elements are not aligned, as a GPU needs them to be")
        if ordinal is None and (ordinal := driver.card_holding(address)) is None:
            raise BufferError("the NVIDIA driver does not know its address")
    origin = _Origin(value, keeper, placement, ordinal)
    return ForeignArray(address, dtype, shape, strides, writable, origin)


def _row_major(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, ...]:
    return tuple(dtype.itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _interface(array: DeviceArray) -> dict[str, Any]:
    plain = array.strides == _row_major(array.shape, array.dtype)
    return {
        "version": 3,
        "typestr": array.dtype.str,
        "data": (array.address, not array.writable),
        "shape": array.shape,
        "strides": None if plain else array.strides,
    }


def give_to_library(result: DeviceArray, arguments: Sequence[ForeignArray]) -> Any:
    """A result as an array of the library that made the first argument.

    One of the arguments is given back as it came, and a view of one as a view. Anything else is
    copied into that library's own memory, and the copy may still be running when this returns.
    """
    for argument in arguments:
        if argument[:4] == result[:4]:
            return argument.owner.source
    if result.dtype.kind == "V":  # the interface has no type string for a bfloat16
        bits = give_to_library(result._replace(dtype=np.dtype(np.int16)), arguments)
        if isinstance(bits, SimpleNamespace):
            raise ArgumentError(
                "the kernel returns an array of bf16, which its arguments' library cannot take",
                hint="convert it to f32, or store it into an argument",
            )
        is_tensor = tensors.is_tensor(bits)
        return bits.view(sys.modules["torch"].bfloat16 if is_tensor else readable(result.dtype))
    for argument in arguments:
        # Of an array that cannot change, such as JAX's, a copy is as good as a view.
        if argument.writable and 0 not in result.shape and _holds(argument, result.address):
            return _view_of(argument, result)
    like = arguments[0].owner.source
    address = result.address if prod(result.shape) else 0
    interface = _interface(result._replace(address=address, writable=True))
    view = SimpleNamespace(__cuda_array_interface__=interface, owner=result.owner)
    torch = sys.modules.get("torch")
    if torch and isinstance(like, torch.Tensor):
        return _tensor_from(torch, like.device, result, view)
    if type(like).__module__.partition(".")[0] == "cupy":
        return sys.modules["cupy"].asarray(view).copy()
    if not hasattr(like, "__array_namespace__"):
        return view
    namespace = like.__array_namespace__()
    if not address:
        return namespace.empty(result.shape, dtype=result.dtype)
    copy = namespace.asarray(view, copy=True)
    # JAX may not even have queued the copy yet.
    return copy.block_until_ready() if hasattr(copy, "block_until_ready") else copy


def _holds(array: ForeignArray, address: int) -> bool:
    reaches = [(extent - 1) * x for extent, x in zip(array.shape, array.strides, strict=True)]
    low, high = sum(x for x in reaches if x < 0), sum(x for x in reaches if x > 0)
    return array.size > 0 and low <= address - array.address <= high


def _view_of(argument: ForeignArray, result: DeviceArray) -> Any:
    if tensors.is_tensor(source := argument.owner.source):
        axes = zip(result.shape, result.strides, strict=True)
        strides = [stride if extent > 1 else result.dtype.itemsize for extent, stride in axes]
        first = result.address - argument.address
        tensor = tensors.view_in_tensor(source, result.dtype, first, result.shape, strides)
        if tensor is None:
            raise ArgumentError(
                "the kernel returns a reversed view of a tensor, which PyTorch cannot represent",
                hint="return its .copy()",
            )
        return tensor
    view = SimpleNamespace(__cuda_array_interface__=_interface(result), owner=argument.owner)
    if type(source).__module__.partition(".")[0] == "cupy":
        return sys.modules["cupy"].asarray(view)
    if hasattr(source, "__array_namespace__"):
        return source.__array_namespace__().asarray(view, copy=False)
    return view


def _tensor_from(torch: Any, device: Any, result: DeviceArray, view: Any) -> Any:
    """PyTorch has no negative strides, so it takes such axes from their far ends and flips them."""
    axes = list(zip(result.shape, result.strides, strict=True))
    backward = [axis for axis, (_, stride) in enumerate(axes) if stride < 0]
    if not backward or not prod(result.shape):
        view.__cuda_array_interface__["strides"] = None if backward else result.strides
        return torch.as_tensor(view, device=device).clone()
    start = result.address + sum((extent - 1) * stride for extent, stride in axes if stride < 0)
    forward = {"data": (start, False), "strides": tuple(map(abs, result.strides))}
    view.__cuda_array_interface__ |= forward
    return torch.as_tensor(view, device=device).flip(backward)
