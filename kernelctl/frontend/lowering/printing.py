"""`print`, for debugging."""

import ast

from kernelctl.frontend.context import Context
from kernelctl.frontend.values import NONE, Scalar, Static, Tuple, Value, describe
from kernelctl.ir.nodes import Expression, Print

Part = str | Expression


def print_call(context: Context, node: ast.Call) -> Value:
    pieces = [_argument(context, argument) for argument in node.args]
    options = {"sep": " ", "end": "\n"}
    for keyword in node.keywords:
        value = context.evaluate(keyword.value)
        if keyword.arg in options and isinstance(value, Static) and isinstance(value.symbol, str):
            options[keyword.arg] = value.symbol
        elif keyword.arg != "flush":
            hint = 'write print(a, b, sep=", ")'
            raise context.error("print takes only literal 'sep' and 'end'", hint, node=keyword)
    parts = [*_joined(pieces, options["sep"]), options["end"]]
    for part in parts:
        if isinstance(part, str) and ("\0" in part or not _is_encodable(part)):
            hint = "leave that character out"
            raise context.error("print cannot write a NUL or a lone surrogate", hint)
    context.effects.append(frozenset())
    context.emit(Print(tuple(part for part in parts if part != ""), context.span))
    return NONE


def _is_encodable(text: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in text)


def _joined(pieces: list[list[Part]], separator: str) -> list[Part]:
    return [part for piece in pieces for part in (separator, *piece)][1:]


def _argument(context: Context, node: ast.expr) -> list[Part]:
    if isinstance(node, ast.JoinedStr):
        return [part for item in node.values for part in _argument(context, item)]
    if isinstance(node, ast.FormattedValue):
        value = context.evaluate(node.value)
        if node.format_spec:
            raise context.error("print takes no format specification", "write {x} alone")
        return _parts(context, value)
    return _parts(context, context.evaluate(node))


def _parts(context: Context, value: Value) -> list[Part]:
    if isinstance(value, Scalar):
        is_exact = value.weak and isinstance(value.known, int)
        return [str(value.known) if is_exact else value.expression]
    if isinstance(value, Tuple):
        inside = _joined([_parts(context, item) for item in value.items], ", ")
        return ["(", *inside, ",)" if len(value.items) == 1 else ")"]
    if isinstance(value, Static) and isinstance(value.symbol, str | None):
        return [str(value.symbol)]
    raise context.error(f"cannot print {describe(value)}", "print its elements in a loop")
