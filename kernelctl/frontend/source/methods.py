"""Rewrites methods and closures as plain functions, which the compiler and the reference both run.

An instance is an immutable value, so an initialiser rebinds `self`, and returns it:

    def __init__(self, k):              def __init__(self, k):
        super().__init__(k)                 self = Base.__init__(self, k)
        self.scale = 1 / k                  scale = 1 / k
                                            self = with_field(self, "scale", scale)
                                            return self
"""

import ast
from copy import deepcopy
from types import FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.source.scopes import assignment, load, placed, store
from kernelctl.frontend.source.symbols import Intrinsic

UNCHANGED = Intrinsic("unchanged")
_WITH_FIELD = "<with field>"
_KEEPING = (
    *(ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.IfExp, ast.BoolOp),
    *(ast.Tuple, ast.List, ast.Set, ast.Dict),
)
_SCOPES = ast.FunctionDef | ast.Lambda


def _owner(function: FunctionType) -> str:
    """The start of a private name in its class, such as "_Spring"."""
    parts = function.__code__.co_qualname.split(".")
    return "_" + parts[-2].lstrip("_") if len(parts) > 1 else ""


def needs_rewriting(function: FunctionType) -> bool:
    code, private = function.__code__, _owner(function) + "__"
    is_private = len(private) > 2 and any(x.startswith(private) for x in code.co_names)
    return is_private or "__class__" in code.co_freevars


class Rewriter(ast.NodeTransformer):
    """Call it with a method's tree. It notes the outer names that the new tree needs."""

    def __init__(self, function: FunctionType, initialises: bool) -> None:
        self._owner, self._initialises = _owner(function), initialises
        self._self = function.__code__.co_varnames[0] if function.__code__.co_argcount else ""
        self._assigned: list[str] = []  # the fields that the statement so far sets
        self.names: dict[str, Any] = {}
        self.inherited: dict[str, str] = {}  # the method of a base that each name stands for

    def __call__(self, tree: ast.FunctionDef) -> ast.FunctionDef:
        tree = deepcopy(tree)
        if self._initialises:
            self._refuse_aliases(tree)
            tree.body.append(placed(ast.Return(None), tree.body[-1]))
        self.generic_visit(tree)
        return tree

    def _refuse_aliases(self, tree: ast.FunctionDef) -> None:
        for node in ast.walk(tree):
            children = ast.iter_child_nodes(node) if isinstance(node, _KEEPING) else ()
            if any(type(x) is ast.Name and x.id == self._self for x in children):
                hint = "an initialiser may only set its fields, read them, and pass it on"
                raise CompileError(f"{tree.name} keeps {self._self!r} before it is made", hint=hint)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _SCOPES):
            outer, self._initialises = self._initialises, False
            node = self.generic_visit(node)
            self._initialises = outer
            return node
        if not (self._initialises and isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)):
            return super().visit(node)
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Attribute):
            if node.value is None:
                return ast.copy_location(ast.Pass(), node)
            node = ast.copy_location(ast.Assign([node.target], node.value), node)
        fields = self._assigned = list[str]()
        statements: list[Any] = [self.generic_visit(node)]
        for name in fields:
            if isinstance(node, ast.AugAssign):
                before = ast.Attribute(load(self._self), name, ast.Load())
                statements.insert(0, assignment(self._local(name), before))
            statements.append(self._with_field(ast.Constant(name), load(self._local(name))))
        return [placed(statement, node) for statement in statements]

    def _local(self, field: str) -> str:
        return f"{self._self}_{field}\N{MIDDLE DOT}"

    def _with_field(self, *arguments: ast.expr) -> ast.stmt:
        self.names[_WITH_FIELD] = Intrinsic("with_field")
        return assignment(
            self._self, ast.Call(load(_WITH_FIELD), [load(self._self), *arguments], [])
        )

    def _inherited_call(self, node: Any, name: str, arguments: Any, keywords: Any) -> ast.expr:
        alias = f"super().{name}"
        self.inherited[alias] = name
        return placed(ast.Call(load(alias), [load(self._self), *arguments], keywords), node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if self._initialises:
            return placed(ast.Return(load(self._self)), node)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value if self._initialises else None:
            case ast.Call(ast.Attribute(ast.Name("object"), "__setattr__"), [ast.Name(own), *rest]):
                if own == self._self:
                    return placed(self._with_field(*map(self.visit, rest)), node)
            case ast.Call(ast.Attribute(owner, "__init__" | "__post_init__")) if _is_super(owner):
                return placed(assignment(self._self, self.visit(node.value)), node)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and _is_super(node.func.value):
            arguments, keywords = [*map(self.visit, node.args)], [*map(self.visit, node.keywords)]
            return self._inherited_call(node, node.func.attr, arguments, keywords)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr.startswith("__") and not node.attr.endswith("__"):
            node.attr = self._owner + node.attr
        if _is_super(node.value):
            return self._inherited_call(node, node.attr, [], [])  # a property
        is_own = getattr(node.value, "id", None) == self._self
        if self._initialises and is_own and isinstance(node.ctx, ast.Store):
            self._assigned.append(node.attr)
            return ast.copy_location(store(self._local(node.attr)), node)
        return self.generic_visit(node)


def _is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super" and not node.args


def taking_captured(function: FunctionType, tree: ast.FunctionDef) -> ast.FunctionDef:
    """A closure's tree, with a keyword parameter for each variable that it captures."""
    captured, tree = function.__code__.co_freevars, deepcopy(tree)
    for node in ast.walk(tree):
        if type(node) is ast.Nonlocal and (shared := set(node.names) & set(captured)):
            message = f"it assigns to {min(shared)!r}, which is outside the kernel"
            raise CompileError(message, hint="return the value, or write it to an array")
    tree.args.kwonlyargs += [ast.copy_location(ast.arg(name), tree) for name in captured]
    tree.args.kw_defaults += [None] * len(captured)
    return tree
