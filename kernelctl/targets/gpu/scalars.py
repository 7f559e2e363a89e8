"""How a launch packs its scalars."""

from kernelctl.ir.types import struct_code

__all__ = ["struct_code"]
