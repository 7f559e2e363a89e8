"""What PyTorch keeps about a tensor beside its memory, on the host or on a GPU."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

_ARITHMETIC = frozenset(
    ["__torch_function__", "__torch_dispatch__", "__add__", "__mul__", "__getitem__"]
)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def has_tangent(tensor: Any) -> bool:
    forward = sys.modules.get("torch.autograd.forward_ad")
    return forward is not None and forward.unpack_dual(tensor).tangent is not None


def require_plain(tensor: Any) -> None:
    """Raises BufferError unless its memory holds all that it means."""
    if tensor.requires_grad:
        raise BufferError("it requires a gradient, which no kernel records; pass .detach()")
    if has_tangent(tensor):
        raise BufferError("it has a tangent, which no kernel carries forward; pass .detach()")
    if tensor.is_neg():
        raise BufferError("its elements are yet to be negated; pass .resolve_neg()")
    if tensor.is_conj():
        raise BufferError("its elements are yet to be conjugated; pass .resolve_conj()")
    for base in type(tensor).__mro__:
        if base is sys.modules["torch"].Tensor:
            break
        if base.__module__ != "torch.nn.parameter" and not _ARITHMETIC.isdisjoint(vars(base)):
            raise BufferError("it has its own arithmetic; pass a plain tensor")


def view_in_tensor(
    tensor: Any, dtype: Any, first: int, shape: Sequence[int], strides: Sequence[int]
) -> Any:
    """Elements that start `first` bytes past its first, or None if PyTorch has no such view."""
    unit, own = dtype.itemsize, tensor.element_size()
    start = tensor.storage_offset() * own + first
    if any(distance < 0 or distance % unit for distance in (start, *strides)):
        return None
    if (wanted := getattr(sys.modules["torch"], dtype.name)) != tensor.dtype:
        # PyTorch would judge the tensor's own last axis, so only the storage's start is viewed.
        tensor = tensor.as_strided((max(unit // own, 1),), (1,), 0).view(wanted)
    return tensor.as_strided(shape, [stride // unit for stride in strides], start // unit)


def note_writes(values: Iterable[Any]) -> None:
    """Tell autograd of each tensor, so that it refuses a gradient that needed the old elements."""
    for value in filter(is_tensor, values):
        if not value.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(value)
