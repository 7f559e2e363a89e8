"""Flattens a call's arguments into leaves, the scalars and arrays inside them, and builds results.

    f(x, Filter(taps=w, gain=0.5), None)
    leaves:      x, p[taps], p[gain]
    structures:  p is (taps=..., gain=...), and out is None

The structures are part of the variant, and the front end builds the arguments again from them.
Everything else, from type and aliasing checks to the C interface, sees only the leaves. A result
goes the other way: the code gives leaves, and `KernelInfo.returned` has their structure.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from kernelctl.boundary.buffers import Buffers
from kernelctl.boundary.columns import Columns, Containers
from kernelctl.boundary.generators import Generators
from kernelctl.boundary.hosts import is_array_like
from kernelctl.boundary.kinds import (
    Bounds,
    Changed,
    ComplexResult,
    Items,
    Kind,
    Nothing,
    Route,
    Tuples,
)
from kernelctl.boundary.objects import Constants, Functions, Members, Objects, Partials
from kernelctl.boundary.records import Records, ZeroAxes
from kernelctl.boundary.strings import Bytes, Formatted, Literal, Strings
from kernelctl.errors import ArgumentError, InternalError
from kernelctl.ir.signature import Parameter, Structure

# Each leaf is an input of the code, and loops over tuples are unrolled. More belong in an array.
MAX_ARGUMENT_ITEMS = 256

# An argument is of the first kind that claims its class, and otherwise a leaf.
KINDS: dict[str, Kind] = {
    "none": Nothing(),
    "member": Members(),
    "tuple": Tuples(),
    "complex": ComplexResult(),
    "records": Records(),
    "0-D": ZeroAxes(),
    "range": Bounds(range),
    "slice": Bounds(slice),
    "str": Strings(),
    "bytes": Bytes(),
    "buffer": Buffers(),
    "literal": Literal(),
    "formatted": Formatted(),
    "generator": Generators(),
    "function": Functions(),
    "partial": Partials(),
    "constant": Constants(),
    "container": Kind(),  # these two need the table, and are filled in below
    "column": Kind(),
    "alias": Kind(),  # a container that is also at the path in `static`
    "object": Objects(),
    "graph": Changed(),
    "fields": Changed(),
    "opaque": Kind(),  # a field that no kernel can take; `static` says what it is
}


class Probe(NamedTuple):
    """How a warm call knows an object with the same structure; see `kinds.Parts`."""

    type: type
    routes: tuple[Route, ...] | None
    expected: tuple[tuple[Route, Any], ...]
    columns: Structure | None = None  # of a container that has them, in place of routes


class Flattened(NamedTuple):
    leaves: dict[str, Any]  # by path
    structures: list[Structure]
    objects: dict[str, Any]  # all that are not leaves, by path
    probes: dict[str, Probe]  # of each of those


@lru_cache(maxsize=256)
def _kinds_of(cls: type) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.claims(cls)]


def kind_of(value: Any) -> str | None:
    return next((name for name in _kinds_of(type(value)) if KINDS[name].takes(value)), None)  # type: ignore[arg-type]


KINDS.update(container=Containers(KINDS), column=Columns(KINDS, kind_of))


def is_held_to_type(parameter: Parameter, value: Any) -> bool:
    """Whether the annotation applies to this argument, which is then a leaf."""
    if parameter.type is None or (value is None and (parameter.takes_none or parameter.is_hint)):
        return False
    if not parameter.is_hint or isinstance(value, int | float | complex | str | bytes):
        return True
    return not value.ndim if hasattr(type(value), "ndim") else kind_of(value) is None


def is_python_sequence(value: Any) -> bool:
    """Whether it exports memory, yet is an array only for a parameter that is annotated as one."""
    return kind_of(value) in ("bytes", "buffer")


def flatten(parameters: Iterable[Parameter], given: Mapping[str, Any]) -> Flattened:
    flat = Flattened({}, [], {}, {})
    for parameter in parameters:
        if (name := parameter.name) not in given:
            continue
        if is_held_to_type(parameter, given[name]):
            flat.leaves[name] = given[name]
            continue
        limit = len(flat.leaves) + len(flat.objects) + MAX_ARGUMENT_ITEMS
        if (structure := _visit(name, given[name], flat, limit)).kind != "leaf":
            flat.structures.append(structure)
    return flat


class _TooMany(ArgumentError):
    """An argument has more items than the limit."""


def _visit(path: str, value: Any, flat: Flattened, limit: int) -> Structure:
    if len(flat.leaves) + len(flat.objects) > limit:
        raise _TooMany(
            f"argument {path.partition('[')[0]!r} has over {MAX_ARGUMENT_ITEMS} items, "
            "with those of the tuples inside it",
            hint="make an array with np.array(...)",
        )
    cls: Any = type(value)
    kind = kind_of(value)
    if kind == "container" and (first := [x for x, y in flat.objects.items() if y is value]):
        flat.objects[path], flat.probes[path] = value, Probe(cls, None, ())
        return Structure(path, "alias", static=first[0])
    if kind is None or (parts := KINDS[kind].take_apart(path, value)) is None:
        flat.leaves[path] = value
        return Structure(path)
    flat.objects[path], flat.probes[path] = value, Probe(cls, parts.routes, parts.expected)
    is_strict = kind in ("container", "column")
    items = [
        (_visit if is_strict or type(key) is int else _visit_field)(
            f"{path}[{key}]", item, flat, limit
        )
        for key, item in parts.items.items()
    ]
    fields = tuple([key for key in parts.items if type(key) is str])
    structure = Structure(path, kind, tuple(items), fields, parts.static, parts.host)
    if kind == "container" and not parts.routes:
        flat.probes[path] = Probe(cls, (), (), structure)
    return structure


def _visit_field(path: str, value: Any, flat: Flattened, limit: int) -> Structure:
    """A program's objects hold much that its kernels never read."""
    cls: Any = type(value)
    if kind_of(value) is None and _may_be_leaf(value):
        return _visit(path, value, flat, limit)
    problem = f"a {cls.__name__}, which a kernel cannot take"
    if any(x is value and path.startswith(f"{outer}[") for outer, x in flat.objects.items()):
        problem = "an object that holds itself"
    elif kind_of(value):
        tables = flat.leaves, flat.objects, flat.probes
        sizes = [*map(len, tables)]
        try:
            return _visit(path, value, flat, limit)
        except ArgumentError as error:
            if isinstance(error, _TooMany) and path.count("[") > 1:
                raise
            problem = f"not for a kernel: {error.message}"
        for table, size in zip(tables, sizes, strict=True):
            while len(table) > size:
                table.popitem()
    flat.probes[path] = Probe(cls, (), ())
    return Structure(path, "opaque", static=problem)


