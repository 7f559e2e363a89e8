import re
import shutil
import subprocess
import tomllib

import pytest

from kernelctl import load
from kernelctl.cli import inspection
from kernelctl.cli.output import Listing
from kernelctl.errors import InternalError
from kernelctl.ir.signature import Specialisation
from kernelctl.passes.cpu.pipeline import PASS_NAMES
from kernelctl.runtime.tuning import save_tuning
from tests.support.cli import invoke

HELPER = """\
def running_total(x, stop):
    total = x[0]
    for k in range(1, stop):
        total = total * 0.5 + x[k]
    return total
"""
KERNEL = '''\
from kernelctl import Const, dims, f32, i32, kernel, prange
from inspected_helper import running_total

(n,) = dims("n")


@kernel(example={"n": 64})
def mixed(x: f32[n], where: i32[n], y: f32[n], scale: Const[int] = 3) -> f32:
    """Gathers, [bold]then[/bold] sums."""
    for i in prange(n):
        y[i] = x[where[i]] * scale
    return running_total(x, n)
'''


@pytest.fixture
def source(tmp_path, cache_dir):
    folder = tmp_path / "sourcé"
    folder.mkdir()
    (folder / "inspected_helper.py").write_text(HELPER)
    (folder / "mixed.py").write_text(KERNEL)
    return folder / "mixed.py"


def succeed(*words):
    result = invoke(*words)
    assert result.code == 0, result.err
    return result


def described(*words):
    (kernel,) = succeed("inspect", *words, "--json").json["kernels"]
    return kernel


def test_jacobi_has_lanes_and_no_checks():
    kernel = described("jacobi", "m=100", "n=100")
    assert (kernel["checks_kept"], kernel["checks"]) == (0, [])
    outer, inner = kernel["loops"]
    assert outer["threads"]
    assert inner["lanes"] > 1
    figures = kernel["performance"]
    assert (figures["operations"], figures["bytes"]) == (5 * 98**2, 4 * (100**2 - 4 + 98**2))
    assert figures["intensity"] == figures["operations"] / figures["bytes"]
    assert figures["instructions"]["kinds"]["vector_memory"] > 0
    assert re.search(rf"{inner['lanes']} lanes +\d+ \| +for j in", succeed("inspect", "jacobi").out)


def test_spmv_shows_each_kept_check_with_its_reason():
    kernel = described("spmv", "m=8", "n=8")
    assert kernel["checks_kept"] == len(kernel["checks"]) > 0
    assert "x" in [check["array"] for check in kernel["checks"]]
    assert not {"operations", "bytes", "intensity"} & kernel["performance"].keys()
    page = succeed("inspect", "spmv", "m=8", "n=8", "--format", "markdown").out.replace("\\", "")
    assert all(check["reason"] and check["reason"] in page for check in kernel["checks"])


ADVISED = """
import numpy as np
from kernelctl import dims, f64, kernel
(m,) = dims("m")
@kernel(example={"m": 9, "n": 9})
def advised(a: f64[m], n: int):
    stack, total = list(range(n)), 0
    for i in range(n):
        while stack and stack[-1] > i:
            total += stack.pop()
    try:
        total += stack[total]
    except IndexError:
        pass
    return total, np.cumsum(a)
"""


def test_every_fix_can_be_made_and_a_handled_check_is_kept(tmp_path):
    (path := tmp_path / "advised.py").write_text(ADVISED)
    kernel = described(str(path))
    loops = {x["line"]: x for x in kernel["loops"]}
    assert "changes a container" in loops[8]["note"] and "changes a container" in loops[9]["note"]
    assert "scan" in loops[15]["note"]
    assert [loops[line]["hint"] for line in (8, 9, 15)] == ["", "", ""]
    assert [x["line"] for x in kernel["checks"] if "try" in x["reason"]] == [12]


def test_identity(source):
    kernel = described(source, "scale=5")
    assert (kernel["name"], kernel["lang_tag"]) == ("mixed", "python")
    assert [(x["name"], x["type"], x["access"]) for x in kernel["args"]] == [
        ("x", "f32[n]", "read"),
        ("where", "i32[n]", "read"),
        ("y", "f32[n]", "write"),
    ]
    assert (kernel["results"], kernel["constants"]) == (["f32"], {"scale": 5})
    toml = tomllib.loads(succeed("inspect", source, "scale=5", "--format", "toml").out)
    assert toml["kernels"][0]["loops"] == kernel["loops"]


@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs binutils")
def test_cxxfilt_gives_the_demangled_name(source):
    kernel = described(source)
    filtered = subprocess.run(["c++filt", kernel["entrypoint"]], capture_output=True, text=True)
    assert filtered.stdout.strip() == kernel["demangled_name"] != kernel["entrypoint"]


def test_the_page_covers_helpers_and_keeps_text_as_text(source):
    page = succeed("inspect", source).out
    assert "Gathers, [bold]then[/bold] sums." in page
    assert re.search(r"1 check 11 \| +y\[i\] =", page)
    assert re.search(r"scalar +3 \| +for k in range\(1, stop\):", page)
    assert "inspected_helper.py:3" in page


