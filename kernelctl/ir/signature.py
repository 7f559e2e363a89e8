"""What a kernel declares about its arguments, and what a call adds to that."""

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
    defaults_to_none: bool = False  # which no argument can be, so it must still be given


class Signature(NamedTuple):
    """A kernel's parameters as written. TOML constants are keyword-only `Const` parameters."""

    parameters: tuple[Parameter, ...]
    dimensions: tuple[str, ...]  # in order of first appearance


class Layout(Enum):
    """What compiled code assumes about an array argument's strides."""

    CONTIGUOUS = "contiguous"  # row-major with no gaps: the fast variant
    ROWS = "rows"  # the last stride is one element, and the others are whole elements
    COLUMNS = "columns"  # the first stride is one element, and the others are whole elements
    STRIDED = "strided"  # any strides in bytes, at any alignment


class Specialisation(NamedTuple):
    """What selects one compiled variant of a kernel. Pairs are in parameter order."""

    types: tuple[tuple[str, ValueType], ...] = ()  # of unannotated parameters, and large ints
    constants: tuple[tuple[str, bool | int | float], ...] = ()  # of every `Const` parameter
    layouts: tuple[tuple[str, Layout], ...] = ()  # of arrays that are not contiguous
    serial: bool = False  # written arrays may overlap, so everything runs in source order

    @property
    def sequences(self) -> list[str]:
        """The parameters that are Python's own sequences, such as `bytes`."""
        return [name for name, type in self.types if isinstance(type, ArrayType) and type.weak]
