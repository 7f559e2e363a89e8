"""Operations that are errors in Python too, such as `None + 1`, where they may never run.

In the copy of code for one alternative of a union, such an operation becomes the fault that Python
raises, and so does a use of None that a condition may skip. Any other error is a sure mistake or a
limit of the language, and stays a CompileError.
"""

import ast
from typing import NoReturn

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context, Unreachable, Visit, escaped
from kernelctl.frontend.inference.signatures import items_in
from kernelctl.frontend.values import (
    NONE,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check

# An error from under these may come from an operand that Python would skip.
_CONDITIONAL = (ast.If, ast.While, ast.IfExp, ast.BoolOp, ast.Try, ast.Match)


def fault_instead(context: Context, visit: Visit, error: CompileError) -> NoReturn:
    operands = {node: x for node, x in visit.operands if isinstance(x, Value)}
    has_none = NONE in operands.values()
    may_not_run = context.copies > 1 or (has_none and _may_be_skipped(context, visit, operands))
    # None may also be only type inference's first guess, so the error can wait.
    is_guess = has_none and (context.loop_depth or any(x.is_open for x in context.instances))
    fields = [x for node, x in operands.items() if isinstance(node, ast.Attribute | ast.Subscript)]
    is_guess = is_guess or NONE in fields
    is_here = visit.draft is context.draft and _arose_in(context, visit.node, error)
    if not (may_not_run or is_guess) or not is_here:
        raise error
    if not (exception := _exception(visit.node, operands, error.message)):
        raise error
    exception = "TypeError" if context.frame.library_call else exception
    (context.misuses if may_not_run else context.postponed).append(error)
    site = context.site("raise", escaped(f"{exception}: {error.message}"), exception)
    context.emit(Check(build.FALSE, site, (), context.span))
    raise Unreachable


def _may_be_skipped(context: Context, visit: Visit, operands: dict[ast.AST, Value]) -> bool:
    """NumPy's functions do not count, since many of them give None a meaning."""
    member = visit.node.func if isinstance(visit.node, ast.Call) else None
    is_numpys = isinstance(member, ast.Attribute) and operands.get(member.value) != NONE
    if context.frame.library_call or is_numpys:
        return False
    line: int | None = context.span.line
    for frame in context.frame.chain():
        if frame.returns or any(loop.exit.edges or loop.next.edges for loop in frame.loops):
            return True
        for node in (x for x in frame.function.nodes if isinstance(x, _CONDITIONAL)):
            if line and 0 <= line - frame.span(node).line <= (node.end_lineno or 0) - node.lineno:
                return True
        line = frame.call and frame.call.span.line
    return False


def _arose_in(context: Context, node: ast.AST, error: CompileError) -> bool:
    if isinstance(node, _CONDITIONAL) or error.span is None:
        return False
    here = context.frame.span(node)
    last = getattr(node.iter if isinstance(node, ast.For) else node, "end_lineno", 0)
    lines = 0 if context.frame.library_call else last - getattr(node, "lineno", last)
    return error.span.file == here.file and 0 <= error.span.line - here.line <= lines


def _exception(node: ast.AST, operands: dict[ast.AST, Value], message: str) -> str | None:
    """The class of Python's exception, if it surely raises one."""
    member = node.func if isinstance(node, ast.Call) else node
    if isinstance(member, ast.Attribute) and _lacks(operands.get(member.value), member.attr):
        return "AttributeError"
    if isinstance(node, ast.Subscript) and (found := _of_subscript(node, operands)):
        return found
    if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Tuple):
        match operands.get(node.value):
            case Scalar():
                return "TypeError"
            case Tuple(items) if len(items) != len(target.elts):
                return None if any(type(x) is ast.Starred for x in target.elts) else "ValueError"
    if isinstance(node, ast.For) and isinstance(operands.get(node.iter), Scalar):
        return "TypeError"
    if isinstance(node, ast.Call):
        if isinstance(operands.get(node.func), Scalar | View | Tuple):
            return "TypeError"
        if ast.unparse(node.func) == "len" and any(
            type(operands.get(x)) is Scalar for x in node.args
        ):
            return "TypeError"
        is_numeric = ast.unparse(node.func) in ("int", "float", "abs", "round")
        if is_numeric and any(isinstance(operands.get(x), Tuple) for x in node.args):
            return "TypeError"
    if any(NONE in items_in(x) for x in operands.values()) and describe(NONE) in message:
        return "TypeError"
    if isinstance(node, ast.BinOp | ast.Compare) and len(operands) == 2:
        kinds = {_python_class(x) for x in operands.values()}
        is_undefined = isinstance(getattr(node, "op", None), ast.Mult | ast.Mod) is False
        if is_undefined and kinds & {str, tuple} and kinds & {bool, int, float}:
            return "TypeError"
    return None


def _of_subscript(node: ast.Subscript, operands: dict[ast.AST, Value]) -> str | None:
    indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    match operands.get(node.value), operands.get(node.slice):
        case Scalar() as number, _:
            return "TypeError" if number.weak else "IndexError"
        case Tuple(items), Scalar() as index if type(index.known) is int:
            return None if -len(items) <= index.known < len(items) else "IndexError"
        case View() | Pending() as array, _:
            used = [x for x in indices if type(x) is ast.Slice or type(operands.get(x)) is Scalar]
            return "IndexError" if len(used) > len(array.shape) else None
    return None


def _python_class(value: Value | None) -> type | None:
    if isinstance(value, Scalar) and value.weak and not value.cases:
        return bool if value.element.is_bool else float if value.element.is_float else int
    if isinstance(value, Static) and isinstance(value.symbol, str | None):
        return type(value.symbol)
    return tuple if isinstance(value, Tuple) and not (value.fields or value.cls) else None


def _lacks(owner: Value | None, name: str) -> bool:
    if cls := _python_class(owner):
        return not hasattr(cls, name)
    if isinstance(owner, Scalar | View | Pending):
        import numpy as np

        return not any(hasattr(x, name) for x in (np.ndarray, np.float64, np.int64, float, int))
    return False
