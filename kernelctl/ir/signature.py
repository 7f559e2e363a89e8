"""What a kernel declares about its arguments, and what a call adds to that."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from operator import is_
from typing import Any, Literal, NamedTuple

from kernelctl.errors import NOWHERE, Span
from kernelctl.ir.affine import Affine
from kernelctl.ir.types import Type

# The prover relies on this to rule out overflow, so every launcher must refuse larger dimensions.
MAX_DIMENSION = 1 << 48
SMALL_EXTENTS = range(1, 7)  # of a matrix in registers; a larger one is slow to compile


class ScalarType(NamedTuple):
    """A weak scalar is one of Python's own numbers: bool, i64 or f64, or u64 for a large int."""

    element: Type
    weak: bool = False

    def __str__(self) -> str:
        return self.element.kind.removeprefix("u") if self.weak else str(self.element)


class ArrayType(NamedTuple):
    """An extent of None is unnamed."""

    element: Type
    shape: tuple[Affine | None, ...]
    view_of: Literal["", "global", "diagonal"] = ""  # what a result may be, that the host finishes

    def __str__(self) -> str:
        extents = ", ".join(":" if extent is None else str(extent) for extent in self.shape)
        return f"{'b8' if self.element.is_bool else self.element}[{extents}]"


class ConstType(NamedTuple):
    """An argument whose value is known at compile time."""

    scalar: ScalarType

    def __str__(self) -> str:
        return f"Const[{self.scalar}]"


ValueType = ScalarType | ArrayType


class Parameter(NamedTuple):
    """`type` is None without an annotation, and `default` is None without a default."""

    name: str
    type: ValueType | ConstType | None
    default: Any = None
    keyword_only: bool = False
    positional_only: bool = False
    span: Span = NOWHERE
    defaults_to_none: bool = False
    takes_none: bool = False  # as well as its type
    is_hint: bool = False  # its type is Python's own, and holds only if a number is given
    is_variadic: bool = False  # `*name`

    @property
    def has_default(self) -> bool:
        is_none = self.defaults_to_none and (self.type is None or self.takes_none)
        return self.default is not None or is_none


class Host:
    """A class or a function of the running program. It chooses a variant, and is in no digest.

    Two are equal if their `identity` holds the very same objects. One that has been pickled keeps
    only its name, which then decides.
    """

    __slots__ = ("identity", "name", "value")

    def __init__(self, value: Any, name: str, identity: tuple[Any, ...] = ()) -> None:
        self.value, self.name = value, name
        self.identity = identity or (() if value is None else (value,))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Host) or self.name != other.name:
            return False
        return all(map(is_, self.identity, other.identity))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Host, (None, self.name)


def spelt(path: str) -> str:
    """A leaf's path as its user writes it: `p[gain]` is `p.gain`, and `p[0]` stays."""
    return re.sub(r"\[([^\W\d]\w*)\]", r".\1", path)


class Structure(NamedTuple):
    """How an argument or a result is built from leaves: the scalars and arrays that code handles.

    A leaf is named by its path, such as `p[0]` or `p[gain]`. The IR keeps dots for its suffixes.
    """

    path: str
    kind: str = "leaf"  # or one of `language.leaves.KINDS`
    items: tuple["Structure", ...] = ()
    fields: tuple[str, ...] = ()  # the names of the items, if they have any
    static: Any = None  # whatever else its kind needs, as plain data that hashes
    host: Host | None = None

    def walk(self) -> Iterator["Structure"]:
        yield self
        for item in self.items:
            yield from item.walk()

    def leaves(self) -> Iterator[str]:
        return (x.path for x in self.walk() if x.kind == "leaf")

    def build(self, leaves: Mapping[str, Any], make: Callable[["Structure", Any], Any]) -> Any:
        """Put together from the inside out. `make` takes a structure and its items."""
        if self.kind == "leaf":
            return leaves[self.path]
        return make(self, tuple([item.build(leaves, make) for item in self.items]))

    def __str__(self) -> str:
        if self.kind in ("str", "bytes", "buffer"):
            return self.kind
        if self.kind in ("leaf", "none", "literal"):
            return "..." if self.kind == "leaf" else repr(self.static)
        name = self.host.name.partition("@")[0].rpartition(".")[2] if self.host else ""
        name = name or ("" if self.kind == "tuple" else self.kind)
        labels = [f"{field}=" for field in self.fields]
        labels = [""] * (len(self.items) - len(labels)) + labels
        items = [f"{label}{item}" for label, item in zip(labels, self.items, strict=True)]
        if name and not items:
            return name
        return f"{name}({', '.join(items)}{',' * (len(items) == 1 and not name)})"


Hosts = tuple[tuple[str, Host], ...]  # by path


class Signature(NamedTuple):
    """A kernel's parameters as written. TOML constants are keyword-only `Const` parameters."""

    parameters: tuple[Parameter, ...]
    dimensions: tuple[str, ...]  # in order of first appearance

    def spread(self, chosen: "Specialisation") -> "Signature":
        """With a parameter for each item of `*args`, and no hint that the call set aside."""
        retyped, parameters = dict(chosen.types), []
        for parameter in self.parameters:
            if parameter.is_variadic:
                items = chosen.structure_of(parameter.name).items
                parameters += [Parameter(x.path, None, positional_only=True) for x in items]
            else:
                is_array = isinstance(retyped.get(parameter.name), ArrayType)
                parameters.append(parameter._replace(type=None) if is_array else parameter)
        return self._replace(parameters=tuple(parameters))

    def leaves(self, structures: Iterable[Structure]) -> list[Parameter]:
        """The parameters, with an unannotated one for each leaf in place of a structured one."""
        paths = {structure.path: structure.leaves() for structure in structures}
        return [
            Parameter(path, None, span=parameter.span) if parameter.name in paths else parameter
            for parameter in self.parameters
            for path in paths.get(parameter.name, [parameter.name])
        ]


class Layout(Enum):
    """What compiled code assumes about an array argument's strides."""

    CONTIGUOUS = "contiguous"  # row-major with no gaps: the fast variant
    ROWS = "rows"  # the last stride is one element, and the others are whole elements
    COLUMNS = "columns"  # the first stride is one element, and the others are whole elements
    STRIDED = "strided"  # any strides in bytes, at any alignment


class Specialisation(NamedTuple):
    """What selects one compiled variant of a kernel. Pairs are in parameter order."""

    types: tuple[tuple[str, ValueType], ...] = ()  # of unannotated leaves, and large ints
    constants: tuple[tuple[str, bool | int | float], ...] = ()  # of every `Const` parameter
    layouts: tuple[tuple[str, Layout], ...] = ()  # of arrays that are not contiguous
    serial: bool = False  # written arrays may overlap, so everything runs in source order
    structures: tuple[Structure, ...] = ()  # of the arguments that are not themselves leaves
    sizes: tuple[tuple[str, int], ...] = ()  # dimensions that are constants, in order of name
    counted: bool = False  # every random draw is counter-based, as on a GPU

    def structure_of(self, parameter: str) -> Structure:
        """Of a parameter, or of an item of `*args`."""
        found = (x for top in self.structures for x in (top, *top.items) if x.path == parameter)
        return next(found, Structure(parameter))

    @property
    def hosts(self) -> Hosts:
        """The classes and functions among the arguments."""
        return tuple([(x.path, x.host) for top in self.structures for x in top.walk() if x.host])
