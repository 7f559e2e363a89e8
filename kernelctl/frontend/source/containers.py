"""Global lists, dicts and sets, which a snapshot reads as the columns of boundary/columns.py.

The columns are guarded as any global arrays are: small ones are compiled in until they are seen to
change, and the rest are hidden arguments. Each call first checks the container for changes.
"""

from collections.abc import Callable
from itertools import chain
from operator import is_
from types import SimpleNamespace
from typing import Any

from kernelctl.boundary.columns import Column, base_of, has_named_values
from kernelctl.boundary.leaves import flatten
from kernelctl.boundary.rows import Sort
from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.guards import Fetch, Same
from kernelctl.frontend.source.reading import Read, Reader
from kernelctl.frontend.source.symbols import Contents, Namespace
from kernelctl.ir.signature import Host, Parameter, Structure
from kernelctl.ir.types import BY_NUMPY_NAME

_FROZEN_SORTS = ("list", "dict", "set", "frozenset")


def _contents(container: Any) -> Any:
    return chain(container, container.values()) if isinstance(container, dict) else container


def _refusal(structure: Structure) -> tuple[str, str] | None:
    for static in (x.static for x in structure.walk() if x.kind == "column"):
        if static[0] == "arrays":
            return "a global container of arrays", "make it a tuple, or pass it as an argument"
        if static[:2] == ("records", "generator"):
            return "a global container of generators", "make it a tuple, or pass it as an argument"
        if static[0] == "containers" and (sort := Sort(*static[1])).name not in _FROZEN_SORTS:
            return f"a global {sort.name}", "make it a list or a dict, or pass it as an argument"
        if static[0] == "containers" and Sort(*static[1]).is_typed:
            return "a global typed container", "pass it as an argument"
    return None


class Watched:
    """A container, and its columns as of the last look."""

    def __init__(self, container: Any, path: str) -> None:
        self._container, self._path = container, path
        self._last: Any = None

    @property
    def today(self) -> Any:
        """Its `structure`, and each leaf by its number. What has not changed is the same object."""
        last = self._last
        if last is None or last.seen is None or not all(map(_is_unchanged, last.seen)):
            self._last = last = self._read(last)
        return last

    def _read(self, last: Any) -> Any:
        given = {self._path: Column([self._container], is_global=True)}
        try:
            leaves, (structure,), objects, _ = flatten([Parameter(self._path, None)], given)
        except ArgumentError as error:
            problem = f"a container that {error.message.partition(' ')[2].partition(' ')[2]}"
            return SimpleNamespace(structure=None, seen=None, refusal=(problem, error.hint))
        found = SimpleNamespace(structure=structure, refusal=_refusal(structure), seen=None)
        columns = [x.values for x in objects.values() if x.values]
        # An object's attributes can change with no trace in what holds it.
        if not any(x.static[:2] == ("records", "object") for x in structure.walk() if x.static):
            inner = (x for values in columns if base_of(type(values[0])) for x in values)
            found.seen = [(x, len(x), list(_contents(x))) for x in inner]
        is_alike = last is not None and last.structure == structure
        found.structure = last.structure if is_alike else structure
        for number, array in enumerate(leaves.values()):
            old = getattr(last, f"column{number}") if is_alike else None
            is_same = old is not None and old.tobytes() == array.tobytes()
            setattr(found, f"column{number}", old if is_same else array)
        return found


def _is_unchanged(seen: tuple[Any, int, list[Any]]) -> bool:
    container, size, items = seen
    return len(container) == size and all(map(is_, _contents(container), items))


def _is_table_of_containers(settings: dict[str, Any]) -> bool:
    return all(base_of(type(value)) for value in settings.values())


class _Names:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    @property
    def today(self) -> str:
        return repr([*self._settings])


def _copy_named(reader: Reader, found: Read, given: Callable[[str, Host], Any]) -> Contents:
    """A dict of settings. Each value is read as a global of its own would be."""
    settings, path = found.value, found.guard.path
    names = reader.containers.setdefault(found.guard, _Names(settings))
    reader.text(reader.read(names, Fetch.ATTRIBUTE, "today", (*path, 0)))
    leaves: dict[str, Any] = {}
    for number, key in enumerate(settings):
        item, leaf = reader.read(settings, Fetch.KEY, key, (*path, key)), f"<global>[{number}]"
        dtype = getattr(item.value, "dtype", None)
        if type(item.value) in (bool, int, float, complex):
            leaves[leaf] = reader.number(item)
        elif type(item.value).__module__ == "numpy" and getattr(dtype, "name", 0) in BY_NUMPY_NAME:
            is_array = type(item.value).__name__ == "ndarray"
            leaves[leaf] = reader.array(item) if is_array else reader.number(item)
        else:
            item.expect(Same(item.value))
            leaves[leaf] = given(repr((*path, key)), Host(item.value, key))
    sort = tuple(Sort("named", detail=(*settings,)))
    whole = Structure("<global>", "container", tuple(map(Structure, leaves)), (), sort)
    return Contents(Structure("<global>", "column", (whole,), (), ("one",)), leaves, {})


def copy_container(reader: Reader, found: Read, given: Callable[[str, Host], Any]) -> Any:
    """The symbol of a container. `given` gives that of a class or a function in it."""
    found.expect(Same(found.value))
    path = found.guard.path
    if has_named_values(found.value) and not _is_table_of_containers(found.value):
        return _copy_named(reader, found, given)
    if found.guard not in reader.containers:
        reader.containers[found.guard] = Watched(found.value, f"<global>{len(reader.containers)}")
    today = reader.read(reader.containers[found.guard], Fetch.ATTRIBUTE, "today", (*path, 0))
    structure = reader.read(today.guard, Fetch.ATTRIBUTE, "structure", (*path, 1))
    structure.expect(Same(structure.value))
    if refusal := today.value.refusal:
        return Namespace(refusal[0], {}, refusal[1])
    leaves = {
        leaf: reader.array(reader.read(today.guard, Fetch.ATTRIBUTE, f"column{k}", (*path, 2, k)))
        for k, leaf in enumerate(structure.value.leaves())
    }
    hosts = {x.path: given(x.path, x.host) for x in structure.value.walk() if x.host}
    return Contents(structure.value, leaves, hosts)
