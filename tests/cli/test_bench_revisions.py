"""The old side of `--against git:` is the project as git would check it out."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.bench import bench, commit, files, git, write_kernel

GATE = ("--against", "git:HEAD", "--max-slowdown", "100000%", "--json")
WITH_DATA = """
from pathlib import Path
import numpy as np
from kernelctl import f32, kernel

HERE = Path(__file__).resolve().parent
FACTOR = {factor}

@kernel(example={{"x": "ones"}})
def scale(x: f32[4], out: f32[4]):
    out[:] = x * {use}
"""
BESIDE = "float(np.load(HERE / '../data/factor.npy')[0])"


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    for folder in ("kernels", "data"):
        (tmp_path / "project" / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def write_reader(factor=BESIDE, use="FACTOR"):
    Path("kernels/scale.py").write_text(WITH_DATA.format(factor=factor, use=use))


def differences(spec="kernels"):
    result = bench(spec, *GATE)
    assert result.code == 0, result.err
    (found,) = result.json["results"]
    return " ".join(found["differences"])


@pytest.mark.parametrize("folder", [".", "kernels"])
@pytest.mark.parametrize(
    "variables",
    [
        {"GIT_DIR": "{git}", "GIT_INDEX_FILE": "{git}/index"},
        {"GIT_DIR": "{git}", "GIT_WORK_TREE": "."},
        {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index.lock", "GIT_PREFIX": "kernels/"},
        {"GIT_DIR": "/nowhere", "GIT_COMMON_DIR": "/nowhere", "GIT_OBJECT_DIRECTORY": "/nowhere"},
    ],
)
def test_a_hook_s_variables_do_not_hide_the_old_side(variables, folder, monkeypatch):
    write_kernel("kernels/scale.toml", "out[i] = 2")
    commit()
    git("worktree", "add", "../side")
    own = os.path.abspath(".git/worktrees/side")
    write_kernel("../side/kernels/scale.toml", "out[i] = 5")
    monkeypatch.chdir(f"../side/{folder}")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(git=own))
    assert "is 5.0, but 2.0" in differences(os.path.relpath("kernels", folder))


def test_a_working_tree_that_only_the_environment_names(monkeypatch):
    write_kernel("kernels/scale.toml", "out[i] = 2")
    commit()
    Path(".git").rename("../store")
    write_kernel("kernels/scale.toml", "out[i] = 5")
    monkeypatch.setenv("GIT_DIR", "../store")
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    assert "is 5.0, but 2.0" in differences()


@pytest.mark.parametrize("length", [1, 200_000])
@pytest.mark.parametrize(
    ("factor", "use"),
    [
        (BESIDE, "FACTOR"),
        ("float(np.load('data/factor.npy')[0])", "FACTOR"),
        ("np.load(HERE / '../data/factor.npy')[:4]", "FACTOR[::-1]"),
    ],
)
def test_the_old_side_reads_its_own_data(factor, use, length):
    write_reader(factor, use)
    np.save("data/factor.npy", np.full(4 * length, 2, np.float32))
    commit()
    assert differences() == ""
    np.save("data/factor.npy", np.full(4 * length, 5, np.float32))
    assert "is 5.0, but 2.0" in differences()


@pytest.mark.parametrize("place", ["data/factor.npy", "kernels/factor.npy", "../factor.npy"])
def test_data_that_git_does_not_track_serves_both_sides(place):
    write_reader(f"float(np.load(HERE.parent / {place!r})[0])")
    Path(".gitignore").write_text("*.npy\n")
    np.save(place, [2.0])
    commit()
    write_reader("5.0")
    assert "is 5.0, but 2.0" in differences()


@pytest.mark.parametrize("name", ["base64", "lfs"])
def test_the_old_side_goes_through_its_own_filters(name):
    git("init")
    if name == "base64":
        git("config", "filter.base64.clean", "base64")
        git("config", "filter.base64.smudge", "base64 -d")
    elif shutil.which("git-lfs") or os.environ.get("CI"):
        git("lfs", "install", "--local")
    else:
        pytest.skip("needs git-lfs")
    Path(".gitattributes").write_text(f"*.npy filter={name} -text\n")
    write_reader()
    np.save("data/factor.npy", [2.0])
    commit()
    Path(".gitattributes").write_text("")
    np.save("data/factor.npy", [5.0])
    assert "is 5.0, but 2.0" in differences()


def test_a_filter_that_fails_is_reported():
    write_kernel("kernels/scale.toml")
    Path(".gitattributes").write_text("*.toml filter=locked\n")
    commit()
    git("config", "filter.locked.clean", "cat")
    git("config", "filter.locked.smudge", "false")
    git("config", "filter.locked.required", "true")
    result = bench("kernels", *GATE)
    assert result.code == 2 and "smudge filter locked failed" in result.err


def test_a_submodule_is_taken_at_the_commit_that_the_revision_records():
    np.save("data/factor.npy", [2.0])
    for words in ("init", "add .", "commit -m two"):
        git("-C", "data", *words.split())
    write_reader()
    commit()
    np.save("data/factor.npy", [5.0])
    git("-C", "data", "commit", "-am", "five")
    assert "is 5.0, but 2.0" in differences()


def test_the_repository_is_left_alone_whatever_its_settings():
    write_kernel("kernels/scale.toml")
    commit()
    git("sparse-checkout", "set", "kernels")
    git("config", "core.splitIndex", "true")
    hook = Path(".git/hooks/post-index-change")
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch '{Path.cwd()}/ran'\n")
    hook.chmod(0o755)
    before = files()
    assert differences() == ""
    assert files() == before


def test_an_old_file_that_does_not_load_is_not_called_absent():
    write_reader()
    commit()
    write_reader("5.0")
    result = bench("kernels", *GATE)
    assert (result.code, result.json["only_new"]) == (3, [])
    assert "HEAD:kernels/scale.py" in result.err and "not in git:HEAD" not in result.err


@pytest.mark.parametrize("staged", [False, True])
def test_a_gate_passes_on_files_that_git_shows_as_new(staged):
    write_reader("2.0")
    commit()
    write_kernel("more/added.toml")
    if staged:
        git("add", ".")
    result = bench("more", *GATE)
    assert (result.code, result.json["only_new"]) == (0, ["added"])
    assert bench("more", *GATE, "--fail-inconclusive").code == 1


@pytest.mark.parametrize("change", ["ignored", "kernel renamed", "file renamed"])
def test_a_gate_that_compared_nothing_fails_on_other_files(change):
    file = write_kernel("kernels/scale.toml")
    Path(".gitignore").write_text("made/\n")
    commit()
    if change == "ignored":
        file = write_kernel("made/scale.toml")
    elif change == "kernel renamed":
        file.write_text(f'name = "other"\n{file.read_text()}')
    else:
        git("mv", file, file := "kernels/other.toml")
    result = bench(file, *GATE)
    assert result.code == 1 and "nothing was compared" in result.err


def test_a_moved_file_is_followed():
    write_reader("2.0")
    commit()
    git("mv", "kernels", "fast")
    file = Path("fast/scale.py")
    file.write_text(file.read_text().replace("2.0", "5.0"))
    assert "is 5.0, but 2.0" in differences("fast")


def test_a_folder_of_a_commit_is_no_revision():
    write_kernel("kernels/scale.toml")
    commit()
    result = bench("kernels", "--against", "git:HEAD:kernels", "--max-slowdown", "10%")
    assert result.code == 2 and "is not a revision" in result.err


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def _forgetting_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", [os.path.abspath("src"), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("tuning", None)


@pytest.mark.usefixtures("_forgetting_imports")
@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("src/tuning.py", "src/tuning/__init__.py"),
        ("src/tuning/__init__.py", "src/tuning.py"),
        ("tuning/__init__.py", "src/tuning/__init__.py"),
        ("lib/tuning.py", "lib/tuning.py"),
    ],
)
def test_the_old_side_imports_its_own_helper_wherever_that_was(old, new, staged):
    added = os.path.abspath("lib")
    write_reader(f"0\nimport sys\nsys.path.insert(0, {added!r})\nfrom tuning import FACTOR")
    write(old, "FACTOR = 2.0")
    commit()
    git("rm", "-q", old)
    write(new, "FACTOR = 5.0")
    if staged:
        git("add", ".")
    assert "is 5.0, but 2.0" in differences()


@pytest.mark.usefixtures("_forgetting_imports")
def test_a_helper_that_the_revision_lacks_is_not_borrowed():
    write_reader("0\nfrom tuning import FACTOR")
    commit()
    write("src/tuning.py", "FACTOR = 5.0")
    result = bench("kernels", *GATE)
    assert result.code == 3 and "No module named 'tuning'" in result.err


@pytest.mark.parametrize(
    "reader", ["__import__('runpy').run_path({!r})['F']", "len(Path({!r}).read_text())"]
)
def test_a_changed_file_that_is_read_by_its_absolute_path_fails_the_gate(reader):
    write_reader(reader.format(os.path.abspath("lib/tuning.py")))
    write("lib/tuning.py", "F = 2.0")
    commit()
    os.utime("lib/tuning.py", (1, 1))
    assert differences() == ""
    write("lib/tuning.py", "F = 50.0")
    result = bench("kernels", *GATE)
    assert result.code == 2 and "read today's" in result.err and "tuning.py" in result.err


@pytest.mark.usefixtures("_forgetting_imports")
@pytest.mark.parametrize("place", ["kernels/tuning.py", "src/tuning.py"])
def test_an_ignored_module_serves_both_sides(place):
    write_reader("0\nfrom tuning import FACTOR")
    write(".gitignore", "tuning.py\nmade.toml")
    write("src/other.py", "")
    write(place, "FACTOR = 2.0")
    commit()
    assert differences() == ""
    write_kernel("kernels/made.toml")
    assert bench("kernels", *GATE).json["only_new"] == ["made"]


@pytest.mark.parametrize(
    ("factor", "use"), [("2.0", "oops"), ("(", "2"), ("2.0", "x[int(x[0]) + 9]")]
)
def test_mending_a_kernel_leaves_nothing_to_compare(factor, use):
    write_reader(factor, use)
    write_kernel("more/other.toml")
    commit()
    write_reader("2.0")
    result = bench("kernels", *GATE)
    assert result.code == 1 and "nothing was compared" in result.err
    assert "is broken in git:HEAD, so not compared: HEAD:kernels/scale.py:" in result.err
    assert bench("kernels", "more", *GATE).code == 0
