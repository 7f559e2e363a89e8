"""Write the table of NumPy's names in docs/arrays.md, from the compiler's own tables.

Run `python scripts/list_numpy_names.py` after adding a function. Each file of the library is a row.
"""

import re
from collections import defaultdict
from pathlib import Path

from kernelctl.frontend.arrays import functions
from kernelctl.frontend.lowering import builtins
from kernelctl.library.registry import METHOD, entries

PAGE = Path(__file__).resolve().parent.parent / "docs/arrays.md"
START, END = "<!-- scripts/list_numpy_names.py writes this table -->", "<!-- end of the table -->"


def groups() -> dict[str, set[str]]:
    """The full names in each row."""
    found = defaultdict(set)
    for name, entry in entries().items():
        package, _, file = entry.function.__module__.rpartition(".")
        is_own_row = package.endswith(".numpy")
        found[file.replace("_", " ").capitalize() if is_own_row else "Basics"].add(name)
    found["Basics"] |= {*builtins.FUNCTIONS, *functions.FUNCTIONS}
    found["Basics"] |= {METHOD + name for name in functions.METHODS}
    return found


def table() -> str:
    rows = ["| Group | In `np` | Of an array |", "|---|---|---|"]
    for title, names in sorted(groups().items()):
        members = {x.removeprefix(METHOD) for x in names if x.startswith(METHOD)}
        others = (x for x in names if x.startswith("numpy.") and not x.startswith(METHOD))
        cells = (x.removeprefix("numpy.").removesuffix(".__getitem__") for x in others), members
        listed = (", ".join(f"`{name}`" for name in sorted(cell)) for cell in cells)
        rows.append(f"| {title} | {' | '.join(listed)} |")
    return "\n".join(rows)


def with_table(page: str) -> str:
    head, _, tail = re.split(f"{re.escape(START)}|{re.escape(END)}", page)
    return f"{head}{START}\n\n{table()}\n\n{END}{tail}"


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text()))
