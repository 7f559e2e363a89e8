"""Scalar promotion: keep an element in a variable during a serial loop that keeps storing to it.

    for k in range(n):                   if n > 0:
        c[i, j] += a[k] * b[k]     =>        s = c[i, j]
                                             for k in range(n): s += a[k] * b[k]
                                             c[i, j] = s

Later passes then see a reduction like any other.
"""

from dataclasses import replace
from itertools import takewhile

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.ir.build import apply
from kernelctl.ir.effects import (
    ALLOCATE,
    ATOMIC,
    COMPUTE,
    DIVERGE,
    FAULT,
    GUARD,
    LEAVE,
    POLL,
    PRINT,
    does_only,
    own_effects,
)
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Declare,
    For,
    If,
    Let,
    Load,
    Statement,
    Store,
)
from kernelctl.ir.walk import contains, escaping_labels, transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import PROMOTED_ELEMENTS

_TOLERATED = COMPUTE | ATOMIC | ALLOCATE | FAULT | GUARD | LEAVE | DIVERGE | PRINT | POLL


def promote_elements(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.parallel or loop.schedule.cold:
            return None
        is_known = does_only(loop.body, _TOLERATED)
        if not is_known or contains(loop.body, For) or escaping_labels(loop.body):
            return None
        dependence, accesses = Dependence(loop, values), accesses_in(loop.body)
        # Past a check, an index may depend on its outcome to be in range.
        unguarded = takewhile(lambda x: not own_effects(x) & GUARD, loop.body)
        stores = [
            store
            for store in without_repeats(x for x in unguarded if isinstance(x, Store))
            if dependence.is_fixed(store.array) and dependence.is_invariant(*store.indices)
        ]
        chosen = [
            store
            for store in stores[:PROMOTED_ELEMENTS]
            if all(
                _is_same(store, other) or dependence.disjoint(store, other)
                for other in accesses
                if aliases.may_share(store.array, other.array)
            )
        ]
        return _promoted(loop, chosen, context) if chosen else None

    return transform(body, change)


def _is_same(store: Access, other: Access) -> bool:
    plain = isinstance(other, Load | Store)
    return plain and store.array == other.array and store.indices == other.indices


def _promoted(loop: For, stores: list[Access], context: Context) -> Body:
    before: list[Statement] = []
    after: list[Statement] = []
    cells = {}
    for store in stores:
        array, indices, span = store.array, store.indices, store.span
        first = context.names.variable(array.element)
        cells[array, indices] = cell = context.names.variable(array.element, array.base.name, True)
        before += [Load(first, array, indices, span), Declare(cell, first, span)]
        after.append(Store(array, indices, cell, span))

    def change(access: Statement) -> Body | None:
        if not isinstance(access, Load | Store) or (access.array, access.indices) not in cells:
            return None
        cell = cells[access.array, access.indices]
        if isinstance(access, Load):
            return (Let(access.variable, cell, access.span),)
        return (Assign(cell, access.value, access.span),)

    inner = (*before, replace(loop, body=transform(loop.body, change)), *after)
    # An empty loop touches nothing, and its indices need not be in range.
    return (If(apply("less", loop.start, loop.stop), inner, (), loop.span),)
