"""Which of a program's classes kernels understand, and how classes and functions are named."""

import sys
from abc import ABC
from enum import Enum
from functools import reduce
from types import CodeType, SimpleNamespace
from typing import Any, Generic, Protocol
from zlib import crc32

from kernelctl.ir.signature import Host
from kernelctl.ir.types import I64, limits

_HEAP_TYPE = 1 << 9  # the flag of every class that Python code defines
_EMPTY_BASES: tuple[Any, ...] = object, Generic, Protocol, ABC, SimpleNamespace
_ARRAY_PROTOCOLS = ("__dlpack__", "__cuda_array_interface__", "__array_interface__")
_FOREIGN_MEMBERS = (*_ARRAY_PROTOCOLS, "__array__", "__buffer__", "__getattr__", "__getattribute__")


def own_bases(cls: type) -> list[type]:
    """It and those of its bases that a program wrote, in the order of their resolution."""
    is_foreign = {"builtins", "enum"}.__contains__
    return [x for x in cls.__mro__ if x not in _EMPTY_BASES and not is_foreign(x.__module__)]


def is_plain_class(cls: type) -> bool:
    """Whether all that its instances hold is their attributes, as with a dataclass."""
    if cls is SimpleNamespace or (cls.__module__, cls.__name__) == ("argparse", "Namespace"):
        return True
    bases = [x for x in cls.__mro__ if x not in _EMPTY_BASES]
    return bool(bases) and type(cls) is not cls and all(map(_is_programs_own, bases))


def _is_programs_own(cls: type) -> bool:
    package = str(cls.__module__).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and "__dataclass_fields__" not in vars(cls)
    is_own = not (is_standard or package in ("numpy", "numba", "kernelctl"))
    is_simple = vars(cls).keys().isdisjoint(_FOREIGN_MEMBERS)
    return bool(cls.__flags__ & _HEAP_TYPE) and is_own and is_simple


def is_array_like(value: Any) -> bool:
    return any(hasattr(type(value), x) or x in own_attributes(value) for x in _ARRAY_PROTOCOLS)


def own_attributes(value: Any) -> dict[str, Any]:
    found = getattr(value, "__dict__", None)
    return found if type(found) is dict else {}


def declared_fields(cls: Any) -> tuple[str, ...]:
    """Those of a named tuple or a dataclass, or else its slots."""
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", ())
    if hasattr(cls, "__dataclass_fields__"):
        from dataclasses import fields

        return tuple([field.name for field in fields(cls)])
    members = (pair for base in own_bases(cls)[::-1] for pair in vars(base).items())
    return tuple([name for name, x in members if type(x).__name__ == "member_descriptor"])


def number_attribute(cls: type[Enum]) -> str:
    """The attribute that holds the integer for which a member stands: its value, or its place."""
    low, high = limits(I64)
    values = (member._value_ for member in cls.__members__.values())
    return "_value_" if all(type(x) is int and low <= x <= high for x in values) else "_sort_order_"


def _module(name: Any) -> str:
    return "__main__" if name == "__mp_main__" else str(name)  # as a spawned worker calls it


def host_of(value: Any) -> Host:
    if isinstance(code := getattr(value, "__code__", None), CodeType):
        return Host(value, code_name(value.__module__, code))
    if hasattr(value, "__qualname__") or hasattr(value, "__name__"):
        name = getattr(value, "__qualname__", None) or value.__name__
        return Host(value, f"{_module(getattr(value, '__module__', ''))}:.{name}")
    return Host(value, f":.{value!r}")


def code_name(module: str, code: CodeType) -> str:
    """It tells apart two lambdas on one line."""
    place = f"{code.co_firstlineno}:{crc32(code.co_linetable):x}"
    return f"{_module(module)}:.{code.co_qualname}@{place}"


def class_of(host: Host | None) -> Any:
    """The class itself, or after pickling, the one that now has its name. None if none does."""
    if host is None or isinstance(host.value, type):
        return host and host.value
    module, _, path = host.name.partition(":.")
    found = reduce(lambda x, name: getattr(x, name, None), path.split("."), sys.modules.get(module))
    return found if isinstance(found, type) else None
