"""The registry of targets."""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module

from kernelctl.errors import ArgumentError, TargetUnavailable, suggest
from kernelctl.targets.base import Target

# A module with `create(variant: str | None) -> Target`, imported on first use, and main variants.
_FAMILIES = {
    "cpu": ("kernelctl.targets.cpu.target", "x86-64 x86-64-v2 x86-64-v3 x86-64-v4 aarch64"),
    "cuda": ("kernelctl.targets.cuda.target", "sm_80 sm_90"),
    "vulkan": ("kernelctl.targets.vulkan.target", "portable"),
}


def target_names() -> list[str]:
    """Each family and its main variants, whether or not they can run here."""
    return [
        name
        for family, (_, variants) in _FAMILIES.items()
        for name in (family, *(f"{family}:{variant}" for variant in variants.split()))
    ]


def device_names() -> dict[str, str]:
    """The devices of this machine, each under the name of its target. This opens their drivers."""
    found: dict[str, str] = {}
    for family in _FAMILIES:
        with suppress(TargetUnavailable):
            found |= getattr(get_target(family), "devices", dict)()
    return found


def family_of(name: str) -> str:
    """Such as "cpu" of "cpu:aarch64". A cache entry may name a target that this release lacks."""
    return name.partition(":")[0]


def get_target(name: str | None = None) -> Target:
    """The target called `family` or `family:variant`. None reads KERNELCTL_TARGET."""
    return _create((os.environ.get("KERNELCTL_TARGET") or "cpu") if name is None else name)


@cache
def _create(name: str) -> Target:
    family, colon, variant = name.partition(":")
    if family not in _FAMILIES:
        known = f"this release compiles for {', '.join(target_names())}"
        hint = suggest(name, target_names()) or known
        raise ArgumentError(f"unknown target {name!r}", hint=hint)
    target: Target = import_module(_FAMILIES[family][0]).create(variant if colon else None)
    return target
