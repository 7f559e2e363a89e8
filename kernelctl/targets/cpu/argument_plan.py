"""Finds the leaves of structured arguments for the native entry, as guards do for globals.

    p is Spring(stiffness=..., mass=...)
    guards:  type(p) is Spring;  p.__dict__ has 2 entries;  fetch stiffness;  fetch mass

Nested tuples need none of this: the entry borrows their items, which is quicker. A container's
columns all come from one call of Python.
"""

from collections.abc import Collection, Mapping
from typing import Any

from kernelctl.boundary.kinds import Key, Route, Subscript
from kernelctl.boundary.leaves import Probe
from kernelctl.frontend.source.guards import Equal, Fetch, Guard, OfType, Same, Test
from kernelctl.ir.signature import Structure
from kernelctl.targets.cpu.sharing_tests import holds_objects

ANYTHING = OfType(None)


def is_borrowed(structure: Structure) -> bool:
    return structure.kind in ("leaf", "none", "tuple") and all(map(is_borrowed, structure.items))


class ArgumentGuards:
    def __init__(self, probes: Mapping[str, Probe], used: Collection[str]) -> None:
        """`used` has the leaves that the kernel reads or writes."""
        self._probes, self._used = probes, used
        self.objects: dict[str, Guard] = {}  # all that are no leaves, by path
        self._fetches: dict[tuple[Guard, Any], Guard] = {}
        self.all: list[Guard] = []
        self.roots: dict[Guard, int] = {}  # each stands for the argument at that position
        self.leaves: dict[Guard, str] = {}  # with their paths

    def add(self, structure: Structure, position: int) -> None:
        root = Guard(None, Fetch.ITSELF, None, (), ANYTHING)
        self.roots[root] = position
        self.all.append(Guard(root, Fetch.ITSELF, None, (), self._type_test(structure)))
        self._enter(structure, root)

    def _type_test(self, structure: Structure) -> Test:
        """A leaf's type is left to its row among the parameters."""
        length = len(structure.items) if structure.kind == "tuple" else None
        is_leaf = structure.kind == "leaf"
        return ANYTHING if is_leaf else OfType(self._probes[structure.path].type, length)

    def _enter(self, structure: Structure, guard: Guard) -> None:
        if structure.kind == "leaf":
            self.leaves[guard] = structure.path
            return
        cls, routes, expected, columns = self._probes[structure.path]
        self.objects[structure.path] = guard
        if columns:
            self._enter_columns(columns, cls, guard)
            return
        for route, value in () if structure.kind == "tuple" else expected:
            by_value = type(value) in (int, str) or structure.kind == "records"
            self._follow(guard, route, Equal(value) if by_value else Same(value))
        for item, route in zip(structure.items, routes or (), strict=True):
            self._enter(item, self._follow(guard, route, self._type_test(item)))

    def _enter_columns(self, container: Structure, cls: type, guard: Guard) -> None:
        from kernelctl.boundary.rereading import container_reader

        read = container_reader(container, cls, f"{container.path}[slots]" in self._used)
        _, *nodes = container.walk()
        found = self._step(guard, read, OfType(tuple, len(nodes)))
        for position, node in enumerate(nodes):
            if node.kind == "leaf":
                self.leaves[self._step(found, position, ANYTHING)] = node.path
            elif holds_objects(node):
                self.objects[node.path] = self._step(found, position, ANYTHING)

    def _follow(self, owner: Guard, route: Route, test: Test) -> Guard:
        """The steps before the last are shared between routes."""
        for step in route[:-1]:
            if (owner, step) not in self._fetches:
                self._fetches[owner, step] = self._step(owner, step, ANYTHING)
            owner = self._fetches[owner, step]
        return self._step(owner, route[-1] if route else None, test)

    def _step(self, owner: Guard, step: Any, test: Test) -> Guard:
        if isinstance(step, Key):
            fetch, step = Fetch.KEY, step.name
        elif isinstance(step, Subscript):
            fetch, step = Fetch.SUBSCRIPT, step.key
        elif step is len or step is None:
            fetch, step = Fetch.SIZE if step else Fetch.ITSELF, None
        elif callable(step):
            fetch = Fetch.CALL
        else:
            fetch = Fetch.ITEM if isinstance(step, int) else Fetch.ATTRIBUTE
        self.all.append(Guard(owner, fetch, step, (), test))
        return self.all[-1]
