"""Which conflicts between the iterations of a `prange` fail a check."""

from collections.abc import Callable
from functools import cache, partial

from kernelctl.checking.comparison import Tolerance, compare
from kernelctl.checking.unoptimised import OutOfTime, Unoptimised
from kernelctl.errors import KernelFault, Span
from kernelctl.inputs import Plan
from kernelctl.inputs.outputs import Outputs
from kernelctl.passes.checking.guarded_loops import backwards, guarded_loops
from kernelctl.passes.checking.races import RACE, watch_races
from kernelctl.reference import RaceFound
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.targets.cpu.target import CpuTarget

_HINT = "iterations of a prange run in any order; use range if order matters"

Spans = frozenset[Span]


class RaceSearch:
    """A loop that is split has no race. One that runs in order has one if the order matters."""

    def __init__(self, plan: Plan, builds: Unoptimised, seconds: float) -> None:
        self._builds, self._seconds = builds, seconds
        with COMPILER_LOCK:
            self._loops = guarded_loops(plan.definition, CpuTarget(None).machine)
        # Builds are kept by their rewrite, so each rewrite is made once.
        self._backwards = partial(backwards, loops=self._loops.ordered)
        self._watcher = cache(lambda safe: partial(watch_races, safe=safe))
        self.excused: RaceFound | None = None  # the first conflict that did not matter

    def run(self, plan: Plan, watching: Callable[[Spans], Outputs]) -> Outputs:
        """`watching` runs the plan, and raises RaceFound for any loop but those it is given."""
        try:
            return watching(self._loops.split)
        except RaceFound as race:
            if not self._loops.ordered or self._order_matters(plan):
                raise
            outputs = watching(self._loops.split | self._loops.ordered)
            self.excused = self.excused or race
            return outputs

    def in_unoptimised_build(self, plan: Plan, safe: Spans) -> Outputs:
        try:
            return self._builds.run(plan, self._seconds, self._watcher(safe))
        except KernelFault as fault:
            if not fault.message.startswith(RACE):
                raise
            raise RaceFound(fault.message, fault.span, _HINT) from None

    def _order_matters(self, plan: Plan) -> bool:
        try:
            first = self._builds.run(plan, self._seconds)
            second = self._builds.run(plan, self._seconds, self._backwards)
        except (KernelFault, OutOfTime):
            return True
        if first.keys() != second.keys():
            return True
        return not all(compare(x, first[x], second[x], Tolerance(rtol=0)).passed for x in first)
