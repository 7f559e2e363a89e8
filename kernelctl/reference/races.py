"""Finds conflicts between the iterations of running `prange` loops."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernelctl.errors import KernelError

READ, WRITE = "reads", "writes"


class RaceFound(KernelError):
    """Two iterations of a `prange` touch one element, so the result depends on their order."""


class _Loop(NamedTuple):
    variable: str
    iteration: list[int]  # holds the current one
    # By element, then by kind of access: the first iteration to make it. Iterations run one after
    # another, so if that is the current one, no other has.
    seen: dict[int, dict[str, int]] | None


class RaceFinder:
    """Accesses of one kind commute, unless they write different values.

    Each update operator is a kind.
    """

    def __init__(self) -> None:
        self.loops: list[_Loop] = []

    def watch(self, variable: str, iterations: Iterable[int], may_race: bool) -> Iterator[int]:
        loop = _Loop(variable, [0], {} if may_race else None)
        self.loops.append(loop)
        for loop.iteration[0] in iterations:
            yield loop.iteration[0]
        self.loops.pop()

    def record(
        self, element: int, kind: str, name: str, index: object, changes: bool = True
    ) -> None:
        """`changes` tells whether a write left the element with another value."""
        for variable, (now,), seen in self.loops:
            if seen is None:
                continue
            kinds = seen.get(element)
            if kinds is None:
                seen[element] = {kind: now}
                continue
            for earlier, then in kinds.items():
                if then != now and (earlier != kind or (kind == WRITE and changes)):
                    shown = ", ".join(map(str, index)) if isinstance(index, tuple) else index
                    raise RaceFound(
                        f"race on {name}[{shown}]: iteration {variable} = {then} {earlier} it, "
                        f"and iteration {variable} = {now} {kind} it",
                        hint="iterations of a prange run in any order; use range if order matters",
                    )
            kinds.setdefault(kind, now)
