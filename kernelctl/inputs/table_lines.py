"""The lines of a text table, and their cells."""

import csv
import re
from typing import Any, NamedTuple

from kernelctl.errors import ArgumentError, Span
from kernelctl.inputs.files import unreadable
from kernelctl.inputs.numbers import parse_number, shorten

# In the order of preference: a comma beside one of the others is likely a decimal comma.
DELIMITERS = ";\t,"
COMMENT_MARKS = ("#", "%", "//")
WORD = re.compile(r"""[^\s,;"']+""")
# What follows the # of a spreadsheet's error, in any language: #N/A, #NV, #¡DIV/0!, #NOM ?.
_ERROR = r"[^\W\da-z]/[^\W\da-z]\b|NV\b|[¡¿]?[^\W\da-z](?:[^\Wa-z]|/)+[ \xa0\u202f]?[!?]"
# After a number, these too are cells: a column too narrow for its number, and #YOK after a tab.
_CELL = r"#+(?:\s*$|\s*[\t,;]| +[-+#\d])|(?<=\t#)[A-Z]+(?:\t|\s*$)"
_COMMENT = re.compile(rf"^\s*(?:%|//|#(?!{_ERROR})).*|(?<=[\s\d])#(?!{_ERROR}|{_CELL}).*")
_BLANK = re.compile(r"[\s,;]*")
_COMMA_IN_NUMBER = re.compile(r"[+-]?[\d.]*,\d[\d,.]*(?:[eE][+-]?\d+)?")


class Line(NamedTuple):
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


def read_lines(path: str) -> tuple[list[Line], list[Line]]:
    """The lines with cells, less any comment, and those that are blank or only a comment."""
    lines, skipped = [], []
    try:
        # Numbers are ASCII, so a heading in another encoding does no harm.
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, whole in enumerate(file, 1):
                if not _BLANK.fullmatch(text := _without_comment(whole)):
                    lines.append(Line(path, number, text))
                elif whole.lstrip().startswith(COMMENT_MARKS):
                    skipped.append(Line(path, number, whole.strip()))
                elif _BLANK.fullmatch(whole):
                    skipped.append(Line(path, number, text))
    except OSError as error:
        raise unreadable(path, error) from None
    return lines, skipped


def _without_comment(text: str) -> str:
    may_have_one = "#" in text or "%" in text or "//" in text  # much quicker than the pattern
    if may_have_one and (comment := _COMMENT.search(text)):
        text = text[: comment.start()].rstrip()
    return text.strip(" \n")


def sniff(row: str) -> str:
    row = row if len(WORD.findall(row)) == 1 else row.strip()  # an indent is no delimiter
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(re.sub(r'"|(?<=[,;])\s+', "", row), DELIMITERS).delimiter
    except csv.Error:
        return " "


def parse_cells(line: Line, cells: list[str], hint: str | None = None, start: int = 0) -> list[Any]:
    """The numbers in the cells from `start` on."""
    values = [parse_number(cell) for cell in cells[start:]]
    if None not in values:
        return values
    column = start + values.index(None)
    place, cell = f"cell {column + 1}", cells[column]
    if not cell:
        raise line.error(f"{place} is empty", hint or "write a number there, or nan")
    if _COMMA_IN_NUMBER.fullmatch(cell) or re.fullmatch(r"\d+ +[+-]?\d+", cell):
        raise line.error(
            f"{place} is {shorten(cell)}, which may hold a decimal comma or a thousands separator",
            "write numbers like 1234.5",
        )
    raise line.error(f"{place} is {shorten(cell)}, which is not a number", hint)
