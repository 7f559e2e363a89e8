"""Storing what `tune` and `bench` measure, in the cache that is in force."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kernelctl.cache.measurements import TUNABLE, load_limits, store_limits, store_tuning
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime import options
from kernelctl.runtime.compilation import tuning_file_of
from kernelctl.runtime.small_sizes import with_small_sizes
from kernelctl.runtime.versions import BaseKernel


def save_tuning(
    kernel: BaseKernel,
    specialisation: Specialisation,
    sizes: Mapping[str, int],
    winner: Mapping[str, int | None],
) -> bool:
    """Make `winner` the settings for calls in the size class of `sizes`. Gives whether it stuck."""
    settings = kernel.settings.updated(winner)
    chosen = {name: getattr(settings, name) for name in TUNABLE if winner.get(name) is not None}
    if (cache := options.active_cache()) is None:
        return False
    sized = with_small_sizes(kernel, specialisation, sizes)
    file_name = tuning_file_of(kernel, sized, options.resolve_target(None))
    stored = store_tuning(cache, file_name, kernel.name, sizes, chosen)
    options.configure()  # so that kernels which are already warm look again
    return stored


def load_machine_limits(key: str, target: str | None = None) -> dict[str, Any] | None:
    cache = options.active_cache()
    return load_limits(cache, options.resolve_target(target), key) if cache else None


def save_machine_limits(key: str, limits: Mapping[str, Any], target: str | None = None) -> bool:
    cache = options.active_cache()
    return store_limits(cache, options.resolve_target(target), key, limits) if cache else False
