"""Calls: casts, built-in functions, and the way into helpers."""

import ast
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any

from kernelctl.errors import suggest
from kernelctl.frontend.arrays import calling
from kernelctl.frontend.arrays.library import ARRAY_FUNCTIONS, METHODS, NAMESPACES
from kernelctl.frontend.arrays.unsupported import HINTS
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.lowering.builtins import FUNCTIONS, element_type
from kernelctl.frontend.lowering.inlining import inline
from kernelctl.frontend.lowering.printing import print_call
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.scalars.maths import CONSTANTS, SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.mixed import as_promoted
from kernelctl.frontend.scalars.numbers import cast, convert, promote, warn_if_wrapped
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import LIBRARY_TYPES, Library, scalar_type_of
from kernelctl.frontend.values import (
    WHOLE,
    Pending,
    Scalar,
    Static,
    Tuple,
    Unreadable,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Operation
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F64

_POW = Library("builtins.pow")  # an operator, so it takes integers of any size
_PRINT = Static(Library("builtins.print"))
_KNOWN = frozenset([*FUNCTIONS, *SCALAR_FUNCTIONS, *CONSTANTS, *LIBRARY_TYPES, "builtins.print"])
_KNOWN |= {*ARRAY_FUNCTIONS, *NAMESPACES}
_HINTS = {
    **HINTS,
    "fsum": "use np.sum of an array, or a loop",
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
    name = name.partition(".")[0]
    hint = _HINTS.get(name) or "write it with loops, or call it outside the kernel"
    if name not in _HINTS and name not in dir(Library(module).load()):
        alike = (str(Library(x)).rpartition(".")[2] for x in _KNOWN if x.startswith(f"{module}."))
        hint = suggest(name, alike) or "check its spelling"
    elif name not in _HINTS and module == "numpy":
        alike = (x.removeprefix("numpy.") for x in ARRAY_FUNCTIONS if x.startswith("numpy."))
        for near in get_close_matches(name, sorted(alike), n=1, cutoff=0.65):
            hint = f"the nearest that works is np.{near}; or {hint}"
    raise context.error(f"{member} is not in the kernel language", hint)


def call_for_value(context: Context, node: ast.Call) -> Value:
    result = call(context, node)
    if isinstance(result, Unreadable):
        raise context.error(f"what this call returns {result.problem}", result.hint)
    return result


def call(context: Context, node: ast.Call) -> Value | Unreadable:
    for_arrays = partial(calling.argument, context)
    if isinstance(node.func, ast.Attribute) and node.func.attr in METHODS:
        owner = context.operand(node.func.value)
        if isinstance(owner, View | Pending | Scalar):
            values, keywords = _arguments(context, node, for_arrays)
            return calling.call_method(context, node.func.attr, [owner, *values], keywords)
    callee = context.evaluate(node.func)
    if callee == _PRINT:
        return print_call(context, node)
    symbol = callee.symbol if isinstance(callee, Static) else None
    kind = scalar_type_of(symbol)
    if isinstance(symbol, Library):
        require_known(context, symbol)
        if calling.takes_arrays(symbol):
            return calling.call_function(context, symbol, *_arguments(context, node, for_arrays))
    elif not (kind or isinstance(symbol, ParsedFunction)):
        is_named = isinstance(getattr(node.func, "value", node.func), ast.Name)
        name = f"{ast.unparse(node.func)!r}, which is " if is_named else ""
        hint = "a kernel can call plain Python functions, other kernels, math and np"
        raise context.error(f"cannot call {name}{describe(callee)}", hint)
    is_builtin = isinstance(symbol, Library) and not kind
    evaluate = context.evaluate_listed if is_builtin and symbol != _POW else context.stored
    values, keywords = _arguments(context, node, evaluate)
    if kind:
        return _cast(context, kind, values, keywords)
    if isinstance(symbol, Library):
        return _call_library(context, symbol, values, keywords)
    assert symbol is not None
    if context.intrinsics and symbol.function in context.intrinsics:
        return _intrinsic(context, context.intrinsics[symbol.function], values)
    return inline(context, node, symbol, values, keywords)


def _arguments(
    context: Context, node: ast.Call, evaluate: Callable[[ast.expr], Value]
) -> tuple[list[Value], dict[str, Value]]:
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
        text = value.symbol
        try:
            value = literal(float(text))
        except ValueError:
            hint = 'write a number, or float("inf")'
            raise context.error(f"{text!r} is not a number", hint) from None
    if isinstance(value, View):
        hint = f"convert an array with astype({to}), or index it"
        raise context.error(f"{to}() takes one number, not {describe(value)}", hint)
    number = context.as_scalar(value)
    if to.element.is_float or to.element.bits > number.element.bits:
        warn_if_wrapped(context, number, "widened")
    if to.weak:
        return to_python(context, to.element, number)
    if number.cases and number.element.is_float and to.element.is_integer:
        # An integer wraps, where a float saturates.
        return by_case(context, lambda x: _cast(context, to, [x], {}), [number])
    if number.deferred:
        number.deferred.require(to.element.bits if to.element.is_integer else WHOLE)
    return Scalar(cast(number, to.element))


def _call_library(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    function = FUNCTIONS.get(member.name) or SCALAR_FUNCTIONS.get(member.name)
    if function is None:
        raise context.error(f"cannot call {member}", _HINTS["linalg"])
    require_arguments(context, str(member), function, values, keywords)
    if reduced := calling.call_python_reduction(context, member, values):
        return reduced
    if member.name not in FUNCTIONS:
        for value in (*values, *keywords.values()):
            context.as_scalar(value)
    return function(context, *values, **keywords)


def _intrinsic(context: Context, operator: str, values: list[Value]) -> Value:
    if operator in ("bitcast", "truncate"):
        operand = context.as_scalar(values[1])
        source = convert(context, operand, operand.element)
        return Scalar(Operation(operator, element_type(context, values[0], F64), (source,)))
    operands = [as_promoted(context, context.as_scalar(value)) for value in values]
    result = promote(context, (operand.type for operand in operands))
    converted = [convert(context, operand, result.element) for operand in operands]
    return Scalar(build.apply(operator, *converted), result.weak)
