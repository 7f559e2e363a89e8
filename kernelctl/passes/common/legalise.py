"""Legalisation: lower what only the passes understand, so that an emitter need not know it.

for i in prange(n):                  for i in range(n):      # its threads are already chosen
    reduce s add x[i]          =>        s = s + x[i]
    update own[k] add 1                  own[k] = own[k] + 1     # if no other thread shares it
"""

from dataclasses import replace

from kernelctl.ir.build import apply
from kernelctl.ir.nodes import Assign, Body, For, Reduce, Statement, Update
from kernelctl.ir.walk import transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.updates import load_and_store


def legalise(body: Body, context: Context) -> Body:
    def change(statement: Statement) -> Body | None:
        match statement:
            case Reduce(variable, operator, value, span):
                return (Assign(variable, apply(operator, variable, value), span),)
            case Update(shared=shared) if not shared or context.info.specialisation.serial:
                return load_and_store(statement, context.names)
            case For(parallel=True):
                return (replace(statement, parallel=False),)
        return None

    return transform(body, change)
