"""Numba's types. Each casts a value, makes a signature, and with slices is an array's."""

import typing

from kernelctl.language import numba_types
from kernelctl.language.numba_types import (  # noqa: F401
    Array,
    BaseTuple,
    Boolean,
    Complex,
    DictType,
    Float,
    FunctionType,
    Integer,
    List,
    ListType,
    NoneType,
    Number,
    Omitted,
    Optional,
    Record,
    Set,
    Tuple,
    Type,
    UniTuple,
)

_NOT_AT_TOP = ("string", "unicode_type", "pyobject")

globals().update(numba_types.NAMES)
__all__ = [x for x in numba_types.NAMES if x.islower() and x not in _NOT_AT_TOP]


class StructRef(Type):
    """A base for a module's own types, which `structref` refuses to make values of."""

    def __init__(self, fields: typing.Any) -> None:
        super().__init__(f"{type(self).__name__}({fields})")


def NamedTuple(types: typing.Any, cls: type) -> Tuple:
    return Tuple(types)


def NamedUniTuple(dtype: typing.Any, count: int, cls: type) -> UniTuple:
    return UniTuple(dtype, count)


def __getattr__(name: str) -> typing.Any:
    if name == "Any":  # in an extension's signatures
        return numba_types.UNKNOWN
    raise AttributeError(f"kernelctl.numba.types has no {name!r}")
