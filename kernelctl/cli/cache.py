"""`kernelctl cache`: look into the cache, tidy it, and carry it to another machine."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.failures import CheckFailed
from kernelctl.cli.inspection import inspect_kernel
from kernelctl.cli.options import CACHE_OPTIONS, Options, text_option
from kernelctl.cli.output import Table, format_bytes, format_duration
from kernelctl.cli.stages import ShowOption, parse_stage
from kernelctl.errors import ArgumentError

if TYPE_CHECKING:
    from kernelctl.cache.eviction import StoredFile
    from kernelctl.cache.folder import Folder
    from kernelctl.cache.maintenance import Listed

app = new_app(
    "List, inspect, tidy and ship compiled kernels.",
    ["cache ls", "cache inspect saxpy", "cache prune --max-age 30d", "cache export warm.bundle"],
)

Wanted = Annotated[
    str | None,
    typer.Argument(
        metavar="[ID|NAME]", help="A kernel's name, or the start of an id.", show_default=False
    ),
]
Bundle = Annotated[str, typer.Argument(metavar="FILE", help="The bundle.", show_default=False)]

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


@command(app, "ls", shared=CACHE_OPTIONS, examples=["cache ls", "cache ls --json"])
def list_entries(options: Options) -> None:
    """List the entries, most recently used first."""
    from kernelctl.cache import maintenance

    entries, problems = maintenance.list_entries(_folder(options))
    if problems:
        output.warn(f"{_count(len(problems))} cannot be read; see `kernelctl cache verify`")
    output.emit({"kernels": [_record(entry) for entry in entries]}, lambda: [_table(entries)])


@command(
    app,
    "inspect",
    shared=CACHE_OPTIONS,
    examples=["cache inspect", "cache inspect saxpy --show asm", "cache inspect 3fa9"],
)
def inspect_entry(options: Options, wanted: Wanted = None, show: ShowOption = None) -> None:
    """Explain an entry, with no need of its source. By default, the one used last."""
    from kernelctl.cache import maintenance
    from kernelctl.runtime.variant import Variant

    folder, stage = _folder(options), parse_stage(show)
    if wanted is None:
        chosen = maintenance.list_entries(folder)[0][:1]
    else:
        chosen = maintenance.find_entries(folder, wanted)
    if stage and len(chosen) > 1:
        output.notice(f"showing {chosen[0].id.short}, the last used of {_count(len(chosen))}")
        del chosen[1:]
    descriptions, blocks, errors = [], [], []
    for listed in chosen:
        try:
            compiled = Variant(maintenance.open_entry(folder, listed))
            description, shown = inspect_kernel(compiled, stage=stage)
        except ArgumentError as error:
            errors.append(error)
        else:
            descriptions.append(description)
            blocks += shown
    output.emit({"kernels": descriptions}, blocks if chosen else ["The cache is empty."], errors)


@command(app, "clear", shared=CACHE_OPTIONS, examples=["cache clear", "cache clear saxpy"])
def clear(options: Options, wanted: Wanted = None) -> None:
    """Remove one entry, one kernel's entries and tunings, or everything."""
    from kernelctl.cache import maintenance

    _emit_removed(maintenance.clear(_folder(options), wanted))


@command(app, "stats", shared=CACHE_OPTIONS, examples=["cache stats"])
def stats(options: Options) -> None:
    """Show the size, hits, misses, evictions and time saved."""
    from kernelctl.cache.eviction import size_cap, stored_entries
    from kernelctl.cache.store import Cache

    cache = Cache(options.cache_dir)
    files, usage, cap = stored_entries(cache.folder), cache.usage(), size_cap()
    size = sum(file.size for file in files)
    data = {
        "dir": cache.folder.root,
        "entries": len(files),
        "size_bytes": size,
        "max_size_bytes": cap,
        "hits": usage.hits,
        "misses": usage.misses,
        "evictions": usage.evictions,
        "time_saved_ms": usage.seconds_saved * 1e3,
    }
    rows = [
        ("folder", cache.folder.root),
        ("entries", len(files)),
        ("size", f"{format_bytes(size)} of {format_bytes(cap)}"),
        ("hits", usage.hits),
        ("misses", usage.misses),
        ("evictions", usage.evictions),
        ("time saved", format_duration(usage.seconds_saved * 1e9)),
    ]
    output.emit(data, [Table("Cache", (), rows)])


@command(app, "verify", shared=CACHE_OPTIONS, examples=["cache verify", "cache verify --repair"])
def verify(
    options: Options,
    repair: Annotated[bool, typer.Option("--repair", help="Remove the damaged files.")] = False,
) -> None:
    """Check every file against its checksums, and exit 1 if any is damaged."""
    from kernelctl.cache import maintenance

    folder = _folder(options)
    entries, problems = maintenance.verify(folder)
    blocks: list[output.Block] = [f"Checked {_count(entries)}: no damage."]
    errors = []
    if problems:
        blocks = [Table("Removed" if repair else "Damaged", ("file", "problem"), problems)]
        if repair:
            for problem in problems:
                folder.remove(problem.file_name)
        else:
            message = f"the cache has {len(problems)} damaged file{'s' * (len(problems) > 1)}"
            hint = "they are never used; `kernelctl cache verify --repair` removes them"
            errors.append(CheckFailed(message, hint=hint))
    damaged = [{"file": name, "reason": reason} for name, reason in problems]
    output.emit({"entries": entries, "damaged": damaged}, blocks, errors)


