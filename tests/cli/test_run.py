import os
import tomllib
from pathlib import Path

import numpy as np
import pytest

from kernelctl.checking import plan as checking
from kernelctl.runtime.loading import bundled_folder
from tests.support.cli import invoke

DIFFERENCES = """\
doc = "Scaled differences."
body = '''
for i in prange(n - 1):
    out[i] = scale * (x[i + 1] - x[i])
'''

[args]
x = "f32[n]"
scale = "f32"
out = "f32[n - 1]"
"""
SEVERAL = """\
import numpy as np
from kernelctl import dims, f32, i32, kernel, prange

(n,) = dims("n")

@kernel(example={"n": 9})
def both(file: f32[n]):
    copy = np.zeros(n, f32)
    for i in range(n):
        copy[i] = file[i]
        file[i] = 0
    return n, copy

@kernel(example={"n": 9})
def racy(where: i32[n], out: i32[n]):
    for i in prange(n):
        out[where[i]] = i

@kernel
def broken(x: f32[n]):
    return nothing
"""


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("differences.toml").write_text(DIFFERENCES)
    Path("several.py").write_text(SEVERAL)
    values = np.random.default_rng(0).random(1001, np.float32)
    np.save("x.npy", values)
    return values


def run_differences(*words):
    return invoke("run", "differences.toml", "x=x.npy", "scale=3", *words)


def test_a_new_toml_kernel_agrees_with_numpy(x):
    assert run_differences("-o", "out.npz", "--check").code == 0
    with np.load("out.npz") as saved:
        assert list(saved) == ["out"]
        assert np.array_equal(saved["out"], 3 * np.diff(x))
    assert run_differences("-o", "out.npy", "--expect", "out.npz").code == 0
    assert np.array_equal(np.load("out.npy"), 3 * np.diff(x))


def test_a_misspelt_name_exits_3_at_its_line():
    Path("differences.toml").write_text(DIFFERENCES.replace("= scale *", "= scael *"))
    result = run_differences("--json")
    error = result.json["error"]
    assert (result.code, error["kind"], error["line"]) == (3, "compile", 4)
    assert error["file"].endswith("differences.toml") and "'scale'" in result.err


def test_an_index_past_the_end_exits_4_and_writes_nothing():
    Path("differences.toml").write_text(DIFFERENCES.replace("x[i + 1]", "x[i + 2]"))
    before = sorted(os.listdir())
    result = run_differences("-o", "out.npz")
    assert (result.code, result.out, sorted(os.listdir())) == (4, "", before)
    assert "differences.toml:4" in result.err and "1001" in result.err


def test_a_wrong_expectation_exits_1_and_keeps_the_old_output(x):
    wrong = 3 * np.diff(x)
    wrong[500] += 0.01
    np.savez("expected.npz", out=wrong, x=x)
    Path("out.npz").write_text("earlier")
    result = run_differences("--expect", "expected.npz", "-o", "out.npz", "--json")
    assert result.code == 1 and "out[500]" in result.json["error"]["message"]
    assert result.json["outputs"]["out"]["shape"] == [1000] and result.json["time_ns"] > 0
    assert Path("out.npz").read_text() == "earlier"
    allowances = {"--max-mismatch=0.1%": 0, "--max-mismatch=0.09%": 1, "--atol=0.02": 0}
    for option, code in allowances.items():
        assert run_differences("--expect", "expected.npz", option).code == code


def test_an_expectation_that_compares_nothing_exits_2(x):
    np.savez("inputs.npz", x=x)
    np.savez("misspelt.npz", otu=x)
    assert run_differences("--expect", "inputs.npz").code == 2
    assert "'out'" in run_differences("--expect", "misspelt.npz").err


def test_input_files_never_change(x):
    os.symlink("x.npy", "link.npy")
    assert invoke("run", "saxpy", "x=x.npy", "y=x.npy").code == 0
    for name in ("x.npy", "link.npy"):
        result = invoke("run", "saxpy", "x=ones", "y=x.npy", "-o", name)
        assert result.code == 2 and "is an input" in result.err
    assert np.array_equal(np.load("x.npy"), x)


def test_a_failed_write_loses_nothing(monkeypatch):
    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    Path("out.npz").write_text("earlier")
    before = sorted(os.listdir())
    monkeypatch.setattr(os, "fsync", disk_is_full)
    result = run_differences("-o", "out.npz")
    assert result.code == 2 and "cannot write out.npz: No space" in result.err
    assert (Path("out.npz").read_text(), sorted(os.listdir())) == ("earlier", before)


def test_an_output_that_is_read_back_is_no_input():
    assert "out=zeros" in invoke("run", "softmax", "m=2", "n=3").err
    assert invoke("run", "softmax", "x=[[1, 2]]").err == ""


def test_results_are_saved_and_reported_by_name():
    result = invoke("run", "several.py:both", "file=[1, 2]", "-o", "out.npz", "--check", "--json")
    assert result.json["result"][0] == 2 and result.json["result"][1]["values"] == [1, 2]
    with np.load("out.npz") as saved:
        contents = {name: saved[name].tolist() for name in saved}
    assert contents == {"file": [0, 0], "result0": 2, "result1": [1, 2]}
    assert invoke("run", "several.py:both", "-o", "out.npy").code == 2


