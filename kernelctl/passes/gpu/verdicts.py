"""Say, for each loop of the source, where on the GPU it runs."""

from kernelctl.ir.remarks import LoopVerdict
from kernelctl.passes.gpu.state import Decisions
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.verdicts import NOTED_TOPICS


def gpu_verdicts(outcome: Outcome, decisions: Decisions) -> tuple[LoopVerdict, ...]:
    """A GPU's threads are its lanes, so any loop in or around a grid counts as having them."""
    verdicts = []
    for position, loop in enumerate(outcome.loops):
        notes = [
            x.message for x in outcome.remarks if x.span == loop.span and x.topic in NOTED_TOPICS
        ]
        spread = any(other.threads for other in _related(outcome.loops, position))
        place = decisions.notes.get(loop.span)
        if place is None and not notes:
            remains = loop.span in decisions.loops
            place = "runs within one thread" if remains else "removed: nothing needs it"
        note = "; ".join([place, *notes] if place else notes)
        hint = "use prange where the iterations are independent" if place and not spread else ""
        hint = hint if loop.span in decisions.loops and not loop.parallel else ""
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
