"""`jit` and `njit`, and the reading of their options."""

import sys
from types import FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.source.numba_objects import dialect_from
from kernelctl.frontend.source.numba_signatures import as_signature
from kernelctl.language.dialects import OBJECT_MODE_HINT
from kernelctl.numba import config
from kernelctl.numba.dispatcher import Dispatcher

# These change nothing: code is always cached and checked, and releases the GIL.
_IGNORED = "nopython cache nogil boundscheck inline forceinline looplift no_rewrites _nrt "
_IGNORED += "no_cpython_wrapper no_cfunc_wrapper _dbg_extend_lifetimes _dbg_optnone"
_OPTIONS = frozenset(
    [*_IGNORED.split(), "parallel", "fastmath", "error_model", "debug", "forceobj"]
)


def settings_from(options: dict[str, Any]) -> dict[str, Any]:
    """The kernel's settings. Unknown options are an error, as in Numba."""
    if unknown := options.keys() - _OPTIONS:
        raise KeyError(f"Unrecognized options: {unknown}. Known options are {sorted(_OPTIONS)}")
    if options.get("error_model", "python") not in ("python", "numpy"):
        raise ValueError(f"error_model must be 'python' or 'numpy', not {options['error_model']!r}")
    flags = options.get("fastmath", False)
    if isinstance(flags, dict | set | frozenset):  # only these two allow what fast_math does
        flags = any(
            x in flags and (type(flags) is not dict or flags[x]) for x in ("fast", "reassoc")
        )
    return {"fast_math": bool(flags), "debug": bool(options.get("debug"))}


def jit(signature_or_function: Any = None, locals: Any = None, **options: Any) -> Any:
    """Compile a function by Numba's rules, at its first call."""
    given = signature_or_function
    is_function = callable(given) and not hasattr(given, "return_type")
    listed = [] if given is None or is_function else given if isinstance(given, list) else [given]
    dialect = dialect_from(options, list(map(as_signature, listed)), locals)
    settings = settings_from(options)

    def decorate(function: Any) -> Any:
        if isinstance(function, Dispatcher):
            raise TypeError(f"{function.__name__} is already jitted; decorate its py_func")
        if not isinstance(function, FunctionType):
            raise TypeError(f"jit takes a function, not {type(function).__name__}")
        return function if config.DISABLE_JIT else Dispatcher(function, dialect, options, settings)

    return decorate(given) if is_function else decorate


def njit(*args: Any, **options: Any) -> Any:
    return jit(*args, **options | {"nopython": True})


def jit_module(**options: Any) -> None:
    """Decorate each function that the calling module has defined so far."""
    names = sys._getframe(1).f_globals
    for name, value in list(names.items()):
        if isinstance(value, FunctionType) and value.__globals__ is names:
            names[name] = jit(value, **options)


def objmode(*args: Any, **types: Any) -> Any:
    raise CompileError("object mode (numba.objmode) is not supported", hint=OBJECT_MODE_HINT)
