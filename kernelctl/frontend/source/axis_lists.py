"""Rewrites a list with an item for each axis as a tuple, whose length can then be a rank.

    shape = list(x.shape)             shape = tuple(x.shape)
    shape[axis] = 1             ->    shape = tuple([1 if k == axis else n
    return np.zeros(shape)                           for k, n in enumerate(shape)])
                                      return np.zeros(shape)

That is the same wherever no second name, and no running loop, can see the list change.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

from kernelctl.frontend.source.desugaring import builtin
from kernelctl.frontend.source.scopes import (
    SCOPES,
    all_nodes,
    is_used_at_once,
    load,
    placed,
    store,
)

_READERS = ("len", "list", "max", "min", "sorted", "sum", "tuple")
_ITERATORS = ("enumerate", "reversed", "zip")
_TAKE_AXES = ("reshape", "transpose")
_NEED_LISTS = ("at", "block", "shuffle")

# X is the list, and A and B are the arguments. The other capitals are temporaries.
_STORE = "X = tuple([V if i == K % len(X) else x for i, x in enumerate(X)])"
_DROP = "K %= len(X); X = tuple([X[i + (i >= K)] for i in range(len(X) - 1)])"
_METHODS = {
    ("append", 1): "X += (A,)",
    ("extend", 1): "X += tuple(A)",
    ("reverse", 0): "X = X[::-1]",
    ("pop", 0): "V = X[-1]; X = X[:-1]",
    ("pop", 1): f"K = A; V = X[K]; {_DROP}",
    ("insert", 2): "K = A; V = B; K = max(K + len(X), 0) if K < 0 else min(K, len(X));"
    "X = tuple([V if i == K else X[i - (i > K)] for i in range(len(X) + 1)])",
}


def _expanded(template: str, at: Any, name: str, *arguments: ast.expr) -> list[Any]:
    given = dict(zip("AB", arguments, strict=False))

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id in given or len(node.id) > 1:
                return given.get(node.id) or builtin(node.id)
            return ast.Name(name if node.id == "X" else f"{name}.{node.id}", node.ctx)

    tree = ast.parse(template)
    for node in all_nodes(tree):
        if node._attributes:
            del node.lineno  # type: ignore[attr-defined]
    return [placed(Filler().visit(x), at) for x in tree.body]


def _as_tuple(node: Any) -> ast.expr:
    if type(node) is ast.List:
        return placed(ast.Tuple(node.elts, ast.Load()), node)
    return placed(ast.Call(builtin("tuple"), [node], []), node)


def _called(node: Any) -> str:
    """The name of the plain function that a node calls."""
    return getattr(node.func, "id", "") if type(node) is ast.Call else ""


def _makes_list(node: Any) -> bool:
    is_display = type(node) is ast.List and type(node.ctx) is ast.Load
    return is_display or type(node) is ast.ListComp or _called(node) == "list"


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.Name, ast.expr]]:
    """Each name of an assignment whose own value is written out."""
    match target, value:
        case ast.Name() as name, _:
            yield name, value
        case ast.Tuple(names), ast.Tuple(values) if ast.Starred not in map(type, names + values):
            for pair in zip(names, values, strict=False):
                yield from _pairs(*pair)


def _is_of_numpy(callee: ast.expr) -> bool:
    match callee:
        case ast.Attribute(ast.Name("np" | "numpy"), name):
            return name not in _NEED_LISTS
        case ast.Attribute(ast.Name("math"), "prod"):
            return True
        case ast.Attribute(owner, name):
            return name in _TAKE_AXES or (name not in _NEED_LISTS and _is_of_numpy(owner))
    return False


class _Lists:
    def __init__(self, tree: ast.FunctionDef) -> None:
        self.tree, self.nodes = tree, all_nodes(tree)
        self.parents: dict[ast.AST, Any] = {
            child: node for node in self.nodes for child in ast.iter_child_nodes(node)
        }
        self.uses: dict[str, list[ast.Name]] = defaultdict(list)
        self.values: dict[str, list[ast.expr]] = defaultdict(list)
        self.assigned: dict[ast.Name, ast.expr] = {}
        self.targets: dict[ast.expr, str] = {}  # the name that each is assigned or added to
        barred = set()
        for node in self.nodes:
            match node:
                case ast.Name(name):
                    self.uses[name].append(node)
                case ast.Assign([target], value):
                    for variable, given in _pairs(target, value):
                        self.values[variable.id].append(given)
                        self.assigned[variable], self.targets[given] = given, variable.id
                case ast.AugAssign(ast.Name(name), ast.Add(), value):
                    self.targets[value] = name
                case ast.Global(names) | ast.Nonlocal(names):
                    barred.update(names)
                case ast.arg(name) | ast.FunctionDef(name):
                    barred.add(name)
        self.names = set(self.values)
        self.names = {x for x in self.values.keys() - barred if self._describes_axes(x)}
        while lost := {x for x in self.names if not all(map(self._is_fine, self.uses[x]))}:
            self.names -= lost

    def _around(self, node: ast.AST, *kinds: type) -> Iterator[ast.AST]:
        while (node := self.parents.get(node, self.tree)) is not self.tree:
            if type(node) in kinds:
                yield node

    def _describes_axes(self, name: str) -> bool:
        callees = (getattr(self.parents[x], "func", None) for x in self.uses[name])
        is_given = any(getattr(x, "attr", "") in _TAKE_AXES for x in callees)
        return is_given or self._is_per_axis(load(name))

    def _is_per_axis(self, node: ast.AST, seen: tuple[str, ...] = ()) -> bool:
        """Whether it is a rank, or its length follows from one."""
        parts: list[Any] = []
        match node:
            case ast.Attribute(_, "shape" | "ndim"):
                return True
            case ast.Name(name) if name not in seen and len(seen) < 3:
                parts, seen = self.values.get(name, []), (*seen, name)
            case ast.List(items):
                starred = (x.value for x in items if type(x) is ast.Starred)
                if "slice" in map(_called, items):
                    return True
                parts = list(starred)
            case ast.Subscript(whole, ast.Slice()) | ast.ListComp(_, [ast.comprehension(_, whole)]):
                parts = [whole]
            case ast.BinOp(ast.List() as left, ast.Mult(), right):
                parts = [left, right]
            case ast.BinOp(left, ast.Add() | ast.Sub(), right) if len(seen) < 3:
                parts = [x for x in (left, right) if type(x) is not ast.BinOp or self._is_list(x)]
            case ast.Call(ast.Name(name), given) if name in (*_ITERATORS, "len", "list", "range"):
                parts = given
        return any(self._is_per_axis(x, seen) for x in parts)

    def _leaves(self, node: Any) -> list[Any]:
        """The operands that a list is joined, repeated or cut from."""
        leaves, pending = [], [node]
        for part in pending:
            match part:
                case ast.BinOp(left, ast.Add(), right):
                    pending += [left, right]
                case ast.BinOp(ast.List() as whole, ast.Mult()) | ast.Subscript(whole, ast.Slice()):
                    pending.append(whole)
                case _:
                    leaves.append(part)
        return leaves

    def _is_list(self, node: ast.AST) -> bool:
        return all(_makes_list(x) or getattr(x, "id", "") in self.names for x in self._leaves(node))

    def _whole(self, node: Any) -> Any:
        """The largest list that is made from this one."""
        leaf = node
        while leaf in self._leaves(parent := self.parents[node]) and self._is_list(parent):
            node = parent
        return node

    def _is_read(self, node: Any, name: str = "") -> bool:
        """Whether only its items are used, and at once. `name` is the list that they come from."""
        match parent := self.parents[node]:
            case ast.Subscript(whole, index, ast.Load()):
                return whole is node and type(index) is not ast.Slice
            case ast.For(iter=source):
                inside = (x for x in self.uses.get(name, ()) if parent in self._around(x, ast.For))
                may_change = any(self._around(parent, *SCOPES)) or any(map(self._edit_of, inside))
                return source is node and not may_change
            case ast.comprehension(iter=source):
                return source is node and is_used_at_once(self.parents[parent], self.parents)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [searched]):
                return searched is node
            case ast.Starred() | ast.Assign([ast.Tuple()]):
                return type(getattr(parent, "ctx", ast.Load())) is ast.Load
            case ast.keyword():
                return _is_of_numpy(self.parents[parent].func)
            case ast.Call(callee) if _called(parent) in _ITERATORS:
                return self._is_read(parent, name)
            case ast.Call(callee, given):
                is_only = given == [node] and not parent.keywords
                return (is_only and _called(parent) in _READERS) or _is_of_numpy(callee)
        return False

    def _edit_of(self, use: ast.Name) -> Any:
        """The statement that changes the list through this use of its name."""
        parent = self.parents[use]
        outer = self.parents.get(parent)
        match parent:
            case ast.AugAssign(target, ast.Add()) if target is use:
                return parent
            case ast.Subscript(whole, index, ast.Store() | ast.Del()) if whole is use:
                outer = self.parents[outer] if type(outer) is ast.Tuple else outer
                targets = getattr(outer, "targets", [getattr(outer, "target", None)])
                is_simple = isinstance(outer, ast.Assign | ast.AugAssign | ast.Delete)
                if is_simple and len(targets) == 1 and type(index) is not ast.Slice:
                    return outer if type(outer) is ast.Assign or targets == [parent] else None
            case ast.Attribute(_, method) if type(outer) is ast.Call and outer.func is parent:
                statement = self.parents[outer]
                is_plain = not outer.keywords and ast.Starred not in map(type, outer.args)
                is_taken = method == "pop" and type(statement) is ast.Assign
                if is_plain and (method, len(outer.args)) in _METHODS:
                    return statement if is_taken or type(statement) is ast.Expr else None
        return None

    def _is_fine(self, use: ast.Name) -> bool:
        """Whether a tuple can stand for the list here."""
        edit = self._edit_of(use)
        if not edit and type(use.ctx) is ast.Load:
            whole = self._whole(use)
            is_copied = whole is not use and self._is_assigned(whole)
            return is_copied or self._is_read(whole, use.id)
        if any(self._around(use, *SCOPES)):
            return False
        if edit:
            return not self._changes_type(use, edit)
        value = self.assigned.get(use)
        return value is not None and type(value) is not ast.Name and self._is_list(value)

    def _changes_type(self, use: ast.Name, edit: ast.stmt) -> bool:
        """Whether a loop may give the tuple another length, or fill its places one by one."""
        values = self.values[use.id]
        loops = {next(self._around(x, ast.For, ast.While), None) for x in (edit, *values)}
        if len(loops) == 1:
            return False
        keeps_length = type(getattr(self.parents[use], "ctx", None)) is ast.Store
        items = (x for value in values for y in self._leaves(value) for x in getattr(y, "elts", ()))
        return not keeps_length or any(getattr(x, "value", 0) is None for x in items)

    def _is_assigned(self, node: ast.expr) -> bool:
        return self.targets.get(node) in self.names

    def _stored(self, target: Any, value: ast.expr, at: ast.stmt) -> list[Any]:
        match target:
            case ast.Subscript(ast.Name(name), index) if name in self.names:
                return _expanded(f"V = A; K = B; X[K]; {_STORE}", at, name, value, index)
            case ast.Tuple(targets):
                names = [f"item.{at.col_offset}.{k}" for k in range(len(targets))]
                parts: list[ast.expr] = [store(x) for x in names]
                if ast.Starred not in map(type, targets):
                    each = zip(targets, map(load, names), strict=True)
                    first = placed(ast.Assign([ast.Tuple(parts, ast.Store())], value), at)
                    return [first, *(x for pair in each for x in self._stored(*pair, at))]
        return [placed(ast.Assign([target], value), at)]

    def _edited(self, name: str, node: Any) -> list[Any]:
        match node:
            case ast.AugAssign(ast.Name(), _, value):
                return _expanded(_METHODS["extend", 1], node, name, value)
            case ast.AugAssign(ast.Subscript(_, index), operator, value):
                update = placed(ast.AugAssign(store(f"{name}.V"), operator, value), node)
                first = _expanded("K = A; V = X[K]", node, name, index)
                return [*first, update, *_expanded(_STORE, node, name)]
            case ast.Delete([ast.Subscript(_, index)]):
                return _expanded(_METHODS["pop", 1], node, name, index)
        statements, value = [], node.value
        match value:
            case ast.Call(ast.Attribute(ast.Name(owner), method), given) if owner in self.names:
                statements = _expanded(_METHODS[method, len(given)], node, owner, *given)
                value = load(f"{owner}.V")
        targets = getattr(node, "targets", ())
        return statements + [x for target in targets for x in self._stored(target, value, node)]

    def _numbered(self, name: str, edit: Any) -> list[Any]:
        """The new nodes all have the edit's place, so each gets a number to be told apart by."""
        statements = self._edited(name, edit)
        nodes: Any = all_nodes(ast.Module(statements, []))
        for number, node in enumerate(nodes):
            if all(getattr(node, x, None) == getattr(edit, x) for x in edit._attributes):
                node.number = number
        return statements

    def changes(self) -> dict[ast.AST, Callable[[Any], Any]]:
        """What to make of each node that changes, once its children have."""
        found: dict[ast.AST, Callable[[Any], Any]] = {}
        for node in self.nodes:
            if type(node) is ast.Name and node.id in self.names:
                if edit := self._edit_of(node):
                    found[edit] = partial(self._numbered, node.id)
            elif _makes_list(node):
                whole = self._whole(node)
                has_name = any(type(x) is ast.Name for x in self._leaves(whole))
                is_used = self._is_per_axis(whole) and self._needs_length(whole)
                if has_name or is_used or self._is_assigned(whole):
                    found[node] = _as_tuple
        return found

    def _needs_length(self, node: ast.expr) -> bool:
        """Whether a list without a name is read by what may need a constant length."""
        parent = self.parents[node]
        is_plain = type(node) is ast.List and ast.Starred not in map(type, node.elts)
        is_direct = type(node) not in (ast.BinOp, ast.Subscript) and _called(parent) == "tuple"
        is_argument = isinstance(parent, ast.Call | ast.keyword | ast.Starred)
        return is_argument and not (is_plain or is_direct) and self._is_read(node)


def with_tuples(tree: ast.FunctionDef) -> ast.FunctionDef:
    """The same tree, if it has no such list. No old node changes."""
    if not any(map(_makes_list, all_nodes(tree))):
        return tree
    lists = _Lists(tree)
    changes = lists.changes()
    affected: set[ast.AST] = set()
    for node in changes:
        while node not in affected:
            affected.add(node)
            node = lists.parents.get(node, tree)

    def rebuilt(old: Any) -> Any:
        if type(old) is list:
            return [x for y in map(rebuilt, old) for x in (y if type(y) is list else [y])]
        if not isinstance(old, ast.AST) or old not in affected:
            return old
        new = copy(old)
        for field, value in ast.iter_fields(old):
            setattr(new, field, rebuilt(value))
        return changes[old](new) if old in changes else new

    return rebuilt(tree)
