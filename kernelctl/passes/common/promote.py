"""Scalar promotion: keep an element in a variable during a serial loop that keeps storing to it.

    for k in range(n):                   if n > 0:
        c[i, j] += a[k] * b[k]     =>        s = c[i, j]
                                             for k in range(n): s += a[k] * b[k]
                                             c[i, j] = s

Later passes then see a reduction like any other. If the loop stores only under a condition, a flag
records whether it did, since a store may not be invented.
"""

from dataclasses import replace
from itertools import takewhile

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.ir.build import FALSE, TRUE, apply, constant
from kernelctl.ir.effects import GUARD, ORDINARY, RETURN, does_only, may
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
from kernelctl.ir.types import BOOL, POINTER
from kernelctl.ir.walk import contains, escaping_labels, transform, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import PROMOTED_ELEMENTS
from kernelctl.transforms.speculation import held_element, is_whole


def promote_elements(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.parallel or loop.schedule.cold:
            return None
        is_known = does_only(loop.body, ORDINARY & ~RETURN)
        if not is_known or contains(loop.body, For) or escaping_labels(loop.body):
            return None
        dependence, accesses = Dependence(loop, values), accesses_in(loop.body)
        rare = {y for x in walk(loop.body) if isinstance(x, If) and x.rare for y in walk(x.then)}
        stores = [
            store
            for store in without_repeats(x for x in accesses if type(x) is Store and x not in rare)
            if dependence.is_fixed(store.array) and dependence.is_invariant(*store.indices)
        ]
        promoter = _Promoter(dependence, context)
        for store in stores[:PROMOTED_ELEMENTS]:
            rivals = [x for x in accesses if aliases.may_share(store.array, x.array)]
            if all(_is_same(store, other) or dependence.disjoint(store, other) for other in rivals):
                promoter.promote([x for x in rivals if _is_same(store, x)])
        return promoter.result()

    return transform(body, change)


def _is_same(store: Access, other: Access) -> bool:
    plain = isinstance(other, Load | Store)
    return plain and store.array == other.array and store.indices == other.indices


class _Promoter:
    def __init__(self, dependence: Dependence, context: Context) -> None:
        self.dependence, self.loop, self.names = dependence, dependence.loop, context.names
        # Past a check, an index may depend on its outcome to be in range.
        self.unguarded = set(takewhile(lambda x: not may((x,), GUARD), self.loop.body))
        self.before: list[Statement] = []
        self.after: list[Statement] = []
        self.replaced: dict[Statement, Body] = {}

    def promote(self, accesses: list[Access]) -> None:
        """They are all the loads and stores of one element."""
        loads = [x for x in accesses if isinstance(x, Load)]
        stores = [x for x in accesses if isinstance(x, Store)]
        store, array, span = stores[0], stores[0].array, stores[0].span
        exists = not self.unguarded.isdisjoint(accesses)
        is_certain = any(x in self.loop.body for x in stores)  # unless the kernel faults
        if not (exists and is_certain) and (array.element == POINTER or self.is_field(store)):
            return
        if exists or (loads and is_whole(array, self.dependence.values)):
            reading, cell = held_element(store, self.names, exists)
        elif loads:
            return
        else:
            cell = self.names.variable(array.element, array.base.name, mutable=True)
            reading = (Declare(cell, constant(array.element, 0), span),)
        self.before += reading
        is_same = len({x.value for x in stores}) == 1 and self.dependence.is_invariant(store.value)
        last: Statement = replace(store, value=store.value if is_same else cell)
        noting: Body = ()
        if not is_certain:
            flag = self.names.variable(BOOL, mutable=True)
            self.before.append(Declare(flag, FALSE, span))
            noting, last = (Assign(flag, TRUE, span),), If(flag, (last,), (), span)
        self.after.append(last)
        self.replaced.update((x, (Let(x.variable, cell, x.span),)) for x in loads)
        self.replaced.update((x, (Assign(cell, x.value, x.span), *noting)) for x in stores)

    def is_field(self, store: Store) -> bool:
        """Of an object, which a branch may be the only one to know is there."""
        made = self.dependence.values.operation(store.array.base)
        return made is not None and made.operator == "field"

    def result(self) -> Body | None:
        loop = self.loop
        if not self.replaced:
            return None
        work = replace(loop, body=transform(loop.body, self.replaced.get))
        inner = (*self.before, work, *self.after)
        # An empty loop touches nothing, and its indices need not be in range.
        return (If(apply("less", loop.start, loop.stop), inner, (), loop.span),)
