"""Numba's type objects and signatures, and their equivalents for real Numba's."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kernelctl.errors import ArgumentError, CompileError
from kernelctl.ir import types as ir
from kernelctl.language.scalars import ScalarKind


class ArgumentMismatch(ArgumentError, CompileError, TypeError):
    """Arguments that a function cannot take: in Numba a TypeError or a TypingError."""


class Type:
    """Types of one name are equal. One of this class alone says nothing of its values."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, *args: Any) -> Any:
        """A signature with this result, or a cast of one value."""
        if len(args) == 1 and not is_type(args[0]):
            return self.cast_python_value(args[0])
        return Signature(self, tuple(map(as_type, args)))

    def cast_python_value(self, value: Any) -> Any:
        raise TypeError(f"cannot cast a value to {self}")

    def __getitem__(self, axes: Any) -> "Array":
        axes = axes if isinstance(axes, tuple) else (axes,)
        if not all(isinstance(axis, slice) for axis in axes):
            raise KeyError(f"an array type is written with slices, as in {self}[:, ::1]")
        layout = "C" if axes and axes[-1].step == 1 else "F" if axes and axes[0].step == 1 else "A"
        return Array(self, len(axes), layout)

    # Without this, Python would iterate for ever through `__getitem__`.
    __iter__: Any = None


class Signature(NamedTuple):
    return_type: Type | None  # None leaves it to inference
    args: tuple[Type, ...]

    def __repr__(self) -> str:
        return f"{self.args} -> {self.return_type}"

    def as_type(self) -> "FunctionType":
        return FunctionType(self)


class Scalar(Type):
    """A scalar type that kernels have."""

    def __init__(self, element: ir.Type) -> None:
        super().__init__(element.numpy_name.removesuffix("_"))
        self.element, self.bitwidth, self.signed = element, element.bits, element.kind == "int"

    @property
    def numpy_dtype(self) -> Any:
        """Not `dtype`, by which programs tell an array's type from a number's."""
        return ScalarKind(self.element).dtype

    def cast_python_value(self, value: Any) -> Any:
        return self.numpy_dtype.type(value)


class Number(Type):
    pass


class Boolean(Scalar):
    pass


class Integer(Scalar, Number):
    minval = property(lambda self: ir.limits(self.element)[0])
    maxval = property(lambda self: ir.limits(self.element)[1])


class Float(Scalar, Number):
    pass


class Complex(Scalar, Number):
    pass


