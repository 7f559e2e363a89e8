"""Keep a recurrence in registers: a load of what a recent iteration stored becomes a variable.

    for i in range(1, n):                s = y[0]
        y[i] = y[i - 1] + x[i]     =>    for i in range(1, n):
                                             s = s + x[i]; y[i] = s

Through memory, each iteration would also wait for the store to reach the load.
"""

from dataclasses import replace
from itertools import takewhile

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import apply
from kernelctl.ir.effects import COMPUTE, ORDINARY, does_only
from kernelctl.ir.nodes import Assign, Body, For, If, Let, Load, Statement, Store, While
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import contains, transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import FORWARDED_ACCESSES
from kernelctl.transforms.speculation import held_element, is_whole


def forward_stores(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.parallel or loop.step > 1:
            return None
        if loop.schedule.cold or loop.schedule.lanes > 1 or contains(loop.body, For, While):
            return None
        accesses = accesses_in(loop.body)
        if len(accesses) > FORWARDED_ACCESSES or not does_only(loop.body, ORDINARY):
            return None
        stores = [x for x in loop.body if isinstance(x, Store) and x.array.element != POINTER]
        if not any(isinstance(x, Load) and x.array == y.array for x in accesses for y in stores):
            return None
        forwarder = _Forwarder(Dependence(loop, context.values(body)), context)
        for store in stores:
            forwarder.forward(store, accesses, context.aliases(body))
        return forwarder.result()

    return transform(body, change)


class _Forwarder:
    def __init__(self, dependence: Dependence, context: Context) -> None:
        self.dependence, self.context = dependence, context
        self.loop, self.values = dependence.loop, dependence.values
        self.unguarded = set(takewhile(lambda x: does_only((x,), COMPUTE), self.loop.body))
        self.before: list[Statement] = []
        self.rotating: list[Statement] = []
        self.replaced: dict[Statement, Body] = {}

    def place(self, access: Access, counter: Affine) -> tuple[Affine, ...]:
        own = self.loop.variable.name
        return tuple(self.values.form(x).replace(own, counter) for x in access.indices)

    def forward(self, store: Store, accesses: list[Access], aliases: Aliases) -> None:
        loop, dependence, names = self.loop, self.dependence, self.context.names
        counter, start = Affine.atom(loop.variable.name), self.values.exact(loop.start)
        first, second = self.place(store, start), self.place(store, start + 1)
        if first == second or any(x.mentions(dependence.inside) for x in first):
            return
        reach = range(1, self.context.machine.loops.forwarded_distance + 1)
        earlier = {self.place(store, counter - distance): distance for distance in reach}
        rivals = [x for x in accesses if not isinstance(x, Load) and x is not store]
        rivals = [x for x in rivals if aliases.may_share(x.array, store.array)]
        loads = {
            load: earlier[place]
            for load in accesses
            if isinstance(load, Load) and load.array == store.array
            if (place := self.place(load, counter)) in earlier
            if all(dependence.disjoint(load, rival) for rival in rivals)
        }
        if not (loads and dependence.is_fixed(store.array)):
            return
        farthest = max(loads, key=loads.__getitem__)
        # The elements between two that the first iteration touches exist too.
        exists = farthest in self.unguarded and (loads[farthest] == 1 or store in self.unguarded)
        if not (exists or is_whole(store.array, self.values)):
            return
        held = []
        for distance in range(1, loads[farthest] + 1):
            indices = tuple(map(self.values.expression, self.place(store, start - distance)))
            reading, variable = held_element(replace(store, indices=indices), names, exists)
            self.before += reading
            held.append(variable)
        for load, distance in loads.items():
            self.replaced[load] = (Let(load.variable, held[distance - 1], load.span),)
        moves = zip(held, (store.value, *held), strict=False)
        self.rotating += reversed([Assign(older, newer, store.span) for older, newer in moves])

    def result(self) -> Body | None:
        loop = self.loop
        if not self.replaced:
            return None
        self.context.remark("unroll", loop.span, "keeps its recurrence in registers")
        work = replace(loop, body=(*transform(loop.body, self.replaced.get), *self.rotating))
        return (If(apply("less", loop.start, loop.stop), (*self.before, work), (), loop.span),)
