"""Operations that are errors in Python too, such as `None + 1`, where they may never run.

In the copy of code for one alternative of a union, such an operation becomes the fault that Python
raises, and so does a use of None that a condition may skip. Any other error is a sure mistake or a
limit of the language, and stays a CompileError.
"""

import ast
import operator
from contextlib import suppress
from itertools import product
from typing import Any, NoReturn

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context, Unreachable, Visit
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.forms import cases_of
from kernelctl.frontend.inference.signatures import items_in
from kernelctl.frontend.lowering.protocols import BINARY
from kernelctl.frontend.state import Variables
from kernelctl.frontend.text.classes import text_class
from kernelctl.frontend.values import (
    NONE,
    Instance,
    Pending,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check

# An error from under these may come from an operand that Python would skip.
_CONDITIONAL = (ast.If, ast.While, ast.IfExp, ast.BoolOp, ast.Try, ast.Match)
_OPERATORS: dict[type, str] = {
    **BINARY,
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.In: "contains", ast.NotIn: "contains"},
}
_CLASSES = str, bytes, list, dict, set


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
    if not (exception := _exception(visit.node, operands, context.variables, error.message)):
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


def _exception(
    node: ast.AST, operands: dict[ast.AST, Value], variables: Variables, message: str
) -> str | None:
    """The class of Python's exception, if it surely raises one."""
    if "too many types" in message:  # a limit of the language, whose text may well list None
        return None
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
    signs = getattr(node, "ops", None) or [getattr(node, "op", None)]
    if isinstance(node, ast.BinOp | ast.Compare | ast.AugAssign) and not signs[1:]:
        sides = list(operands.values())
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            sides = [variables.get(node.target.id), *sides[-1:]]  # type: ignore[list-item]
        if len(sides) == 2 and _is_undefined(type(signs[0]), type(node) is ast.AugAssign, *sides):
            return "TypeError"
    return None


def _is_undefined(sign: type, is_in_place: bool, left: Any, right: Any) -> bool:
    """Whether CPython has no such operator for the two classes, going by an instance of each."""
    pairs = list(product(_python_classes(left), _python_classes(right)))
    if sign not in _OPERATORS or (sign is ast.Mod and text_class(left)):
        return False
    name = _OPERATORS[sign]
    apply = getattr(operator, f"__i{name}__" if is_in_place else f"__{name}__")
    for pair in pairs:
        with suppress(TypeError):
            samples = [cls(1) if issubclass(cls, int | float | complex) else cls() for cls in pair]
            apply(*(samples[::-1] if name == "contains" else samples))
            return False
    return bool(pairs)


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


def _python_classes(value: Value | None) -> list[type]:
    """The built-in classes that it may have. The list is empty if it may have any other."""
    if isinstance(value, Scalar) and not value.member:
        types = [case.type for case in cases_of(value)]
        classes = {"bool": bool, "float": float, "complex": complex}
        kinds: list[type] = [classes.get(x.element.kind, int) for x in types]
        return kinds if all(x.weak for x in types) else []
    if value == NONE:
        return [type(None)]
    if cls := text_class(value) or (isinstance(value, Instance) and value.cls):
        is_plain = getattr(getattr(cls, "source", None), "noun", "") in ("", "list", "dict", "set")
        return [x for x in _CLASSES if is_plain and cls.builtin == f"builtins.{x.__name__}"]
    return [tuple] if isinstance(value, Tuple) and not (value.fields or value.cls) else []


def _lacks(owner: Value | None, name: str) -> bool:
    if classes := _python_classes(owner):
        return not any(hasattr(cls, name) for cls in classes)
    if isinstance(owner, Scalar | View | Pending):
        import numpy as np

        return not any(hasattr(x, name) for x in (np.ndarray, np.float64, np.int64, float, int))
    return False
