import platform
import sys
import tomllib
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import numpy as np
import pytest

from kernelctl.bench import machine
from kernelctl.bench.limits import Limits
from tests.support.bench import bench, write_kernel
from tests.support.cli import invoke

LIMITS = Limits(2, {"f32": 2000.0, "f64": 1000.0}, ((1 << 15, 4000.0), (1 << 28, 300.0)))


@pytest.fixture(autouse=True)
def measured_limits(tmp_path, monkeypatch, cache_dir):
    """The thread counts for which limits were measured."""
    monkeypatch.chdir(tmp_path)
    write_kernel("scale.toml")
    asked = []
    monkeypatch.setattr(machine, "measure_limits", lambda threads: asked.append(threads) or LIMITS)
    return asked


def svg_texts(name):
    return [node.text for node in ElementTree.parse(name).iter("{http://www.w3.org/2000/svg}text")]


def test_a_sweep_gives_rates_that_follow_from_the_samples():
    found = bench("scale.toml", "n=1e2,1e3", "--json").json
    assert found["format"] == 1 and found["machine"]["threads"] >= 1
    assert [result["sizes"] for result in found["results"]] == [{"n": 100}, {"n": 1000}]
    for result in found["results"]:
        time, size = result["median_ns"], result["sizes"]["n"]
        assert (result["name"], result["target"]) == ("scale", "cpu")
        assert (time, result["min_ns"]) == (median(result["samples_ns"]), min(result["samples_ns"]))
        assert result["gb_per_s"] == pytest.approx(8 * size / time)
        assert result["gflop_per_s"] == pytest.approx(size / time)
        assert "verdict" not in result


def test_counts_that_depend_on_the_data_are_absent():
    (result,) = bench("mandelbrot", "m=4", "n=4", "--limits", "kept", "--json").json["results"]
    assert result["gflop_per_s"] is None and result["roof"] is None


def test_a_few_bytes_that_depend_on_the_data_do_not_hide_the_rest():
    few, many = bench("histogram", "n=1000,3e6", "--json").json["results"]
    assert few["gb_per_s"] is None
    assert many["gb_per_s"] == pytest.approx(3e6 / many["median_ns"])


def test_a_loop_that_was_removed_has_no_rates(tmp_path):
    path = write_kernel(tmp_path / "idle.toml", "unused = 2 * x[i]")
    (result,) = bench(path, "--json").json["results"]
    assert (result["gb_per_s"], result["gflop_per_s"]) == (None, None)


@pytest.mark.parametrize(
    ("statements", "read"),
    [
        ("for j in range(n): t += x[j]\n    out[i] = 1", 0),
        ("for j in range(4): t += x[j]\n    out[i] = 1", 0),
        ("u = 2 * x[i]\n    out[i] = 1", 0),
        ("u = 2 * x\n    out[i] = 1", None),
        ("for j in range(n): t += x[j]\n    out[i] = t if n < 0 else 1", None),
        ("for j in range(n): t = x[j]\n    out[i] = t", None),
        ("for j in range(n): t = max(t, x[j])\n    out[i] = t", 64),
    ],
)
def test_work_that_nothing_needs_is_not_counted(tmp_path, statements, read):
    path = write_kernel(tmp_path / "idle.toml", f"t = f32(0)\n    {statements}")
    (result,) = bench(path, "--json").json["results"]
    expected = None if read is None else pytest.approx(4 * (read + 64) / result["median_ns"])
    assert result["gb_per_s"] == expected
    assert bool(result["gflop_per_s"]) == bool(read)


def test_empty_arrays_can_be_timed():
    assert bench("scale.toml", "n=0,1", "--limits", "kept", "--plot", "p.svg").code == 0


def test_every_call_sees_the_same_inputs_and_files_stay_as_they_are():
    write_kernel("once.toml", "assert out[i] == 3\n    out[i] += x[i] + 1")
    np.save("out.npy", np.full(8, 3, np.float32))
    for extra in ([], ["--against", "once.toml"], ["--counters"]):
        assert bench("once.toml", "x=ones", "out=out.npy", *extra).code == 0
    assert (np.load("out.npy") == 3).all()


def test_times_are_recorded_for_inspect():
    time = bench("scale.toml", "--json").json["results"][0]["median_ns"]
    shown = invoke("inspect", "scale.toml", "--json").json["kernels"][0]["performance"]
    assert [(run["command"], run["time_ns"]) for run in shown["runs"]] == [("bench", time)]


