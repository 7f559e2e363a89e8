"""Scalar replacement of aggregates: a small local array indexed by constants becomes variables.

v = allocate(2)
v[0] = x; v[1] = y             =>    v0 = x; v1 = y
s = v[0] * v[1]                      s = v0 * v1
"""

from itertools import product
from math import prod

from kernelctl.analysis.aliasing import Access
from kernelctl.ir.build import apply, array_name, cast, row_major
from kernelctl.ir.nodes import (
    Allocate,
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    Let,
    Load,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.walk import bodies, reads, transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import REPLACED_ELEMENTS


def _numbers(expressions: tuple[Expression, ...]) -> tuple[int, ...] | None:
    known = tuple(x.value for x in expressions if isinstance(x, Constant))
    return known if len(known) == len(expressions) else None


def scalar_replace(body: Body, context: Context) -> Body:
    candidates: dict[str, tuple[Allocate, For | None]] = {}

    def survey(statements: Body, parallel: For | None) -> None:
        for statement in statements:
            if isinstance(statement, Allocate) and statement.cells is None:
                shape = _numbers(statement.shape)
                if shape is not None and 0 < prod(shape) <= REPLACED_ELEMENTS:
                    candidates[statement.variable.name] = statement, parallel
            for name in [x.name for x in reads(statement) if x.name in candidates]:
                allocation, owner = candidates.get(name, (None, None))
                if not (allocation and owner is parallel and _is_plain(statement, allocation)):
                    candidates.pop(name, None)
            within = statement if isinstance(statement, For) and statement.parallel else parallel
            for inner in bodies(statement):
                survey(inner, within)

    survey(body, None)
    cells: dict[tuple[str, tuple[int, ...] | None], Variable] = {}

    def change(statement: Statement) -> list[Statement] | None:
        span = statement.span
        if isinstance(statement, Allocate) and (name := statement.variable.name) in candidates:
            whole = row_major(statement.variable, statement.element, statement.shape)
            context.remark("memory", span, f"{array_name(whole)} is kept in registers")
            places = list(product(*map(range, _numbers(statement.shape) or ())))
            for place in places:
                cells[name, place] = context.names.variable(statement.element, name, mutable=True)
            return [Declare(cells[name, place], None, span) for place in places]
        if not isinstance(statement, Access) or statement.array.base.name not in candidates:
            return None
        cell = cells[statement.array.base.name, _numbers(statement.indices)]
        if isinstance(statement, Load):
            return [Let(statement.variable, cell, span)]
        value = statement.value
        if not isinstance(statement, Store):
            value = cast(cell.type, apply(statement.operator, cast(value.type, cell), value))
        return [Assign(cell, value, span)]

    return transform(body, change) if candidates else body


def _is_plain(statement: Statement, allocation: Allocate) -> bool:
    """Whether the statement touches one known element of the array, and no view of it."""
    if not isinstance(statement, Access):
        return False
    whole = row_major(allocation.variable, allocation.element, allocation.shape)
    indices, shape = _numbers(statement.indices), _numbers(allocation.shape) or ()
    if statement.array != whole or indices is None:
        return False
    return all(0 <= index < extent for index, extent in zip(indices, shape, strict=True))
