"""Replace early exits by `else` branches, so that most `continue`s and helpers need no Block.

block done:                          block done:
    if c: leave done           =>        if c: pass
    rest                                 else: rest
"""

from dataclasses import replace

from kernelctl.ir.nodes import Block, Body, If, Leave, Statement
from kernelctl.ir.walk import never_finishes, transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import ELSE_NESTING


def restructure(body: Body, _: Context) -> Body:
    def change(statement: Statement) -> Body | None:
        if not isinstance(statement, Block):
            return None
        return (replace(statement, body=_without_exits(statement.body, statement.label, 0)),)

    return transform(body, change)


def _without_exits(body: Body, label: str, depth: int) -> Body:
    """Rewrite a body whose end is the end of the block `label`."""
    for position, statement in enumerate(body):
        if isinstance(statement, Leave) and statement.label == label:
            return body[:position]
        if not isinstance(statement, If) or depth == ELSE_NESTING:
            continue
        then, otherwise, rest = statement.then, statement.otherwise, body[position + 1 :]
        if _ends_by_leaving(then, label):
            otherwise += rest
        elif _ends_by_leaving(otherwise, label):
            then += rest
        elif rest:
            continue
        then, otherwise = (_without_exits(x, label, depth + 1) for x in (then, otherwise))
        return (*body[:position], replace(statement, then=then, otherwise=otherwise))
    return body


def _ends_by_leaving(body: Body, label: str) -> bool:
    if not never_finishes(body):
        return False
    last = body[-1]
    return isinstance(last, If) or (isinstance(last, Leave) and last.label == label)
