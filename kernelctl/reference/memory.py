"""Reads and writes of array elements: plain, or watched for races and widened for --check."""

import weakref
from collections.abc import Iterable, Iterator
from itertools import count
from operator import add, mul, sub
from typing import Any

import numpy as np

from kernelctl.ir.dtypes import is_float
from kernelctl.reference import containers
from kernelctl.reference.arithmetic import Binary
from kernelctl.reference.conversions import Fault, filler, merge, stored
from kernelctl.reference.races import READ, WRITE, RaceFinder


def _out_of_range(array: Any, index: Any, name: str) -> Fault:
    shape = array.shape if isinstance(array, np.ndarray | np.generic) else (len(array),)
    indices = index if type(index) is tuple else (index,)
    for axis, (position, extent) in enumerate(zip(indices, shape, strict=False)):
        if isinstance(position, int | np.integer) and not -extent <= int(position) < extent:
            where = f" on axis {axis}" if len(shape) > 1 else ""
            message = f"index {position} is out of range for '{name}'{where} with extent {extent}"
            return Fault("IndexError", message)
    return Fault("IndexError", f"an index is out of range for '{name}' with shape {shape}")


def load(array: Any, index: Any, name: str) -> Any:
    try:
        # NumPy would read the largest u64 as -1.
        if type(index) is np.uint64:
            index = int(index)
        return array[index]
    except (IndexError, OverflowError):
        raise _out_of_range(array, index, name) from None


def is_structured(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.void) and value.dtype.names is not None


def _field_of(records: Any, key: Any) -> np.ndarray | None:
    """The view of the field that a key names. That of one record has no axis for the records."""
    if isinstance(records, np.void) and not isinstance(key, str):
        key = records.dtype.names[key]  # type: ignore[index]
    return np.asarray(records)[key] if isinstance(key, str) else None


def _apart(index: Any, array: Any) -> Any:
    """With copies of the masks, indices and values that a store to `array` may change."""
    if type(index) is tuple:
        return tuple([_apart(item, array) for item in index])
    is_shared = isinstance(index, np.ndarray) and np.may_share_memory(index, array)
    return index.copy() if is_shared else index


def _by_field(value: Any, records: Any, index: Any) -> Iterator[tuple[Any, np.ndarray, Any]]:
    """A store into records, as stores into their fields: each value, array and index."""
    if (field := _field_of(records, index)) is not None:
        yield value, field, ... if field.ndim else ()
        return
    index = _apart(index, records)
    for number, name in enumerate(records.dtype.names):
        item = value[number] if isinstance(value, tuple) else value
        item = value[value.dtype.names[number]] if is_structured(value) else item
        own_axes = (slice(None),) * records.dtype[name].ndim
        yield item, np.asarray(records)[name], (*np.index_exp[index], *own_axes)


def store(value: Any, array: np.ndarray, index: Any, name: str) -> None:
    if isinstance(array, int | float | complex | np.number | None):
        raise Fault("TypeError", f"'{name}' has no items to assign")
    if is_structured(array):
        for element, field, key in _by_field(value, array, index):
            store(element, field, key, name)
        return
    if not isinstance(array, np.ndarray) or not (
        array.dtype.kind in "biuc" or is_float(array.dtype)
    ):
        containers.store(array, index, value)
        return
    picks = any(isinstance(x, np.ndarray) for x in (index if type(index) is tuple else [index]))
    value = tuple(value) if type(value) is list else value
    value = (filler if picks else stored)(value, array.dtype.type)
    try:
        if type(index) is np.uint64:
            index = int(index)
        index, value = _apart((index, value), array) if picks else (index, value)
        array[index] = value
    except (IndexError, OverflowError):
        raise _out_of_range(array, index, name) from None


