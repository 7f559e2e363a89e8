"""A kernel's way in: its arguments as values."""

from typing import NamedTuple

from kernelctl.errors import ArgumentError, CompileError
from kernelctl.frontend import annotations
from kernelctl.frontend.context import Context
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.numbers import cast
from kernelctl.frontend.values import Scalar, View, literal
from kernelctl.frontend.variables import extent_expression
from kernelctl.ir import build
from kernelctl.ir.definition import Access, Argument, StrideInput
from kernelctl.ir.nodes import Array, Expression, Variable
from kernelctl.ir.signature import (
    ArrayType,
    ConstType,
    Extent,
    Layout,
    Parameter,
    ScalarType,
    Signature,
    Specialisation,
    ValueType,
)
from kernelctl.ir.types import I64, POINTER


class Inputs(NamedTuple):
    arguments: list[Argument]
    dimensions: dict[str, Variable]
    strides: list[StrideInput]


def bind_parameters(context: Context, signature: Signature, chosen: Specialisation) -> Inputs:
    """Give each parameter its value in the context."""
    given, constants, layouts = dict(chosen.types), dict(chosen.constants), dict(chosen.layouts)
    types = {x.name: _type_of(x, given) for x in signature.parameters}
    named = annotations.dimensions_of(types.values())
    annotations.refuse_shared_names(signature.parameters, named)
    inputs = Inputs([], {name: Variable(name, I64) for name in named}, [])
    for parameter in signature.parameters:
        name, declared = parameter.name, types[parameter.name]
        if isinstance(declared, ConstType):
            context.variables[name] = _constant(parameter, declared.scalar, constants)
        elif isinstance(declared, ScalarType):
            variable = Variable(name, declared.element)
            inputs.arguments.append(Argument(name, declared, "read", variable))
            context.variables[name] = Scalar(variable, declared.weak)
        else:
            array = _array(name, declared, layouts.get(name, Layout.CONTIGUOUS), inputs)
            context.extents.update(array.shape)
            context.variables[name] = View.whole(array, frozenset([name]), name)
    context.extents.update(inputs.dimensions.values())
    context.frame.dimensions = dict(inputs.dimensions)
    context.frame.constants = dict(context.variables)
    return inputs


def _type_of(parameter: Parameter, given: dict[str, ValueType]) -> ValueType | ConstType:
    name, found = parameter.name, parameter.type or given.get(parameter.name)
    if found is None:
        hint = f"annotate it, or give a value or a type, as in {name}='f32[n]'"
        raise ArgumentError(f"the type of {name!r} is not known", parameter.span, hint)
    if isinstance(found, ArrayType) and not 1 <= len(found.shape) <= MAX_RANK:
        message = f"{name!r} has {len(found.shape)} axes, and an array has 1 to {MAX_RANK}"
        raise CompileError(message, parameter.span, "merge some axes into one")
    return found


def _constant(parameter: Parameter, declared: ScalarType, constants: dict[str, float]) -> Scalar:
    value = constants.get(parameter.name, parameter.default)
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, int | float):
        raise ArgumentError(f"the constant {parameter.name!r} needs a number", parameter.span)
    exact = literal(value)
    return exact if exact.type == declared else Scalar(cast(exact, declared.element), declared.weak)


def _array(name: str, declared: ArrayType, layout: Layout, inputs: Inputs) -> Array:
    extents = []
    for axis, extent in enumerate(declared.shape):
        if extent is None:
            hidden = f"{name}.shape{axis}"
            inputs.dimensions[hidden] = Variable(hidden, I64)
            extent = Extent(0, ((hidden, 1),))
        extents.append(extent)
    shape = [extent_expression(extent, inputs.dimensions) for extent in extents]
    array = build.row_major(Variable(name, POINTER), declared.element, shape)
    if layout is not Layout.CONTIGUOUS:
        unit_axis = {Layout.ROWS: len(shape) - 1, Layout.COLUMNS: 0}.get(layout)
        strides: list[Expression] = [build.ONE] * len(shape)
        for axis in range(len(shape)):
            if axis != unit_axis:
                strides[axis] = variable = Variable(f"{name}.stride{axis}", I64)
                inputs.strides.append(StrideInput(variable, name, axis))
        array = array._replace(strides=tuple(strides), bytewise=layout is Layout.STRIDED)
    complete = ArrayType(declared.element, tuple(extents))
    inputs.arguments.append(Argument(name, complete, "unused", array, layout))
    return array


def with_access(context: Context, arguments: list[Argument]) -> tuple[Argument, ...]:
    read, written = frozenset().union(*context.reads), frozenset().union(*context.effects)
    names: list[Access] = ["unused", "read", "write", "read_write"]
    return tuple(
        x._replace(access=names[(x.name in read) + 2 * (x.name in written)])
        if isinstance(x.value, Array)
        else x
        for x in arguments
    )
