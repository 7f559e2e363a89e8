"""Calls of values that are already lowered, by the same rules as a call in the source."""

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
