"""Remove atomics: two passes for the `Update` that stands for `a[k] += v` in a `prange`.

`reduce_fixed_updates` makes a reduction of an update whose element is loop-invariant:

    for j in prange(n):                  s = 0
        update a[i] add x[j]       =>    for j in prange(n): reduce s add x[j]
                                         update a[i] add s           # if the loop updated at all

`resolve_updates` makes a load and a store of one that no two parallel iterations share:

    for i in prange(n): update a[i] add v    =>    for i in prange(n): a[i] = a[i] + v
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.reductions import identity, is_regroupable
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.effects import ORDINARY, does_only
from kernelctl.ir.nodes import Atomic, Body, Declare, For, If, Reduce, Statement, Update
from kernelctl.ir.types import BOOL
from kernelctl.ir.walk import contains, splice, transform, with_bodies
from kernelctl.transforms.context import Context
from kernelctl.transforms.updates import distinct_updates, load_and_store


def reduce_fixed_updates(body: Body, context: Context) -> Body:
    if not contains(body, Update) or context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> list[Statement] | None:
        if not (isinstance(loop, For) and loop.parallel and does_only(loop.body, ORDINARY)):
            return None
        dependence, accesses = Dependence(loop, values), accesses_in(loop.body)
        before: list[Statement] = []
        after: list[Statement] = []
        replacements: dict[Statement, Body] = {}
        for update in accesses:
            if not (isinstance(update, Update) and is_regroupable(update)):
                continue
            rivals = [x for x in accesses if aliases.may_share(x.array, update.array)]
            fixed = dependence.is_fixed(update.array) and dependence.is_invariant(*update.indices)
            if not fixed or any(getattr(x, "operator", "") != update.operator for x in rivals):
                continue
            type, span = update.value.type, update.span
            total = context.names.variable(type, update.array.base.name, mutable=True)
            # The index is known to be in range only if the update ran.
            ran = context.names.variable(BOOL, mutable=True)
            before += [
                Declare(total, identity(update.operator, type), span),
                Declare(ran, FALSE, span),
            ]
            replacements[update] = (
                Reduce(total, update.operator, update.value, span),
                Reduce(ran, "or", TRUE, span),
            )
            after.append(If(ran, (replace(update, value=total),), (), span))
        if not replacements:
            return None
        return [*before, replace(loop, body=transform(loop.body, replacements.get)), *after]

    return transform(body, change)


def resolve_updates(body: Body, context: Context) -> Body:
    if not contains(body, Update, Atomic):
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def visit(statements: Body, safe: set[Statement] | None) -> Body:
        """`safe` holds the updates that are distinct in every parallel loop around them."""

        def change(statement: Statement) -> Body | None:
            if isinstance(statement, Update) and (safe is None or statement in safe):
                return load_and_store(statement, context.names)
            within = safe
            if isinstance(statement, For) and statement.parallel:
                distinct = distinct_updates(statement, values, aliases)
                within = distinct if safe is None else distinct & safe
            return (with_bodies(statement, lambda inner: visit(inner, within)),)

        return splice(statements, change)

    return visit(body, None)
