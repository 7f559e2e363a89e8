"""Finds the variant for a specialisation in memory or in the cache, or else compiles it."""

from __future__ import annotations

import linecache
import time
import warnings
from collections.abc import Mapping

from kernelctl.cache.entry import CacheEntry
from kernelctl.cache.measurements import Tunings, load_tunings, size_class, tuning_file_name
from kernelctl.errors import KernelWarning, Span
from kernelctl.frontend.limits import with_room_for_frames
from kernelctl.frontend.lowering.kernel import lower_with_dependencies
from kernelctl.frontend.source.sources import source_fingerprint, source_text
from kernelctl.ir import identity
from kernelctl.ir.calls import draws
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.mangling import mangle
from kernelctl.ir.records import ArgumentRecord, DebugInformation, KernelId, KernelMetadata
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Specialisation
from kernelctl.language.source import KernelSource
from kernelctl.runtime import options
from kernelctl.runtime.binding import specialisation_key
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.variant import Event, Variant, announce
from kernelctl.runtime.versions import BaseKernel, Lowered, pinned
from kernelctl.targets import family_of
from kernelctl.targets.base import Target


def define(kernel: BaseKernel, specialisation: Specialisation) -> KernelDefinition:
    """The typed IR of one variant, before any pass."""
    return _lower(kernel, specialisation, kernel.settings).definition


def for_target(
    kernel: BaseKernel, specialisation: Specialisation, target: str | None = None
) -> Specialisation:
    """A kernel that draws random numbers is another variant on a GPU."""
    is_gpu = family_of(options.resolve_target(target).name) != "cpu"
    is_counted = is_gpu and (specialisation.counted or draws(define(kernel, specialisation)))
    return specialisation._replace(counted=is_counted)


