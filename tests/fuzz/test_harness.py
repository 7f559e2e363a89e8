"""The fuzzer must be able to fail."""

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.fuzz.comparing import Outcome, compare
from tests.fuzz.generator import Case, Inputs, generate
from tests.fuzz.inputs import make_arguments
from tests.fuzz.program import HEADER, Array, Axis
from tests.fuzz.shrinking import shrink
from tests.fuzz.worker import Worker
from tests.support.language import cpu_only


def case_of(body):
    source = f"{HEADER}\n\ndef fuzzed(x: f32[n]):\n    {body}\n"
    return Case(source, (Array("x", "f32", (Axis("n"),)),), (), ({},), (Inputs(0, {"n": 9}, {}),))


def test_a_seed_always_gives_the_same_case():
    assert generate(5) == generate(5) != generate(6)


def test_each_kind_of_difference_is_seen():
    case = case_of("pass")

    def outcome(first=0.0, **changes):
        made = Outcome(*make_arguments(case, case.inputs[0]), **changes)
        made.arguments["x"][0] = first
        return made

    stray = outcome()
    stray.memories[0][2000] ^= 1
    assert compare(case, {}, outcome(np.nan), outcome(np.nan)) is None
    assert compare(case, {}, outcome(-0.0), outcome()).kind == "mismatch"
    assert compare(case, {}, outcome(result=1), outcome(result=2)).kind == "mismatch"
    assert compare(case, {}, outcome(), outcome(fault=KernelFault("bad"))).kind == "fault"
    assert compare(case, {}, stray, outcome()).kind == "stray write"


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
    sound = case_of("x[0] = 1")
    with Worker() as worker:
        failure, _ = worker.check(sound._replace(source=sound.source + prelude), patience=3)
        assert failure.kind == kind
        assert worker.check(sound) is None


def test_shrinking_keeps_only_what_the_failure_needs():
    case = next(case for case in map(generate, range(100)) if "while " in case.source)
    case = case._replace(inputs=case.inputs[-1:], settings=({"lanes": 4},))
    small = shrink(case, lambda candidate: "while " in candidate.source, seconds=60)
    assert len(small.source.removeprefix(HEADER).strip().splitlines()) <= 6
    assert "while 1:\n" in small.source or "while True:\n" in small.source
    assert (small.settings, set(small.inputs[0].sizes.values())) == (({},), {1})
