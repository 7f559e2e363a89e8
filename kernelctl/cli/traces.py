"""What `inspect` shows for a Perfetto trace."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelctl.bench.trace_reading import read_trace
from kernelctl.cli.inspection import count_of
from kernelctl.cli.output import Block, Table, format_duration

_MOST_CONFIGURATIONS = 8


def inspect_trace(path: Path) -> tuple[dict[str, Any], list[Block]]:
    kernels = read_trace(path)
    blocks: list[Block] = [f"{path}: Perfetto trace, {count_of(len(kernels), 'compute kernel')}"]
    if kernels:
        numeric = ("Launches", "Total", "Median", "Least", "Most")
        blocks.append(Table("", ("Kernel", *numeric), list(map(_times, kernels)), numeric))
    blocks += map(_details, kernels)
    return {"file": path, "kind": "Perfetto trace", "kernels": kernels}, blocks


def _times(kernel: Mapping[str, Any]) -> list[str]:
    keys = ("total_ns", "median_ns", "min_ns", "max_ns")
    times = [format_duration(kernel[key]) if kernel["launches"] else "" for key in keys]
    return [kernel["demangled_name"], f"{kernel['launches']:,}", *times]


def _details(kernel: Mapping[str, Any]) -> Table:
    rows = [("Entry point", kernel["entrypoint"]), ("Architecture", kernel["arch"])]
    rows += kernel["resources"].items()
    configurations = kernel["configurations"]
    rows += [("Launched", _launch(shape)) for shape in configurations[:_MOST_CONFIGURATIONS]]
    if (rest := len(configurations) - _MOST_CONFIGURATIONS) > 0:
        rows.append(("Launched", f"in {count_of(rest, 'more way')}; see --json"))
    return Table(kernel["demangled_name"], (), rows, styles={label: "cyan" for label, _ in rows})


def _launch(shape: Mapping[str, Any]) -> str:
    parts = [count_of(shape["launches"], "time")]
    for label in ("grid", "workgroup"):
        if size := shape.get(f"{label}_size"):
            parts.append(f"{label} {' x '.join(map(str, size))}")
    return ", ".join([*parts, *(f"{name}={value}" for name, value in shape["args"].items())])
