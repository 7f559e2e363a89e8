"""Real kernels are compared here, but where a verdict matters their times are simulated."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from kernelctl.bench import contestants
from tests.support.bench import SimulatedClock, bench, commit, files, write_kernel

GATE = ("--max-slowdown", "10%", "--json")
WITH_NEIGHBOUR = """
from kernelctl import dims, f32, kernel, prange
from helpers import step

(n,) = dims("n")

@kernel(example={"n": 8, "x": "ones"})
def scale(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = step(x[i])
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_kernel("scale.toml")


@pytest.fixture
def times(monkeypatch):
    """Nanoseconds for the contestants that come next, new before old. A list is cycled through."""
    queue, clock = [], SimulatedClock()

    def simulated(run, restore=None, on_call=None):
        time = queue.pop(0)
        sampler = clock.sampler(1e8 if isinstance(time, list) else time)
        if isinstance(time, list):
            sampler.time = lambda: sampler.run(1) and time[len(sampler.samples) % len(time)]
        return sampler

    monkeypatch.setattr(contestants, "Sampler", simulated)
    return queue


@pytest.mark.parametrize(
    ("new", "code", "verdict"), [(1300, 1, "slower"), (1000, 0, "same"), (500, 0, "faster")]
)
def test_the_gate(times, new, code, verdict):
    times += [new, 1000]
    result = bench("scale.toml", "--against", write_kernel("other.toml"), *GATE)
    (found,) = result.json["results"]
    assert (result.code, found["verdict"], found["differences"]) == (code, verdict, [])
    assert [found[key] for key in ("ratio_low", "ratio", "ratio_high")] == [
        pytest.approx(new / 1000)
    ] * 3
    assert ("error" in result.json) == bool(code)


def test_a_slowdown_fails_only_when_a_limit_is_given(times):
    times += [2000, 1000]
    result = bench("scale.toml", "--against", "scale.toml")
    assert result.code == 0 and "slower" in result.out


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--fail-inconclusive",), 1)])
def test_an_unclear_result(times, flags, code):
    times += [[1e8, 1.5e8], 1e8]
    result = bench("scale.toml", "--against", "scale.toml", *GATE, *flags)
    assert (result.code, result.json["results"][0]["verdict"]) == (code, "inconclusive")


def test_a_result_that_is_either_level_or_faster_never_fails_the_gate(times):
    times += [[0.6e8, 1.02e8], 1e8]
    result = bench("scale.toml", "--against", "scale.toml", *GATE, "--fail-inconclusive")
    assert (result.code, result.json["results"][0]["verdict"]) == (0, "inconclusive")


def test_folders_pair_by_name_and_markdown_has_the_whole_story(times):
    for path in ("new/both.toml", "new/added.toml", "old/removed.toml"):
        write_kernel(path)
    write_kernel("old/both.toml", "out[i] = 3 * x[i]")
    times += [1000, 2000, 1000]
    result = bench("new", "--against", "old", "--max-slowdown", "10%", "--format", "markdown")
    assert result.code == 1
    assert "| both | n=64 | 2 µs | 1 µs | 2.00 (2.00 to 2.00) | slower |" in result.out
    for text in ("not compared: added", "only in old: removed", "values differ", "more than 10%"):
        assert text in result.out and text in result.err


@pytest.mark.parametrize("reference", [("--against", "old"), ("--baseline", "base.toml")])
def test_a_gate_that_compared_nothing_fails(reference):
    write_kernel("old/other.toml")
    bench("scale.toml", "n=10", "--save", "base.toml")
    assert bench("scale.toml", *reference).code == 0
    for gate in (GATE, ("--fail-inconclusive",)):
        result = bench("scale.toml", *reference, *gate)
        assert result.code == 1 and "nothing was compared" in result.err


def test_two_kernels_of_one_name_cannot_be_paired():
    write_kernel("other/scale.toml")
    result = bench("scale.toml", "other/scale.toml", "--save", "base.toml")
    assert result.code == 2 and "two are called 'scale'" in result.err


@pytest.mark.parametrize(
    "edits",
    [
        {"x[": "source[", "x =": "source =", "out": "to"},
        {"f32": "f64"},
        {"n = 64": "n = 100", "[args]": "[constants]\nk = 2\n[args]", "2 *": "k *"},
        {'x = "f32[n]"\nout = "f32[n]"': 'out = "f32[n]"\nx = "f32[n]"'},
        {"out[i] = 2 * x[i]": "out[i] += x[i] + x[i]"},
    ],
)
def test_a_reference_spelt_differently_gets_the_same_inputs(edits):
    text = Path("scale.toml").read_text()
    for old, new in edits.items():
        text = text.replace(old, new)
    Path("other.toml").write_text(text)
    result = bench("scale.toml", "--against", "other.toml", "--json")
    assert (result.code, result.json["results"][0]["differences"]) == (0, [])


def test_different_shapes_are_refused():
    write_kernel("longer.toml", out="f32[n + 1]")
    result = bench("scale.toml", "--against", "longer.toml")
    assert result.code == 2 and "different shapes" in result.err


def test_a_revision_brings_its_own_neighbours_and_leaves_the_repository_alone():
    Path("kernels").mkdir()
    Path("kernels/scale.py").write_text(WITH_NEIGHBOUR)
    Path("kernels/helpers.py").write_text("def step(v):\n    return v * 2\n")
    write_kernel("kernels/removed.toml")
    commit()
    Path("kernels/helpers.py").write_text("def step(v):\n    return v * 5\n")
    Path("kernels/removed.toml").rename("kernels/added.toml")
    before = files()
    found = bench("kernels", "--against", "git:HEAD", "--json").json
    assert (found["only_new"], found["only_old"]) == (["added"], ["removed"])
    assert "out[0] is 5.0, but 2.0" in found["results"][1]["differences"][0]
    named = bench("kernels/scale.py:scale", "kernels/added.toml", "--against", "git:HEAD", "--json")
    assert ["ratio" in result for result in named.json["results"]] == [True, False]
    assert files() == before


@pytest.mark.parametrize("route", ["search path", "inserted by the file"])
@pytest.mark.parametrize("reference", ["git:HEAD", "../old/kernels"])
def test_the_old_side_has_its_own_copy_of_the_project_s_packages(reference, route, monkeypatch):
    Path("new").mkdir()
    monkeypatch.chdir("new")
    Path("kernels").mkdir()
    Path("src/project").mkdir(parents=True)
    Path("src/project/table.txt").touch()
    Path("src/project/__init__.py").write_text("open(__path__[0] + '/table.txt').close()\n")
    Path("src/project/steps.py").write_text("def step(v):\n    return v * 2\n")
    source = WITH_NEIGHBOUR.replace("from helpers", "from project.steps")
    monkeypatch.setattr(sys, "path", sys.path[:])
    if route == "search path":
        sys.path.append(os.path.abspath("src"))
    else:
        source = f"import sys\nsys.path.insert(0, __file__.split('kernels/')[0] + 'src'){source}"
    Path("kernels/scale.py").write_text(source)
    commit()
    shutil.copytree(".", "../old")
    Path("src/project/steps.py").write_text("def step(v):\n    return v * 5\n")
    found = bench("kernels", "--against", reference, "--json").json
    del sys.modules["project"]
    assert sys.modules.pop("project.steps").step(1) == 5
    assert "out[0] is 5.0, but 2.0" in found["results"][0]["differences"][0]


def test_git_errors_name_the_cause(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    result = bench("scale.toml", "--against", "git:HEAD")
    assert result.code == 2 and "not in a git repository" in result.err
    write_kernel("scale.toml", "out[i] = y[i]")
    commit()
    write_kernel("scale.toml")
    result = bench("scale.toml", "--against", "git:nonesuch")
    assert result.code == 2 and "'nonesuch' is not a revision" in result.err
    result = bench("scale.toml", "--against", "git:HEAD")
    assert result.code == 0 and "not compared: HEAD:scale.toml:4:" in result.err


@pytest.mark.parametrize(
    ("body", "code", "text"),
    [
        ("out[:] = 2 * x", 0, ""),
        ("return 2 * x", 0, ""),
        ("assert x.max() < 1; x *= 2; out[:] = x", 0, ""),
        ("return 3 * x", 0, "values differ"),
        ("return x[1:]", 2, "different shapes"),
        ("return 'text'", 2, "returned str"),
        ("raise ValueError('no')", 2, "raised ValueError: no"),
        ("raise SystemExit(0)", 2, "raised SystemExit"),
        ("(", 2, "SyntaxError"),
    ],
)
def test_a_python_callable(body, code, text):
    Path("plain.py").write_text(f"def scale(x, out):\n    {body}\n")
    result = bench("scale.toml", "--against", "py:plain.py:scale", "--json")
    assert result.code == code
    assert text in result.err if text else not result.err
    assert code or result.json["results"][0]["ratio"] > 0


def test_a_python_callable_has_its_arrays_restored_too():
    Path("plain.py").write_text("def saxpy(a, x, y):\n    assert y.max() < 1\n    y += a * x\n")
    result = bench("saxpy", "n=50", "--against", "py:plain.py:saxpy")
    assert (result.code, result.err) == (0, "")


def test_a_baseline_changes_only_where_a_time_does(times):
    times += [2000, 1000]
    assert bench("scale.toml", "n=20,10", "--save", "first.toml").code == 0
    times += [1000, 3000]
    assert bench("scale.toml", "n=10,20", "--save", "second.toml").code == 0
    first, second = (Path(name).read_text() for name in ("first.toml", "second.toml"))
    assert first.replace("2000.0", "3000.0") == second
    saved = tomllib.loads(first)
    assert saved["format"] == 1 and saved["results"][0]["sizes"] == {"n": 10}


def test_a_baseline_pairs_by_sizes_and_is_not_replaced_by_a_run_that_fails_it(times):
    times += [1000, 1000]
    bench("scale.toml", "n=10,20", "--save", "base.toml")
    saved = Path("base.toml").read_text()
    times += [1500, 1000]
    result = bench("scale.toml", "n=20,30", "--baseline", "base.toml", "--save", "base.toml", *GATE)
    assert result.code == 1 and Path("base.toml").read_text() == saved
    assert [found.get("ratio") for found in result.json["results"]] == [pytest.approx(1.5), None]
    assert (result.json["only_new"], result.json["only_old"]) == (["scale n=30"], ["scale n=10"])
    assert "another machine" not in result.err


def test_a_slow_spell_that_ends_within_the_budget_passes_a_baseline(monkeypatch):
    clock = SimulatedClock()
    monkeypatch.setattr(contestants, "Sampler", lambda *_: clock.sampler(500_000))
    assert bench("scale.toml", "--save", "base.toml", "--budget", "1").code == 0
    assert clock.time >= 1e9
    spell_ends = clock.time + 1e9
    clock.slowdown = lambda now: 1.5 if now < spell_ends else 1
    assert bench("scale.toml", "--baseline", "base.toml", "--budget", "5", *GATE).code == 0


def test_a_baseline_from_another_machine_is_named():
    bench("scale.toml", "--save", "base.toml")
    text = re.sub(r'cpu = ".*"', 'cpu = "Abacus"', Path("base.toml").read_text())
    Path("base.toml").write_text(text)
    result = bench("scale.toml", "--baseline", "base.toml")
    assert result.code == 0 and "another machine: cpu was Abacus" in result.err


@pytest.mark.parametrize(
    ("pattern", "replacement", "text"),
    [
        ("format = 1", "format = 2", "has format 2"),
        ("format = 1", "format = ", "not valid TOML"),
        ("median_ns = .*", "median_ns = 0", "median_ns"),
        ("low_ns = .*", "low_ns = nan", "low_ns"),
        ("high_ns = .*", "", "high_ns"),
        ("sizes.n = .*", "sizes = 3", "sizes"),
        ("name = .*", "name = 3", "name"),
    ],
)
def test_a_damaged_baseline_is_refused(pattern, replacement, text):
    bench("scale.toml", "--save", "base.toml")
    Path("base.toml").write_text(re.sub(pattern, replacement, Path("base.toml").read_text()))
    result = bench("scale.toml", "--baseline", "base.toml")
    assert (result.code, result.out) == (2, "") and text in result.err
