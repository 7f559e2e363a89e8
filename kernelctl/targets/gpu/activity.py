"""What the GPU did during some calls, for traces and for timing transfers apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Launched(NamedTuple):
    name: str
    groups: int
    workgroup: int
    start_ns: int  # by `time.perf_counter_ns`
    duration_ns: int  # by the device's clock


class Copied(NamedTuple):
    """An argument or a result, on its way to the device or back. Packing counts as copying."""

    to_device: bool
    size: int  # in bytes
    start_ns: int
    duration_ns: int


Event = Launched | Copied
EVENTS: ContextVar[list[Event] | None] = ContextVar("gpu events", default=None)


@contextmanager
def recording() -> Iterator[list[Event]]:
    """Gather this thread's events. Each launch is then waited for, except in `Prepared.run`."""
    events: list[Event] = []
    outer, token = EVENTS.get(), EVENTS.set(events)
    try:
        yield events
    finally:
        EVENTS.reset(token)
        if outer is not None:
            outer += events
