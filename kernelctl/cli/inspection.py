"""The page that `inspect` and `cache inspect` show for one compiled kernel."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from kernelctl.cli import output
from kernelctl.cli.failures import short_path
from kernelctl.cli.output import Block, Listing, Table, format_bytes, format_duration, plain
from kernelctl.cli.stages import stage_listing

if TYPE_CHECKING:
    from kernelctl.runtime.variant import Variant

Record = Mapping[str, Any]

_RESOURCES = {
    "workgroup": "{} threads a workgroup",
    "shared_bytes": "{} of shared memory",
    "registers": "{} registers a thread",
    "spill_bytes": "{} of spills",
    "occupancy_percent": "{}% occupancy",
}
_RECENT_RUNS = 5
_UNKNOWN = "not derivable from the sizes"


def inspect_kernel(
    compiled: "Variant",
    stage: str | None = None,
    sizes: Mapping[str, int] | None = None,
    values: Mapping[str, Any] | None = None,
) -> tuple[dict[str, Any], list[Block]]:
    """The kernel's data, and its page or, with a `stage`, that stage's text alone."""
    from kernelctl.report.describe import describe, describe_fully

    if stage is None:
        description = describe_fully(compiled, sizes, values)
        columns = output.console().width if output.results().isatty() else None
        return description, page(description, columns)
    listing = stage_listing(compiled, stage)
    return describe(compiled) | {"stage": stage, "listing": listing.text}, [listing]


def page(kernel: Record, columns: int | None = None) -> list[Block]:
    """Made from the description alone, so that JSON holds all that a table shows."""
    tables = [
        _loops(kernel),
        _checks(kernel),
        _remarks(kernel),
        _performance(kernel),
        _runs(kernel),
    ]
    blocks: list[Block] = [_identity(kernel), _arguments(kernel), _source(kernel, columns), *tables]
    return [block for block in blocks if not isinstance(block, Table) or block.rows]


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _facts(title: str, rows: Iterable[tuple[str, str | None]]) -> Table:
    shown = [(label, text) for label, text in rows if text]
    return Table(title, (), shown, styles={label: "cyan" for label, _ in shown})


def _assignments(values: Record) -> str:
    return " ".join(f"{name}={_spell(value)}" for name, value in values.items())


def _spell(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _identity(kernel: Record) -> Table:
    settings = {
        name: f"{value} (tuned)" if name in kernel["tuned"] else value
        for name, value in kernel["settings"].items()
        if value is not None and name != "name"
    }
    return _facts(
        kernel["name"],
        [
            ("Doc", " ".join(kernel["doc"].partition("\n\n")[0].split())),
            (
                "Source",
                f"{short_path(kernel['file'])}:{kernel['line']} ({kernel['lang_tag']})",
            ),
            ("Target", f"{kernel['target']} ({kernel['arch']})"),
            ("Settings", _assignments(settings)),
            ("Constants", _assignments(kernel["constants"])),
            ("Variant", "serial, for arguments that overlap" if kernel["serial"] else None),
            ("Entry point", kernel["entrypoint"]),
            ("Demangled", kernel["demangled_name"]),
            ("Id", f"{kernel['id'][:12]} (source {kernel['source_fingerprint'][:12]})"),
            ("Created", kernel["created_at"]),
        ],
    )


def _arguments(kernel: Record) -> Table:
    rows = [
        (
            argument["name"],
            argument["type"]
            + ("" if argument["layout"] == "contiguous" else f" ({argument['layout']})"),
            argument["access"].replace("_", ", "),
        )
        for argument in kernel["args"]
    ]
    rows += [(name, "", "changed on return") for name in kernel["changes"]]
    results = [kernel["returns"]] if kernel["returns"] else kernel["results"]
    rows += [("(result)", result, "") for result in results]
    return Table("", ("Argument", "Type", "Access"), rows)


def _place(record: Record) -> tuple[str, int]:
    return record["file"], record["line"]


def _line(kernel: Record, record: Record) -> str:
    """A line number, with the file's name when it is a helper's."""
    file, line = _place(record)
    return str(line) if file == kernel["file"] else f"{os.path.basename(file)}:{line}"


def _verdict(loop: Record) -> str:
    lanes = f"{loop['lanes']} lanes" if loop["lanes"] > 1 else ""
    if not loop["nest_has_lanes"]:
        lanes = "scalar"
    return ", ".join(filter(None, ["threads" if loop["threads"] else "", lanes])) or "serial"


def _margin_notes(kernel: Record) -> dict[tuple[str, int], str]:
    notes: dict[tuple[str, int], dict[str, None]] = {}
    for loop in kernel["loops"]:
        notes.setdefault(_place(loop), {})[_verdict(loop)] = None
    for place, count in Counter(map(_place, kernel["checks"])).items():
        notes.setdefault(place, {})[count_of(count, "check")] = None
    for remark in kernel["remarks"]:
        if remark["topic"] in ("widening", "warning"):
            notes.setdefault(_place(remark), {})[remark["topic"]] = None
    return {place: "; ".join(words) for place, words in notes.items()}


def _source(kernel: Record, columns: int | None) -> Listing:
    """Verdicts go on the left, where a long line cannot push them out of sight."""
    notes = _margin_notes(kernel)
    width = max(map(len, notes.values()), default=0)
    digits = max((len(str(line["line"])) for line in kernel["source"]), default=0)
    blank = " " * (width + 1 + digits)
    shown: list[str] = []
    file, last = kernel["file"], None
    for line in kernel["source"]:
        if line["file"] != file:
            shown.append(f"\n# {plain(short_path(line['file']))}")
        elif last is not None and line["line"] != last + 1:
            shown.append(f"{blank} :")
        first, *rest = _fold(line["text"].expandtabs(), columns and columns - len(blank) - 3)
        shown.append(f"{notes.get(_place(line), ''):>{width}} {line['line']:>{digits}} | {first}")
        shown += [f"{blank} | {part}" for part in rest]
        file, last = _place(line)
    return Listing("\n".join(line.rstrip() for line in shown), "python")


def _fold(text: str, columns: int | None) -> list[str]:
    """A terminal would wrap a long line into the margin."""
    indent = " " * (len(text) - len(text.lstrip()) + 4)
    if columns is None or len(text) <= columns or len(indent) > columns // 2:
        return [text]
    return textwrap.wrap(text, columns, subsequent_indent=indent, break_on_hyphens=False) or [""]


def _with_fix(text: str, hint: str) -> str:
    return "\n".join(filter(None, [text, hint and f"fix: {hint}"]))


def _accesses(loop: Record) -> Iterator[str]:
    patterns: dict[str, dict[str, None]] = {}
    for access in loop["accesses"]:
        pattern = access["pattern"]
        pattern = "scattered" if pattern == "gathered" and access["writes"] else pattern
        patterns.setdefault(pattern, {})[access["array"]] = None
    return (f"{pattern}: {', '.join(arrays)}" for pattern, arrays in patterns.items())


def _loops(kernel: Record) -> Table:
    rows: dict[tuple[str, str, str], None] = {}  # a helper that is called twice repeats its loops
    for loop in kernel["loops"]:
        phrases = loop["note"].removeprefix("scalar: ").split("; ")
        details = [
            _with_fix("; ".join(dict.fromkeys(phrases)), loop["hint"]),
            *_further_remarks(kernel, loop),
            "; ".join(_accesses(loop)),
        ]
        text = "\n".join(dict.fromkeys(filter(None, details)))
        rows[_line(kernel, loop), _verdict(loop), text] = None
    styles = {_verdict(x): "green" if x["nest_has_lanes"] else "yellow" for x in kernel["loops"]}
    return Table("Loops", ("Line", "Runs on", "Details"), list(rows), ("Line",), styles)


def _further_remarks(kernel: Record, loop: Record) -> Iterator[str]:
    remarks = [x for x in _loop_remarks(kernel, loop) if x["message"] not in loop["note"]]
    # There is nothing to fix in a loop that left the lanes to a better one.
    passed_over = [x for x in remarks if x["topic"] == "scalar" and loop["nest_has_lanes"]]
    if passed_over and loop["parallel"] and loop["lanes"] == 1:
        yield f"no lanes here: {passed_over[-1]['message']}"
    yield from (_with_fix(x["message"], x["hint"]) for x in remarks if x not in passed_over)


def _loop_remarks(kernel: Record, loop: Record) -> list[Record]:
    """Where loops share a line, nothing says whose a remark is, so it is listed apart."""
    if sum(_place(other) == _place(loop) for other in kernel["loops"]) > 1:
        return []
    return [remark for remark in kernel["remarks"] if _place(remark) == _place(loop)]


def _checks(kernel: Record) -> Table:
    rows = [(_line(kernel, check), check["array"], check["reason"]) for check in kernel["checks"]]
    return Table("Bounds checks kept", ("Line", "Array", "Why"), rows, ("Line",))


def _remarks(kernel: Record) -> Table:
    shown = [remark for loop in kernel["loops"] for remark in _loop_remarks(kernel, loop)]
    notes = [(_place(loop), loop["note"]) for loop in kernel["loops"]]
    rows = [
        (_line(kernel, remark), remark["topic"], _with_fix(remark["message"], remark["hint"]))
        for remark in kernel["remarks"]
        if remark not in shown
        and not any(place == _place(remark) and remark["message"] in note for place, note in notes)
    ]
    styles = dict.fromkeys(["widening", "warning"], "yellow")
    return Table("Remarks", ("Line", "Topic", "Remark"), [*dict.fromkeys(rows)], ("Line",), styles)


def _performance(kernel: Record) -> Table:
    figures = kernel["performance"]
    resources = (_resource(name, amount) for name, amount in kernel["resources"].items())
    kept = str(kernel["checks_kept"] or "none")
    return _facts(
        "Performance",
        [
            ("Checks kept", kept if kernel["settings"]["checked"] else f"{kept} (checked=false)"),
            *_work(figures),
            ("Code", _mix(figures["instructions"]) if "instructions" in figures else None),
            ("Size", ", ".join(resources)),
            ("Compiled in", _stages(figures["stage_ms"])),
        ],
    )


def _resource(name: str, amount: Any) -> str:
    if name.endswith("_bytes"):
        wording = _RESOURCES.get(name, f"{{}} of {name.removesuffix('_bytes')}")
        return wording.format(format_bytes(amount))
    return _RESOURCES.get(name, f"{name.replace('_', ' ')} {{}}").format(amount)


def _stages(milliseconds: Mapping[str, float]) -> str:
    parts = ", ".join(f"{name} {time:.0f}" for name, time in milliseconds.items())
    return parts and f"{sum(milliseconds.values()):.0f} ms: {parts}"


def _work(figures: Record) -> Iterator[tuple[str, str]]:
    if "sizes" not in figures:
        return
    yield "Sizes", _assignments(figures["sizes"])
    operations = figures.get("operations")
    yield "Operations", _UNKNOWN if operations is None else f"{operations:,} FLOP a call"
    ways = [way for way in ("read", "written") if f"bytes_{way}" in figures]
    known = ", ".join(f"{format_bytes(figures[f'bytes_{way}'])} {way}" for way in ways)
    if "bytes" in figures:
        yield "Bytes", f"{format_bytes(figures['bytes'])} a call{known and ': '}{known}"
    else:
        yield "Bytes", f"{known}; the rest is {_UNKNOWN}" if known else _UNKNOWN
    if "intensity" in figures:
        intensity = figures["intensity"]
        yield "Intensity", f"{intensity:{'.3g' if intensity < 999 else ',.0f'}} FLOP/byte"


def _mix(mix: Record) -> str:
    kinds = mix["kinds"]
    vector = [kind for kind in kinds if kind.startswith(("vector", "gather", "shuffle"))]
    groups = {
        f"vector ({mix.get('vector_bits')}-bit)": vector,
        "scalar": [kind for kind in kinds if kind not in vector],
    }
    lines = [count_of(mix["total"], "instruction")]
    for group, members in groups.items():
        names = (
            x.removeprefix("vector_").removeprefix("scalar_").replace("_", "/") for x in members
        )
        if parts := [f"{kinds[kind]} {name}" for kind, name in zip(members, names, strict=True)]:
            lines.append(f"{group}: {', '.join(parts)}")
    return "\n".join(lines)


def _runs(kernel: Record) -> Table:
    runs = kernel["performance"]["runs"]
    rows = [
        (
            run["recorded_at"][5:16].replace("T", " "),
            run["command"],
            _assignments(run["sizes"]),
            run["threads"] or None,
            format_duration(run["time_ns"]),
            *(f"{run[key]:.1f}" if key in run else None for key in ("gb_per_s", "gflop_per_s")),
        )
        for run in runs[-_RECENT_RUNS:]
    ]
    columns: tuple[str, ...] = ("When (UTC)", "By", "Sizes", "Threads", "Time", "GB/s", "GFLOP/s")
    if not any(any(row[-2:]) for row in rows):
        columns, rows = columns[:-2], [row[:-2] for row in rows]
    more = f" (the last {len(rows)} of {len(runs)})" if len(runs) > len(rows) else ""
    return Table(f"Recorded times{more}", columns, rows, columns[3:])
