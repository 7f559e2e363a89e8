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
    accesses = ", ".join(f"{x.name} {x.access}" for x in definition.info.arguments)
    sites = (f"# site {n}, line {x.span.line}: {x.message}" for n, x in enumerate(definition.sites))
    remarks = (f"# {x.topic}, line {x.span.line}: {x.message}" for x in definition.remarks)
    lines = [
        renumbered(format_definition(definition).rstrip()),
        f"# access: {accesses}",
        *sites,
        *remarks,
    ]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_lowering(source, pytestconfig):
    definition, golden = lowered(kernelctl.load(source)), source.with_suffix(".ir")
    verify(definition)
    if pytestconfig.getoption("update_golden", False):
        golden.write_text(listing(definition))
    assert listing(definition) == golden.read_text()