@command(
    app,
    "prune",
    shared=CACHE_OPTIONS,
    examples=["cache prune --max-size 200MB", "cache prune --max-age 30d --dry-run"],
)
def prune(
    options: Options,
    max_size: Annotated[
        str | None,
        text_option("--max-size", metavar="SIZE", help="Keep this much, such as 200MB or 1GiB."),
    ] = None,
    max_age: Annotated[
        str | None,
        text_option("--max-age", metavar="AGE", help="Drop what is unused for 12h or 30d."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove the least recently used entries, by size or by age."""
    from kernelctl.cache import eviction, maintenance

    folder = _folder(options)
    size = eviction.size_cap() if max_size is None else eviction.parse_size(max_size, "--max-size")
    doomed = maintenance.prunable(folder, size, None if max_age is None else _parse_age(max_age))
    if not dry_run:
        folder.remove_abandoned()
        _emit_removed(eviction.remove_entries(folder, doomed), dry_run=False)
        return
    names = {file.name for file in doomed}
    listed = [entry for entry in maintenance.list_entries(folder)[0] if entry.file.name in names]
    _emit_removed(doomed, [_table(listed)] if listed else [], dry_run=True)


@command(
    app,
    "export",
    shared=CACHE_OPTIONS,
    examples=["cache export warm.bundle", "cache export some.bundle saxpy gelu"],
)
def export_bundle(
    options: Options,
    file: Bundle,
    wanted: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID|NAME]...", help="Only these.", show_default=False),
    ] = None,
) -> None:
    """Write the entries and tunings to one file."""
    from kernelctl.cache import bundles
    from kernelctl.inputs.saving import check_replaceable, save_bytes

    check_replaceable(file, "bundle", b"kernelctl bundle ")
    bundle, (entries, size, skipped) = bundles.make_bundle(_folder(options), wanted or ())
    save_bytes(file, bundle)
    for name, reason in skipped:
        output.warn(f"left out {name}: {reason}")
    data = {"file": file, "entries": entries, "size_bytes": size}
    output.emit(data, [f"Exported {_count(entries)} to {file} ({format_bytes(size)})."])


@command(app, "import", shared=CACHE_OPTIONS, examples=["cache import warm.bundle"])
def import_bundle(options: Options, file: Bundle) -> None:
    """Add a bundle's entries, after checking each. They hold code, so trust its origin."""
    from kernelctl.cache import bundles
    from kernelctl.cache.store import Cache

    entries, size, _ = bundles.import_bundle(Cache(options.cache_dir), Path(file))
    data = {"file": file, "entries": entries, "size_bytes": size}
    output.emit(data, [f"Imported {_count(entries)} ({format_bytes(size)})."])


@command(app, "dir", shared=CACHE_OPTIONS, examples=["cache dir"])
def directory(options: Options) -> None:
    """Print the cache's folder."""
    root = _folder(options).root
    if options.format == "table":
        output.write(f"{output.plain(root)}\n")
    else:
        output.emit({"dir": root}, [str(root)])


def _folder(options: Options) -> Folder:
    from kernelctl.cache.folder import Folder

    return Folder(options.cache_dir)


def _record(entry: Listed) -> dict[str, Any]:
    from kernelctl.report.describe import timestamp

    summary = entry.summary
    shared = ("entrypoint", "demangled_name", "target", "arch", "lang_tag")
    return {
        "name": summary.name,
        "id": entry.id,
        **{key: getattr(summary, key) for key in shared},
        "created_at": timestamp(datetime.fromtimestamp(summary.created_at, UTC)),
        "last_used_at": timestamp(datetime.fromtimestamp(entry.file.last_used, UTC)),
        "size_bytes": entry.file.size,
    }


def _table(entries: list[Listed]) -> output.Block:
    if not entries:
        return "The cache is empty."
    now = time.time()
    rows = [
        (
            id.short,
            summary.name,
            summary.target,
            format_bytes(file.size),
            _format_age(now - summary.created_at),
            f"{_format_age(now - file.last_used)} ago",
        )
        for id, summary, file in entries
    ]
    columns = ("id", "name", "target", "size", "age", "last use")
    return Table("", columns, rows, numeric=("size", "age", "last use"))


def _emit_removed(
    files: list[StoredFile], blocks: list[output.Block] | None = None, **extra: bool
) -> None:
    from kernelctl.cache.entry import id_in

    size = sum(file.size for file in files)
    verb = "Would remove" if extra.get("dry_run") else "Removed"
    data = {"removed": len(files), "size_bytes": size, "ids": [id_in(f.name) for f in files]}
    sentence = f"{verb} {_count(len(files))} ({format_bytes(size)})."
    output.emit(data | extra, [*(blocks or ()), sentence])


def _count(entries: int) -> str:
    return f"{entries} {'entry' if entries == 1 else 'entries'}"


def _parse_age(text: str) -> float:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([wdhms])", text)
    if not match:
        raise ArgumentError(f"--max-age must be a number with s, m, h, d or w, not {text!r}")
    return float(match[1]) * _SECONDS[match[2]]


def _format_age(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds >= _SECONDS[unit]), "s")
    return f"{max(0, int(seconds // _SECONDS[unit]))}{unit}"
