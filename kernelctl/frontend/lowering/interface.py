"""A kernel's ways in and out: its arguments as values, and what it does with them."""

from collections.abc import Iterable
from itertools import starmap

from kernelctl.errors import ArgumentError, CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.lowering import structures
from kernelctl.frontend.lowering.results import result_leaves
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.source import annotations
from kernelctl.frontend.source.guards import Hidden, is_hidden
from kernelctl.frontend.values import (
    CONSTANT,
    READ_ONLY,
    Scalar,
    Value,
    View,
    literal,
)
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import integer
from kernelctl.ir.definition import Access, Argument
from kernelctl.ir.inputs import Inputs, add_array, add_scalar, inputs_of
from kernelctl.ir.nodes import Array, Body, Variable
from kernelctl.ir.signature import (
    ArrayType,
    ConstType,
    Layout,
    Parameter,
    ScalarType,
    Signature,
    Specialisation,
    ValueType,
    spelt,
)
from kernelctl.ir.types import I64
from kernelctl.ir.walk import free_variables, variables_in


def bind_parameters(context: Context, signature: Signature, chosen: Specialisation) -> Inputs:
    """Make an input of each leaf, and give each parameter its value in the context."""
    given, constants, layouts = dict(chosen.types), dict(chosen.constants), dict(chosen.layouts)
    leaves = signature.leaves(chosen.structures)
    types = {x.name: _type_of(x, given) for x in leaves}
    named = annotations.dimensions_of(types.values())
    annotations.refuse_shared_names(signature.parameters, named)
    sizes = dict(chosen.sizes)
    inputs = Inputs([], {name: Variable(name, I64) for name in named if name not in sizes}, [])
    values: dict[str, Value] = {}
    for parameter in leaves:
        name, declared = parameter.name, types[parameter.name]
        if isinstance(declared, ConstType):
            values[name] = _constant(parameter, declared.scalar, constants)
        elif isinstance(declared, ScalarType):
            values[name] = Scalar(add_scalar(name, declared, inputs), declared.weak)
        else:
            declared = _with_sizes(name, declared, sizes)
            array = add_array(name, declared, layouts.get(name, Layout.CONTIGUOUS), inputs)
            context.extents.update(array.shape)
            values[name] = View.whole(array, frozenset([name]), spelt(name))
    for name, *_ in signature.parameters:
        context.variables[name] = structures.argument(context, chosen.structure_of(name), values)
    context.extents.update(inputs.dimensions.values())
    context.frame.dimensions = {**inputs.dimensions, **{x: integer(y) for x, y in sizes.items()}}
    context.frame.constants = dict(context.variables)
    return inputs


def _with_sizes(name: str, declared: ArrayType, sizes: dict[str, int]) -> ArrayType:
    def sized(axis: int, extent: Affine | None) -> Affine | None:
        form = extent or Affine.atom(f"{name}.shape{axis}")
        for dimension in sizes.keys() & form.terms.keys():
            extent = form = form.replace(dimension, Affine(sizes[dimension]))
        return extent

    return declared._replace(shape=tuple(starmap(sized, enumerate(declared.shape))))


def sized_by(context: Context, inputs: Inputs) -> tuple[str, ...]:
    arrays = (x.value for x in inputs.arguments if x.name in context.sized_arguments)
    inner = (x for array in arrays if isinstance(array, Array) for x in array.shape[1:])
    names = context.sized_by | {x.name for x in variables_in(inner)}
    return tuple(name for name in inputs.dimensions if name in names)


def _type_of(parameter: Parameter, given: dict[str, ValueType]) -> ValueType | ConstType:
    name, found = parameter.name, given.get(parameter.name) or parameter.type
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


def add_hidden(inputs: Inputs, hidden: Iterable[Hidden], body: Body) -> None:
    """Those that the body uses follow the kernel's own arguments."""
    used = set(free_variables(body)) if hidden else set()
    for arguments, dimensions, strides in (inputs_of(x.name, x.type, x.layout) for x in hidden):
        value = arguments[0].value
        own = [value.base if isinstance(value, Array) else value, *dimensions.values()]
        if used.intersection(own) or any(stride.variable in used for stride in strides):
            inputs.arguments.extend(arguments)
            inputs.dimensions.update(dimensions)
            inputs.strides.extend(strides)


def with_access(context: Context, arguments: list[Argument]) -> tuple[Argument, ...]:
    read, written = frozenset().union(*context.reads), frozenset().union(*context.effects)
    names: list[Access] = ["unused", "read", "write", "read_write"]
    return tuple(
        x._replace(access=names[(x.name in read) + 2 * (x.name in written)])
        if isinstance(x.value, Array)
        else x
        for x in arguments
    )


def with_views(context: Context, results: tuple[ValueType, ...]) -> tuple[ValueType, ...]:
    """Mark each result that may be read-only, as a diagonal is, or lie in a global."""
    origins: list[set[str]] = [set() for _ in results]
    for edge, _ in context.frame.returns:
        for found, item in zip(origins, result_leaves(edge.variables[VALUE]), strict=False):
            found.update(item.origins if isinstance(item, View) else ())

    def marked(type: ValueType, found: set[str]) -> ValueType:
        if isinstance(type, ArrayType) and READ_ONLY in found:
            return type._replace(view_of="diagonal")
        if isinstance(type, ArrayType) and (CONSTANT in found or any(map(is_hidden, found))):
            return type._replace(view_of="global")
        return type

    return tuple(map(marked, results, origins))
