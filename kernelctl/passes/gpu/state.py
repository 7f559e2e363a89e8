"""What the GPU passes share while they map one kernel, and the verdicts that they report."""

from dataclasses import dataclass, field

from kernelctl.analysis.reductions import identity
from kernelctl.errors import Span
from kernelctl.ir.gpu import Capabilities
from kernelctl.ir.loops import LoopId, loop_id
from kernelctl.ir.nodes import Body, Declare, For, Variable, While
from kernelctl.ir.remarks import LoopVerdict
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.verdicts import NOTED_TOPICS, by_span
from kernelctl.transforms.compensated_sums import is_accurate
from kernelctl.transforms.context import Context


@dataclass
class Decisions:
    """What the mapping decided and the IR has no field for. Variables are held by name."""

    capabilities: Capabilities
    shared: set[str] = field(default_factory=set)  # any other Allocate in a launch is private
    mailboxes: set[str] = field(default_factory=set)  # see `DeviceFunction.mailbox`
    unrolled: set[str] = field(default_factory=set)  # counters of loops with constant bounds
    residents: dict[str, int] = field(default_factory=dict)  # of tiled launches, by their `first`
    notes: dict[LoopId, str] = field(default_factory=dict)  # where each source loop runs
    loops: set[LoopId] = field(default_factory=set)  # those that are left by then
    overwritten: set[str] = field(default_factory=set)  # arguments whose old elements never matter

    def forget(self) -> None:
        """For passes that start again."""
        vars(self).update(vars(Decisions(self.capabilities)))


class Mapper:
    """The analyses of the body as it was before mapping, with a place for decisions."""

    def __init__(self, body: Body, context: Context, decisions: Decisions) -> None:
        self.context = context
        self.decisions = decisions
        self.capabilities, self.tuning = decisions.capabilities, decisions.capabilities.tuning
        self.settings = context.settings
        self.names = context.names
        self.values = context.values(body)
        self.aliases = context.aliases(body)

    def workgroup(self, usual: int) -> int:
        return min(self.settings.workgroup or usual, self.capabilities.workgroup)

    def start_share(self, share: Variable, of: Variable, operator: str, span: Span) -> Declare:
        """Declare a partial result of the reduction into `of`."""
        return Declare(share, identity(operator, of.type), span, is_accurate(of, self.values))

    def note_serial(self, loop: For | While, text: str) -> None:
        """A fallback, or a loop over the parts of a `prange`, says nothing of the source's loop."""
        if isinstance(loop, While) or not (loop.schedule.cold or loop.schedule.strips):
            self.decisions.notes.setdefault(loop_id(loop), text)

    def note(self, loop: For, text: str, lanes: int = 1) -> None:
        """Record where a loop runs. The first note describes the variant for large arrays."""
        if not loop.schedule.cold and loop_id(loop) not in self.decisions.notes:
            self.decisions.notes[loop_id(loop)] = text
            self.context.threaded.add(loop_id(loop))
            self.context.lanes[loop_id(loop)] = lanes  # even 1, so that they go with the note


def gpu_verdicts(outcome: Outcome, decisions: Decisions) -> tuple[LoopVerdict, ...]:
    """A GPU's threads are its lanes, so any loop in or around a grid counts as having them."""
    verdicts = []
    places, remaining = by_span(decisions.notes), {loop.span for loop in decisions.loops}
    for position, loop in enumerate(outcome.loops):
        notes = [
            x.message for x in outcome.remarks if x.span == loop.span and x.topic in NOTED_TOPICS
        ]
        spread = any(other.threads for other in _related(outcome.loops, position))
        place = places.get(loop.span)
        if place is None and not notes:
            remains = loop.span in remaining
            place = "runs within one thread" if remains else "removed: nothing needs it"
        note = "; ".join([place, *notes] if place else notes)
        hint = "use prange where the iterations are independent" if place and not spread else ""
        hint = hint if loop.span in remaining and not loop.parallel else ""
        verdicts.append(loop._replace(note=note, hint=hint, nest_has_lanes=spread))
    return tuple(verdicts)


def _related(loops: tuple[LoopVerdict, ...], position: int) -> list[LoopVerdict]:
    """The loop, those around it and those inside it."""
    found = [loops[position]]
    for earlier in reversed(loops[:position]):
        if earlier.depth < found[-1].depth:
            found.append(earlier)
    for later in loops[position + 1 :]:
        if later.depth <= loops[position].depth:
            break
        found.append(later)
    return found
