"""Sink a variable's declaration into the block that alone uses it.

    z = 0                                block:
    block:                         =>        z = 0
        while ...: z = z * z + c             while ...: z = z * z + c

Lanes that have left the block never see it again, so assignments to it need no blending. That
halves the work of a loop such as `while z.real ** 2 + z.imag ** 2 < 4`.
"""

from dataclasses import replace

from kernelctl.ir.nodes import Block, Body, Declare, Statement
from kernelctl.ir.walk import contains, free_variables, with_bodies
from kernelctl.transforms.context import Context


def sink_declarations(body: Body, context: Context) -> Body:
    if not contains(body, Block):
        return body
    users: dict[str, list[Statement]] = {}
    for statement in body:
        for variable in free_variables((statement,)):
            users.setdefault(variable.name, []).append(statement)
    sunk: dict[Statement, list[Statement]] = {}
    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, Declare) and statement.variable.type.kind != "pointer":
            only = users.get(statement.variable.name, [])
            if len(only) == 1 and isinstance(only[0], Block):
                sunk.setdefault(only[0], []).append(statement)
                continue
        if isinstance(statement, Block) and statement in sunk:
            statement = replace(statement, body=(*sunk[statement], *statement.body))
        result.append(with_bodies(statement, lambda inner: sink_declarations(inner, context)))
    return body if tuple(result) == body else tuple(result)
