"""What a kernel's author writes with: types, dimensions, `prange` and `Const`."""

from kernelctl.language.dimensions import dims
from kernelctl.language.scalars import (
    Const,
    b8,
    bf16,
    c64,
    c128,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)

__all__ = [
    "Const",
    "b8",
    "bf16",
    "c64",
    "c128",
    "dims",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "prange",
    "u8",
    "u16",
    "u32",
    "u64",
]


def prange(*bounds: int) -> range:
    """Like `range`, and says that the iterations may run in any order."""
    return range(*bounds)
