"""What compiling asks of the cache. No trouble with the folder ever fails a run."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kernelctl.cache.entry import CacheEntry, encode_entry, entry_file_name, read_entry
from kernelctl.cache.eviction import beyond, remove_entries, size_cap, stored_entries
from kernelctl.cache.folder import Folder
from kernelctl.cache.sealing import Damaged
from kernelctl.errors import KernelWarning
from kernelctl.ir.records import KernelId, RecordedRun

_USAGE = "all.usage"
_KEPT_RUNS = 32
# The running total of bytes misses what was copied in by hand, so it is recounted now and then.
_RECOUNT_EVERY_MISSES = 256
# Evicting below the cap spares the next misses a scan of the folder.
_FILL_AFTER_EVICTION = 0.9


class Usage(NamedTuple):
    hits: int = 0
    misses: int = 0
    evictions: int = 0
    seconds_saved: float = 0.0  # the compile time of each hit's entry, less the time to read it


class Cache:
    def __init__(self, root: Path | str | None = None) -> None:
        self.folder = Folder(root)

    def get(self, name: str, id: KernelId) -> CacheEntry | None:
        """The entry, unless it is missing or damaged."""
        try:
            with self.folder.open(entry_file_name(name, id)) as file:
                entry = read_entry(file)
        except (OSError, Damaged):
            return None
        return entry if entry.id == id else None

    def note_hit(self, entry: CacheEntry, seconds_saved: float) -> None:
        def count(note: dict[str, Any]) -> None:
            _add(note, hits=1, seconds_saved=max(0.0, seconds_saved))

        with suppress(OSError):  # a read-only cache still serves hits
            os.utime(self.folder.path / entry_file_name(entry.name, entry.id))
            self.folder.update_note(_USAGE, count)

    def put(self, entry: CacheEntry) -> None:
        """Keep what a miss compiled."""
        data = encode_entry(entry)
        try:
            self.folder.write(entry_file_name(entry.name, entry.id), data)
            self.note_growth(len(data), misses=1)
        except OSError as error:
            self._warn(error)

    def note_growth(self, size: int, misses: int = 0) -> None:
        """Count new bytes, and evict if they take the cache past its cap."""
        cap = size_cap()

        def count(note: dict[str, Any]) -> None:
            total_is_known = "bytes" in note
            _add(note, misses=misses, bytes=size)
            if total_is_known and note["bytes"] <= cap and note["misses"] % _RECOUNT_EVERY_MISSES:
                return
            files = stored_entries(self.folder)
            if beyond(files, cap):
                room = max(int(cap * _FILL_AFTER_EVICTION), min(cap, files[0].size))
                doomed = beyond(files, room)
                _add(note, evictions=len(remove_entries(self.folder, doomed)))
                del files[len(files) - len(doomed) :]
            note["bytes"] = sum(file.size for file in files)
            self.folder.remove_abandoned()

        self.folder.update_note(_USAGE, count)

    def usage(self) -> Usage:
        note = self.folder.read_note(_USAGE)
        return Usage(**{name: note[name] for name in Usage._fields if name in note})

    def runs(self, id: KernelId) -> tuple[RecordedRun, ...]:
        note = self.folder.read_note(f"{id}.runs")
        return tuple(RecordedRun(**run) for run in note.get("runs", ()))

    def record_run(self, entry: CacheEntry, run: RecordedRun) -> None:
        def append(note: dict[str, Any]) -> None:
            runs = with_run(tuple(RecordedRun(**old) for old in note.get("runs", ())), run)
            note["runs"] = [kept._asdict() for kept in runs]

        with suppress(OSError):  # a miss has already warned, and a read-only cache need not
            if (self.folder.path / entry_file_name(entry.name, entry.id)).exists():
                self.folder.update_note(f"{entry.id}.runs", append)

    def update_note(self, name: str, change: Callable[[dict[str, Any]], None]) -> bool:
        """Whether the change was stored. If not, there has been a warning."""
        try:
            self.folder.update_note(name, change)
        except OSError as error:
            self._warn(error)
            return False
        return True

    def _warn(self, error: OSError) -> None:
        warnings.warn(
            f"cannot write to the cache in {self.folder.root}: {error.strerror}; "
            "set KERNELCTL_CACHE_DIR to use another folder",
            KernelWarning,
            stacklevel=1,
        )


def with_run(runs: tuple[RecordedRun, ...], run: RecordedRun) -> tuple[RecordedRun, ...]:
    """The latest runs, where a new one replaces that of the same command, sizes and threads."""
    key = run.command, run.sizes, run.threads
    others = [old for old in runs if (old.command, old.sizes, old.threads) != key]
    return (*others, run)[-_KEPT_RUNS:]


def _add(note: dict[str, Any], **amounts: float) -> None:
    for name, amount in amounts.items():
        note[name] = note.get(name, 0) + amount
