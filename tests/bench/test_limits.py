import pytest

from kernelctl.bench.limits import Limits, binding_roof, measure_limits
from kernelctl.bench.results import Case, Result
from kernelctl.bench.statistics import Interval
from kernelctl.report.counting import Work

MIB = 1 << 20
# The dip at 1 MiB is noise: less data can never be slower to move than more.
CURVE = ((MIB // 2, 400), (MIB, 90), (8 * MIB, 120), (64 * MIB, 31), (256 * MIB, 30))
LIMITS = Limits(2, {"f32": 200, "f64": 100}, CURVE)


@pytest.mark.parametrize(
    ("size", "rate", "level"),
    [(8, 400, "cache"), (MIB, 120, "cache"), (128 * MIB, 30.5, "memory"), (1 << 40, 30, "memory")],
)
def test_the_bandwidth_roof_depends_on_the_amount_of_data(size, rate, level):
    assert (LIMITS.bandwidth(size), LIMITS.level(size)) == (rate, level)


def test_the_nearer_roof_binds():
    assert binding_roof(LIMITS, 27, 5, 300 * MIB, "f32") == ("memory", 30, 0.9)
    assert binding_roof(LIMITS, 60, 5, 8 * MIB, "f32") == ("cache", 120, 0.5)
    assert binding_roof(LIMITS, 3, 80, 300 * MIB, "f64") == ("compute", 100, 0.8)
    assert binding_roof(LIMITS, None, None, MIB, "f32") is None


def test_a_far_roof_is_not_said_to_bind_when_the_other_is_unknown():
    def roof(work):
        time = Interval(100, 100, 100)
        return Result(Case("k", "cpu", ()), "", {}, [100], 1, time, work, 1 << 30, "f32").roof(
            LIMITS
        )

    assert roof(Work(None, 30, 30)) is None
    assert roof(Work(0, 30, 30)) == ("memory", 30, 0.02)
    assert roof(Work(None, 1200, 1200)) == ("memory", 30, 0.8)


def test_the_probes_run():
    limits = measure_limits(2, largest=64 << 10)
    assert [size for size, _ in limits.gb_per_s] == [32 << 10, 64 << 10]
    # No two cores reach these, but a loop that LLVM had deleted would.
    rates = [*limits.gflop_per_s.values(), *(rate for _, rate in limits.gb_per_s)]
    assert all(0 < rate < 5000 for rate in rates)
