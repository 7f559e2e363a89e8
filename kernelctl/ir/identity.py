"""What makes two compiled kernels the same."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.records import KernelId
from kernelctl.ir.serialising import serialise
from kernelctl.ir.settings import SETTING_NAMES
from kernelctl.lazy import dataclass
from kernelctl.version import VERSION

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# These only feed, present, check or time what the rest of the package compiles.
_NOT_COMPILER = frozenset(
    ["__pycache__", "bench", "cli", "inputs", "kernels", "reference", "report"]
)


class Outline(NamedTuple):
    """A definition split into what it means and where it was written."""

    text: str  # body, interface and fault sites, serialised without spans
    spans: tuple[Span, ...]  # those left out, in order


class Identity(NamedTuple):
    """What a KernelId digests, part by part, so that a miss can name the part that changed."""

    body: str
    signature: str  # argument types and layouts, which `body` covers too
    settings: dict[str, str]
    target: dict[str, str]  # LLVM's version is among these, where the target uses LLVM
    compiler: str
    position: str  # empty unless the code has line tables

    @property
    def id(self) -> KernelId:
        return KernelId(digest(json.dumps(self, sort_keys=True)))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def outline(definition: KernelDefinition) -> Outline:
    spans: list[Span] = []
    parts = definition.body, definition.info, definition.sites, definition.span
    text = serialise((*parts, *definition.functions), spans)
    return Outline(text, tuple(spans))


def identify(definition: KernelDefinition, shape: Outline, target: Mapping[str, str]) -> Identity:
    info, settings = definition.info, definition.settings
    parameters = [(argument.name, argument.type, argument.layout) for argument in info.arguments]
    return Identity(
        body=digest(shape.text),
        signature=digest(serialise((parameters, info.specialisation.serial))),
        settings={name: json.dumps(getattr(settings, name)) for name in SETTING_NAMES},
        target=dict(target),
        compiler=compiler_version(),
        position=digest(serialise(shape.spans)) if settings.debug else "",
    )


def compiler_version() -> str:
    """The release and a digest of the compiler's source, as this process first saw it.

    Contents are hashed, not times or paths, so every install of one release agrees.
    """
    return _first_seen().version


def compiler_was_replaced() -> bool:
    """Whether an upgrade under this process may have left it with modules of two versions.

    The files are read again only if one of them, or a folder's list of them, has been written.
    """
    first = _first_seen()
    # No file matters until an import or a reload makes a new spec. IPython patches code with none.
    ours = [x for name, x in sys.modules.copy().items() if name.startswith("kernelctl.")]
    specs: list[object] = [getattr(module, "__spec__", None) for module in ours]
    is_same = [*map(id, specs)] == [*map(id, first.specs or ())]
    if is_same and "IPython.extensions.autoreload" not in sys.modules:
        return False
    with suppress(OSError):
        is_untouched = all(_stamp(path) == stamp for path, stamp in first.stamps.items())
        if (now := first if is_untouched else _read_compiler()).version == first.version:
            first.stamps, first.specs = now.stamps, specs
            return False
    return True


@dataclass
class _Compiler:
    version: str
    stamps: dict[str, tuple[int, ...]]  # by path, each taken before the contents were read
    specs: list[object] | None = None  # of the modules that were loaded when those last held


def _stamp(path: str) -> tuple[int, ...]:
    """An installer can set a file's modification time, but not its change time."""
    status = os.stat(path)
    return status.st_ctime_ns, status.st_size, status.st_ino


def _contents(path: str) -> bytes:
    """With fewer system calls than `open` and `read` make, since there are hundreds of files."""
    file = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(file, 1 << 16), b""))
    finally:
        os.close(file)


def _read_compiler() -> _Compiler:
    total, stamps, folders = hashlib.sha256(), {}, [_PACKAGE]
    for folder in folders:
        stamps[folder] = _stamp(folder)
        for item in sorted(os.scandir(folder), key=lambda item: item.name):
            if item.name.endswith(".py") and item.is_file():
                stamps[item.path] = _stamp(item.path)
                total.update(os.fsencode(item.path.removeprefix(_PACKAGE)) + b"\0")
                total.update(_contents(item.path) + b"\0")
            elif item.name not in _NOT_COMPILER and item.is_dir():
                folders.append(item.path)
    return _Compiler(f"{VERSION}+{total.hexdigest()[:16]}", stamps)


_first_seen = cache(_read_compiler)
