"""Binds a call's arguments to a kernel's parameters, and infers the specialisation that they need.

Arguments are matched by Python's rules, flattened into leaves, and then checked leaf by leaf.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from kernelctl.boundary.leaves import Flattened, Probe, build_result, flatten, is_held_to_type
from kernelctl.errors import ArgumentError, suggest
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.signature import (
    ArrayType,
    ConstType,
    Layout,
    Parameter,
    Signature,
    Specialisation,
    Structure,
    ValueType,
    spelt,
)
from kernelctl.runtime.arrays import array_type_of, as_array, convert_array, layout_of
from kernelctl.runtime.dimensions import solve_dimensions
from kernelctl.runtime.returned import finish_results, returns_graph
from kernelctl.runtime.scalars import (
    INT,
    LARGE_INT,
    convert_scalar,
    describe_value,
    is_large_int,
    scalar_type_of,
    widened,
)
from kernelctl.targets.cpu.write_back import finish_graph
from kernelctl.targets.tensors import note_writes


class Declared(Protocol):
    """All that binding needs of a kernel."""

    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> Signature: ...
    def specialised(self, call: Call) -> Call: ...


class Call(NamedTuple):
    """Arguments that fit a kernel's signature, as leaves by path."""

    values: dict[str, Any]  # in parameter order: views of the arrays, and converted scalars
    sizes: dict[str, int]  # every dimension, with `NAME.shapeAXIS` for an unnamed extent
    specialisation: Specialisation
    given: dict[str, Any]  # as the caller passed them, or as the globals are
    objects: dict[str, Any]  # the tuples and the like that held them, by path
    probes: dict[str, Probe]

    def finish(self, info: KernelInfo, returned: Any) -> Any:
        """What the caller gets for what the compiled code returned."""
        finished = finish_results(info, returned, self.given)
        if returns_graph(info):
            return finish_graph(info.returned, finished, self.objects, [*self.given.values()])  # type: ignore[arg-type]
        return build_result(info.returned, finished) if info.returned else finished

    def note_writes(self, info: KernelInfo) -> None:
        """Before a kernel runs, since it may write and then fault."""
        note_writes(self.given[x.name] for x in info.arguments if "write" in x.access)


