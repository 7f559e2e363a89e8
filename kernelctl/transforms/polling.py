"""Put polls of the stop flag into loops, and take them out again. Each target says where.

for i in range(n): body    =>    for i in range(n): poll; body
"""

from dataclasses import replace

from kernelctl.analysis.facts import Facts
from kernelctl.analysis.values import Values
from kernelctl.ir.loops import Loop
from kernelctl.ir.nodes import Body, Call, For, Poll, While
from kernelctl.ir.walk import contains


def with_poll(loop: Loop) -> Loop:
    return replace(loop, body=(Poll(loop.span), *loop.body))


def needs_no_poll(loop: Loop, values: Values, most: int, facts: Facts | None = None) -> bool:
    """Whether it is an innermost loop of at most so many iterations, given any `facts`."""
    if isinstance(loop, While) or contains(loop.body, For, While, Call):
        return False
    trips = values.trips(loop)
    return facts.nonnegative(-trips + most) if facts else values.interval(trips)[1] <= most


def split_polls(body: Body) -> tuple[Body, Body]:
    """A loop's own polls and the rest of its body, for a pass that makes short loops out of it."""
    polls = tuple(x for x in body if isinstance(x, Poll))
    return polls, tuple(x for x in body if not isinstance(x, Poll))
