"""What a snapshot read from the running program, so that a call can tell whether it still holds.

Each guard fetches one value, from a fixed object or from the value of an earlier guard, and tests
it. The CPU's native entry runs the same guards from a table.
"""

import struct
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple

from kernelctl.boundary.arrays import layout_of
from kernelctl.ir.signature import Layout, ValueType
from kernelctl.lazy import dataclass

MISSING: Any = object()  # a name or an attribute that is not there, or a function's absent defaults


class Fetch(Enum):
    ITSELF = "itself"
    KEY = "key"
    ITEM = "item"
    ATTRIBUTE = "attribute"
    CELL = "cell"
    SIZE = "size"
    CALL = "call"  # of the key, on the owner
    SUBSCRIPT = "subscript"
    CODE = "code"
    DEFAULTS = "defaults"
    KEYWORD_DEFAULTS = "keyword defaults"


def attribute(value: Any, name: str) -> Any:
    try:
        return getattr(value, name)
    except Exception:  # a property can raise anything
        return MISSING


def _present(value: Any) -> Any:
    return MISSING if value is None else value


FETCHERS: dict[Fetch, Callable[[Any, Any], Any]] = {
    Fetch.ITSELF: lambda owner, _: owner,
    Fetch.KEY: lambda owner, key: dict.get(owner, key, MISSING),
    Fetch.ITEM: tuple.__getitem__,
    Fetch.ATTRIBUTE: attribute,
    Fetch.CELL: lambda cell, _: attribute(cell, "cell_contents"),
    Fetch.SIZE: lambda owner, _: len(owner),
    Fetch.SUBSCRIPT: lambda owner, key: owner[key],
    Fetch.CALL: lambda owner, function: function(owner),
    Fetch.CODE: lambda function, _: function.__code__,
    Fetch.DEFAULTS: lambda function, _: _present(function.__defaults__),
    Fetch.KEYWORD_DEFAULTS: lambda function, _: _present(function.__kwdefaults__),
}


class Same(NamedTuple):
    """The very object."""

    value: Any

    def passes(self, found: Any) -> bool:
        return found is self.value


class Equal(NamedTuple):
    """A number or a string of the same type and the same bits."""

    value: Any

    def passes(self, found: Any) -> bool:
        value = self.value
        return found is value or (type(found) is type(value) and bits_of(found) == bits_of(value))


def bits_of(value: Any) -> Any:
    """Unlike the number itself, this tells the two zeros apart, and is equal for a NaN."""
    if hasattr(value, "tobytes"):
        return value.tobytes()
    return (
        struct.pack("2d", value.real, value.imag) if isinstance(value, float | complex) else value
    )


class OfType(NamedTuple):
    """Any object of just this type, or any tuple of this type and `length`."""

    type: Any
    length: int | None = None

    def passes(self, found: Any) -> bool:
        return type(found) is self.type and (self.length is None or len(found) == self.length)


class Within(NamedTuple):
    """A Python integer, from `low` to `high`."""

    low: int
    high: int

    def passes(self, found: Any) -> bool:
        return type(found) is int and self.low <= found <= self.high


class ArrayLike(NamedTuple):
    """An array of this form, where an extent of None is any, and with `contents` if it has them."""

    type: Any
    dtype: Any
    shape: tuple[int | None, ...]
    layout: Layout
    contents: bytes | None = None

    def passes(self, found: Any) -> bool:
        if type(found) is not self.type or found.dtype != self.dtype:
            return False
        fits = found.ndim == len(self.shape) if None in self.shape else found.shape == self.shape
        if not fits or layout_of(found) is not self.layout:
            return False
        return self.contents is None or found.tobytes() == self.contents


Test = Same | Equal | OfType | Within | ArrayLike
Path = tuple[Any, ...]  # names a place in the program, in the same way from snapshot to snapshot


@dataclass(slots=True, eq=False)
class Guard:
    owner: Any  # a Guard, or the object itself
    fetch: Fetch
    key: Any
    path: Path
    test: Test

    def value(self) -> Any:
        """What is there now, untested."""
        owner = self.owner.value() if type(self.owner) is Guard else self.owner
        return FETCHERS[self.fetch](owner, self.key)


@dataclass(frozen=True, slots=True, eq=False)
class Hidden:
    """The symbol of a number or an array that each call passes, as if it were an argument."""

    name: str
    type: ValueType
    layout: Layout
    guard: Guard
    engine: str = ""  # if it is the address of a random generator

    def generator(self) -> Any:
        owner = self.guard.owner
        return owner.value() if type(owner) is Guard else owner

    def argument(self, value: Any) -> Any:
        """An array gives a read-only view, whose shape nobody can change during the call."""
        if not isinstance(self.guard.test, ArrayLike):
            return value
        import numpy

        view = numpy.asarray(value).view()
        view.flags.writeable = False
        return view if view.ndim else view[()]


_HIDDEN_MARK = ".outer"


def hidden_name(variable: str, number: int) -> str:
    """A name that no parameter can have."""
    return f"{variable}{_HIDDEN_MARK}{number or ''}"


def is_hidden(name: str) -> bool:
    return _HIDDEN_MARK in name


Values = dict[Guard, Any]


class Guards:
    """All of a snapshot's, each after the one that it fetches from."""

    def __init__(self, guards: Iterable[Guard] = (), hidden: Iterable[Hidden] = ()) -> None:
        self.all = tuple(guards)
        self.hidden = tuple(hidden)
        # Arrays whose elements were compiled in, so that no call may write them.
        self.tables = tuple(
            x for x in self.all if isinstance(x.test, ArrayLike) and x.test.contents is not None
        )

    def read(self) -> Values | None:
        """The value of each, or None if one no longer holds."""
        values: Values = {}
        for guard in self.all:
            owner = values[guard.owner] if type(guard.owner) is Guard else guard.owner
            values[guard] = value = FETCHERS[guard.fetch](owner, guard.key)
            if not guard.test.passes(value):
                return None
        return values

    def arguments(self, values: Values) -> dict[str, Any]:
        return {x.name: x.argument(values[x.guard]) for x in self.hidden}
