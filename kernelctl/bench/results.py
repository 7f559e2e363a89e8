"""What `bench` learns about one kernel at one size."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kernelctl.bench.limits import Limits, Roof, binding_roof
from kernelctl.bench.statistics import Interval, Verdict, spread
from kernelctl.report.counting import Work
from kernelctl.targets.gpu.activity import Transfers


class Case(NamedTuple):
    """What a result is paired by."""

    name: str
    target: str
    sizes: tuple[tuple[str, int], ...]
    swept: tuple[tuple[str, Any], ...] = ()  # swept values that are no dimension

    @property
    def bindings(self) -> str:
        return " ".join(f"{name}={value}" for name, value in (*self.sizes, *self.swept))

    def __str__(self) -> str:
        return f"{self.name} {self.bindings}".rstrip()


class Contrast(NamedTuple):
    """New time against old."""

    old_ns: float
    ratio: Interval
    verdict: Verdict
    differences: Sequence[str] = ()  # between the two sides' outputs


class Result(NamedTuple):
    case: Case
    id: str
    tuned: Mapping[str, int]
    samples: Sequence[float]
    calls_per_sample: int
    time: Interval
    work: Work
    working_set: int  # bytes
    element: str  # the float type whose peak applies
    contrast: Contrast | None = None
    counters: Mapping[str, float] | None = None
    transfers: Transfers | None = None  # on a GPU, and no part of the samples

    @property
    def gb_per_s(self) -> float | None:
        return None if self.work.bytes is None else self.work.bytes / self.time.value

    @property
    def gflop_per_s(self) -> float | None:
        return None if self.work.operations is None else self.work.operations / self.time.value

    def roof(self, limits: Limits | None) -> Roof | None:
        """With one count unknown, the other's roof is named only if it is near enough to bind."""
        if limits is None:
            return None
        roof = binding_roof(limits, self.gb_per_s, self.gflop_per_s, self.working_set, self.element)
        counted = self.gb_per_s is not None and self.gflop_per_s is not None
        return roof if roof and (counted or roof.share >= 0.5) else None

    def describe(self, limits: Limits | None) -> dict[str, Any]:
        """The keys of `bench --json`."""
        roof = self.roof(limits)
        record = {
            "name": self.case.name,
            "id": self.id,
            "target": self.case.target,
            "sizes": dict(self.case.sizes),
            "swept": dict(self.case.swept),
            "tuned": dict(self.tuned),
            "median_ns": self.time.value,
            "min_ns": min(self.samples),
            "spread": spread(self.samples),
            "gb_per_s": self.gb_per_s,
            "gflop_per_s": self.gflop_per_s,
            "roof": roof._asdict() if roof else None,
        }
        if contrast := self.contrast:
            record |= {
                "ratio": contrast.ratio.value,
                "ratio_low": contrast.ratio.low,
                "ratio_high": contrast.ratio.high,
                "verdict": contrast.verdict,
                "old_median_ns": contrast.old_ns,
                "differences": list(contrast.differences),
            }
        if self.transfers:
            record["transfers"] = self.transfers._asdict()
        if self.counters is not None:
            record["counters"] = dict(self.counters)
        return record | {"calls_per_sample": self.calls_per_sample, "samples_ns": self.samples}
