"""Each command, with `--target vulkan`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernelctl
from kernelctl.cache.entry import CacheEntry
from kernelctl.targets.vulkan.device import CUT_LOOP
from tests.support.cli import invoke
from tests.support.vulkan import require_driver, spirv_tool

KERNELS = Path(__file__).parents[3] / "kernels"
VULKAN = ("--target", "vulkan")


@pytest.mark.parametrize("prelude", ["", "sys.modules['vulkan'] = None"], ids=["driver", "package"])
def test_compiling_needs_no_driver_and_running_says_what_is_missing(tmp_path, prelude):
    code = f"""
import sys
from kernelctl.cli import main
{prelude}
assert main(["compile", "dot", "--emit", "spirv", "-o", "dot.spv", "--target", "vulkan"]) == 0
assert main(["inspect", "dot", "--show", "spirv", "--target", "vulkan"]) == 0
sys.exit(main(["run", "dot", "--target", "vulkan"]))
"""
    nothing = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "none.json"))
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env={**os.environ, **nothing, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 5, done.stderr
    assert ("kernelctl[vulkan]" if prelude else "install") in done.stderr
    assert "OpEntryPoint GLCompute" in done.stdout
    spirv_tool("spirv-val", data=(tmp_path / "dot.spv").read_bytes())


def test_the_listing_describes_each_entry_point():
    text = invoke("inspect", "softmax", "--show", "spirv", *VULKAN).out
    for fragment in ("capabilities: Shader", "workgroup size: ", "shared bytes: ", "bindings: "):
        assert fragment in text
    assert "out: buffer address" in text
    assert "e = math.exp(x[i, j] - top)" in text


def test_an_entry_is_equal_after_a_round_trip(cache_dir):
    first, second = (kernelctl.load("dot").compile(target="vulkan") for _ in range(2))
    assert isinstance(second.entry, CacheEntry)
    assert (first.cached, second.cached) == (False, True)
    assert second.entry == first.entry
    assert second.module.entrypoint.encode() in second.module.code


def test_devices_are_listed_and_chosen_by_number():
    require_driver()
    records = {x["name"]: x for x in invoke("targets", "--json").json["targets"]}
    assert records["vulkan:0"]["runs"] and records["vulkan:0"]["device"]
    assert invoke("run", "dot", "x=[1, 2]", "y=[3, 4]", "--target", "vulkan:0", "--json").json[
        "result"
    ] == pytest.approx(11)
    absent = invoke("run", "dot", "--target", "vulkan:99")
    assert absent.code == 5 and "vulkan:0 is" in absent.err
    assert invoke("run", "dot", "--target", "vulkan:fast").code == 2


def test_every_bundled_kernel_matches_its_reference():
    require_driver()
    result = invoke("run", KERNELS, "--check", *VULKAN)
    assert result.code == 0, result.out + result.err


@pytest.mark.parametrize("name", ["dot", "softmax", "histogram"])
def test_portable_code_runs_too(name):
    require_driver()
    result = invoke("run", name, "--check", "--target", "vulkan:portable")
    assert result.code == 0, result.out + result.err


def test_bench_times_by_the_devices_clock():
    require_driver()
    (result,) = invoke("bench", "saxpy", "n=1000", *VULKAN, "--json").json["results"]
    assert result["target"] == "vulkan"
    assert 0 < result["min_ns"] <= result["median_ns"]


def test_tune_tries_workgroups(cache_dir):
    require_driver()
    result = invoke("tune", "saxpy", "n=1000", "--budget", "1", *VULKAN, "--json")
    assert result.code == 0, result.err
    assert "workgroup" in json.dumps(result.json)


def test_a_trace_has_the_launch(tmp_path):
    require_driver()
    result = invoke("run", "saxpy", "n=1000", *VULKAN, "--trace", tmp_path / "run.pftrace")
    assert result.code == 0, result.err
    assert b"workgroup" in (tmp_path / "run.pftrace").read_bytes()


def test_a_kernel_that_never_ends_is_stopped_and_the_next_one_runs(tmp_path):
    require_driver()
    (tmp_path / "spin.toml").write_text("""
body = '''
for i in prange(n):
    while x[i] >= 0:
        x[i] = (x[i] + 1) % 1000
'''
args = { x = "i64[n]" }
""")
    result = invoke("run", tmp_path / "spin.toml", "n=40", "--timeout", "2", *VULKAN)
    assert result.code == 4
    assert "time limit" in result.err or CUT_LOOP in result.err
    assert invoke("run", "spmv", "--check", *VULKAN).code == 0
