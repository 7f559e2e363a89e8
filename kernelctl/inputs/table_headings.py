"""The lines above a table's numbers: none may hide a row, or show rows to be split wrongly."""

import re

from kernelctl.inputs.numbers import parse_number, shorten
from kernelctl.inputs.table_lines import DELIMITERS, Line, parse_cells

# A damaged or missing value, which must not pass for a column's name.
_ALMOST_A_NUMBER = re.compile(
    r"(?!.*[^\W\d_]{2})\W*\d.*|n/?a|null|none|[-?]+|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE
)
# Each of these may name a column, but a whole row of them is more likely data.
_MAYBE_A_VALUE = re.compile(
    r"N\W?[ADV]\W?|n\W?[adv]\W?|(?i:missing|nil|err:\d+|0x[\da-f]+)|[.*]+|(?:-?1\.)?#.+"
)
_NAME_AND_UNIT = re.compile(r'"[^"]*"|[^\s,;(\[]+(?: *[(\[][^()\[\]]*[)\]])?')
_ONE_NUMBER = re.compile(
    r"[+-]?(?:(?:0|[1-9]\d*(?:\.\d{3})*)(?:,\d+(?:[eE][+-]?\d+)?)?"  # 1.234,5
    r"|[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?)"  # 1,234.5
)
_LEADING_ZERO = re.compile(r"[, ]0\d")


def hint_if_heading(line: Line) -> str:
    return (
        "write a number there, or nan; "
        f"if this line is a title or a header, add :skiprows={line.number} to the file's name"
    )


def check_heading(line: Line, delimiter: str, width: int, padding: int, is_last: bool) -> None:
    """Refuse a line above the numbers that may be a damaged row of them."""
    cells = line.cells(delimiter)
    filled = [cell for cell in cells if cell]
    numeric = [x for x in filled if parse_number(x) is not None or _ALMOST_A_NUMBER.fullmatch(x)]
    # Just above a single column, `1.5 kg` or `""` may be its first value.
    fills_a_row = len(filled) == width or (is_last and width == 1 and len(filled) == 2)
    has_values = numeric or all(map(_MAYBE_A_VALUE.fullmatch, filled))
    if (has_values and fills_a_row) or 2 * len(numeric) > len(filled) or (is_last and not filled):
        parse_cells(line, cells, hint_if_heading(line))
    if padding and len(filled) == width + padding:
        raise line.error(f"every cell under {shorten(filled[-1])} is empty", "remove that column")


def check_width(
    header: Line | None, skipped: list[Line], rows: list[Line], delimiter: str, width: int
) -> None:
    """Refuse rows that are not as wide as they were meant to be, as with decimal commas."""
    has_one_name = header and _NAME_AND_UNIT.fullmatch(header.text)
    if header and not has_one_name:
        if names_each_column(header, delimiter, width):
            return
        _check_names(header, rows[0], delimiter, width)
    if not header and has_commented_header(skipped, rows[0], delimiter, width):
        return
    if width > 1 and all(_ONE_NUMBER.fullmatch(row.text) for row in rows):
        for row in rows:
            if has_one_name or _LEADING_ZERO.search(row.text):
                raise row.error(
                    f"{shorten(row.text)} may be {width} cells, or one number with a decimal comma"
                    " or a thousands separator",
                    "write numbers like 1234.5, or name each column in a header",
                )


def has_commented_header(skipped: list[Line], first: Line, delimiter: str, width: int) -> bool:
    above = [line for line in skipped if line.number < first.number and line.text.startswith("#")]
    return bool(above) and delimiter != " " and names_each_column(above[-1], delimiter, width)


def names_each_column(header: Line, delimiter: str, width: int) -> bool:
    """An index may have no name, and names may be aligned with several tabs."""
    cells = header.cells(delimiter)
    return width > 1 and sum(map(bool, cells)) <= width <= len(cells)


def _names(header: Line, delimiter: str) -> list[str]:
    names = header.cells(delimiter)
    while names and not names[-1]:
        names.pop()
    return names


def _check_names(header: Line, row: Line, delimiter: str, width: int) -> None:
    # Spaces are left out, since they split a title as well as they do a header.
    for separator in DELIMITERS:
        names = _names(header, separator)
        is_prose = f"{separator} " in header.text and (width == 1 or " " in "".join(names))
        if sum(map(bool, names)) < 2 or is_prose:
            continue
        if len(names) != width:
            cause = f"this header has {len(names)} names, but line {row.number} has {width} cells"
        elif delimiter == ",":
            cause = f"this header is split by {separator!r}, but line {row.number} by commas"
        else:
            return
        hint = "write numbers like 1234.5; if this line is a title, start it with #"
        raise header.error(cause, hint)
