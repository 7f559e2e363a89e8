"""Give a `while` loop's induction variable a twin that stays uniform when the loop is vectorised.

    while count < limit and ...:         while twin < limit and ...:
        s += a[count]              =>        s += a[twin]
        count += 1                           count += 1; twin += 1

The variable itself must stop in each lane that leaves. Its twin need not, so the test is one scalar
comparison, and the load one scalar load.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import Recurrences, Step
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
        for step in _increments(loop, values):
            increment = step.assign
            twin = context.names.variable(increment.variable.type, increment.variable.name, True)
            opening.append(nodes.Declare(twin, increment.variable, loop.span))
            loop = _with_twin(loop, step, twin, values, context)
        return (replace(block, body=(*block.body[:-1], *opening, loop)),) if opening else None

    return transform(body, change)


def _increments(loop: nodes.While, values: Values) -> list[Step]:
    """Of the induction variables whose start and step are constants."""
    recurrences, found = Recurrences(loop), []
    for variable, step in recurrences.steps.items():
        initial = getattr(values.definitions[variable.name], "value", None)
        is_known = isinstance(initial, Constant) and isinstance(step.operand, Constant)
        if is_known and step.operator == "add" and recurrences.is_induction(step):
            found.append(step)
    return found


def _with_twin(
    loop: nodes.While, step: Step, twin: Variable, values: Values, context: Context
) -> nodes.While:
    increment = step.assign
    assert isinstance(increment.value, Variable)
    before, after = (context.names.variable(twin.type, twin.name) for _ in range(2))
    renamed = {step.current.name: before, increment.value.name: after}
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
        Let(after, apply("add", before, step.operand), loop.span),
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
