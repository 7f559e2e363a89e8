"""Lowers the library's classes, and the primitives that library/objects.py describes."""

from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.inference import ITEM, heap_of
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.values import NONE, Class, Instance, Reference, Value, literal
from kernelctl.ir.nodes import Expression
from kernelctl.ir.types import I64
from kernelctl.lazy import dataclass
from kernelctl.library.objects import Object


def _reference(instance: Any) -> Reference:
    return instance.items[0]


def _integer(context: Context, value: Any) -> Expression:
    """Library code gives indices and sizes that are in range, so they need no checks."""
    return cast(context.as_scalar(value), I64)


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


@dataclass(frozen=True)
class BoundMethod(Class):
    """Such as the `counts.get` of `max(counts, key=counts.get)`. Its item is the owner."""

    name: str

    def describe(self, instance: Any) -> str:
        return f"the method {self.name!r}"

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        return self._call if name == "__call__" else None

    def _call(self, context: Context, bound: Any, /, *values: Value, **keywords: Value) -> Value:
        (owner,) = bound.items
        return owner.cls.method(context, self.name)(context, owner, *values, **keywords)


@dataclass(frozen=True)
class LibraryClass(Class):
    """Its instance is a reference to one record."""

    source: Any  # a subclass of Object

    @property
    def builtin(self) -> str:  # type: ignore[override]
        return getattr(self.source, "builtin", "")

    def describe(self, instance: Any) -> str:
        return _with_article(self.source.noun)

    def _member(self, context: Context, name: str) -> Any:
        is_visible = _is_public(name) or context.frame.library_call
        return getattr(self.source, name, None) if is_visible else None

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        if not isinstance(function := self._member(context, name), FunctionType):
            return None
        return lambda context, *values, **keywords: expand(context, function, values, keywords)

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        member = self._member(context, name)
        if isinstance(member, property) and member.fget:
            return expand(context, member.fget, [instance])
        if isinstance(member, FunctionType):
            return Instance((instance,), BoundMethod(name))
        if not context.frame.library_call:
            return None
        if member is not None and name not in _reference(instance).type.root.fields:
            return from_symbol(context, member, name)
        return field(context, instance, name)

    def set_attribute(self, context: Context, instance: Any, name: str, value: Value) -> None:
        if not context.frame.library_call:
            message = f"cannot assign to the attribute {name!r} of {self.describe(instance)}"
            raise context.error(message, "use its methods")
        storage.store(context, _reference(instance), name, value)

    def member_names(self) -> Iterable[str]:
        return [x for x in dir(self.source) if x[0] != "_" and callable(getattr(self.source, x))]


class _Column(Class):
    def describe(self, instance: Any) -> str:
        return "a column"

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        return {"__getitem__": _get_item, "__setitem__": _set_item}.get(name)  # type: ignore[return-value]


COLUMN = _Column()


def _get_item(context: Context, items: Instance, index: Value) -> Value:
    return storage.load(context, _reference(items), ITEM, _integer(context, index))


def _set_item(context: Context, items: Instance, index: Value, value: Value) -> Value:
    storage.store(context, _reference(items), ITEM, value, _integer(context, index))
    return NONE


def construct(context: Context, source: type[Object], /, *values: Value, **keywords: Value) -> Any:
    instance = Instance(
        (storage.new_record(context, _with_article(source.noun)),), LibraryClass(source)
    )
    if isinstance(source.__init__, FunctionType):
        expand(context, source.__init__, (instance, *values), keywords)
    return instance


def class_of(value: object) -> type[Object] | None:
    cls = value.cls if isinstance(value, Instance) else None
    return cls.source if isinstance(cls, LibraryClass) else None


def field(context: Context, instance: Value, name: str) -> Value:
    return storage.load(context, _reference(instance), name)


def _column(context: Context, capacity: Value) -> Value:
    """It takes its name from the object whose method makes it."""
    owner = class_of(context.variables.get("self"))
    noun = _with_article(owner.noun if owner else "container")
    return Instance((storage.new_column(context, _integer(context, capacity), noun),), COLUMN)


def _resized(context: Context, items: Value, used: Value, capacity: Value) -> Value:
    counts = _integer(context, used), _integer(context, capacity)
    return Instance((storage.resized(context, _reference(items), *counts),), COLUMN)


def _admit(context: Context, items: Value, x: Value) -> None:
    storage.admit(context, _reference(items), ITEM, x)


def _as_item(context: Context, items: Value, x: Value) -> Value:
    caller: Any = context.frame.caller
    return context.rules_of(caller.function).item(context, _reference(items), x)


def _as_first(context: Context, items: Value, x: Value, is_stored: Any) -> Value:
    from kernelctl.frontend.rules.numba_items import as_first

    return as_first(context, _reference(items), x, bool(is_stored.known))


PRIMITIVES: dict[str, Callable[..., Any]] = {
    "column": _column,
    "resized": _resized,
    "admit": _admit,
    "as_item": _as_item,
    "as_first": _as_first,
    "forget": lambda context, c, k: storage.forget(context, _reference(c), _integer(context, k)),
    "is_trial": lambda context: literal(heap_of(context).is_stale),
    "is_typed": lambda context, c: literal(storage.form_in(_reference(c), ITEM) is not None),
}
