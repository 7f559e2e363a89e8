"""The longer names of Numba's types, errors and settings."""

import sys

from kernelctl.numba import config, dispatcher, extending, types
from kernelctl.numba.core import errors

cgutils = imputils = typing = extending  # these serve only to write an extension
registry = dispatcher

__all__ = [
    "cgutils",
    "config",
    "dispatcher",
    "errors",
    "extending",
    "imputils",
    "registry",
    "types",
    "typing",
]

sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})
sys.modules.update({f"{__name__}.typing.{name}": extending for name in ("templates", "typeof")})
