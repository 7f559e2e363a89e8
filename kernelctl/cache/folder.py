"""The cache's folder: where it is, whom it trusts, and how its files change safely."""

import errno
import fcntl
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from kernelctl.cache.sealing import Damaged, seal, unseal

# Every file is KEY.KIND. Nothing with another name is ever read or removed.
OUR_FILE = re.compile(
    r"[0-9a-f]{32}\.(?:runs|tuning|limits)|[0-9a-f]{8}-[0-9a-f]{32}\.entry|all\.usage"
)
_UNFINISHED = re.compile(rf"\.(?:{OUR_FILE.pattern})\.[0-9a-f]{{16}}\.tmp")
_ABANDONED_AFTER_SECONDS = 3600
_LOCK_PATIENCE_SECONDS = 10


def default_root() -> Path:
    if chosen := os.environ.get("KERNELCTL_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("kernelctl")


def kind_of(name: str) -> str:
    return name.rpartition(".")[2]


def _write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, even if this process is killed."""
    unfinished = path.parent / f".{path.name}.{os.urandom(8).hex()}.tmp"
    try:
        with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
        os.replace(unfinished, path)
    except BaseException:
        with suppress(OSError):
            unfinished.unlink()
        raise


class Folder:
    """Our files lie in a private folder of their own, as the root may hold the user's too."""

    def __init__(self, root: Path | str | None = None) -> None:
        self.root = Path(os.path.abspath(os.path.expanduser(root or default_root())))
        self.path = self.root / "entries"

    def names(self, kind: str | None = None, prefix: str = "") -> list[str]:
        return [
            name
            for name in self._listing()
            if name.startswith(prefix)
            and kind in (None, kind_of(name))
            and OUR_FILE.fullmatch(name)
        ]

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A file that no other user could have written, since entries hold code that we run."""
        with open(os.path.join(self.path, name), "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_uid not in (os.geteuid(), 0) or status.st_mode & 0o022:
                raise Damaged("another user could have written it")
            yield file

    def write(self, name: str, data: bytes) -> None:
        self._create()
        _write_atomically(self.path / name, data)

    def remove(self, name: str) -> bool:
        """Whether the file was there to remove."""
        try:
            os.unlink(os.path.join(self.path, name))
        except FileNotFoundError:
            return False
        return True

    def remove_abandoned(self) -> None:
        """Remove what killed writers left behind."""
        for name in filter(_UNFINISHED.fullmatch, self._listing()):
            with suppress(FileNotFoundError):
                if time.time() - (self.path / name).stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    self.remove(name)

    def read_note(self, name: str) -> dict[str, Any]:
        """A file that is only a header. It is empty when missing or damaged."""
        try:
            with self.open(name) as file:
                return unseal(kind_of(name), file)[0]
        except (OSError, Damaged):
            return {}

    def update_note(self, name: str, change: Callable[[dict[str, Any]], None]) -> None:
        """Let `change` edit a note in place, losing no other process's change."""
        with self._locked():
            note = self.read_note(name)
            change(note)
            _write_atomically(self.path / name, seal(kind_of(name), note))

    def _listing(self) -> list[str]:
        try:
            return os.listdir(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _create(self) -> None:
        if not self.path.is_dir():
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            if self.root.stat().st_uid == os.geteuid() and not os.listdir(self.root):
                _make_private(self.root)
            self.path.mkdir(0o700, exist_ok=True)
        if self.path.stat().st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "it belongs to another user", str(self.path))
        _make_private(self.path)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._create()
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            # A suspended process may hold the lock, and must not hold up every kernel for ever.
            deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TimeoutError(errno.ETIMEDOUT, "another process keeps it locked")
                time.sleep(0.001)
            yield
        finally:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough after a fork
            os.close(descriptor)


def _make_private(path: Path) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & 0o077:
        path.chmod(mode & ~0o077)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
