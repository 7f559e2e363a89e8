"""Dead code elimination: remove the statements that nothing observable depends on.

It marks from the statements with effects, so a variable that only feeds itself goes too:

    var count = 0
    for i in range(0, n):                 for i in range(0, n):
        count = count + 1          ->         y[i] = 0.0
        y[i] = 0.0
"""

from kernelctl.ir.effects import ASSIGN, GUARD, READ, own_effects
from kernelctl.ir.nodes import Body, Expression, Let, Operation, Reduce, Statement, Variable
from kernelctl.ir.walk import bodies, defines, expressions, with_bodies

_UNOBSERVABLE = READ | ASSIGN | GUARD


def prune(body: Body) -> Body:
    # Most statements are Lets. What holds a Let also holds its uses, so it needs no parent.
    unused: dict[str, Expression] = {}
    setters: dict[str, list[Statement]] = {}
    parents: dict[Statement, list[Statement]] = {}  # a pass may put one statement in two places
    pending: list[Statement] = []
    unseen: list[tuple[Body, list[Statement]]] = [(body, [])]
    for statements, enclosing in unseen:
        for statement in statements:
            if type(statement) is Let:
                unused[statement.variable.name] = statement.value
                continue
            parents[statement] = parents.get(statement, []) + enclosing
            own, inside = own_effects(statement), bodies(statement)
            if own & ~_UNOBSERVABLE:
                pending.append(statement)
            if own & ASSIGN:
                setters.setdefault(statement.variable.name, []).append(statement)  # type: ignore[union-attr]
            elif not inside:
                for variable in defines(statement):
                    setters.setdefault(variable.name, []).append(statement)
            unseen += [(inner, [statement]) for inner in inside]
    needed: set[Statement] = set()
    for statement in pending:
        if statement in needed:
            continue
        needed.add(statement)
        pending += parents[statement]
        used = [*expressions(statement)]
        if type(statement) is Reduce:
            used.append(statement.variable)
        for value in used:
            if type(value) is Operation:
                used += value.operands
            elif type(value) is Variable:
                if value.name in unused:
                    used.append(unused.pop(value.name))
                elif value.name in setters:
                    pending += setters.pop(value.name)
    return _sweep(body, unused, needed) if unused or len(needed) < len(parents) else body


def _sweep(body: Body, unused: dict[str, Expression], needed: set[Statement]) -> Body:
    kept: list[Statement] = []
    for statement in body:
        if type(statement) is Let:
            if statement.variable.name not in unused:
                kept.append(statement)
        elif statement in needed:
            kept.append(with_bodies(statement, lambda inner: _sweep(inner, unused, needed)))
    return tuple(kept)
