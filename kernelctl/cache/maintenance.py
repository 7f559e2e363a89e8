"""What `kernelctl cache` does to the folder: list, find, clear, verify and prune."""

import time
from typing import BinaryIO, NamedTuple

from kernelctl.cache.entry import CacheEntry, Summary, id_in, read_entry, read_summary
from kernelctl.cache.eviction import StoredFile, beyond, remove_entries, stored_entries
from kernelctl.cache.folder import Folder, kind_of
from kernelctl.cache.sealing import Damaged, unseal
from kernelctl.errors import ArgumentError, suggest
from kernelctl.ir.identity import compiler_version
from kernelctl.ir.records import KernelId


class Listed(NamedTuple):
    id: KernelId
    summary: Summary
    file: StoredFile


class Problem(NamedTuple):
    file_name: str
    reason: str


def list_entries(folder: Folder) -> tuple[list[Listed], list[Problem]]:
    """The entries, most recently used first, and those whose header cannot be read."""
    found, problems = [], []
    for stored in stored_entries(folder):
        try:
            with folder.open(stored.name) as file:
                found.append(Listed(id_in(stored.name), read_summary(file), stored))
        except FileNotFoundError:
            continue
        except (OSError, Damaged) as error:
            problems.append(_problem(stored.name, error))
    return found, problems


def find_entries(folder: Folder, wanted: str) -> list[Listed]:
    """All the entries with that name, or else the one whose id starts so."""
    entries, _ = list_entries(folder)
    if named := [entry for entry in entries if entry.summary.name == wanted]:
        return named
    matches = [entry for entry in entries if wanted and entry.id.startswith(wanted.lower())]
    if len(matches) > 1:
        some = ", ".join(f"{entry.id.short} ({entry.summary.name})" for entry in matches[:4])
        raise ArgumentError(f"{len(matches)} ids start with {wanted!r}", hint=f"among them: {some}")
    if not matches:
        near = suggest(wanted, {entry.summary.name for entry in entries})
        raise ArgumentError(
            f"no cache entry has the name or id {wanted!r}",
            hint=near or "`kernelctl cache ls` lists them",
        )
    return matches


def open_entry(folder: Folder, listed: Listed) -> CacheEntry:
    try:
        with folder.open(listed.file.name) as file:
            entry = read_entry(file)
        entry.definition()  # another release's IR may have nodes that this one lacks
        return entry
    except (OSError, ValueError) as error:
        reason = _problem(listed.file.name, error).reason
        raise ArgumentError(
            f"cannot read the cache entry {listed.id.short}: {reason}",
            hint="compile the kernel again to replace it",
        ) from error


def clear(folder: Folder, wanted: str | None = None) -> list[StoredFile]:
    """Remove one entry, a name's entries and tunings, or every file of ours. Gives the entries."""
    if wanted is None:
        files = stored_entries(folder)
        notes = [name for name in folder.names() if kind_of(name) != "entry"]
    else:
        notes = [n for n in folder.names("tuning") if folder.read_note(n).get("name") == wanted]
        if notes:
            files = [e.file for e in list_entries(folder)[0] if e.summary.name == wanted]
        else:
            files = [entry.file for entry in find_entries(folder, wanted)]
    for name in notes:
        folder.remove(name)
    folder.remove_abandoned()
    return remove_entries(folder, files)


def prunable(folder: Folder, size: int, unused_seconds: float | None = None) -> list[StoredFile]:
    """The entries unused for that long, and the least recently used of the rest beyond `size`."""
    files = stored_entries(folder)
    cutoff = float("-inf") if unused_seconds is None else time.time() - unused_seconds
    recent = [file for file in files if file.last_used > cutoff]
    return beyond(recent, size) + files[len(recent) :]


def verify(folder: Folder) -> tuple[int, list[Problem]]:
    """How many entries there are, and what is wrong with any file of the cache."""
    names, problems = sorted(folder.names()), []
    for name in names:
        try:
            with folder.open(name) as file:
                check_file(name, file)
        except FileNotFoundError:
            continue
        except (OSError, Damaged) as error:
            problems.append(_problem(name, error))
    return sum(kind_of(name) == "entry" for name in names), problems


def check_file(name: str, file: BinaryIO) -> None:
    """Raise Damaged unless `file` is whole and belongs under `name`."""
    unseal(kind_of(name), file)
    if kind_of(name) != "entry":
        return
    file.seek(0)
    summary = read_summary(file)
    if summary.file_name != name:
        raise Damaged("it holds another kernel's entry")
    if summary.identity.compiler == compiler_version():  # other releases have other records
        file.seek(0)
        read_entry(file)


def _problem(name: str, error: OSError | ValueError) -> Problem:
    return Problem(name, getattr(error, "strerror", None) or str(error))
