"""What was measured on this machine and is costly to measure again: tunings and limits."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kernelctl.cache.store import Cache
from kernelctl.errors import ArgumentError
from kernelctl.ir.identity import digest
from kernelctl.ir.settings import Settings
from kernelctl.targets.base import Target

TUNABLE = ("lanes", "unroll", "tile", "workgroup")

Tunings = dict[str, dict[str, int]]  # the winning settings, by size class


def size_limits(sizes: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """The least and greatest value of each dimension in the size class of `sizes`.

    A class spans a factor of four around a power of four: 512 to 2,047, 2,048 to 8,191, and so on.
    """
    ends = {name: 2 * 4 ** (int(size).bit_length() // 2) for name, size in sorted(sizes.items())}
    return {name: (end // 4, end - 1) for name, end in ends.items()}


def size_class(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={low}..{high}" for name, (low, high) in size_limits(sizes).items())


def tuning_file_name(body: str, settings: Settings, target: Target) -> str:
    """`body` is the digest of the typed IR, so an edit leaves the old tuning behind."""
    return f"{_key(target, body, settings.checked, settings.fast_math)}.tuning"


def load_tunings(cache: Cache, file_name: str) -> Tunings:
    return _usable(cache.folder.read_note(file_name))


def _usable(note: Mapping[str, Any]) -> Tunings:
    """A bundle from another release may hold settings that this one lacks or refuses."""
    classes, usable = note.get("classes"), {}
    for label, winner in classes.items() if isinstance(classes, dict) else ():
        if isinstance(winner, dict) and winner.keys() <= set(TUNABLE):
            with suppress(ArgumentError):
                Settings().updated(winner)
                usable[label] = winner
    return usable


def store_tuning(
    cache: Cache, file_name: str, name: str, sizes: Mapping[str, int], winner: Mapping[str, int]
) -> bool:
    def change(note: dict[str, Any]) -> None:
        note.update(name=name, classes={**_usable(note), size_class(sizes): dict(winner)})

    return cache.update_note(file_name, change)


def load_limits(cache: Cache, target: Target, key: str) -> dict[str, Any] | None:
    return cache.folder.read_note(f"{_key(target, key)}.limits").get("limits")


def store_limits(cache: Cache, target: Target, key: str, limits: Mapping[str, Any]) -> bool:
    name = f"{_key(target, key)}.limits"
    return cache.update_note(name, lambda note: note.update(limits=dict(limits)))


def _key(target: Target, *subject: object) -> str:
    # A measurement is of the hardware, and outlives a release that describes it differently.
    hardware = {name: fact for name, fact in target.identity().items() if name != "description"}
    machine = hardware, target.arch, os.cpu_count()
    return digest(json.dumps([machine, subject], sort_keys=True))
