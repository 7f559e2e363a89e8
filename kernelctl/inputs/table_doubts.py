"""Numbers that may be labels, and skipped lines that may be rows.

Where the table shows a sign of it, that is an error. Where it merely could be so, it is a note.
Each says how to settle the matter.
"""

import re

from kernelctl.inputs.numbers import parse_number, shorten
from kernelctl.inputs.table_lines import Line

_BARE_INTEGER = re.compile(r"0|[1-9]\d*")
_YEARS = range(1900, 2100)
# An error with no mark of one, such as #YOK, or a column too narrow for its number.
_MAYBE_AN_ERROR = re.compile(r"#[^\W\d]\w+|#+")
_SURELY_A_COMMENT = re.compile(r"# |#+ *[-=*]{2}|#+ +[^\W\d_]*[a-z]")
_MISSING = re.compile(r"|n/?a|#\S+", re.IGNORECASE)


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
