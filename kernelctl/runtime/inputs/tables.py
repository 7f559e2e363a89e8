"""Tables of numbers in CSV and text files. What could be read two ways is an error."""

import csv
import re
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError, Span
from kernelctl.runtime.inputs.conversion import cannot_hold
from kernelctl.runtime.inputs.data import Data
from kernelctl.runtime.inputs.files import unreadable
from kernelctl.runtime.inputs.numbers import Numbers, parse_number, shorten

# In the order of preference: a comma beside one of the others is likely a decimal comma.
_DELIMITERS = ";\t,"
_COMMENT = re.compile(r"^\s*(?:%|//).*|(?:^|(?<=[\s\d]))#(?!N/A|[A-Z/0]+[!?]).*")
_BLANK = re.compile(r"[\s,;]*")
_WORD = re.compile(r"""[^\s,;"']+""")
# A damaged or missing value, which must not pass for a column's name.
_ALMOST_A_NUMBER = re.compile(
    r"(?!.*[^\W\d_]{2})\W*\d.*|n/?a|null|none|[-?]+|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE
)
_COMMA_IN_NUMBER = re.compile(r"[+-]?[\d.]*,\d[\d,.]*(?:[eE][+-]?\d+)?")

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_BELOW_A_THOUSAND = re.compile(r"[+-]?\d{0,3}")


class _Line(NamedTuple):
    path: str
    number: int
    text: str

    def error(self, message: str, hint: str | None = None) -> ArgumentError:
        error = ArgumentError(message, hint=hint)
        # Set afterwards, since an excerpt's caret would point at the line and not at the cell.
        error.span = Span(self.path, self.number)
        return error

    def trimmed(self, delimiter: str) -> str:
        """Between tabs, a tab at either end marks an empty cell."""
        return self.text if delimiter == "\t" else self.text.strip()

    def cells(self, delimiter: str) -> list[str]:
        text = self.trimmed(delimiter)
        text = text.replace("\t", " ") if delimiter == " " else text
        try:
            row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(f"this line cannot be split into cells: {error}") from None
        return [cell.strip() for cell in row]


def open_table(path: str) -> Data:
    lines = _read_lines(path)
    first = next((index for index, line in enumerate(lines) if _all_numbers(line.text)), None)
    if first is None:
        raise _no_numbers(path, lines)
    heading, rows = lines[:first], lines[first:]
    delimiter = _sniff(rows[0].text)
    # Some programs end every row with the delimiter, and spreadsheets pad with empty columns.
    padding = min(_padding(row, delimiter) for row in rows)
    width = len(rows[0].cells(delimiter)) - padding
    for line in heading:
        _check_heading(line, delimiter, width, padding, line is heading[-1])
    numbers = Numbers()
    for row in rows:
        cells = row.cells(delimiter)
        values = _parse_cells(row, cells[: len(cells) - padding])
        if len(values) != width:
            raise row.error(
                f"this row has {len(values)} cells, but line {rows[0].number} has {width}",
                "give every row as many cells, and write numbers without commas in them",
            )
        numbers.extend(values)

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        def refuse(position: int, value: Any) -> ArgumentError:
            row, column = divmod(position, width)
            return rows[row].error(f"cell {column + 1} is {value}, {cannot_hold(dtype)}")

        return numbers.to_array(dtype, refuse).reshape(len(rows), width)

    notes = _check_points(rows) if delimiter == ";" else ()
    notes += (f"the numbers of {path} start on line {rows[0].number}",) if heading else ()
    shape = len(rows), width
    return Data(path, shape, numbers.natural_dtype, read, path, True, table=True, notes=notes)


def _read_lines(path: str) -> list[_Line]:
    try:
        # Numbers are ASCII, so a heading in another encoding does no harm.
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            texts = map(_without_comment, file)
            numbered = enumerate(texts, 1)
            return [_Line(path, *pair) for pair in numbered if not _BLANK.fullmatch(pair[1])]
    except OSError as error:
        raise unreadable(path, error) from None


def _without_comment(text: str) -> str:
    may_have_one = "#" in text or "%" in text or "//" in text  # much quicker than the pattern
    if may_have_one and (comment := _COMMENT.search(text)):
        text = text[: comment.start()].rstrip()
    return text.strip(" \n")


def _all_numbers(text: str) -> bool:
    words = _WORD.findall(text)
    return bool(words) and all(parse_number(word) is not None for word in words)


def _no_numbers(path: str, lines: list[_Line]) -> ArgumentError:
    if any("\0" in line.text for line in lines):
        return ArgumentError(f"{path} is not UTF-8 text", hint="save it as UTF-8, or as .npy")
    for line in lines:
        words = _WORD.findall(line.text)
        if any(parse_number(word) is not None for word in words):
            word = next(word for word in words if parse_number(word) is None)
            return line.error(f"no row holds only numbers: this one has {shorten(word)}")
    return ArgumentError(f"{path} has no row of numbers")


def _sniff(row: str) -> str:
    row = row if len(_WORD.findall(row)) == 1 else row.strip()  # an indent is no delimiter
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(re.sub(r'"|(?<=[,;])\s+', "", row), _DELIMITERS).delimiter
    except csv.Error:
        return " "


def _padding(row: _Line, delimiter: str) -> int:
    text = row.trimmed(delimiter)
    return len(text) - len(text.rstrip(delimiter))


def _check_heading(line: _Line, delimiter: str, width: int, padding: int, is_last: bool) -> None:
    """Refuse a line above the numbers that may be a damaged row of them."""
    cells = line.cells(delimiter)
    filled = [cell for cell in cells if cell]
    numeric = [x for x in filled if parse_number(x) is not None or _ALMOST_A_NUMBER.fullmatch(x)]
    # Just above a single column, `1.5 kg` or `""` may be its first value.
    fills_a_row = len(filled) == width or (is_last and width == 1 and len(filled) == 2)
    if (numeric and fills_a_row) or 2 * len(numeric) > len(filled) or (is_last and not filled):
        hint = "if this line is a title or a header, start it with #"
        _parse_cells(line, cells, hint)
    if padding and len(filled) == width + padding:
        raise line.error(f"every cell under {shorten(filled[-1])} is empty", "remove that column")


def _check_points(rows: list[_Line]) -> tuple[str, ...]:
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


def _parse_cells(line: _Line, cells: list[str], hint: str | None = None) -> list[Any]:
    values = [parse_number(cell) for cell in cells]
    if None not in values:
        return values
    column = values.index(None)
    place, cell = f"cell {column + 1}", cells[column]
    if not cell:
        raise line.error(f"{place} is empty", hint or "write a number there, or nan")
    if _COMMA_IN_NUMBER.fullmatch(cell) or re.fullmatch(r"\d+ +[+-]?\d+", cell):
        raise line.error(
            f"{place} is {shorten(cell)}, which may hold a decimal comma or a thousands separator",
            "write numbers like 1234.5",
        )
    raise line.error(f"{place} is {shorten(cell)}, which is not a number", hint)
