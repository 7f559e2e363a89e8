"""Lowers the library's calls of C functions."""

from typing import Any

from kernelctl.frontend.arrays.elements import note_write
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.values import NONE, Scalar, Value, View, literal
from kernelctl.ir.build import ZERO, multiply
from kernelctl.ir.nodes import Call, Expression, Operation
from kernelctl.ir.types import BOOL, F64, I64, POINTER
from kernelctl.library.foreign import provider_of


def _passed(value: Scalar | View) -> Expression:
    if isinstance(value, Scalar):
        return cast(value, value.element)
    array = value.as_array()
    distance = multiply(array.offset, 1 if array.bytewise else array.element.size)
    return array.base if distance == ZERO else Operation("advance", POINTER, (array.base, distance))


def call_c(context: Context, name: Any, dtype: Value, *arguments: Any) -> Value:
    provider = provider_of(name.symbol)
    if not provider.is_installed:
        message = f"this calls {provider.title}, which needs the package {provider.package}"
        raise context.error(message, provider.remedy)
    views = [x for x in arguments if isinstance(x, View)]
    for view in views:
        context.reads.append(view.origins)
        note_write(context, view)
    arrays = tuple(view.as_array() for view in views)
    results = () if dtype == NONE else (context.names.variable(element_type(context, dtype, F64)),)
    passed = tuple(map(_passed, arguments))
    context.emit(Call(results, name.symbol, passed, context.span, None, arrays, arrays))
    return Scalar(results[0]) if results else NONE


def address_in_c(context: Context, name: Any) -> Value:
    variable = context.names.variable(I64)
    context.emit(Call((variable,), name.symbol, (), context.span))
    return Scalar(variable)


def can_call_c(context: Context, provider: Any) -> Value:
    if not provider_of(provider.symbol).is_installed:
        return literal(False)
    return Scalar(context.let(Operation("calls_c", BOOL, ())), True)
