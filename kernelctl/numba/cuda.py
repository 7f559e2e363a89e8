"""`numba.cuda` as on a machine without a device, so that code which tests for one uses the CPU."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, NoReturn

from kernelctl.errors import CompileError


def is_available() -> bool:
    return False


def _refuse(*_: Any, **__: Any) -> NoReturn:
    hint = "write the loop with prange, and choose a GPU with KERNELCTL_TARGET"
    raise CompileError("numba.cuda is not supported", hint=hint)


class _DeviceFunction:
    __call__ = __getitem__ = forall = _refuse


def jit(func_or_sig: Any = None, *_: Any, **__: Any) -> Any:
    """A module that defines such a function still imports. Launching it is refused."""
    is_function = hasattr(func_or_sig, "__code__")
    return update_wrapper(_DeviceFunction(), func_or_sig) if is_function else jit


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("_"):
        raise AttributeError(name)
    return _refuse
