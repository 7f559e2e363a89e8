"""A machine's bandwidth and arithmetic limits, and how near a timed call came to them."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

_SMALLEST_WORKING_SET = 32 << 10
_MEMORY_WORKING_SETS = (256 << 20, 2 << 30)  # at least, and at most
_SIZE_UNITS = {"K": 1 << 10, "M": 1 << 20}


class Limits(NamedTuple):
    """What `threads` threads reached together."""

    threads: int
    gflop_per_s: dict[str, float]  # by element type: "f32" and "f64"
    gb_per_s: tuple[tuple[int, float], ...]  # by bytes of data; the last is main memory

    @property
    def memory_gb_per_s(self) -> float:
        return self.gb_per_s[-1][1]

    def bandwidth(self, working_set: int) -> float:
        """The roof for that many bytes of data, between those of the sizes on either side."""
        sizes, rates = zip(*self.gb_per_s, strict=True)
        # Less data is never slower to move, so a dip in the curve is noise.
        best = [max(rates[index:]) for index in range(len(rates))]
        return float(np.interp(np.log2(max(working_set, 1)), np.log2(sizes), best))

    def level(self, working_set: int) -> Literal["cache", "memory"]:
        """Data is in cache if the probes moved as much of it clearly faster than from memory."""
        return "cache" if self.bandwidth(working_set) > 1.25 * self.memory_gb_per_s else "memory"


class Roof(NamedTuple):
    """The limit that binds a call."""

    kind: Literal["compute", "cache", "memory"]
    limit: float  # GFLOP/s for "compute", otherwise GB/s
    share: float  # 1 at the limit


def binding_roof(
    limits: Limits,
    gb_per_s: float | None,
    gflop_per_s: float | None,
    working_set: int,
    element: str,
) -> Roof | None:
    """The nearer of the two roofs, or None when neither rate is known."""
    roofs = []
    if gb_per_s:
        bandwidth = limits.bandwidth(working_set)
        roofs.append(Roof(limits.level(working_set), bandwidth, gb_per_s / bandwidth))
    if gflop_per_s:
        peak = limits.gflop_per_s[element]
        roofs.append(Roof("compute", peak, gflop_per_s / peak))
    return max(roofs, key=lambda roof: roof.share, default=None)


def measure_limits(threads: int, largest: int | None = None) -> Limits:
    """Takes a few seconds. `largest` is the amount of data that stands for main memory."""
    from kernelctl.bench.probes import Probes

    sizes = [largest or _memory_working_set()]
    while sizes[0] // 2 >= _SMALLEST_WORKING_SET:
        sizes.insert(0, sizes[0] // 2)
    probes = Probes(threads)
    rates, peaks = dict.fromkeys(sizes, 0.0), {"f32": 0.0, "f64": 0.0}
    # A shared machine has slow spells, so what matters most is measured at several moments.
    order = [sizes[-1], *sizes]
    for size, rate in zip(order, probes.bytes_per_s(order), strict=True):
        rates[size] = max(rates[size], rate / 1e9)
        peaks = {kind: max(peak, probes.flop_per_s(kind) / 1e9) for kind, peak in peaks.items()}
    return Limits(threads, peaks, tuple(rates.items()))


def _memory_working_set() -> int:
    """A power of two that is several times the largest cache."""
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    texts = [file.read_text().strip() for file in files]
    largest = max((int(text[:-1]) * _SIZE_UNITS.get(text[-1], 1) for text in texts), default=0)
    size, most = _MEMORY_WORKING_SETS
    while size < min(4 * largest, most):
        size *= 2
    return size
