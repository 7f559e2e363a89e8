"""Lists, dicts and sets that are written out.

A list that is only read is lowered as a tuple, which needs no heap and so works on a GPU:

    steps = [(0, 1), (1, 0)]              steps = ((0, 1), (1, 0))
    for dx, dy in steps: ...       ->     for dx, dy in steps: ...
"""

import ast
from collections.abc import Callable
from typing import Any

from kernelctl.frontend.containers.functions import in_library
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import join_of
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.source import set_displays
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import Class, Instance, Scalar, Tuple, Value, View
from kernelctl.lazy import dataclass

_MOST_AS_TUPLE = 32  # items, since a run-time index into a tuple tests for each
_READERS = ("builtins.len", "builtins.enumerate", "builtins.zip", "numpy.")


@dataclass(frozen=True)
class _Single(Class):
    """The `[x]` of `[x] * n`, which need not be made."""

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return self._repeat if name in ("__mul__", "__rmul__") else None

    def _repeat(self, context: Context, instance: Instance, times: Value) -> Value:
        return in_library(context, "lists.filled", *instance.items, times)


def _is_only_read(context: Context, use: ast.AST) -> bool:
    """Whether a tuple would mean the same as a list there."""
    match context.frame.function.parents.get(use):
        case ast.Subscript(value, index, ast.Load()):
            return value is use and _is_one_index(context, index)
        case ast.For(iter=source) | ast.comprehension(iter=source):
            return source is use
        case ast.Compare(_, [ast.In() | ast.NotIn()], [searched]):
            return searched is use
        case ast.Assign([ast.Tuple(names)]):
            return not any(isinstance(x, ast.Starred) for x in names)
        case ast.Call(function):
            called = outer_symbol(context, function)
            name = called.name if isinstance(called, Library) else ""
            return name.startswith(_READERS) and not name.endswith((".at", ".shuffle"))
    return False


def _is_one_index(context: Context, index: ast.expr) -> bool:
    held = context.variables.get(getattr(index, "id", ""))
    return not isinstance(index, ast.Slice) and not isinstance(held, Instance)


def _uses(context: Context, node: ast.AST) -> list[ast.AST]:
    """The expression itself, or else each other mention of the name that it is assigned to."""
    function = context.frame.function
    own_names = function.bound_names - function.parameter_names
    match function.parents.get(node):
        case ast.Assign([ast.Name(name) as target]) if name in own_names:
            uses = (x for x in ast.walk(function.tree) if getattr(x, "id", None) == name)
            return [x for x in uses if x is not target]
    return [node]


def _is_load(use: ast.AST) -> bool:
    return not isinstance(getattr(use, "ctx", None), ast.Store | ast.Del)


def _stays_constant(context: Context, node: ast.AST) -> bool:
    """Whether it is only read, itself or through a name that nothing else assigns."""
    return all(_is_load(x) and _is_only_read(context, x) for x in _uses(context, node))


def _is_for_numpy(context: Context, node: ast.AST, depth: int = MAX_RANK) -> bool:
    """Whether only NumPy's functions read it, as it is or inside other such lists."""

    def is_passed(use: ast.AST) -> bool:
        match parent := context.frame.function.parents.get(use):
            case ast.List():
                return depth > 0 and _is_for_numpy(context, parent, depth - 1)
            case ast.Call(function):
                called = getattr(outer_symbol(context, function), "name", "")
                return called.startswith("numpy.") and _is_only_read(context, use)
        return False

    return all(_is_load(x) and is_passed(x) for x in _uses(context, node))


def _consists_of(item: Value, *kinds: type) -> bool:
    if isinstance(item, Tuple):
        return all(_consists_of(x, *kinds) for x in item.items)
    return isinstance(item, kinds)


def _items(context: Context, nodes: list[ast.expr]) -> Tuple:
    return Tuple(tuple([context.fixed(context.stored(x)) for x in nodes]))


def _fill(context: Context, made: Value, nodes: list[ast.expr], add: str, add_all: str) -> Value:
    for x in nodes:
        if isinstance(x, ast.Starred):
            call_method(context, made, add_all, context.evaluate(x.value))
        else:
            call_method(context, made, add, context.stored(x))
    return made


def _list(context: Context, node: ast.List) -> Value:
    if any(isinstance(x, ast.Starred) for x in node.elts):
        return _fill(context, in_library(context, "lists.make_list"), node.elts, "append", "extend")
    items, parent = _items(context, node.elts), context.frame.function.parents.get(node)
    if len(items.items) == 1 and isinstance(parent, ast.BinOp) and type(parent.op) is ast.Mult:
        return Instance(items.items, _Single())
    is_short = 0 < len(items.items) <= _MOST_AS_TUPLE
    if is_short and _consists_of(items, Scalar, View) and _is_for_numpy(context, node):
        return items
    if is_short and _consists_of(items, Scalar):
        shell = getattr(join_of(items.items).form, "shell", None)
        if not is_union(shell) and _stays_constant(context, node):
            return items
    return in_library(context, "lists.display", items)


def as_list(context: Context, call: ast.AST, items: Tuple) -> Value:
    """The list that a call gives, whose length is a constant."""
    is_only_read = context.frame.library_call or _stays_constant(context, call)
    return items if is_only_read else in_library(context, "lists.display", items)


def _set(context: Context, node: ast.Set) -> Value:
    parent = context.frame.function.parents.get(node)
    is_plain = not any(isinstance(x, ast.Starred) for x in node.elts)
    if is_plain and isinstance(parent, ast.Compare) and _is_only_read(context, node):
        return _items(context, node.elts)
    nodes, is_copied = set_displays.plan(node, parent)
    if is_copied:
        items = in_library(context, "lists.display", _items(context, nodes))
        made = in_library(context, "sets.make_set", items)
        return in_library(context, "sets.make_set", made)
    return _fill(context, in_library(context, "sets.make_set"), nodes, "add", "update")


def _dict(context: Context, node: ast.Dict) -> Value:
    pairs: list[Value] = []
    made = in_library(context, context.rules.new_dict)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is not None:
            pairs.append(_items(context, [key, value]))
            continue
        _add_pairs(context, made, pairs)
        call_method(context, made, "update", context.evaluate(value))
    _add_pairs(context, made, pairs)
    return made


def _add_pairs(context: Context, made: Value, pairs: list[Value]) -> None:
    if pairs:
        call_method(context, made, "update", Tuple(tuple(context.rules.pairs(context, pairs))))
    pairs.clear()


RULES: dict[type, Callable[..., Value]] = {ast.List: _list, ast.Set: _set, ast.Dict: _dict}
