"""A pass that is marked optional can be left out, alone or with all the others."""

from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

import kernelctl
from kernelctl.inputs import Request, plan_inputs
from kernelctl.ir.gpu import Capabilities
from kernelctl.passes.cpu.pipeline import CPU_PASSES, run_passes
from kernelctl.passes.gpu.pipeline import gpu_passes, map_kernel
from kernelctl.passes.gpu.state import Decisions
from kernelctl.passes.manager import apply_passes
from kernelctl.runtime.loading import bundled_names
from kernelctl.runtime.options import configured
from kernelctl.targets import get_target
from tests.support.gpu import on_gpu
from tests.support.language import build
from tests.support.language_files import lowered

SIZES = {"m": 19, "n": 70, "k": 11}
MIXED = """
def mixed(x: f32[m, n], bins: u8[n], out: f32[m, n], counts: i64[256], total: i64[1]):
    shifted = x - x.max(axis=1, keepdims=True)
    out[:] = shifted * 2
    for i in prange(m):
        pair = np.zeros(2, f32)
        for j in range(n):
            if j == 0:
                continue
            pair[0] += x[i, j - 1]
            if x[i, j] > 0.5:
                out[i, j] = math.exp(x[i, j])
            else:
                out[i, j] = x[i, min(j + 1, n - 1)]
        out[i, 0] = pair[0]
    for j in prange(n):
        counts[bins[j]] += 1
        total[0] += j
    for j in range(n):
        total[0] += bins[j]
"""
PASSES = {"cpu": CPU_PASSES, "gpu": gpu_passes(Decisions(Capabilities()))}
OPTIONAL = {kind: [x.name for x in passes if x.optional] for kind, passes in PASSES.items()}
MODULES = {"cpu": "kernelctl.passes.cpu.pipeline", "gpu": "kernelctl.passes.gpu.pipeline"}


@cache
def kernels():
    return [build(MIXED), *map(kernelctl.load, bundled_names())]


@contextmanager
def passes_changed(kind, change):
    def run(definition, machine, stop_after, passes, *rest):
        return apply_passes(definition, machine, stop_after, change(passes), *rest)

    with patch(f"{MODULES[kind]}.apply_passes", run), configured(use_cache=False):
        yield


@cache
def changed_by(kind, kernel):
    """The passes that do something to the kernel."""
    found = set()

    def watched(step):
        def run(body, context):
            result = step.run(body, context)
            found.update([step.name] * (result is not body))
            return result

        return step._replace(run=run) if step.optional else step

    with passes_changed(kind, lambda passes: [*map(watched, passes)]):
        if kind == "cpu":
            run_passes(lowered(kernel), get_target("cpu").machine)
        else:
            map_kernel(lowered(kernel), get_target("vulkan:portable").capabilities)
    return found


def arguments(kernel):
    sizes = {name: size for name, size in SIZES.items() if name in kernel.signature.dimensions}
    return list(plan_inputs(kernel, Request(sizes)).build().args)


@cache
def expected(kernel):
    values = arguments(kernel)
    return [*values, kernel.reference(*values) or 0]


def assert_right_without(kind, names, kernel):
    with passes_changed(kind, lambda passes: [x for x in passes if x.name not in names]):
        fresh = kernel.with_settings()
        compiled = fresh.compile(target="cpu") if kind == "cpu" else on_gpu(fresh)
    values = arguments(kernel)
    for ours, theirs in zip([*values, compiled(*values) or 0], expected(kernel), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, err_msg=kernel.name)


@pytest.mark.parametrize(("kind", "name"), [(x, name) for x in PASSES for name in OPTIONAL[x]])
def test_without_one(kind, name):
    affected = (kernel for kernel in kernels() if name in changed_by(kind, kernel))
    assert_right_without(kind, [name], next(affected, kernels()[0]))


@pytest.mark.parametrize("kind", PASSES)
def test_without_any(kind):
    for kernel in kernels():
        assert_right_without(kind, OPTIONAL[kind], kernel)
