"""What a warm call must know of its containers and objects that no guard on one of them can tell.

A kernel copies each place's containers apart, and takes the arrays in them to be apart from those
that it writes. The native entry refuses a call where that may be false, and Python then decides.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from kernelctl.boundary.columns import is_of_objects, originals
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.signature import ArrayType, Structure
from kernelctl.targets.cpu.write_back import needs_originals

_Test = Callable[[Sequence[Any]], bool]  # of a call's objects


def _is_container(node: Structure) -> bool:
    return node.kind == "container" or (node.kind == "column" and node.static[0] == "containers")


def holds_objects(node: Structure) -> bool:
    """Whether what is at that place of an argument has an identity that a kernel must keep."""
    return _is_container(node) or node.kind == "object" or is_of_objects(node)


def _nodes(info: KernelInfo) -> list[Structure]:
    return [node for argument in info.specialisation.structures for node in argument.walk()]


def shared_places(info: KernelInfo) -> list[Structure]:
    """Those whose objects the test and the write-back need."""
    return list(filter(holds_objects, _nodes(info))) if needs_originals(info) else []


def sharing_test(info: KernelInfo, places: Mapping[str, int]) -> Callable[..., Any] | None:
    """It takes the call's objects, and gives None to refuse them."""
    tests = [*_identity_tests(info, places), *_overlap_tests(info, places)]

    def admit(*objects: Any) -> bool | None:
        for test in tests:
            if not test(objects):
                return None
        return True

    return admit if tests else None


def _identity_tests(info: KernelInfo, places: Mapping[str, int]) -> list[_Test]:
    if not (nodes := shared_places(info)):
        return []
    states = info.returned.items[1:]  # type: ignore[union-attr]
    copied = {x.static for x in states}
    tests: list[_Test] = [
        partial(_are_distinct, places[x.static]) for x in states if x.kind == "instances"
    ]
    for first, second in combinations(nodes, 2):
        is_alike = _is_container(first) == _is_container(second)
        if is_alike and not copied.isdisjoint([first.path, second.path]):
            test = _are_disjoint if "column" in (first.kind, second.kind) else _are_two
            tests.append(partial(test, places[first.path], places[second.path]))
    return tests


def _are_two(first: int, second: int, objects: Sequence[Any]) -> bool:
    return objects[first] is not objects[second]


def _are_distinct(place: int, objects: Sequence[Any]) -> bool:
    values = originals(objects[place])
    return len(set(map(id, values))) == len(values)


def _are_disjoint(first: int, second: int, objects: Sequence[Any]) -> bool:
    return set(map(id, originals(objects[first]))).isdisjoint(map(id, originals(objects[second])))


def _overlap_tests(info: KernelInfo, places: Mapping[str, int]) -> list[_Test]:
    columns = (x for x in _nodes(info) if x.kind == "column")
    tables = {x.items[0].path for x in columns if x.static[0] == "arrays"}
    used = [x for x in info.arguments if isinstance(x.type, ArrayType) and x.access != "unused"]
    written = {x.name for x in used if "write" in x.access}
    tests: list[_Test] = [partial(_may_be_written, places[name]) for name in tables & written]
    for pair in combinations([x.name for x in used], 2) if tables else ():
        if not (written.isdisjoint(pair) or tables.isdisjoint(pair)):
            table, other = pair if pair[0] in tables else pair[::-1]
            tests.append(partial(_lie_apart, places[table], places[other], other in tables))
    return tests


def _may_be_written(place: int, objects: Sequence[Any]) -> bool:
    table = objects[place].base
    starts, reach = table.spans
    is_plain = all(x.flags.writeable and x.flags.forc for x in table.arrays)
    return is_plain and bool((starts[1:] >= reach[:-1]).all())


def _lie_apart(first: int, second: int, is_table: bool, objects: Sequence[Any]) -> bool:
    starts, reach = objects[first].base.spans
    other = objects[second]
    low, high = other.base.spans if is_table else np.lib.array_utils.byte_bounds(other)
    earlier = starts.searchsorted(high)  # how many begin before its end
    if not is_table:
        return not earlier or bool(reach[earlier - 1] <= low)
    return not len(starts) or not ((earlier > 0) & (reach[earlier - 1] > low)).any()
