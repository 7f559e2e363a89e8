"""What the GPU passes share while they map one kernel."""

from dataclasses import dataclass, field

from kernelctl.analysis.values import Values
from kernelctl.errors import Span
from kernelctl.ir.gpu import Capabilities
from kernelctl.ir.nodes import Body, For, While
from kernelctl.transforms.context import Context


@dataclass
class Decisions:
    """What the mapping decided and the IR has no field for. Variables are held by name."""

    capabilities: Capabilities
    shared: set[str] = field(default_factory=set)  # any other Allocate in a launch is private
    unrolled: set[str] = field(default_factory=set)  # counters of loops with constant bounds
    residents: dict[str, int] = field(default_factory=dict)  # of tiled launches, by their `first`
    notes: dict[Span, str] = field(default_factory=dict)  # where each source loop runs
    loops: set[Span] = field(default_factory=set)  # those that are left by then
    overwritten: set[str] = field(default_factory=set)  # arguments whose old elements never matter

    def forget(self) -> None:
        """For passes that start again."""
        vars(self).update(vars(Decisions(self.capabilities)))


class Mapper:
    """The analyses of the body as it was before mapping, with a place for decisions."""

    def __init__(self, body: Body, context: Context, decisions: Decisions) -> None:
        self.context = context
        self.decisions = decisions
        self.capabilities = decisions.capabilities
        self.settings = context.settings
        self.names = context.names
        self.values = Values(body, context.info)
        self.aliases = context.aliases(body)

    def workgroup(self, usual: int) -> int:
        return min(self.settings.workgroup or usual, self.capabilities.workgroup)

    def note_serial(self, loop: For | While, text: str) -> None:
        """A fallback, or a loop over the parts of a `prange`, says nothing of the source's loop."""
        if isinstance(loop, While) or not (loop.schedule.cold or loop.schedule.strips):
            self.decisions.notes.setdefault(loop.span, text)

    def note(self, loop: For, text: str, lanes: int = 1) -> None:
        """Record where a loop runs. The first note describes the variant for large arrays."""
        if not loop.schedule.cold and loop.span not in self.decisions.notes:
            self.decisions.notes[loop.span] = text
            self.context.threaded.add(loop.span)
            if lanes > 1:
                self.context.lanes[loop.span] = lanes
