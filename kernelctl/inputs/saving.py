"""Writing the user's output files: whole or not at all, and never over an input."""

import os
import signal
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, BinaryIO

from kernelctl.errors import ArgumentError


def check_destination(path: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not os.path.basename(path):
        raise ArgumentError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(folder):
        raise ArgumentError(
            f"cannot write {path}: there is no folder {os.path.dirname(path) or folder}"
        )
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ArgumentError(f"cannot write {path}: permission denied")
    for source in filter(None, inputs):
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise ArgumentError(
                f"{path} is an input, and inputs are never changed", hint="choose another name"
            )


def check_replaceable(path: str, kind: str, *marks: bytes) -> None:
    """A slip in the order of operands must not replace a file of another kind, such as a kernel."""
    check_destination(path)
    if os.path.isfile(path):
        with open(path, "rb") as file:
            start = file.read(4096)
        if start and not any(mark in start for mark in marks):
            raise ArgumentError(f"{path} is not a {kind}, so it will not be replaced by one")


@contextmanager
def _removing(path: str) -> Iterator[None]:
    """Removes `path` when the block ends, or when a signal asks the process to end in it."""

    def remove() -> None:
        with suppress(OSError):
            os.unlink(path)

    def end(number: int, frame: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only for this block: a handler in Python would wait for a running kernel to return.
    is_main = threading.current_thread() is threading.main_thread()
    endings = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    fatal = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, end)
        yield
    finally:
        remove()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds."""
    final = os.path.realpath(path)
    unfinished = os.path.join(os.path.dirname(final), f".kernelctl-{os.urandom(8).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # such as /dev/null, which must not be replaced
                yield device
            return
        with _removing(unfinished):
            with open(unfinished, "xb") as file:
                with suppress(FileNotFoundError):
                    os.chmod(unfinished, stat.S_IMODE(os.stat(final).st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(unfinished, final)
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror or error}") from None


def save_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(os.fspath(path)) as file:
        file.write(content)


def save_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    """An .npz file, or for one array an .npy file."""
    from zipfile import ZipFile

    from numpy.lib.format import write_array

    with replacing(path) as file:
        if path.lower().endswith(".npy"):
            (array,) = arrays.values()
            # Given a real file, NumPy writes through C and loses the cause of a failure.
            write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)
            return
        # np.savez would take an argument called `file` or `allow_pickle` for its own.
        with ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_array(member, array, allow_pickle=False)
