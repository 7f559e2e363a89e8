"""One compiled kernel as the cache keeps it."""

import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from kernelctl.cache.sealing import Damaged, read_header, seal, unseal
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.identity import Identity, Outline, digest
from kernelctl.ir.records import DebugInformation, KernelId, KernelMetadata
from kernelctl.ir.serialising import deserialise, serialise
from kernelctl.targets.base import Artefact

_YEAR_9000 = 2.2e11  # seconds; a date must be one that Python can show


class Summary(NamedTuple):
    """An entry's header: enough to list it and to explain a miss, whichever release wrote it."""

    name: str
    identity: Identity
    dependencies: dict[str, str]  # digests, under names such as "helper normal_cdf"
    source_fingerprint: str
    entrypoint: str
    demangled_name: str
    target: str
    arch: str
    lang_tag: str
    created_at: float  # seconds since the epoch

    @property
    def file_name(self) -> str:
        return entry_file_name(self.name, self.identity.id)


class CacheEntry(NamedTuple):
    """The artefact, and all that `inspect` needs when the source is gone."""

    name: str
    id: KernelId
    created_at: float
    identity: Identity
    dependencies: dict[str, str]
    artefact: Artefact
    metadata: KernelMetadata
    debug_info: DebugInformation
    outline: Outline
    front_remarks: int  # how many of the first remarks are the front end's
    identical_pairs: tuple[tuple[str, str], ...]
    compile_seconds: dict[str, float]
    pass_seconds: dict[str, float]

    @property
    def entrypoint(self) -> str:
        return self.artefact.entrypoint

    def definition(self) -> KernelDefinition:
        """The typed IR that was compiled, from which every listing can be made again."""
        body, info, sites, span = deserialise(*self.outline)
        remarks = self.metadata.remarks[: self.front_remarks]
        return KernelDefinition(body, info, self.metadata.settings, sites, span, remarks)

    def summary(self) -> Summary:
        metadata = self.metadata
        return Summary(
            self.name,
            self.identity,
            self.dependencies,
            metadata.source_fingerprint,
            metadata.entrypoint,
            metadata.demangled_name,
            metadata.target,
            metadata.arch,
            self.debug_info.lang_tag,
            self.created_at,
        )


def name_prefix(name: str) -> str:
    """Entries of one name share a prefix, so that a miss finds them without opening the rest."""
    return f"{digest(name)[:8]}-"


def entry_file_name(name: str, id: str) -> str:
    return f"{name_prefix(name)}{id}.entry"


def id_in(file_name: str) -> KernelId:
    return KernelId(file_name.removesuffix(".entry").partition("-")[2])


def encode_entry(entry: CacheEntry) -> bytes:
    """The payload is compressed: the records and the IR as a line each, then the code."""
    artefact = entry.artefact
    records = (
        (artefact.entrypoint, artefact.kind, artefact.launch, artefact.resources),
        entry.metadata,
        entry.debug_info,
        entry.outline.spans,
        (entry.front_remarks, entry.identical_pairs, entry.compile_seconds, entry.pass_seconds),
    )
    payload = f"{serialise(records)}\n{entry.outline.text}\n".encode() + artefact.code
    header = {**entry.summary()._asdict(), "identity": entry.identity._asdict()}
    return seal("entry", header, zlib.compress(payload, 1))


def read_summary(file: BinaryIO) -> Summary:
    return summary_from(read_header("entry", file))


def summary_from(header: dict[str, Any]) -> Summary:
    try:
        fields = {name: header[name] for name in Summary._fields}
        identity = Identity(*(header["identity"][name] for name in Identity._fields))
    except (KeyError, TypeError) as error:
        raise Damaged("its header lacks a field") from error
    summary = Summary(**{**fields, "identity": identity})
    tables = summary.dependencies, identity.settings, identity.target
    if not (
        all(isinstance(table, dict) for table in tables)
        and all(isinstance(text, str) for text in _texts_of(summary))
        and isinstance(summary.created_at, float)
        and 0 <= summary.created_at < _YEAR_9000
    ):
        raise Damaged("its header has a field of the wrong type")
    return summary


def _texts_of(summary: Summary) -> Iterator[Any]:
    name, identity, dependencies, *descriptions, _ = summary
    yield from (name, *descriptions)
    yield from (identity.body, identity.signature, identity.compiler, identity.position)
    for table in (dependencies, identity.settings, identity.target):
        yield from table.values()


def read_entry(file: BinaryIO) -> CacheEntry:
    header, payload = unseal("entry", file)
    summary = summary_from(header)
    try:
        records, text, code = zlib.decompress(payload).split(b"\n", 2)
        (entrypoint, kind, launch, resources), metadata, debug_info, spans, rest = deserialise(
            records
        )
        return CacheEntry(
            summary.name,
            summary.identity.id,
            summary.created_at,
            summary.identity,
            summary.dependencies,
            Artefact(entrypoint, kind, code, launch, resources),
            metadata,
            debug_info,
            Outline(text.decode(), spans),
            *rest,
        )
    except (TypeError, ValueError, zlib.error) as error:
        raise Damaged(
            f"its records, from kernelctl {summary.identity.compiler}, are unknown"
        ) from error
