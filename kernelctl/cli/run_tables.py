"""How the records of `kernelctl run` are shown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernelctl.cli.output import Block, Table, format_duration
from kernelctl.inputs.sizes import format_sizes

Record = dict[str, Any]
_VALUES_IN_TABLE = 32
_COLUMNS = "kernel", "check", "plain Python at", "unoptimised build at", "varied", "max error"
_ALLOWANCES = {"mismatches": "differ, as allowed", "within_bound": "within rounding bounds"}
_STYLES = {"passed": "green", "FAILED": "bold red"}


def run_blocks(records: Sequence[Record], several: bool) -> Iterator[Block]:
    if several and records:
        yield Table("", _COLUMNS, [*map(_check_row, records)], _COLUMNS[4:], _STYLES)
    elif records:
        yield from _single_blocks(records[0])


def _check_row(record: Record) -> tuple[str, ...]:
    verdict = record["check"]
    cases = verdict["cases"]
    errors = [item["max_error"] for case in cases for item in case["outputs"].values()]
    full = [case["sizes"] for case in cases[1:] if not case["values"]]
    return (
        record["name"],
        "passed" if verdict["passed"] else "FAILED",
        format_sizes(cases[0]["sizes"]),
        format_sizes(full[0]) if full else "",
        str(sum(bool(case["values"]) for case in cases) or ""),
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
    if verdict := record.get("check"):
        yield from (
            _case_line(case, case["against"], verdict["shrunk"]) for case in verdict["cases"]
        )
    if verdict := record.get("expect"):
        yield _case_line(verdict, "the expected outputs", False)


def _case_line(case: Record, against: str, with_sizes: bool) -> str:
    inputs = f"{format_sizes(case['sizes'] if with_sizes else {})} {case['values'] or ''}".strip()
    remarks = [
        f"{count:,} {text}"
        for key, text in _ALLOWANCES.items()
        if (count := sum(item[key] for item in case["outputs"].values()))
    ]
    passed = f"passed ({'; '.join(remarks)})" if remarks else "passed"
    heading = f"Check against {against}, with {inputs}" if inputs else f"Check against {against}"
    return f"{heading}: {passed if case['passed'] else 'FAILED'}."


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
