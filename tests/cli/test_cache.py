import os
import time

import pytest

from kernelctl import load
from kernelctl.cache.store import Cache
from kernelctl.runtime.binding import specialise
from kernelctl.runtime.tuning import save_machine_limits, save_tuning
from tests.support.cli import invoke

TOML = """\
doc = "Twice [bold]each[/bold]."
body = '''
for i in prange(n):
    x[i] *= 2  # a telltale comment
'''
[args]
x = "f32[n]"
"""


@pytest.fixture
def ids(cache_dir, tmp_path, monkeypatch):
    """A cache of two entries, where `twice` was used last."""
    monkeypatch.chdir(tmp_path)
    found = {}
    for name, idle in (("old", 86_400 * 3), ("twice", 60)):
        (tmp_path / f"{name}.toml").write_text(TOML)
        found[name] = load(f"{name}.toml").compile().id
        (path,) = cache_dir.glob(f"*/*{found[name]}.entry")
        os.utime(path, (time.time() - idle,) * 2)
    return found


def names(*words):
    result = invoke("cache", *words, "--json")
    assert result.code == 0, result.err
    return [kernel["name"] for kernel in result.json["kernels"]]


@pytest.mark.parametrize("word", ["ls", "inspect", "clear", "stats", "verify", "prune", "dir"])
def test_an_empty_cache_is_no_error_and_is_not_created(cache_dir, word):
    for format in ("table", "json", "toml", "markdown"):
        result = invoke("cache", word, "--format", format)
        assert (result.code, result.err, bool(result.out)) == (0, "", True)
    assert names("ls") == names("inspect") == []
    assert not cache_dir.exists()


def test_dir(cache_dir, tmp_path):
    assert invoke("cache", "dir").out == f"{cache_dir}\n"
    assert invoke("cache", "dir", "--cache-dir", tmp_path, "--json").json["dir"] == str(tmp_path)


def test_ls_agrees_with_compile(ids):
    assert names("ls") == ["twice", "old"]
    assert "3d ago" in invoke("cache", "ls").out
    (compiled,) = invoke("compile", "old.toml", "--json").json["kernels"]
    listed = invoke("cache", "ls", "--json").json["kernels"][0]
    assert listed.keys() - compiled.keys() == {"last_used_at", "size_bytes"}
    for key in listed.keys() & compiled.keys():
        assert listed[key] == compiled[key]


def test_inspect_shows_the_same_with_the_source_gone(ids):
    assert invoke("run", "twice.toml", "n=100").code == 0
    views = [("--json",), ("--show", "source"), ("--show", "ir"), ("--show", "asm")]
    before = [invoke("inspect", "twice.toml", *view) for view in views]
    os.remove("twice.toml")
    after = [invoke("cache", "inspect", *view) for view in views]
    assert [result.out for result in after[1:]] == [result.out for result in before[1:]]
    assert "a telltale comment" in after[3].out
    (was,), (now,) = before[0].json["kernels"], after[0].json["kernels"]
    assert was.keys() == now.keys()
    for key in was.keys() - {"performance"}:  # whose counts are for the example's sizes
        assert was[key] == now[key]
    assert [run["sizes"] for run in now["performance"]["runs"]] == [{"n": 100}]


def test_entries_are_found_by_name_or_id_prefix(ids):
    assert names("inspect", "old") == names("inspect", ids["old"][:9]) == ["old"]
    for word in ("inspect", "clear"):
        result = invoke("cache", word, "twise")
        assert (result.code, "did you mean 'twice'" in result.err) == (2, True)
    assert invoke("cache", "clear", "").code == 2


def test_a_stage_is_shown_for_the_last_used_entry_of_a_name(ids):
    assert invoke("compile", "twice.toml", "--set", "lanes=2").code == 0
    assert names("inspect", "twice") == ["twice", "twice"]
    result = invoke("cache", "inspect", "twice", "--show", "source")
    assert result.out == TOML and "the last used of 2 entries" in result.err


def test_an_entry_whose_ir_is_unknown_says_so(ids):
    entry = load("twice.toml").compile().entry
    text = entry.outline.text.replace('"For"', '"Teleport"')
    Cache().put(entry._replace(outline=entry.outline._replace(text=text)))
    result = invoke("cache", "inspect", "twice")
    assert result.code == 2 and "compile the kernel again" in result.err


def test_clear_removes_only_what_is_ours(ids, cache_dir):
    k = load("twice.toml")
    save_tuning(k, specialise(k), {"n": 8}, {"lanes": 2}), save_machine_limits("key", {})
    mine = [cache_dir / "notes.txt", cache_dir / "entries" / "mine.entry"]
    for path in mine:
        path.write_text("mine")
    assert invoke("cache", "clear", "twice", "--json").json["ids"] == [ids["twice"]]
    assert (names("ls"), list(cache_dir.glob("*/*.tuning"))) == (["old"], [])
    assert invoke("cache", "clear").out.startswith("Removed 1 entry")
    assert {path for path in cache_dir.rglob("*") if path.is_file()} == set(mine)


def test_stats(ids):
    load("old.toml").compile()
    stats = invoke("cache", "stats", "--json").json
    assert [stats[key] for key in ("entries", "hits", "misses", "evictions")] == [2, 1, 2, 0]
    listed = invoke("cache", "ls", "--json").json["kernels"]
    assert stats["size_bytes"] == sum(entry["size_bytes"] for entry in listed)


def test_verify_finds_damage_to_each_kind_of_file_and_runs_survive_it(ids, cache_dir):
    k = load("twice.toml")
    save_tuning(k, specialise(k), {"n": 9999}, {"lanes": 2}), save_machine_limits("key", {})
    invoke("run", "twice.toml", "x=[1, 2]")
    paths = sorted(cache_dir.glob("*/*"))
    assert {path.suffix for path in paths} == {".entry", ".runs", ".usage", ".tuning", ".limits"}
    for path in paths:
        assert invoke("cache", "verify").code == 0
        path.write_bytes(path.read_bytes()[:-3])
        result = invoke("cache", "verify", "--json")
        assert (result.code, [d["file"] for d in result.json["damaged"]]) == (1, [path.name])
        assert invoke("cache", "ls").code == invoke("cache", "stats").code == 0
        run = invoke("run", "twice.toml", "x=[1, 2]", "--json")
        assert run.json["outputs"]["x"]["values"] == [2, 4]
        assert invoke("cache", "verify", "--repair").code == 0


def test_prune(ids):
    dry = invoke("cache", "prune", "--max-age", "2d", "--dry-run", "--json").json
    assert (dry["ids"], names("ls")) == ([ids["old"]], ["twice", "old"])
    assert invoke("cache", "prune", "--max-age", "soon").code == 2
    newest = invoke("cache", "ls", "--json").json["kernels"][0]["size_bytes"]
    invoke("cache", "prune", "--max-size", newest)
    assert names("ls") == ["twice"]
    invoke("cache", "prune", "--max-age", "30s")
    assert names("ls") == []


def test_a_bundle_warms_another_cache(ids):
    assert invoke("cache", "export", "all.bundle", "--json").json["entries"] == 2
    assert invoke("cache", "export", "one.bundle", "twice").code == 0
    assert invoke("cache", "import", "one.bundle", "--cache-dir", "other").code == 0
    result = invoke("compile", "twice.toml", "old.toml", "--cache-dir", "other", "--json")
    assert [kernel["cached"] for kernel in result.json["kernels"]] == [True, False]
    for words in (["import", "old.toml"], ["import", "absent"], ["export", "absent/b"]):
        assert invoke("cache", *words).code == 2
