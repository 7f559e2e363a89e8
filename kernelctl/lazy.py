"""A property that is computed once.

In Python 3.11, `functools.cached_property` takes one lock for all instances. A forked child can
inherit it held, and threads can take it and the compiler's lock in opposite orders.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class lazy_property(Generic[Result]):
    """Threads that race may each compute it, and all then get the first result."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
