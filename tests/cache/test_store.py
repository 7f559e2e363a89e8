import errno
import os
import random
import stat
from io import BytesIO

import pytest

import kernelctl as kc
from kernelctl.cache import maintenance
from kernelctl.cache.bundles import import_bundle, make_bundle
from kernelctl.cache.entry import encode_entry, read_entry
from kernelctl.cache.eviction import parse_size
from kernelctl.cache.misses import differences
from kernelctl.cache.sealing import Damaged, seal
from kernelctl.cache.store import Cache
from kernelctl.ir.identity import outline
from kernelctl.runtime.variant import Variant


def step(x: int):
    return x + 1


@pytest.fixture(scope="module")
def compiled():
    return kc.load("spmv").compile()


@pytest.fixture
def cache(cache_dir):
    return Cache()


def numbered(entry, number):
    identity = entry.identity._replace(body=str(number))
    return entry._replace(identity=identity, id=identity.id)


def path_of(cache, entry):
    return cache.folder.path / entry.summary().file_name


def test_an_entry_is_equal_after_a_round_trip(compiled):
    entry = read_entry(BytesIO(encode_entry(compiled.entry)))
    assert entry == compiled.entry
    assert outline(entry.definition()) == outline(compiled.definition)
    assert Variant(entry).listing("asm") == compiled.listing("asm")


def test_another_compilers_entry_gives_no_listing_of_other_code(compiled):
    identity = compiled.entry.identity._replace(compiler="0.0.1+0")
    with pytest.raises(kc.ArgumentError, match="another compiler"):
        Variant(compiled.entry._replace(identity=identity)).listing("asm")


def test_any_changed_byte_or_length_is_noticed(compiled):
    data = encode_entry(compiled.entry)
    for at in [*range(120), *random.Random(0).sample(range(len(data)), 200), len(data) - 1]:
        flipped = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        for damaged in (flipped, data[:at], data + b"\0"):
            with pytest.raises(Damaged):
                read_entry(BytesIO(damaged))


def test_an_entry_under_another_name_is_not_used(cache, compiled):
    right, wrong = numbered(compiled.entry, 1), numbered(compiled.entry, 2)
    cache.put(wrong)
    path_of(cache, wrong).rename(path_of(cache, right))
    assert cache.get(right.name, right.id) is None
    assert len(maintenance.verify(cache.folder)[1]) == 1


def test_the_folder_is_private_and_foreign_code_is_not_trusted(cache, compiled, monkeypatch):
    entry = compiled.entry
    cache.put(entry)
    paths = (cache.folder.root, cache.folder.path, path_of(cache, entry))
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700, 0o600]
    assert cache.get(entry.name, entry.id) == entry
    path_of(cache, entry).chmod(0o666)
    assert cache.get(entry.name, entry.id) is None
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.warns(kc.KernelWarning, match="belongs to another user"):
        cache.put(entry)


def test_an_unusable_folder_costs_a_warning(cache_dir):
    cache_dir.write_text("a file")
    with pytest.warns(kc.KernelWarning, match="cannot write to the cache"):
        assert kc.kernel(step)(1) == 2


def test_a_full_disk_costs_a_warning_and_no_earlier_entry(cache, monkeypatch):
    kc.kernel(step).compile()
    before = sorted(os.listdir(cache.folder.path))

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", full)
    with pytest.warns(kc.KernelWarning, match="No space left"):
        assert kc.kernel(step, checked=False)(1) == 2
    assert kc.kernel(step).compile().cached
    assert sorted(os.listdir(cache.folder.path)) == before


def test_the_cap_evicts_the_least_recently_used(cache, compiled, monkeypatch):
    entries = [numbered(compiled.entry, number) for number in range(4)]
    monkeypatch.setenv("KERNELCTL_CACHE_MAX_SIZE", str(int(3.6 * len(encode_entry(entries[0])))))
    for age, entry in enumerate(entries[:3]):
        cache.put(entry)
        os.utime(path_of(cache, entry), (age, age))
    cache.note_hit(entries[0], 0.5)
    cache.put(entries[3])
    assert [path_of(cache, entry).exists() for entry in entries] == [True, False, True, True]
    assert cache.usage() == (1, 4, 1, 0.5)


def test_a_target_without_llvm_is_no_change_of_llvm(compiled):
    new = compiled.entry.summary()
    old = new._replace(identity=new.identity._replace(target={"target": "vulkan"}), target="vulkan")
    (change,) = differences(old, new)
    assert change.startswith("the target changed from vulkan")


def test_sizes():
    sizes = {"0": 0, "1e3": 1000, "2kB": 2000, "2K": 2048, "1.5 MiB": 3 << 19, "1gb": 10**9}
    assert {text: parse_size(text, "it") for text in sizes} == sizes
    for text in ("", "-1", "big", "1 PB", "1e999"):
        with pytest.raises(kc.ArgumentError, match="must be a size"):
            parse_size(text, "it")


def test_a_debug_build_misses_when_its_source_moves(cache, tmp_path):
    text = 'body = "return x + K"\n[args]\nx = "int"\n[constants]\nK = 1\n'
    (tmp_path / "k.toml").write_text(text)
    first = kc.load(tmp_path / "k.toml").with_settings(debug=True)
    first.compile()
    (tmp_path / "k.toml").write_text(f"# a comment\n{text}")
    assert "moved" in kc.load(tmp_path / "k.toml").with_settings(debug=True).compile().miss_reason
    assert first.compile(K=2).miss_reason == "constant K changed"


@pytest.mark.parametrize("flaw", ["path", "kind", "entry", "misnamed", "list", "cut"])
def test_a_flawed_bundle_imports_nothing(cache, compiled, tmp_path, flaw):
    good, other = (numbered(compiled.entry, number) for number in (1, 2))
    name, data = other.summary().file_name, encode_entry(other)
    name = {"path": f"../../{name}", "kind": "all.usage"}.get(flaw, name)
    data = {"entry": data[:-1] + b"?", "misnamed": encode_entry(good)}.get(flaw, data)
    files = {good.summary().file_name: encode_entry(good), name: data}
    sizes = [] if flaw == "list" else {name: len(data) for name, data in files.items()}
    bundle = seal("bundle", {"files": sizes}, b"".join(files.values()))
    (tmp_path / "b").write_bytes(bundle[:-1] if flaw == "cut" else bundle)
    with pytest.raises(kc.ArgumentError, match="cannot import"):
        import_bundle(cache, tmp_path / "b")
    assert os.listdir(tmp_path) == ["b"]


def test_export_leaves_out_damaged_entries(cache, compiled, tmp_path):
    entries = [numbered(compiled.entry, number) for number in (1, 2)]
    for entry in entries:
        cache.put(entry)
    path_of(cache, entries[0]).write_bytes(b"")
    bundle, transfer = make_bundle(cache.folder)
    assert len(transfer.skipped) == 1
    (tmp_path / "b").write_bytes(bundle)
    other = Cache(tmp_path / "other")
    assert import_bundle(other, tmp_path / "b").entries == 1
    assert other.get(entries[1].name, entries[1].id) == entries[1]
