"""`numba.extending` is not supported, apart from `register_jitable`.

A module that defines overloads and intrinsics still imports. A function that calls one is refused.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.source.numba_objects import EXTENDING_HINT, JITABLE, OVERLOADED
from kernelctl.numba.dispatcher import Dispatcher


def register_jitable(function: Any = None, /, **options: Any) -> Any:
    """The function stays plain Python, and follows Numba's rules where Numba's code calls it."""
    if function is None:
        return lambda function: register_jitable(function, **options)
    setattr(function, JITABLE, options)
    return function


def is_jitted(function: Any) -> bool:
    return isinstance(function, Dispatcher)


def overload(func: Any, *_: Any, **__: Any) -> Callable[[Any], Any]:
    if not isinstance(func, FunctionType):  # which has nowhere to keep the refusal
        raise _refusal("overload")
    setattr(func, OVERLOADED, True)
    return lambda implementation: implementation


class Intrinsic:
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise _refusal("intrinsic")


def intrinsic(*definition: Any, **_: Any) -> Any:
    return Intrinsic() if definition else intrinsic


def _refusal(name: str) -> CompileError:
    return CompileError(f"numba.extending.{name} is not supported", hint=EXTENDING_HINT)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise _refusal(name)

    return refuse
