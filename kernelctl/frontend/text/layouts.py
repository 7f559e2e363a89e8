"""How Python lays out the text of a program's objects. The reference follows the same layouts."""

import dataclasses
from typing import Any

from kernelctl.frontend.source.symbols import UserClass

# Text, and for each value to show, its attribute and conversion.
Layout = list[str | tuple[str, str]]


def listed(opening: str, labels: list[str], keys: list[Any], closing: str) -> Layout:
    layout: Layout = [opening]
    for position, (label, key) in enumerate(zip(labels, keys, strict=True)):
        layout += ", " * bool(position) + label, (key, "r")
    return [*layout, closing]


def layout_of(symbol: UserClass, is_repr: bool) -> Layout | None:
    """For a class without a method of its own. None where Python would show an address."""
    host, name = symbol.host.value, symbol.name
    if symbol.kind == "enum":
        if is_repr:
            return [f"<{name}.", ("name", "s"), ": ", ("value", "r"), ">"]
        is_plain = any(x.__name__ == "ReprEnum" for x in getattr(host, "__mro__", ()))
        return [("value", "s")] if is_plain else [f"{name}.", ("name", "s")]
    fields = list(symbol.fields)
    if symbol.kind == "dataclass" and host:
        name, fields = host.__qualname__, [x.name for x in dataclasses.fields(host) if x.repr]
    elif symbol.kind not in ("dataclass", "tuple"):
        return None
    return listed(f"{name}(", [f"{field}=" for field in fields], fields, ")")
