"""NumPy's `Generator` and `RandomState`, each of which enters as the address of its `bitgen_t`."""

import ctypes
import math
import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from kernelctl.boundary.kinds import Kind, Parts
from kernelctl.errors import TargetUnavailable
from kernelctl.ir.signature import Structure

# From a RandomState's own `bitgen_t` to an int, which says whether the double after it is a normal
# number that is left over.
SPARE_OFFSET = 48
_ENGINES = {"Generator": "modern", "RandomState": "legacy"}


def changed_layout(subject: str) -> TargetUnavailable:
    message = f"this version of {subject} keeps its state in a way that kernelctl does not know"
    return TargetUnavailable(message, hint="pass the kernel a np.random.Generator")


def engine_of(cls: type) -> str | None:
    """As library/random names them. A subclass may draw in other ways, and has none."""
    module = sys.modules.get("numpy.random")
    return _ENGINES.get(cls.__name__) if getattr(module, cls.__name__, None) is cls else None


def address_of_modern(generator: Any) -> int:
    return int(generator.bit_generator.ctypes.bit_generator.value)


@cache
def _legacy_offset(cls: Any) -> int:
    sample = cls(0)
    sample.set_state((*sample.get_state()[:3], 1, math.pi))
    memory = ctypes.string_at(id(sample), cls.__basicsize__)
    offset = memory.find(ctypes.string_at(sample._bit_generator.ctypes.bit_generator.value, 40))
    is_inside = 0 < offset <= len(memory) - SPARE_OFFSET - 16
    if not is_inside or struct.unpack_from("id", memory, offset + SPARE_OFFSET) != (1, math.pi):
        raise changed_layout("RandomState")
    return offset


def address_of_legacy(state: Any) -> int:
    return id(state) + _legacy_offset(type(state))  # type: ignore[arg-type]


ADDRESS_OF: dict[str, Callable[[Any], int]] = {
    "modern": address_of_modern,
    "legacy": address_of_legacy,
}


def lock_of(value: Any) -> Any:
    """The one that NumPy holds while it draws. None for anything but a generator."""
    return value._bit_generator.lock if engine_of(type(value)) else None


def is_column_of_generators(structure: Structure) -> bool:
    return structure.kind == "column" and structure.static[:2] == ("records", "generator")


class Generators(Kind):
    """`static` is the engine."""

    def claims(self, cls: type) -> bool:
        return engine_of(cls) is not None

    def take_apart(self, path: str, value: Any) -> Parts:
        engine = engine_of(type(value))
        address_of = ADDRESS_OF[engine or ""]
        return Parts({0: address_of(value)}, engine, routes=((address_of,),))
