"""Numba's frozen globals: the data that a function reads stays as it was when it was compiled.

Snapshots read and guard the frozen copy, in place of the global. Functions and modules stay live.
"""

import sys
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

_FROZEN = "__kernelctl_frozen__"
_MOST_COPIED_BYTES = 10**6  # Numba refers to a larger array in place


def start_freezing(function: FunctionType, at_once: bool) -> None:
    """Each name is frozen when it is first compiled, or `at_once`."""
    setattr(function, _FROZEN, {})
    code = function.__code__
    for name in (*_global_names(code), *code.co_freevars) if at_once else ():
        frozen_scope(function, name)


def _global_names(code: CodeType) -> list[str]:
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    return [*code.co_names, *(name for x in inner for name in _global_names(x))]


def frozen_scope(function: FunctionType, name: str) -> dict[str, Any] | None:
    """The dict that holds the name's value, if it is frozen."""
    scope = vars(function).get(_FROZEN)
    if scope is not None and name not in scope:
        _capture(function, scope, name)
    return scope if scope and name in scope else None


def refreeze(function: FunctionType) -> None:
    """Take today's values, as Numba does for each new signature."""
    scope = vars(function)[_FROZEN]
    for name in list(scope):
        _capture(function, scope, name)


def _capture(function: FunctionType, scope: dict[str, Any], name: str) -> None:
    free, numpy = function.__code__.co_freevars, sys.modules.get("numpy")
    value: Any = None
    if name not in free:
        value = function.__globals__.get(name)
    else:
        with suppress(ValueError):  # not assigned yet
            value = (function.__closure__ or ())[free.index(name)].cell_contents
    if numpy and type(value) is numpy.ndarray and value.nbytes <= _MOST_COPIED_BYTES:
        if not _is_same_array(scope.get(name), value):
            scope[name] = value.copy(order="K")
    elif isinstance(value, int | float | complex | str | tuple) or hasattr(type(value), "dtype"):
        scope[name] = value
    else:
        scope.pop(name, None)


def _is_same_array(old: Any, new: Any) -> bool:
    is_alike = type(old) is type(new) and (old.dtype, old.shape) == (new.dtype, new.shape)
    return is_alike and old.tobytes() == new.tobytes()
