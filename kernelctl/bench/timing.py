"""Takes samples: of one call until its median is steady, or of two in shuffled rounds."""

import random
import time
from collections.abc import Callable
from statistics import median

from kernelctl.bench.statistics import (
    LEAST_FOR_CONFIDENCE,
    Interval,
    paired_ratio,
    series_interval,
)

# Makes a call that many times, and gives the nanoseconds that the calls took.
Run = Callable[[int], int]

_SAMPLE_NS = 500_000
_WARM_UP_NS = 50_000_000
_STEADY = 0.02  # the width of the median's interval, as a share of it, that ends sampling
_FIRST_SAMPLES, _MOST_SAMPLES = 128, 8192
_FIRST_ROUNDS, _MOST_ROUNDS = 24, 3072
_SAMPLES_A_TURN = 3
_LONG_CALL_NS = 20_000_000  # so long that interruptions average out within it


class Clock:
    """Wall time, which budgets are spent in. Tests put a simulated machine in its place."""

    def now(self) -> int:
        return time.perf_counter_ns()

    def await_idle(self) -> None:
        """Wait, within reason, until no thread of this process spins."""
        for _ in range(50):
            used = time.process_time()
            time.sleep(0.005)
            if time.process_time() - used < 0.001:
                return


class Sampler:
    """Times a call. A sample is the mean of enough calls in a row to dwarf the clock's own cost.

    `restore` runs before every call, outside the timer. `on_call` hears each call's start and
    duration. With either, calls are timed one by one, less the time of an empty measurement.
    """

    def __init__(
        self,
        run: Run,
        restore: Callable[[], None] | None = None,
        on_call: Callable[[int, int], None] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.run = run
        self.restore = restore
        self.clock = clock or Clock()
        self.repeats = 1
        self.samples: list[float] = []  # nanoseconds a call
        self._on_call = on_call
        self._empty_ns = median(run(0) for _ in range(15))

    def warm_up(self, seconds: float) -> float:
        """Fill the caches, wake the threads and choose `repeats`, using a share of `seconds`.

        Gives a first estimate of a call's time.
        """
        deadline = self.clock.now() + min(_WARM_UP_NS, 1e9 * seconds / 10)
        if self._on_call:
            # A trace holds every call, so there are hardly more of them than samples.
            return self.time()
        least = float("inf")
        while True:
            start = self.clock.now()
            estimate = self.time()
            end = self.clock.now()
            least = min(least, max(1, end - start) / self.repeats)
            before = self.repeats
            self.repeats = max(1, min(10 * before, int(_SAMPLE_NS / least)))
            if end >= deadline and self.repeats < 2 * before:
                return estimate

    def time(self) -> float:
        """A sample that is not kept."""
        if self.restore is None and self._on_call is None:
            total = self.run(self.repeats) - self._empty_ns
        else:
            total = sum(self._time_one() - self._time_nothing() for _ in range(self.repeats))
        # Ratios divide by this, and the clock cannot tell anything shorter from nothing.
        return max(total, 1) / self.repeats

    def sample(self) -> float:
        self.samples.append(self.time())
        return self.samples[-1]

    def _time_nothing(self) -> float:
        """Afresh for short calls: a clock that ticks in 10 ns would bias all by one estimate."""
        return min(self.run(0), 2 * self._empty_ns) if self.repeats > 1 else self._empty_ns

    def _time_one(self) -> int:
        if self.restore:
            self.restore()
        start = self.clock.now()
        duration = self.run(1)
        if self._on_call:
            self._on_call(start, duration)
        return duration


def is_steady(time: Interval) -> bool:
    return time.high - time.low <= _STEADY * time.value


def sample_alone(
    sampler: Sampler,
    seconds: float,
    settled: Callable[[Interval], bool] = is_steady,
    least: int = LEAST_FOR_CONFIDENCE,
) -> Interval:
    """Double the samples until `settled` accepts their median or `seconds` are spent."""
    deadline = sampler.clock.now() + 1e9 * seconds
    sampler.warm_up(seconds)
    wanted = _FIRST_SAMPLES
    while True:
        while len(sampler.samples) < wanted:
            if len(sampler.samples) >= least and sampler.clock.now() >= deadline:
                return series_interval(sampler.samples)
            sampler.sample()
        if settled(interval := series_interval(sampler.samples)) or wanted >= _MOST_SAMPLES:
            return interval
        wanted *= 2


def sample_together(
    new: Sampler,
    old: Sampler,
    seconds: float,
    settled: Callable[[Interval], bool],
    separate_pools: bool = False,
) -> Interval:
    """Double the rounds until `settled` accepts the ratio or `seconds` are spent.

    Each look at the ratio is another chance to be fooled, which is why they are so few.
    With `separate_pools`, one side's threads fall asleep before the other's turn.
    """
    clock = new.clock
    deadline = clock.now() + 1e9 * seconds
    turns: dict[Sampler, list[float]] = {new: [], old: []}
    is_long = min(sampler.warm_up(seconds / 2) for sampler in turns) > _LONG_CALL_NS
    # Seeded, since the order only has to be unrelated to whatever else the machine does.
    shuffler = random.Random(0)
    wanted = _FIRST_ROUNDS
    while True:
        for sampler in shuffler.sample(list(turns), 2):
            if separate_pools:
                clock.await_idle()
            turns[sampler].append(_take_turn(sampler, is_long, wake=separate_pools))
        count = len(turns[new])
        late = count >= LEAST_FOR_CONFIDENCE and clock.now() >= deadline
        spent = late or count >= _MOST_ROUNDS
        if spent or count == wanted:
            ratio = paired_ratio(turns[new], turns[old])
            if spent or settled(ratio):
                return ratio
            wanted *= 2


def _take_turn(sampler: Sampler, is_long: bool, wake: bool) -> float:
    """The median of a few samples.

    Not the least: beside a busy program a second core comes free for a moment at each scheduler
    tick, and the least would be whichever sample caught it, be the kernel slow or fast.
    """
    if is_long:
        return sampler.sample()
    if wake:
        sampler.time()
    return median(sampler.sample() for _ in range(_SAMPLES_A_TURN))
