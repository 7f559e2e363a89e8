"""Rewrite `Update`, the atomic read-modify-write, for where it need not be atomic.

update a[k] add v    =>    old = a[k]; a[k] = old + v
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import Names, integer, updated
from kernelctl.ir.effects import FETCH, ORDINARY, does_only
from kernelctl.ir.nodes import Body, For, Load, Statement, Store, Update
from kernelctl.ir.walk import transform


def load_and_store(update: Update, names: Names) -> Body:
    array = update.array
    old = update.variable if isinstance(update, nodes.Atomic) else names.variable(array.element)
    return (
        Load(old, array, update.indices, update.span),
        Store(array, update.indices, updated(update, old), update.span),
    )


def distinct_updates(loop: For, values: Values, aliases: Aliases) -> set[Statement]:
    """The loop's updates whose elements no other iteration updates."""
    dependence = Dependence(loop, values)
    updates = [x for x in accesses_in(loop.body) if isinstance(x, Update)]
    rivals, sees_all = without_repeats(updates), does_only(loop.body, ORDINARY | FETCH)
    return {
        update
        for update in updates
        if dependence.is_private(update.array)
        or (
            sees_all
            and all(
                dependence.independent(update, other)
                for other in rivals
                if aliases.may_share(update.array, other.array)
            )
        )
    }


def in_own_row(body: Body, copy: int) -> Body:
    """`body` with its spread updates moved to the row of that lane or unrolled copy."""

    def change(update: Statement) -> Body | None:
        if not (isinstance(update, Update) and update.spread):
            return None
        rows = update.array.shape[0]
        assert isinstance(rows, nodes.Constant)
        return (replace(update, indices=(integer(copy % rows.value), *update.indices[1:])),)

    return transform(body, change)
