"""The variables through which an argument, written or hidden, reaches a kernel's code."""

from collections.abc import Mapping
from typing import NamedTuple

from kernelctl.ir import build
from kernelctl.ir.affine import Affine
from kernelctl.ir.definition import Argument, StrideInput
from kernelctl.ir.nodes import Array, Expression, Variable
from kernelctl.ir.signature import ArrayType, Layout, ScalarType, ValueType
from kernelctl.ir.types import I64, POINTER


class Inputs(NamedTuple):
    arguments: list[Argument]
    dimensions: dict[str, Variable]
    strides: list[StrideInput]


def extent_expression(extent: Affine, sizes: Mapping[str, Expression]) -> Expression:
    total: Expression = build.ZERO
    for name, factor in extent.terms.items():
        total = build.add(total, build.multiply(sizes[name], factor))
    return build.add(total, extent.constant)


def add_scalar(name: str, declared: ScalarType, inputs: Inputs) -> Variable:
    variable = Variable(name, declared.element)
    inputs.arguments.append(Argument(name, declared, "read", variable))
    return variable


def add_array(name: str, declared: ArrayType, layout: Layout, inputs: Inputs) -> Array:
    extents = []
    for axis, extent in enumerate(declared.shape):
        if extent is None:
            hidden = f"{name}.shape{axis}"
            inputs.dimensions[hidden] = Variable(hidden, I64)
            extent = Affine.atom(hidden)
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


def inputs_of(name: str, type: ValueType, layout: Layout) -> Inputs:
    """Those of a hidden argument. Nothing else decides them, so each use finds the same ones."""
    inputs = Inputs([], {}, [])
    if isinstance(type, ArrayType):
        add_array(name, type, layout, inputs)
    else:
        add_scalar(name, type, inputs)
    return inputs
