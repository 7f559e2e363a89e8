"""The registry of targets. Adding one takes a folder and a line of `_FAMILIES`."""

import os
from functools import cache
from importlib import import_module

from kernelctl.errors import ArgumentError, suggest
from kernelctl.targets.base import Target

# Each module has `create(variant: str | None) -> Target`, and is imported on first use.
_FAMILIES = {
    "cpu": "kernelctl.targets.cpu.target",
}


def get_target(name: str | None = None) -> Target:
    """The target called `family` or `family:variant`. None reads KERNELCTL_TARGET."""
    return _create((os.environ.get("KERNELCTL_TARGET") or "cpu") if name is None else name)


@cache
def _create(name: str) -> Target:
    family, colon, variant = name.partition(":")
    if family not in _FAMILIES:
        hint = suggest(family, _FAMILIES) or f"this release compiles for: {', '.join(_FAMILIES)}"
        raise ArgumentError(f"unknown target {name!r}", hint=hint)
    target: Target = import_module(_FAMILIES[family]).create(variant if colon else None)
    return target