def _may_be_leaf(value: Any) -> bool:
    is_numeric = getattr(getattr(value, "dtype", None), "kind", "f") not in "OUSMm"
    return isinstance(value, int | float | complex) or (is_array_like(value) and is_numeric)


def host_object(structure: Structure, items: Items) -> Any:
    return KINDS[structure.kind].build(structure, items)


def build_result(structure: Structure, leaves: Sequence[Any]) -> Any:
    return built(structure, dict(zip(structure.leaves(), leaves, strict=True)), host_object)


def result_builder(structure: Structure, numbers: Mapping[str, int]) -> Callable[[Items], Any]:
    """`build_result`, prepared for many calls. `numbers` has each leaf's place in the results."""
    if structure.kind == "leaf":
        return itemgetter(numbers[structure.path])
    parts = [result_builder(item, numbers) for item in structure.items]
    if structure.kind != "union":
        build = KINDS[structure.kind].builder(structure)
        return lambda results: build(tuple([part(results) for part in parts]))
    pairs = list(zip(parts, parts[len(parts) // 2 :], strict=False))

    def choose(results: Items) -> Any:
        for part, flag in pairs:
            if flag(results):
                return part(results)
        raise InternalError("no alternative of a result was chosen")

    return choose


def built(structure: Structure, leaves: Mapping[str, Any], make: Callable[..., Any]) -> Any:
    """A union has its alternatives and then their flags. Only the chosen one means anything."""
    if structure.kind == "leaf":
        return leaves[structure.path]
    items = structure.items
    if structure.kind == "union":
        pairs = zip(items, items[len(items) // 2 :], strict=False)
        return built(next(item for item, flag in pairs if leaves[flag.path]), leaves, make)
    return make(structure, tuple([built(item, leaves, make) for item in items]))
