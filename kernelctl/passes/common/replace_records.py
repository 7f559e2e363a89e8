"""Scalar replacement of records: an object that does not escape becomes a variable for each field.

A local list's length and data pointer then stay in registers, and an instance of a class that is
only used where it is made needs no heap, so it also works on a GPU.

    h = allocate(u8[1, 24]) {cells=1}              var size
    size = field(h, [16, 2])                =>     size = 0
    size[0] = 0                                    n = size
    n = size[0]
"""

from collections.abc import Hashable

from kernelctl.ir.build import ONE
from kernelctl.ir.nodes import (
    Allocate,
    Assign,
    Body,
    Declare,
    For,
    Let,
    Load,
    Operation,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.objects import class_defined
from kernelctl.ir.walk import bodies, reads, transform, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.simplify import simplify


def replace_records(body: Body, context: Context) -> Body:
    """Replacing one record may leave another, which it held, with no way to escape."""
    while (replaced := _replaced(body, context)) is not body:
        body = simplify(replaced, context)
    return body


def _is_record(statement: Statement) -> bool:
    is_rows = type(statement) is Allocate and statement.cells is not None
    return is_rows and statement.shape[0] == ONE  # type: ignore[union-attr]


def _replaced(body: Body, context: Context) -> Body:
    if not any(map(_is_record, walk(body))):
        return body
    records: dict[str, For | None] = {}  # with the parallel loop that each is private to
    fields: dict[str, tuple[str, int]] = {}  # the record and the offset
    cells: dict[str, dict[Hashable, Variable]] = {}  # by offset, and part of a complex number

    def survey(statements: Body, parallel: For | None) -> None:
        for statement in statements:
            if isinstance(statement, Allocate) and _is_record(statement):
                records[statement.variable.name], cells[statement.variable.name] = parallel, {}
            used = [x.name for x in reads(statement)]
            if class_defined(statement) is not None and used and used[0] in records:
                assert isinstance(statement, Let) and isinstance(statement.value, Operation)
                fields[statement.variable.name] = used.pop(), statement.value.detail[0]
            elif isinstance(statement, Load | Store) and statement.array.base.name in fields:
                base, element = statement.array.base.name, statement.array.element
                record, offset = fields[base]
                if (place := (offset, statement.indices[1:])) not in cells[record]:
                    cells[record][place] = context.names.variable(element, base, mutable=True)
                if isinstance(statement, Load) or records.get(record) is parallel:
                    used.remove(base)
            for name in used:
                records.pop(fields[name][0] if name in fields else name, None)
            within = statement if isinstance(statement, For) and statement.parallel else parallel
            for inner in bodies(statement):
                survey(inner, within)

    survey(body, None)
    gone = {name: place for name, place in fields.items() if place[0] in records}

    def change(statement: Statement) -> list[Statement] | None:
        span = statement.span
        if isinstance(statement, Allocate) and statement.variable.name in records:
            return [Declare(x, None, span) for x in cells[statement.variable.name].values()]
        if isinstance(statement, Let) and statement.variable.name in gone:
            return []
        if not isinstance(statement, Load | Store) or statement.array.base.name not in gone:
            return None
        record, offset = gone[statement.array.base.name]
        cell = cells[record][offset, statement.indices[1:]]
        if isinstance(statement, Load):
            return [Let(statement.variable, cell, span)]
        return [Assign(cell, statement.value, span)]

    return transform(body, change) if records else body
