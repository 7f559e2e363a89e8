"""Keeping the cache within its size, least recently used first."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from kernelctl.cache.entry import id_in
from kernelctl.cache.folder import Folder
from kernelctl.errors import ArgumentError

DEFAULT_SIZE_CAP = 1 << 30
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?(?:e\d{1,2})?) ?(?:([kmgt])(i?))?(b?)", re.IGNORECASE)


class StoredFile(NamedTuple):
    last_used: float  # its modification time, which a hit renews
    name: str
    size: int


def parse_size(text: str, what: str) -> int:
    """Bytes, where kB and MB count in thousands, and K, KiB, M and MiB in 1,024s."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ArgumentError(f"{what} must be a size such as 500MB or 2GiB, not {text!r}")
    number, prefix, binary, bytes_suffix = match.groups()
    base = 1000 if bytes_suffix and not binary else 1024
    return int(float(number) * base ** " kmgt".index((prefix or " ").lower()))


def size_cap() -> int:
    text = os.environ.get("KERNELCTL_CACHE_MAX_SIZE")
    return parse_size(text, "KERNELCTL_CACHE_MAX_SIZE") if text else DEFAULT_SIZE_CAP


def stored_entries(folder: Folder, prefix: str = "") -> list[StoredFile]:
    """The entries, most recently used first."""
    found = []
    for name in folder.names("entry", prefix):
        with suppress(FileNotFoundError):
            status = os.stat(os.path.join(folder.path, name))
            found.append(StoredFile(status.st_mtime, name, status.st_size))
    return sorted(found, reverse=True)


def beyond(files: list[StoredFile], size: int) -> list[StoredFile]:
    """The end of `files` that must go for the rest to fit in `size` bytes."""
    for count, file in enumerate(files):
        size -= file.size
        if size < 0:
            return files[count:]
    return []


def remove_entries(folder: Folder, files: Iterable[StoredFile]) -> list[StoredFile]:
    """Remove entries with their recorded times, and give those that nobody else removed first."""
    removed = []
    for file in files:
        if folder.remove(file.name):
            removed.append(file)
        folder.remove(f"{id_in(file.name)}.runs")
    return removed
