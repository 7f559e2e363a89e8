"""Remove the statements that nothing observable depends on."""

from kernelctl.ir import nodes
from kernelctl.ir.effects import ASSIGN, GUARD, READ, own_effects
from kernelctl.ir.nodes import Body, Statement
from kernelctl.ir.walk import bodies, defines, reads, with_bodies

_UNOBSERVABLE = READ | ASSIGN | GUARD


def prune(body: Body) -> Body:
    setters: dict[str, list[Statement]] = {}
    parents: dict[Statement, list[Statement]] = {}  # a pass may put one statement in two places
    pending: list[Statement] = []

    def survey(statements: Body, parent: Statement | None) -> None:
        for statement in statements:
            parents.setdefault(statement, []).extend([parent] if parent else [])
            own = own_effects(statement)
            if own & ~_UNOBSERVABLE:
                pending.append(statement)
            if own & ASSIGN:
                setters.setdefault(statement.variable.name, []).append(statement)  # type: ignore[union-attr]
            elif not bodies(statement):
                for variable in defines(statement):
                    setters.setdefault(variable.name, []).append(statement)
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
