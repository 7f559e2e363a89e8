"""Containers at a call: the arrays in them, and the sharing that a kernel's copies cannot keep."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kernelctl.boundary.columns import Column, base_of, originals
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Structure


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


def _require_alone(path: str, objects: Mapping[str, Any]) -> None:
    own = set(map(id, instances := originals(objects[path])))
    if len(own) < len(instances):
        message = f"an object that may be changed is twice in argument {path.partition('[')[0]!r}"
        raise ArgumentError(message, hint="pass a copy at one of the two places")
    for other in objects:
        is_apart = other != path and not path.startswith(f"{other}[case")  # of several classes
        if is_apart and not own.isdisjoint(map(id, originals(objects[other]))):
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
