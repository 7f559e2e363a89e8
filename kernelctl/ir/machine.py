"""What the passes need to know about the processor that they compile for."""

from typing import NamedTuple

CACHE_LINE = 64  # bytes


class Machine(NamedTuple):
    """The defaults describe the x86-64 baseline."""

    vector_bits: int = 128
    vector_registers: int = 16
    fma: bool = False
    rounding: bool = False  # floor, ceil, trunc and rint are instructions
    masked_bits: int | None = None  # the narrowest element with masked loads and stores
    mask_registers: bool = False  # masks are single bits, as on AVX-512
    estimate_bits: int = 11  # precision of the reciprocal square root estimate
    architecture: str = "x86_64"
    update_rows: int = 4  # copies of a small table that keep repeated updates from queueing

    def can_mask(self, bits: int) -> bool:
        """Whether one instruction loads or stores some of a vector's elements of this width."""
        return self.masked_bits is not None and bits >= self.masked_bits
