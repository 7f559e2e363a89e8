"""A plan for a kernel's arguments: every type, size and source, with no array made yet."""

import copy
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelctl.analysis.overwrites import read_backs
from kernelctl.boundary.columns import originals
from kernelctl.boundary.generators import engine_of
from kernelctl.boundary.leaves import flatten
from kernelctl.errors import ArgumentError
from kernelctl.inputs import sizes as sizing
from kernelctl.inputs.choices import Choices
from kernelctl.inputs.data import Data, check_numeric, describe_conversion, from_array
from kernelctl.inputs.generators import UNIFORM, ZEROS, Generator, generate, random_stream
from kernelctl.inputs.grammar import blaming
from kernelctl.inputs.request import Request, unknown_name
from kernelctl.ir.calls import draws
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.dtypes import readable
from kernelctl.ir.effects import arrays_read
from kernelctl.ir.nodes import Allocate, Array, Table
from kernelctl.ir.signature import ArrayType, Layout, Parameter, ScalarType, Specialisation
from kernelctl.ir.walk import walk
from kernelctl.runtime.compilation import define
from kernelctl.runtime.dimensions import solve_dimensions
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.versions import version_of
from kernelctl.transforms.inlining import inline_everywhere

_FIRST_STATES: dict[Any, Any] = {}  # of random generators


class Inputs(NamedTuple):
    values: dict[str, Any]  # by parameter, `Const` ones too; then the arrays inside those, by path
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    sizes: dict[str, int]
    written: tuple[str, ...]
    parameters: tuple[Parameter, ...] = ()
    changed: tuple[str, ...] = ()  # the containers and objects that the kernel may change

    def with_arrays(self, arrays: Mapping[str, np.ndarray]) -> "Inputs":
        """With other arrays for some, and a new copy of each structured argument."""
        values, args, kwargs = self.values | dict(arrays), list[Any](), {}
        for item in self.parameters:
            value: Any = values[item.name]
            if not isinstance(value, np.ndarray | np.generic | int | float | complex):
                from kernelctl.inputs.structures import with_arrays

                values[item.name] = value = with_arrays(item.name, value, values)
            if item.keyword_only:
                kwargs[item.name] = value
            else:
                args += [*values[item.name]] if item.is_variadic else [value]
        return self._replace(values=values, args=tuple(args), kwargs=kwargs)


def specialise(kernel: Kernel, request: Request) -> Specialisation:
    """All that compiling needs. It takes no sizes, so any array may be missing."""
    return Choices(kernel, request, {}).specialisation(named_extents=True)


def plan_inputs(
    kernel: Kernel, request: Request, resized: Mapping[str, int] | None = None
) -> "Plan":
    """`resized` gives other values to some of the plan's `free_sizes`."""
    return Plan(kernel, request, resized or {})


