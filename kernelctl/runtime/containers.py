"""Containers at a call: the arrays in them, and carrying a kernel's changes back to the caller.

A kernel whose containers need more than plain decoding returns a "graph": its result, and then the
"state" of each container that it copied from an argument. A state has the copies' addresses, by
which they are known wherever they turn up, and their contents if the kernel changes them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Structure
from kernelctl.language.columns import Column, base_of, is_mapping
from kernelctl.language.leaves import KINDS, built
from kernelctl.language.objects import ADDRESSED
from kernelctl.language.rows import Decoder, Sort, refill


def _columns(objects: Mapping[str, Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    return ((path, x.values) for path, x in objects.items() if type(x) is Column and x.values)


def contained_arrays(objects: Mapping[str, Any], leaves: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays that each table among the leaves stands for."""
    return {f"{path}[table]": x for path, x in _columns(objects) if f"{path}[table]" in leaves}


def share_memory(first: Sequence[np.ndarray], second: Sequence[np.ndarray] | None) -> bool:
    """Whether one of `first` may overlap one of `second`, or without those, another of `first`."""
    sides = [(0, x) for x in first] + [(1, x) for x in second or ()]
    spans = sorted((*np.lib.array_utils.byte_bounds(x), side) for side, x in sides if x.size)
    ends = [0, 0]
    for start, end, side in spans:
        if start < ends[side if second is None else 1 - side]:
            return True
        ends[side] = max(ends[side], end)
    return False


def _originals(objects: Mapping[str, Any], path: str) -> Sequence[Any]:
    found = objects[path]
    return found.values if type(found) is Column else [found]


def _require_alone(path: str, objects: Mapping[str, Any]) -> None:
    own = set(map(id, instances := _originals(objects, path)))
    if len(own) < len(instances):
        message = f"an object that may be changed is twice in argument {path.partition('[')[0]!r}"
        raise ArgumentError(message, hint="pass a copy at one of the two places")
    for other in objects:
        if other != path and not own.isdisjoint(map(id, _originals(objects, other))):
            message = f"argument {path!r} may be changed, and is the same object as {other!r}"
            raise ArgumentError(message, hint="pass a copy at one of the two places")


def require_unshared(returned: Structure, objects: Mapping[str, Any]) -> None:
    """A kernel copies each place's containers apart, so one that changes must be at one place."""
    for path in (x.static for x in returned.items if x.kind in ("fields", "instances")):
        _require_alone(path, objects)
    changed = [x.static for x in returned.items if x.kind == "state" and len(x.items) > 1]
    if not changed:
        return
    places = {path: x for path, x in _columns(objects) if base_of(type(x[0]))}
    tops = {id(x): (path, [x]) for path, x in [*objects.items()][::-1] if base_of(type(x))}
    places |= dict(tops.values())
    for path in changed if len(places) > 1 else ():
        own = set(map(id, places.get(path, ())))
        for other, containers in places.items():
            if other != path and not own.isdisjoint(map(id, containers)):
                first, second = (x.partition("[")[0] for x in (path, other))
                where = "twice in it" if first == second else f"also in {second!r}"
                message = f"a container in argument {first!r} is changed, and is {where}"
                raise ArgumentError(message, hint="pass a copy at one of the two places")


class _Results(Decoder):
    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(self._builder)
        self._arrays = list(given.values())
        self.refills: dict[int, bool] = {}  # the addresses of those that are yet to be refilled

    def _builder(self, structure: Structure) -> Callable[[Any], Any]:
        if (structure.kind, structure.static) == ("object", ADDRESSED):
            return lambda items: self.known.setdefault(*items)
        return KINDS[structure.kind].builder(structure)

    def arrays(self, structure: Structure, table: Any) -> Iterable[Any]:
        from kernelctl.targets.cpu.results import arrays_in  # loaded with the code that ran

        return arrays_in(table, structure.static[1].numpy_name, self._arrays)

    def container(self, sort: Sort, address: int, rows: Iterable[Any]) -> Any:
        if self.refills.pop(address, False):
            refill(self.known[address], islice(rows, int(sort.is_typed), None), is_mapping(sort))
        return super().container(sort, address, rows)


def finish_graph(
    graph: Structure, results: Sequence[Any], objects: Mapping[str, Any], given: Mapping[str, Any]
) -> Any:
    """Update the caller's objects, and give the kernel's result."""
    leaves, decoder = dict(zip(graph.leaves(), results, strict=True)), _Results(given)
    result, *states = graph.items
    for state in (x for x in states if x.kind == "state"):
        addresses = np.atleast_1d(leaves[state.items[0].path]).tolist()
        decoder.known.update(zip(addresses, _originals(objects, state.static), strict=True))
        decoder.refills.update(dict.fromkeys(addresses, len(state.items) > 1))
    for state in states:
        parts = [built(item, leaves, decoder.build) for item in state.items]
        for name, value in zip(state.fields, parts, strict=False):
            values = value if state.kind == "instances" else [value]
            for owner, own in zip(_originals(objects, state.static), values, strict=False):
                object.__setattr__(owner, name, own)
    return built(result, leaves, decoder.build)
