"""What needs no GPU: the PTX itself, and what the target says when it cannot run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kernelctl
from kernelctl import ArgumentError, dims, f32, f64, i16, kernel, prange
from kernelctl.targets import get_target
from kernelctl.targets.cuda.codegen import parameter_bytes
from kernelctl.targets.cuda.target import GENERATIONS
from tests.support.cli import invoke
from tests.support.cuda import ARCHITECTURES, assemble, with_scalars

BUNDLED = sorted(path.stem for path in (Path(__file__).parents[3] / "kernels").glob("*.*"))
(n,) = dims("n")


def ptx_of(source, arch="sm_90"):
    return source.compile(target=f"cuda:{arch}").module.code


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_kernel_assembles_without_spills(name, arch):
    report = assemble(ptx_of(kernelctl.load(name), arch), arch, "-v")
    assert set(re.findall(r"(\d+) bytes spill stores", report)) == {"0"}


def test_llvm_knows_every_generation():
    for generation in GENERATIONS:
        assert f".target sm_{generation}\n".encode() in ptx_of(
            kernelctl.load("saxpy"), f"sm_{generation}"
        )


def test_streaming_is_16_bytes_wide_and_sums_use_shuffles():
    ptx = ptx_of(kernelctl.load("dot")).decode()
    assert re.search(r"ld\.global\.(nc\.)?v4", ptx) and "shfl.sync" in ptx


def test_default_arithmetic_is_rounded_at_each_step():
    @kernel
    def plain(x: f32[n], y: f64[n]):
        for i in prange(n):
            x[i] = np.sqrt(x[i] * x[i] + 1) / x[i]
            y[i] = np.sqrt(y[i] * y[i] + 1) / y[i]

    used = set(re.findall(r"\b(?:add|mul|fma|div|r?sqrt|rcp)\.\S*f\d\d", ptx_of(plain).decode()))
    steps = "add", "mul", "div", "sqrt"
    assert used == {f"{step}.rn.f{bits}" for step in steps for bits in (32, 64)}


def test_no_sign_is_changed_by_an_instruction_that_nvidia_gets_wrong():
    @kernel
    def signs(x: i16[n], y: i16[n]):
        for i in prange(n):
            x[i], y[i] = -x[i], abs(y[i])

    ptx = ptx_of(signs)
    assert b"not.b32" in ptx and b"abs.s32" in ptx and not re.search(rb"neg\.s|abs\.s16", ptx)
    assemble(ptx, "sm_90")


def test_line_tables_leave_the_code_optimised():
    ptx = ptx_of(kernelctl.load("dot").with_settings(debug=True))
    assert b".loc" in ptx and b".target sm_90\n" in ptx
    assemble(ptx, "sm_90")


def test_a_kernel_with_no_device_code_has_empty_ptx():
    @kernel
    def twice(a: f32):
        return 2 * a

    assert b".entry" not in ptx_of(twice)


@pytest.mark.parametrize(("count", "version"), [(500, b"7.0"), (560, b"8.1")])
def test_many_parameters_get_the_version_that_has_room_for_them(tmp_path, count, version):
    ptx = ptx_of(with_scalars(tmp_path, count), "sm_80")
    assert b".version " + version in ptx
    assemble(ptx, "sm_80")


def test_more_parameters_than_any_version_allows_are_refused(tmp_path):
    with pytest.raises(kernelctl.CompileError, match="bytes of parameters"):
        ptx_of(with_scalars(tmp_path, 4100))


def test_parameters_are_measured_with_their_padding():
    ptx = ".entry f(\n.param .u32 a,\n.param .u64 .ptr .global .align 1 b,\n.param .f32 c\n)"
    assert parameter_bytes(f"{ptx}\n.entry g()") == 20


def test_a_driver_before_cuda_12_is_refused_by_its_version(tmp_path):
    pytest.importorskip("cuda.bindings")
    source = "int cuDriverGetVersion(int *version) { return *version = 11040, 0; }"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source.encode(), check=True)
    for words, code in (("targets --json", 0), ("run saxpy --target cuda --json", 5)):
        command = [sys.executable, "-m", "kernelctl", *words.split()]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == code and "driver is for CUDA 11.4" in done.stdout


def test_emit_and_inspect_need_no_device(tmp_path):
    path, target = tmp_path / "saxpy.ptx", ("--target", "cuda:sm_80")
    assert invoke("compile", "saxpy", *target, "--emit", "ptx", "-o", path).code == 0
    (found,) = invoke("inspect", path, "--json").json["kernels"]
    assert (found["demangled_name"], found["arch"]) == (
        "saxpy(float, float const*, float*)",
        "sm_80",
    )
    shown = invoke("inspect", "saxpy", *target, "--show", "ptx").out
    assert re.search(r"// saxpy\.toml:\d+  y\[i\] = .*\n.*\n", shown) and ".loc" not in shown
    assert "ptx_kernel" in invoke("inspect", "saxpy", *target, "--show", "llvm").out
    assert invoke("inspect", "saxpy", *target, "--show", "ir:map").code == 0
    (described,) = invoke("inspect", "saxpy", *target, "--json").json["kernels"]
    assert described["resources"]["workgroup"] % 32 == 0


@pytest.mark.parametrize("name", ["cuda:", "cuda:sm_52", "cuda:sm_90a", "cuda:-1", "cuda:²"])
def test_an_unknown_variant_lists_the_known_ones(name):
    with pytest.raises(ArgumentError, match=r"(?s)unknown target.*sm_80"):
        get_target(name)


@pytest.mark.parametrize(
    ("prelude", "missing"),
    [
        ("sys.modules['cuda'] = None", r"install kernelctl\[cuda\]"),
        ("pass", "no NVIDIA driver|finds no GPU|cuda-bindings"),
    ],
    ids=["bindings", "device"],
)
def test_what_is_missing_exits_5_and_nothing_runs_on_the_cpu(prelude, missing):
    program = f"import sys; {prelude}; from kernelctl.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", program, "run", "saxpy", "n=8", "--target", "cuda"]
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=hidden, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (5, "")
    assert re.search(missing, " ".join(done.stderr.split()))


@pytest.mark.parametrize(("target", "stage"), [("cuda:sm_90", "ptx"), ("cpu:aarch64", "asm")])
def test_a_choice_of_zero_does_not_become_a_minimum_that_keeps_a_negative_one(target, stage):
    @kernel
    def clipped(x: f32[n], y: f64[n]):
        for i in prange(n):
            x[i], y[i] = min(0.0, x[i]), y[i] if y[i] < 0 else 0.0

    listing = clipped.compile(target=target).listing(stage)
    assert re.search(r"setp\.lt\.f32|fcm", listing) and not re.search(r"min\.f|fminnm", listing)
