"""Drop the atomics of updates whose iterations have elements of their own, by proof or by a test.

    for i in prange(n):                  if m > w:  the nest as it was      # rare
        for j in range(m):         =>    else:      the nest, with a load and a store
            update a[i * w + j] add v

This is for the subscripts that are not affine. resolve_updates.py settles those that are.
"""

from __future__ import annotations

from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.values import Values
from kernelctl.ir.build import apply
from kernelctl.ir.effects import ORDINARY, does_only
from kernelctl.ir.nodes import Body, Declare, Expression, For, If, Load, Statement, Update
from kernelctl.ir.walk import contains, reads, transform, transform_outermost, variables_in, walk
from kernelctl.lazy import lazy_property
from kernelctl.transforms.context import Context
from kernelctl.transforms.prove import with_plain_indices
from kernelctl.transforms.updates import distinct_updates, load_and_store
from kernelctl.transforms.versioning import as_cold

if TYPE_CHECKING:
    from kernelctl.analysis.symbolic.conflicts import Verdict
    from kernelctl.analysis.symbolic.provenance import Provenance


def unshare_updates(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or not contains(body, Update):
        return body
    return transform_outermost(body, _Unsharer(body, context).nest)


class _Unsharer:
    def __init__(self, body: Body, context: Context) -> None:
        self.context = context
        self.plain = with_plain_indices(body, context.values(body))
        self.values, self.aliases = context.values(self.plain), context.aliases(body)
        self.loops = {x.variable: x for x in walk(self.plain) if isinstance(x, For)}

    @lazy_property
    def provenance(self) -> Provenance:
        # Few kernels come this far, and a first call waits for the import.
        from kernelctl.analysis.symbolic.provenance import Provenance

        return Provenance(self.plain, self.values, self.aliases)

    def nest(self, nest: Statement) -> Body | None:
        if not (isinstance(nest, For) and nest.parallel):
            return None
        groups: dict[str, list[Update]] = {}
        for update in accesses_in(nest.body):
            if isinstance(update, Update):
                groups.setdefault(self.aliases.group(update.array), []).append(update)
        if not groups or nest.schedule.cold or not does_only(nest.body, ORDINARY):
            return (nest,)
        outer, names = self.loops[nest.variable], self.context.names
        parallel = (x for x in walk((outer,)) if isinstance(x, For) and x.parallel)
        distinct = {loop: distinct_updates(loop, self.values, self.aliases) for loop in parallel}
        unshared: dict[Statement, Body] = {}
        doubts: list[Expression] = []
        for updates in groups.values():
            verdicts = self.verdicts(updates, outer, distinct)
            if verdicts and not any(x.obstacle or x.trusted for x in verdicts):
                doubts += (x.doubt for x in verdicts if x.doubt)
                unshared.update((x, load_and_store(x, names)) for x in updates)
        fast = transform((nest,), unshared.get)
        if not doubts:
            return fast
        from kernelctl.transforms.pretests import read_early

        reading, doubt = read_early(reduce(partial(apply, "or"), doubts), outer, self.values, names)
        return (*reading, If(doubt, as_cold((nest,), self.context), fast, nest.span, rare=True))

    def verdicts(
        self, updates: list[Update], outer: For, distinct: dict[For, set[Statement]]
    ) -> list[Verdict]:
        """One for each parallel loop that the quick tests leave open, or none if it is hopeless."""
        shared: dict[For, list[Update]] = {}
        for loop, settled in distinct.items():
            inside = set(walk(loop.body))
            own = [x for x in updates if x in inside]
            if not settled.issuperset(own):
                shared[loop] = own
        if not shared or not all(_may_be_own(*each, self.values) for each in shared.items()):
            return []
        from kernelctl.analysis.symbolic.conflicts import judge

        info = self.context.info
        return [
            judge(loop, [*combinations_with_replacement(own, 2)], outer, self.provenance, info)
            for loop, own in shared.items()
        ]


def _may_be_own(loop: For, updates: list[Update], values: Values) -> bool:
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
