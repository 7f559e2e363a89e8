"""The rule for each kind of statement."""

import ast
from collections.abc import Callable

from kernelctl.frontend.context import Context, Draft, escaped
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.lowering import assignments, calls, loops
from kernelctl.frontend.lowering.conditions import condition
from kernelctl.frontend.lowering.inlining import return_value
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.numbers import negation
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.source.syntax import EXCEPTION_NAMES
from kernelctl.frontend.values import NONE, LoopVariable, Scalar, Static
from kernelctl.ir import build
from kernelctl.ir.definition import FAULT_VALUES
from kernelctl.ir.nodes import Check, Constant, Expression, If
from kernelctl.ir.types import U64
from kernelctl.library.intrinsics import unlikely


def _unlikely_test(context: Context, test: ast.expr) -> ast.expr | None:
    """The argument, if `test` is a call of the library's `unlikely`."""
    if not isinstance(test, ast.Call):
        return None
    callee = outer_symbol(context, test.func)
    return test.args[0] if getattr(callee, "function", callee) is unlikely else None


def _if(context: Context, node: ast.If) -> None:
    rare = _unlikely_test(context, node.test)
    test = condition(context, rare or node.test)
    if type(test) is Constant:
        context.run(node.body if test.value else node.orelse)
        return
    merge, before = Merge.starting(context), context.variables
    drafts, edges = [], []
    for body in node.body, node.orelse:
        context.variables, context.reachable = dict(before), True
        with context.into([]) as draft:
            context.run(body)
            edges.append(context.edge() if context.reachable else None)
        drafts.append(draft)
    open_edges = [edge for edge in edges if edge]
    if len(open_edges) != 1:
        context.emit(If(test, drafts[0], drafts[1], context.span, rare=bool(rare)))
        loops.merge_after(context, node, merge, open_edges)
        return
    # The one path that goes on needs no nesting and no merge.
    if edges[0]:
        test, drafts, rare = negation(test), drafts[::-1], None
    _emit_exit(context, test, drafts[0], bool(rare))
    context.draft += drafts[1]
    context.variables, context.reachable = open_edges[0].variables, True


def _emit_exit(context: Context, test: Expression, draft: Draft, rare: bool) -> None:
    match draft:
        case [Check(build.FALSE, site, values, span)]:
            context.emit(Check(negation(test), site, values, span))
        case _:
            context.emit(If(test, draft, (), context.span, rare=rare))


def _return(context: Context, node: ast.Return) -> None:
    if any(loop.parallel for loop in context.frame.loops):
        hint = "its iterations have no order; use range, or reduce into a variable"
        raise context.error("cannot return from inside a prange", hint)
    return_value(context, context.stored(node.value) if node.value else NONE)


def _message(context: Context, node: ast.expr) -> str:
    value = None if isinstance(node, ast.JoinedStr) else context.evaluate(node)
    if not (isinstance(value, Static) and isinstance(value.symbol, str)):
        raise context.error("the message must be a literal string", "leave out the values", node)
    return escaped(value.symbol.encode(errors="backslashreplace").decode())


def _assert(context: Context, node: ast.Assert) -> None:
    test = condition(context, node.test)
    message = f"assertion failed: {_message(context, node.msg)}" if node.msg else "assertion failed"
    values = _integers_in(context, node.test)
    if values:
        message += f" ({', '.join(f'{name} = {{{k}}}' for k, name in enumerate(values))})"
    context.check(test, "assert", message, *values.values())
    context.reachable = test != build.FALSE


def _integers_in(context: Context, test: ast.expr) -> dict[str, Expression]:
    """The first few integer variables of a test, to show when it fails."""
    found: dict[str, Expression] = {}
    names = [node for node in ast.walk(test) if isinstance(node, ast.Name)]
    for node in sorted(names, key=lambda node: (node.lineno, node.col_offset)):
        value = context.variables.get(node.id)
        if isinstance(value, LoopVariable) and value.is_set == build.TRUE:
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


def _raise(context: Context, node: ast.Raise) -> None:
    call = node.exc if isinstance(node.exc, ast.Call) else None
    kind = node.exc and outer_symbol(context, call.func if call else node.exc)
    is_builtin = isinstance(kind, Library) and str(kind) in EXCEPTION_NAMES
    if not is_builtin or node.cause or (call and (call.keywords or len(call.args) > 1)):
        message = "a kernel can raise only a built-in exception with a literal message"
        raise context.error(message, 'write raise ValueError("what went wrong")')
    text = f"{kind}: {_message(context, call.args[0])}" if call and call.args else str(kind)
    try:
        kind.load()("")  # type: ignore[union-attr]
    except TypeError:
        raise context.error(f"{kind} needs more than a message", "raise a ValueError") from None
    context.emit(Check(build.FALSE, context.site("raise", text, str(kind)), (), context.span))
    context.reachable = False


def _expression(context: Context, node: ast.Expr) -> None:
    if isinstance(node.value, ast.Call):
        context.visit(node.value, calls.call)
    elif not isinstance(node.value, ast.Constant):
        context.evaluate(node.value)


RULES: dict[type, Callable[..., None]] = {
    ast.Assign: assignments.assign,
    ast.AnnAssign: assignments.annotated_assign,
    ast.AugAssign: assignments.augmented_assign,
    ast.If: _if,
    ast.For: loops.for_loop,
    ast.While: loops.while_loop,
    ast.Break: loops.jump,
    ast.Continue: loops.jump,
    ast.Return: _return,
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.Expr: _expression,
    ast.Pass: lambda context, node: None,
}
