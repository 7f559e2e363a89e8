"""Making a cache entry from a build, and bringing an old one up to date with today's source."""

from __future__ import annotations

import linecache
import time
from typing import TYPE_CHECKING

from kernelctl.cache.entry import CacheEntry
from kernelctl.errors import Span
from kernelctl.frontend.source.sources import source_fingerprint, source_text
from kernelctl.ir.identity import Identity
from kernelctl.ir.mangling import mangle
from kernelctl.ir.records import ArgumentRecord, DebugInformation, KernelId, KernelMetadata
from kernelctl.language.source import KernelSource
from kernelctl.targets.base import Target

if TYPE_CHECKING:
    from kernelctl.runtime.compilation import Lowered


def build_entry(
    source: KernelSource,
    lowered: Lowered,
    identity: Identity,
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
        id=identity.id,
        created_at=time.time(),
        identity=identity,
        dependencies=lowered.dependencies,
        artefact=artefact,
        metadata=metadata,
        debug_info=_debug_information(source, lowered, identity.id),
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
