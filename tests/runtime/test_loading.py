import inspect
import os
import py_compile
import sys

import pytest

import kernelctl as kc
from kernelctl.runtime.loading import bundled_names, load_all
from kernelctl.runtime.modules import import_file

TOML = 'doc = "One more."\nbody = "return x + STEP"\n[args]\nx = "int"\n[constants]\nSTEP = 1\n'


def source(*names, header="", result="1"):
    kernels = "".join(f"@kernel\ndef {name}():\n    return {result}\n" for name in names)
    return f"from kernelctl import kernel\n{header}\n{kernels}"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        os.utime(path, (1e9, 1e9))  # as if every edit fell within one tick of the clock
        return path

    return write


def test_toml(write):
    k = kc.load(write("more.toml", TOML))
    assert (k.__name__, k.__doc__) == ("more", "One more.")
    assert list(inspect.signature(k).parameters) == ["x", "STEP"]
    assert (k(1), k(1, STEP=5)) == (2, 6)


def test_a_name_chooses_among_the_kernels_of_a_file(write):
    write("a:b.py", source("alpha", "beta") + "fast = alpha.with_settings(fast_math=True)\n")
    assert kc.load("a:b.py:beta").name == "beta"
    assert not kc.load("a:b.py:alpha").settings.fast_math
    assert kc.load("a:b.py:fast").settings.fast_math
    with pytest.raises(kc.ArgumentError, match="3 kernels: alpha, beta"):
        kc.load("a:b.py")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("two.py:alpah", "did you mean 'alpha'"),
        ("twoo.py:alpha", "no file twoo.py\nhint: did you mean 'two.py'"),
        ("saxpi", "did you mean 'saxpy'"),
        ("zzz", "bundled kernels are: .*saxpy"),
        ("plain.py", "has no kernel"),
        ("notes/a.txt", "ends in .py or .toml"),
        ("notes", "has no .py or .toml file"),
        ("", "neither"),
    ],
)
def test_wrong_names(write, spec, message):
    write("two.py", source("alpha", "beta")), write("plain.py", ""), write("notes/a.txt", "")
    with pytest.raises(kc.ArgumentError, match=message):
        kc.load(spec)


def test_every_bundled_kernel_loads_by_its_name(write):
    write("saxpy/results.txt", "")
    assert len(bundled_names()) >= 14
    assert [kc.load(name).name for name in bundled_names()] == bundled_names()


def test_a_folder_gives_each_kernel_once_and_each_failure(write):
    write("k/a.py", source("a", header="from b import b", result="b()"))
    write("k/b.py", source("b") + "alias = b\n")
    write("k/broken.py", "1 / 0")
    write("k/c.toml", TOML), write("k/d.toml", "body = "), write("k/pyproject.toml", "[project]")
    kernels, failures = load_all("k")
    assert [k.name for k in kernels] == ["a", "b", "c"]
    assert [os.path.basename(error.file) for error in failures] == ["broken.py", "d.toml"]


def test_files_of_one_name_are_not_confused_and_leave_no_trace(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    paths, finders = list(sys.path), list(sys.meta_path)
    for folder in "12":
        write(f"{folder}/k.py", source("k", header="import near", result="near.value()"))
        write(f"{folder}/near.py", "from deep.inner import value")
        write(f"{folder}/deep/inner.py", f"def value():\n    return {folder}\n")
    kernels = [kc.load("1/k.py"), kc.load("2/k.py")]
    assert [k() for k in kernels] == [1, 2]
    assert list(tmp_path.rglob("__pycache__")) == []
    assert (sys.path, sys.meta_path) == (paths, finders)
    assert [name for name in sys.modules if name == "near" or "_kernelctl_" in name] == []


def test_an_edit_is_seen_whatever_the_bytecode_says(write):
    for value in (1, 2):
        near = write("near.py", f"def value():\n    return {value}\n")
        main = write("k.py", source("k", header="from near import *", result=f"value() + {value}0"))
        assert kc.load("k.py")() == 11 * value
        py_compile.compile(near), py_compile.compile(main)


def test_a_kernel_keeps_the_helpers_that_it_was_loaded_with(write):
    write("k.py", source("k", header="from near import value", result="value()"))
    kernels = []
    for value in (1, 22):
        write("near.py", f"def value():\n    return {value}\n")
        kernels.append(kc.load("k.py"))
    os.remove("near.py")
    assert [k() for k in kernels] == [1, 22]


def test_neighbours_import_late_or_relatively_and_hide_no_library(write):
    write("near.py", "VALUE = []")
    write("copy.py", "raise SystemExit")
    text = (
        "import copy\nfrom . import near as early\ndef late():\n    import near\n    return near\n"
    )
    module = import_file(write("k.py", text))
    assert module.late() is module.early
    assert module.copy is sys.modules["copy"]


@pytest.mark.parametrize(
    ("text", "file", "line", "message"),
    [
        ("\ndef f(:\n", "k.py", 2, "syntax"),
        ("\n\nimport absent_module", "k.py", 3, "No module named 'absent_module'"),
        ("import near", "near.py", 2, "ZeroDivisionError"),
        ("import json\njson.loads('{')", "k.py", 2, "JSONDecodeError"),
        ("import sys\nsys.exit(0)", "k.py", 2, "SystemExit"),
        ("import kernelctl\nkernelctl.kernel(lanes=3)", "k.py", 2, "'lanes' must be"),
        ("import kernelctl\nkernelctl.dims('m n')", "k.py", 2, "cannot name a dimension"),
        ("\0", "k.py", 1, "null bytes"),
    ],
)
def test_errors_at_import_have_the_users_line(write, text, file, line, message):
    write("near.py", "\n1 / 0")
    with pytest.raises(kc.CompileError, match=message) as caught:
        kc.load(write("k.py", text))
    assert (os.path.basename(caught.value.file), caught.value.line) == (file, line)
