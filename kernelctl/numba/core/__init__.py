"""The longer names of Numba's types, errors and settings."""

import sys

from kernelctl.numba import config, types
from kernelctl.numba.core import errors

__all__ = ["config", "errors", "types"]

sys.modules.update({f"{__name__}.config": config, f"{__name__}.types": types})
