"""Loops as a whole: their identity, and simple questions about those of a body.

A span says where to report a loop, and many loops may share one: those of an array statement, or of
a helper that is inlined twice. A decision about a loop is keyed by its `LoopId` instead.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.nodes import Body, For, Statement, While
from kernelctl.ir.walk import bodies, transform, walk

Loop = For | While
# For its verdict, the front end gives these as the `origin` of a loop of a container's or a
# string's own code, of one that the library writes for the user's `for`, and of its own `prange`.
INTERNAL, ITERATOR, LIBRARY = -1, -2, -3


class LoopId(NamedTuple):
    """Equal for a loop and all its copies and versions."""

    origin: int
    span: Span  # where decisions about it are reported


def loop_id(loop: Loop) -> LoopId:
    return LoopId(loop.origin, loop.span)


def identify_loops(body: Body, origins: Iterator[int]) -> Body:
    """Give every loop a new identity. Numbers follow the structure, never the file's positions."""

    def change(loop: Statement) -> Body | None:
        return (replace(loop, origin=next(origins)),) if isinstance(loop, Loop) else None

    return transform(body, change)


def outermost_loops(body: Body) -> list[Loop]:
    found: list[Loop] = []
    for statement in body:
        if isinstance(statement, Loop):
            found.append(statement)
        else:
            found += [loop for inner in bodies(statement) for loop in outermost_loops(inner)]
    return found


def has_array_statements(body: Body) -> bool:
    return any(isinstance(x, For) and x.schedule.generated for x in walk(body))
