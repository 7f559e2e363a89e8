"""Choose the GPU's side of each size that the front end left to the target.

    size = by_target(16384, 16)    =>    size = 16

On a CPU, `simplify` folds it to the first.
"""

from dataclasses import replace

from kernelctl.ir.build import bitcast, integer
from kernelctl.ir.nodes import Body, Let, Operation, Statement
from kernelctl.ir.walk import transform
from kernelctl.transforms.context import Context

_WORKERS = integer(1 << 16)  # as many parts as keep a large device busy


def choose_sizes(body: Body, _: Context) -> Body:
    def change(statement: Statement) -> Body | None:
        match statement:
            case Let(_, Operation("by_target", _, (_, size))):
                return (replace(statement, value=size),)
            case Let(_, Operation("worker_count")):
                return (replace(statement, value=_WORKERS),)
            case Let(_, Operation("address", type, (pointer,))):
                return (replace(statement, value=bitcast(type, pointer)),)
        return None

    return transform(body, change)
