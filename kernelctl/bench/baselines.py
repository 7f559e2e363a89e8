"""Saved times, in a TOML file with a fixed order and one figure a line, so that it diffs well."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from kernelctl.bench.results import Case, Result
from kernelctl.bench.statistics import Interval
from kernelctl.errors import ArgumentError
from kernelctl.inputs.saving import check_replaceable, save_bytes

FORMAT = 1
_TIMES = ("median_ns", "low_ns", "high_ns")
_SHORTEST_NS, _LONGEST_NS = 1e-9, 1e18  # a ratio to any time between these is finite


class Baseline(NamedTuple):
    machine: Mapping[str, Any]
    times: dict[Case, Interval]  # by `canonical` case

    def machine_differences(self, machine: Mapping[str, Any]) -> list[str]:
        return [
            f"{key} was {self.machine.get(key, 'not recorded')} and is {value}"
            for key, value in machine.items()
            if self.machine.get(key) != value
        ]


def canonical(case: Case) -> Case:
    """The same whatever the order of the kernel's arguments."""
    return case._replace(sizes=tuple(sorted(case.sizes)), swept=tuple(sorted(case.swept)))


def save_baseline(path: Path, machine: Mapping[str, Any], results: Sequence[Result]) -> None:
    times = {canonical(result.case): result.time for result in results}
    parts = [tomli_w.dumps({"format": FORMAT, "machine": dict(machine)})]
    for case in sorted(times):
        lines = [_line("name", case.name), _line("target", case.target)]
        lines += [f"sizes.{_line(*pair)}" for pair in case.sizes]
        lines += [f"swept.{_line(*pair)}" for pair in case.swept]
        # More digits than this would be noise in every diff.
        lines += [_line(key, float(f"{x:.4g}")) for key, x in zip(_TIMES, times[case], strict=True)]
        parts.append("".join(["[[results]]\n", *lines]))
    save_bytes(path, "\n".join(parts).encode())


def _line(key: str, value: Any) -> str:
    return tomli_w.dumps({key: value})


def check_save(name: str) -> Path:
    check_replaceable(name, "baseline", b"[machine]", b"[[results]]")
    return Path(name)


def load_baseline(path: Path) -> Baseline:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        hint = f"make it with `kernelctl bench KERNEL --save {path}`"
        raise ArgumentError(f"there is no baseline {path}", hint=hint) from None
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"the baseline {path} is not valid TOML: {error}") from None
    version = document.get("format")
    if version is None or not isinstance(document.get("machine"), dict):
        raise ArgumentError(f"{path} is not a baseline", hint="`bench --save` writes one")
    if version != FORMAT:
        raise ArgumentError(
            f"the baseline {path} has format {version!r}, and this kernelctl reads {FORMAT}",
            hint="upgrade kernelctl, or save the baseline again",
        )
    entries = document.get("results", [])
    times = {}
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        if problem := _problem_with(entry):
            raise ArgumentError(f"result {number} of the baseline {path} {problem}")
        sizes, swept = (tuple(entry.get(key, {}).items()) for key in ("sizes", "swept"))
        middle, low, high = (entry[key] for key in _TIMES)
        case = canonical(Case(entry["name"], entry["target"], sizes, swept))
        times[case] = Interval(middle, min(low, middle), max(high, middle))
    return Baseline(document["machine"], times)


def _problem_with(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return "is not a table"
    for key in ("name", "target"):
        if not isinstance(entry.get(key), str):
            return f"needs a {key}, as text"
    for key in ("sizes", "swept"):
        table = entry.get(key, {})
        if not (
            isinstance(table, dict) and all(isinstance(x, int | float) for x in table.values())
        ):
            return f"needs {key} to be a table of numbers"
    for key in _TIMES:
        if type(entry.get(key)) not in (int, float) or not _SHORTEST_NS < entry[key] < _LONGEST_NS:
            return f"needs {key} to be a number above zero, in nanoseconds"
    return None
