"""Structured arguments as the reference holds them."""

from collections.abc import Callable
from typing import Any

from kernelctl.boundary.kinds import Items
from kernelctl.boundary.leaves import host_object
from kernelctl.frontend.source.symbols import Record
from kernelctl.ir.signature import Structure


def _tuple(structure: Structure, items: Items) -> Any:
    return Record.of(dict(zip(structure.fields, items, strict=True))) if structure.fields else items


# By the kinds of boundary/leaves.py. Any other is built as the host's own object.
BUILDERS: dict[str, Callable[[Structure, Items], Any]] = {"tuple": _tuple}


def argument(structure: Structure, items: Items) -> Any:
    """The value of each host in the structure is its symbol."""
    if structure.host or structure.kind in ("partial", "opaque"):
        from kernelctl.reference import user_classes

        return user_classes.argument(structure, items)
    return BUILDERS.get(structure.kind, host_object)(structure, items)


def result(value: Any, restored: Callable[[Any], Any]) -> Any:
    """An object as the host's own. `restored` does the same for each of its fields."""
    if not hasattr(type(value), "is_stand_in"):
        return value
    from kernelctl.reference.user_classes import for_host

    return for_host(value, restored)