def test_the_cache_shows_the_same_page_with_the_source_gone(source):
    def parts(page):
        return page.partition("Performance")[0], page.partition("\nCode ")[2]

    before = succeed("inspect", source).out
    assembly = succeed("inspect", source, "--show", "asm").out
    shutil.rmtree(source.parent)
    assert parts(succeed("cache", "inspect", "mixed").out) == parts(before)
    assert succeed("cache", "inspect", "mixed", "--show", "asm").out == assembly


def test_a_toml_kernel_shows_its_code_with_the_lines_of_its_file(tmp_path):
    path = tmp_path / "doubled.toml"
    path.write_text(
        "helpers = '''\ndef twice(v):\n    w = v + v\n    return w\n'''\n"
        "body = '''\nfor i in prange(n):\n    x[i] = twice(x[i])\n'''\n"
        '[args]\nx = "f32[n]"\n'
    )
    kernel = described(path)
    assert [line["line"] for line in kernel["source"]] == [2, 3, 4, 7, 8]
    assert [loop["line"] for loop in kernel["loops"]] == [7]


def test_long_lines_fold_clear_of_the_margin():
    kernel = described("jacobi")
    (listing,) = (block for block in inspection.page(kernel, 60) if isinstance(block, Listing))
    lines = listing.text.split("\n")
    assert len(lines) > len(kernel["source"])
    assert max(map(len, lines)) <= 60
    assert len({line.index("|") for line in lines}) == 1


def test_tuned_settings_are_marked(source):
    kernel = load(str(source))
    assert save_tuning(kernel, Specialisation(constants=(("scale", 3),)), {"n": 64}, {"lanes": 4})
    assert described(source)["tuned"] == {"lanes": 4}
    assert "lanes=4 (tuned)" in succeed("inspect", source).out


def test_the_cache_keeps_counts_that_depend_on_a_scalar(tmp_path, cache_dir):
    path = tmp_path / "steps.toml"
    body = "for t in range(steps):\\n  for i in prange(n):\\n    x[i] += 1.0"
    path.write_text(f'body = "{body}"\n[args]\nsteps = "int"\nx = "f32[n]"\n')
    assert described(path, "steps=3", "n=10")["performance"]["operations"] == 30
    succeed("bench", path, "steps=5", "n=10", "--budget", "0.002", "--limits", "none")
    figures = succeed("cache", "inspect", "steps", "--json").json["kernels"][0]["performance"]
    assert (figures["operations"], figures["bytes"]) == (50, 80)


def test_recorded_times(source):
    time_ns = succeed("run", source, "n=32", "--json").json["time_ns"]
    run = described(source)["performance"]["runs"][-1]
    assert (run["command"], run["sizes"], run["time_ns"]) == ("run", {"n": 32}, time_ns)
    assert "Recorded times" in succeed("inspect", source).out


@pytest.mark.parametrize(
    ("target", "marker", "multiply"),
    [("cpu:x86-64-v3", "#", r"vmulps\t.*%ymm"), ("cpu:aarch64", "//", r"fmul\tv\d+\.4s")],
)
def test_assembly_is_interleaved_with_source(source, target, marker, multiply):
    text = succeed("inspect", source, "--target", target, "--show", "asm").out
    assert f"\n{marker} mixed.py:11  y[i] = x[where[i]] * scale\n" in text
    assert f"\n{marker} inspected_helper.py:4  total = total * 0.5 + x[k]\n" in text
    assert re.search(multiply, text)
    assert not re.search(r"\.loc|\.debug_|\x1b", text)


def test_each_stage(source):
    assert succeed("inspect", source, "--show", "source").out == KERNEL[KERNEL.index("@kernel") :]
    assert "define " in succeed("inspect", source, "--show", "llvm").out
    first, last = (described(source, "--show", f"ir:{PASS_NAMES[k]}")["listing"] for k in (0, -1))
    assert "mixed" in first
    assert first != last


def test_a_listing_needs_no_later_pass(source, monkeypatch):
    def broken(*_):
        raise InternalError("no vector form")

    monkeypatch.setattr("kernelctl.passes.cpu.vectorise._vector_loops", broken)
    result = succeed("inspect", source, "--show", "ir:prove")
    assert "mixed" in result.out
    assert "no vector form" in result.err


def test_a_refused_kernel_is_listed_up_to_the_pass_that_refuses_it(tmp_path):
    path = tmp_path / "racy.toml"
    body = "for i in prange(n - 1):\n    x[i + 1] = x[i]"
    path.write_text(f'body = """{body}"""\n[args]\nx = "f32[n]"\n[example]\nn = 8\n')
    assert "racy" in succeed("inspect", path, "--show", "ir:simplify").out
    assert invoke("inspect", path, "--show", "ir:prove").code == 3


@pytest.mark.parametrize(
    ("stage", "message"),
    [("asn", "did you mean 'asm'"), ("ir:nothing", PASS_NAMES[-1]), ("ptx", "no ptx stage")],
)
def test_a_wrong_stage_exits_2(source, stage, message):
    result = invoke("inspect", source, "--show", stage)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_one_bad_kernel_does_not_hide_the_others(tmp_path):
    for name, body in [("bad", "x[0] = missing"), ("good", "x[0] = 1.0")]:
        (tmp_path / f"{name}.toml").write_text(f'body = "{body}"\n[args]\nx = "f32[n]"\n')
    result = invoke("inspect", tmp_path, "--json")
    assert result.code == 3
    assert [kernel["name"] for kernel in result.json["kernels"]] == ["good"]
    assert "missing" in result.json["error"]["message"]
