"""Give a `while` loop's induction variable a twin that stays uniform when the loop is vectorised.

    while count < limit and ...:         while twin < limit and ...:
        s += a[count]              =>        s += a[twin]
        count += 1                           count += 1; twin += 1

The variable itself must stop in each lane that leaves. Its twin need not, so the test is one scalar
comparison, and the load one scalar load.
"""

from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import apply
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Constant,
    Expression,
    If,
    Let,
    Statement,
    Variable,
)
from kernelctl.ir.walk import contains, defines, substitute, transform, walk, with_expressions
from kernelctl.transforms.context import Context


def share_counters(body: Body, context: Context) -> Body:
    if not contains(body, nodes.While):
        return body
    values = context.values(body)

    def change(block: Statement) -> Body | None:
        if not (
            isinstance(block, Block) and block.body and isinstance(block.body[-1], nodes.While)
        ):
            return None
        loop = block.body[-1]
        opening = []
        for increment in _increments(loop, values):
            twin = context.names.variable(increment.variable.type, increment.variable.name, True)
            opening.append(nodes.Declare(twin, increment.variable, loop.span))
            loop = _with_twin(loop, increment, twin, values, context)
        return (replace(block, body=(*block.body[:-1], *opening, loop)),) if opening else None

    return transform(body, change)


def _increments(loop: nodes.While, values: Values) -> list[Assign]:
    """Assignments that are a variable's only one, run each iteration, and add a constant to it."""
    assignments = [x for x in walk(loop.body) if isinstance(x, Assign | nodes.Reduce)]
    found = []
    for assign in loop.body:
        step = values.operation(assign.value) if isinstance(assign, Assign) else None
        if not (isinstance(assign, Assign) and step and step.operator == "add"):
            continue
        before, amount = step.operands
        snapshot = values.definitions.get(getattr(before, "name", ""))
        if (
            step.type.is_integer
            and isinstance(amount, Constant)
            and isinstance(getattr(values.definitions[assign.variable.name], "value", 0), Constant)
            and isinstance(snapshot, Let)
            and snapshot.value == assign.variable
            and snapshot in loop.body[: loop.body.index(assign)]
            and sum(x.variable == assign.variable for x in assignments) == 1
        ):
            found.append(assign)
    return found


def _with_twin(
    loop: nodes.While, increment: Assign, twin: Variable, values: Values, context: Context
) -> nodes.While:
    step = values.operation(increment.value)
    assert step and isinstance(increment.value, Variable) and isinstance(step.operands[0], Variable)
    before, after = (context.names.variable(twin.type, twin.name) for _ in range(2))
    renamed = {step.operands[0].name: before, increment.value.name: after}
    changing = {variable for statement in walk(loop.body) for variable in defines(statement)}

    def is_count_test(condition: Expression) -> bool:
        test = values.operation(condition)
        inside = [x for x in test.operands if x in changing] if test else []
        return bool(inside) and all(getattr(x, "name", "") in renamed for x in inside)

    def change(statement: Statement) -> Body:
        span = statement.span
        # By variable, since an earlier counter's twin has rebuilt the statements.
        if isinstance(statement, Assign) and statement.variable == increment.variable:
            return statement, Assign(twin, after, span)
        if defines(statement) == (increment.value,):
            return (statement,)
        statement = with_expressions(statement, lambda value: substitute(value, renamed))
        if isinstance(statement, If) and len(statement.then) == 1 and not statement.otherwise:
            reasons = _reasons(statement.condition, values)
            if isinstance(statement.then[0], nodes.Leave) and any(map(is_count_test, reasons)):
                return tuple(
                    If(x if truth else apply("not", x), (replace(statement.then[0]),), (), span)
                    for x, truth in reasons.items()
                )
        return (statement,)

    opening = (
        Let(before, twin, loop.span),
        Let(after, apply("add", before, step.operands[1]), loop.span),
    )
    return replace(loop, body=(*opening, *transform(loop.body, change)))


def _reasons(condition: Expression, values: Values) -> dict[Expression, bool]:
    """Booleans of which any one, with the truth given, makes `condition` hold."""
    operation, truth = values.operation(condition), True
    if operation and operation.operator == "not":
        operation, truth = values.operation(operation.operands[0]), False
    if operation and operation.operator == ("or" if truth else "and"):
        return dict.fromkeys(operation.operands, truth)
    return {condition: True}
