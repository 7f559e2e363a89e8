"""Lowers a call, by what is called: a method, a cast, a built-in, the library or a helper."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from kernelctl.boundary.records import RecordDtype, RecordType
from kernelctl.errors import exception_name
from kernelctl.frontend.arrays import functions
from kernelctl.frontend.containers import functions as containers
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.iterators.extremes import are_numbers, extreme_item
from kernelctl.frontend.iterators.unpacking import call_with_star, spread
from kernelctl.frontend.lowering import library, protocols
from kernelctl.frontend.lowering.attributes import attribute_of
from kernelctl.frontend.lowering.builtins import FUNCTIONS, element_type
from kernelctl.frontend.lowering.conditions import truth_of
from kernelctl.frontend.lowering.functions import call_helper
from kernelctl.frontend.lowering.primitives import PRIMITIVES
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.lowering.type_tests import TYPE_TESTS
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.lowering.vocabulary import (
    HINTS,
    array_function,
    method,
    plain_method,
    require_known,
)
from kernelctl.frontend.scalars.complex_maths import from_parts
from kernelctl.frontend.scalars.complex_numbers import require_real
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.mixed import as_promoted
from kernelctl.frontend.scalars.numbers import (
    cast,
    checked,
    convert,
    paired,
    promote,
    warn_if_wrapped,
)
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.scopes.closures import closure_class
from kernelctl.frontend.scopes.keywords import named
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library, exception_class, scalar_type_of
from kernelctl.frontend.text.classes import BUILTINS, text_class
from kernelctl.frontend.text.messages import new_exception
from kernelctl.frontend.text.printing import print_call
from kernelctl.frontend.values import (
    NONE,
    WHOLE,
    Instance,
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
from kernelctl.ir.types import BOOL, F64
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import Mapped

_POW = Library("builtins.pow")  # an operator, so it takes integers of any size
_PRINT = Static(Library("builtins.print"))
_EXTREMES = ("builtins.min", "builtins.max")


def call_for_value(context: Context, node: ast.Call) -> Value:
    result = call(context, node)
    if isinstance(result, Unreadable):
        raise context.error(f"what this call returns {result.problem}", result.hint)
    return result


def call(context: Context, node: ast.Call) -> Value | Unreadable:
    if len(node.args) == 1 and type(node.args[0]) is ast.Starred:
        member = outer_symbol(context, node.func)
        if isinstance(member, Library) and member.name in containers.SPREAD:
            return call_with_star(context, node, member)
    for_arrays = partial(functions.argument, context)
    is_member = isinstance(node.func, ast.Attribute) and outer_symbol(context, node.func) is None
    if isinstance(node.func, ast.Attribute) and is_member:
        owner, name = context.operand(node.func.value), node.func.attr
        if _is_mapped(owner):
            return _call_mapped(context, owner, name, node)
        if bound := protocols.bound_method(context, owner, name):
            values, keywords = _arguments(context, node, _reader_of(context, owner))
            return bound(*values, **keywords)
        if plain := plain_method(owner, name):
            values, keywords = _arguments(context, node, context.evaluate)
            require_arguments(context, f".{name}", plain, [owner, *values], keywords)
            return plain(context, owner, *values)
        if isinstance(owner, View | Pending | Scalar) and (found := method(name)):
            if isinstance(owner, Scalar) and owner.weak:
                hint = f"call np.{name}, or cast it with f64() or i64()"
                raise context.error(f"{describe(owner)} has no method {name!r}", hint)
            values, keywords = _arguments(context, node, for_arrays)
            return functions.call(context, f".{name}", found, [owner, *values], keywords)
        callee = context.visit(node.func, lambda *_: attribute_of(context, owner, name))
    else:
        callee = context.evaluate(node.func)
    if _is_mapped(callee):
        return _call_mapped(context, callee, "__call__", node)
    if bound := protocols.bound_method(context, callee, "__call__"):
        values, keywords = _arguments(context, node, _reader_of(context, callee))
        return bound(*values, **keywords)
    if closure := closure_class(callee):
        values, keywords = _arguments(context, node, context.stored)
        return call_helper(context, node, closure.function, values, keywords, False, callee)
    if callee == _PRINT:
        return print_call(context, node)
    if function := library.function_in(callee):
        return _call_in_library(context, function, *_arguments(context, node, for_arrays))
    symbol = callee.symbol if isinstance(callee, Static) else None
    if isinstance(symbol, type) and context.frame.library_call:
        from kernelctl.frontend.objects.classes import construct

        values, keywords = _arguments(context, node, context.stored)
        return construct(context, symbol, *values, **keywords)
    if raised := exception_class(symbol):
        arguments = _arguments(context, node, context.evaluate)
        return new_exception(context, "raise", exception_name(raised), *arguments)
    kind = scalar_type_of(symbol)
    if isinstance(symbol, Library):
        if symbol.name in containers.FUNCTIONS:
            return containers.call(context, symbol, *_arguments(context, node, context.stored))
        if symbol.name == "numpy.random.RandomState":  # a class, so that isinstance takes it
            from kernelctl.frontend.drawing import make

            return make(context, "RandomState", *_arguments(context, node, context.stored))
        require_known(context, symbol)
        if found := array_function(symbol.name):
            reader = containers.reader_for(context, symbol, node) or for_arrays
            values, keywords = _arguments(context, node, reader)
            if _has_records(symbol, (*values, *keywords.values())):
                return _call_on_records(context, symbol, values, keywords)
            return functions.call(context, str(symbol), found, values, keywords)
        if functions.is_ufunc(symbol.name):
            values, keywords = _arguments(context, node, for_arrays)
            is_abs = symbol.name == "builtins.abs" and len(values) == 1
            own = protocols.call_method(context, values[0], "__abs__") if is_abs else None
            return own or functions.call_ufunc(context, symbol, values, keywords)
        if symbol.name in TYPE_TESTS:
            values, keywords = _arguments(context, node, context.stored)
            require_arguments(context, str(symbol), TYPE_TESTS[symbol.name], values, keywords)
            return TYPE_TESTS[symbol.name](context, *values, **keywords)
    elif not (kind or isinstance(symbol, ParsedFunction)):
        is_named = isinstance(getattr(node.func, "value", node.func), ast.Name)
        name = f"{ast.unparse(node.func)!r}, which is " if is_named else ""
        hint = "a kernel can call plain Python functions, kernels and its own library, but no C"
        raise context.error(f"cannot call {name}{describe(callee)}", hint)
    evaluate: Callable[[ast.expr], Value] = context.stored
    if isinstance(symbol, Library) and not kind and symbol != _POW:
        evaluate = containers.reader_for(context, symbol, node) or context.evaluate_listed
    elif kind and not kind.weak:  # an array stays lazy, and numbers in brackets need no list
        is_listed = any(type(x) is ast.List for x in node.args)
        evaluate = for_arrays if is_listed else context.inexact
    values, keywords = _arguments(context, node, evaluate)
    if kind:
        return _cast(context, kind, values, keywords)
    if isinstance(symbol, Library) and _has_records(symbol, (*values, *keywords.values())):
        return _call_on_records(context, symbol, values, keywords)
    if isinstance(symbol, Library):
        return _call_builtin(context, symbol, values, keywords)
    assert symbol is not None
    if context.intrinsics and symbol.function in context.intrinsics:
        return _intrinsic(context, context.intrinsics[symbol.function], values)
    return call_helper(context, node, symbol, values, keywords)


def _reader_of(context: Context, owner: Value) -> Callable[[ast.expr], Value]:
    takes_arrays = isinstance(owner, Instance) and owner.cls.takes_arrays
    return partial(functions.argument, context) if takes_arrays else context.stored


def _has_records(member: Library, values: Sequence[Value]) -> bool:
    def is_structured(value: Value) -> bool:
        if isinstance(value, Tuple):
            return any(map(is_structured, value.items))
        if isinstance(value, Instance):
            return isinstance(getattr(value.cls, "type", None), RecordType)
        return isinstance(value, Static) and isinstance(value.symbol, RecordDtype)

    return member.name.startswith("numpy.") and any(map(is_structured, values))


def _call_on_records(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    from kernelctl.frontend.arrays import records

    return records.call(context, str(member), values, keywords)


def _is_mapped(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.symbol, Mapped)


def _call_mapped(context: Context, owner: Any, name: str, node: ast.Call) -> Value:
    from kernelctl.frontend.mapped.ufuncs import call_method

    values, keywords = _arguments(context, node, partial(functions.argument, context))
    return call_method(context, owner.symbol, name, values, keywords)


def _arguments(
    context: Context, node: ast.Call, evaluate: Callable[[ast.expr], Value]
) -> tuple[list[Value], dict[str, Value]]:
    values = spread(context, node.args, evaluate)
    keywords: dict[str, Value] = {}
    for keyword in node.keywords:
        value = evaluate(keyword.value)
        new = {keyword.arg: value} if keyword.arg else named(context, value)
        for name in sorted(new.keys() & keywords.keys()):
            raise context.error(f"{name!r} is given twice", "give each keyword once", node=keyword)
        keywords |= new
    return values, keywords


def _is_array_like(value: Value) -> bool:
    if isinstance(value, Instance):
        return value.cls.builtin in ("builtins.list", "builtins.range")
    return isinstance(value, View | Pending | Tuple)


def _cast(context: Context, to: ScalarType, values: list[Value], keywords: dict[str, Any]) -> Value:
    if len(values) == 1 and not (to.weak or keywords) and _is_array_like(values[0]):
        dtype = Static(ScalarKind(to.element))
        return functions.FUNCTIONS["numpy.asarray"].lower(context, values[0], dtype)
    if to.element.is_complex:
        return _complex(context, to, values, keywords)
    if values and text_class(values[0]) and to.element.is_bool:
        values = [protocols.call_method(context, values[0], "__len__") or NONE, *values[1:]]
    elif values and text_class(values[0]):
        kind = "float" if to.element.is_float else "int"
        values, keywords = [context.text.parsed(context, kind, values, keywords)], {}
    if keywords or len(values) > 1:
        raise context.error(f"{to}() takes one number", f"write {to}(value)")
    value = values[0] if values else literal(0)
    special = (
        "__float__" if to.element.is_float else "__bool__" if to.element.is_bool else "__int__"
    )
    value = protocols.call_method(context, value, special) or value
    if to == (BOOL, True) and not isinstance(value, Scalar):
        value = Scalar(truth_of(context, value))
    if isinstance(value, View):
        hint = f"convert an array with astype({to}), or index it"
        raise context.error(f"{to}() takes one number, not {describe(value)}", hint)
    number = context.as_scalar(value)
    if not to.element.is_bool:
        require_real(context, number, to)
    if converted := context.rules.cast(context, number, to):
        return converted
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


def _complex(
    context: Context, to: ScalarType, values: list[Value], keywords: dict[str, Value]
) -> Scalar:
    require_arguments(context, str(to), lambda context, real=0, imag=0: NONE, values, keywords)
    given = dict(zip(("real", "imag"), values, strict=False)) | keywords
    first = given.get("real", literal(0))
    if text_class(first):
        raise context.error("a kernel cannot read a complex number from text", "use float() twice")
    first = protocols.call_method(context, first, "__complex__") or first
    number = checked(context.as_scalar(first))
    if "imag" in given:
        number = from_parts(context, number, context.as_scalar(given["imag"]))
    return Scalar(cast(number, to.element), to.weak)


def _call_in_library(
    context: Context, function: FunctionType, values: list[Value], keywords: dict[str, Value]
) -> Value:
    """A call that library code makes of its own helpers, or of a primitive."""
    if function.__module__ == "kernelctl.library.strings.primitives":
        return context.text.PRIMITIVES[function.__name__](context, *values, **keywords) or NONE
    if function.__module__ == "kernelctl.library.containers.primitives":
        from kernelctl.frontend.containers import primitives

        return primitives.PRIMITIVES[function.__name__](context, *values, **keywords) or NONE
    if function.__module__ == "kernelctl.library.objects":
        from kernelctl.frontend.objects import classes

        return classes.PRIMITIVES[function.__name__](context, *values, **keywords) or NONE
    if function.__module__ != "kernelctl.library.primitives":
        return library.expand(context, function, values, keywords)
    return PRIMITIVES[function.__name__](context, *values, **keywords) or NONE


def _call_builtin(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    special = protocols.BUILTINS.get(member.name)
    if special and values and (bound := protocols.bound_method(context, values[0], special)):
        return bound(*values[1:], **keywords)
    if member.name in BUILTINS:
        return context.text.builtin(context, str(member), values, keywords)
    function = FUNCTIONS.get(member.name) or SCALAR_FUNCTIONS.get(member.name)
    if function is None:
        hint = HINTS.get(member.name.removeprefix("numpy."), "check its spelling")
        raise context.error(f"cannot call {member}", hint)
    if member.name in _EXTREMES and values and (keywords or not are_numbers(values)):
        return extreme_item(context, member, values, keywords)
    require_arguments(context, str(member), function, values, keywords)
    if member.name in _EXTREMES and len(values) == 1 and isinstance(values[0], View):
        return library.call_library("python.extreme", context, Static(str(member)), *values)
    if member.name not in FUNCTIONS:
        for value in (*values, *keywords.values()):
            context.as_scalar(value)
    return context.rules.function(str(member), function)(context, *values, **keywords)


def _intrinsic(context: Context, operator: str, values: list[Value]) -> Value:
    if operator in ("bitcast", "truncate"):
        operand = context.as_scalar(values[1])
        source = convert(context, operand, operand.element)
        return Scalar(Operation(operator, element_type(context, values[0], F64), (source,)))
    operands = [as_promoted(context, context.as_scalar(value)) for value in values]
    result = promote(context, (operand.type for operand in operands))
    converted = [convert(context, operand, result.element) for operand in operands]
    value = paired(*converted) if operator == "complex" else build.apply(operator, *converted)
    return Scalar(value, result.weak)
