"""Where each parameter's value and type come from: the user, the example or a default."""

from collections.abc import Collection, Mapping
from typing import Any

from kernelctl.errors import ArgumentError
from kernelctl.inputs.data import Data, check_numeric
from kernelctl.inputs.examples import Example, example_keywords
from kernelctl.inputs.files import archive_keys, open_member
from kernelctl.inputs.generators import Generator, generate, random_stream
from kernelctl.inputs.grammar import Value, blaming, parse_value
from kernelctl.inputs.numbers import parse_scalar, whole
from kernelctl.inputs.request import Request, known_names, unknown_name
from kernelctl.inputs.sizes import as_size
from kernelctl.ir.dtypes import is_float, readable
from kernelctl.ir.signature import (
    ArrayType,
    ConstType,
    Parameter,
    ScalarType,
    Specialisation,
    ValueType,
)
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.runtime import binding
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.scalars import convert_scalar, scalar_type_of, widened


class Choices:
    """A request read against one kernel. `resized` replaces sizes of the example."""

    def __init__(self, kernel: Kernel, request: Request, resized: Mapping[str, int]) -> None:
        self.kernel = kernel
        self.seed = request.seed
        self.parameters = {parameter.name: parameter for parameter in kernel.signature.parameters}
        self.known = known_names(kernel, request)
        # Those that may be neither numbers nor arrays wait for the example, which may need sizes.
        is_open = {x for x, item in self.parameters.items() if not item.type or item.takes_none}
        later = {x: y for x, y in request.values.items() if x in is_open or not x.isidentifier()}
        self.given = self._read_request(request, later)
        # What is given but is no parameter: dimensions, and keywords of the example function.
        self.given_sizes = {
            name: as_size(name, _only_number(value))
            for name, value in self.given.items()
            if name not in self.parameters and type(self._keyword_default(name)) is int
        }
        early = {x: parse_scalar(y) if isinstance(y, str) else y for x, y in later.items()}
        numbers = {
            name: whole(value) if type(self._keyword_default(name)) is int else value
            for name, value in (self.given | early).items()
            if isinstance(value, int | float | complex)
        }
        self.example = Example(kernel.source, {**resized, **numbers, **self.given_sizes}, self.seed)
        self.objects = self._read_objects(later) if is_open or later else {}
        self.types = {
            name: self._type_of(item)
            for name, item in self.parameters.items()
            if name not in self.objects
        }

    def _read_objects(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that are neither numbers nor arrays. The others join `self.given`."""
        from kernelctl.inputs.structures import PLAIN, Objects

        reader, objects = Objects(self.kernel, given, self.seed), {}
        for name, parameter in self.parameters.items():
            is_archived = name in self.given
            if not is_archived and (value := reader.argument(parameter, self.example)) is not PLAIN:
                objects[name] = value
                continue
            if name in given:
                with blaming(name):
                    self.given[name] = parse_value(name, given[name])
            if parameter.type is None:
                data = self.given[name] if name in self.given else self.example.get(name)
                if isinstance(data, Data) and data.dtype.names:
                    objects[name] = reader.records(name, data, self.example)
        return objects

    def _keyword_default(self, name: str) -> Any:
        return example_keywords(self.kernel.source).get(name, 0)

    def _read_request(self, request: Request, later: Collection[str]) -> dict[str, Value]:
        given = {}
        for name, text in request.values.items():
            if name not in self.known:
                raise unknown_name(name, f"{self.kernel.name} has", self.known)
            if name not in later:
                with blaming(name):
                    given[name] = parse_value(name, text)
        if request.archive is not None:
            keys = archive_keys(request.archive)
            if not (matching := [key for key in keys if key in self.known]):
                raise ArgumentError(
                    f"no key of {request.archive} is an argument of {self.kernel.name}",
                    hint=f"it has {', '.join(keys) or 'none'}; the kernel {', '.join(self.known)}",
                )
            for key in matching:
                if key not in request.values:
                    given[key] = open_member(request.archive, key)
        return given

    def fallback(self, name: str) -> Value | None:
        """The example's value, or else the parameter's default."""
        value, default = self.example.get(name), self.parameters[name].default
        return parse_value(name, default) if value is None and default is not None else value

    def _type_of(self, parameter: Parameter) -> ValueType:
        name, declared = parameter.name, parameter.type
        if isinstance(declared, ConstType):
            return declared.scalar
        value = self.given.get(name)
        if declared is not None:
            is_type = isinstance(value, ArrayType | ScalarType)
            return _refined(name, declared, value) if is_type else declared
        if value is None or isinstance(value, Generator):
            value = self.fallback(name)
        if (found := _natural_type(name, value)) is None:
            raise ArgumentError(
                f"{name} has no annotation that gives its type, so that must come from a value",
                parameter.span,
                f"give a number, a list, a file or a type: {name}='f32[n]', with n=SIZE to run",
            )
        return found

    def scalar(self, name: str, sizes: Mapping[str, int]) -> Any:
        declared = self.types[name]
        assert isinstance(declared, ScalarType)
        value: Any = self.given.get(name)
        if value is None or isinstance(value, ScalarType):
            value = self.fallback(name)
        if value is None or isinstance(value, ScalarType):
            value = 1
        dtype = readable(declared.element.dtype)
        with blaming(name):
            if isinstance(value, Generator):
                value = generate(value, (), dtype, sizes, lambda: random_stream(self.seed, name))
            value = _only_number(value)
            if isinstance(value, Data | ArrayType):
                raise ArgumentError(f"this is one number ({declared}), but an array was given")
        number = value if is_float(dtype) else whole(value)
        return convert_scalar(name, widened(declared, number), number)

    def specialisation(self, *, named_extents: bool) -> Specialisation:
        """A call knows no names for an unannotated array's extents, but a compilation may."""
        types, constants = {}, {}
        for name, found in self.types.items():
            parameter = self.parameters[name]
            if isinstance(parameter.type, ConstType):
                constants[name] = self.scalar(name, {})
            elif parameter.type is None:
                erase = isinstance(found, ArrayType) and not named_extents
                types[name] = _unnamed(found) if erase else found
        # A type that is given sets a default of None aside.
        objects = dict.fromkeys(self.types, 0) | self.objects
        return binding.specialise(self.kernel, types, constants, objects)


def _unnamed(declared: Any) -> ArrayType:
    return ArrayType(declared.element, (None,) * len(declared.shape))


def _only_number(value: Any) -> Any:
    """The number in a file that holds just one, and any other value as it is."""
    if isinstance(value, Data) and value.path and set(value.shape) <= {1}:
        check_numeric(value.origin, value.dtype)
        return value.read(value.dtype, False).item()
    return value


def _refined(name: str, declared: ValueType, given: Any) -> ValueType:
    """A given type may only fill in the extents that the annotation leaves unnamed."""
    if isinstance(declared, ArrayType) and isinstance(given, ArrayType):
        pairs = list(zip(declared.shape, given.shape, strict=False))
        agree = all(None in pair or pair[0] == pair[1] for pair in pairs)
        if agree and _unnamed(declared) == _unnamed(given):
            return ArrayType(declared.element, tuple(old or new for old, new in pairs))
    if declared != given:
        raise ArgumentError(f"{name} is declared as {declared}, so it cannot be {given}")
    return declared


def _natural_type(name: str, value: Value | None) -> ValueType | None:
    if isinstance(value, ArrayType | ScalarType):
        return value
    if not isinstance(value, Data):
        return scalar_type_of(value)
    if (element := BY_NUMPY_NAME.get(value.dtype.name)) is None:
        raise ArgumentError(f"{name}: {value.origin} holds {value.dtype}, which no kernel takes")
    rank = 1 if value.table and 1 in value.shape else len(value.shape)
    return ArrayType(element, (None,) * rank) if rank else ScalarType(element)
