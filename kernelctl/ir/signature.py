"""What a kernel declares about its arguments, and what a call adds to that."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, Literal, NamedTuple

from kernelctl.errors import NOWHERE, Span
from kernelctl.ir.affine import Affine
from kernelctl.ir.types import Type

# The prover relies on this to rule out overflow, so every launcher must refuse larger dimensions.
MAX_DIMENSION = 1 << 48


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
    weak: bool = False  # an argument such as `bytes`, whose items are Python's own numbers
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

    @property
    def has_default(self) -> bool:
        """A default of None counts only without an annotation, since it fits none."""
        return self.default is not None or (self.defaults_to_none and self.type is None)


class Structure(NamedTuple):
    """How an argument is built from leaves, which are the scalars and arrays that code takes.

    A leaf is named by its path, such as `p[0]` or `p[gain]`. The IR keeps dots for its suffixes.
    """

    path: str
    kind: Literal["leaf", "none", "tuple"] = "leaf"
    items: tuple["Structure", ...] = ()
    fields: tuple[str, ...] = ()  # of a named tuple

    def leaves(self) -> Iterator[str]:
        if self.kind == "leaf":
            yield self.path
        for item in self.items:
            yield from item.leaves()

    def build(self, leaves: Mapping[str, Any], make_tuple: Callable[..., Any], none: Any) -> Any:
        """The argument put together again. `make_tuple` takes the items and the fields."""
        if self.kind != "tuple":
            return leaves[self.path] if self.kind == "leaf" else none
        items = tuple([item.build(leaves, make_tuple, none) for item in self.items])
        return make_tuple(items, self.fields)

    def __str__(self) -> str:
        if self.kind != "tuple":
            return "..." if self.kind == "leaf" else "None"
        labels = [f"{field}=" for field in self.fields] or [""] * len(self.items)
        items = [f"{label}{item}" for label, item in zip(labels, self.items, strict=True)]
        return f"({', '.join(items)}{',' * (len(items) == 1)})"


class Signature(NamedTuple):
    """A kernel's parameters as written. TOML constants are keyword-only `Const` parameters."""

    parameters: tuple[Parameter, ...]
    dimensions: tuple[str, ...]  # in order of first appearance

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

    def structure_of(self, parameter: str) -> Structure:
        return next((x for x in self.structures if x.path == parameter), Structure(parameter))

    @property
    def sequences(self) -> list[str]:
        """The parameters that are Python's own sequences, such as `bytes`."""
        return [name for name, type in self.types if isinstance(type, ArrayType) and type.weak]
