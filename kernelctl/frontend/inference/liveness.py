"""Which variables each branch or loop assigns, and which are read later. Sets are bit masks."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import all_nodes, assigned_in_expressions, nodes_of_scope

Compound = ast.If | ast.For | ast.While


class _Exits(NamedTuple):
    """What is live where `break` and `continue` go."""

    on_break: int = 0
    on_continue: int = 0
    on_raise: int = 0  # in the clauses of the `try` statements around here, so live throughout


class Liveness:
    """It errs toward live, which costs at most a variable that nobody reads."""

    def __init__(self, function: ParsedFunction, at_yield: Sequence[str] = ()) -> None:
        """Each `yield` assigns `at_yield`. Those, and what closures read, are live throughout."""
        self._function, self._at_yield = function, at_yield
        self._bits: dict[str, int] = {}
        self._read: dict[ast.AST, int] = {}
        self._exposed: dict[ast.AST, int] = {}
        self._assigned: dict[ast.AST, dict[str, list[ast.stmt]]] = {}
        self._after: dict[ast.AST, int] = {}
        self._at_head: dict[ast.AST, int] = {}
        self._always = {*at_yield, *function.read_later}
        self._before(function.tree.body, 0, _Exits())

    def is_live_after(self, statement: ast.AST, name: str) -> bool:
        return name in self._always or bool(self._after[statement] & self._bits.get(name, 0))

    def is_live_at_head(self, loop: ast.AST, name: str) -> bool:
        """Or at the start of an `except`, or for a `try`, of its `finally`."""
        return name in self._always or bool(self._at_head[loop] & self._bits.get(name, 0))

    def assigned(self, statement: Compound) -> dict[str, list[ast.stmt]]:
        """The statements that assign each name in its body or header, in source order."""
        if statement not in self._assigned:
            self._assigned[statement] = self._collect(statement.body, self._own(statement, {}))
        return self._assigned[statement]

    def changed(self, statement: Compound | ast.Try) -> list[str]:
        """The names that it assigns anywhere, its `else` included."""
        if isinstance(statement, ast.Try):
            return list(self._collect([statement], {}))
        return list(
            self._collect(statement.orelse, {name: [] for name in self.assigned(statement)})
        )

    def _collect(
        self, body: list[ast.stmt], found: dict[str, list[ast.stmt]]
    ) -> dict[str, list[ast.stmt]]:
        for inner in body:
            if isinstance(inner, Compound):
                for name, statements in self.assigned(inner).items():
                    found.setdefault(name, []).extend(statements)
                self._collect(inner.orelse, found)
            elif isinstance(inner, ast.Try):
                for name in filter(None, (handler.name for handler in inner.handlers)):
                    found.setdefault(name, []).append(inner)
                clauses = (x for handler in inner.handlers for x in handler.body)
                self._collect([*inner.body, *clauses, *inner.orelse, *inner.finalbody], found)
            else:
                self._own(inner, found)
        return found

    def _own(
        self, statement: ast.stmt, found: dict[str, list[ast.stmt]]
    ) -> dict[str, list[ast.stmt]]:
        """Add what a statement assigns outside its blocks."""
        is_yield = type(statement) is ast.Expr and type(statement.value) is ast.Yield
        for name in self._at_yield if is_yield else _targets(statement):
            found.setdefault(name, []).append(statement)
        if self._function.assigned_in_expressions:
            parts = (x for x in ast.iter_child_nodes(statement) if isinstance(x, ast.expr))
            for name in assigned_in_expressions(nodes_of_scope(parts)):
                found.setdefault(name, []).append(ast.Pass())  # which is no step of a reduction
        for name in self._function.cells:  # the name stays bound to its cell
            found.pop(name, None)
        return found

    def _bit(self, name: str) -> int:
        return self._bits.setdefault(name, 1 << len(self._bits))

    def _reads(self, root: ast.AST) -> int:
        if root not in self._read:
            mask, both = 0, getattr(root, "target", None) if type(root) is ast.AugAssign else None
            for node in all_nodes(root):
                if type(node) is ast.Name and (type(node.ctx) is not ast.Store or node is both):
                    mask |= self._bit(node.id)
            self._read[root] = mask
        return self._read[root]

    def _without_targets(self, live: int, statement: ast.stmt) -> int:
        for name in _targets(statement):
            live &= ~self._bit(name)
        return live

    def _before(self, body: list[ast.stmt], live: int, exits: _Exits) -> int:
        live |= exits.on_raise
        for statement in reversed(body):
            if isinstance(statement, ast.Try):
                live = self._before_try(statement, live, exits)
            elif isinstance(statement, ast.If):
                self._after[statement] = live
                then = self._before(statement.body, live, exits)
                live = then | self._before(statement.orelse, live, exits)
                live |= self._reads(statement.test)
            elif isinstance(statement, ast.For | ast.While):
                live = self._before_loop(statement, live, exits)
            elif isinstance(statement, ast.Break | ast.Continue):
                live = exits[isinstance(statement, ast.Continue)]
            elif isinstance(statement, ast.Return | ast.Raise):
                live = self._reads(statement)
            else:
                live = self._without_targets(live, statement) | self._reads(statement)
            live |= exits.on_raise
        return live

    def _before_try(self, node: ast.Try, after: int, exits: _Exits) -> int:
        if node.finalbody:
            leaving = after | exits.on_break | exits.on_continue
            after = self._at_head[node] = self._before(node.finalbody, leaving, exits)
            exits = exits._replace(on_raise=self._before(node.finalbody, 0, exits))
            self._before(node.finalbody, leaving, exits)  # so that its own statements see it all
        self._after[node], caught = after, exits.on_raise
        for handler in node.handlers:
            live = self._before(handler.body, after, exits)
            self._at_head[handler] = live = live & ~self._bit(handler.name or "")
            caught |= live | (self._reads(handler.type) if handler.type else 0)
        after = self._before(node.orelse, after, exits)
        return self._before(node.body, after, exits._replace(on_raise=caught))

    def _before_loop(self, loop: ast.For | ast.While, after: int, exits: _Exits) -> int:
        # What an iteration reads before setting it is independent of what follows: find it once.
        if loop not in self._exposed:
            exposed = self._without_targets(self._before(loop.body, 0, _Exits()), loop)
            header = loop.target if isinstance(loop, ast.For) else loop.test
            self._exposed[loop] = exposed | self._reads(header)
        head = self._exposed[loop] | after | self._before(loop.orelse, after, exits)
        self._after[loop], self._at_head[loop] = after, head
        self._before(loop.body, head, _Exits(after, head, exits.on_raise))
        return head | (self._reads(loop.iter) if isinstance(loop, ast.For) else 0)


def _targets(statement: ast.stmt) -> Iterator[str]:
    pending: list[ast.expr] = []
    if isinstance(statement, ast.FunctionDef):
        yield statement.name
    elif isinstance(statement, ast.Assign | ast.Delete):
        pending = statement.targets[::-1]
    elif isinstance(statement, ast.For | ast.AugAssign | ast.AnnAssign):
        pending = [statement.target] if getattr(statement, "value", True) else []
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Name):
            yield target.id
        elif isinstance(target, ast.Tuple | ast.List):
            pending += target.elts[::-1]
        elif isinstance(target, ast.Starred):
            pending.append(target.value)
