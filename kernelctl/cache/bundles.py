"""A cache as one file, to carry to another machine."""

from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from kernelctl.cache.folder import OUR_FILE, Folder, kind_of
from kernelctl.cache.maintenance import Problem, check_file, find_entries
from kernelctl.cache.sealing import Damaged, seal, unseal
from kernelctl.cache.store import Cache
from kernelctl.errors import ArgumentError

# Tunings travel because they choose which entry a call asks for. Times and statistics stay behind.
_KINDS = ("entry", "tuning")


class Transfer(NamedTuple):
    entries: int
    size: int
    skipped: list[Problem]


def make_bundle(folder: Folder, wanted: Collection[str] = ()) -> tuple[bytes, Transfer]:
    """Bundle every sound entry, or those with the `wanted` names or ids."""
    files, skipped = {}, []
    for name in sorted(_chosen(folder, wanted)):
        try:
            with folder.open(name) as file:
                data = file.read()
            check_file(name, BytesIO(data))
            files[name] = data
        except FileNotFoundError:
            continue
        except Damaged as error:
            skipped.append(Problem(name, str(error)))
    sizes = {name: len(data) for name, data in files.items()}
    bundle = seal("bundle", {"files": sizes}, b"".join(files.values()))
    return bundle, Transfer(_count_entries(files), len(bundle), skipped)


def import_bundle(cache: Cache, path: Path) -> Transfer:
    """Add a bundle's files to the cache, or none of them if any is unsound."""
    try:
        files = _read_bundle(path)
    except Damaged as error:
        raise ArgumentError(f"cannot import {path}: {error}") from error
    for name, data in files.items():
        cache.folder.write(name, data)
    size = sum(map(len, files.values()))
    cache.note_growth(size)
    return Transfer(_count_entries(files), size, [])


def _chosen(folder: Folder, wanted: Collection[str]) -> set[str]:
    if not wanted:
        return {name for name in folder.names() if kind_of(name) in _KINDS}
    entries = [entry for text in wanted for entry in find_entries(folder, text)]
    kernels = {entry.summary.name for entry in entries}
    tunings = [n for n in folder.names("tuning") if folder.read_note(n).get("name") in kernels]
    return {*(entry.file.name for entry in entries), *tunings}


def _read_bundle(path: Path) -> dict[str, bytes]:
    with open(path, "rb") as file:
        header, payload = unseal("bundle", file)
    sizes = header.get("files")
    if not isinstance(sizes, dict) or any(type(size) is not int for size in sizes.values()):
        raise Damaged("its list of files is malformed")
    files, stream = {}, BytesIO(payload)
    for name, size in sizes.items():
        if not OUR_FILE.fullmatch(name) or kind_of(name) not in _KINDS:
            raise Damaged(f"{name!r} is not the name of a cache entry")
        files[name] = stream.read(min(size, len(payload)))
        try:
            check_file(name, BytesIO(files[name]))
        except Damaged as error:
            raise Damaged(f"{name} is damaged: {error}") from error
    return files


def _count_entries(names: Collection[str]) -> int:
    return sum(kind_of(name) == "entry" for name in names)
