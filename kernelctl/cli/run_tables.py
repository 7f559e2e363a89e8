"""How the records of `kernelctl run` are shown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kernelctl.cli.output import Block, Table, format_duration
from kernelctl.runtime.inputs.sizes import format_sizes

if TYPE_CHECKING:
    pass

Record = dict[str, Any]
_VALUES_IN_TABLE = 32
_STYLES = {"passed": "green", "FAILED": "bold red"}


def run_blocks(records: Sequence[Record], several: bool) -> Iterator[Block]:
    if several and records:
        columns = ("kernel", "check", "checked at", "max error")
        yield Table("", columns, [*map(_check_row, records)], columns[3:], _STYLES)
    elif records:
        yield from _single_blocks(records[0])


def _check_row(record: Record) -> tuple[str, ...]:
    verdict = record["check"]
    errors = [item["max_error"] for item in verdict["outputs"].values()]
    return (
        record["name"],
        "passed" if verdict["passed"] else "FAILED",
        format_sizes(verdict["sizes"]),
        f"{max(errors):.2g}" if errors else "",
    )


def _single_blocks(record: Record) -> Iterator[Block]:
    title = " ".join(filter(None, (record["name"], format_sizes(record["sizes"]))))
    yield f"{title}: {format_duration(record['time_ns'])} on {record['target']}, for one cold call"
    if copies := record.get("transfers"):
        copying = format_duration(copies["to_device_ns"] + copies["from_device_ns"])
        yield f"Of that, {format_duration(record['device_ns'])} on the GPU and {copying} copying."
    outputs = record["outputs"]
    if "saved" in record:
        yield f"Saved {', '.join(outputs) or 'no outputs'} to {record['saved']}."
    else:
        if arrays := {name: summary for name, summary in outputs.items() if summary["shape"]}:
            yield _summary_table(arrays)
        yield from _value_lines(outputs)
    for key, other in (("check", "plain Python"), ("expect", "the expected outputs")):
        if verdict := record.get(key):
            differing = sum(item["mismatches"] for item in verdict["outputs"].values())
            allowed = f" ({differing:,} differ, as allowed)" if differing else ""
            outcome = f"passed{allowed}" if verdict["passed"] else "FAILED"
            yield f"Check against {other}: {outcome}."


def _summary_table(arrays: Mapping[str, Record]) -> Table:
    figures = ["min", "max", "mean"]
    columns = [*figures, *(["NaN or inf"] if any(x["non_finite"] for x in arrays.values()) else [])]
    rows = [
        [
            name,
            summary["dtype"],
            " x ".join(map(str, summary["shape"])),
            *(_number(summary.get(key)) for key in [*figures, "non_finite"][: len(columns)]),
        ]
        for name, summary in arrays.items()
    ]
    return Table("", ["output", "dtype", "shape", *columns], rows, columns)


def _number(value: Any) -> Any:
    return f"{value:.6g}" if isinstance(value, float) else value


def _value_lines(outputs: Mapping[str, Record]) -> Iterator[str]:
    import numpy as np

    for name, summary in outputs.items():
        if "values" in summary:
            array = np.array(summary["values"], summary["dtype"])
            if not array.ndim:
                yield f"{name} = {array[()]!s}"
            elif array.size <= _VALUES_IN_TABLE:
                lead = f"{name} = "
                yield lead + np.array2string(array, 80, separator=", ", prefix=lead)