def compile_kernel(
    kernel: BaseKernel,
    specialisation: Specialisation,
    target: str | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Variant:
    """One variant. With `sizes`, it takes what `tune` found for the settings left automatic."""
    chosen, kernel = options.resolve_target(target), pinned(kernel, specialisation)
    tunings = {} if sizes is None else tunings_of(kernel, specialisation, chosen)
    winner = tunings.get(size_class(sizes or {}), {}) if tunings else {}
    tuned = {key: value for key, value in winner.items() if getattr(kernel.settings, key) is None}
    key = specialisation_key(specialisation), chosen.name, tuple(tuned.items())
    if key not in kernel.variants.compiled:
        with COMPILER_LOCK:
            if key not in kernel.variants.compiled:
                specialisation = for_target(kernel, specialisation, target)
                kernel.variants.compiled[key] = _compile(kernel, specialisation, chosen, tuned)
    return kernel.variants.compiled[key]


def tuning_file_of(kernel: BaseKernel, specialisation: Specialisation, target: Target) -> str:
    body = identity.digest(_lower(kernel, specialisation, kernel.settings).outline.text)
    return tuning_file_name(body, kernel.settings, target)


def tunings_of(kernel: BaseKernel, specialisation: Specialisation, target: Target) -> Tunings:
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


def _lower(kernel: BaseKernel, specialisation: Specialisation, settings: Settings) -> Lowered:
    kernel = pinned(kernel, specialisation)
    key = specialisation_key(specialisation), settings
    if key not in kernel.variants.lowered:
        with COMPILER_LOCK:
            start = time.perf_counter_ns()
            found = lower_with_dependencies(kernel.source, specialisation, settings)
            keep_lowered(kernel, specialisation, *found, start)
    return kernel.variants.lowered[key]


def keep_lowered(
    version: BaseKernel,
    specialisation: Specialisation,
    definition: KernelDefinition,
    dependencies: dict[str, str],
    start_ns: int,
) -> None:
    """Remember what the front end made of a pinned kernel."""
    shape = identity.outline(definition)
    dependencies |= {f"constant {name}": repr(x) for name, x in specialisation.constants}
    lowered = Lowered(definition, dependencies, shape, start_ns, time.perf_counter_ns() - start_ns)
    key = specialisation_key(specialisation), definition.settings
    version.variants.lowered.setdefault(key, lowered)


def _compile(
    kernel: BaseKernel, specialisation: Specialisation, target: Target, tuned: dict[str, int]
) -> Variant:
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
    compiled = Variant(
        entry,
        kernel.source,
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
    compiled: Variant, lowered: Lowered, lookup: tuple[int, int] | None, build_start: int
) -> None:
    event = Event("stage", "frontend", lowered.start_ns, lowered.duration_ns, compiled)
    announce(event)
    if lookup:
        event = Event("cache_miss", compiled.name, lookup[0], lookup[1] - lookup[0], compiled)
        announce(event._replace(kind="cache_hit") if compiled.cached else event)
    if not compiled.cached:
        for stage, seconds in _built_stages(compiled.entry).items():
            announce(Event("stage", stage, build_start, int(seconds * 1e9), compiled))
            build_start += int(seconds * 1e9)


def _warn(entry: CacheEntry) -> None:
    for topic, span, message, hint in dict.fromkeys(entry.metadata.remarks):
        if topic == "warning":
            text = f"{span}: {message}" + (f"\nhint: {hint}" if hint else "")
            warnings.warn_explicit(text, KernelWarning, span.file, span.line)


@with_room_for_frames
def build_entry(
    source: KernelSource,
    lowered: Lowered,
    parts: identity.Identity,
    target: Target,
    tuned: dict[str, int],
) -> CacheEntry:
    """Run the passes and generate code."""
    definition, info = lowered.definition, lowered.definition.info
    symbol = mangle(info)
    artefact, outcome, seconds = target.build(definition, symbol.entrypoint)
    metadata = KernelMetadata(
        doc=source.doc or "",
        arguments=tuple(ArgumentRecord(a.name, a.type, a.access, a.layout) for a in info.arguments),
        results=info.results,
        specialisation=info.specialisation,
        settings=definition.settings,
        tuned=tuned,
        source_fingerprint=source_fingerprint(source),
        entrypoint=symbol.entrypoint,
        demangled_name=symbol.demangled_name,
        target=target.name,
        arch=target.arch,
        resources=artefact.resources,
        loops=outcome.loops,
        checks=outcome.checks,
        remarks=outcome.remarks,
    )
    return CacheEntry(
        name=info.name,
        id=parts.id,
        created_at=time.time(),
        identity=parts,
        dependencies=lowered.dependencies,
        artefact=artefact,
        metadata=metadata,
        debug_info=_debug_information(source, lowered, parts.id),
        outline=lowered.outline,
        front_remarks=len(definition.remarks),
        identical_pairs=outcome.identical_pairs,
        compile_seconds={"frontend": lowered.duration_ns / 1e9, **seconds},
        pass_seconds=_totals(outcome.seconds),
    )


def refresh_entry(
    entry: CacheEntry, source: KernelSource, lowered: Lowered, target: Target, tuned: dict[str, int]
) -> CacheEntry:
    """Replace all that the id does not cover: positions, comments, the doc and the target's name.

    Equal ids mean equal outlines, so the old spans and today's pair up in order.
    """
    definition, old = lowered.definition, entry.metadata
    moved = dict(zip(entry.outline.spans[::-1], lowered.outline.spans[::-1], strict=True))

    def today(span: Span) -> Span:
        return moved.get(span, definition.span)

    from_passes = (r._replace(span=today(r.span)) for r in old.remarks[entry.front_remarks :])
    metadata = old._replace(
        doc=source.doc or "",
        specialisation=definition.info.specialisation,  # with its classes and functions
        tuned=tuned,
        source_fingerprint=source_fingerprint(source),
        target=target.name,
        loops=tuple(loop._replace(span=today(loop.span)) for loop in old.loops),
        checks=tuple(check._replace(span=today(check.span)) for check in old.checks),
        remarks=(*definition.remarks, *from_passes),
    )
    return entry._replace(
        dependencies=lowered.dependencies,
        metadata=metadata,
        debug_info=_debug_information(source, lowered, entry.id),
        outline=lowered.outline,
        front_remarks=len(definition.remarks),
    )


def _debug_information(source: KernelSource, lowered: Lowered, id: KernelId) -> DebugInformation:
    definition = lowered.definition
    first_line, text = source_text(source)
    own = range(first_line, first_line + len(text.rstrip("\n").split("\n")))
    places = sorted({(span.file, span.line) for span in lowered.outline.spans})
    helper_lines = {
        (file, line): linecache.getline(file, line).rstrip("\n")
        for file, line in places
        if file != definition.span.file or line not in own
    }
    return DebugInformation(
        source.lang_tag, id, definition.span, first_line, text, helper_lines, definition.sites
    )


def _totals(times: tuple[tuple[str, float], ...]) -> dict[str, float]:
    """Seconds by name, since a pass may run more than once."""
    totals: dict[str, float] = {}
    for name, seconds in times:
        totals[name] = totals.get(name, 0.0) + seconds
    return totals
