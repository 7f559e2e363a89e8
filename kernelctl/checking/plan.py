"""Which cases `--check` runs: sizes that plain Python can manage, varied inputs, the full sizes."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import chain, islice

from kernelctl.checking.cases import Cases, Guard, Verdict
from kernelctl.checking.comparison import Tolerance
from kernelctl.checking.variations import Variation, variations
from kernelctl.errors import ArgumentError, KernelFault
from kernelctl.inputs import Plan, plan_inputs
from kernelctl.inputs.outputs import Outputs
from kernelctl.inputs.sizes import format_sizes
from kernelctl.reference import ReferenceTooSlow

# The unoptimised build may take this long on the full sizes.
SERIAL_SECONDS = 120.0
# Within this time, it also gets varied values there.
_BRIEF_SECONDS = 3.0
# Plain Python may take this long on the full sizes. A shrunk case is meant to take a tenth of it.
PATIENCE_SECONDS = 3.0
# The widest vector has 64 lanes. This leaves a tail even after a stencil trims both ends.
_COVERING_SIZE = 69
_ROUND_SIZE = 64
# A product of the free sizes that plain Python usually gets through in well under a second.
_SMALL_VOLUME = 20_000
# From one case to the next. Work may grow faster than the sizes' product, so the steps are short.
_LEAST_GROWTH, _MOST_GROWTH = 2, 16

VARIED_HINT = "if the kernel is never given such values, give it valid ones, or an example"

Sizes = dict[str, int]


def check_reference(
    plan: Plan,
    tolerance: Tolerance,
    around_kernel: Guard = nullcontext,
    on_case: Callable[[Sizes], None] = lambda sizes: None,
    shown: Callable[[], Outputs] | None = None,
    timeout: float | None = None,
) -> Verdict:
    """Compare with the reference, shrinking only `plan.free_sizes`, and only if it is too slow.

    `on_case` hears of each size that plain Python tries. `shown` gives the outputs of the plan's
    own run, if there is one. A long `timeout` extends the unoptimised build's time.
    """
    cases = Cases(plan, tolerance, around_kernel, shown, max(SERIAL_SECONDS, timeout or 0))
    return _Checker(plan, cases, on_case).check()


class _Checker:
    def __init__(self, plan: Plan, cases: Cases, on_case: Callable[[Sizes], None]) -> None:
        self.plan, self.cases, self.on_case = plan, cases, on_case
        self.full = self.sizes = plan.free_sizes  # the latter is of the latest case
        self.finished = plan  # the latest that plain Python got through

    def check(self) -> Verdict:
        verdict = self._all_cases()
        notices = [*verdict.notices, *self.cases.notices.values()]
        if race := self.cases.races.excused:
            notices.append(f"a prange runs in order, which avoids a {race.message}")
        return verdict._replace(notices=tuple(notices))

    def _all_cases(self) -> Verdict:
        verdict = self._default_values()
        if not verdict.passed:
            return verdict
        for other in chain(self._varied_values(), self._full_sizes() if verdict.shrunk else ()):
            verdict = verdict._replace(others=(*verdict.others, other))
            if not other.passed:
                return verdict
        unreached = (span for span, has_run in self.cases.reached.items() if not has_run)
        return verdict._replace(unreached=tuple(sorted(unreached)))

    def _varied_values(self) -> Iterator[Verdict]:
        """Those that plain Python has no time for are compared with the unoptimised build."""
        seconds = PATIENCE_SECONDS + 2 * self.cases.seconds
        for variation in variations(self.finished, self.cases.builds, self.cases.notices):
            started = time.monotonic()
            with _naming(variation):
                try:
                    verdict = self.cases.against_python(variation.plan, seconds / 2)
                except ReferenceTooSlow:
                    verdict = self.cases.against_unoptimised(variation.plan)
            seconds = max(0, seconds - (time.monotonic() - started))
            yield verdict._replace(values=variation.description)

    def _full_sizes(self) -> Iterator[Verdict]:
        """Threads and tiles start only here, and zeros would hide what they get wrong."""
        yield self.cases.against_unoptimised(self.plan)
        if self.cases.seconds <= _BRIEF_SECONDS:
            for variation in islice(
                variations(self.plan, self.cases.builds, self.cases.notices), 1
            ):
                with _naming(variation):
                    verdict = self.cases.against_unoptimised(variation.plan)
                yield verdict._replace(values=variation.description)

    def _default_values(self) -> Verdict:
        small = self.full and _volume(self.full) <= _SMALL_VOLUME
        if small and (verdict := self._attempt(self.full, PATIENCE_SECONDS)):
            return verdict
        problem = None
        # A kernel may need round sizes, or its example may suit only its own.
        for sizes_at in (self._odd_sizes, self._round_sizes) if self.full else ():
            try:
                return self._grow(sizes_at)._replace(notices=(problem,) if problem else ())
            except (KernelFault, ArgumentError) as error:
                if self.sizes == self.full or self.cases.in_kernel:
                    raise
                problem = f"with {format_sizes(self.sizes)}, {error.message}; other sizes were used"
        return self._case(self.full)._replace(notices=(problem,) if problem else ())

    def _odd_sizes(self, scale: float) -> Sizes:
        """Unequal, in the order of the full sizes, and never a multiple of any vector."""
        least = int(_COVERING_SIZE * scale) | 1
        ranked = sorted(self.full, key=self.full.__getitem__)
        return {name: min(size, least + 2 * ranked.index(name)) for name, size in self.full.items()}

    def _round_sizes(self, scale: float) -> Sizes:
        side = _ROUND_SIZE << math.ceil(math.log2(scale))
        return {name: min(size, side) for name, size in self.full.items()}

    def _grow(self, sizes_at: Callable[[float], Sizes]) -> Verdict:
        """Check ever larger cases while they are quick, since threads start only on long loops."""
        scale, sizes = 1.0, sizes_at(1.0)
        small = _volume(sizes) <= _SMALL_VOLUME
        verdict = self._attempt(sizes, 3 * PATIENCE_SECONDS) if small else None
        if verdict is None:
            verdict = self._one_long_axis_at_a_time(sizes, too_slow=small)
            if small:
                return verdict
        while verdict.passed and self.sizes != self.full:
            rate = self.cases.seconds / _volume(self.sizes)
            if rate * _volume(self.full) <= PATIENCE_SECONDS and self.cases.seconds > 0.02:
                sizes, limit = self.full, 1.5 * PATIENCE_SECONDS
            else:
                growth = min(_MOST_GROWTH, PATIENCE_SECONDS / 10 / (rate * _volume(sizes)))
                if growth < _LEAST_GROWTH:
                    break
                scale *= growth ** (1 / max(1, sum(sizes[x] < self.full[x] for x in sizes)))
                sizes, limit = sizes_at(scale), PATIENCE_SECONDS / 5
            if (larger := self._attempt(sizes, limit)) is None:
                break
            verdict = larger
        return verdict

    def _one_long_axis_at_a_time(self, covering: Sizes, too_slow: bool) -> Verdict:
        room = (_SMALL_VOLUME / _COVERING_SIZE) ** (1 / max(1, len(covering) - 1))
        least = 5 if too_slow else max(2, int(room) - 1)
        short = {x: min(covering[x], least + index % 3) for index, x in enumerate(covering)}
        for name in covering:
            verdict = self._case({**short, name: covering[name]})
            if not verdict.passed:
                break
        return verdict

    def _attempt(self, sizes: Sizes, seconds: float) -> Verdict | None:
        try:
            return self._case(sizes, seconds)
        except ReferenceTooSlow:
            return None

    def _case(self, sizes: Sizes, seconds: float | None = None) -> Verdict:
        self.sizes, self.cases.in_kernel, shrunk = sizes, False, sizes != self.full
        plan = plan_inputs(self.plan.kernel, self.plan.request, sizes) if shrunk else self.plan
        self.on_case(plan.sizes)
        verdict = self.cases.against_python(plan, seconds)
        self.finished = plan
        return verdict._replace(shrunk=shrunk)


@contextmanager
def _naming(variation: Variation) -> Iterator[None]:
    """A fault says which values it came from, since the user never saw them."""
    try:
        yield
    except KernelFault as fault:
        fault.message += f", with {format_sizes(variation.plan.sizes)} {variation.description}"
        fault.hint = fault.hint or VARIED_HINT
        raise


def _volume(sizes: Mapping[str, int]) -> int:
    return math.prod(max(size, 1) for size in sizes.values())
