"""`List` and `Dict`. A kernel takes and returns them, and makes its own by the same calls."""

from kernelctl.language.numba_values import Dict, List

__all__ = ["Dict", "List"]
