"""Map a serial loop outside any `prange` to one thread of the device.

    for i in range(n):                   launch one thread:
        s = s * 31 + x[i]          =>        the loop; mailbox[0] = s
                                         s = mailbox[0]

The variables that it changes, and the way that it ended, come back to the host in the mailbox.
"""

from kernelctl.ir.build import ONE, apply, constant
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Declare,
    Expression,
    For,
    Leave,
    Let,
    Return,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.types import U32
from kernelctl.ir.walk import (
    changed_variables,
    defines,
    escaping_labels,
    reads,
    substitute,
    transform,
    variables_in,
    walk,
    with_expressions,
)
from kernelctl.passes.gpu.arithmetic import when
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.local_arrays import LocalArrays
from kernelctl.passes.gpu.state import Mapper
from kernelctl.transforms.compensated_sums import is_accurate


def map_to_one_thread(loop: For | While, mapper: Mapper) -> Body:
    names, span = mapper.names, loop.span
    launcher = Launcher(mapper, 1, span)
    inside = {x.name for statement in walk((loop,)) for x in defines(statement)}
    (placed,) = LocalArrays((loop,), inside, launcher).replace((loop,))
    end, outer = names.fresh("end"), escaping_labels((loop,))
    way, carried = names.variable(U32, "way", True), dict[Variable, Variable]()
    exits: list[Statement] = []

    def carry(value: Expression) -> Expression:
        for variable in variables_in([value]):
            if variable.name in inside and variable not in carried:
                carried[variable] = names.variable(variable.type, variable.name, True)
        return substitute(value, {variable.name: own for variable, own in carried.items()})

    def change(exit: Statement) -> Body | None:
        if not (isinstance(exit, Return) or (isinstance(exit, Leave) and exit.label in outer)):
            return None
        exits.append(with_expressions(exit, carry))
        keep = [Assign(carried[x], x, span) for x in dict.fromkeys(reads(exit)) if x in carried]
        return *keep, Assign(way, constant(U32, len(exits)), span), Leave(end, span)

    block = Block(end, transform((placed,), change), span)
    ending = [way, *carried.values()] if exits else []
    host: list[Statement] = [
        Declare(x, constant(U32, 0) if x is way else None, span) for x in ending
    ]
    changed = [*changed_variables((loop,)), *ending]
    for variable in changed:
        start, own = (names.variable(variable.type, variable.name, x) for x in (False, True))
        host.append(Let(start, variable, span))
        launcher.prologue.append(Declare(own, start, span, is_accurate(variable, mapper.values)))
        launcher.totals[variable.name] = own
    if changed:
        stores, results = launcher.mailbox([launcher.totals[x.name] for x in changed])  # type: ignore[misc]
        launcher.epilogue += stores
        # Every pointer is read before any is set, since setting one may free what another gets.
        copies = [names.variable(x.type) for x in changed]
        launcher.after += [Let(x, value, span) for x, value in zip(copies, results, strict=True)]
        launcher.after += [Assign(x, copy, span) for x, copy in zip(changed, copies, strict=True)]
    mapper.note_serial(loop, "one thread of the device: no prange is around it")
    return (
        *host,
        *launcher.finish(ONE, launcher.copy((block,), {})),
        *(when(apply("equal", way, at), (exit,), span) for at, exit in enumerate(exits, 1)),
    )
