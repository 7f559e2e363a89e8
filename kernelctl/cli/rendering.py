"""Results as Rich tables, Markdown, JSON and TOML. Text from users stays text in all four."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.console import Console


class Table(NamedTuple):
    """Cells are shown with `str`, and None as nothing. Without `columns` there is no header."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    numeric: Sequence[str] = ()  # columns that align right and never wrap
    styles: Mapping[str, str] = {}  # the Rich style of cells with exactly this text


class Listing(NamedTuple):
    """Code: highlighted on a terminal with this Pygments lexer, plain and unwrapped in a pipe."""

    text: str
    lexer: str = "text"


Block = Table | Listing | str

# Control codes, the marks that reorder text, and the stand-ins for undecodable bytes.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_GAP, _NARROWEST = 2, 8  # between columns, and of one whose words must be split
_MOST_RICH_ROWS = 500
_MARKDOWN_MARKS = r"[\\`*\[\]<>|~&#$@!]|(?<![^\W_])_|_(?![^\W_])"


def plain(text: Any, keep: str = "") -> str:
    """`text` with control codes, but for those in `keep`, spelt out as escapes."""
    text = str(text)
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def format_duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, 1000, ("ns", "µs", "ms", "s"))


def format_bytes(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    position = 0
    while abs(value) >= step - 0.5 and position < len(units) - 1:
        value, position = value / step, position + 1
    digits = f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return f"{digits} {units[position]}"


def _cell(value: Any) -> str:
    return "" if value is None else plain(value, keep="\n")


def print_blocks(console: "Console", blocks: Sequence[Block]) -> None:
    for position, block in enumerate(blocks):
        if position and not (isinstance(block, str) and isinstance(blocks[position - 1], str)):
            console.line()
        if isinstance(block, Table):
            _print_table(console, block)
        elif isinstance(block, Listing):
            _print_listing(console, block)
        else:
            console.print(_cell(block), soft_wrap=True)


def _print_table(console: "Console", table: Table) -> None:
    """Rich pads the last column, which would leave spaces at the end of most lines of a log."""
    cells = [[_cell(value) for value in row] for row in table.rows]
    # Rich takes about a millisecond a row, and so long a table is for grep or a pager anyway.
    is_long = len(cells) > _MOST_RICH_ROWS
    widths = _column_widths(table, cells, None if is_long else console.width, console.is_terminal)
    if is_long:  # keeps the header's rule from being as long as the longest row
        widths[-1] = min(widths[-1], console.width // 2)
    shown = _rich_table(table, [] if is_long else cells, widths)
    with console.capture() as captured:
        if table.title:
            console.print(plain(table.title), style="bold", soft_wrap=True)
        console.print(shown, crop=False)
    lines = captured.get().splitlines()
    lines += (_unwrapped_row(table, row, widths) for row in cells if is_long)
    console.file.write("".join(f"{line.rstrip(' ')}\n" for line in lines))
    console.file.flush()


def _unwrapped_row(table: Table, row: list[str], widths: list[int]) -> str:
    places = zip(row, widths, table.columns or [""] * len(row), strict=False)
    padded = (x.rjust(n) if name in table.numeric else x.ljust(n) for x, n, name in places)
    return (" " * _GAP).join(padded)


def _column_widths(
    table: Table, cells: list[list[str]], room: int | None, strict: bool
) -> list[int]:
    """Sentences wrap before a name is split, and only a `strict` limit on the room splits one."""
    from rich.cells import cell_len

    widths, longest_words, figures = [], [], []
    rows = [[*map(plain, table.columns)], *cells] if table.columns else cells
    for column in zip_longest(*rows, fillvalue=""):
        texts = set(column)
        numeric = bool(table.columns) and column[0] in table.numeric
        width = max(cell_len(line) for text in texts for line in text.split("\n"))
        word = max((cell_len(word) for text in texts for word in text.split()), default=0)
        widths.append(max(width, 1))
        longest_words.append(width if numeric else min(word, room or word))
        figures.append(width if numeric else min(width, _NARROWEST))
    if room is None:
        return widths
    for floors in (longest_words, figures) if strict else (longest_words,):
        for _ in range(sum(widths) + _GAP * (len(widths) - 1) - room):
            spare = [index for index, floor in enumerate(floors) if widths[index] > max(floor, 1)]
            if not spare:
                break
            widths[max(spare, key=widths.__getitem__)] -= 1
    return widths


def _rich_table(table: Table, cells: list[list[str]], widths: list[int]) -> Any:
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    shown = RichTable(
        box=box.SIMPLE_HEAD if table.columns else None,
        show_header=bool(table.columns),
        show_edge=False,
        pad_edge=False,
        collapse_padding=bool(table.columns),
        width=sum(widths) + _GAP * (len(widths) - 1),
    )
    for name, width in zip(table.columns or [""] * len(widths), widths, strict=True):
        justify: Any = "right" if name in table.numeric else "left"
        shown.add_column(Text(plain(name)), justify=justify, width=width, overflow="fold")
    for row in cells:
        shown.add_row(*(Text(cell, style=table.styles.get(cell, "")) for cell in row))
    return shown


def _print_listing(console: "Console", listing: Listing) -> None:
    text = plain(listing.text, keep="\n\t").rstrip("\n")
    if console.is_terminal and not console.no_color:
        from rich.syntax import Syntax

        highlighted = Syntax("", listing.lexer, theme="ansi_dark").highlight(text)
        highlighted.rstrip()
        console.print(highlighted, soft_wrap=True)
    else:
        console.file.write(text + "\n")
        console.file.flush()


def to_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks)) + "\n"


def _markdown_text(value: Any) -> str:
    return re.sub(_MARKDOWN_MARKS, r"\\\g<0>", _cell(value)).replace("\n", "<br>")


def _markdown_block(block: Block) -> str:
    if isinstance(block, Listing):
        text = plain(block.text, keep="\n\t").rstrip("\n")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}{block.lexer}\n{text}\n{fence}"
    if not isinstance(block, Table):
        return _markdown_text(block)
    columns = block.columns or [""] * max(map(len, block.rows), default=1)
    lines = [
        list(map(_markdown_text, columns)),
        ["---:" if name in block.numeric else "---" for name in columns],
        *(list(map(_markdown_text, row)) for row in block.rows),
    ]
    heading = f"### {_markdown_text(block.title)}\n\n" if block.title else ""
    return heading + "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def to_json(record: Mapping[str, Any]) -> str:
    import json

    return json.dumps(_simplified(record, False), indent=2, allow_nan=False) + "\n"


def to_toml(record: Mapping[str, Any]) -> str:
    import tomli_w

    return tomli_w.dumps(_simplified(record, True))


def _simplified(value: Any, toml: bool) -> Any:
    """`value` in the types that a strict reader accepts. TOML has no null and no u64."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        pairs = ((key, item) for key, item in value.items() if not (toml and item is None))
        return {str(key): _simplified(item, toml) for key, item in pairs}
    if isinstance(value, list | tuple):
        return [_simplified("" if toml and item is None else item, toml) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, complex) or (
        isinstance(value, float) and not (toml or math.isfinite(value))
    ):
        return str(value)
    if isinstance(value, int) and toml and not -(1 << 63) <= value < 1 << 63:
        return str(value)
    return value
