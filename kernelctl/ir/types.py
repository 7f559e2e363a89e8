"""The types of IR values, and the table of scalar formats.

Whatever depends on a scalar type reads it from the type's record in FORMATS: its range and
precision, its promotion, its names in NumPy and C, and how it is computed.
"""

import math
import struct
from functools import cache
from typing import Any, Literal, NamedTuple

from kernelctl.errors import InternalError

Kind = Literal["bool", "int", "uint", "float", "bfloat", "complex", "pointer"]
_PREFIXES = {"int": "i", "uint": "u", "float": "f", "bfloat": "bf", "complex": "c"}


class Type(NamedTuple):
    """A scalar, vector or pointer type. Python's own numbers are the front end's concern.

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
        return self.kind == "float" or self.kind == "bfloat"

    @property
    def category(self) -> str:
        """Its kind, where all floats are alike."""
        return "float" if self.kind == "bfloat" else self.kind

    @property
    def is_complex(self) -> bool:
        """Only the front end and a kernel's interface have these types."""
        return self.kind == "complex"

    @property
    def is_inexact(self) -> bool:
        return self.is_float or self.is_complex

    @property
    def part(self) -> "Type":
        """The type of its real part."""
        return Type("float", self.bits // 2) if self.is_complex else self

    @property
    def is_bool(self) -> bool:
        return self.kind == "bool"

    @property
    def size(self) -> int:
        """Bytes of one element."""
        return self.bits // 8

    @property
    def element(self) -> "Type":
        return BOOL if self.kind == "bool" else self if self.lanes == 1 else Type(*self[:2])

    @property
    def numpy_name(self) -> str:
        return "bool" if self.kind == "bool" else f"{self.kind}{self.bits}"

    @property
    def dtype(self) -> Any:
        """NumPy's, or a stand-in of the same name and size where ml_dtypes is missing."""
        from kernelctl.ir.dtypes import dtype_named

        return dtype_named(self.numpy_name)

    @property
    def format(self) -> "Format":
        if found := FORMATS.get(self) or FORMATS.get(self.element):
            return found
        raise InternalError(f"{self.element} is not in the table of scalar formats")

    @property
    def is_storage_only(self) -> bool:
        """Whether values are only moved and converted in this type, and computed in another."""
        return self.is_float and self.format.computed_in is not None

    @property
    def computed_in(self) -> "Type":
        """The type in which arithmetic on this one is done: itself, unless it is storage-only."""
        wider = self.format.computed_in if self.is_float else None
        return wider.with_lanes(self.lanes) if wider else self

    @property
    def held_as(self) -> "Type":
        """The type that a back end sees: for a storage-only one, an integer with its bits."""
        return Type("uint", self.bits, self.lanes) if self.is_storage_only else self

    def with_lanes(self, lanes: int) -> "Type":
        return self.element if lanes == 1 else Type(self.kind, self.bits, lanes)


class Format(NamedTuple):
    """One scalar type of the language. A float has IEEE 754's layout, infinities and NaN."""

    type: Type
    code: str  # in Python's `struct`, if that has it; a float's is also its character in NumPy
    c_type: str  # in an exported header
    mangled: str  # in the Itanium C++ ABI
    demangled: str
    numpy_aliases: str  # NumPy's other names for it, between spaces
    fraction_bits: int = 0
    rtol: float = 0.0  # the default relative tolerance of `--check`
    # Makes a float storage-only: each operation widens to this type, and rounds its result back.
    computed_in: Type | None = None

    @property
    def bias(self) -> int:
        """Of a float's exponent. It is also the largest exponent."""
        return (1 << self.type.bits - self.fraction_bits - 2) - 1

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def largest(self) -> float:
        return (2 - self.epsilon) * 2.0**self.bias

    @property
    def overflow(self) -> float:
        """The least f64 that rounds to infinity."""
        return (2 - self.epsilon / 2) * 2.0**self.bias


BOOL = Type("bool", 8)
I8, I16, I32, I64 = (Type("int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type("uint", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type("float", bits) for bits in (16, 32, 64))
BF16 = Type("bfloat", 16)  # the upper half of an f32
C64, C128 = (Type("complex", bits) for bits in (64, 128))
POINTER = Type("pointer", 64)

# Within a kind, the narrowest comes first.
_TABLE = (
    Format(BOOL, "?", "bool", "b", "bool", "bool_"),
    Format(I8, "b", "int8_t", "a", "signed char", "byte"),
    Format(I16, "h", "int16_t", "s", "short", "short"),
    Format(I32, "i", "int32_t", "i", "int", "intc"),
    Format(I64, "q", "int64_t", "l", "long", "int_ intp long longlong"),
    Format(U8, "B", "uint8_t", "h", "unsigned char", "ubyte"),
    Format(U16, "H", "uint16_t", "t", "unsigned short", "ushort"),
    Format(U32, "I", "uint32_t", "j", "unsigned int", "uintc"),
    Format(U64, "Q", "uint64_t", "m", "unsigned long", "uint uintp ulong ulonglong"),
    Format(F16, "e", "uint16_t", "Dh", "half", "half", 10, 5e-3, computed_in=F32),
    Format(BF16, "E", "uint16_t", "DF16b", "std::bfloat16_t", "", 7, 4e-2, computed_in=F32),
    Format(F32, "f", "float", "f", "float", "single", 23, 1e-4),
    Format(F64, "d", "double", "d", "double", "double", 52, 1e-10),
    Format(C64, "F", "float", "f", "float", "csingle", 23, 1e-4),  # C sees its parts
    Format(C128, "D", "double", "d", "double", "cdouble", 52, 1e-10),
)
FORMATS = {format.type: format for format in _TABLE}
ELEMENT_TYPES = tuple(FORMATS)
SCALAR_TYPES = tuple(scalar for scalar in FORMATS if not scalar.is_complex)  # those of the IR
FLOAT_TYPES = tuple(scalar for scalar in SCALAR_TYPES if scalar.is_float)
NUMPY_TYPES = tuple(scalar for scalar in ELEMENT_TYPES if scalar != BF16)  # NumPy's own
BY_NAME = {str(scalar): scalar for scalar in ELEMENT_TYPES}
BY_NUMPY_NAME = {scalar.numpy_name: scalar for scalar in ELEMENT_TYPES}
BY_PYTHON_TYPE: dict[type, Type] = {bool: BOOL, int: I64, float: F64, complex: C128}
_KINDS = ("bool", "uint", "int", "float", "complex")


def casts_as_same_kind(source: Type, to: Type) -> bool:
    """NumPy's rule "same_kind", which also governs an operator that works in place."""
    return _KINDS.index(source.category) <= _KINDS.index(to.category)


def struct_code(type: Type) -> str:
    return "Q" if type == POINTER else type.format.code


def packed(value: Any, type: Type) -> bytes:
    """A number that `type` holds, as it lies in memory."""
    if type.is_complex:
        return packed(value.real, type.part) + packed(value.imag, type.part)
    if type.kind == "bfloat":
        return packed(value, F32)[2:]
    return struct.pack(f"<{struct_code(type)}", value)


def unpacked(data: bytes, type: Type) -> Any:
    if type.kind == "bfloat":
        return unpacked(b"\0\0" + data, F32)
    return struct.unpack(f"<{struct_code(type)}", data)[0]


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


def saturate(value: float, integer: Type) -> int:
    """A float cast to an integer type: toward zero, clamped, and 0 for NaN."""
    low, high = limits(integer)
    return 0 if math.isnan(value) else int(max(low, min(high, value)))


def fitted(value: Any, type: Type) -> Any:
    """A Python number, wrapped or rounded to `type`."""
    if type.kind == "bool":
        return bool(value)
    if type.is_complex:
        return complex(fitted(value.real, type.part), fitted(value.imag, type.part))
    if not type.is_float:
        return wrap(int(value), type)
    if type.bits == 64:
        return float(value)
    value, format = float(value), type.format
    if not abs(value) < format.overflow:
        return value * math.inf
    last_place = max(math.frexp(value)[1] - 1, 1 - format.bias) - format.fraction_bits
    return math.copysign(math.ldexp(round(math.ldexp(value, -last_place)), last_place), value)


def bit_pattern(value: float, type: Type) -> int:
    """The bits of a value that `type` holds, as an unsigned integer."""
    return int.from_bytes(packed(value, type), "little")