def test_one_failure_does_not_stop_the_others():
    write_kernel("folder/a.toml", "out[i] = x[i + 1]")
    write_kernel("folder/b.toml")
    write_kernel("folder/c.toml", "out[i] = y[i]")
    result = bench("folder", "n=8,9", "--save", "base.toml", "--json")
    assert result.code == 4 and [item["name"] for item in result.json["results"]] == ["b", "b"]
    assert [error["kind"] for error in result.json["errors"]] == ["fault", "fault", "compile"]
    assert not Path("base.toml").exists()


def test_limits_are_measured_once_and_kept(measured_limits):
    first, second = (bench("scale.toml", "--limits", "kept", "--json").json for _ in range(2))
    assert len(measured_limits) == 1 and first["machine"] == second["machine"]
    (result,) = second["results"]
    share = pytest.approx(result["gb_per_s"] / 4000)
    assert result["roof"] == {"kind": "cache", "limit": 4000, "share": share}
    table = bench("scale.toml", "--limits", "fresh").out
    assert len(measured_limits) == 2 and "% cache" in table


def test_the_table_fits_80_columns_with_a_line_a_result():
    lines = bench("scale.toml", "n=1e6", "--limits", "kept").out.splitlines()
    assert max(map(len, lines)) <= 80
    assert any(line.startswith("scale") and "n=1000000" in line for line in lines)


def test_counters_are_given_or_their_absence_is_explained():
    result = bench("scale.toml", "n=4096", "--counters", "--json")
    counters = result.json["results"][0].get("counters")
    assert result.code == 0
    assert any(counters.values()) if counters else "no hardware counters: " in result.err


def test_a_roofline_keeps_names_as_text_and_says_what_it_leaves_out():
    name = "_a$b$<c>"
    write_kernel(f"{name}.toml")
    write_kernel("copy.toml", "out[i] = x[i]")
    result = bench(f"{name}.toml", "copy.toml", "--limits", "kept", "--plot", "p.svg")
    assert result.code == 0 and "not on the roofline" in result.err and "copy" in result.err
    assert {f"{name} (cache)", "memory, 300 GB/s", "GFLOP/s"} <= set(svg_texts("p.svg"))


def test_a_sweep_is_plotted_with_a_line_for_each_other_value():
    assert bench("saxpy", "a=1,2.5", "n=8,64", "--plot", "p.svg").code == 0
    assert {"saxpy a=1.0", "saxpy a=2.5", "n"} <= set(svg_texts("p.svg"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = bench("scale.toml", "n=1,2", "--plot", "p.svg")
    assert result.code == 2 and "kernelctl[plot]" in result.err


def test_toml_output_parses():
    assert tomllib.loads(bench("scale.toml", "--format", "toml").out)["results"][0]["min_ns"] > 0


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("--max-slowdown 10%", "needs --against or --baseline"),
        ("--fail-inconclusive", "needs --against or --baseline"),
        ("--against scale.toml --baseline b.toml", "together"),
        ("--against scale.toml --max-slowdown 10", "write 10%"),
        ("--against scale.toml --max-slowdown=-5%", "zero or more"),
        ("--against scal.toml", "scale.toml"),
        ("--against git:", "no revision"),
        ("--against git:--all", "no revision"),
        ("--against py:scale.toml", "py:FILE.py:FUNCTION"),
        ("--against py:none.py:f", "none.py"),
        ("--baseline none.toml", "there is no baseline"),
        ("--baseline scale.toml", "not a baseline"),
        ("--save scale.toml", "not a baseline"),
        ("--save .", "folder"),
        ("--save nowhere/b.toml", "no folder"),
        ("--plot p.svg", "limits"),
        ("n=1,2 --plot p.gif", ".svg"),
        ("--budget 0", "above zero"),
        ("size=3", "size"),
    ],
)
def test_bad_usage(words, text):
    result = bench("scale.toml", *words.split())
    assert (result.code, result.out) == (2, "") and text in result.err


def test_a_target_that_cannot_run_here_is_not_swapped():
    foreign = "x86-64-v3" if platform.machine() in ("aarch64", "arm64") else "aarch64"
    assert bench("scale.toml", "--target", f"cpu:{foreign}").code == 5
