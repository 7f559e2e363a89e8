"""Drop the atomics of updates whose iterations have elements of their own, by proof or by a test.

    for i in prange(n):                  if m > w:  the nest as it was      # rare
        for j in range(m):         =>    else:      the nest, with a load and a store
            update a[i * w + j] add v

This is for the subscripts that are not affine. resolve_updates.py settles those that are.
"""

from functools import partial, reduce
from itertools import combinations_with_replacement

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.values import Values
from kernelctl.ir.build import apply
from kernelctl.ir.effects import ORDINARY, does_only
from kernelctl.ir.nodes import Body, Declare, Expression, For, If, Load, Statement, Update
from kernelctl.ir.walk import contains, reads, transform, transform_outermost, variables_in, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.prove import with_plain_indices
from kernelctl.transforms.updates import distinct_updates, load_and_store
from kernelctl.transforms.versioning import as_cold


def unshare_updates(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or not contains(body, Update):
        return body
    plain = with_plain_indices(body, context.values(body))
    values, aliases = context.values(plain), context.aliases(body)
    loops = {x.variable: x for x in walk(plain) if isinstance(x, For)}

    def change(nest: Statement) -> Body | None:
        if not (isinstance(nest, For) and nest.parallel):
            return None
        if nest.schedule.cold or not does_only(nest.body, ORDINARY):
            return (nest,)
        groups: dict[str, list[Update]] = {}
        for update in accesses_in(nest.body):
            if isinstance(update, Update):
                groups.setdefault(aliases.group(update.array), []).append(update)
        outer = loops[nest.variable]
        parallel = (
            [x for x in walk((outer,)) if isinstance(x, For) and x.parallel] if groups else []
        )
        distinct = {loop: distinct_updates(loop, values, aliases) for loop in parallel}
        unshared: dict[Statement, Body] = {}
        doubts: list[Expression] = []
        for updates in groups.values():
            shared = {
                x: own for x in parallel if (own := {*updates} & {*walk(x.body)}) - distinct[x]
            }
            if not shared or not all(_may_be_own(x, shared[x], values) for x in shared):
                continue
            from kernelctl.analysis.symbolic.conflicts import judge
            from kernelctl.analysis.symbolic.provenance import Provenance

            provenance = Provenance(plain, values, aliases)
            pairs = (
                combinations_with_replacement([x for x in updates if x in own], 2)
                for own in shared.values()
            )
            verdicts = [
                judge(loop, list(own), outer, provenance, context.info)
                for loop, own in zip(shared, pairs, strict=True)
            ]
            if not any(x.obstacle or x.trusted for x in verdicts):
                doubts += (x.doubt for x in verdicts if x.doubt)
                unshared.update((x, load_and_store(x, context.names)) for x in updates)
        fast = transform((nest,), unshared.get)
        if not doubts:
            return fast
        from kernelctl.transforms.pretests import read_early

        doubt = reduce(partial(apply, "or"), doubts)
        reading, doubt = read_early(doubt, outer, values, context.names)
        return (*reading, If(doubt, as_cold((nest,), context), fast, nest.span, rare=True))

    return transform_outermost(body, change)


def _may_be_own(loop: For, updates: set[Update], values: Values) -> bool:
    """Whether their addresses come from the counter, and from no data that the loop reads."""
    inside = set(walk(loop.body))
    for update in updates:
        pending = [*variables_in((update.array.offset, *update.indices))]
        for variable in pending:
            definition = values.definitions.get(variable.name)
            if definition in inside:
                if isinstance(definition, Load | Declare):
                    return False
                pending += [x for x in reads(definition) if x not in pending]
        if loop.variable not in pending:
            return False
    return True
