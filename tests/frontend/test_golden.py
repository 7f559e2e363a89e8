"""The IR that the front end gives for each kernel in golden/.

After a deliberate change, run `pytest tests/frontend --update-golden` and read the difference.
"""

import re
from pathlib import Path

import pytest

import kernelctl
from kernelctl.ir.printer import format_definition
from kernelctl.ir.verifier import verify
from tests.support.language_files import lowered

SOURCES = sorted((Path(__file__).parent / "golden").glob("*.toml"))


def renumbered(text):
    """Names are numbered as they appear, so that a gap in the numbering is no difference."""
    numbers = {}
    return re.sub(
        r"\b([^\W\d]\w*)\.(\d+)",
        lambda found: f"{found[1]}.{numbers.setdefault(found[2], len(numbers) + 1)}",
        text,
    )


def listing(definition):
    records = (*definition.sites, *definition.remarks)
    lines = ", ".join(str(record.span.line) for record in records)
    return f"{renumbered(format_definition(definition))}# their lines: {lines}\n"


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_lowering(source, pytestconfig):
    definition, golden = lowered(kernelctl.load(source)), source.with_suffix(".ir")
    verify(definition)
    if pytestconfig.getoption("update_golden", False):
        golden.write_text(listing(definition))
    assert listing(definition) == golden.read_text()
