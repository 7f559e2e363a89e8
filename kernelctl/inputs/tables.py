"""Tables of numbers in CSV and text files. What could be read two ways is an error."""

import re
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.inputs.data import Data, cannot_hold
from kernelctl.inputs.numbers import Numbers, parse_number, shorten
from kernelctl.inputs.table_doubts import (
    check_first_row,
    check_heading,
    check_index,
    check_skipped,
    check_width,
    has_commented_header,
    hint_if_heading,
    names_each_column,
)
from kernelctl.inputs.table_lines import (
    COMMENT_MARKS,
    WORD,
    Line,
    parse_cells,
    read_lines,
    sniff,
)

_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_BELOW_A_THOUSAND = re.compile(r"[+-]?\d{0,3}")


def open_table(path: str, skiprows: int | None = None, skipcols: int | None = None) -> Data:
    """The first `skiprows` lines and `skipcols` columns are left out, and all the rest is data."""
    lines, skipped = read_lines(path)
    first = _first_row(path, lines, skiprows, skipcols or 0)
    heading, rows = lines[:first], lines[first:]
    header = heading[-1] if heading else None
    delimiter = sniff(rows[0].text)
    # Some programs end every row with the delimiter, and spreadsheets pad with empty columns.
    padding = min(_padding(row, delimiter) for row in rows)
    width = len(rows[0].cells(delimiter)) - padding
    columns = range(skipcols or 0, width)
    if not columns:
        raise rows[0].error(f"skipcols={skipcols} leaves none of this row's {width} cells")
    notes: list[str] = []
    if skiprows is None:
        for line in heading:
            check_heading(line, delimiter, width, padding, line is header)
    start = max(header.number if header else 0, skiprows or 0)
    # A line that could be a row is in doubt among the headings too, where a blank one is not.
    below = [
        line
        for line in skipped
        if line.number > ((skiprows or 0) if line.text.startswith(COMMENT_MARKS) else start)
    ]
    notes += check_skipped(below, rows, delimiter, width)
    numbers = Numbers()
    for row in rows:
        cells = row.cells(delimiter)
        hint = hint_if_heading(row) if row is rows[0] else None
        values = parse_cells(row, cells[: len(cells) - padding], hint, columns.start)
        if len(values) != len(columns):
            raise row.error(
                f"this row has {len(cells) - padding} cells, but line {rows[0].number} has {width}",
                "give every row as many cells, and write numbers without commas in them",
            )
        numbers.extend(values)
    check_width(header, skipped, rows, delimiter, width)
    if header and skipcols is None:
        check_index(header, rows, delimiter, width)
    if skiprows is None:
        has_names = header and (width == 1 or names_each_column(header, delimiter, width))
        if not (has_names or has_commented_header(skipped, rows[0], delimiter, width)):
            notes += check_first_row(rows, delimiter, columns)
        notes += [_describe_skipped(heading, rows[0], len(columns))] if heading else []
    notes += _check_points(rows) if delimiter == ";" else ()
    shape = len(rows), len(columns)

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        def refuse(position: int, value: Any) -> ArgumentError:
            row, column = divmod(position, len(columns))
            return rows[row].error(f"cell {columns[column] + 1} is {value}, {cannot_hold(dtype)}")

        return numbers.to_array(dtype, refuse).reshape(shape)

    dtype = numbers.natural_dtype
    return Data(path, shape, dtype, read, path, True, table=True, notes=tuple(notes))


def _first_row(path: str, lines: list[Line], skiprows: int | None, skipcols: int) -> int:
    """Its place in `lines`."""
    for index, line in enumerate(lines):
        if skiprows is not None:
            if line.number > skiprows:
                return index
        elif _all_numbers(_beyond(line, skipcols)):
            return index
    if skiprows is not None:
        raise ArgumentError(f"{path} has no row below line {skiprows}")
    raise _no_numbers(path, lines)


def _beyond(line: Line, skipcols: int) -> str:
    if not skipcols:
        return line.text
    cells = line.cells(sniff(line.text))
    return " ".join(cells[skipcols:] or cells)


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
        "write plain numbers, with commas, semicolons, tabs or spaces between them; "
        ":skipcols=N after the file's name leaves out N columns of labels",
    )


def _share_of_numbers(line: Line) -> float:
    words = WORD.findall(line.text)
    return sum(bool(_STARTS_AS_A_NUMBER.match(word)) for word in words) / max(len(words), 1)


def _describe_skipped(heading: list[Line], first: Line, width: int) -> str:
    """Names and units cannot always be told from data, so the user is shown what was decided."""
    columns = "1 column" if width == 1 else f"{width} columns"
    skipped = " and ".join(shorten(line.text) for line in heading[-2:])
    return (
        f"{first.path} has {columns} of numbers from line {first.number}, below {skipped}; "
        f"add :skiprows={heading[-1].number} to its name to say so"
    )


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
