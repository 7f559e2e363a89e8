"""One case of a check: the kernel beside plain Python, or beside its unoptimised build."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from kernelctl.checking.comparison import Comparison, Tolerance, compare, lacking
from kernelctl.checking.rounding_bounds import RoundingBounds
from kernelctl.checking.unoptimised import OutOfTime, Unoptimised, with_line
from kernelctl.errors import Span
from kernelctl.inputs import Plan
from kernelctl.inputs.outputs import Outputs, outputs_of
from kernelctl.ir.nodes import Atomic
from kernelctl.ir.walk import contains
from kernelctl.reference import RaceFound, ReferenceTooSlow, run_reference
from kernelctl.runtime.binding import bind
from kernelctl.runtime.compilation import for_target
from kernelctl.runtime.dispatch import select_variant

PYTHON, UNOPTIMISED = "plain Python", "the serial, unoptimised build"

Guard = Callable[[], AbstractContextManager[Any]]


class Verdict(NamedTuple):
    """Of one case. For a whole check it is the first that failed, or else the largest."""

    against: str
    sizes: dict[str, int]
    comparisons: tuple[Comparison, ...] = ()
    race: RaceFound | None = None
    unfinished: OutOfTime | None = None
    values: str = ""  # those of the inputs that were varied
    notices: tuple[str, ...] = ()
    # The rest are of a whole check.
    shrunk: bool = False
    others: tuple[Any, ...] = ()  # the verdicts on varied inputs, then on the full sizes
    unreached: tuple[Span, ...] = ()  # the statements that plain Python never ran

    @property
    def passed(self) -> bool:
        if self.race or self.unfinished:
            return False
        return all(x.passed for x in self.comparisons) and all(x.passed for x in self.others)


class Cases:
    """Runs the cases of one kernel.

    `shown` gives the outputs that the user gets for `plan`, so those are the ones compared.
    """

    def __init__(
        self,
        plan: Plan,
        tolerance: Tolerance,
        around_kernel: Guard,
        shown: Callable[[], Outputs] | None,
        serial_seconds: float,
    ) -> None:
        from kernelctl.checking.atomic_order import AtomicOrder
        from kernelctl.checking.race_search import RaceSearch

        self._plan, self._tolerance, self._shown = plan, tolerance, shown
        self._around_kernel, self._serial_seconds = around_kernel, serial_seconds
        self.builds = Unoptimised(plan.kernel)
        self.races = RaceSearch(plan, self.builds, serial_seconds)
        self._order = AtomicOrder(plan, self.builds, tolerance, serial_seconds)
        self.reached: dict[Span, bool] = {}
        self.notices: dict[Any, str] = {}  # by subject, so that each is said once
        # Of the latest case: the other side's time, and whether that has finished.
        self.seconds, self.in_kernel = 0.0, False

    def against_python(self, plan: Plan, seconds: float | None) -> Verdict:
        """Raises ReferenceTooSlow after `seconds`."""
        self.in_kernel = False
        try:
            overflow = self.builds.overflow(plan, seconds)
        except OutOfTime as error:
            raise ReferenceTooSlow(error.message) from None
        if overflow:
            verdict = self.against_unoptimised(plan)
            self.notices.setdefault(
                OverflowError,
                f"{with_line(overflow)}; checked=False lets that pass where plain Python would "
                f"not, so such inputs were compared with {UNOPTIMISED}",
            )
            return verdict
        try:
            expected = self.races.run(plan, partial(self._reference, plan, seconds))
        except RaceFound as race:
            return Verdict(PYTHON, plan.sizes, race=race)
        self.in_kernel = True
        bounds = RoundingBounds(plan, self._serial_seconds, self.builds)
        judge = bounds.compare if self._tolerance.allows_rounding else compare
        return Verdict(PYTHON, plan.sizes, self._compare(plan, expected, judge))

    def against_unoptimised(self, plan: Plan) -> Verdict:
        """A serial sum has errors of its own, so rounding bounds apply at any tolerance."""
        try:
            expected = self.races.run(plan, partial(self.races.in_unoptimised_build, plan))
        except OutOfTime as error:
            return Verdict(UNOPTIMISED, plan.sizes, unfinished=error)
        except RaceFound as race:
            return Verdict(UNOPTIMISED, plan.sizes, race=race)
        self.seconds = max(self.builds.seconds, 1e-6)
        bounds = RoundingBounds(plan, self._serial_seconds, self.builds)
        bounds.start_from(expected)
        return Verdict(UNOPTIMISED, plan.sizes, self._compare(plan, expected, bounds.compare))

    def _compare(
        self, plan: Plan, expected: Outputs, judge: Callable[..., Comparison]
    ) -> tuple[Comparison, ...]:
        actual = self._shown() if self._shown and plan is self._plan else self._launch(plan)
        if lone := sorted(actual.keys() ^ expected.keys()):
            return tuple(lacking(name, name in expected) for name in lone)
        found = tuple(judge(x, actual[x], expected[x], self._tolerance) for x in actual)
        if contains(plan.definition.code, Atomic) and not all(x.passed for x in found):
            found = self._order.revised(plan, found, actual, expected, self._launch)
            self.notices.update(self._order.notices)
        return found

    def _launch(self, plan: Plan) -> Outputs:
        inputs = plan.build()
        call = bind(plan.kernel, inputs.args, inputs.kwargs)
        compiled = select_variant(plan.kernel, call)
        with self._around_kernel():
            return outputs_of(inputs, compiled.launch(call))

    def _reference(self, plan: Plan, seconds: float | None, safe: frozenset[Span]) -> Outputs:
        kernel, inputs = plan.kernel, plan.build()
        call = bind(kernel, inputs.args, inputs.kwargs)
        started = time.monotonic()
        result = run_reference(
            kernel.source,
            for_target(kernel, call.specialisation),
            kernel.settings,
            call.values,
            call.sizes,
            call.objects,
            wide=True,
            find_races=True,
            safe_loops=safe,
            deadline=None if seconds is None else started + seconds,
            reached=self.reached,
        )
        self.seconds = max(time.monotonic() - started, 1e-6)
        return outputs_of(inputs, result)
