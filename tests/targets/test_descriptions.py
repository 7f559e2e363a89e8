"""A machine's description decides what the passes do, and is part of its target's identity."""

from unittest.mock import patch

from kernelctl.ir.gpu import Tuning
from kernelctl.ir.machine import Memory
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.targets import get_target
from tests.support.language import build
from tests.support.language_files import lowered
from tests.support.passes import AVX2


def test_a_threshold_changes_the_code():
    definition = lowered(build("def f(x: f32[n], y: f32[n]):\n    y[:] = x + 1"))

    def streams(memory):
        remarks = run_passes(definition, AVX2._replace(memory=memory), "stream-stores").remarks
        return any("past the cache" in remark.message for remark in remarks)

    assert streams(Memory())
    assert not streams(Memory(store_bound_cycles=0))


def test_a_threshold_changes_the_identity():
    cpu, gpu = get_target("cpu:x86-64-v3"), get_target("cuda:sm_90")
    for target, field, other in (
        (cpu, "machine", cpu.machine._replace(memory=Memory(last_cache_bytes=1 << 20))),
        (gpu, "capabilities", gpu.capabilities._replace(tuning=Tuning(long_row=128))),
    ):
        before = target.identity()
        with patch.object(target, field, other):
            assert target.identity() != before