class Memory:
    """What translated code calls for a subscript."""

    load = staticmethod(load)
    store = staticmethod(store)
    peek = staticmethod(load)  # the read that is part of an update

    def update(
        self, array: Any, index: Any, name: str, kind: str, apply: Binary, old: Any, value: Any
    ) -> None:
        store(apply(old, value), array, index, name)

    def augment(
        self, array: Any, index: Any, name: str, kind: str, apply: Binary, old: Any, value: Any
    ) -> None:
        """`array[index] op= value`, which changes an item of a container where it lies."""
        if isinstance(array, np.ndarray):
            return self.update(array, index, name, kind, apply, old, value)
        store(containers.in_place(apply, self.touch(old, name, kind), value), array, index, name)

    def atomic(self, function: Any, array: Any, index: Any, *values: Any, **named: Any) -> Any:
        """A call of `atomic_add` or one of its kin."""
        load(array, index, "the array")
        return function(array, index, *values, **named)

    def touch(self, value: Any, name: str, kind: str = READ) -> Any:
        return value

    def watch(self, target: Any, name: str, kind: str) -> Any:
        return target

    def note_changes(self, result: Any) -> Any:
        return result

    def elements(self, iterable: Any, name: str = "") -> Iterable[Any]:
        return iterable

    def parallel(self, variable: str, iterations: range, may_race: bool) -> Iterable[int]:
        return iterations


class _Addresses:
    """Numbers elements so that views of one array agree, and reused memory does not."""

    def __init__(self, arguments: Iterable[Any]) -> None:
        self._serials = count(1)
        self._known: dict[int, tuple[int, int, Any]] = {}
        # Arguments may overlap without sharing a base, and they outlive the call.
        for array in arguments:
            if isinstance(array, np.ndarray):
                self._remember(self._owner(array), 0)

    @staticmethod
    def _owner(array: np.ndarray) -> np.ndarray:
        base = array.base.base if isinstance(array.base, np.void) else array.base
        return base if isinstance(base, np.ndarray) else array

    def _remember(self, array: np.ndarray, serial: int) -> tuple[int, int, Any]:
        key, known = id(array), self._known
        origin = (serial << 64) + array.__array_interface__["data"][0]
        known[key] = origin, serial, weakref.ref(array, lambda _: known.pop(key, None))
        return known[key]

    def _entry(self, array: np.ndarray) -> tuple[int, int, Any]:
        if entry := self._known.get(id(array)):
            return entry
        owner = self._owner(array)
        serial = next(self._serials) if owner is array else self._entry(owner)[1]
        return self._remember(array, serial)

    def of_element(self, array: np.ndarray, index: Any) -> int:
        origin = self._entry(array)[0]
        if type(index) is not tuple:
            return origin + int(index) % len(array) * array.strides[0]
        positions = map(int.__mod__, map(int, index), array.shape)
        return origin + sum(map(mul, positions, array.strides))

    def of_selection(self, array: np.ndarray, index: Any) -> dict[int, tuple[int, ...]]:
        """The elements that a subscript selects, each with its own index."""
        grids: tuple[np.ndarray, ...] = np.indices(array.shape, sparse=True)
        axes = (np.broadcast_to(grid, array.shape)[index].ravel().tolist() for grid in grids)
        origin = self._entry(array)[0]
        return {origin + sum(map(mul, x, array.strides)): x for x in zip(*axes, strict=True)}


