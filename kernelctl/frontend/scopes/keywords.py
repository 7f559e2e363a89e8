"""The value of a `**` parameter: a dict whose keys are known at compile time, and never change."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.values import NONE, Class, Instance, Static, Tuple, Value, describe, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Check
from kernelctl.lazy import dataclass


@dataclass(frozen=True)
class Keywords(Class):
    names: tuple[str, ...]

    builtin = "builtins.dict"
    holds_unions = True

    def describe(self, instance: Any) -> str:
        return "the keywords of a ** parameter"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        if name not in _METHODS:
            return None
        return lambda context, own, *values: _METHODS[name](context, named(context, own), *values)

    def member_names(self) -> Iterable[str]:
        return [name for name in _METHODS if name[0] != "_"]


def keywords_of(values: Mapping[str, Value]) -> Instance:
    return Instance(tuple(values.values()), Keywords(tuple(values)))


def named(context: Context, value: Value) -> dict[str, Value]:
    """What `**value` passes."""
    if not (isinstance(value, Instance) and isinstance(value.cls, Keywords)):
        message = f"** passes on a ** parameter, and cannot take {describe(value)}"
        raise context.error(message, "write name=value for each")
    return dict(zip(value.cls.names, value.items, strict=True))


def _name(context: Context, key: Value) -> str:
    if not (isinstance(key, Static) and isinstance(key.symbol, str)):
        raise context.error("the key of a ** parameter must be a constant string", "write it out")
    return key.symbol


def _item(context: Context, values: dict[str, Value], key: Value) -> Value:
    if (name := _name(context, key)) in values:
        return values[name]
    site = context.site("raise", f"KeyError: {escaped(repr(name))}", "KeyError")
    context.emit(Check(build.FALSE, site, (), context.span))
    raise Unreachable


_METHODS: dict[str, Callable[..., Value]] = {
    "__getitem__": _item,
    "get": lambda context, values, key, default=NONE: values.get(_name(context, key), default),
    "__contains__": lambda context, values, key: literal(_name(context, key) in values),
    "__len__": lambda context, values: literal(len(values)),
    "__or__": lambda context, values, other: keywords_of(values | named(context, other)),
    **dict.fromkeys(["__iter__", "keys"], lambda _, values: Tuple(tuple(map(Static, values)))),
    "values": lambda context, values: Tuple(tuple(values.values())),
    "items": lambda _, values: Tuple(tuple(Tuple((Static(x), y)) for x, y in values.items())),
}
