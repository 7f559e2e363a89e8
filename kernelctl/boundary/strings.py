"""Strings and bytes at a kernel's boundary, where each is a 1-D array of its codes."""

import sys
from codecs import utf_32_le_decode, utf_32_le_encode
from functools import cache, partial
from typing import Any

from kernelctl.boundary.kinds import Items, Kind, Parts
from kernelctl.ir.messages import formatted
from kernelctl.ir.signature import Structure


@cache
def _reader(is_bytes: bool) -> Any:
    """Gives the array. The native entry calls it too, so it does no more than it must."""
    import numpy as np

    view, codes = np.frombuffer, np.dtype(np.uint8 if is_bytes else np.uint32)
    if is_bytes:
        return partial(view, dtype=codes)
    return lambda text: view(utf_32_le_encode(text, "surrogatepass")[0], codes)


class Strings(Kind):
    def claims(self, cls: type) -> bool:
        return cls is str or cls is getattr(sys.modules.get("numpy"), "str_", None)

    def take_apart(self, path: str, value: Any) -> Parts:
        read = _reader(isinstance(value, bytes))
        return Parts({0: read(value)}, routes=((read,),))

    def build(self, structure: Structure, items: Items) -> Any:
        return utf_32_le_decode(_on_host(items[0]).tobytes(), "surrogatepass")[0]


class Bytes(Strings):
    def claims(self, cls: type) -> bool:
        return cls is bytes

    def build(self, structure: Structure, items: Items) -> Any:
        return _on_host(items[0]).tobytes()


class Literal(Kind):
    """A constant result, or a string that the kernel is compiled for (constant_strings.py)."""

    def build(self, structure: Structure, items: Items) -> Any:
        return structure.static


class Formatted(Kind):
    """A result that the host formats. `static` has its text, and how each item is shown."""

    def build(self, structure: Structure, items: Items) -> Any:
        values = iter(items)
        parts, _ = structure.static
        return "".join(x if isinstance(x, str) else formatted(next(values), *x) for x in parts)


def _on_host(array: Any) -> Any:
    """A kernel that is given arrays on a GPU leaves its results there."""
    return array.cpu().numpy() if hasattr(array, "cpu") else array
