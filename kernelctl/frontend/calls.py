"""Calls: casts, built-in functions, and the way into helpers."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from kernelctl.errors import suggest
from kernelctl.frontend.context import Context
from kernelctl.frontend.functions import FUNCTIONS, element_type
from kernelctl.frontend.inlining import inline
from kernelctl.frontend.maths import CONSTANTS, SCALAR_FUNCTIONS, to_python
from kernelctl.frontend.numbers import cast, convert, promote
from kernelctl.frontend.parsing import ParsedFunction
from kernelctl.frontend.printing import print_call
from kernelctl.frontend.symbols import LIBRARY_TYPES, Library, scalar_type_of
from kernelctl.frontend.values import Scalar, Static, Tuple, Unreadable, Value, describe, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Operation
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F64

_PRINT = Static(Library("builtins.print"))
_KNOWN = frozenset([*FUNCTIONS, *SCALAR_FUNCTIONS, *CONSTANTS, *LIBRARY_TYPES, "builtins.print"])
_LOOP_HINT = "write it as a loop over the elements"
_HINTS = {
    **dict.fromkeys(["sum", "fsum", "prod", "dot", "mean", "any", "all", "cumsum"], _LOOP_HINT),
    **dict.fromkeys(["float16", "half"], "half precision is not supported; use f32"),
    **dict.fromkeys(["complex", "complex64", "complex128"], "keep the two parts as real numbers"),
    **dict.fromkeys(["ndindex", "ndenumerate", "nditer"], "write one loop for each axis"),
    "isinstance": "compare x.dtype with a type such as f32",
    "ord": "write the character's number",
    "random": "make the random numbers outside, and pass them in an array",
}


def require_known(context: Context, member: Library) -> None:
    if member.name in _KNOWN:
        return
    module, _, name = member.name.partition(".")
    hint = _HINTS.get(name) or "write it with loops, or call it outside the kernel"
    if name not in _HINTS and name not in dir(Library(module).load()):
        alike = (str(Library(x)).rpartition(".")[2] for x in _KNOWN if x.startswith(f"{module}."))
        hint = suggest(name, alike) or "check its spelling"
    raise context.error(f"{member} is not in the kernel language", hint)


def call_for_value(context: Context, node: ast.Call) -> Value:
    result = call(context, node)
    if isinstance(result, Unreadable):
        raise context.error(f"what this call returns {result.problem}", result.hint)
    return result


def call(context: Context, node: ast.Call) -> Value | Unreadable:
    callee = context.evaluate(node.func)
    if callee == _PRINT:
        return print_call(context, node)
    symbol = callee.symbol if isinstance(callee, Static) else None
    kind = scalar_type_of(symbol)
    if isinstance(symbol, Library):
        require_known(context, symbol)
    elif not (kind or isinstance(symbol, ParsedFunction)):
        is_named = isinstance(getattr(node.func, "value", node.func), ast.Name)
        name = f"{ast.unparse(node.func)!r}, which is " if is_named else ""
        hint = "a kernel can call plain Python functions, other kernels, math and np"
        raise context.error(f"cannot call {name}{describe(callee)}", hint)
    values, keywords = _arguments(context, node, lists=isinstance(symbol, Library))
    if kind:
        return _cast(context, kind, values, keywords)
    if isinstance(symbol, Library):
        return _call_library(context, symbol, values, keywords)
    assert symbol is not None
    if context.intrinsics and symbol.function in context.intrinsics:
        return _intrinsic(context, context.intrinsics[symbol.function], values)
    return inline(context, node, symbol, values, keywords)


def _arguments(
    context: Context, node: ast.Call, lists: bool
) -> tuple[list[Value], dict[str, Value]]:
    evaluate = context.evaluate_listed if lists else context.evaluate
    values: list[Value] = []
    for argument in node.args:
        if not isinstance(argument, ast.Starred):
            values.append(evaluate(argument))
        elif isinstance(spread := context.evaluate(argument.value), Tuple):
            values += spread.items
        else:
            hint = "pass each value by itself"
            raise context.error(f"* needs a tuple, not {describe(spread)}", hint, node=argument)
    keywords: dict[str, Value] = {}
    for keyword in node.keywords:
        if keyword.arg is None or keyword.arg in keywords:
            hint = "write name=value"
            raise context.error("each keyword must be named, and only once", hint, node=keyword)
        keywords[keyword.arg] = evaluate(keyword.value)
    return values, keywords


def _cast(context: Context, to: ScalarType, values: list[Value], keywords: dict[str, Any]) -> Value:
    if keywords or len(values) > 1:
        raise context.error(f"{to}() takes one number", f"write {to}(value)")
    value = values[0] if values else literal(0)
    if isinstance(value, Static) and isinstance(value.symbol, str) and to.element.is_float:
        try:
            value = literal(float(value.symbol))
        except ValueError:
            hint = 'write a number, or float("inf")'
            raise context.error(f"{value.symbol!r} is not a number", hint) from None
    number = context.as_scalar(value)
    return to_python(to.element, number) if to.weak else Scalar(cast(number, to.element))


@cache
def _signature(function: Callable[..., Value]) -> inspect.Signature:
    return inspect.signature(function)


def _call_library(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    function = FUNCTIONS.get(member.name) or SCALAR_FUNCTIONS[member.name]
    try:
        _signature(function).bind(context, *values, **keywords)
    except TypeError as error:
        _, *parameters = _signature(function).parameters.values()
        shown = ", ".join(str(x.replace(annotation=x.empty, default=x.empty)) for x in parameters)
        hint = f"in a kernel it is {member}({shown})"
        raise context.error(f"wrong arguments for {member}: {error}", hint) from None
    if member.name not in FUNCTIONS:
        for value in (*values, *keywords.values()):
            context.as_scalar(value)
    return function(context, *values, **keywords)


def _intrinsic(context: Context, operator: str, values: list[Value]) -> Value:
    if operator in ("bitcast", "truncate"):
        operand = context.as_scalar(values[1])
        source = convert(context, operand, operand.element)
        return Scalar(Operation(operator, element_type(context, values[0], F64), (source,)))
    operands = [context.as_scalar(value) for value in values]
    result = promote(context, (operand.type for operand in operands))
    converted = [convert(context, operand, result.element) for operand in operands]
    return Scalar(build.apply(operator, *converted), result.weak)
