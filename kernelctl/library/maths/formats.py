"""The compile-time facts that let one function serve f32 and f64 on every machine."""

from typing import Any, NamedTuple

from kernelctl.ir.machine import Machine
from kernelctl.ir.types import Type
from kernelctl.language import f32, f64, u32, u64


class Format(NamedTuple):
    real: Any  # the float type
    word: Any  # the unsigned integer of its width; AVX2 has no signed 64-bit shift
    row: int  # its place in the pairs of coefficients.py
    wide: bool
    fraction_bits: int
    bias: int
    sign_bit: int
    exponent_mask: int
    smallest_normal: float
    # Adding this rounds to a whole number, and leaves that number in the sum's lowest bits.
    shifter: float
    fused: bool = False  # muladd rounds once
    fast: bool = False  # the 8 ULP forms, which exist only for f32 with FMA


SINGLE = Format(f32, u32, 0, False, 23, 127, 1 << 31, 0xFF << 23, 2.0**-126, 1.5 * 2**23)
DOUBLE = Format(f64, u64, 1, True, 52, 1023, 1 << 63, 0x7FF << 52, 2.0**-1022, 1.5 * 2**52)
FUSED_DOUBLE = DOUBLE._replace(fused=True)


def format_for(type: Type, machine: Machine, fast_math: bool) -> Format:
    form = DOUBLE if type.bits == 64 else SINGLE
    return form._replace(fused=machine.fma, fast=fast_math and machine.fma and not form.wide)
