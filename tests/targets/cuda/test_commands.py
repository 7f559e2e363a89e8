"""The commands on a GPU. Without one, test_simulated.py runs these on the simulated driver."""

import pytest

from kernelctl.targets import get_target
from tests.support.cli import invoke
from tests.support.cuda import require_gpu

CUDA = "--target", "cuda"


@pytest.fixture(autouse=True)
def _gpu(cache_dir):
    require_gpu()


def succeed(*words):
    result = invoke(*words)
    assert result.code == 0, result.err
    return result


def test_run_checks_and_shows_copies_apart():
    record = succeed("run", "saxpy", "n=1000", *CUDA, "--check", "--json").json
    assert record["check"]["passed"] and record["target"] == "cuda"
    copies = record["transfers"]
    assert (copies["to_device_bytes"], copies["from_device_bytes"]) == (8000, 4000)
    assert 0 < record["device_ns"] < record["time_ns"]
    assert "copying" in succeed("run", "saxpy", "n=1000", *CUDA).out


def test_a_fault_exits_4(tmp_path):
    path = tmp_path / "pick.toml"
    path.write_text(
        'body = "for i in prange(n): x[i] = x[i] // d"\n[args]\nx = "i32[n]"\nd = "i32"'
    )
    result = invoke("run", path, "d=0", "n=100", *CUDA, "--json")
    assert (result.code, result.json["error"]["line"]) == (4, 1)


def test_the_cache_serves_a_second_run():
    runs = [succeed("run", "dot", "x=[1, 2]", "y=[3, 4]", *CUDA, "--json").json for _ in range(2)]
    assert [(run["cached"], run["result"]) for run in runs] == [(False, 11), (True, 11)]
    succeed("cache", "verify")
    assert "occupancy" in succeed("cache", "inspect", "dot").out


def test_bench_times_the_device_and_shows_copies_apart():
    words = "bench", "gelu", "n=2048", *CUDA, "--budget", "0.05"
    data = succeed(*words, "--json").json
    assert data["machine"]["gpu"] == get_target("cuda").device_name()
    copies = data["results"][0]["transfers"]
    assert copies["to_device_bytes"] == copies["from_device_bytes"] == 8192
    assert "8 KiB in" in succeed(*words).out


def test_tune_searches_the_workgroup():
    data = succeed("tune", "saxpy", "n=2048", *CUDA, "--budget", "3", "--json").json
    tried = [x for x in data["candidates"] if "workgroup" in x["settings"]]
    assert tried and {x["outcome"] for x in tried} <= {"timed", "same code"}


@pytest.mark.parametrize("command", [("run",), ("bench", "--budget", "0.02")], ids=["run", "bench"])
def test_a_trace_has_grid_and_workgroup_sizes(command, tmp_path):
    pytest.importorskip("perfetto")
    path, settings = tmp_path / "t.pftrace", ("--set", "workgroup=64")
    succeed(*command, "saxpy", "n=640", *CUDA, *settings, "--trace", path)
    (kernel,) = succeed("inspect", path, "--json").json["kernels"]
    (shape,) = kernel["configurations"]
    assert shape["workgroup_size"] == [64, 1, 1]
    assert shape["grid_size"] in ([-(-10 // share), 1, 1] for share in (1, 2, 4, 8))
    assert kernel["resources"]["registers_per_thread"] > 0
