"""Medians, their confidence intervals, and verdicts. Nothing here assumes a shape for the noise."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

CONFIDENCE = 0.99
# With fewer values, not even their whole range holds the median with that confidence.
LEAST_FOR_CONFIDENCE = 8
# Where code and data happen to lie in memory moves a time by this much, so less is no change.
NOISE = 0.05
_BATCHES = 16

Verdict = Literal["same", "faster", "slower", "inconclusive"]


class Interval(NamedTuple):
    """An estimate with its confidence interval."""

    value: float
    low: float
    high: float


def spread(samples: Sequence[float]) -> float:
    """The median distance from the median, as a share of it."""
    middle = median(samples)
    return median(abs(sample - middle) for sample in samples) / middle


def median_interval(values: Sequence[float]) -> Interval:
    """From independent values: the number below the true median is that of heads in coin tosses."""
    ordered = sorted(values)
    count = len(ordered)
    allowed = 2**count // round(2 / (1 - CONFIDENCE))
    dropped, ways, tail = 0, count, 1 + count
    while tail <= allowed:
        dropped += 1
        ways = ways * (count - dropped) // (dropped + 1)
        tail += ways
    return Interval(median(ordered), ordered[dropped], ordered[-1 - dropped])


def series_interval(samples: Sequence[float]) -> Interval:
    """The median of consecutive samples.

    Neighbours share the machine's mood, so only the medians of long stretches count as independent.
    """
    batches = min(_BATCHES, len(samples))
    edges = [len(samples) * index // batches for index in range(batches + 1)]
    medians = [median(samples[edges[index] : edges[index + 1]]) for index in range(batches)]
    _, low, high = median_interval(medians)
    middle = median(samples)
    return Interval(middle, min(low, middle), max(high, middle))


def paired_ratio(new: Sequence[float], old: Sequence[float]) -> Interval:
    """New over old, from times taken side by side, so that what slows both cancels."""
    logarithms = [math.log(first / second) for first, second in zip(new, old, strict=True)]
    return Interval(*map(math.exp, median_interval(logarithms)))


def unpaired_ratio(new: Interval, old: Interval) -> Interval:
    return Interval(new.value / old.value, new.low / old.high, new.high / old.low)


def past_limit(ratio: Interval, limit: float) -> bool:
    """Whether the whole interval is a slowdown of more than `limit`."""
    return ratio.low > 1 + limit


def judge(ratio: Interval, limit: float | None = None) -> Verdict:
    """With a `limit`, an interval that lies on both sides of it is always inconclusive."""
    reach = 1 + (NOISE if limit is None else limit)
    change = min(reach, 1 + NOISE)
    if limit is not None and ratio.low <= reach < ratio.high:
        return "inconclusive"
    if ratio.low > 1 and ratio.value > change:
        return "slower"
    if ratio.high < 1 and ratio.value < 1 / change:
        return "faster"
    return "same" if 1 / reach <= ratio.low and ratio.high <= reach else "inconclusive"
