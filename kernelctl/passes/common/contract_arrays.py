"""Array contraction: drop a temporary if each element is read only by the iteration that wrote it.

    t = allocate(n)
    for i in prange(n):            =>    for i in prange(n):
        t[i] = x[i] * 2                      y[i] = x[i] * 2 + 1
        y[i] = t[i] + 1

Stores are forwarded to loads within fused loops, and arrays that nothing then reads are removed.
Temporaries that remain share memory where their lifetimes allow.
"""

from collections import Counter
from dataclasses import replace

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.ir.effects import arrays_written
from kernelctl.ir.loops import has_array_statements
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Body,
    Constant,
    Expression,
    For,
    If,
    Let,
    Load,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import free_variables, reads, transform, walk, with_bodies
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import RECYCLING_CANDIDATES

Elements = dict[tuple[Array, tuple[Expression, ...]], Expression]


def contract_arrays(body: Body, context: Context) -> Body:
    if not has_array_statements(body) or context.info.specialisation.serial:
        return body
    aliases = context.aliases(body)
    return _recycled(_without_unread_arrays(_forwarded(body, None, aliases)))


def _forwarded(body: Body, known: Elements | None, aliases: Aliases) -> Body:
    """Replace each load of an element that is `known`, which is None outside array statements."""
    result: list[Statement] = []
    for statement in body:
        if known:
            written = [array for x in walk((statement,)) for array in arrays_written(x)]
            groups = set(map(aliases.group, written))
            known = {
                key: x
                for key, x in known.items()
                if aliases.group(key[0]) not in groups or _stores_beside(statement, *key)
            }
        if isinstance(statement, Load) and known:
            if value := known.get((statement.array, statement.indices)):
                statement = Let(statement.variable, value, statement.span)
        elif isinstance(statement, Store) and known is not None:
            known = {**known, (statement.array, statement.indices): statement.value}
        within = known or {} if isinstance(statement, For) and statement.schedule.fusible else known
        result.append(with_bodies(statement, lambda x, known=within: _forwarded(x, known, aliases)))  # type: ignore[misc]
    return body if tuple(result) == body else tuple(result)


def _stores_beside(statement: Statement, array: Array, indices: tuple[Expression, ...]) -> bool:
    """Whether it stores at another constant index, as to the other part of a complex number."""
    if not isinstance(statement, Store) or statement.array != array:
        return False
    pairs = zip(statement.indices, indices, strict=True)
    return any(type(x) is type(y) is Constant and x != y for x, y in pairs)


def _stores_number(statement: Statement) -> bool:
    return isinstance(statement, Store) and statement.array.element != POINTER


def _uses(body: Body, stores: bool) -> Counter[str]:
    """How often each pointer is used, with or without the plain stores through it."""
    statements = (x for x in walk(body) if stores or not _stores_number(x))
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


def _recycled(body: Body) -> Body:
    """Let a new array take over the memory of a dead temporary of the same shape.

    The two may meet in one nest, if each element of the old one is read for the last time before
    that element of the new one is written. A softmax then divides its exponentials in place.
    """
    body = _with_each(body)
    earlier: list[Allocate] = []
    for new in [statement for statement in body if isinstance(statement, Allocate)]:
        if new.cells is not None or all(isinstance(extent, Constant) for extent in new.shape):
            continue  # it is an object, or may yet be kept in registers
        alike = [old for old in earlier if (old.element, old.shape) == (new.element, new.shape)]
        for old in alike[: -1 - RECYCLING_CANDIDATES : -1]:
            rest = tuple(x for x in body if x is not old and x is not new)
            if _is_plain(rest, old.variable) and _hands_over(rest, old.variable, new.variable):
                body = _merged(body, old, new)
                earlier.remove(old)
                break
        earlier.append(new)
    return body


def _with_each(body: Body) -> Body:
    changed = tuple(with_bodies(statement, _recycled) for statement in body)
    return body if changed == body else changed


def _is_plain(body: Body, base: Variable) -> bool:
    """Whether the array is only loaded from and stored to, so that no other name leads to it."""
    others = (x for x in walk(body) if not isinstance(x, Access) or x.array.element == POINTER)
    return all(base not in reads(x) for x in others)


def _hands_over(body: Body, old: Variable, new: Variable) -> bool:
    """Whether no element of `old` is used after that element of `new` is."""
    uses = [set(free_variables((statement,))) for statement in body]
    first = next((k for k, used in enumerate(uses) if new in used), None)
    if first is None:
        return True
    if any(old in used for used in uses[first + 1 :]):
        return False
    both = body[first]
    if old not in uses[first]:
        return True
    if isinstance(both, If):
        return _hands_over(both.then, old, new) and _hands_over(both.otherwise, old, new)
    if not (isinstance(both, For) and both.schedule.generated and _is_plain(both.body, new)):
        return False
    accesses = [x for x in accesses_in(both.body) if x.array.base in (old, new)]
    layouts = {(x.array.shape, x.array.layout) for x in accesses}
    axes = zip(*(x.indices for x in accesses), strict=False)
    in_step = len(layouts) == 1 and any(set(indices) == {both.variable} for indices in axes)
    return in_step and _hands_over(both.body, old, new)


def _merged(body: Body, old: Allocate, new: Allocate) -> Body:
    def change(statement: Statement) -> Body | None:
        if statement is old or statement is new:
            return (new,) if statement is old else ()
        if isinstance(statement, Access) and statement.array.base == old.variable:
            return (replace(statement, array=statement.array._replace(base=new.variable)),)
        return None

    return transform(body, change)
