"""What one call does on a GPU: its launches, and the copies that timing leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelctl.targets.gpu.activity import Copied, Event, Launched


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
