import math
import random

import pytest

from kernelctl.bench.statistics import (
    Interval,
    judge,
    median_interval,
    paired_ratio,
    past_limit,
    series_interval,
    spread,
    unpaired_ratio,
)


@pytest.mark.parametrize("count", [8, 9, 12, 16, 24, 100, 385, 1500])
def test_the_interval_is_the_narrowest_with_99_percent_confidence(count):
    _, low, high = median_interval(range(count))

    def chance_of_missing(dropped):
        return 2 * sum(math.comb(count, heads) for heads in range(dropped + 1)) / 2**count

    assert high == count - 1 - low
    assert chance_of_missing(low) <= 0.01 < chance_of_missing(low + 1)


def test_too_few_values_give_their_whole_range():
    assert median_interval([5]) == (5, 5, 5)
    assert median_interval([3, 9, 4]) == (4, 3, 9)


def test_the_interval_holds_the_median_of_skewed_noise():
    generator = random.Random(1)
    intervals = [
        median_interval([generator.expovariate(1) for _ in range(24)]) for _ in range(2000)
    ]
    misses = sum(not low <= math.log(2) <= high for _, low, high in intervals)
    assert 0 < misses <= 20


def test_spread_ignores_outliers():
    assert spread([98, 99, 100, 101, 10_000]) == pytest.approx(0.01)


def test_drift_widens_the_interval_of_a_series():
    drifting = [100 + index / 20 for index in range(400)]
    shuffled = random.Random(2).sample(drifting, 400)
    wide, narrow = series_interval(drifting), series_interval(shuffled)
    assert wide.value == narrow.value
    assert wide.high - wide.low > 2 * (narrow.high - narrow.low)


def test_pairing_cancels_what_slows_both_sides():
    old = [100.0 * (1 + index % 7) for index in range(24)]
    assert paired_ratio([1.3 * time for time in old], old) == pytest.approx((1.3, 1.3, 1.3))


def test_swapping_the_sides_inverts_the_ratio():
    generator = random.Random(3)
    first, second = ([generator.uniform(1, 2) for _ in range(30)] for _ in range(2))
    value, low, high = paired_ratio(first, second)
    assert paired_ratio(second, first) == pytest.approx((1 / value, 1 / high, 1 / low))


def test_an_unpaired_ratio_takes_the_worst_of_both_intervals():
    assert unpaired_ratio(Interval(200, 150, 240), Interval(100, 80, 150)) == (2, 1, 3)


@pytest.mark.parametrize(
    ("low", "value", "high", "limit", "verdict", "fails"),
    [
        (1.25, 1.30, 1.35, 0.1, "slower", True),
        (1.05, 1.30, 1.60, 0.1, "inconclusive", False),
        (1.10, 1.30, 1.60, 0.1, "inconclusive", False),
        (1.06, 1.07, 1.08, 0.1, "slower", False),
        (1.25, 1.30, 1.35, 0.5, "slower", False),
        (0.95, 1.00, 1.07, 0.1, "same", False),
        (1.01, 1.02, 1.03, 0.1, "same", False),
        (1.02, 1.03, 1.04, 0.01, "slower", True),
        (0.99, 1.00, 1.01, 0.0, "inconclusive", False),
        (0.50, 0.60, 0.95, 0.1, "faster", False),
        (0.50, 0.90, 1.05, 0.1, "inconclusive", False),
        (0.98, 1.00, 1.02, None, "same", False),
        (0.95, 1.00, 1.07, None, "inconclusive", False),
        (1.02, 1.30, 1.60, None, "slower", False),
        (0.70, 0.80, 0.90, None, "faster", False),
    ],
)
def test_verdicts(low, value, high, limit, verdict, fails):
    ratio = Interval(value, low, high)
    assert judge(ratio, limit) == verdict
    assert (limit is not None and past_limit(ratio, limit)) == fails
