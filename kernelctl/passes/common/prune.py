"""Remove the statements that nothing observable depends on."""

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Body, Statement
from kernelctl.ir.walk import bodies, reads, with_bodies

_SETTERS = {nodes.Let, nodes.Declare, nodes.Assign, nodes.Reduce, nodes.Load, nodes.Table}
_CONTAINERS = {nodes.If, nodes.For, nodes.Block, nodes.Parallel}


def prune(body: Body) -> Body:
    setters: dict[str, list[Statement]] = {}
    parents: dict[Statement, list[Statement]] = {}  # a pass may put one statement in two places
    pending: list[Statement] = []

    def survey(statements: Body, parent: Statement | None) -> None:
        for statement in statements:
            parents.setdefault(statement, []).extend([parent] if parent else [])
            kind = type(statement)
            if isinstance(statement, nodes.Reduce) and statement.site is not None:
                pending.append(statement)  # it can fault, and needs its variable
            if kind in _SETTERS or (isinstance(statement, nodes.Index) and statement.site is None):
                name = statement.variable.name  # type: ignore[union-attr]
                setters.setdefault(name, []).append(statement)
                continue
            if kind not in _CONTAINERS:
                pending.append(statement)
            for inner in bodies(statement):
                survey(inner, statement)

    survey(body, None)
    needed: set[Statement] = set()
    while pending:
        statement = pending.pop()
        if statement not in needed:
            needed.add(statement)
            for variable in reads(statement):
                pending += setters.pop(variable.name, ())
            if isinstance(statement, nodes.Reduce):
                pending += setters.pop(statement.variable.name, ())
            pending += parents[statement]

    def sweep(statements: Body) -> Body:
        return tuple([with_bodies(x, sweep) for x in statements if x in needed])

    return sweep(body)