class WatchedMemory(Memory):
    def __init__(self, arguments: Iterable[Any], find_races: bool, wide: bool) -> None:
        self._addresses = _Addresses(arguments)
        self._races = RaceFinder()
        self._wide = wide
        self._sums: dict[int, tuple[Any, Any]] = {}  # by element: as stored, and before rounding
        self._watched: list[tuple[Any, Any, str, str]] = []
        if find_races:
            self.load, self.store = self._load, self._store
        self._find_races = find_races

    def _record(self, array: Any, index: Any, name: str, kind: str, found: Any) -> None:
        if not isinstance(found, np.ndarray):
            self._races.record(self._addresses.of_element(array, index), kind, name, index)
            return
        for element, own_index in self._addresses.of_selection(array, index).items():
            self._races.record(element, kind, name, own_index)

    def touch(self, value: Any, name: str, kind: str = READ) -> Any:
        """Gives `value`, having noted that an operation accesses all of it."""
        if self._races.loops and self._find_races:
            if isinstance(value, np.ndarray):
                self._record(value, ..., name, kind, value)
            elif isinstance(value, tuple | list):
                for item in value:
                    self.touch(item, name, kind)
        return value

    def watch(self, target: Any, name: str, kind: str) -> Any:
        """Gives the argument of which a call will write only some elements."""
        array = target[0] if isinstance(target, tuple) else target
        is_watched = self._races.loops and self._find_races and isinstance(array, np.ndarray)
        self._watched.append((array, array.copy() if is_watched else None, name, kind))
        return target

    def note_changes(self, result: Any) -> Any:
        """Gives that call's result, having noted the elements that it changed."""
        array, old, name, kind = self._watched.pop()
        if old is not None:
            changed = (array != old) & ((array == array) | (old == old))  # NaN is one value
            self._record(array, changed, name, kind, array)
        return result

    def _load(self, array: Any, index: Any, name: str) -> Any:
        value = load(array, index, name)
        if is_structured(array):  # a record is a view, until a field is read
            if isinstance(array, np.void) and not isinstance(value, np.void | np.ndarray):
                self._load(_field_of(array, index), (), name)
        elif self._races.loops and isinstance(array, np.ndarray):
            if isinstance(value, np.generic):
                self._races.record(self._addresses.of_element(array, index), READ, name, index)
            elif not np.may_share_memory(value, array):  # taking a view reads nothing yet
                self._record(array, index, name, READ, value)
        return value

    def _store(self, value: Any, array: np.ndarray, index: Any, name: str) -> None:
        if is_structured(array):
            for element, field, key in _by_field(value, array, index):
                self._store(element, field, key, name)
            return None
        if not (self._races.loops and isinstance(array, np.ndarray)):
            return store(value, array, index, name)
        if isinstance(old := load(array, index, name), np.ndarray):
            places = self._addresses.of_selection(array, index)
            before = [(element, place, array[place]) for element, place in places.items()]
        else:
            before = [(self._addresses.of_element(array, index), index, old)]
        store(value, array, index, name)
        for element, place, old in before:
            new = array[place]
            changes = new != old and (new == new or old == old)  # NaN is one value
            self._races.record(element, WRITE, name, place, changes)

    def update(
        self, array: Any, index: Any, name: str, kind: str, apply: Binary, old: Any, value: Any
    ) -> None:
        new = apply(old, value)
        if is_structured(array) and (field := _field_of(array, index)) is not None:
            array, index = field, ... if field.ndim else ()
        if self._races.loops and isinstance(array, np.ndarray):
            if self._find_races:
                self._record(array, index, name, kind, old)
            if self._wide and type(old) is np.float32 and apply in _SUMS:
                element = self._addresses.of_element(array, index)
                rounded, exact = self._sums.get(element, (None, None))
                new = apply(exact if rounded == old else np.float64(old), value)
                self._sums[element] = merge(new, np.float32), new
        store(new, array, index, name)

    def atomic(self, function: Any, array: Any, index: Any, *values: Any, **named: Any) -> Any:
        old = super().atomic(function, array, index, *values, **named)
        if self._races.loops and self._find_races:
            kind = _ATOMIC_KINDS[function.__name__.removeprefix("atomic_")]
            self._record(array, index, "an array", kind, old)
        return old

    def elements(self, iterable: Any, name: str = "an array") -> Iterable[Any]:
        if not isinstance(iterable, np.ndarray):
            return iterable
        return (self.load(iterable, index, name) for index in range(len(iterable)))

    def parallel(self, variable: str, iterations: range, may_race: bool) -> Iterator[int]:
        return self._races.watch(variable, iterations, may_race)


_SUMS = (add, sub)
_ATOMIC_KINDS = {
    **dict.fromkeys(["add", "sub"], "adds to"),
    **dict.fromkeys(["exchange", "cas"], "exchanges"),
    **{x: f"applies {x} to" for x in ("min", "max")},
    **{x: f"applies {sign} to" for x, sign in (("and", "&"), ("or", "|"), ("xor", "^"))},
}