class Record(Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Record({dtype})")
        self.dtype = dtype  # NumPy's


class NoneType(Type):
    pass


class Array(Type):
    def __init__(
        self, dtype: Any, ndim: int, layout: str, readonly: bool = False, aligned: bool = True
    ) -> None:
        self.dtype, self.ndim, self.layout = as_type(dtype), ndim, layout
        self.mutable, self.aligned = not readonly, aligned
        super().__init__(f"{'readonly ' * readonly}array({self.dtype}, {ndim}d, {layout})")

    def copy(self, **changes: Any) -> "Array":
        own = {"dtype": self.dtype, "ndim": self.ndim, "layout": self.layout}
        return Array(**{**own, "readonly": not self.mutable, **changes})


class BaseTuple(Type):
    def __init__(self, types: Sequence[Any]) -> None:
        self.types, self.count = tuple(map(as_type, types)), len(types)
        if len(set(self.types)) == 1:
            self.dtype = self.types[0]
            super().__init__(f"UniTuple({self.dtype} x {self.count})")
        else:
            super().__init__(f"Tuple({', '.join(map(str, self.types))})")

    def __iter__(self) -> Iterator[Type]:
        return iter(self.types)

    def __len__(self) -> int:
        return self.count


class Tuple(BaseTuple):
    pass


class UniTuple(BaseTuple):
    def __init__(self, dtype: Any, count: int) -> None:
        super().__init__([dtype] * count)


class Optional(Type):
    def __init__(self, typ: Any) -> None:
        self.type = as_type(typ)
        super().__init__(f"OptionalType({self.type})")


class Omitted(Type):
    """In a signature, a parameter that is left at its default."""

    def __init__(self, value: Any) -> None:
        super().__init__(f"omitted(default={value!r})")


class ListType(Type):
    def __init__(self, itemty: Any) -> None:
        self.item_type = self.dtype = as_type(itemty)
        super().__init__(f"ListType[{self.item_type}]")


class List(ListType):
    def __init__(self, dtype: Any, reflected: bool = False) -> None:
        super().__init__(dtype)


class Set(Type):
    def __init__(self, dtype: Any, reflected: bool = False) -> None:
        super().__init__(f"set({as_type(dtype)})")


class DictType(Type):
    def __init__(self, keyty: Any, valty: Any) -> None:
        self.key_type, self.value_type = as_type(keyty), as_type(valty)
        super().__init__(f"DictType[{self.key_type},{self.value_type}]")


class FunctionType(Type):
    def __init__(self, signature: Any) -> None:
        super().__init__(f"FunctionType[{signature}]")


class DeferredType(Type):
    """A class's own type, for a field that refers to another instance."""

    def __init__(self) -> None:
        super().__init__("deferred")

    def define(self, typ: Any) -> None:
        """Fields that hold instances take their types from what is stored, so this keeps none."""


_CLASSES = {"bool": Boolean, "int": Integer, "uint": Integer, "float": Float, "complex": Complex}
SCALARS: dict[ir.Type, Scalar] = {x: _CLASSES[x.category](x) for x in ir.ELEMENT_TYPES}
NONE, TEXT, UNKNOWN = NoneType("none"), Type("unicode_type"), Type("pyobject")

_ALIASES = {
    "bool": "boolean bool_ b1",
    "int8": "i1 char",
    "int16": "i2 short",
    "int32": "i4 intc",
    "int64": "i8 intp int_ long_ longlong ssize_t",
    "uint8": "u1 byte uchar",
    "uint16": "u2 ushort",
    "uint32": "u4 uintc",
    "uint64": "u8 uintp uint ulong ulonglong size_t",
    "float16": "f2",
    "bfloat16": "",
    "float32": "f4",
    "float64": "f8 double",
    "complex64": "c8",
    "complex128": "c16",
    "none": "void",
    "unicode_type": "string",
    "pyobject": "",
}
# What the text of a signature can name.
NAMES: dict[str, Any] = {
    name: type
    for type in (*SCALARS.values(), NONE, TEXT, UNKNOWN)
    for name in (type.name, *_ALIASES[type.name].split())
}
NAMES |= {
    x.__name__: x
    for x in (
        Array,
        Tuple,
        UniTuple,
        Optional,
        Omitted,
        ListType,
        List,
        Set,
        DictType,
        FunctionType,
    )
}
NAMES |= {"optional": Optional, "deferred_type": DeferredType}


def is_type(value: Any) -> bool:
    """Whether it is one of these, or one of real Numba's."""
    real = sys.modules.get("numba.core.types.abstract")
    return isinstance(value, Type) or (real is not None and isinstance(value, real.Type))


def as_type(value: Any) -> Type:
    if isinstance(value, Type):
        return value
    if isinstance(value, ScalarKind):
        return SCALARS[value.element]
    if not is_type(value):
        raise TypeError(f"expected a Numba type such as float64, not {value!r}")
    classes = {kind.__name__ for kind in type(value).__mro__}
    if "Array" in classes:
        return Array(value.dtype, value.ndim, value.layout, not value.mutable)
    if "BaseTuple" in classes:
        return Tuple(value.types)
    if "Record" in classes:
        return Record(value.dtype)
    if "Optional" in classes:
        return Optional(value.type)
    if "Omitted" in classes:
        return Omitted(value.value)
    if classes & {"ListType", "List"}:
        return ListType(value.dtype)
    if "DictType" in classes:
        return DictType(value.key_type, value.value_type)
    if "Literal" in classes:
        return as_type(value.literal_type)
    return found if isinstance(found := NAMES.get(value.name), Type) else Type(value.name)


def from_dtype(dtype: Any) -> Type:
    import numpy

    dtype = numpy.dtype(dtype)
    return Record(dtype) if dtype.names else NAMES.get(dtype.name) or Type(str(dtype))


def typeof(value: Any) -> Type:
    """The type that a value has as an argument."""
    import numpy

    if isinstance(declared := getattr(value, "__kernelctl_type__", None), Type):
        return declared
    if isinstance(value, numpy.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return Array(from_dtype(value.dtype), value.ndim, layout, not value.flags.writeable)
    if isinstance(value, str) or value is None:
        return NONE if value is None else TEXT
    if isinstance(value, numpy.generic):
        return from_dtype(value.dtype)
    if isinstance(value, int) and not isinstance(value, bool):
        return SCALARS[ir.U64 if value >> 63 == 1 else ir.I64]
    if isinstance(value, bool | float | complex):
        return from_dtype(type(value))
    if isinstance(value, tuple):
        return Tuple([typeof(item) for item in value])
    if isinstance(value, list) and value:
        return List(typeof(value[0]))
    return Type(type(value).__name__)
