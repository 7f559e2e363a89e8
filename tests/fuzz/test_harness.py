"""The fuzzer must be able to fail."""

import tomllib
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.fuzz import cpython, damage, plain_python
from tests.fuzz.cases import Build, Case, Inputs, from_table, to_toml
from tests.fuzz.comparing import Outcome, compare
from tests.fuzz.features import Program
from tests.fuzz.generator import generate
from tests.fuzz.inputs import make_arguments
from tests.fuzz.shrinking import shrink
from tests.fuzz.worker import Worker
from tests.support.agreement import difference
from tests.support.language import cpu_only

SOUND = Case("def fuzzed(x: f32[n]):\n    x[0] = 1\n", (Build(),), (Inputs({"n": 9}),))


def test_a_seed_always_gives_the_same_case():
    assert generate(5) == generate(5) != generate(6)


def test_a_report_can_be_replayed():
    for case in map(generate, range(50)):
        case = case._replace(builds=case.builds[:1], inputs=case.inputs[-1:])
        assert from_table(tomllib.loads(to_toml("name", case))["name"]) == case


def test_each_kind_of_difference_is_seen():
    def outcome(first=0.0, **changes):
        made = Outcome(*make_arguments(SOUND, SOUND.inputs[0]), **changes)
        made.arguments["x"][0] = first
        return made

    stray, faulty = outcome(), outcome(fault=KernelFault("bad"))
    stray.memories[0][2000] ^= 1
    assert compare(SOUND, {}, outcome(np.nan), outcome(np.nan)) is None
    assert compare(SOUND, {}, outcome(-0.0), outcome()).kind == "mismatch"
    assert compare(SOUND, {}, outcome(result=1), outcome(result=2)).kind == "mismatch"
    assert compare(SOUND, {}, stray, outcome()).kind == "stray write"
    for settings in {}, {"lanes": 1}:
        assert compare(SOUND, settings, outcome(), faulty).kind == "fault"
        assert compare(SOUND, settings, faulty, outcome()).kind == "fault"


@cpu_only
@pytest.mark.parametrize(
    ("prelude", "kind"),
    [
        (
            "from tests.support.language_memory import guarded\n"
            "np.lib.stride_tricks.as_strided(guarded(np.zeros(3)), (4,))[3]\n",
            "crash",
        ),
        ("while True: pass\n", "hang"),
    ],
    ids=["past a guard page", "endless"],
)
def test_the_worker_outlives(prelude, kind):
    with Worker() as worker:
        failure, _ = worker.check(SOUND._replace(source=prelude + SOUND.source), seconds=0.5)
        assert failure.kind == kind
        assert worker.check(SOUND) is None


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("return a + 1", "WRONG VALUE"),
        ("return x[0] + 300", "PYTHON RAISES"),
        ("return x[a]", "NEEDLESS FAULT"),
    ],
)
def test_each_difference_from_cpython_is_seen(monkeypatch, body, verdict):
    def wrong(x, a):
        if verdict == "NEEDLESS FAULT":
            raise KernelFault("bad")
        return a

    monkeypatch.setattr(cpython, "kernel", lambda _: wrong)
    runs = [({"x": np.uint8([1]), "a": 0}, {})]
    _, failure = cpython.check(plain_python.HEADER, f"def fuzzed(x, a):\n    {body}\n", runs)
    assert failure.startswith(verdict)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (1, True),
        (np.float64(1), 1.0),
        ((1, (2,)), (1, [2])),
        ((1, 2), namedtuple("Pair", "a b")(1, 2)),
        ([1], [1, 2]),
        ({1: 2, 3: 4}, {3: 4, 1: 2}),
        ({1}, {1.0}),
        (np.zeros(2, "f4"), np.zeros(2)),
        (np.zeros(2), np.array([0, 1e-300])),
        (np.zeros(1, "i4,f4"), np.ones(1, "i4,f4")),
        (SimpleNamespace(a=None), SimpleNamespace(a=0)),
        ("a", "b"),
    ],
)
def test_values_are_compared_deeply(ours, theirs):
    assert difference(ours, theirs)
    assert difference(theirs, theirs) is None


@pytest.mark.parametrize("body", ["return 2", "x[0] = 1; return 1", "raise ValueError"])
def test_each_difference_in_a_feature_is_seen(body):
    text = f"def other(x):\n    {body}\ndef fuzzed(x):\n    return 1\n"

    def swapped(function):
        def wrong(x):
            return function(x)

        wrong.__wrapped__, wrong.reference = function.__globals__["other"], function
        return wrong

    program = Program(text, [(np.zeros(1),)], decorator=swapped)
    assert cpython.check_program(program)[1].startswith("DIFFERS")


def test_damage_reports_any_error_but_a_compile_error(monkeypatch):
    monkeypatch.setattr("kernelctl.frontend.lowering.statements.condition", lambda *_: [].pop())
    assert any("IndexError" in damage.try_seed(seed) for seed in range(20))


def test_shrinking_keeps_only_what_the_failure_needs():
    case = next(case for case in map(generate, range(100)) if "while " in case.source)
    case = case._replace(inputs=case.inputs[-1:], builds=(Build({"lanes": 4}, eager=True),))
    small = shrink(case, lambda candidate: "while " in candidate.source, steps=2000)
    assert len(small.source.splitlines()) <= 6
    assert "while 1:\n" in small.source or "while True:\n" in small.source
    assert (small.builds, set(small.inputs[0].sizes.values())) == ((Build(),), {1})
