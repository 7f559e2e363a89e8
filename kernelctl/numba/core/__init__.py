"""The longer names of Numba's types, errors and settings."""

import sys

from kernelctl.numba import config, dispatcher, extending, types
from kernelctl.numba.core import errors

cgutils = extending  # whose functions are all refused, and serve only to write an intrinsic
registry = dispatcher

__all__ = ["cgutils", "config", "dispatcher", "errors", "extending", "registry", "types"]

sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})
