"""Finds the leaves of structured arguments for the native entry, as guards do for globals.

    p is Spring(stiffness=..., mass=...)
    guards:  type(p) is Spring;  p.__dict__ has 2 entries;  fetch stiffness;  fetch mass

Nested tuples need none of this: the entry borrows their items, which is quicker.
"""

from collections.abc import Mapping
from typing import Any

from kernelctl.frontend.source.guards import Equal, Fetch, Guard, OfType, Same, Test
from kernelctl.ir.signature import Structure
from kernelctl.language.kinds import Key, Route, Subscript
from kernelctl.language.leaves import Probe

ANYTHING = OfType(None)


def is_borrowed(structure: Structure) -> bool:
    return structure.kind in ("leaf", "none", "tuple") and all(map(is_borrowed, structure.items))


class ArgumentGuards:
    def __init__(self, probes: Mapping[str, Probe]) -> None:
        self._probes = probes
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
        _, routes, expected = self._probes[structure.path]
        for route, value in () if structure.kind == "tuple" else expected:
            self._follow(guard, route, Equal(value) if type(value) in (int, str) else Same(value))
        for item, route in zip(structure.items, routes or (), strict=True):
            self._enter(item, self._follow(guard, route, self._type_test(item)))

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
