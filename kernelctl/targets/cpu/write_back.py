"""Carries a kernel's changes to containers and objects back to the caller's own.

A kernel whose containers need more than plain decoding returns a "graph": its result, and then the
"state" of each container that it copied from an argument. A state has the copies' addresses, by
which they are known wherever they turn up, and their contents if the kernel changes them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from kernelctl.boundary.columns import is_mapping, originals
from kernelctl.boundary.kinds import Tracked
from kernelctl.boundary.leaves import KINDS, built
from kernelctl.boundary.objects import ADDRESSED
from kernelctl.boundary.rows import Decoder, Sort, refill
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.signature import Structure

_Read = Callable[[Sequence[Any]], Any]  # one part of a graph, from the kernel's results


def needs_originals(info: KernelInfo) -> bool:
    """Whether its result is a graph that takes more than assigning its parameters' fields."""
    return bool(info.returned and info.returned.kind == "graph" and not only_assigns_fields(info))


def only_assigns_fields(info: KernelInfo) -> bool:
    """Whether its graph has only new fields of parameters that no other argument can be."""
    if not info.returned or info.returned.kind != "graph":
        return False
    arguments = info.specialisation.structures
    hosts = [part.host for argument in arguments for part in argument.walk()]
    alone = {x.path for x in arguments if x.host and hosts.count(x.host) == 1}
    needs_call = any(
        x.kind in ("container", "state") or x.static == ADDRESSED for x in info.returned.walk()
    )
    return not needs_call and all(state.static in alone for state in info.returned.items[1:])


class _Results(Decoder):
    def __init__(self, arrays: Sequence[Any]) -> None:
        super().__init__(self._builder)
        self._arrays = arrays
        self.refills: dict[int, bool] = {}  # the addresses of those that are yet to be refilled

    def _builder(self, structure: Structure) -> Callable[[Any], Any]:
        if (structure.kind, structure.static) == ("object", ADDRESSED):
            return lambda items: self.known.setdefault(*items)
        return KINDS[structure.kind].builder(structure)

    def arrays(self, structure: Structure, table: Any) -> Iterable[Any]:
        from kernelctl.targets.cpu.results import arrays_in  # loaded with the code that ran

        return arrays_in(table, structure.static[1].dtype, self._arrays)

    def container(self, sort: Sort, address: int, rows: Iterable[Any]) -> Any:
        if self.refills.pop(address, False):
            refill(self.known[address], islice(rows, int(sort.is_typed), None), is_mapping(sort))
        return super().container(sort, address, rows)


def finish_graph(
    graph: Structure, results: Sequence[Any], objects: Mapping[str, Any], arrays: Sequence[Any]
) -> Any:
    """Update the caller's objects, and give the kernel's result. That may lie in `arrays`."""
    leaves, decoder = dict(zip(graph.leaves(), results, strict=True)), _Results(arrays)
    result, *states = graph.items
    for state in (x for x in states if x.kind == "state"):
        addresses = np.atleast_1d(leaves[state.items[0].path]).tolist()
        decoder.known.update(zip(addresses, originals(objects[state.static]), strict=True))
        decoder.refills.update(dict.fromkeys(addresses, len(state.items) > 1))
    for state in states:
        parts = [built(item, leaves, decoder.build) for item in state.items]
        for name, value in zip(state.fields, parts, strict=False):
            values = value if state.kind == "instances" else [value]
            for owner, own in zip(originals(objects[state.static]), values, strict=False):
                object.__setattr__(owner, name, own)
    return built(result, leaves, decoder.build)


def warm_finisher(info: KernelInfo, places: Mapping[str, int]) -> Callable[..., Any]:
    """`finish_graph` for the native entry, which passes the call's objects and then its results."""
    graph: Any = info.returned
    result, *states = graph.items
    owners = {x.static: places[x.static] for x in states}

    def finish(*objects: Any) -> Any:
        found = {path: objects[place] for path, place in owners.items()}
        return finish_graph(graph, objects[-1], found, objects)

    numbers = {path: number for number, path in enumerate(graph.leaves())}
    try:
        read_result = _plain(result, numbers)
        changes = [(owners[x.static], _change(x, numbers)) for x in states if _is_changed(x)]
    except _NotPlain:
        return finish

    def finish_plainly(*objects: Any) -> Any:
        results = objects[-1]
        for place, change in changes:
            change(objects[place], results)
        return read_result(results)

    return finish_plainly


class _NotPlain(Exception):
    """A part of a graph holds containers or objects, which must be known by their addresses."""


def _is_changed(state: Structure) -> bool:
    return state.kind != "state" or len(state.items) > 1


def _plain(node: Structure, numbers: Mapping[str, int], is_typed: bool = False) -> _Read:
    """A typed container holds Python's numbers, whatever their type in a kernel."""
    if node.kind == "leaf":
        return itemgetter(numbers[node.path])
    parts = [_plain(item, numbers, is_typed) for item in node.items]
    if node.kind == "column" and node.static[0] == "numbers":
        (array,), convert = parts, np.ndarray.tolist if is_typed or node.static[1].weak else list
        return lambda results: convert(array(results))
    is_column = node.kind == "column" and node.static[0] in ("records", "text")
    if node.kind not in ("none", "tuple", "str", "bytes") and not is_column:
        raise _NotPlain
    if is_column and node.static[0] == "records" and node.static[1] != "tuple":
        raise _NotPlain
    build = KINDS[node.kind].builder(node)
    return lambda results: build(tuple([part(results) for part in parts]))


def _change(state: Structure, numbers: Mapping[str, int]) -> Callable[[Any, Sequence[Any]], None]:
    if state.kind == "fields":
        fields = list(zip(state.fields, (_plain(x, numbers) for x in state.items), strict=True))

        def assign(owner: Any, results: Sequence[Any]) -> None:
            for name, read in fields:
                object.__setattr__(owner, name, read(results))

        return assign
    if state.kind != "state" or (contents := state.items[1]).kind != "container":
        raise _NotPlain
    sort, (_, size, column, *_) = Sort(*contents.static), contents.items
    read_rows, count = _plain(column, numbers, sort.is_typed), numbers[size.path]
    first, has_pairs = int(sort.is_typed), is_mapping(sort)

    def change(original: Any, results: Sequence[Any]) -> None:
        rows = islice(read_rows(results), first, results[count])
        if first and isinstance(original, Tracked):
            original._refill(rows)
        else:
            refill(original, rows, has_pairs)

    return change
