"""Tables of numbers in CSV and text files. What could be read two ways is an error."""

import re
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.runtime.inputs.conversion import cannot_hold
from kernelctl.runtime.inputs.data import Data
from kernelctl.runtime.inputs.numbers import Numbers, parse_number, shorten
from kernelctl.runtime.inputs.table_headings import check_comment, check_heading, check_width
from kernelctl.runtime.inputs.table_lines import WORD, Line, parse_cells, read_lines, sniff

_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_BELOW_A_THOUSAND = re.compile(r"[+-]?\d{0,3}")


def open_table(path: str) -> Data:
    lines, comments = read_lines(path)
    first = next((index for index, line in enumerate(lines) if _all_numbers(line.text)), None)
    if first is None:
        raise _no_numbers(path, lines)
    heading, rows = lines[:first], lines[first:]
    delimiter = sniff(rows[0].text)
    # Some programs end every row with the delimiter, and spreadsheets pad with empty columns.
    padding = min(_padding(row, delimiter) for row in rows)
    width = len(rows[0].cells(delimiter)) - padding
    for line in comments:
        check_comment(line, delimiter, width)
    for line in heading:
        check_heading(line, delimiter, width, padding, line is heading[-1])
    numbers = Numbers()
    for row in rows:
        cells = row.cells(delimiter)
        values = parse_cells(row, cells[: len(cells) - padding])
        if len(values) != width:
            raise row.error(
                f"this row has {len(values)} cells, but line {rows[0].number} has {width}",
                "give every row as many cells, and write numbers without commas in them",
            )
        numbers.extend(values)
    check_width(heading[-1] if heading else None, comments, rows, delimiter, width)

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        def refuse(position: int, value: Any) -> ArgumentError:
            row, column = divmod(position, width)
            return rows[row].error(f"cell {column + 1} is {value}, {cannot_hold(dtype)}")

        return numbers.to_array(dtype, refuse).reshape(len(rows), width)

    notes = _check_points(rows) if delimiter == ";" else ()
    notes += (_describe_skipped(heading, rows[0], width),) if heading else ()
    shape = len(rows), width
    return Data(path, shape, numbers.natural_dtype, read, path, True, table=True, notes=notes)


def _all_numbers(text: str) -> bool:
    words = WORD.findall(text)
    return bool(words) and all(parse_number(word) is not None for word in words)


def _no_numbers(path: str, lines: list[Line]) -> ArgumentError:
    if any("\0" in line.text for line in lines):
        return ArgumentError(f"{path} is not UTF-8 text", hint="save it as UTF-8, or as .npy")
    line = max(lines, key=_share_of_numbers, default=None)
    if line is None or not _share_of_numbers(line):
        return ArgumentError(f"{path} has no row of numbers")
    word = next(word for word in WORD.findall(line.text) if parse_number(word) is None)
    return line.error(
        f"no row holds only numbers: this one has {shorten(word)}",
        "write plain numbers, with commas, semicolons, tabs or spaces between them",
    )


def _share_of_numbers(line: Line) -> float:
    words = WORD.findall(line.text)
    return sum(bool(_STARTS_AS_A_NUMBER.match(word)) for word in words) / max(len(words), 1)


def _describe_skipped(heading: list[Line], first: Line, width: int) -> str:
    """Names and units cannot always be told from data, so the user is shown what was decided."""
    columns = "1 column" if width == 1 else f"{width} columns"
    skipped = " and ".join(shorten(line.text) for line in heading[-2:])
    return f"{first.path} has {columns} of numbers from line {first.number}, below {skipped}"


def _padding(row: Line, delimiter: str) -> int:
    text = row.trimmed(delimiter)
    return len(text) - len(text.rstrip(delimiter))


def _check_points(rows: list[Line]) -> tuple[str, ...]:
    """Semicolons come from the countries that write 9.000 for nine thousand. Gives notes."""
    first, has_integers = None, False
    for row in rows:
        for cell in filter(None, row.cells(";")):
            if _MAYBE_THOUSANDS.fullmatch(cell):
                first = first or (row, cell)
            elif _BELOW_A_THOUSAND.fullmatch(cell):
                has_integers = True
            else:
                return ()
    if first is None:
        return ()
    row, cell = first
    if has_integers:
        raise row.error(
            f"the point in {cell} may be a decimal point or a thousands separator",
            f"write {cell.replace('.', '')} or {cell}0",
        )
    return (f"the points in {row.path}, as in {cell}, are read as decimal points",)
