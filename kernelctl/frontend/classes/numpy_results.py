"""The named tuples that NumPy's functions return, such as QRResult."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from kernelctl.boundary.hosts import host_of
from kernelctl.frontend.values import Aggregate, Class, Tuple, Value
from kernelctl.ir.signature import Host
from kernelctl.lazy import dataclass


@dataclass(frozen=True)
class _Result(Class):
    fields: tuple[str, ...]
    host: Host | None = None

    def describe(self, instance: Aggregate) -> str:
        return f"a tuple of {' and '.join(self.fields)}"

    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        return instance.items[self.fields.index(name)] if name in self.fields else None

    def member_names(self) -> Iterable[str]:
        return self.fields


def result_of(name: str, items: tuple[Value, ...]) -> Tuple:
    module = "lib._arraysetops_impl" if name.startswith("Unique") else "linalg._linalg"
    cls = getattr(import_module(f"numpy.{module}"), name)  # they have no public names
    return Tuple(items, cls._fields, _Result(cls._fields, host_of(cls)))
