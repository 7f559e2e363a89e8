"""Numba's names, for code that was written for it: `from kernelctl import numba`.

A function with one of these decorators gets Numba's answers. Numba need not be installed.
"""

from importlib import import_module
from typing import Any

from kernelctl.language import prange
from kernelctl.language.numba_types import from_dtype, typeof
from kernelctl.library.numba import (
    get_num_threads,
    get_thread_id,
    literal_unroll,
    literally,
    pndindex,
)
from kernelctl.numba import config, core, experimental, extending, typed, types
from kernelctl.numba.core import errors
from kernelctl.numba.core.errors import *  # noqa: F403
from kernelctl.numba.decorators import jit, jit_module, njit, objmode
from kernelctl.numba.mapped import guvectorize, stencil, vectorize
from kernelctl.numba.threads import (
    get_parallel_chunksize,
    parallel_chunksize,
    set_num_threads,
    set_parallel_chunksize,
    threading_layer,
)
from kernelctl.numba.types import *  # noqa: F403

__version__ = "0.68.1"  # the release whose behaviour this follows, for code that tests it
__all__ = [
    "config",
    "core",
    "errors",
    "experimental",
    "extending",
    "typed",
    "types",
    "from_dtype",
    "typeof",
    "jit",
    "jit_module",
    "njit",
    "objmode",
    "prange",
    "pndindex",
    "get_num_threads",
    "get_thread_id",
    "set_num_threads",
    "threading_layer",
    "get_parallel_chunksize",
    "parallel_chunksize",
    "set_parallel_chunksize",
    "literal_unroll",
    "literally",
    "guvectorize",
    "stencil",
    "vectorize",
    *types.__all__,
    *errors.__all__,
]


def __getattr__(name: str) -> Any:
    if name in ("cuda", "np"):
        return import_module(f"kernelctl.numba.{name}")
    hint = ": a compiled kernel has a C function pointer" if name == "cfunc" else ""
    raise AttributeError(f"kernelctl.numba has no {name!r}{hint}")
