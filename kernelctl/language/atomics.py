"""Atomic operations on one element of an array. Each gives the value that the element had.

These are the plain Python functions, so that a kernel's function also runs undecorated. The value
is converted as a store converts it, and integers then wrap.
"""

import operator
import threading
from collections.abc import Callable
from typing import Any

_LOCK = threading.Lock()


def _atomically(combine: Callable[..., Any], array: Any, index: Any, *values: Any) -> Any:
    import numpy as np

    operands = np.empty(len(values), array.dtype)
    for k, value in enumerate(values):
        operands[k] = value
    with _LOCK, np.errstate(all="ignore"):
        old = array[index]
        array[index] = combine(old, *operands)
    return old


def atomic_add(array: Any, index: Any, value: Any) -> Any:
    return _atomically(operator.add, array, index, value)


def atomic_sub(array: Any, index: Any, value: Any) -> Any:
    return _atomically(operator.sub, array, index, value)


def atomic_min(array: Any, index: Any, value: Any) -> Any:
    """As Python's `min(element, value)`, so a NaN is never stored."""
    return _atomically(min, array, index, value)


def atomic_max(array: Any, index: Any, value: Any) -> Any:
    """As Python's `max(element, value)`, so a NaN is never stored."""
    return _atomically(max, array, index, value)


def atomic_and(array: Any, index: Any, value: Any) -> Any:
    return _atomically(operator.and_, array, index, value)


def atomic_or(array: Any, index: Any, value: Any) -> Any:
    return _atomically(operator.or_, array, index, value)


def atomic_xor(array: Any, index: Any, value: Any) -> Any:
    return _atomically(operator.xor, array, index, value)


def atomic_exchange(array: Any, index: Any, value: Any) -> Any:
    return _atomically(lambda _, new: new, array, index, value)


def atomic_cas(array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Compare and swap: stores `value` if the element `== expected`."""
    return _atomically(lambda old, x, new: new if old == x else old, array, index, expected, value)
