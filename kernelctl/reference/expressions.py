"""Rewrites expressions so that each departure from CPython goes through a function of ours."""

import ast
import operator
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from kernelctl.frontend.inference.merges import VALUE, Point
from kernelctl.frontend.source import set_displays
from kernelctl.frontend.source.numba_signatures import array_type
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library, Namespace
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.reference import arithmetic
from kernelctl.reference.containers import checked_set, new_set
from kernelctl.reference.conversions import UNSET, Fault, merge
from kernelctl.reference.library import outside, written_argument
from kernelctl.reference.memory import Memory
from kernelctl.reference.races import READ, WRITE

Node = TypeVar("Node", bound=ast.AST)

OPERATORS: dict[type, arithmetic.Binary] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: arithmetic.multiply,
    ast.Div: arithmetic.divide,
    ast.FloorDiv: arithmetic.floor_divide,
    ast.Mod: arithmetic.modulo,
    ast.Pow: arithmetic.power,
    ast.LShift: arithmetic.shift_left,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.MatMult: operator.matmul,
}
_SCATTERING = ("at", "fill_diagonal", "place", "put", "put_along_axis", "putmask")
_UPDATES_AT = {
    **dict.fromkeys(["add.at", "subtract.at"], "adds to"),
    "multiply.at": "multiplies",
    **{f"{x}.at": f"applies np.{x} to" for x in ("minimum", "maximum")},
}
_UNCHANGED = (
    *(ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.keyword, ast.Starred),
    *(ast.JoinedStr, ast.FormattedValue, ast.Expr, ast.Pass, ast.Break, ast.Return),
    *(ast.Yield, ast.Global, ast.Nonlocal),
    *(ast.expr_context, ast.cmpop, ast.unaryop, ast.boolop),
)


class Inlining(Protocol):
    """One function at one call path."""

    function: ParsedFunction
    namespace: dict[str, Any]
    memory: Memory

    def joined(self, node: Any, point: Point) -> dict[str, Any]: ...
    def resolve(self, symbol: Any) -> Any: ...
    def attribute(self, value: Any, name: str) -> Any: ...
    def keyed(self, node: Any, items: Any) -> Any: ...
    def call_site(self, node: ast.Call) -> Callable[[Any], Any]: ...


def _refuse(what: str) -> None:
    raise outside(what)


def _is_set(value: Any, name: str) -> Any:
    if value is UNSET:
        raise Fault("UnboundLocalError", f"'{name}' is unset, because no assignment to it has run")
    return value


