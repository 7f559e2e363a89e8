"""What a `KernelSource` is lowered from, as the program around it changes."""

from operator import is_
from types import FunctionType
from typing import Any

from kernelctl.frontend.source.declaring import declare
from kernelctl.frontend.source.guards import Values
from kernelctl.frontend.source.locating import Earlier, codes_of_today, parse_function, read_lines
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.reading import History, Reader
from kernelctl.frontend.source.snapshot import Snapshot, take_snapshot

_MOST_RECENT = 8  # snapshots, so that a program may switch among a few values at no cost


class KernelCode:
    """A Python function, or a `pinned` snapshot that nothing changes.

    Only `held` and `known_outline` may be called without the compiler's lock.
    """

    def __init__(self, pinned: Snapshot | None, function: Any = None) -> None:
        self.pinned = pinned
        self.function = function
        # Read now, because the file may be edited before the first call.
        self.lines = read_lines(function) if isinstance(function, FunctionType) else []
        self.codes = codes_of_today(function) if self.lines else ()
        self.enclosing: dict[str, Any] = {}  # locals that only annotations mention
        self.history = History()
        self.recent: tuple[Snapshot, ...] = ()  # the latest first
        self._outline: tuple[list[Any], ParsedFunction] | None = None

    def held(self) -> tuple[Snapshot, Values] | None:
        """A snapshot that is true of the program now, with the values of its guards."""
        for snapshot in (self.pinned,) if self.pinned else self.recent:
            if (values := snapshot.guards.read()) is not None:
                return snapshot, values
        return None

    def today(self) -> tuple[Snapshot, Values]:
        """Like `held`, and takes a new snapshot if it must."""
        snapshot, values = self.held() or take_snapshot(self, Reader(self.history))
        others = (other for other in self.recent if other is not snapshot)
        self.recent = (snapshot, *others)[:_MOST_RECENT]
        return snapshot, values

    def forget(self, snapshot: Snapshot) -> None:
        """For one that the history has outdated, though its guards may hold."""
        self.recent = tuple(other for other in self.recent if other is not snapshot)

    def fixed(self) -> Snapshot:
        """Today's snapshot, with a copy of every value, and nothing of the program."""
        if self.pinned:
            return self.pinned
        if (snapshot := self.today()[0]).guards.hidden:
            return take_snapshot(self, Reader())[0]
        return Snapshot(snapshot.function)

    def known_outline(self) -> ParsedFunction | None:
        if self.pinned or self._outline is None:
            return self.pinned.function if self.pinned else None
        before, outline = self._outline
        parts = _parts(self.function)
        is_current = len(parts) == len(before) and all(map(is_, parts, before))
        return outline if is_current else None

    def outline(self) -> ParsedFunction:
        """The kernel with its declaration, but perhaps without its outer names."""
        if not (parsed := self.known_outline()):
            parsed = parse_function(self.function, Earlier(self.lines, self.codes))
            parsed.declaration = declare(parsed, self.function, self.enclosing)
            self._outline = _parts(self.function), parsed
        return parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelCode, (self.fixed(),), {"lines": self.lines}


def _parts(function: FunctionType) -> list[Any]:
    """What a declaration depends on that can be replaced in place, as %autoreload does."""
    keywords = function.__kwdefaults__ or {}
    return [function.__code__, function.__defaults__, *keywords, *keywords.values()]