def bind(kernel: Declared, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    return kernel.specialised(bind_signature(kernel.name, kernel.signature, args, kwargs))


def with_literals(call: Call, paths: Collection[str]) -> Call:
    """The same call, where the strings at those paths are compile-time constants."""
    strings = {x: call.objects[x] for x in paths if isinstance(call.objects.get(x), str)}
    if not strings:
        return call

    def rebuilt(node: Structure) -> Structure:
        if node.kind == "str" and node.path in strings:
            return Structure(node.path, "literal", static=str(strings[node.path]))
        return node._replace(items=tuple(map(rebuilt, node.items)))

    gone, chosen = {f"{x}[0]{end}" for x in strings for end in ("", ".shape0")}, call.specialisation
    types = tuple(pair for pair in chosen.types if pair[0] not in gone)
    values, sizes, given = (
        {key: value for key, value in table.items() if key not in gone}
        for table in (call.values, call.sizes, call.given)
    )
    return call._replace(
        values=values,
        sizes=sizes,
        given=given,
        specialisation=chosen._replace(
            types=types, structures=tuple(map(rebuilt, chosen.structures))
        ),
        probes=call.probes | {x: Probe(type(y), (), (((), y),)) for x, y in strings.items()},
    )


def bind_signature(
    name: str,
    signature: Signature,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    fixed: Mapping[str, ValueType] | None = None,
) -> Call:
    given = match_arguments(name, signature, args, kwargs)
    if missing := [p for p in signature.parameters if p.name not in given]:
        listed = ", ".join(f"{p.name!r} ({p.type})" if p.type else repr(p.name) for p in missing)
        raise ArgumentError(f"{name} is missing the argument{'s' * (len(missing) > 1)} {listed}")
    return convert_arguments(name, signature, given, fixed)


def match_arguments(
    name: str, signature: Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Values by parameter, by Python's rules and with defaults. Some may be missing."""
    parameters = {p.name: p for p in signature.parameters if not p.is_variadic}
    positional = [p.name for p in parameters.values() if not p.keyword_only]
    rest = {p.name: tuple(args[len(positional) :]) for p in signature.parameters if p.is_variadic}
    if len(args) > len(positional) and not rest:
        raise ArgumentError(
            f"{name}({', '.join(positional)}) takes at most {len(positional)} positional "
            f"argument{'s' * (len(positional) != 1)}, but got {len(args)}"
        )
    given = dict(zip(positional, args, strict=False)) | rest
    for keyword, value in kwargs.items():
        if keyword not in parameters:
            raise _unknown_keyword(name, signature, keyword)
        if parameters[keyword].positional_only:
            raise ArgumentError(f"argument {keyword!r} must be given by position, not by keyword")
        if keyword in given:
            raise ArgumentError(f"argument {keyword!r} is given both by position and by keyword")
        given[keyword] = value
    return {p.name: p.default for p in signature.parameters if p.has_default} | given


def convert_arguments(
    name: str,
    signature: Signature,
    arguments: Mapping[str, Any],
    fixed: Mapping[str, ValueType] | None = None,
) -> Call:
    """Check the arguments, which must at least decide the specialisation.

    `fixed` has types for leaves, which then hold as annotations would.
    """
    flat = flatten(signature.parameters, arguments)
    try:
        return _converted(name, signature, flat, fixed)
    except ArgumentError as error:
        for path in flat.leaves:
            error.message = error.message.replace(repr(path), repr(spelt(path)))
        raise


def _converted(
    name: str, signature: Signature, flat: Flattened, fixed: Mapping[str, ValueType] | None
) -> Call:
    given, structures, objects, probes = flat
    parameters = signature.leaves(structures)
    for position, parameter in enumerate(parameters):
        if parameter.is_hint and not is_held_to_type(parameter, given.get(parameter.name, 0)):
            parameters[position] = parameter._replace(type=None)
    if fixed:
        parameters = [p._replace(type=fixed.get(p.name, p.type)) for p in parameters]
    values: dict[str, Any] = {}
    types: dict[str, ValueType] = {}
    shapes, layouts = {}, []
    for parameter in parameters:
        if (key := parameter.name) not in given:
            continue
        declared = parameter.type
        if declared is None:
            declared = types[key] = _type_of(key, given[key])
        elif declared == INT and is_large_int(given[key]):
            declared = types[key] = LARGE_INT
        if isinstance(declared, ArrayType):
            values[key] = array = convert_array(key, declared, given[key])
            shapes[key] = declared, array.shape
            if (layout := layout_of(array)) is not Layout.CONTIGUOUS:
                layouts.append((key, layout))
        elif isinstance(declared, ConstType):
            values[key] = _constant(key, declared, given[key])
        else:
            values[key] = convert_scalar(key, declared, given[key])
    sizes = solve_dimensions(shapes, partial=len(values) < len(parameters))
    chosen = _specialisation(name, parameters, types, values)
    chosen = chosen._replace(layouts=tuple(layouts), structures=tuple(structures))
    return Call(values, sizes, chosen, given, objects, probes)


def specialise(
    kernel: Declared,
    types: Mapping[str, ValueType] | None = None,
    constants: Mapping[str, Any] | None = None,
    objects: Mapping[str, Any] | None = None,
) -> Specialisation:
    """The fast variant, from the types of unannotated parameters and the values of `Const` ones.

    `objects` has arguments to use in the place of defaults.
    """
    signature, types = kernel.signature, dict(types or {})
    samples = {p.name: p.default for p in signature.parameters if p.has_default} | {
        **(objects or {})
    }
    unknown = [
        p
        for p in signature.parameters
        if p.name not in types and not is_held_to_type(p, samples.get(p.name, 0))
    ]
    defaults, structures, found, probes = flatten(unknown, samples)
    types |= {path: _type_of(path, value) for path, value in defaults.items()}
    chosen = _specialisation(kernel.name, signature.leaves(structures), types, constants or {})
    arrays = {x: as_array(x, y) for x, y in defaults.items() if isinstance(types[x], ArrayType)}
    layouts = ((path, layout_of(array)) for path, array in arrays.items() if array is not None)
    strided = tuple(pair for pair in layouts if pair[1] is not Layout.CONTIGUOUS)
    chosen = chosen._replace(layouts=strided, structures=tuple(structures))
    call = Call({}, {}, chosen, {}, found, probes)
    return kernel.specialised(call).specialisation


def specialisation_key(specialisation: Specialisation) -> tuple[Any, ...]:
    """Equal just when the code is: 0.0 and -0.0 differ, and NaN equals itself."""
    types, constants, *rest = specialisation
    return types, repr(constants), *rest


def _specialisation(
    name: str,
    parameters: list[Parameter],
    types: Mapping[str, ValueType],
    values: Mapping[str, Any],
) -> Specialisation:
    chosen_types, constants = [], []
    for parameter in parameters:
        key, declared = parameter.name, parameter.type
        if declared is None or (declared == INT and key in types):
            chosen = types.get(key) or _type_of(key, _default(name, parameter))
            chosen_types.append((key, chosen))
        elif isinstance(declared, ConstType):
            value = values[key] if key in values else _default(name, parameter)
            constants.append((key, _constant(key, declared, value)))
    return Specialisation(tuple(chosen_types), tuple(constants))


def _default(name: str, parameter: Parameter) -> Any:
    if parameter.default is None:
        reason = f"is a {parameter.type}" if parameter.type else "has no annotation"
        raise ArgumentError(
            f"compiling {name} needs a value for the argument {parameter.name!r}, which {reason}"
        )
    return parameter.default


def _constant(name: str, declared: ConstType, value: Any) -> Any:
    converted = convert_scalar(name, widened(declared.scalar, value), value)
    return converted if declared.scalar.weak else converted.item()


def _type_of(name: str, value: Any) -> ValueType:
    if scalar := scalar_type_of(value):
        return scalar
    array = as_array(name, value)
    if array is not None and array.ndim and (found := array_type_of(array)):
        return found
    raise ArgumentError(
        f"argument {name!r} must be a scalar or an array of booleans, integers, floats "
        "of up to 64 bits or complex numbers, a tuple or a container of them, or None, "
        f"but got {describe_value(value if array is None else array)}",
    )


def _unknown_keyword(name: str, signature: Signature, keyword: str) -> ArgumentError:
    names = [parameter.name for parameter in signature.parameters]
    if keyword in signature.dimensions:
        hint = f"{keyword} is a dimension, which follows from the shapes of the arrays"
    else:
        hint = suggest(keyword, names) or f"its arguments are: {', '.join(names) or 'none'}"
    return ArgumentError(f"{name} has no argument {keyword!r}", hint=hint)
