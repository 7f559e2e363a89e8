"""`try` and `raise` in the reference, which catches only what Python itself raises."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kernelctl.errors import KernelError, exception_name, exception_named, shown_exception
from kernelctl.frontend.source.symbols import exception_class
from kernelctl.reference.conversions import Fault, Limit

_HANDLED: ContextVar[tuple[type, ...]] = ContextVar("handled", default=())
_PYTHON_ERRORS = (ArithmeticError, LookupError, NameError, ValueError, StopIteration, TypeError)


def _classes(symbol: Any) -> tuple[type, ...]:
    if isinstance(symbol, tuple):
        return tuple(x for item in symbol for x in _classes(item))
    return (exception_class(symbol) or BaseException,)  # None stands for a bare `except`


@contextmanager
def handling(*symbols: Any) -> Iterator[None]:
    token = _HANDLED.set((*_HANDLED.get(), *_classes(symbols)))
    try:
        yield
    finally:
        _HANDLED.reset(token)


def is_handled(error: BaseException) -> bool:
    """Whether an `except` waits for it. If none does, a float is NaN or infinite instead."""
    return isinstance(error, _HANDLED.get())


def as_python(error: BaseException | None) -> BaseException | None:
    """The exception that a handler sees, or None for one that ends the kernel."""
    if isinstance(error, Fault) and not isinstance(error, Limit):
        return error.original or exception_named(error.args[0])(error.args[1])
    is_pythons = isinstance(error, _PYTHON_ERRORS) and not isinstance(error, KernelError)
    return error if is_pythons else None


def matches(error: BaseException, symbol: Any) -> bool:
    return isinstance(as_python(error), _classes(symbol))


def runs_finally() -> bool:
    return (error := sys.exception()) is None or as_python(error) is not None


def throw(symbol: Any, cause: Any = None, heading: str | None = None) -> None:
    kind = exception_class(symbol)
    original = kind() if kind else symbol
    fault = Fault(exception_name(type(original)), shown_exception(original, heading))
    fault.original = original
    raise fault


def fail(source: str, *message: Any) -> None:
    """An `assert` fails."""
    throw(AssertionError(*message), None, "assertion failed" + f": {source}" * (not message))
