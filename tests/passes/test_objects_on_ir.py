"""Records, cells and the counts of their holders, on a few lines of IR."""

import pytest

from kernelctl.analysis.aliasing import Aliases, Pointers
from kernelctl.analysis.ownership import holders_in
from kernelctl.ir.build import stem
from kernelctl.ir.nodes import Allocate, Load
from kernelctl.ir.parser import parse_definition
from kernelctl.ir.printer import format_definition
from kernelctl.ir.walk import contains, walk
from kernelctl.passes.common.replace_records import replace_records
from kernelctl.transforms.simplify import simplify
from tests.support.ir import defining, parsed, run_pass

# A column of arrays, `rows`, of which the first is `x`.
COLUMN = """
kernel f(x: f64[n], y: f64[n], k: i64) -> f64:
    column = allocate(u8[4, 16]) {cells=1}
    rows = field(column, [0, 1])
    view(rows, pointer[4], strides=[2])[0] = x
"""
ROWS = "view(rows, pointer[4], strides=[2])"


def kernel(*lines):
    return COLUMN + "".join(f"    {line}\n" for line in lines)


def test_the_text_of_objects_is_read_back():
    text = format_definition(parsed(kernel("p: pointer = null()", "return 0.0")))
    assert "{cells=1}" in text
    assert format_definition(parse_definition(text)) == text


LOAD, USE, OVERWRITE = f"row = {ROWS}[k]", "v = view(row, f64[n])[0]", f"{ROWS}[1] = y"


@pytest.mark.parametrize(
    ("lines", "holders"),
    [
        ([LOAD, USE, OVERWRITE], set()),
        ([LOAD, OVERWRITE, USE], {"row"}),
        ([LOAD, "for i in range(0, n):", f"    {USE}", f"    {OVERWRITE}"], {"row"}),
        (["for i in range(0, n):", f"    {LOAD}", f"    {USE}", f"    {OVERWRITE}"], set()),
        ([LOAD, "if k > 0:", f"    {OVERWRITE}", "    return 1.0", USE], set()),
        ([LOAD, "block out:", f"    {OVERWRITE}", "    leave out", USE], {"row"}),
        (["var p = x", "row = p", "p = y", USE], {"row"}),
        (["var p = x", "row = p", USE, "p = y"], set()),
        # The lender holds, and what is loaded from it may then borrow.
        (
            [
                f"inner = {ROWS}[k]",
                "cells = field(inner, [0, 2])",
                "row = view(cells, pointer[1])[0]",
                OVERWRITE,
                USE,
            ],
            {"inner"},
        ),
    ],
)
def test_a_pointer_holds_only_if_its_source_may_be_overwritten_while_it_is_live(lines, holders):
    assert set(map(stem, holders_in(parsed(kernel(*lines, "return 0.0")).body))) == holders


def test_a_loaded_array_may_be_any_that_was_stored_and_no_other():
    definition = parsed(kernel(LOAD, USE, "return v"))
    x, y, _ = (argument.value for argument in definition.info.arguments)
    row = defining(definition, "v").array
    aliases = Aliases(definition.body, definition.info)
    pointers = Pointers(definition.body, definition.info)
    assert aliases.may_share(row, x)
    assert not pointers.differ(row.base, x.base)
    assert not aliases.may_share(row, y)
    assert pointers.differ(row.base, y.base)


RECORD = """
kernel f(x: f64[n], k: i64) -> i64:
    header = allocate(u8[1, 8]) {cells=0}
    size = field(header, [0, 1])
    view(size, i64[1])[0] = k
    %s
    found = view(size, i64[1])[0]
    return found
"""


@pytest.mark.parametrize(
    ("between", "loads"),
    [
        ("x[0] = 1.0", 0),
        ("other = field(header, [0, 2])\n    view(other, i64[1])[0] = 1", 0),
        ("if k > 0:\n        view(size, i64[1])[0] = 1", 1),
    ],
)
def test_only_a_store_to_the_same_field_forces_it_to_be_loaded_again(between, loads):
    body = run_pass(simplify, RECORD % between).body
    assert sum(type(statement) is Load for statement in walk(body)) == loads


@pytest.mark.parametrize(
    ("between", "escapes"),
    [
        ("for i in range(0, n):\n        view(size, i64[1])[0] = i", False),
        ("for i in prange(0, n):\n        view(size, i64[1])[0] = i", True),
        ("var other = header", True),
    ],
)
def test_a_record_becomes_variables_unless_it_escapes(between, escapes):
    assert contains(run_pass(replace_records, RECORD % between).body, Allocate) == escapes