def variable(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def placed(new: Node, old: ast.AST) -> Node:
    return ast.copy_location(new, old)


class ExpressionTranslator(ast.NodeVisitor):
    """Makes new nodes and changes no old one. Syntax that it does not know cannot run."""

    def __init__(self, inlining: Inlining, watch_arrays: bool) -> None:
        self.watch_arrays = watch_arrays
        self.inlining = inlining
        self.function = inlining.function
        self.maybe_unset: set[str] = set()

    def embed(self, value: Any) -> ast.expr:
        """An expression for any object, under a name that no user can spell."""
        if isinstance(value, ast.expr):
            return value
        name = f"<{id(value)}>"
        self.inlining.namespace[name] = value
        return variable(name)

    def call(self, node: ast.AST, function: Any, *arguments: Any) -> ast.expr:
        return placed(ast.Call(self.embed(function), [*map(self.embed, arguments)], []), node)

    def rebuilt(self, node: Any) -> Any:
        def child(value: Any) -> Any:
            if isinstance(value, list):
                return [child(item) for item in value]
            return self.visit(value) if isinstance(value, ast.AST) else value

        return placed(type(node)(**{key: child(x) for key, x in ast.iter_fields(node)}), node)

    def generic_visit(self, node: ast.AST) -> Any:
        if isinstance(node, _UNCHANGED):
            return self.rebuilt(node)
        refusal = self.call(node, _refuse, type(node).__name__)
        return placed(ast.Expr(refusal), node) if isinstance(node, ast.stmt) else refusal

    visit_Constant = generic_visit

    def touched(self, node: ast.expr, kind: str = READ) -> ast.expr:
        """An operand, which if it is an array is accessed in full."""
        value = self.visit(node)
        if not self.watch_arrays or isinstance(node, ast.Constant | ast.BinOp | ast.Starred):
            return value
        return self.call(node, self.inlining.memory.touch, value, ast.unparse(node), kind)

    def merged(self, node: ast.AST, value: ast.expr) -> ast.expr:
        kind = self.inlining.joined(node, "value").get(VALUE)
        return value if kind is None else self.call(node, merge, value, kind)

    def outer_value(self, node: ast.expr) -> Any:
        """What a dotted outer name stands for, or None."""
        if isinstance(node, ast.Name) and node.id not in self.function.local_names:
            return self.inlining.namespace.get(node.id)
        if isinstance(node, ast.Attribute) and (owner := self.outer_value(node.value)) is not None:
            with_members = isinstance(owner, Library | Namespace)
            return self.inlining.attribute(owner, node.attr) if with_members else None
        return None

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = placed(variable(node.id), node)
        is_unsure = node.id in self.maybe_unset or ast.Delete in self.function.kinds
        return self.call(node, _is_set, name, node.id) if is_unsure else name

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self.touched(node.left), self.touched(node.right)
        if self.inlining.joined(node, "value"):
            return self.call(node, arithmetic.fractional_power, left, right)
        return self.call(node, OPERATORS[type(node.op)], left, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Invert):
            return self.call(node, arithmetic.invert, self.touched(node.operand))
        return placed(ast.UnaryOp(node.op, self.touched(node.operand)), node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operand = self.visit if isinstance(node.ops[0], ast.Is | ast.IsNot) else self.touched
        left, *rest = map(operand, (node.left, *node.comparators))
        return placed(ast.Compare(left, node.ops, rest), node)

    def visit_IfExp(self, node: ast.expr) -> ast.expr:
        return self.merged(node, self.rebuilt(node))

    visit_BoolOp = visit_IfExp

    def visit_Set(self, node: ast.Set) -> ast.expr:
        items, is_copied = set_displays.plan(node, self.function.parents.get(node))
        if any(isinstance(x, ast.Starred) for x in items):
            return self.call(node, checked_set, self.rebuilt(node))
        made = self.call(node, new_set, self.visit(placed(ast.List(items, ast.Load()), node)))
        return self.call(node, set, made) if is_copied else made

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        parts = (part and self.visit(part) for part in (node.lower, node.upper, node.step))
        return self.call(node, slice, *parts)

    def place(self, node: ast.Subscript) -> tuple[ast.expr, ast.expr, str]:
        return self.visit(node.value), self.visit(node.slice), ast.unparse(node.value)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if isinstance(kind := self.outer_value(node.value), type) and np.generic in kind.mro():
            return self.embed(array_type(BY_NUMPY_NAME[np.dtype(kind).name], node))
        return self.merged(node, self.call(node, self.inlining.memory.load, *self.place(node)))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if (known := self.outer_value(node)) is not None:
            return self.embed(known)
        return self.call(node, self.inlining.attribute, self.visit(node.value), node.attr)

    def callee(self, node: ast.Call) -> ast.expr:
        """Found when it is first called, since a branch that never runs may name anything."""
        return self.call(node, self.inlining.call_site(node), self.visit(node.func))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        scatters = getattr(node.func, "attr", "") in _SCATTERING  # maybe to just one element
        is_watched = self.watch_arrays or (scatters and type(self.inlining.memory) is not Memory)
        if is_watched and (call := self.watched_call(node)):
            return self.merged(node, placed(call, node))
        arguments, keywords = map(self.visit, node.args), map(self.visit, node.keywords)
        return self.merged(
            node, placed(ast.Call(self.callee(node), [*arguments], [*keywords]), node)
        )

    def watched_call(self, node: ast.Call) -> ast.Call | None:
        """A call of one of NumPy's functions or methods, with its accesses to arrays noted."""
        symbol, owner = self.outer_value(node.func), getattr(node.func, "value", None)
        is_method = symbol is None and isinstance(node.func, ast.Attribute)
        if not (is_method or isinstance(symbol, Library)):
            return None
        name = node.func.attr if is_method else symbol.name.partition(".")[2]  # type: ignore[attr-defined]
        written = written_argument(name, is_method)
        if written is None:
            return None
        operands = [owner] * is_method + node.args
        named = {x.arg: x.value for x in node.keywords}
        target = named.get("out") or (operands[written] if 0 <= written < len(operands) else None)
        scatters = "where" in named or name.rpartition(".")[2] in _SCATTERING
        if scatters and target and type(target) is not ast.Starred:
            return self.scattering_call(node, name, target)
        kinds = [WRITE if number == written else READ for number in range(len(node.args) + 1)]
        callee = self.callee(node)
        if is_method and owner:
            method = self.call(
                node, self.inlining.attribute, self.touched(owner, kinds.pop(0)), name
            )
            callee = self.call(node, self.inlining.call_site(node), method)
        keywords = [
            ast.keyword(x.arg, self.touched(x.value, WRITE if x.arg == "out" else READ))
            for x in node.keywords
        ]
        return ast.Call(callee, [*map(self.touched, node.args, kinds)], keywords)

    def scattering_call(self, node: ast.Call, name: str, target: ast.expr) -> ast.Call:
        """A call that writes only some elements of `target`."""

        def operand(x: ast.expr) -> ast.expr:
            if x is not target:
                return self.touched(x)
            kind = _UPDATES_AT.get(name, WRITE)
            return self.call(x, self.inlining.memory.watch, self.visit(x), ast.unparse(x), kind)

        function: Any = node.func
        callee = self.callee(node)
        if getattr(function, "value", None) is target:
            method = self.call(node, self.inlining.attribute, operand(target), name)
            callee = self.call(node, self.inlining.call_site(node), method)
        keywords = [ast.keyword(x.arg, operand(x.value)) for x in node.keywords]
        call = placed(ast.Call(callee, [*map(operand, node.args)], keywords), node)
        return self.call(node, self.inlining.memory.note_changes, call)  # type: ignore[return-value]