def test_an_argument_may_be_called_result():
    Path("k.toml").write_text('body = "result[0] = 3\\nreturn 7"\n[args]\nresult = "i32[1]"\n')
    record = invoke("run", "k.toml", "--check", "-o", "out.npz", "--json").json
    assert (record["result"], record["check"]["passed"]) == (7, True)
    with np.load("out.npz") as saved:
        assert {name: saved[name].tolist() for name in saved} == {"result": [3], "result_": 7}


def test_each_format_gives_the_result():
    words = "run", "saxpy", "a=2", "x=[1, 2, inf]", "y=[10, 20, 30]"
    record = invoke(*words, "--json").json
    assert record["format"] == 1 and record["result"] is None
    assert record["outputs"]["y"]["values"] == [12, 24, "inf"]
    toml = tomllib.loads(invoke(*words, "--format", "toml").out)
    assert toml["outputs"]["y"]["values"] == [12, 24, np.inf]
    assert "| y | float32 | 3 | 12 | 24 | 18 | 1 |" in invoke(*words, "--format=markdown").out
    assert "y = [12., 24., inf]" in invoke(*words).out
    assert "result = 11.0" in invoke("run", "dot", "x=[1, 2]", "y=[3, 4]").out


def test_complex_inputs_are_checked_saved_and_shown():
    Path("turn.py").write_text(
        "from kernelctl import c64, kernel\n@kernel\n"
        "def turn(a: c64[:], by: complex):\n    return a * by - 1\n"
    )
    record = invoke("run", "turn.py", "a=[1, 2j]", "by=1+2j", "-o", "turned.npy", "--json").json
    assert record["outputs"]["result"]["values"] == ["2j", "(-5+2j)"]
    assert "result = [ 0.+2.j, -5.+2.j]" in invoke("run", "turn.py", "a=[1, 2j]", "by=1+2j").out
    assert invoke("run", "turn.py", "a=turned.npy", "by=-1j", "--check").code == 0
    assert invoke("run", "turn.py", "a=normal(0, 1)", "by=1j", "--check").code == 0
    assert invoke("run", "turn.py", "a=[1, 2j]", "by=1+3j", "--expect", "turned.npy").code == 1


def test_check_takes_every_kernel_and_reports_every_failure():
    result = invoke("run", "several.py", "differences.toml", "n=9", "--check", "--json")
    verdicts = {x["name"]: x["check"]["passed"] for x in result.json["kernels"]}
    assert verdicts == {"both": True, "racy": False, "differences": True}
    assert [error["kind"] for error in result.json["errors"]] == ["check", "compile"]
    assert result.code == 3 and "racy has a race" in result.err
    assert invoke("run", "several.py:racy", "--check").code == 1


def test_outputs_come_from_the_full_sizes_when_the_check_shrinks(monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 0.2)
    result = invoke("run", "gelu", "--check", "--json")
    assert result.json["check"]["shrunk"] and "shrank" in result.err
    assert result.json["outputs"]["out"]["shape"] == [1 << 20]


def test_every_bundled_kernel_passes_its_check():
    result = invoke("run", bundled_folder(), "m=5", "n=71", "k=7", "--check", "--json")
    assert result.code == 0 and result.err.count("note:") == 1, result.err
    names = [record["name"] for record in result.json["kernels"]]
    assert len(names) == 14 and names == sorted(x.stem for x in bundled_folder().glob("[a-z]*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("saxpi", "did you mean 'saxpy'"),
        ("n=8", "no kernel"),
        ("several.py", "one kernel, but there are 3"),
        ("saxpy n=1e13", "GiB"),
        ("saxpy n=8 n=9", "given twice"),
        ("saxpy n=8 -o out.csv", ".npz and .npy"),
        ("saxpy n=8 -o absent/out.npz", "no folder"),
        ("saxpy n=8 --rtol 1e-3", "need --check"),
        ("saxpy n=8 --check --rtol nan", "--rtol needs a number"),
        ("saxpy n=8 --check --max-mismatch 5", "share"),
        ("saxpy n=8 --expect absent.npz", "cannot read absent.npz"),
        ("saxpy n=8 --set fastmath=true", "did you mean 'fast_math'"),
        ("saxpy n=8 --set lanes=3", "must be one of"),
        ("saxpy n=8 --threads 0", "--threads"),
        ("saxpy n=8 --seed -1", "--seed"),
        ("saxpy n=8 --timeout 0", "--timeout"),
        ("saxpy n=8 --target gpu", "unknown target"),
    ],
)
def test_bad_input_exits_2_with_its_cause(words, cause):
    result = invoke("run", *words.split())
    assert (result.code, result.out) == (2, "") and cause in result.err


def test_a_target_that_cannot_run_here_exits_5():
    foreign = next(x for x in invoke("targets", "--json").json["targets"] if not x["runs"])
    result = invoke("run", "saxpy", "n=8", "--target", foreign["name"], "--json")
    assert (result.code, result.json["error"]["kind"]) == (5, "target")


def test_shared_options_take_effect(cache_dir):
    def record(*words):
        return invoke("run", "saxpy", "n=8", "--json", *words).json

    first = record("--no-cache")
    assert not cache_dir.exists()
    assert record("--seed", "1")["outputs"] != first["outputs"] == record()["outputs"]
    assert record()["cached"] and not record("--cache-dir", "elsewhere")["cached"]
    assert record("--set", "lanes=2")["id"] != first["id"]
    record("--trace", "run.pftrace", "--threads", "1")
    assert b"saxpy" in Path("run.pftrace").read_bytes()
