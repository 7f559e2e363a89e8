"""The table of names in docs/arrays.md is that of the compiler."""

import runpy
from pathlib import Path


def test_the_table_of_names_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/list_numpy_names.py"))
    page = script["PAGE"].read_text()
    assert "`searchsorted`" in script["table"]()
    assert page == script["with_table"](page), "run python scripts/list_numpy_names.py"
