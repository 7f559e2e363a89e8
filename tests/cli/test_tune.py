"""Candidates are really compiled and checked here, but their times are simulated."""

import pytest

from kernelctl.bench import tuning
from tests.support.bench import SimulatedClock, bench, write_kernel
from tests.support.cli import invoke


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, cache_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tuning, "_CPU_SPACE", {"lanes": (2, 1), "unroll": (3,)})
    write_kernel("scale.toml")


@pytest.fixture
def simulate(monkeypatch):
    def install(time_of, spoil=lambda settings: False):
        """`time_of(settings, calls)` is the time of a candidate that has been timed so often."""
        clock, real = SimulatedClock(), tuning.kernel_contestant

        def contestant(compiled, *arguments, **keywords):
            outputs, settings = (
                real(compiled, *arguments, **keywords).outputs,
                compiled.metadata.settings,
            )
            sampler = clock.sampler(1e6)
            sampler.time = lambda: sampler.run(1) and time_of(settings, len(sampler.samples))
            outputs["out"] += spoil(settings)
            return tuning.Contestant(sampler, outputs)

        monkeypatch.setattr(tuning, "kernel_contestant", contestant)

    return install


def tune(*words):
    return invoke("tune", "scale.toml", "--budget", "1000", "--json", *words)


def tuned(*words):
    return bench("scale.toml", "--json", *words).json["results"][0]["tuned"]


def two_lanes_win(settings, calls):
    return 500 if settings.lanes == 2 and settings.unroll is None else 1000


def test_the_winner_serves_its_size_class_until_the_body_changes(simulate):
    simulate(two_lanes_win)
    found = tune("n=1000").json
    assert (found["settings"], found["stored"], found["complete"]) == ({"lanes": 2}, True, True)
    assert found["ratio"] == pytest.approx(0.5)
    assert invoke("cache", "ls", "--json").json["kernels"] == []
    assert (tuned("n=1100"), tuned("n=100000")) == ({"lanes": 2}, {})
    write_kernel("scale.toml", "out[i] = 3 * x[i]")
    assert tuned("n=1000") == {}


def test_later_candidates_build_on_the_best_so_far(simulate):
    simulate(two_lanes_win)
    tried = [candidate["settings"] for candidate in tune().json["candidates"]]
    assert tried[:2] == [{"lanes": 2}, {"lanes": 2, "unroll": 3}]


def test_a_fast_wrong_answer_is_rejected(simulate):
    simulate(two_lanes_win, spoil=lambda settings: settings.lanes == 2)
    result = tune()
    assert result.json["candidates"][0]["outcome"] == "wrong answer"
    assert "lanes=2 was rejected" in result.err
    assert result.json["settings"] == tuned() == {}


def test_a_candidate_is_allowed_each_elements_own_rounding(simulate):
    simulate(two_lanes_win)
    result = invoke("tune", "layernorm", "m=200", "n=500", "--budget", "1000", "--json")
    assert result.json["settings"] == {"lanes": 2} and "rejected" not in result.err
    simulate(two_lanes_win, spoil=lambda settings: 1e-4 * (settings.lanes == 2))
    result = invoke("tune", "layernorm", "m=200", "n=500", "--budget", "1000", "--json")
    assert result.json["candidates"][0]["outcome"] == "wrong answer"


def test_a_hopeless_candidate_is_stopped(monkeypatch):
    monkeypatch.setattr(tuning, "_HOPELESS_FACTOR", 0)
    monkeypatch.setattr(tuning, "_HOPELESS_SECONDS", 1e-6)
    write_kernel("scale.toml", "while out[i] < 1e5: out[i] += 1")
    result = tune("n=2000")
    assert {item["outcome"] for item in result.json["candidates"]} <= {"too slow", "same code"}
    assert (result.code, result.json["settings"], "rejected" in result.err) == (0, {}, False)


def test_every_candidate_starts_from_the_same_arrays():
    write_kernel("scale.toml", "out[i] += x[i]")
    outcomes = [item["outcome"] for item in tune("--budget", "2").json["candidates"]]
    assert "timed" in outcomes and "wrong answer" not in outcomes


def test_a_lucky_winner_is_not_confirmed(simulate):
    simulate(lambda settings, calls: 500 if settings.lanes == 2 and calls < 72 else 1000)
    found = tune().json
    assert found["candidates"][0]["ratio"] == pytest.approx(0.5)
    assert (found["settings"], found["ratio"]) == ({}, pytest.approx(1))


def test_a_short_search_keeps_an_earlier_winner_and_a_full_one_replaces_it(simulate, monkeypatch):
    simulate(two_lanes_win)
    tune()
    monkeypatch.setattr(tuning, "is_gain", lambda ratio: False)
    found = tune("--budget", "1e-6").json
    assert (len(found["candidates"]), found["complete"], found["stored"]) == (1, False, False)
    assert tuned() == {"lanes": 2}
    assert tune().json["stored"] and tuned() == {}


def test_settings_that_the_user_fixed_are_not_searched(simulate):
    simulate(two_lanes_win)
    assert [x["settings"] for x in tune("--set", "lanes=4").json["candidates"]] == [{"unroll": 3}]
    result = tune("--set", "lanes=4", "--set", "unroll=1")
    assert result.code == 2 and "fixes every setting" in result.err


def test_without_a_cache_it_says_that_nothing_was_stored(simulate):
    simulate(two_lanes_win)
    result = invoke("tune", "scale.toml", "--no-cache")
    assert "lanes=2 wins" in result.out and "not stored" in result.err


def test_a_kernel_that_faults_is_not_tuned():
    write_kernel("scale.toml", "out[i] = x[i + 1]")
    assert tune().code == 4
