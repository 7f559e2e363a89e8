"""Rewrites nested functions and comprehensions, which stay what they are for CPython to run."""

import ast
from collections.abc import Callable
from copy import copy
from typing import Any, Self

from kernelctl.frontend.source.desugaring import Builtin
from kernelctl.frontend.source.scopes import function_def
from kernelctl.frontend.source.symbols import Library
from kernelctl.reference.containers import new_set
from kernelctl.reference.expressions import ExpressionTranslator, placed


class ScopeTranslator(ExpressionTranslator):
    ticker: Callable[[], None] | None  # called at every iteration

    def body(self) -> list[ast.stmt]:
        """The statements of its function."""
        raise NotImplementedError

    def start_function(self) -> None:
        """Forget what held in the function around this one."""
        self.maybe_unset = set(self.function.free_names)

    def inside(self, scope: ast.AST) -> Self:
        inner = copy(self)
        inner.function = self.function.nested[scope]
        inner.start_function()
        return inner

    def signature(self, old: ast.arguments, with_defaults: bool = True) -> ast.arguments:
        """Without its annotations."""
        first, middle, last = (
            [ast.arg(x.arg) for x in group] for group in (old.posonlyargs, old.args, old.kwonlyargs)
        )
        rest, named = (x and ast.arg(x.arg) for x in (old.vararg, old.kwarg))
        defaults = [self.visit(x) for x in old.defaults if with_defaults]
        by_name = [self.visit(x) if x and with_defaults else None for x in old.kw_defaults]
        return ast.arguments(first, middle, rest, last, by_name, named, defaults)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        tree = function_def(node.name, self.signature(node.args), self.inside(node).body())
        tree.decorator_list = [
            self.call(x, self.inlining.call_site(x), self.visit(x))  # type: ignore[arg-type]
            for x in node.decorator_list
        ]
        return tree

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        body = self.inside(node).visit(node.body)
        return placed(ast.Lambda(self.signature(node.args), body), node)

    def target(self, node: ast.expr) -> ast.expr:
        """A comprehension's, which CPython assigns, so it must be only names."""
        is_plain = not any(isinstance(x, ast.Attribute | ast.Subscript) for x in ast.walk(node))
        return node if is_plain else placed(ast.Tuple([], ast.Store()), node)

    def visit_GeneratorExp(self, node: Any) -> ast.expr:
        inner, clauses = self.inside(node), list[ast.comprehension]()
        for clause in node.generators:
            items = (inner if clauses else self).visit(clause.iter)
            items = self.call(clause.iter, self.inlining.memory.elements, items)
            tests = [inner.visit(test) for test in clause.ifs]
            if self.ticker:
                tests.insert(0, ast.UnaryOp(ast.Not(), self.call(node, self.ticker)))
            clauses.append(ast.comprehension(self.target(clause.target), items, tests, 0))
        parts = (node.key, node.value) if type(node) is ast.DictComp else (node.elt,)
        kind: Any = ast.ListComp if type(node) is ast.SetComp else type(node)
        made = placed(kind(*map(inner.visit, parts), clauses), node)
        return self.call(node, new_set, made) if type(node) is ast.SetComp else made

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """`int | np.integer` is a tuple, since some classes are only symbols here."""
        call: Any = self.function.parents.get(node)
        callee = call.func if type(call) is ast.Call and node in call.args[1:] else None
        if type(node.op) is ast.BitOr and callee and str(self.outer_value(callee)) == "isinstance":
            sides: list[ast.expr] = [node]
            while isinstance(sides[0], ast.BinOp):
                sides[:1] = sides[0].left, sides[0].right
            return placed(ast.Tuple([*map(self.visit, sides)], ast.Load()), node)
        return super().visit_BinOp(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """Symbols for one class are equal, and may not be identical."""
        compared: Any = super().visit_Compare(node)
        if isinstance(self.outer_value(node.comparators[0]), Library):
            signs: dict[type, ast.cmpop] = {ast.Is: ast.Eq(), ast.IsNot: ast.NotEq()}
            compared.ops = [signs.get(type(sign), sign) for sign in node.ops]
        return compared

    def visit_Builtin(self, node: Builtin) -> ast.expr:
        return self.embed(self.inlining.resolve(Library(node.name)))

    def visit_Import(self, node: ast.stmt) -> ast.stmt:
        """The imported names are among the outer ones."""
        return ast.Pass()

    visit_ImportFrom = visit_Import
