"""`numba.extending` is not supported, apart from `register_jitable`.

A module that extends Numba still imports. A function that uses what it has added is refused.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.source.numba_objects import EXTENDING_HINT, JITABLE, OVERLOADED
from kernelctl.numba.dispatcher import Dispatcher, Unpickled


def register_jitable(function: Any = None, /, **options: Any) -> Any:
    """The function stays plain Python, and follows Numba's rules where Numba's code calls it."""
    if function is None:
        return lambda function: register_jitable(function, **options)
    setattr(function, JITABLE, options)
    return function


def is_jitted(function: Any) -> bool:
    return isinstance(function, Dispatcher | Unpickled)


def overload(func: Any = None, *_: Any, **__: Any) -> Callable[[Any], Any]:
    """A library's own function or method keeps the meaning that the language gives it."""
    if isinstance(func, FunctionType) and str(func.__module__).partition(".")[0] != "numpy":
        setattr(func, OVERLOADED, True)
    return lambda implementation: implementation


# These too only register something.
overload_method = overload_attribute = overload_classmethod = type_callable = overload
lower_builtin = lower_cast = lower_constant = lower_getattr = lower_setattr = overload
register_model = make_attribute_wrapper = box = unbox = reflect = overload


class Intrinsic:
    """One of the program's, or any other part of Numba's compiler."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        message = f"{self._name} (numba.extending) is not supported"
        raise CompileError(message, hint=EXTENDING_HINT)

    register = staticmethod(overload)  # as of `typeof_impl`


def intrinsic(*definition: Any, **_: Any) -> Any:
    return Intrinsic("intrinsic") if definition else intrinsic


class _Models:
    """The bases of a program's data models."""

    def __getattr__(self, name: str) -> type:
        if not name.endswith("Model"):
            raise AttributeError(name)
        return type(name, (), {})


models = _Models()


def __getattr__(name: str) -> Intrinsic:
    if name.startswith("__"):
        raise AttributeError(name)
    return Intrinsic(name)
