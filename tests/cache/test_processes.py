"""Hits and misses, each in a process of its own."""

import shutil

import pytest

from kernelctl.cache.folder import Folder
from kernelctl.cache.maintenance import verify
from kernelctl.cache.store import Cache

NO_CODE_GENERATION = """
import llvmlite.binding as llvm
del llvm.TargetMachine.emit_object, llvm.TargetMachine.emit_assembly
"""
NO_CACHE = "from kernelctl.runtime import options; options.configure(use_cache=False)"


def test_a_hit_compiles_nothing_and_equals_fresh_code(project):
    first = project.probe()
    hit = project.probe(NO_CODE_GENERATION, hash_seed="2")
    fresh = project.probe(NO_CACHE, hash_seed="3")
    assert [run["cached"] for run in (first, hit, fresh)] == [False, True, False]
    assert (first["reason"], hit["out"]) == (None, [6, 4])
    for key in ("id", "code", "out", "fault", "loops", "checks"):
        assert first[key] == hit[key] == fresh[key]
    compiler = ("kernelctl.passes", "kernelctl.library.maths", "kernelctl.targets.cpu.emitter")
    assert [name for name in hit["modules"] if name.startswith(compiler)] == []
    assert "kernelctl.passes.cpu.pipeline" in first["modules"]


def test_a_move_and_comments_are_a_hit_with_todays_lines(project, tmp_path):
    assert project.probe()["fault"] == [str(project.folder / "helpers.py"), 2]
    project.edit("k.py", "    for i", "    # one\n    # two\n    for i")
    project.edit("k.py", "Fetch and scale.", "Another doc.")
    project.edit("helpers.py", "def ", "\n\n\ndef ")
    project.folder = project.folder.rename(tmp_path / "moved é")
    moved = project.probe()
    kernel, helpers = str(project.folder / "k.py"), str(project.folder / "helpers.py")
    assert moved["cached"]
    assert (moved["fault"], moved["checks"]) == ([helpers, 5], [[helpers, 5]])
    assert moved["loops"] == [[kernel, 13]]
    assert [helpers, 5] in moved["remarks"]
    assert all(place in ([kernel, 13], [kernel, 14], [helpers, 5]) for place in moved["remarks"])


def test_each_edit_is_a_miss_that_names_it(project):
    project.probe()
    for edit, reason, out in [
        (("helpers.py", "+ 1", "+ 2"), "helper fetch changed", [8, 6]),
        (("k.py", "SCALE = 2.0", "SCALE = 3.0"), "constant SCALE changed", [12, 9]),
        (("k.py", "* SCALE", "- SCALE"), "the kernel's source changed", [1, 0]),
    ]:
        project.edit(*edit)
        run = project.probe()
        assert (run["cached"], run["reason"], run["out"]) == (False, reason, out)


def test_a_setting_the_target_and_llvm_are_misses(project):
    project.probe()
    assert project.probe(fast_math=True)["reason"] == "setting fast_math changed from false to true"
    assert project.probe(target="cpu:x86-64-v2")["reason"].startswith("the target changed from cpu")
    upgraded = project.probe("import llvmlite.binding as b; b.llvm_version_info = (99, 0, 0)")
    assert upgraded["reason"].startswith("LLVM changed from") and not upgraded["cached"]


def test_only_the_contents_of_the_compiler_count(project, tmp_path):
    project.probe()
    project.install = shutil.copytree(project.install, tmp_path / "elsewhere")
    pipeline = project.install / "kernelctl/passes/cpu/pipeline.py"
    pipeline.touch()
    assert project.probe()["cached"]
    pipeline.write_text(pipeline.read_text() + "\nUPGRADED = True\n")
    assert project.probe()["reason"].startswith("the compiler changed from")


@pytest.mark.parametrize(
    ("file", "text", "stored"),
    [("new.py", "", 0), ("manager.py", "#", 0), ("notes.txt", "#", 1)],
    ids=["added", "edited", "unrelated"],
)
def test_a_process_whose_compiler_is_replaced_stores_nothing(
    project, tmp_path, cache_dir, file, text, stored
):
    project.install = shutil.copytree(project.install, tmp_path / "elsewhere")
    upgrade = (
        "from kernelctl.ir.identity import compiler_was_replaced as was; assert not was();"
        f"print({text!r}, file=open({str(project.install / 'kernelctl/passes' / file)!r}, 'a'))"
    )
    assert project.probe(upgrade)["out"] == [6, 4]
    assert bool(Folder(cache_dir).names()) == stored


def test_damage_to_every_file_is_a_miss_that_rebuilds(project, cache_dir):
    project.probe()
    for path in cache_dir.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-9] + b"scribbled")
    rebuilt = project.probe()
    assert (rebuilt["reason"], rebuilt["out"]) == ("the cached entry was damaged", [6, 4])
    assert project.probe()["cached"]


CROWD = """
import json, multiprocessing, warnings
import numpy as np
import kernelctl as kc
from kernelctl.cache import maintenance
from kernelctl.cache.folder import Folder
from kernelctl.runtime import options

warnings.simplefilter("error", kc.KernelWarning)
with options.configured(use_cache=False):  # import once what every child needs
    kc.load("k.py")(np.float32([1]), np.int32([0]), np.float32([0]))

def work(number):
    barrier.wait()
    for turn in range(3):
        out = np.float32([0, 0])
        compiled = kc.load("k.py").compile()
        compiled(np.float32([1, 2]), np.int32([1, 0]), out)
        assert out.tolist() == [6, 4]
        compiled.record_run("run", {"n": number}, 1.0)
        assert maintenance.verify(Folder())[1] == []
        if CLEAR and (number + turn) % 3 == 0:
            maintenance.clear(Folder())

context = multiprocessing.get_context("fork")
barrier = context.Barrier(16)
children = [context.Process(target=work, args=(number,)) for number in range(16)]
for child in children:
    child.start()
for child in children:
    child.join()
print(json.dumps([child.exitcode for child in children]))
"""


def test_sixteen_processes_run_and_clear_at_once(project, cache_dir):
    assert project.python(f"CLEAR = True{CROWD}") == [0] * 16
    assert verify(Folder(cache_dir))[1] == []
    assert list(cache_dir.glob("*/.*")) == []


def test_sixteen_processes_lose_no_count_and_no_time(project, cache_dir):
    id = project.probe()["id"]
    assert project.python(f"CLEAR = False{CROWD}") == [0] * 16
    assert Cache(cache_dir).usage()[:2] == (48, 1)
    assert sorted(run.sizes["n"] for run in Cache(cache_dir).runs(id)) == list(range(16))
