"""The files that measuring leaves behind, and the optional packages that write them."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType

from kernelctl.cache.folder import write_atomically
from kernelctl.errors import ArgumentError


def check_output(flag: str, name: str) -> Path:
    """Refuse a file that cannot be written before any time goes into measuring."""
    path = Path(name)
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise ArgumentError(f"{flag} needs a file, but {name or '.'} is a folder")
    if not folder.is_dir():
        raise ArgumentError(f"{flag} cannot write {name}: there is no folder {path.parent}")
    if not os.access(path if _is_stream(path) else folder, os.W_OK):
        raise ArgumentError(f"{flag} cannot write {name}: permission denied")
    return path


def write_output(path: Path, data: bytes) -> None:
    if _is_stream(path):
        path.write_bytes(data)
    else:
        write_atomically(Path(os.path.realpath(path)), data, 0o666)


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ArgumentError(
            f"{purpose} needs the package {module.partition('.')[0]} ({error})",
            hint=f"pip install 'kernelctl[{extra}]'",
        ) from None
