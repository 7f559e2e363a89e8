"""Instances of the library's classes that are only their fields: views, and frozen containers."""

from collections.abc import Callable
from typing import Any

from kernelctl.frontend.containers.thawing import NeedsHeap
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.objects.classes import BoundMethod, LibraryClass
from kernelctl.frontend.values import Instance, Scalar, Value
from kernelctl.lazy import dataclass


@dataclass(frozen=True)
class Wrapper(LibraryClass):
    fields: tuple[str, ...] = ()
    is_global: bool | None = None  # None for a view

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        from kernelctl.library.containers.frozen import CHANGING  # which imports every container

        if self.is_global is not None and name in CHANGING[self.source.kind]:
            return self._change
        return super().method(context, name)

    def _change(self, context: Context, instance: Value, *_: Value, **__: Value) -> Value:
        if not self.is_global:
            raise NeedsHeap(instance)
        noun = self.source.noun
        hint = f"pass it as an argument, or change a copy from {noun}(...)"
        raise context.error(f"this {noun} is a global, so a kernel cannot change it", hint)

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        if context.frame.library_call and name in self.fields:
            return instance.items[self.fields.index(name)]
        if context.frame.library_call and name in ("noun", "kind", "is_typed", "has_table"):
            return from_symbol(context, getattr(self.source, name), name)
        if context.frame.library_call:  # a field of the real container, as heapq uses
            return self._change(context, instance)
        return Instance((instance,), BoundMethod(name)) if self.method(context, name) else None


def wrapper(source: Any, is_global: bool | None = None, /, **fields: Value) -> Instance:
    return Instance(tuple(fields.values()), Wrapper(source, tuple(fields), is_global))


def kind_of(value: Value) -> str:
    if isinstance(value, Instance) and isinstance(value.cls, LibraryClass):
        return getattr(value.cls.source, "kind", "")
    return "number" if isinstance(value, Scalar) else ""
