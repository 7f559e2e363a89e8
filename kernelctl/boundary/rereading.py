"""Lays out a container's columns again for a warm call, if they have the structure that they had.

A typed list or dict hears of every change to it. So it keeps what was read from it, and a call that
passes it unchanged takes the same time whatever its size.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from kernelctl.boundary.columns import Column, is_of_objects
from kernelctl.boundary.kinds import Tracked
from kernelctl.boundary.leaves import KINDS
from kernelctl.ir.signature import Structure
from kernelctl.ir.types import U64

_Read = Callable[[Any, list[Any]], bool]  # adds to the list, and tells whether the value is alike
_PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "complex": complex}


def container_reader(node: Structure, cls: type, is_indexed: bool) -> Callable[[Any], Any]:
    """It gives the value of each node of `node.walk()` but the first, or None if one is unalike.

    Without `is_indexed` the index of a typed dict is empty, for a kernel that does not search it.
    """
    readers = [*map(_reader, node.items)]
    read_items = _items_reader(node, readers)
    take_apart: Any = KINDS["container"].parts  # type: ignore[attr-defined]
    read_rows = readers[1]

    def read_list(value: list[Any]) -> Any:
        rows = value.copy()
        found: list[Any] = [len(rows)]
        return tuple(found) if read_rows(Column(rows), found) else None

    def read(value: Any) -> Any:
        found: list[Any] = []
        return tuple(found) if read_items(take_apart("", value, is_indexed), found) else None

    if cls is list:
        return read_list
    is_kept = issubclass(cls, Tracked) and not any(map(is_of_objects, node.walk()))
    return _keeping(read, node, is_indexed) if is_kept else read


def _keeping(read: Callable[[Any], Any], node: Structure, is_indexed: bool) -> Callable[[Any], Any]:
    """Kernels that read the same columns share them."""
    parts = list(node.walk())
    key = repr([is_indexed, *((x.static, x.fields, x.host and id(x.host.value)) for x in parts)])
    nested = [k for k, x in enumerate(parts[1:]) if x.static and x.static[0] == "containers"]

    def read_kept(value: Tracked) -> Any:
        if (forms := value._forms) is None:
            forms = value._forms = {}
        found, epoch = forms.get(key, (None, -1))
        if epoch is None or epoch == Tracked.epoch:
            return found
        epoch = Tracked.epoch
        found = read(value)
        if not nested:
            forms[key] = found, None
        elif found is None or _watch([x for k in nested for x in found[k].values]):
            forms[key] = found, epoch
        return found

    return read_kept


def _watch(containers: list[Any]) -> bool:
    """Have a change to any of them begin a new epoch, if all can tell."""
    if not all(issubclass(x, Tracked) for x in set(map(type, containers))):
        return False
    for container in containers:
        container._is_inner = True
    return True


def _items_reader(node: Structure, readers: list[_Read]) -> _Read:
    """For the `Parts` of a container or a column."""
    static, host = node.static, node.host
    labels: Any = node.fields or (*range(len(readers)),)

    def read(parts: Any, found: list[Any]) -> bool:
        if parts.static != static or parts.host != host or tuple(parts.items) != labels:
            return False
        for reader, item in zip(readers, parts.items.values(), strict=True):
            if not reader(item, found):
                return False
        return True

    return read


def _read_leaf(value: Any, found: list[Any]) -> bool:
    found.append(value)
    return True


def _tuples_reader(readers: list[_Read], otherwise: _Read) -> _Read:
    fields = [(itemgetter(k), reader) for k, reader in enumerate(readers)]
    classes, lengths = {tuple}, {len(fields)}

    def read(column: Column, found: list[Any]) -> bool:
        values = column.values
        if set(map(type, values)) != classes or set(map(len, values)) != lengths:
            return otherwise(column, found)
        found.append(column)
        for pick, reader in fields:  # noqa: SIM110 (speed)
            if not reader(Column([*map(pick, values)]), found):
                return False
        return True

    return read


def _reader(node: Structure) -> _Read:
    if node.kind == "leaf":
        return _read_leaf
    take_apart, readers = KINDS["column"].parts, [*map(_reader, node.items)]  # type: ignore[attr-defined]
    read_items = _items_reader(node, readers)

    def read(column: Column, found: list[Any]) -> bool:
        found.append(column)
        return read_items(take_apart("", column), found)

    if node.static[:2] == ("records", "tuple") and node.items and not node.host:
        return _tuples_reader(readers, read)
    if node.static[0] != "numbers" or node.static[1].element == U64:
        return read
    element, is_weak = node.static[1]
    dtype = element.dtype
    usual = {_PYTHON_TYPES[element.kind] if is_weak else dtype.type}

    def read_numbers(column: Column, found: list[Any]) -> bool:
        values = column.values
        if set(map(type, values)) != usual:
            return read(column, found)
        found += column, np.fromiter(values, dtype, len(values))
        return True

    return read_numbers
