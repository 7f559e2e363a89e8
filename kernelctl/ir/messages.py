"""The arguments of a `raise`, as a tree that the runtime rebuilds from a fault's 64-bit values.

The exception's own class is then called with them, so the text is Python's. A tree is one of:

    ("constant", value)
    ("number", slot, type)           a NumPy type's name, or "int", "uint", "float" or "boolean"
    ("either", slot, first, second)  the first if that slot is not zero
    ("tuple", *items)
    ("join", *strings)
    ("format", value, conversion, specification)   as in an f-string; "%" for a %-specification
    ("shown", text)                  what the fault has no room for
"""

import struct
from collections.abc import Sequence
from typing import Any

Tree = tuple[Any, ...]

_CONVERSIONS: dict[str, Any] = {"s": str, "r": repr, "a": ascii}


class _Shown(str):
    """Stands for a value, under any format."""

    __slots__ = ()
    __repr__ = str.__str__


def formatted(value: Any, conversion: str, specification: str) -> str:
    if type(value) is _Shown:
        return str(value)
    if conversion == "%":
        return specification % (value,)
    return format(_CONVERSIONS[conversion](value) if conversion else value, specification)


def number(word: int, type: str) -> Any:
    """A float is held as its bits, and a `float16` as those of a `float32`."""
    if type in ("float", "float64"):
        value = struct.unpack("<d", struct.pack("<q", word))[0]
    elif type.startswith("float"):
        value = struct.unpack_from("<f", struct.pack("<q", word))[0]
    else:
        value = word % (1 << 64) if type.startswith("uint") else word
    if type in ("int", "uint", "float", "boolean"):
        return bool(value) if type == "boolean" else value
    import numpy as np

    return np.dtype(type).type(value)


def rebuilt(tree: Tree, words: Sequence[int]) -> Any:
    kind, *parts = tree
    if kind in ("constant", "shown"):
        return parts[0] if kind == "constant" else _Shown(parts[0])
    if kind == "number":
        return number(words[parts[0]], parts[1])
    if kind == "either":
        return rebuilt(parts[1] if words[parts[0]] else parts[2], words)
    if kind == "format":
        return formatted(rebuilt(parts[0], words), *parts[1:])
    items = tuple([rebuilt(part, words) for part in parts])
    return "".join(items) if kind == "join" else items
