"""How far rounding alone moves each element of a kernel's outputs, measured on its very inputs."""

import time
from contextlib import suppress

import numpy as np

from kernelctl.checking.comparison import Comparison, Tolerance, compare
from kernelctl.checking.unoptimised import OutOfTime, Unoptimised
from kernelctl.errors import KernelFault
from kernelctl.inputs import Plan
from kernelctl.inputs.generators import random_stream
from kernelctl.inputs.outputs import Outputs
from kernelctl.ir.dtypes import is_inexact

_MOST_SAMPLES = 32
# Past this time, sampling ends once so many samples in a row have explained no mismatch, or have
# had so many chances to: one for each sample and mismatch.
_SAMPLING_SECONDS, _IDLE_SAMPLES, _IDLE_CHANCES = 3.0, 5, 64
# Noise can keep a loop from converging, so a sample gets only this many times the plain run's time.
_SLOWDOWN, _LEAST_SECONDS = 200, 0.2


def _in_parts(array: np.ndarray) -> np.ndarray:
    """With a last axis for the one or two parts of each number."""
    return np.stack((array.real, array.imag), -1) if array.dtype.kind == "c" else array[..., None]


class _Range:
    """The least and greatest finite value that each element of one output has had."""

    def __init__(self, plain: np.ndarray) -> None:
        self.shape = plain.shape
        self.low = self.high = self.plain = plain = _in_parts(plain)
        self.samples = 0
        self.unsettled = np.zeros(plain.shape, bool)  # rounding decides whether it is finite

    def include(self, sample: np.ndarray) -> None:
        sample = _in_parts(sample)
        if sample.shape != self.plain.shape or "U" in (sample.dtype.kind, self.plain.dtype.kind):
            return
        finite = np.isfinite(sample)
        self.unsettled |= finite != np.isfinite(self.plain)
        if not finite.all():
            sample = np.where(finite, sample, np.nan)
        self.low = np.fmin(self.low, sample) if self.samples else sample
        self.high = np.fmax(self.high, sample) if self.samples else sample
        self.samples += 1

    def bounds(self, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Thrice the samples' range, plus the bias that puts the plain result outside it."""
        with np.errstate(all="ignore"):
            low, high, plain = (x.astype(np.float64) for x in (self.low, self.high, self.plain))
            bounds = 3 * (high - low) + np.fmax(0, np.maximum(low - plain, plain - high))
            bounds = bounds.sum(-1)
        either_way = self.unsettled.any(-1) & (np.isfinite(actual) != np.isfinite(expected))
        return np.where(either_way, np.inf, np.where(np.isfinite(bounds), bounds, 0))


class RoundingBounds:
    """Runs the unoptimised build with random rounding, only as often as a comparison needs it.

    `seconds` limits the plain run that comes first. Without that run no element has a bound.
    """

    def __init__(self, plan: Plan, seconds: float = 30, builds: Unoptimised | None = None) -> None:
        self._plan, self._seconds = plan, seconds
        self._builds = builds or Unoptimised(plan.kernel)
        self._ranges: dict[str, _Range] | None = None
        self._seeds: list[int] = []
        self._spent = self._sample_seconds = 0.0

    def start_from(self, plain: Outputs) -> None:
        """Take the outputs of the plain run, which `builds` has just made."""
        self._ranges = {name: _Range(array) for name, array in plain.items()}
        self._sample_seconds = _LEAST_SECONDS + _SLOWDOWN * self._builds.seconds

    def compare(
        self, name: str, actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance
    ) -> Comparison:
        """As `comparison.compare`, where an element may also be off by its own rounding bound."""
        result = compare(name, actual, expected, tolerance)
        if result.passed or not result.mismatches or not self._can_move(actual):
            return result
        if self._ranges is None:
            self._ranges = {}
            with suppress(KernelFault, OutOfTime):
                self.start_from(self._builds.run(self._plan, self._seconds))
        seen, idle = self._ranges.get(name), 0
        while seen and seen.shape == actual.shape:
            if len(self._seeds) > 1:
                before = result.mismatches
                result = compare(name, actual, expected, tolerance, seen.bounds(actual, expected))
                idle = idle + 1 if result.mismatches == before else 0
            is_hopeless = idle >= _IDLE_SAMPLES or idle * result.mismatches >= _IDLE_CHANCES
            gave_up = is_hopeless and self._spent > _SAMPLING_SECONDS
            if result.passed or gave_up or len(self._seeds) == _MOST_SAMPLES:
                break
            self._sample(self._ranges)
        return result

    def _can_move(self, output: np.ndarray) -> bool:
        """An integer is exact, unless it may follow from floats whose bits are left open."""
        from kernelctl.passes.checking.rounding import is_reproducible, rounds

        definition = self._plan.definition
        return rounds(definition) and (is_inexact(output.dtype) or not is_reproducible(definition))

    def _sample(self, ranges: dict[str, _Range]) -> None:
        from kernelctl.passes.checking.rounding import perturb_rounding

        count, started = len(self._seeds), time.monotonic()
        fresh = int(random_stream(count, "rounding").integers(1 << 64, dtype=np.uint64))
        self._seeds.append(seed := self._seeds[-1] ^ (1 << 64) - 1 if count % 2 else fresh)
        with suppress(KernelFault, OutOfTime):  # rounding may tip an index out of its range
            outputs = self._builds.run(self._plan, self._sample_seconds, perturb_rounding, seed)
            for name in outputs.keys() & ranges.keys():
                ranges[name].include(outputs[name])
        self._spent += time.monotonic() - started
