"""`List` and `Dict`. A kernel takes and returns them, and makes its own by the same calls."""

from kernelctl.boundary.numba_values import Dict, List

__all__ = ["Dict", "List"]
