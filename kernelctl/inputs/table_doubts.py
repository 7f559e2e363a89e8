"""What makes a text table ambiguous: headings, skipped lines, and numbers that may be labels.

No heading may hide a row, or show rows to be split wrongly. Where the table shows a sign of
trouble, that is an error. Where there merely could be some, it is a note.
Each says how to settle it.
"""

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
_BARE_INTEGER = re.compile(r"0|[1-9]\d*")
_YEARS = range(1900, 2100)
# An error with no mark of one, such as #YOK, or a column too narrow for its number.
_MAYBE_AN_ERROR = re.compile(r"#[^\W\d]\w+|#+")
_SURELY_A_COMMENT = re.compile(r"# |#+ *[-=*]{2}|#+ +[^\W\d_]*[a-z]")
_MISSING = re.compile(r"|n/?a|#\S+", re.IGNORECASE)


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


def check_first_row(rows: list[Line], delimiter: str, columns: range) -> tuple[str, ...]:
    """For a table with no other header. pandas, for one, names its columns 0, 1, 2."""
    first, below, width = rows[0], rows[1:], len(columns)
    cells = first.cells(delimiter)[columns.start : columns.stop]
    if not below or len(set(cells)) < width:
        return ()
    is_quoted = first.text.count('"') >= 2 * width and not any('"' in row.text for row in below)
    if not (is_quoted or all(map(_BARE_INTEGER.fullmatch, cells))):
        return ()
    is_default = cells == [str(column) for column in range(width)]
    fractional = _fractional_columns(below, delimiter, columns)
    has_corner = not first.cells(delimiter)[0]  # above an index that is left out
    doubt = f"{shorten(first.text)} may be a row of data, or the names of the columns"
    remedy = (
        f"add :skiprows={first.number} to the file's name to leave it out, "
        f"or :skiprows={first.number - 1} to keep it"
    )
    if is_quoted or has_corner or (is_default and fractional):
        raise first.error(doubt, remedy)
    are_years = all(int(cell) in _YEARS for cell in cells)
    if is_default or (width > 1 and (fractional == width or are_years)):
        return (f"{first.path}:{first.number}: {doubt}, and is read as data; {remedy}",)
    return ()


def _fractional_columns(rows: list[Line], delimiter: str, among: range) -> int:
    """How many columns have no cell that is spelt as an integer."""
    columns = set(among)
    for row in rows:
        cells = row.cells(delimiter)
        columns = {x for x in columns if type(parse_number(cells[x])) is not int}
        if not columns:
            break
    return len(columns)


def check_index(header: Line, rows: list[Line], delimiter: str, width: int) -> None:
    """pandas and R write each row's number in front of it, under no name."""
    names = header.cells(delimiter)
    is_unnamed = len(names) >= width > 1 and not names[0] and all(names[1:width])
    if is_unnamed and all(_BARE_INTEGER.fullmatch(row.cells(delimiter)[0]) for row in rows):
        raise header.error(
            "the first column has no name, so it may be data or the rows' numbers",
            "add :skipcols=1 to the file's name to leave it out, or :skipcols=0 to keep it",
        )


def check_skipped(
    skipped: list[Line], rows: list[Line], delimiter: str, width: int
) -> tuple[str, ...]:
    """`skipped` has the comments and blank lines below any heading."""
    comments = {line.number: line.text for line in skipped if line.text.startswith("#")}
    prose = {number for number, text in comments.items() if _SURELY_A_COMMENT.match(text)}
    # A run of # that opens a block of comments at the top, and any like it that closes one.
    rulers = {comments.get(number - 1) for number in prose if number < rows[0].number}
    doubtful = []
    for line in skipped:
        if line.text.startswith(("%", "//")):
            if _is_marked_row(line, delimiter, width):
                doubtful.append(line)
            continue
        if line.number not in comments:
            if _is_empty_row(line, delimiter, width, line.number < rows[-1].number):
                doubtful.append(line)
            continue
        is_ruler = width == 1 and line.number < rows[0].number and line.text in rulers
        if line.number in prose or is_ruler:
            continue
        cells = line.cells(delimiter)
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if len(cells) != width or not all(map(_may_be_a_value, cells[1:])):
            continue
        if not _starts_with_an_error(cells, delimiter):
            # A row that was commented out, or one that starts with #Error or a label such as #1.
            if line.number > rows[0].number and " " not in cells[0]:
                doubtful.append(line)
            continue
        is_outside = not rows[0].number < line.number < rows[-1].number
        in_a_block = line.number - 1 in prose or comments.get(line.number + 1, "").strip("#")
        # Around a single column, such lines also head and rule comments: #TIME, #END.
        is_usual = line.text == "#" or (is_outside and (in_a_block or line.text.strip("#")))
        if not (width == 1 and is_usual) and parse_number(cells[0][1:]) is None:
            raise line.error(
                f"cell 1 is {shorten(cells[0])}, which may be a spreadsheet's error, "
                "or the start of a comment",
                "write a number there, or nan; or start the line with # and a space",
            )
        doubtful.append(line)
    if not doubtful:
        return ()
    line, more = doubtful[0], len(doubtful) - 1
    return (
        f"{line.path}:{line.number}: {shorten(line.text)} is skipped"
        f"{f', with {more} more like it' if more else ''}, but may be a row; "
        "write nan for missing values, or else remove it or start it with # and a space",
    )


def _is_marked_row(line: Line, delimiter: str, width: int) -> bool:
    """Whether a comment's mark stands right before a row's numbers, as in the percentage %5."""
    first, *rest = line.cells(delimiter)
    while len(rest) >= width and not rest[-1]:
        rest.pop()
    is_number = " " not in first and parse_number(first.lstrip("%/")) is not None
    return is_number and len(rest) == width - 1 and all(map(_may_be_a_value, rest))


def _may_be_a_value(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell)) or parse_number(cell) is not None


def _starts_with_an_error(cells: list[str], delimiter: str) -> bool:
    first = cells[0]
    # Between spaces, `#NPTS 1` is how many programs write a comment.
    is_keyword = delimiter == " " and len(cells) > 1 and first.strip("#")
    return first == first.upper() and bool(_MAYBE_AN_ERROR.fullmatch(first)) and not is_keyword


def _is_empty_row(line: Line, delimiter: str, width: int, has_rows_below: bool) -> bool:
    if width == 1:
        return has_rows_below
    return delimiter != " " and line.text.count(delimiter) >= width - 1
