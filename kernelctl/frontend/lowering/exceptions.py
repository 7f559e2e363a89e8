"""`try`, `raise` and `assert`. frontend/handlers.py turns checks into jumps to the handlers."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kernelctl.errors import exception_name
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.handlers import Caught, Clause, Raised, Scope, merged_exception, throw
from kernelctl.frontend.inference.branching import emit_exit
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.inference.narrowing import narrowed
from kernelctl.frontend.lowering.conditions import condition
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.numbers import negation
from kernelctl.frontend.source.symbols import exception_class
from kernelctl.frontend.state import Edge, Jump
from kernelctl.frontend.text.messages import new_exception
from kernelctl.frontend.values import (
    UNSET,
    Accumulator,
    Instance,
    MaybeUnset,
    Scalar,
    Static,
    Tuple,
    Value,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.definition import FAULT_VALUES
from kernelctl.ir.nodes import Block, Expression, Leave
from kernelctl.ir.types import U64


def _evaluate(context: Context, node: ast.expr) -> Value:
    symbol = outer_symbol(context, node)
    if exception_class(symbol):
        return Static(symbol)
    if isinstance(node, ast.Tuple):
        return Tuple(tuple([_evaluate(context, item) for item in node.elts]))
    return context.evaluate(node)


def _class_of(value: Value) -> type[BaseException] | None:
    return exception_class(value.symbol) if isinstance(value, Static) else None


def _classes(context: Context, value: Value, node: ast.expr) -> tuple[type, ...]:
    if isinstance(value, Tuple):
        return tuple(x for item in value.items for x in _classes(context, item, node))
    if found := _class_of(value):
        return (found,)
    message = f"'except' takes classes of exceptions, not {describe(value)}"
    raise context.error(message, "name one, such as ValueError, or a tuple of them", node)


def _clause(context: Context, node: ast.ExceptHandler) -> Clause:
    if node.type is None:
        return Clause((BaseException,))
    return Clause(_classes(context, _evaluate(context, node.type), node.type))


def try_statement(context: Context, node: ast.Try) -> None:
    """A `finally` is lowered once for each way out, so its variables keep their types."""
    if not node.finalbody:
        _try_except(context, node)
        return
    merge, done = Merge.starting(context), context.names.fresh("try")
    scope = Scope(context, [Clause((BaseException,), is_final=True)], node.finalbody)
    with scope.entered(context) as body:
        _try_except(context, node) if node.handlers else context.run(node.body)
        ends = [context.edge()] if context.reachable else []
    if not scope.caught:
        context.emit(body)
    else:
        body += [Leave(done, context.span)] * len(ends)
        with context.into([Block(scope.labels[0], body, context.span)]) as failing:
            raised = _enter(context, node, node, merge, scope.caught)
            _handle(context, node.finalbody, raised)
            if context.reachable:
                throw(context, raised)
        context.emit(Block(done, failing, context.span) if ends else failing)
        _merge(context, node, merge, ends, node, "exit")
    context.run(node.finalbody)


def _try_except(context: Context, node: ast.Try) -> None:
    clauses = [_clause(context, handler) for handler in node.handlers]
    merge, done = Merge.starting(context), Jump(context.names.fresh("try"))
    scope = Scope(context, clauses)
    with scope.entered(context) as draft:
        context.run(node.body)
    with context.into(draft):
        context.run(node.orelse)
    for number, handler in enumerate(node.handlers):
        if not (caught := [x for x in scope.caught if x.clause == number]):
            continue
        if context.reachable:
            done.edges.append(Edge([], context.variables))
            draft += done.edges[-1].draft, Leave(done.label, context.span)
        with context.into([Block(scope.labels[number], draft, context.span)]) as draft:
            raised = _enter(context, node, handler, merge, caught)
            if handler.name:
                context.variables[handler.name] = raised
            _handle(context, handler.body, raised)
            if handler.name:
                context.variables[handler.name] = UNSET
    if not scope.caught:
        context.emit(draft)
        return
    with context.into(draft):
        ends = [context.edge()] if context.reachable else []
    context.emit(Block(done.label, draft, context.span) if done.edges else draft)
    _merge(context, node, merge, [*done.edges, *ends], node, "exit")


def _enter(
    context: Context, node: ast.Try, clause: Any, merge: Merge, caught: Sequence[Caught]
) -> Instance:
    """Start a clause from the checks that lead to it, and give its exception."""
    raised = merged_exception(context, merge, caught)
    _merge(context, node, merge, [x.edge for x in caught], clause, "head")
    return raised


def _handle(context: Context, body: list[ast.stmt], raised: Instance) -> None:
    context.handling.append(raised)
    try:
        context.run(body)
    finally:
        context.handling.pop()


def _merge(
    context: Context, node: ast.Try, merge: Merge, edges: Sequence[Edge], place: Any, point: Any
) -> None:
    sample, flow = edges[0].variables if edges else {}, context.flow
    is_live = flow.is_live_at_head if point == "head" else flow.is_live_after
    changed = [x for x in flow.changed(node) if not isinstance(sample.get(x), Accumulator)]
    live = [name for name in changed if is_live(place, name)]
    types = merge.variables(context, edges, live, [x for x in changed if x not in live])
    context.record(place, point, types)


def raise_statement(context: Context, node: ast.Raise) -> None:
    if node.exc is None and not context.handling:
        hint = 'name the exception, as in raise ValueError("what went wrong")'
        raise context.error("a bare 'raise' is outside any 'except'", hint)
    raised = _exception(context, node.exc) if node.exc else context.handling[-1]
    if node.cause and not (isinstance(node.cause, ast.Constant) and node.cause.value is None):
        _exception(context, node.cause)  # a fault keeps no cause, but making one may fault
    throw(context, raised)
    context.reachable = False


def _exception(context: Context, node: ast.expr) -> Instance:
    call = node if isinstance(node, ast.Call) else None
    value = _evaluate(context, call.func if call else node)
    is_spread = call and any(isinstance(x, ast.Starred) for x in call.args)
    if (kind := _class_of(value)) and not is_spread:  # made here, so that it points at the `raise`
        values = [context.evaluate(x) for x in call.args] if call else []
        keywords = {x.arg or "**": context.evaluate(x.value) for x in call.keywords} if call else {}
        return new_exception(context, "raise", exception_name(kind), values, keywords)
    value = context.evaluate(node) if call else value
    if isinstance(value, Instance) and isinstance(value.cls, Raised):
        return value
    message = f"'raise' takes an exception, not {describe(value)}"
    raise context.error(message, 'write raise ValueError("what went wrong")', node)


def assert_statement(context: Context, node: ast.Assert) -> None:
    test = condition(context, node.test)
    if test == build.TRUE or context.intrinsics is not None:
        return
    variables = dict(context.variables)
    with context.into([]) as failing, suppress(Unreachable):
        values = [context.evaluate(node.msg)] if node.msg else []
        notes = _integers_in(context, node.test)
        throw(context, new_exception(context, "assert", "", values, {}, notes))
    context.variables, context.reachable = variables, test != build.FALSE
    context.variables.update(narrowed(context, test, True))
    emit_exit(context, negation(test), failing)


def _integers_in(context: Context, test: ast.expr) -> dict[str, Expression]:
    """The first few integer variables of a test, to show when it fails."""
    found: dict[str, Expression] = {}
    names = [node for node in ast.walk(test) if isinstance(node, ast.Name)]
    for node in sorted(names, key=lambda node: (node.lineno, node.col_offset)):
        value = context.variables.get(node.id)
        if isinstance(value, MaybeUnset) and value.is_set == build.TRUE:
            value = value.value
        is_integer = isinstance(value, Scalar) and value.element.is_integer
        if (
            is_integer
            and isinstance(value, Scalar)
            and value.known is None
            and value.element != U64
        ):
            found[node.id] = value.expression
    return dict(list(found.items())[:FAULT_VALUES])


RULES: dict[type, Any] = {
    ast.Try: try_statement,
    ast.Raise: raise_statement,
    ast.Assert: assert_statement,
}
