"""Time limits on running kernels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from kernelctl.errors import ArgumentError

_LONGEST_SECONDS = 1e9  # its nanoseconds still fit a word


class Deadline(int):
    """A reading of `time.monotonic_ns`, which the native runtime takes as a plain integer."""

    seconds: float  # the limit that it came from


DEADLINE: ContextVar[Deadline] = ContextVar("deadline")


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """A kernel that this thread is running `seconds` from now stops with a KernelFault.

    None sets no limit, and an inner limit never extends an outer one.
    """
    if seconds is None:
        yield
        return
    if not seconds > 0:
        raise ArgumentError(f"a time limit must be more than 0 seconds, not {seconds!r}")
    deadline = Deadline(time.monotonic_ns() + int(min(seconds, _LONGEST_SECONDS) * 1e9))
    deadline.seconds = seconds
    token = DEADLINE.set(min(deadline, DEADLINE.get(deadline)))
    try:
        yield
    finally:
        DEADLINE.reset(token)
