"""The bundled kernels compile for every kind of CPU, and are right on those that run here."""

import numpy as np
import pytest

import kernelctl
from kernelctl.inputs import Request, plan_inputs
from kernelctl.runtime.loading import bundled_names
from kernelctl.targets import get_target

SIZES = {"m": 19, "n": 37, "k": 11}
REGISTERS = {"x86-64-v2": "xmm", "x86-64-v3": "ymm", "x86-64-v4": "zmm", "aarch64": ".4s"}


def arguments(kernel):
    sizes = {name: size for name, size in SIZES.items() if name in kernel.signature.dimensions}
    return list(plan_inputs(kernel, Request(sizes)).build().args)


@pytest.mark.parametrize("name", bundled_names())
def test_every_cpu(name):
    kernel = kernelctl.load(name)
    expected = arguments(kernel)
    expected.append(kernel.reference(*expected) or 0)
    for cpu in REGISTERS:
        compiled = kernel.compile(target=f"cpu:{cpu}")
        assert compiled.module.code.startswith(b"\x7fELF")
        if get_target(f"cpu:{cpu}").unavailable() is None:
            actual = arguments(kernel)
            actual.append(compiled(*actual) or 0)
            for ours, theirs in zip(actual, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, err_msg=cpu)


@pytest.mark.parametrize(("cpu", "register"), REGISTERS.items())
def test_lanes_fill_the_widest_registers(cpu, register):
    assert register in kernelctl.load("gelu").compile(target=f"cpu:{cpu}").listing("asm")


def test_which_keep_checks_and_which_have_no_lanes():
    compiled = [kernelctl.load(name).compile(target="cpu:x86-64-v3") for name in bundled_names()]
    assert [each.name for each in compiled if each.metadata.checks] == ["spmv"]
    scalar = {x.name for x in compiled if not all(y.nest_has_lanes for y in x.metadata.loops)}
    assert scalar == {"histogram"}  # whose lanes would only take turns
