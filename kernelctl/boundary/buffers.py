"""`bytearray`, `array.array`, `memoryview` and other sequences that export their memory."""

from collections.abc import Iterator
from typing import Any

from kernelctl.boundary.kinds import Items, Kind, Parts
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Structure

_ARRAY_PROTOCOLS = "__array__", "__dlpack__"
# Only from Python 3.12 does a class show that it exports memory.
_EXPORTERS = frozenset(["builtins", "array", "mmap", "_ctypes"])
_NAMES = frozenset(["bytes", "bytearray", "memoryview", "array", "mmap", "Array"])


def _view(value: Any) -> Any:
    import numpy as np

    return np.asarray(memoryview(value))


class Sequence:
    """The memory of one as the reference holds it, whose items are Python's numbers."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index].item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[index] = int(value) if self._array.dtype.kind in "iu" else value

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class Buffers(Kind):
    def claims(self, cls: type) -> bool:
        is_known = any(x.__module__ in _EXPORTERS and x.__name__ in _NAMES for x in cls.__mro__)
        is_sequence = is_known or (hasattr(cls, "__buffer__") and hasattr(cls, "__getitem__"))
        return is_sequence and not any(hasattr(cls, name) for name in _ARRAY_PROTOCOLS)

    def take_apart(self, path: str, value: Any) -> Parts | None:
        try:
            array = _view(value)
        except (BufferError, RuntimeError, TypeError, ValueError):
            return None  # as a leaf, it gets an error that says why
        if array.ndim > 1:
            raise ArgumentError(
                f"argument {path!r} is a {type(value).__name__} of Python's numbers with "
                f"{array.ndim} axes, so it needs a type",
                hint="annotate it, as in f32[m, n], or pass np.asarray(...)",
            )
        return Parts({0: array}, routes=((_view,),)) if array.ndim else None

    def build(self, structure: Structure, items: Items) -> Any:
        return Sequence(items[0])
