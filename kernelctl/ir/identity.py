"""What makes two compiled kernels the same."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.records import KernelId
from kernelctl.ir.serialising import serialise
from kernelctl.ir.settings import SETTING_NAMES
from kernelctl.version import VERSION

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# These only present or time what the rest of the package compiles.
_NOT_COMPILER = frozenset(["__pycache__", "bench", "cli", "kernels", "report"])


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


@cache
def compiler_version() -> str:
    """The release and a digest of the compiler's source, as this process first saw it.

    Contents are hashed, not times or paths, so every install of one release agrees.
    """
    total = hashlib.sha256()
    for name in sorted(_compiler_files("")):
        with open(os.path.join(_PACKAGE, name), "rb", buffering=0) as file:
            total.update(os.fsencode(name) + b"\0" + file.read() + b"\0")
    return f"{VERSION}+{total.hexdigest()[:16]}"


def compiler_was_replaced() -> bool:
    """Whether an upgrade under this process may have left it with modules of two versions."""
    return compiler_version() != compiler_version.__wrapped__()


def _compiler_files(folder: str) -> Iterator[str]:
    with os.scandir(os.path.join(_PACKAGE, folder)) as found:
        for item in found:
            if item.name.endswith(".py") and item.is_file():
                yield folder + item.name
            elif item.name not in _NOT_COMPILER and item.is_dir():
                yield from _compiler_files(f"{folder}{item.name}/")
