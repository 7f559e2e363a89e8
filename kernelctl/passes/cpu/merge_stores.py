"""Sink a store that both arms of a branch make, so that vector code needs no masked store.

    if c: y[i] = a                 =>    if c: t = a
    else: y[i] = b                       else: t = b
                                         y[i] = t

A store that only one arm makes stays there. Putting the old value back in the other arm would undo
what another iteration or thread has written meanwhile.
"""

from dataclasses import replace

from kernelctl.ir import nodes
from kernelctl.ir.effects import EXIT, ORDINARY, does_only
from kernelctl.ir.nodes import Assign, Body, Declare, For, If, Let, Statement, Store
from kernelctl.ir.walk import contains, defines, splice, transform, walk
from kernelctl.transforms.context import Context


def merge_stores(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    merger = _Merger(body, context)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or not contains(loop.body, If):
            return None
        merged = merger.body(loop.body)
        return (replace(loop, body=merged),) if merged != loop.body else None

    return transform(body, change)


class _Merger:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.values = context.values(body)
        self.places: dict[Statement, tuple] = {}  # of the stores made here

    def place(self, store: Store) -> tuple:
        return self.places.get(store) or (store.array, *map(self.values.form, store.indices))

    def body(self, body: Body) -> Body:
        return splice(body, lambda x: self.branch(x) if isinstance(x, If) and not x.rare else None)

    def branch(self, branch: If) -> list[Statement]:
        arms = [list(self.body(arm)) for arm in (branch.then, branch.otherwise)]
        inside = {variable.name for x in walk((branch,)) for variable in defines(x)}
        before: list[Statement] = []
        after: list[Statement] = []
        while does_only((branch,), ORDINARY & ~EXIT):
            first, second = map(_last_store, arms)
            if not (first and second) or self.place(first) != self.place(second):
                break
            place, span = self.place(first), first.span
            array, *forms = place
            fixed = {getattr(x, "name", "") for x in (array.base, array.offset, *array.strides)}
            if fixed & inside or any(form.mentions(inside) for form in forms):
                break
            value = self.names.variable(array.element, array.base.name, mutable=True)
            for arm, store in zip(arms, (first, second), strict=True):
                arm[arm.index(store)] = Assign(value, store.value, store.span)
            before.append(Declare(value, None, span))
            after.insert(0, Store(array, tuple(map(self.values.expression, forms)), value, span))
            self.places[after[0]] = place
        if (tuple(arms[0]), tuple(arms[1])) != (branch.then, branch.otherwise):
            branch = replace(branch, then=tuple(arms[0]), otherwise=tuple(arms[1]))
        return [*before, branch, *after]


def _last_store(arm: list[Statement]) -> Store | None:
    """The store that ends an arm, but for arithmetic."""
    last = next((x for x in reversed(arm) if not isinstance(x, Let | Assign | nodes.Reduce)), None)
    return last if isinstance(last, Store) else None
