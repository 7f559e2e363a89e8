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
from pathlib import Path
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
_UNITS = Path("/sys/bus/event_source/devices")
_HARDWARE, _UNIT_SHIFT = 0, 32  # PERF_TYPE_HARDWARE and PERF_PMU_TYPE_SHIFT

Counter = list[int]  # one event on one thread: a descriptor for each kind of core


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
        running = {name for name, own in descriptors.items() if any(_read(x)[2] for x in own[0])}
    if not running:
        raise CountersUnavailable("the counters never ran; another program may be using them")
    return {
        name: max(0.0, total) / (_SAMPLES * repeats)
        for name, total in totals.items()
        if name in running
    }


def _counted(
    descriptors: Mapping[str, list[Counter]],
    work: Callable[[], Any],
    this_thread_only: bool = False,
) -> dict[str, float]:
    chosen = {name: own[:1] if this_thread_only else own for name, own in descriptors.items()}
    watched = [descriptor for own in chosen.values() for counter in own for descriptor in counter]
    before = {descriptor: _read(descriptor) for descriptor in watched}
    work()
    after = {descriptor: _read(descriptor) for descriptor in watched}

    def increase(counter: Counter) -> float:
        counts, enabled, running = (
            [after[x][field] - before[x][field] for x in counter] for field in range(3)
        )
        # Each descriptor is enabled wherever the thread runs, but counts only on its kind of core.
        # Time that none counted went to other events, which share the CPU's few counters.
        return sum(counts) * max(max(enabled) / sum(running), 1) if sum(running) else 0.0

    return {name: sum(map(increase, own)) for name, own in chosen.items()}


def _read(descriptor: int) -> tuple[int, ...]:
    return struct.unpack("=3Q", os.read(descriptor, 24))


def _open_all(events: Mapping[str, tuple[int, int]], stack: ExitStack) -> dict[str, list[Counter]]:
    """For each event a counter a thread, with this thread's first."""
    if platform.machine() not in _SYSTEM_CALLS:
        raise CountersUnavailable("they are read only on x86-64 and AArch64")
    others = {int(name) for name in os.listdir("/proc/self/task")} - {threading.get_native_id()}
    descriptors: dict[str, list[Counter]] = {}
    refusal = OSError()
    for name, event in events.items():
        forms = _on_each_kind_of_core(event)
        try:
            own = [[_open(form, 0, stack) for form in forms]]
            for thread in sorted(others):
                with suppress(ProcessLookupError):
                    own.append([_open(form, thread, stack) for form in forms])
            descriptors[name] = own
        except OSError as error:
            refusal = error
    if not descriptors:
        raise CountersUnavailable(_explain(refusal))
    return descriptors


def _on_each_kind_of_core(event: tuple[int, int]) -> list[tuple[int, int]]:
    """A hybrid CPU has a monitoring unit for each kind, and an event counts on one unit only."""
    kind, config = event
    units = sorted(int(cpus.with_name("type").read_text()) for cpus in _UNITS.glob("*/cpus"))
    if kind != _HARDWARE or len(units) < 2:
        return [event]
    return [(kind, unit << _UNIT_SHIFT | config) for unit in units]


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
