"""Do without the temporary arrays whose elements fused loops read where they have just set them."""

from collections import Counter
from dataclasses import replace

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Body,
    Expression,
    For,
    If,
    Let,
    Load,
    Statement,
    Store,
)
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import reads, transform, walk, with_bodies
from kernelctl.passes.common.fuse import has_array_statements
from kernelctl.passes.common.recycle import recycle_arrays
from kernelctl.transforms.context import Context

Elements = dict[tuple[Array, tuple[Expression, ...]], Expression]


def contract_temporaries(body: Body, context: Context) -> Body:
    if not has_array_statements(body) or context.info.specialisation.serial:
        return body
    aliases = context.aliases(body)
    return recycle_arrays(_without_unread_arrays(_forwarded(body, None, aliases)))


def _forwarded(body: Body, known: Elements | None, aliases: Aliases) -> Body:
    """Replace each load of an element that is `known`, which is None outside array statements."""
    result: list[Statement] = []
    for statement in body:
        if known:
            written = [x.array for x in accesses_in((statement,)) if not isinstance(x, Load)]
            groups = set(map(aliases.group, written))
            known = {key: x for key, x in known.items() if aliases.group(key[0]) not in groups}
        if isinstance(statement, Load) and known:
            if value := known.get((statement.array, statement.indices)):
                statement = Let(statement.variable, value, statement.span)
        elif isinstance(statement, Store) and known is not None:
            known = {**known, (statement.array, statement.indices): statement.value}
        within = known or {} if isinstance(statement, For) and statement.schedule.fusible else known
        result.append(with_bodies(statement, lambda x, known=within: _forwarded(x, known, aliases)))  # type: ignore[misc]
    return body if tuple(result) == body else tuple(result)


def _uses(body: Body, stores: bool) -> Counter[str]:
    """How often each pointer is used, with or without the plain stores through it."""
    statements = (x for x in walk(body) if stores or not isinstance(x, Store))
    return Counter(
        x.name for statement in statements for x in reads(statement) if x.type == POINTER
    )


def _without_stores(body: Body, names: set[str]) -> Body:
    def change(statement: Statement) -> Body | None:
        is_dead = isinstance(statement, Store) and statement.array.base.name in names
        return () if is_dead else None

    return transform(body, change)


def _without_unread_arrays(whole: Body) -> Body:
    """An array that only a statement's cold side reads is made on that side alone."""
    uses, readings = _uses(whole, stores=True), _uses(whole, stores=False)

    def visit(body: Body) -> Body:
        allocations = {x.variable.name: x for x in body if isinstance(x, Allocate)}
        gone = {name for name in allocations if not readings[name]}
        result: list[Statement] = []
        for statement in _without_stores(body, gone) if gone else body:
            if allocations and isinstance(statement, If) and statement.rare:
                own, cold = _uses((statement,), True), _uses(statement.then, False)
                names = [
                    name
                    for name in allocations
                    if name not in gone and own[name] == uses[name] and cold[name] == readings[name]
                ]
                if names:
                    gone.update(names)
                    then = (*(allocations[name] for name in names), *statement.then)
                    otherwise = _without_stores(statement.otherwise, set(names))
                    result.append(replace(statement, then=then, otherwise=otherwise))
                    continue
            result.append(with_bodies(statement, visit))
        kept = tuple(x for x in result if not (isinstance(x, Allocate) and x.variable.name in gone))
        return body if kept == body else kept

    return visit(whole)
