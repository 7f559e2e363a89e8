"""The scalar types, and the annotations made from them."""

from dataclasses import dataclass
from typing import Any, Union

from kernelctl.ir.types import ELEMENT_TYPES, Type, saturate, wrap


class _Annotation:
    """It takes `|` as Python's own types do, as in `f32[n] | None`."""

    __slots__ = ()

    def __or__(self, other: Any) -> Any:
        return Union[self, other]  # noqa: UP007 (which would call this)

    def __ror__(self, other: Any) -> Any:
        return Union[other, self]  # noqa: UP007


@dataclass(frozen=True, slots=True)
class ScalarKind(_Annotation):
    """A type such as `f32`: an annotation, a cast, a NumPy dtype or, with brackets, an array's."""

    element: Type

    def __repr__(self) -> str:
        return "b8" if self.element.is_bool else str(self.element)

    @property
    def dtype(self) -> Any:
        from kernelctl.ir.dtypes import readable

        return readable(self.element.dtype)

    def __getitem__(self, extents: Any) -> "ArrayAnnotation":
        return ArrayAnnotation(self.element, extents if isinstance(extents, tuple) else (extents,))

    def __call__(self, value: Any = 0) -> Any:
        """Cast as a kernel does, giving a NumPy scalar."""
        import numpy

        if self.element.is_integer:
            is_float = isinstance(value, float | numpy.floating)
            cast = saturate if is_float else wrap
            value = cast(float(value) if is_float else int(value), self.element)  # type: ignore[arg-type]
        with numpy.errstate(over="ignore"):
            return self.dtype.type(value)

    # Without this, Python would iterate for ever through `__getitem__`.
    __iter__ = None


@dataclass(frozen=True, slots=True)
class ArrayAnnotation(_Annotation):
    """`f32[m, n]`, with its extents as written. They are checked when the kernel is compiled."""

    element: Type
    extents: tuple[Any, ...]

    def __hash__(self) -> int:
        return hash(self.element)  # a slice has no hash before Python 3.12

    def __repr__(self) -> str:
        shown = (":" if isinstance(extent, slice) else repr(extent) for extent in self.extents)
        return f"{ScalarKind(self.element)}[{', '.join(shown)}]"


@dataclass(frozen=True, slots=True)
class Const:
    """`Const[int]` marks a parameter whose value is known at compile time."""

    scalar: Any

    def __class_getitem__(cls, scalar: Any) -> "Const":
        return cls(scalar)


SCALAR_KINDS = {repr(kind): kind for kind in map(ScalarKind, ELEMENT_TYPES)}
b8, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 = SCALAR_KINDS.values()
