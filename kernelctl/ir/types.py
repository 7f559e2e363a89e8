"""The types of IR values."""

from functools import cache
from typing import Literal, NamedTuple

Kind = Literal["bool", "int", "uint", "float", "pointer"]
_PREFIXES = {"int": "i", "uint": "u", "float": "f"}


class Type(NamedTuple):
    """A machine type. Weak Python numbers are resolved by the front end and never appear here.

    A vector of booleans is a lane mask, and its `bits` is the width of the lanes it governs.
    """

    kind: Kind
    bits: int
    lanes: int = 1

    def __str__(self) -> str:
        name = f"{_PREFIXES[self.kind]}{self.bits}" if self.kind in _PREFIXES else self.kind
        return name if self.lanes == 1 else f"{name}x{self.lanes}"

    @property
    def is_integer(self) -> bool:
        return self.kind == "int" or self.kind == "uint"

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_bool(self) -> bool:
        return self.kind == "bool"

    @property
    def size(self) -> int:
        """Bytes of one element."""
        return self.bits // 8

    @property
    def element(self) -> "Type":
        return BOOL if self.kind == "bool" else Type(self.kind, self.bits)

    @property
    def numpy_name(self) -> str:
        return "bool" if self.kind == "bool" else f"{self.kind}{self.bits}"

    def with_lanes(self, lanes: int) -> "Type":
        return self.element if lanes == 1 else Type(self.kind, self.bits, lanes)


BOOL = Type("bool", 8)
I8, I16, I32, I64 = (Type("int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type("uint", bits) for bits in (8, 16, 32, 64))
F32, F64 = Type("float", 32), Type("float", 64)
POINTER = Type("pointer", 64)

SCALAR_TYPES = (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64)
BY_NAME = {str(scalar): scalar for scalar in SCALAR_TYPES}
BY_NUMPY_NAME = {scalar.numpy_name: scalar for scalar in SCALAR_TYPES}


@cache
def limits(integer: Type) -> tuple[int, int]:
    """The least and greatest value of an integer or boolean type."""
    if integer.kind == "bool":
        return 0, 1
    if integer.kind == "uint":
        return 0, (1 << integer.bits) - 1
    return -(1 << integer.bits - 1), (1 << integer.bits - 1) - 1


def wrap(value: int, integer: Type) -> int:
    """`value` as a fixed-width integer holds it."""
    low, high = limits(integer)
    return (value - low) % (high - low + 1) + low
