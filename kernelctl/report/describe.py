"""A compiled kernel as the plain data that `compile`, `inspect` and `cache inspect` print."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from kernelctl.errors import ArgumentError, Span
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.records import RecordedRun
from kernelctl.ir.remarks import LoopVerdict
from kernelctl.ir.signature import Structure

if TYPE_CHECKING:
    from kernelctl.runtime.variant import Variant

Description = dict[str, Any]


def describe(compiled: "Variant") -> Description:
    """What the kernel's records hold. Reads no file and runs no compiler stage."""
    metadata, debug = compiled.metadata, compiled.debug_info
    return {
        "name": compiled.name,
        "id": str(debug.id),
        "entrypoint": metadata.entrypoint,
        "demangled_name": metadata.demangled_name,
        "target": metadata.target,
        "arch": metadata.arch,
        "lang_tag": debug.lang_tag,
        "created_at": timestamp(compiled.created_at),
        "doc": metadata.doc,
        **_place(debug.span),
        "source_fingerprint": metadata.source_fingerprint,
        "args": [
            {"name": name, "type": str(type), "access": access, "layout": layout.value}
            for name, type, access, layout in metadata.arguments
        ],
        "results": [str(result) for result in metadata.results],
        **_boundary(compiled.definition.info),
        "constants": dict(metadata.specialisation.constants),
        "serial": metadata.specialisation.serial,
        "settings": asdict(metadata.settings),
        "tuned": dict(metadata.tuned),
        "resources": dict(metadata.resources),
        "performance": _performance(compiled),
        "checks_kept": len(metadata.checks),
        "checks": [
            {**_place(check.span), "array": check.array, "reason": check.reason}
            for check in metadata.checks
        ],
        "loops": [_loop(loop) for loop in metadata.loops],
        "remarks": [
            {**_place(span), "topic": topic, "message": message, "hint": hint}
            for topic, span, message, hint in metadata.remarks
        ],
    }


def describe_fully(
    compiled: "Variant",
    sizes: Mapping[str, int] | None = None,
    values: Mapping[str, Any] | None = None,
) -> Description:
    """`describe`, with the source, the instruction mix and the work of a call at `sizes`.

    Without `sizes`, those of the last recorded run serve. The mix costs a code generation.
    """
    from kernelctl.report.listings import instruction_mix, source_lines

    description = describe(compiled)
    lines = source_lines(compiled.debug_info, compiled.definition.code)
    description["source"] = [line._asdict() for line in lines]
    description["performance"] |= _work(compiled, sizes, values)
    if not compiled.is_for_gpu:
        # An entry from another version or machine has no listing here.
        with suppress(ArgumentError):
            description["performance"]["instructions"] = instruction_mix(compiled.listing("asm"))
    return description


def _boundary(info: KernelInfo) -> Description:
    """What a result that is more than numbers and arrays looks like, and what else is changed."""
    if info.returned is None:
        return {"returns": None, "changes": []}
    types = dict(zip(info.returned.leaves(), info.results, strict=True))
    result, *states = info.returned.items if info.returned.kind == "graph" else [info.returned]
    changed = (x.static for x in states if x.kind != "state" or len(x.items) > 1)
    roots = dict.fromkeys(path.partition("[")[0] for path in changed)
    return {"returns": _type_name(result, types), "changes": list(roots)}


def _type_name(part: Structure, types: Mapping[str, Any]) -> str:
    match part.kind:
        case "leaf":
            return str(types[part.path])
        case "union":
            return " | ".join(_type_name(x, types) for x in part.items[: len(part.items) // 2])
        case "tuple" if not part.host:
            return f"tuple[{', '.join(_type_name(x, types) for x in part.items)}]"
        case "container":
            return str(part.static[0])
        case "literal" | "formatted":
            return "str"
    return str(part._replace(items=(), fields=()))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _place(span: Span) -> Description:
    return {"file": span.file, "line": span.line}


def _loop(loop: LoopVerdict) -> Description:
    return {
        **_place(loop.span),
        "depth": loop.depth,
        "parallel": loop.parallel,
        "threads": loop.threads,
        "lanes": loop.lanes,
        "nest_has_lanes": loop.nest_has_lanes,
        "note": loop.note,
        "hint": loop.hint,
        "accesses": [access._asdict() for access in loop.accesses],
    }


def _performance(compiled: "Variant") -> Description:
    performance = compiled.performance
    return {
        "stage_ms": _milliseconds(performance.compile_seconds),
        "pass_ms": _milliseconds(performance.pass_seconds),
        "vector_width": performance.vector_width,
        "runs": [_run(run) for run in performance.runs],
    }


def _milliseconds(seconds: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value * 1e3, 3) for name, value in seconds.items()}


def _run(run: RecordedRun) -> Description:
    rates = {"gb_per_s": run.bytes_moved, "gflop_per_s": run.operations}
    return {
        "command": run.command,
        "sizes": dict(sorted(run.sizes.items())),
        "threads": run.threads,
        "time_ns": run.time_ns,
        "samples": run.samples,
        "recorded_at": timestamp(datetime.fromtimestamp(run.recorded_at, UTC)),
        **{key: count / run.time_ns for key, count in rates.items() if count and run.time_ns},
    }


def _work(
    compiled: "Variant", sizes: Mapping[str, int] | None, values: Mapping[str, Any] | None
) -> Description:
    from kernelctl.report.counting import count_work

    recorded = {}
    if sizes is None and (runs := compiled.performance.runs):
        # That run knew its scalar arguments, such as a number of steps, which were not kept.
        sizes = runs[-1].sizes
        recorded = {"operations": runs[-1].operations, "bytes": runs[-1].bytes_moved}
    names = sorted(dimension.name for dimension in compiled.definition.info.dimensions)
    sizes = {name: sizes[name] for name in names if sizes and name in sizes}
    if len(sizes) < len(names):
        return {}
    work = count_work(compiled.definition, sizes, values)
    figures = [*recorded.items(), *work._asdict().items(), ("bytes", work.bytes)]
    known: Description = {key: figure for key, figure in figures if figure is not None}
    if "operations" in known and known.get("bytes"):
        known["intensity"] = known["operations"] / known["bytes"]
    return {"sizes": sizes, **known}
