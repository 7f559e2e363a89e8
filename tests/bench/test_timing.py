import random
from itertools import cycle, groupby

import pytest

from kernelctl.bench.statistics import judge, past_limit
from kernelctl.bench.timing import Sampler, sample_alone, sample_together
from tests.support.bench import SimulatedClock, shared_runner


def gate(clock, ratio, seconds=5):
    new, old = clock.sampler(ratio * 400_000), clock.sampler(400_000)
    found = sample_together(new, old, seconds, lambda x: judge(x, 0.1) != "inconclusive")
    return found, len(new.samples)


def test_short_calls_are_batched_and_the_clock_is_not_counted():
    sampler = SimulatedClock().sampler(12, overhead=500)
    assert sample_alone(sampler, 1).value == pytest.approx(12)
    assert sampler.repeats > 10_000


def test_warm_up_is_left_out():
    clock = SimulatedClock(lambda now: 3 if now < 40_000_000 else 1)
    sampler = clock.sampler(1_000_000)
    sample_alone(sampler, 1)
    assert max(sampler.samples) == 1_000_000


def test_noise_gets_more_samples_until_the_budget_ends():
    steady, noisy = SimulatedClock(), SimulatedClock(shared_runner(0))
    samplers = [clock.sampler(500_000) for clock in (steady, noisy)]
    for sampler in samplers:
        sample_alone(sampler, 1)
    assert steady.time < 0.2e9 and 1e9 <= noisy.time < 1.02e9
    assert len(samplers[1].samples) > 2 * len(samplers[0].samples)


def test_a_call_longer_than_the_budget_gets_the_least_samples():
    sampler = SimulatedClock().sampler(5e9)
    sample_alone(sampler, 1, least=3)
    assert sampler.samples == [5e9] * 3


def test_restoring_comes_before_every_call_and_outside_the_timer():
    clock, steps = SimulatedClock(), []

    def restore():
        clock.time += 7_000
        steps.append("restore")

    def run(repeats):
        clock.time += 100 * repeats
        steps.extend(["call"] * repeats)
        return 100 * repeats

    assert sample_alone(Sampler(run, restore, clock=clock), 0.01).value == 100
    assert steps == ["restore", "call"] * (len(steps) // 2)


def test_a_listener_hears_each_call():
    heard = []
    sampler = SimulatedClock().sampler(100, on_call=lambda start, taken: heard.append(start))
    sampler.warm_up(1)
    before = len(heard)
    sampler.sample()
    assert len(heard) == before + 1 < 100
    assert heard == sorted(set(heard))


def test_rounds_are_interleaved_in_both_orders():
    clock, order = SimulatedClock(), []
    new, old = (clock.sampler(30e6, on_call=lambda *_, x=x: order.append(x)) for x in "no")
    sample_together(new, old, 10, lambda ratio: True)
    timed = order[-48:]
    rounds = ["".join(timed[index : index + 2]) for index in range(0, 48, 2)]
    assert set(rounds) == {"no", "on"}
    assert max(len(list(run)) for _, run in groupby(rounds)) > 1


def test_separate_pools_get_a_pause_before_each_turn():
    clock = SimulatedClock()
    sample_together(clock.sampler(1e6), clock.sampler(1e6), 5, lambda _: True, separate_pools=True)
    assert clock.pauses == 48


@pytest.mark.parametrize(("ratio", "failures"), [(1.3, 100), (1.0, 0), (0.7, 0)])
def test_the_gate_on_a_noisy_machine(ratio, failures):
    found = [gate(SimulatedClock(shared_runner(seed)), ratio)[0] for seed in range(100)]
    assert sum(past_limit(interval, 0.1) for interval in found) == failures
    assert sum(low <= ratio <= high for _, low, high in found) >= 95


def test_a_core_that_comes_free_at_each_tick_hides_no_slowdown():
    """The microseconds are a real run's, beside a program that kept one of two cores busy."""
    clock = SimulatedClock()
    new, old = clock.sampler(1e6), clock.sampler(1e6)
    new.time = cycle([1647, 1630, 1031, 1622, 1612, 1026, 1662, 1614, 1021]).__next__
    old.time = cycle([1251, 1242, 1009, 1255, 1237, 1033, 1262, 1233, 1087]).__next__
    new.warm_up = old.warm_up = lambda seconds: 1e6
    assert past_limit(sample_together(new, old, 1, lambda ratio: True), 0.25)


def test_a_result_on_the_limit_samples_longer_and_nearly_always_stays_inconclusive():
    generator = random.Random(5)

    def trial(ratio):
        return gate(SimulatedClock(lambda now: generator.lognormvariate(0, 0.1)), ratio, seconds=1)

    few = trial(2.0)[1]
    unclear = [trial(1.1) for _ in range(100)]
    counts = [count for found, count in unclear if judge(found, 0.1) == "inconclusive"]
    # Each of the five looks has one chance in a hundred of missing the true ratio.
    assert len(counts) >= 95
    assert min(counts) > 10 * few
