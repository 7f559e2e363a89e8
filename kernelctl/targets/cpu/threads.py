"""How many threads a kernel may use."""

import os

from kernelctl.errors import ArgumentError
from kernelctl.targets.cpu.native.layouts import MAX_THREADS

_EXPECTED = f"a whole number from 1 to {MAX_THREADS}"


def set_thread_count(count: int | None) -> int | None:
    """Set the count for the whole process, the caller included, and give the one set before.

    None goes back to KERNELCTL_THREADS, or else to the CPUs that affinity and cgroups now allow.
    """
    from kernelctl.targets.cpu import process

    is_whole = hasattr(count, "__index__") and not isinstance(count, bool)
    if count is not None and not (is_whole and 1 <= count <= MAX_THREADS):
        raise ArgumentError(f"the thread count must be {_EXPECTED}, not {count!r}")
    return process.choose_threads(int(count or 0)) or None


def thread_count() -> int:
    """The most threads that a call would use now, the caller included."""
    from kernelctl.targets.cpu import process

    check_environment()
    return int(process.native_runtime().worker_count())


def check_environment() -> None:
    """The runtime reads the variable itself, but has no way to complain."""
    text = os.environ.get("KERNELCTL_THREADS", "").strip()
    is_number = text.isascii() and text.isdecimal() and len(text) < 20
    if text and not (is_number and 1 <= int(text) <= MAX_THREADS):
        raise ArgumentError(f"KERNELCTL_THREADS must be {_EXPECTED}, not {text!r}")
