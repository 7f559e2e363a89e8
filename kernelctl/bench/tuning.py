"""Searches the settings that change only speed, one at a time, keeping whatever wins."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import zip_longest
from statistics import median
from typing import Literal, NamedTuple

from kernelctl.bench.comparing import describe_differences
from kernelctl.bench.contestants import (
    Contestant,
    Guard,
    arrays_of,
    kernel_contestant,
    names_with_access,
    restorer,
)
from kernelctl.bench.statistics import Interval
from kernelctl.bench.timing import sample_together
from kernelctl.checking.rounding_bounds import RoundingBounds
from kernelctl.errors import CompileError, KernelFault
from kernelctl.inputs import Plan
from kernelctl.runtime import options
from kernelctl.runtime.binding import bind
from kernelctl.runtime.compilation import compile_kernel
from kernelctl.runtime.small_sizes import with_small_sizes
from kernelctl.targets import family_of
from kernelctl.targets.cpu.stopping import time_limit

Choice = dict[str, int]  # the settings that are not left to the compiler

# The likeliest values come first, since a short budget reaches only those.
_CPU_SPACE = {
    "lanes": (16, 32, 8, 64, 4, 1),
    "unroll": (2, 4, 1, 8, 3, 6),
    "tile": (64, 256, 32, 128, 512, 16, 1024),
}
_GPU_SPACE = {"workgroup": (256, 128, 512, 64, 1024, 32), **_CPU_SPACE}
_LEAST_GAIN = 0.03
_CONFIRMING_SHARE = 0.2
_TRIAL_SHARE = 0.03
# A first call is stopped after this many times the default's, and this many seconds more.
_HOPELESS_FACTOR, _HOPELESS_SECONDS = 3, 0.1


class Trial(NamedTuple):
    settings: Choice
    outcome: Literal["timed", "same code", "too slow", "wrong answer", "failed"]
    time_ns: float | None = None
    ratio: float | None = None  # its time over the defaults'
    reason: str = ""


class Tuning(NamedTuple):
    trials: list[Trial]
    winner: Choice  # empty when the defaults stand
    default_ns: float | None  # None when nothing was timed
    ratio: Interval | None  # the best candidate's time over the defaults', measured afresh
    complete: bool  # the search ended before the budget did


def search_space(plan: Plan) -> dict[str, tuple[int, ...]]:
    """The target's settings, less those that the kernel fixes."""
    on_cpu = family_of(options.resolve_target(None).name) == "cpu"
    space = _CPU_SPACE if on_cpu else _GPU_SPACE
    return {name: x for name, x in space.items() if getattr(plan.kernel.settings, name) is None}


def is_gain(ratio: Interval) -> bool:
    return ratio.high < 1 and ratio.value < 1 - _LEAST_GAIN


def tune(
    plan: Plan, seconds: float, guard: Guard, on_trial: Callable[[Choice], None] = lambda _: None
) -> Tuning:
    # Candidates would crowd real entries out of the cache.
    with options.configured(use_cache=False):
        return _Search(plan, seconds, guard).run(on_trial)


class _TooSlow(Exception):
    pass


class _Search:
    def __init__(self, plan: Plan, seconds: float, guard: Guard) -> None:
        self._deadline = time.monotonic() + seconds
        self._plan, self._seconds, self._guard = plan, seconds, guard
        self._inputs = inputs = plan.build()
        self._call = bind(plan.kernel, inputs.args, inputs.kwargs)
        self._bounds = RoundingBounds(plan)
        self._seen_code: set[bytes] = set()
        self._reset: Callable[[], None] | None = None
        self._patience: float | None = None  # seconds
        default = self._contestant({})
        assert default is not None
        self._default = self._leader = default
        if default.transfers is None:  # a GPU's first call also copies, and may compile
            self._patience = _HOPELESS_FACTOR * default.sampler.time() / 1e9 + _HOPELESS_SECONDS
        self._best: Choice = {}
        self._best_ratio = 1.0
        self._trials: list[Trial] = []

    def run(self, on_trial: Callable[[Choice], None]) -> Tuning:
        complete, longest = True, 0.0
        reserve = _CONFIRMING_SHARE * self._seconds
        for choice in self._candidates():
            start = time.monotonic()
            if self._trials and start + longest + reserve > self._deadline:
                complete = False
                break
            on_trial(choice)
            self._trials.append(self._try(choice))
            longest = max(longest, time.monotonic() - start)
        # The best of many noisy trials flatters itself, so only fresh samples can confirm it.
        ratio = self._race(self._leader, self._default, reserve) if self._best else None
        winner = self._best if ratio and is_gain(ratio) else {}
        samples = self._default.sampler.samples
        return Tuning(self._trials, winner, median(samples) if samples else None, ratio, complete)

    def _candidates(self) -> Iterator[Choice]:
        """Every change of one setting from the best so far, until all of those have been tried."""
        columns = [[(name, x) for x in values] for name, values in search_space(self._plan).items()]
        changes = [change for row in zip_longest(*columns) for change in row if change]
        tried: list[Choice] = []
        count = -1
        while count < len(tried):
            count = len(tried)
            for name, value in changes:
                if (choice := dict(sorted({**self._best, name: value}.items()))) not in tried:
                    tried.append(choice)
                    yield choice

    def _try(self, choice: Choice) -> Trial:
        try:
            candidate = self._contestant(choice)
        except _TooSlow:
            return Trial(choice, "too slow")
        except (CompileError, KernelFault) as error:
            return Trial(choice, "failed", reason=error.message)
        if candidate is None:
            return Trial(choice, "same code")
        name, outputs = self._plan.kernel.name, (candidate.outputs, self._default.outputs)
        if differences := describe_differences(name, *outputs, self._bounds):
            return Trial(choice, "wrong answer", reason=differences[0])
        ratio = self._race(candidate, self._leader, _TRIAL_SHARE * self._seconds)
        overall = ratio.value * self._best_ratio
        if is_gain(ratio):
            self._leader, self._best, self._best_ratio = candidate, choice, overall
        return Trial(choice, "timed", median(candidate.sampler.samples), overall)

    def _contestant(self, choice: Mapping[str, int]) -> Contestant | None:
        """None when the settings give code that has been seen."""
        kernel = self._plan.kernel.with_settings(**choice)
        sized = with_small_sizes(kernel, self._call.specialisation, self._call.sizes)
        compiled = compile_kernel(kernel, sized)
        code = compiled.module.code + repr(compiled.module.launch).encode()
        if code in self._seen_code:
            return None
        self._seen_code.add(code)
        compiled.executable()  # loading is no part of the first call
        # Timing left its marks in the arrays, and every answer must come from the same start.
        if self._reset:
            self._reset()
        else:
            written = names_with_access(compiled, "write", "read_write")
            self._reset = restorer(arrays_of(self._call, written))
        self._plan.restart_generators(self._inputs)
        return kernel_contestant(compiled, self._call, self._first_call, keep_outputs=True)

    @contextmanager
    def _first_call(self) -> Iterator[None]:
        """A candidate can be a hundred times slower, and racing it would spend the whole budget."""
        start = time.monotonic()
        try:
            with self._guard(), time_limit(self._patience):
                yield
        except KernelFault:
            if self._patience is None or time.monotonic() - start < self._patience:
                raise
            raise _TooSlow from None

    @staticmethod
    def _race(new: Contestant, old: Contestant, seconds: float) -> Interval:
        def settled(ratio: Interval) -> bool:
            return ratio.high < 1 - _LEAST_GAIN or ratio.low > 1 - _LEAST_GAIN

        return sample_together(new.sampler, old.sampler, seconds, settled)
