"""The rule for each kind of statement."""

import ast
from collections.abc import Callable

from kernelctl.frontend.context import Context
from kernelctl.frontend.handlers import run_finalisers
from kernelctl.frontend.inference.branching import emit_exit
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.inference.narrowing import narrowed
from kernelctl.frontend.iterators import yielding
from kernelctl.frontend.lowering import assignments, calls, exceptions, loops, splitting
from kernelctl.frontend.lowering.conditions import condition
from kernelctl.frontend.lowering.inlining import return_value
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.numbers import negation
from kernelctl.frontend.values import NONE
from kernelctl.ir.nodes import Constant, If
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
    merge, before = Merge.starting(context)._replace(test=test), context.variables
    drafts, edges = [], []
    for body, truth in (node.body, True), (node.orelse, False):
        context.variables = before
        context.variables, context.reachable = before | narrowed(context, test, truth), True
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
    emit_exit(context, test, drafts[0], bool(rare))
    context.draft += drafts[1]
    context.variables, context.reachable = open_edges[0].variables, True


def _return(context: Context, node: ast.Return) -> None:
    if any(loop.parallel for loop in context.frame.loops):
        hint = "its iterations have no order; use range, or reduce into a variable"
        raise context.error("cannot return from inside a prange", hint)
    value = context.stored(node.value) if node.value else NONE
    if context.handlers:
        value = context.fixed(value)
        run_finalisers(context)
    if context.reachable and context.frame.consumer:
        yielding.end_generator(context)
    elif context.reachable:
        return_value(context, value)


def _expression(context: Context, node: ast.Expr) -> None:
    if isinstance(node.value, ast.Call):
        context.visit(node.value, calls.call)
    elif isinstance(node.value, ast.Yield):
        context.visit(node.value, yielding.yield_item)
    elif not isinstance(node.value, ast.Constant):
        context.evaluate(node.value)


RULES: dict[type, Callable[..., None]] = {
    **splitting.RULES,
    ast.Assign: assignments.assign,
    ast.AnnAssign: assignments.annotated_assign,
    ast.AugAssign: assignments.augmented_assign,
    ast.If: _if,
    ast.For: yielding.for_statement,
    ast.While: loops.while_loop,
    ast.Break: loops.jump,
    ast.Continue: loops.jump,
    ast.Return: _return,
    **exceptions.RULES,
    ast.Expr: _expression,
    ast.Pass: lambda context, node: None,
}
