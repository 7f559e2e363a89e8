"""The tables that `bench` shows."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelctl.bench.limits import Limits
from kernelctl.bench.machine import name_processor
from kernelctl.bench.results import Result
from kernelctl.bench.statistics import CONFIDENCE, Interval, spread
from kernelctl.cli.output import Block, Table, format_bytes, format_duration

_VERDICT_STYLES = {"faster": "green", "slower": "bold red", "inconclusive": "yellow"}
_COUNTERS = {
    "cycles": "Cycles",
    "instructions": "Instructions",
    "cache_misses": "Cache misses",
    "branch_misses": "Branch misses",
}


def describe_ratio(ratio: Interval) -> str:
    value, low, high = (f"{x:#.2g}" if x < 0.995 else _figure(max(x, 1)) for x in ratio)
    return f"{value} ({low} to {high})"


def result_blocks(
    results: Sequence[Result],
    machine: Mapping[str, Any],
    limits: Limits | None,
    reference: str | None,
) -> list[Block]:
    if not results:
        return []
    title = f"{results[0].case.target} on {name_processor(machine)}"
    blocks: list[Block]
    if reference is None:
        blocks = [_times(title, results, limits), *_explain_limits(results, limits)]
    else:
        legend = f"Ratio is new time over old ({reference}), with its {CONFIDENCE:.0%} interval."
        blocks = [_comparison(title, results), legend]
    if rows := _transfers(results):
        columns = ("Kernel", "To the GPU", "From the GPU")
        blocks.append(Table("Copies a call, not in the times above", columns, rows, columns[1:]))
    if counted := [result for result in results if result.counters]:
        blocks.append(_counters(counted))
    return blocks


def _times(title: str, results: Sequence[Result], limits: Limits | None) -> Table:
    numeric = ["Median", "Spread", "GB/s", "GFLOP/s", *(["Of limit"] if limits else [])]
    rows = []
    for result in results:
        roof = result.roof(limits)
        row = (
            result.case.name,
            result.case.bindings,
            format_duration(result.time.value),
            f"±{spread(result.samples):.1%}",
            _figure(result.gb_per_s),
            _figure(result.gflop_per_s),
            f"{roof.share:.0%} {roof.kind}" if roof else "",
        )
        rows.append(row[: 2 + len(numeric)])
    return Table(title, ["Kernel", "Sizes", *numeric], rows, numeric)


def _explain_limits(results: Sequence[Result], limits: Limits | None) -> list[Block]:
    if limits is None:
        return []
    peaks = ", ".join(f"{_figure(rate)} in {kind}" for kind, rate in limits.gflop_per_s.items())
    lines: list[Block] = [
        f"Limits: memory {_figure(limits.memory_gb_per_s)} GB/s; GFLOP/s {peaks}."
    ]
    if any((roof := result.roof(limits)) and roof.kind == "cache" for result in results):
        lines.append("cache: the data fits in cache, whose bandwidth at that size is the limit.")
    return lines


def _comparison(title: str, results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        row = [result.case.name, result.case.bindings, format_duration(result.time.value)]
        if contrast := result.contrast:
            old = format_duration(contrast.old_ns)
            rows.append([*row, old, describe_ratio(contrast.ratio), contrast.verdict])
        else:
            rows.append([*row, "", "", "not compared"])
    columns = ("Kernel", "Sizes", "New", "Old", "Ratio", "Verdict")
    return Table(title, columns, rows, columns[2:], _VERDICT_STYLES)


def _transfers(results: Sequence[Result]) -> list[list[str]]:
    def copied(size: int, duration: int) -> str:
        return f"{format_bytes(size)} in {format_duration(duration)}" if size else "none"

    return [
        [str(result.case), copied(*result.transfers[:2]), copied(*result.transfers[2:])]
        for result in results
        if result.transfers
    ]


def _counters(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        counts = result.counters or {}
        cells = [f"{counts[name]:,.0f}" if name in counts else "absent" for name in _COUNTERS]
        known = counts.get("cycles") and "instructions" in counts
        rate = f"{counts['instructions'] / counts['cycles']:.2f}" if known else ""
        rows.append([str(result.case), *cells, rate])
    numeric = [*_COUNTERS.values(), "IPC"]
    return Table("Counts a call, over all threads", ["Kernel", *numeric], rows, numeric)


def _figure(value: float | None) -> str:
    if not value:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
