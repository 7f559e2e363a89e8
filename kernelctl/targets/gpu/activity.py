"""Records the launches and copies of calls on a GPU, for traces and for timing transfers apart."""

from collections.abc import Iterator, Sequence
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


class Transfers(NamedTuple):
    """The copies of one call whose arrays are in host memory, packing included."""

    to_device_bytes: int
    to_device_ns: int
    from_device_bytes: int
    from_device_ns: int


def transfers_of(events: Sequence[Event]) -> Transfers:
    totals: list[int] = []
    for to_device in (True, False):
        copies = [x for x in events if isinstance(x, Copied) and x.to_device == to_device]
        totals += sum(x.size for x in copies), sum(x.duration_ns for x in copies)
    return Transfers(*totals)


def launches_of(events: Sequence[Event]) -> list[Launched]:
    return [event for event in events if isinstance(event, Launched)]


def as_one_launch(events: Sequence[Event], start_ns: int, duration_ns: int) -> list[Launched]:
    """A call that was timed as a whole, in the shape of the longest launch among `events`."""
    longest = sorted(launches_of(events), key=lambda launch: launch.duration_ns)[-1:]
    return [launch._replace(start_ns=start_ns, duration_ns=duration_ns) for launch in longest]
