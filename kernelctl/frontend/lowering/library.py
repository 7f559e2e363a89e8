"""Expands the library's functions in place, with their arrays lazy and errors at the user's call.

library/primitives.py says how library code differs from a user's. Its f-strings, which are
made at compile time, are here too.
"""

import ast
import builtins
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any

from kernelctl.errors import InternalError
from kernelctl.frontend.arrays.nests import StatementLoops
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import watermark
from kernelctl.frontend.lowering.inlining import bind_arguments, run_function
from kernelctl.frontend.source.locating import library_definition
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import library_of, scalar_type_of
from kernelctl.frontend.state import Frame
from kernelctl.frontend.values import (
    Pending,
    Scalar,
    Static,
    Tuple,
    Unreadable,
    Value,
    describe,
)
from kernelctl.language.dialects import dialect_of
from kernelctl.lazy import dataclass

Function = Callable[..., Any]


@dataclass(slots=True)
class LibraryFrame(Frame):
    nest: StatementLoops | None = None  # of the statement for which it computes one element


@cache
def _parsed(function: Any) -> ParsedFunction:
    """The library is part of the compiler, so unlike a user's helper it needs no guards.

    Another function of the library stands for itself, and is parsed when it is called.
    """
    parsed = ParsedFunction(function.__name__, *library_definition(function), is_users=False)
    parsed.dialect = dialect_of(function)
    scope = vars(builtins) | function.__globals__
    parsed.scope_types -= {ast.ListComp}
    for inner in parsed.all_scopes():
        for name in {x.id for x in inner.own_nodes if type(x) is ast.Name} - inner.local_names:
            parsed.names[name] = library_of(scope[name]) or scope[name]
    parameters = inspect.signature(function).parameters.values()
    defaults = {x.name: x.default for x in parameters if x.default is not x.empty}
    parsed.defaults = {name: library_of(value) or value for name, value in defaults.items()}
    return parsed


def expand(
    context: Context,
    function: Function,
    values: Sequence[Value],
    keywords: Mapping[str, Value] | None = None,
    nest: StatementLoops | None = None,
) -> Value:
    """What a call of a library function gives."""
    parsed, caller = _parsed(function), context.frame
    path = (*caller.path, (watermark(context), 0, None, None))  # its loops share no inferred types
    frame = LibraryFrame(parsed, path, None, caller.constants, caller, library_call=context.span)
    frame.nest = nest or enclosing_nest(context)
    node, context.frame, context.node = context.node, frame, parsed.tree
    try:
        variables = bind_arguments(context, parsed, list(values), dict(keywords or {}))
    finally:
        context.frame, context.node = caller, node
    result = run_function(context, frame, variables)
    if isinstance(result, Unreadable):
        raise InternalError(f"what the library's {parsed.name} returns {result.problem}")
    if isinstance(result, Pending) and not caller.library_call and result not in values:
        return replace(result, operations=result.operations + 1)  # the user wrote just one
    return result


def enclosing_nest(context: Context) -> StatementLoops | None:
    return context.frame.nest if isinstance(context.frame, LibraryFrame) else None


def library_function(path: str) -> Function:
    """The one at a path such as "ranges.range_slice". Its module is imported on first use."""
    module, _, name = path.rpartition(".")
    function: Function = getattr(import_module(f"kernelctl.library.{module}"), name)
    return function


def call_library(path: str, context: Context, /, *values: Value, **keywords: Value) -> Value:
    return expand(context, library_function(path), values, keywords)


@cache
def lowering_of(function: Function, bound: Static | None = None) -> Function:
    """A library function in the form of the front end's own: it takes the context first.

    `bound` is its first argument, which the call does not spell.
    """

    def lower(context: Context, /, *values: Value, **keywords: Value) -> Value:
        return expand(context, function, (bound, *values) if bound else values, keywords)

    parameters = list(inspect.signature(function).parameters.values())[bool(bound) :]
    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_ONLY)
    lower.__signature__ = inspect.Signature([first, *parameters])  # type: ignore[attr-defined]
    return lower


def function_in(value: Value) -> FunctionType | None:
    """The library function or primitive that a value is. Only library code can name one."""
    is_function = isinstance(value, Static) and isinstance(value.symbol, FunctionType)
    return value.symbol if is_function else None  # type: ignore[union-attr]


def _shown(value: Value) -> str:
    if isinstance(value, Tuple):
        return ", ".join(map(_shown, value.items))
    if isinstance(value, Static):
        return str(scalar_type_of(value.symbol) or value.symbol)
    assert isinstance(value, Scalar) and value.known is not None
    return str(value.known)


def _formatted(context: Context, node: ast.JoinedStr) -> Value:
    if not context.frame.library_call:
        return context.text.joined_string(context, node)
    parts = (
        (describe if x.conversion == ord("r") else _shown)(context.operand(x.value))
        if isinstance(x, ast.FormattedValue)
        else _shown(context.operand(x))
        for x in node.values
    )
    return Static("".join(parts))


RULES: dict[type, Callable[..., Value]] = {ast.JoinedStr: _formatted}
