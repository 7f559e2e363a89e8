"""The CPU's event counters, read through Linux's perf_event_open."""

import ctypes
import errno
import os
import platform
import struct
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from kernelctl.bench.timing import Sampler

# Each is a `type` and a `config` of linux/perf_event.h.
HARDWARE_EVENTS = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cache_misses": (0, 3),
    "branch_misses": (0, 5),
}
_SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241}
# The first version of perf_event_attr: type, size, config, 16 bytes, read_format, flags, 16 bytes.
_ATTRIBUTES = struct.Struct("=IIQ16xQQ16x")
_WITH_TIMES = 0b11  # a read gives the count, the time enabled and the time running
_USER_CODE_ONLY = 1 << 5 | 1 << 6  # exclude_kernel and exclude_hv, which need no privilege
_CLOSE_ON_EXEC = 8
_SAMPLES = 10


class CountersUnavailable(Exception):
    """The message says why."""


def count_events(
    sampler: Sampler, events: Mapping[str, tuple[int, int]] = HARDWARE_EVENTS
) -> dict[str, float]:
    """Events a call, over all the process's threads. Those that the CPU lacks are left out."""
    with ExitStack() as stack:
        descriptors = _open_all(events, stack)
        repeats = 1 if sampler.restore else sampler.repeats
        totals = dict.fromkeys(descriptors, 0.0)
        for _ in range(_SAMPLES):
            if sampler.restore:
                sampler.restore()
            full = _counted(descriptors, partial(sampler.run, repeats))
            empty = _counted(descriptors, partial(sampler.run, 0), this_thread_only=True)
            for name in totals:
                totals[name] += full[name] - empty[name]
        running = {name for name, own in descriptors.items() if _read(own[0])[2]}
    if not running:
        raise CountersUnavailable("the counters never ran; another program may be using them")
    return {
        name: max(0.0, total) / (_SAMPLES * repeats)
        for name, total in totals.items()
        if name in running
    }


def _counted(
    descriptors: Mapping[str, list[int]], work: Callable[[], Any], this_thread_only: bool = False
) -> dict[str, float]:
    chosen = {name: own[:1] if this_thread_only else own for name, own in descriptors.items()}
    before = {descriptor: _read(descriptor) for own in chosen.values() for descriptor in own}
    work()
    after = {descriptor: _read(descriptor) for descriptor in before}

    def increase(descriptor: int) -> float:
        pairs = zip(after[descriptor], before[descriptor], strict=True)
        count, enabled, running = (end - start for end, start in pairs)
        # When events outnumber the CPU's counters they take turns, and each is scaled up.
        return count * enabled / running if running else 0.0

    return {name: sum(map(increase, own)) for name, own in chosen.items()}


def _read(descriptor: int) -> tuple[int, ...]:
    return struct.unpack("=3Q", os.read(descriptor, 24))


def _open_all(events: Mapping[str, tuple[int, int]], stack: ExitStack) -> dict[str, list[int]]:
    """For each event a descriptor a thread, with this thread's first."""
    if platform.machine() not in _SYSTEM_CALLS:
        raise CountersUnavailable("they are read only on x86-64 and AArch64")
    others = {int(name) for name in os.listdir("/proc/self/task")} - {threading.get_native_id()}
    descriptors: dict[str, list[int]] = {}
    refusal = OSError()
    for name, event in events.items():
        try:
            own = [_open(event, 0, stack)]
            for thread in sorted(others):
                with suppress(ProcessLookupError):
                    own.append(_open(event, thread, stack))
            descriptors[name] = own
        except OSError as error:
            refusal = error
    if not descriptors:
        raise CountersUnavailable(_explain(refusal))
    return descriptors


def _open(event: tuple[int, int], thread: int, stack: ExitStack) -> int:
    kind, config = event
    packed = _ATTRIBUTES.pack(kind, _ATTRIBUTES.size, config, _WITH_TIMES, _USER_CODE_ONLY)
    any_cpu = no_group = -1
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(
        ctypes.c_long(_SYSTEM_CALLS[platform.machine()]),
        ctypes.create_string_buffer(packed),
        *map(ctypes.c_long, (thread, any_cpu, no_group, _CLOSE_ON_EXEC)),
    )
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    stack.callback(os.close, descriptor)
    return descriptor


def _explain(error: OSError) -> str:
    if error.errno in (errno.EACCES, errno.EPERM):
        return (
            "the system denies access; it takes kernel.perf_event_paranoid of 2 or less, "
            "and a container must allow perf_event_open"
        )
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP, errno.ENOSYS):
        return "this system offers none, as is usual in a virtual machine"
    return f"perf_event_open failed: {error.strerror}"