class Plan:
    def __init__(self, kernel: Kernel, request: Request, resized: Mapping[str, int]) -> None:
        self.kernel, self.request = kernel, request
        self.notices: list[str] = []
        # The sizes that came from the example or the defaults, and that no supplied array fixes.
        self.free_sizes: dict[str, int] = {}
        self._choices = choices = Choices(kernel, request, resized)
        self._arrays = {name: x for name, x in choices.types.items() if isinstance(x, ArrayType)}
        self._extents = {name: sizing.extents_of(name, x) for name, x in self._arrays.items()}
        self._given = [
            name
            for name in self._arrays
            if name in choices.given and not isinstance(choices.given[name], ArrayType)
        ]
        self.specialisation = choices.specialisation(named_extents=False)
        self.definition = define(kernel, self.specialisation)
        self._access = {item.name: item.access for item in self.definition.info.arguments}
        self._inner = self._inner_arrays()
        leaves = [name for name, access in self._access.items() if "write" in access]
        arrays = (*self._arrays, *self._inner)
        self.written = tuple(x for x in arrays if any(_is_within(y, x) for y in leaves))
        self._changed = self._changed_objects(leaves)
        self._read_first = arrays_read_first(self.definition)

        self._check_example()
        self._sources = {name: self._source(name) for name in self._arrays}
        self.sizes = self._choose_sizes(resized)
        self.shapes = {x: sizing.shape_of(x, self._arrays[x], self.sizes) for x in self._arrays}
        self.scalars = {
            name: choices.scalar(name, self.sizes)
            for name, declared in choices.types.items()
            if isinstance(declared, ScalarType)
        }
        for name, value in choices.given.items():
            if isinstance(value, Data) and name not in self._arrays:
                self.notices += [f"{name}: {note}" for note in value.notes]
        self._note_layouts()
        self.filled = self._describe_filled()
        inner = flatten([Parameter(x, None) for x in choices.objects], choices.objects).leaves
        self.inner_scalars = {x: y for x, y in inner.items() if not np.ndim(y)}
        shapes = self.shapes | {path: np.shape(leaf) for path, leaf in inner.items()}
        for item in self.definition.info.arguments:
            for axis, length in enumerate(shapes.get(item.name, ())):
                if any(
                    x.name == f"{item.name}.shape{axis}" for x in self.definition.info.dimensions
                ):
                    self.sizes[f"{item.name}.shape{axis}"] = length

    def _inner_arrays(self) -> dict[str, np.ndarray]:
        if not (objects := self._choices.objects):
            return {}
        from kernelctl.inputs.structures import arrays_in

        return {x: y for name in objects for x, y in arrays_in(name, objects[name]).items()}

    def _changed_objects(self, written_leaves: list[str]) -> tuple[str, ...]:
        """The arguments that the kernel changes other than through the arrays in `written`."""
        paths = [x for x in written_leaves if not any(_is_within(x, y) for y in self.written)]
        if (returned := self.definition.info.returned) and returned.kind == "graph":
            states = returned.items[1:]
            paths += [x.static for x in states if x.kind != "state" or len(x.items) > 1]
        return tuple(x for x in self._choices.objects if any(_is_within(y, x) for y in paths))

    @property
    def files(self) -> list[str]:
        """The files that the arguments come from."""
        values = [*self._choices.given.values(), *self._sources.values()]
        return [value.path for value in values if isinstance(value, Data) and value.path]

    def unspecified_inputs(self) -> dict[str, np.dtype]:
        """The inputs to which neither the user nor the example gave values."""
        choices = self._choices

        def is_unspecified(name: str) -> bool:
            sources = [choices.given.get(name)]
            if name in self.scalars or not self._given:
                sources.append(choices.fallback(name))
            return all(x is None or isinstance(x, ArrayType | ScalarType) for x in sources)

        return {
            name: declared.element.dtype
            for name, declared, *_ in self.definition.info.arguments
            if name in self.scalars or (name in self.shapes and name in self._read_first)
            if is_unspecified(name)
        }

    def with_values(self, values: Mapping[str, Any]) -> "Plan":
        """The same sizes, with other numbers for some scalars and other arrays for some arrays."""
        plan = copy.copy(self)
        arrays = {name: from_array(name, x) for name, x in values.items() if name in self.shapes}
        plan._sources = self._sources | arrays
        plan.scalars = self.scalars | {x: values[x] for x in values if x not in arrays}
        return plan

    def build(self) -> Inputs:
        """The arguments. Each call gives equal values, in written arrays of its own."""
        needed = sum(
            math.prod(shape) * self._dtype(name).itemsize
            for name, shape in self.shapes.items()
            if name in self.written or not self._layout_in_file(name)
        )
        sizing.check_memory(needed, self.sizes)
        choices = self._choices
        self.restart_generators()
        values = choices.objects | self.scalars | {x: self._array(x) for x in self._arrays}
        values = {name: values[name] for name in choices.parameters}
        for path, array in self._inner.items():
            is_own = path in self.written or path.partition("[")[0] in self._changed
            values[path] = array.copy("K") if is_own else array
        parameters = tuple(choices.parameters.values())
        inputs = Inputs(values, (), {}, dict(self.sizes), self.written, parameters, self._changed)
        return inputs.with_arrays({})

    def restart_generators(self, inputs: Inputs | None = None) -> None:
        """So that the next run draws what the first did, also if it is on the same `inputs`."""
        if not draws(self.definition):
            return
        from kernelctl.library.random.states import seed_all

        seed_all(self.request.seed)
        hidden = version_of(self.kernel, self.specialisation).snapshot.guards.hidden
        found = [x.generator() for x in hidden if x.engine]
        if inputs:
            objects = flatten(inputs.parameters, inputs.values).objects.values()
            found += (x for each in objects for x in originals(each) if engine_of(type(x)))
        for owner in (getattr(x, "bit_generator", x) for x in found):
            owner.__setstate__(_FIRST_STATES.setdefault(owner, owner.__getstate__()))

    def _array(self, name: str) -> np.ndarray:
        source, shape, dtype = self._sources[name], self.shapes[name], self._dtype(name)
        with blaming(name):
            try:
                if isinstance(source, Data):
                    array = source.read(dtype, name in self.written)
                    return array.reshape(shape) if source.table else array
                names = self.sizes | {key: np.asarray(x).item() for key, x in self.scalars.items()}
                seed = self.request.seed
                return generate(source, shape, dtype, names, lambda: random_stream(seed, name))
            except MemoryError:
                raise ArgumentError(f"there is no memory for an array of shape {shape}") from None

    def _dtype(self, name: str) -> np.dtype:
        return readable(self._arrays[name].element.dtype)

    def _layout_in_file(self, name: str) -> Layout | None:
        source = self._sources[name]
        unchanged = isinstance(source, Data) and source.dtype == self._dtype(name)
        return source.mapped if unchanged else None  # type: ignore[union-attr]

    def _check_example(self) -> None:
        if self._given:
            return
        choices = self._choices
        dimensions = sizing.dimensions_of(x for shape in self._extents.values() for x in shape)
        known = [*choices.known, *dimensions]
        # A type on the command line may have renamed the dimensions that the example sizes.
        retyped = any(isinstance(value, ArrayType) for value in choices.given.values())
        for name in choices.example.entries:
            if name not in known and not retyped:
                with blaming("in the example"):
                    raise unknown_name(str(name), f"{self.kernel.name} has", choices.known)

    def _source(self, name: str) -> Data | Generator:
        declared, reads = self._arrays[name], name in self._read_first
        if name in self._given:
            value = self._choices.given[name]
        elif not self._given:
            value = self._choices.fallback(name)  # type: ignore[assignment]
        elif self._access[name] == "read" and name not in self._choices.given:
            raise ArgumentError(
                f"{self.kernel.name} reads {name} ({declared}), which was not given",
                hint=f"add {name}=FILE, a list or a generator; the example's arrays are used only "
                "when no array is given",
            )
        else:
            value = declared if name in self._choices.given else ZEROS
            if reads and value is ZEROS:
                self.notices.append(f"{name} is read too, but was not given: it starts as zeros")
        if value is None or isinstance(value, ArrayType):
            return UNIFORM if reads and declared.element.is_inexact else ZEROS
        if isinstance(value, Data):
            return self._fitted(name, value)
        if isinstance(value, Generator):
            return value
        raise ArgumentError(
            f"{name} is an array ({declared}), but was given the single value {value}",
            hint="give a list, a file, or a generator such as ones or 'uniform(0, 1)'",
        )

    def _fitted(self, name: str, data: Data) -> Data:
        declared = self._arrays[name]
        with blaming(name):
            check_numeric(data.origin, data.dtype)
        if data.table and len(declared.shape) == 1 and 1 in data.shape:
            data = data._replace(shape=(math.prod(data.shape),))
        if len(data.shape) != len(declared.shape):
            hint = "a vector is one row or one column, with no decimal commas"
            raise ArgumentError(
                f"{name} ({declared}) is {len(declared.shape)}-dimensional, "
                f"but {data.origin} has shape {data.shape}",
                hint=hint if data.table and len(declared.shape) == 1 else None,
            )
        change = None if data.from_text else describe_conversion(data.dtype, self._dtype(name))
        self.notices += [f"{name}: {note}" for note in (*data.notes, change) if note]
        return data

    def _choose_sizes(self, resized: Mapping[str, int]) -> dict[str, int]:
        choices = self._choices
        supplied = {
            name: (self._arrays[name], source.shape)
            for name, source in self._sources.items()
            if isinstance(source, Data)
        }
        wanted = sizing.dimensions_of(x for shape in self._extents.values() for x in shape)
        sizes = {name: size for name, size in choices.given_sizes.items() if name in wanted}
        sizes = solve_dimensions(supplied, sizes, partial=True)
        if not self._given:
            keywords = choices.example.keywords.items()
            is_shaped = bool(self._inner)  # by keywords that need not be dimensions
            self.free_sizes = {
                name: size
                for name, size in keywords
                if (name in wanted or (is_shaped and type(size) is int))
                and name not in choices.given
                and (name in wanted or name not in choices.parameters)
            }
        self._require_output_extents(sizes)

        def settle(name: str, size: int) -> dict[str, int]:
            self.free_sizes[name] = size = resized.get(name, size)
            return solve_dimensions(supplied, {**sizes, name: size}, partial=True)

        for name in wanted:
            if name not in sizes and (value := choices.example.get(name)) is not None:
                with blaming("in the example"):
                    size = sizing.as_size(name, value)
                sizes = settle(name, size)
        default = sizing.default_size(self._extents.values(), sizes)
        for name in wanted:
            if name not in sizes:
                sizes = settle(name, default)
        return {name: sizes[name] for name in wanted}

    def _require_output_extents(self, sizes: Mapping[str, int]) -> None:
        """With arrays given, only those that were asked for may take sizes from the example."""
        asked = [
            x for name in self._arrays if name in self._choices.given for x in self._extents[name]
        ]
        for name in filter(self._arrays.__contains__, self.written if self._given else ()):
            for dimension in sizing.dimensions_of(self._extents[name]):
                if dimension not in sizes and dimension not in sizing.dimensions_of(asked):
                    element = str(self._arrays[name]).partition("[")[0]
                    rank = len(self._extents[name])
                    fix = f"{name}='{element}[{', '.join(['SIZE'] * rank)}]'"
                    raise ArgumentError(
                        f"the shape of the output {name} ({self._arrays[name]}) "
                        "follows from nothing that was given",
                        hint=f"add {fix if '.' in dimension else f'{dimension}=SIZE'}",
                    )

    def _note_layouts(self) -> None:
        """A mapped file in Fortran order is used as it lies, by a variant of its own."""
        found = ((name, self._layout_in_file(name)) for name in self._arrays)
        if layouts := tuple((x, y) for x, y in found if y is not None and y != Layout.CONTIGUOUS):
            inner = self.specialisation.layouts
            self.specialisation = self.specialisation._replace(layouts=(*layouts, *inner))
            self.definition = define(self.kernel, self.specialisation)

    def _describe_filled(self) -> str | None:
        """A notice of what nobody gave."""
        given = self._choices.given
        filled = [f"{x}={n}" for x, n in self.free_sizes.items()]
        filled += [f"{x}={value!s}" for x, value in self.scalars.items() if x not in given]
        if not self._given:
            filled += [
                name if isinstance(source, Data) else f"{name}={str(source).replace(' ', '')}"
                for name, source in self._sources.items()
            ]
        asked = {re.split(r"[.\[]", name)[0] for name in (*self.request.values, *given)}
        filled += [name for name in self._choices.objects if name not in asked]
        origin = "example and defaults" if self.kernel.source.example else "defaults"
        return f"from the {origin}: {' '.join(filled)}" if filled else None


def _is_within(path: str, outer: str) -> bool:
    return path == outer or path.startswith(f"{outer}[")


def arrays_read_first(definition: KernelDefinition) -> set[str]:
    """The array arguments whose contents before the call can matter."""
    arguments = definition.info.arguments
    owners = {x.value.base: x.name for x in arguments if isinstance(x.value, Array)}
    read = {x.name for x in arguments if isinstance(x.value, Array) and "read" in x.access}
    reworked = {x.name for x in arguments if x.access == "read_write"}
    if not reworked:
        return read
    body = inline_everywhere(definition).body
    covered = read_backs(body)
    for statement in walk(body):
        if isinstance(statement, Allocate | Table):
            owners[statement.variable] = ""
        for array in arrays_read(statement) if statement not in covered else ():
            if array.base not in owners:
                return read  # a rebound variable may be any array
            reworked.discard(owners[array.base])
    return read - reworked
