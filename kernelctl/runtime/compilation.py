"""From a kernel and a specialisation to compiled code: in memory, in the cache, or built anew."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from kernelctl.cache.entry import CacheEntry
from kernelctl.cache.measurements import Tunings, load_tunings, size_class, tuning_file_name
from kernelctl.errors import KernelWarning
from kernelctl.frontend.lowering.kernel import lower_with_dependencies
from kernelctl.ir import identity
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime import options
from kernelctl.runtime.binding import specialisation_key
from kernelctl.runtime.compiled import CompiledKernel
from kernelctl.runtime.entries import build_entry, refresh_entry
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.versions import pinned
from kernelctl.targets.base import Target

if TYPE_CHECKING:
    from kernelctl.runtime.kernel import Kernel


class Lowered(NamedTuple):
    """What the front end made of one specialisation."""

    definition: KernelDefinition
    dependencies: dict[str, str]
    outline: identity.Outline
    start_ns: int
    duration_ns: int


def define(kernel: Kernel, specialisation: Specialisation) -> KernelDefinition:
    """The typed IR of one variant, before any pass."""
    return _lower(kernel, specialisation, kernel.settings).definition


def compile_kernel(
    kernel: Kernel,
    specialisation: Specialisation,
    target: str | None = None,
    sizes: Mapping[str, int] | None = None,
) -> CompiledKernel:
    """One variant. With `sizes`, it takes what `tune` found for the settings left automatic."""
    chosen, kernel = options.resolve_target(target), pinned(kernel, specialisation)
    tunings = {} if sizes is None else tunings_of(kernel, specialisation, chosen)
    winner = tunings.get(size_class(sizes or {}), {}) if tunings else {}
    tuned = {key: value for key, value in winner.items() if getattr(kernel.settings, key) is None}
    key = specialisation_key(specialisation), chosen.name, tuple(tuned.items())
    if key not in kernel.variants.compiled:
        with COMPILER_LOCK:
            if key not in kernel.variants.compiled:
                kernel.variants.compiled[key] = _compile(kernel, specialisation, chosen, tuned)
    return kernel.variants.compiled[key]


def tuning_file_of(kernel: Kernel, specialisation: Specialisation, target: Target) -> str:
    body = identity.digest(_lower(kernel, specialisation, kernel.settings).outline.text)
    return tuning_file_name(body, kernel.settings, target)


def tunings_of(kernel: Kernel, specialisation: Specialisation, target: Target) -> Tunings:
    """What `tune` stored for this variant, read once until the options change."""
    kernel = pinned(kernel, specialisation)
    key = specialisation_key(specialisation), target.name
    read_under, tunings = kernel.variants.tunings.get(key, (None, {}))
    if read_under is not (current := options.current()):
        cache = options.active_cache()
        name = tuning_file_of(kernel, specialisation, target)
        tunings = load_tunings(cache, name) if cache else {}
        kernel.variants.tunings[key] = current, tunings
    return tunings


def _lower(kernel: Kernel, specialisation: Specialisation, settings: Settings) -> Lowered:
    kernel = pinned(kernel, specialisation)
    key = specialisation_key(specialisation), settings
    if key not in kernel.variants.lowered:
        with COMPILER_LOCK:
            start = time.perf_counter_ns()
            definition, dependencies = lower_with_dependencies(
                kernel.source, specialisation, settings
            )
            shape = identity.outline(definition)
            dependencies |= {f"constant {name}": repr(x) for name, x in specialisation.constants}
            lowered = Lowered(
                definition, dependencies, shape, start, time.perf_counter_ns() - start
            )
            kernel.variants.lowered.setdefault(key, lowered)
    return kernel.variants.lowered[key]


def _compile(
    kernel: Kernel, specialisation: Specialisation, target: Target, tuned: dict[str, int]
) -> CompiledKernel:
    lowered = _lower(kernel, specialisation, kernel.settings.updated(tuned))
    start = time.perf_counter_ns()
    parts = identity.identify(lowered.definition, lowered.outline, target.identity())
    cache = options.active_cache()
    found = cache.get(lowered.definition.info.name, parts.id) if cache else None
    looked_up = time.perf_counter_ns()
    miss_reason = None
    if cache and found:
        entry = refresh_entry(found, kernel.source, lowered, target, tuned)
        cache.note_hit(entry, sum(_built_stages(entry).values()) - (looked_up - start) / 1e9)
    else:
        entry = build_entry(kernel.source, lowered, parts, target, tuned)
        if cache and not identity.compiler_was_replaced():
            from kernelctl.cache.misses import explain_miss

            miss_reason = explain_miss(cache.folder, entry.summary())
            cache.put(entry)
    compiled = CompiledKernel(
        entry,
        kernel,
        lowered.definition,
        cached=found is not None,
        compile_seconds=(lowered.duration_ns + time.perf_counter_ns() - start) / 1e9,
        miss_reason=miss_reason,
    )
    if options.current().observers:
        _announce(compiled, lowered, (start, looked_up) if cache else None, looked_up)
    _warn(entry)
    return compiled


def _built_stages(entry: CacheEntry) -> dict[str, float]:
    """The stages that a hit skips."""
    return {stage: taken for stage, taken in entry.compile_seconds.items() if stage != "frontend"}


def _announce(
    compiled: CompiledKernel, lowered: Lowered, lookup: tuple[int, int] | None, build_start: int
) -> None:
    event = options.Event("stage", "frontend", lowered.start_ns, lowered.duration_ns, compiled)
    options.announce(event)
    if lookup:
        event = options.Event(
            "cache_miss", compiled.name, lookup[0], lookup[1] - lookup[0], compiled
        )
        options.announce(event._replace(kind="cache_hit") if compiled.cached else event)
    if not compiled.cached:
        for stage, seconds in _built_stages(compiled.entry).items():
            options.announce(
                options.Event("stage", stage, build_start, int(seconds * 1e9), compiled)
            )
            build_start += int(seconds * 1e9)


def _warn(entry: CacheEntry) -> None:
    for topic, span, message, hint in dict.fromkeys(entry.metadata.remarks):
        if topic == "warning":
            text = f"{span}: {message}" + (f"\nhint: {hint}" if hint else "")
            warnings.warn_explicit(text, KernelWarning, span.file, span.line)
