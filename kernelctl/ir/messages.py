"""The values of a `raise` or a `print`, as a tree that the host rebuilds from 64-bit words.

Python itself then formats them, so the text is Python's. A tree is one of:

    ("constant", value)
    ("number", slot, type)           a NumPy type's name, or "int", "uint", "float" or "boolean"
    ("complex", type, real, imag)    a NumPy type's name or "complex", and its parts
    ("either", slot, first, second)  the first if that slot is not zero
    ("tuple", *items)
    ("join", *strings)
    ("format", value, conversion, specification)   as in an f-string; "%" for a %-specification
    ("shown", text)                  what the fault has no room for
    ("character", slot)
    ("packed", type, *slots)         the start of a "str" or "bytes", a byte for each character
    ("gathered", type, *slots)       a "str", "bytes" or array of that shape, from earlier prints
    ("exception", slot, slots, *options)   the option at that position, over the words in `slots`
    ("raised", name, values, keywords)     an exception of that class
    ("described", template)          one of the language's own faults
"""

import struct
from collections.abc import Sequence
from itertools import product
from typing import Any

from kernelctl.errors import exception_named

Tree = tuple[Any, ...]

GATHER = "gather"  # in place of a Print's tree: keep this element for a later one
EDGE_ITEMS, MOST_SHOWN = 3, 1000  # how NumPy abridges an array by default
CUT = 0xFF  # the last byte of a packed string that goes on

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
    """A float is held as its bits, and one of 16 bits as those of a `float32`."""
    if type in ("float", "float64"):
        value = struct.unpack("<d", struct.pack("<q", word))[0]
    elif "float" in type:
        value = struct.unpack_from("<f", struct.pack("<q", word))[0]
    else:
        value = word % (1 << 64) if type.startswith("uint") else word
    if type in ("int", "uint", "float", "boolean"):
        return bool(value) if type == "boolean" else value
    from kernelctl.ir.dtypes import type_to_show

    return type_to_show(type)(value)


def _complex(type: str, real: float, imag: float) -> Any:
    import numpy as np

    return complex(real, imag) if type == "complex" else np.dtype(type).type(complex(real, imag))


def _unpacked(type: str, words: Sequence[int]) -> Any:
    data = struct.pack(f"<{len(words)}q", *words).rstrip(b"\0").replace(bytes([CUT]), b"...")
    return data if type == "bytes" else data.decode("latin-1")


class _Abridged:
    """An array of which only the edges are known, whatever NumPy's print options are now."""

    def __init__(self, array: Any) -> None:
        import numpy as np

        with np.printoptions(threshold=MOST_SHOWN, edgeitems=EDGE_ITEMS):
            self.texts = str(array), repr(array)

    def __str__(self) -> str:
        return self.texts[0]

    def __repr__(self) -> str:
        return self.texts[1]


def _gathered(type: str, shape: Sequence[int], elements: Any) -> Any:
    if type in ("str", "bytes"):
        codes = [elements.popleft() for _ in range(shape[0])]
        return bytes(codes) if type == "bytes" else "".join(map(chr, codes))
    import numpy as np

    from kernelctl.ir.dtypes import type_to_show

    array = np.zeros(shape, type_to_show(type))
    is_long = array.size > MOST_SHOWN
    axes = (
        [*range(EDGE_ITEMS), *range(-EDGE_ITEMS, 0)] if is_long and x > 2 * EDGE_ITEMS else range(x)
        for x in shape
    )
    parts = (array.real, array.imag) if array.dtype.kind == "c" else (array,)
    for index, part in product(product(*axes), parts):
        part[index] = number(elements.popleft(), part.dtype.name if parts[1:] else type)
    return _Abridged(array) if is_long else array


def rebuilt(tree: Tree, words: Any, elements: Any = None) -> Any:
    """`elements` is the queue of those that have been gathered."""
    match tree:
        case "constant", value:
            return value
        case "shown", text:
            return _Shown(text)
        case "number", slot, type:
            return number(words[slot], type)
        case "complex", type, *parts:
            return _complex(type, *(rebuilt(part, words) for part in parts))
        case "character", slot:
            return chr(words[slot])
        case "packed", type, *slots:
            return _unpacked(type, [words[slot] for slot in slots])
        case "gathered", type, *slots:
            return _gathered(type, [words[slot] for slot in slots], elements)
        case "either", slot, first, second:
            return rebuilt(first if words[slot] else second, words)
        case "exception", slot, slots, *options:
            own = [0 if x is None else words[x] for x in slots]
            return rebuilt(options[0 if slot is None else words[slot]], own)
        case "raised", name, values, keywords:
            return exception_named(name)(*rebuilt(values, words), **dict(rebuilt(keywords, words)))
        case "described", template:
            return _Shown(template.format(*words))
        case "format", value, conversion, specification:
            return formatted(rebuilt(value, words, elements), conversion, specification)
    items = tuple([rebuilt(part, words, elements) for part in tree[1:]])
    return "".join(items) if tree[0] == "join" else items
