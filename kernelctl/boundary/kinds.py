"""Kinds of host object that cross a kernel's boundary: how each is taken apart and put together.

`leaves.py` has the table of them. A kind's name is the `kind` of its `Structure`s.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from kernelctl.boundary.hosts import class_of, host_of
from kernelctl.boundary.subclasses import value_refusal
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Host, Structure, spelt


class Key(NamedTuple):
    """A step of a route: the entry of a dictionary."""

    name: str


class Subscript(NamedTuple):
    """A step of a route: any other object's item."""

    key: Any


# The steps from an object to a part of it: an attribute's name, a tuple's index, a Key, `len`,
# or another function to call on it.
Route = tuple[Any, ...]
Items = tuple[Any, ...]

_refusal: Callable[[type], tuple[str, str] | None] = lru_cache(maxsize=64)(value_refusal)


class Parts(NamedTuple):
    """One object, taken apart. Its items are taken apart in turn, down to numbers and arrays.

    A warm call accepts another object of the same type, if each route of `expected` leads to that
    very object, or to an equal int, str or structured dtype. It then finds the items by `routes`,
    one for each. Without `routes`, every call goes through Python. A named item that no kernel can
    take is an error only if the kernel reads it.
    """

    items: Mapping[Any, Any] = {}  # by field name, or by position
    static: Any = None
    host: Host | None = None
    routes: tuple[Route, ...] | None = None
    expected: tuple[tuple[Route, Any], ...] = ()


class Kind:
    def claims(self, cls: type) -> bool:
        """Whether arguments of that class are of this kind."""
        return False

    def takes(self, value: Any) -> bool:
        """Where the class alone does not tell."""
        return True

    def take_apart(self, path: str, value: Any) -> Parts | None:
        """None makes this value a leaf after all."""
        raise NotImplementedError

    def build(self, structure: Structure, items: Items) -> Any:
        """The host object, from its items."""
        raise NotImplementedError

    def builder(self, structure: Structure) -> Callable[[Items], Any]:
        """The same for the native entry, which is quickest with one that has no Python frame."""
        return partial(self.build, structure)


class Tracked:
    """A container that hears of every change to it, and keeps its columns until the next.

    The columns of one that holds others are good only for the epoch in which they were read.
    """

    epoch = 0
    _forms: dict[str, Any] | None = None
    _is_inner = False  # whether it is in the kept columns of another

    def _changed(self) -> None:
        self._forms = None
        if self._is_inner:
            self._is_inner = False
            Tracked.epoch += 1

    def _refill(self, rows: Iterable[Any]) -> None:
        """Take new contents, which need no cast."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        derived = "_forms", "_is_inner", "_sample"
        return {name: x for name, x in vars(self).items() if name not in derived}


class Nothing(Kind):
    """None, or as a result, any constant of plain data."""

    def claims(self, cls: type) -> bool:
        return cls is type(None)

    def take_apart(self, path: str, value: Any) -> Parts:
        return Parts(routes=())

    def build(self, structure: Structure, items: Items) -> Any:
        return structure.static


class ComplexResult(Kind):
    """A complex number comes back as its parts. `static` names its type, if that is NumPy's."""

    def build(self, structure: Structure, items: Items) -> Any:
        import numpy as np

        number = complex(*items)
        return np.dtype(structure.static).type(number) if structure.static else number


class Tuples(Kind):
    def claims(self, cls: type) -> bool:
        return issubclass(cls, tuple)

    def take_apart(self, path: str, value: Any) -> Parts:
        if refusal := _refusal(type(value)):
            message = (
                f"argument {spelt(path)!r} must be a plain or named tuple, but got {refusal[0]}"
            )
            raise ArgumentError(message, hint=refusal[1])
        positions = range(len(value))
        items = dict(zip(getattr(value, "_fields", positions), value, strict=True))
        host = host_of(type(value)) if hasattr(type(value), "_fields") else None
        if symbol := getattr(value, "_class", None):  # a default of a kernel that was pickled
            host = Host(symbol, symbol.host.name)
        return Parts(items, None, host, tuple(zip(positions)), (((len,), len(value)),))

    def build(self, structure: Structure, items: Items) -> Any:
        return tuple.__new__(tuple_class(structure), items)


def tuple_class(structure: Structure) -> Any:
    return (
        class_of(structure.host) or (structure.fields and _named_tuple(structure.fields)) or tuple
    )


class Bounds(Kind):
    """A range or a slice."""

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def claims(self, cls: type) -> bool:
        return cls is self.cls

    def take_apart(self, path: str, value: Any) -> Parts:
        names = ("start", "stop", "step")
        return Parts({name: getattr(value, name) for name in names}, routes=tuple(zip(names)))

    def build(self, structure: Structure, items: Items) -> Any:
        return self.cls(*items)


@lru_cache(maxsize=64)
def _named_tuple(fields: tuple[str, ...]) -> type:
    """For a result whose own class this process lacks."""
    return namedtuple("Result", fields, rename=True)


class Changes(tuple[Any, ...]):
    """A kernel's result, then for each argument that it changed, the new values of its fields."""


class Changed(Kind):
    """The parts of such a result. runtime/returned.py gives them to the caller's objects."""

    def build(self, structure: Structure, items: Items) -> Any:
        return self.builder(structure)(items)

    def builder(self, structure: Structure) -> Callable[[Items], Any]:
        return Changes if structure.kind == "graph" else tuple
