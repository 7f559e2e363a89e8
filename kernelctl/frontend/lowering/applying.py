"""Calls and operators on values that are already lowered, by the same rules as in the source."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.source.scopes import placed
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import Static, Value


class Given(ast.expr):
    """An expression whose value is at hand."""

    _fields = ()
    value: Value


def given(value: Value) -> Given:
    node = Given()
    node.value = value
    return node


def call_value(
    context: Context,
    callee: Value,
    values: Sequence[Value],
    keywords: Mapping[str, Value] | None = None,
) -> Any:
    named = [ast.keyword(name, given(value)) for name, value in (keywords or {}).items()]
    call = ast.Call(given(callee), list(map(given, values)), named)
    return context.visit(placed(call, context.node))


def call_builtin(context: Context, name: str, *values: Value) -> Any:
    return call_value(context, Static(Library(f"builtins.{name}")), values)


class OuterName(ast.expr):
    """An expression for a symbol of the snapshot."""

    _fields = ()
    symbol: Any
    name: str


def symbol_value(context: Context, symbol: Any, name: str) -> Value:
    node = OuterName()
    node.symbol, node.name = symbol, name
    return context.visit(placed(node, context.node))


def compare(context: Context, sign: ast.cmpop, left: Value, right: Value) -> Value:
    return context.visit(placed(ast.Compare(given(left), [sign], [given(right)]), context.node))


def binary(context: Context, sign: ast.operator, left: Value, right: Value) -> Value:
    return context.visit(placed(ast.BinOp(given(left), sign, given(right)), context.node))


def subscript(context: Context, owner: Value, key: Value) -> Value:
    return context.visit(placed(ast.Subscript(given(owner), given(key), ast.Load()), context.node))


def negated(context: Context, value: Value) -> Value:
    return context.visit(placed(ast.UnaryOp(ast.Not(), given(value)), context.node))
