"""Store once after a branch, rather than in each of its arms, so that lanes need no masked store.

An arm that stores nothing puts back the element's old value, if the iteration has just read it.
"""

from dataclasses import replace

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Assign, Body, Declare, For, If, Let, Load, Statement, Store
from kernelctl.ir.walk import contains, defines, transform, walk
from kernelctl.passes.analysis.aliasing import accesses_in
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context


def merge_stores(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    merger = _Merger(body, context)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or not contains(loop.body, If):
            return None
        merged = merger.body(loop.body, loop, {})
        return (replace(loop, body=merged),) if merged != loop.body else None

    return transform(body, change)


class _Merger:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.values = Values(body, context.info)
        self.aliases = context.aliases(body)
        self.places: dict[Statement, tuple] = {}  # of the stores made here

    def place(self, access: Load | Store) -> tuple:
        known = self.places.get(access)
        return known or (access.array, *map(self.values.form, access.indices))

    def body(self, body: Body, loop: For, current: dict[tuple, Load]) -> Body:
        """`current` holds loads that still give their element's value."""
        current, result = dict(current), list[Statement]()
        for statement in body:
            if isinstance(statement, If) and not statement.rare:
                result += self.branch(statement, loop, current)
            else:
                result.append(statement)
            if isinstance(statement, Load):
                current[self.place(statement)] = statement
            for write in accesses_in((statement,)):
                for place, load in list(current.items()) if not isinstance(write, Load) else ():
                    if self.aliases.may_share(load.array, write.array):
                        del current[place]
        return tuple(result)

    def branch(self, branch: If, loop: For, current: dict[tuple, Load]) -> list[Statement]:
        arms = [list(self.body(arm, loop, current)) for arm in (branch.then, branch.otherwise)]
        inside = {variable.name for x in walk((branch,)) for variable in defines(x)}
        before: list[Statement] = []
        after: list[Statement] = []
        while not contains((branch,), nodes.Leave, nodes.Return):
            lasts = [_last_store(arm) for arm in arms]
            stores = [store for store in lasts if store]
            if not stores or self.place(stores[0]) != self.place(stores[-1]):
                break
            place, span = self.place(stores[0]), stores[0].span
            array, *forms = place
            fixed = {getattr(x, "name", "") for x in (array.base, array.offset, *array.strides)}
            if fixed & inside or any(form.mentions(inside) for form in forms):
                break
            old = None
            if len(stores) == 1:
                moves = bool(forms) and forms[-1].coefficient(loop.variable.name) != 0
                idle = accesses_in(tuple(arms[lasts.index(None)]))
                if not moves or place not in current or any(type(x) is not Load for x in idle):
                    break
                old = current[place].variable
            value = self.names.variable(array.element, array.base.name, mutable=True)
            for arm, store in zip(arms, lasts, strict=True):
                if store:
                    arm[arm.index(store)] = Assign(value, store.value, store.span)
            before.append(Declare(value, old, span))
            after.insert(0, Store(array, tuple(map(self.values.expression, forms)), value, span))
            self.places[after[0]] = place
        if (tuple(arms[0]), tuple(arms[1])) != (branch.then, branch.otherwise):
            branch = replace(branch, then=tuple(arms[0]), otherwise=tuple(arms[1]))
        return [*before, branch, *after]


def _last_store(arm: list[Statement]) -> Store | None:
    """The store that ends an arm, but for arithmetic."""
    last = next((x for x in reversed(arm) if not isinstance(x, Let | Assign | nodes.Reduce)), None)
    return last if isinstance(last, Store) else None
