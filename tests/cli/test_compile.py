import os
from pathlib import Path

import pytest

from tests.support.cli import invoke

KERNELS = """\
from kernelctl import dims, f32, kernel, prange

(n,) = dims("n")

@kernel
def two_loops(x: f32[n]):
    for i in prange(n):
        x[i] *= 2
    for i in range(1, n):
        x[i] = x[i] * x[i - 1] + 1

@kernel
def serial(x: f32[n]):
    for i in range(1, n):
        x[i] = x[i] * x[i - 1] + 1

@kernel
def untyped(x):
    return x[0]
"""


@pytest.fixture(autouse=True)
def _kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kernels.py").write_text(KERNELS)


def test_the_record_says_whether_it_was_cached_and_why_not(cache_dir):
    def record(*words):
        return invoke("compile", "saxpy", "--json", *words).json["kernels"][0]

    first = record()
    assert not first["cached"] and first["compile_ms"] > 0 and "miss_reason" not in first
    assert [argument["access"] for argument in first["args"]] == ["read", "read", "read_write"]
    assert record()["cached"]
    assert "fast_math" in record("--set", "fast_math=false")["miss_reason"]


def test_every_kernel_is_tried():
    result = invoke("compile", "kernels.py", "absent.toml", "--json")
    assert [record["name"] for record in result.json["kernels"]] == ["two_loops", "serial"]
    assert result.code == 2 and len(result.json["errors"]) == 2
    assert invoke("compile", "kernels.py:untyped", "x=f64[m]").code == 0


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("jacobi --require vectorized --require no-checks", 0),
        ("jacobi --require vectorized --set lanes=1", 1),
        ("spmv --require no-checks", 1),
        ("kernels.py:two_loops --require vectorized", 0),
        ("kernels.py:two_loops --require vectorized:7", 0),
        ("kernels.py:two_loops --require vectorized:9", 1),
        ("kernels.py:two_loops --require vectorized:8", 2),
        ("kernels.py:serial --require vectorized", 1),
        ("jacobi --require vectorised", 2),
    ],
)
def test_requirements(words, code):
    result = invoke("compile", *words.split(), "--json")
    assert result.code == code, result.err
    if code == 1:
        assert result.json["kernels"] and result.json["error"]["line"] > 0


@pytest.mark.parametrize(
    ("kind", "mark"), [("ir", "saxpy"), ("llvm", "define "), ("asm", ".text"), ("header", "#if")]
)
def test_text_goes_to_standard_output_or_a_file(kind, mark):
    printed = invoke("compile", "saxpy", "--emit", kind).out
    assert invoke("compile", "saxpy", "--emit", kind, "-o", "saxpy.out").code == 0
    assert mark in printed and Path("saxpy.out").read_text() == printed
    assert invoke("compile", "saxpy", "--emit", kind, "-o", "-").out == printed
    assert invoke("compile", "saxpy", "--emit", kind, "--json").json["listing"] == printed


def test_an_object_holds_several_kernels():
    assert invoke("compile", "saxpy", "dot", "--emit", "obj", "-o", "both.o").code == 0
    content = Path("both.o").read_bytes()
    assert b"saxpy" in content and b"dot" in content


def test_a_missing_linker_exits_5(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    result = invoke("compile", "saxpy", "--emit", "so", "-o", "libsaxpy.so")
    assert result.code == 5 and "install" in result.err and not os.path.exists("libsaxpy.so")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("saxpy --emit obj", "needs -o"),
        ("saxpy -o out", "needs --emit"),
        ("saxpy --emit lvm", "'llvm'"),
        ("saxpy --emit ptx -o out", "--target cuda"),
        ("saxpy dot --emit asm -o out", "holds one kernel"),
        ("kernels.py:serial --emit ir -o kernels.py", "is an input"),
        ("saxpy --emit ir -o kernels.py", "a kernel's source"),
        ("kernels.py --emit obj -o out", "no annotation"),
    ],
)
def test_a_refused_emission_writes_nothing(words, cause):
    result = invoke("compile", *words.split())
    assert result.code == 2 and cause in result.err
    assert not os.path.exists("out") and Path("kernels.py").read_text() == KERNELS
