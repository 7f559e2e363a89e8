"""Numba's own functions, as plain ones that a kernel compiles. The host calls some of them too."""

from typing import Any

import kernelctl
from kernelctl.language.dialects import Dialect, with_dialect


class _Threads:
    """A kernel reads `count` as it does any global's attribute, so each call sees today's."""

    @property
    def count(self) -> int:
        return kernelctl.thread_count()


_THREADS = _Threads()


def get_num_threads() -> int:
    return _THREADS.count


def get_thread_id() -> int:
    """Always 0. Iterations that then share scratch memory conflict, and so run in order."""
    return 0


def literal_unroll(container: Any) -> Any:
    """A loop over a tuple already takes items of different types."""
    return container


def literally(obj: Any) -> Any:
    return obj


def pndindex(*shape: Any) -> Any:
    """Its loop runs in order."""
    import numpy

    return numpy.ndindex(*shape)


def _add_up(items: Any, start: Any = 0) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


builtin_sum = with_dialect(_add_up, Dialect("numba"))  # type: ignore[arg-type]
