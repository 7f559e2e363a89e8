"""Alias analysis: which pointers may lead to the same memory.

`Aliases` is flow-insensitive, and cheap. `Pointers` follows control flow, so it can tell that the
two arrays which a time loop swaps are never one.

Each field of an object is in the group of its alias class (ir/objects.py). All arrays whose
pointers pass through cells are in one more group.
"""

from collections.abc import Iterable
from copy import copy

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.effects import arrays_read, arrays_written
from kernelctl.ir.nodes import (
    Array,
    Assign,
    Body,
    Declare,
    Expression,
    Let,
    Load,
    Statement,
    Store,
    Update,
    Variable,
)
from kernelctl.ir.objects import STORED, class_defined
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import defines, variables_in, walk

Access = Load | Store | Update
Pairs = frozenset[frozenset[str]]  # of the pointers that may be equal at one place
_STORED = f"<class {STORED}>"


def accesses_in(body: Body) -> list[Access]:
    """Those that the body itself makes. A Call may make others: see `ir.calls.with_footprints`."""
    return [statement for statement in walk(body) if isinstance(statement, Access)]


class Aliases:
    """Groups pointers so that two of different groups never share an element that is written.

    Outside the serial variant, two pointers that do share one are equal.
    """

    def __init__(
        self, body: Body, info: KernelInfo, identical: tuple[tuple[str, str], ...] = ()
    ) -> None:
        self._parents: dict[str, str] = {}
        arrays = {x.name: x.value for x in info.arguments if isinstance(x.value, Array)}
        bases = [array.base.name for array in arrays.values()]
        bases += [x.name for x in info.inputs if x.type == POINTER]  # in a function
        for first, second in info.aliased:
            self._join(first, second)
        for base in bases if info.specialisation.serial else ():
            self._join(bases[0], base)
        written: list[Array] = []
        self.fields: dict[str, int] = {}  # the alias class of each pointer to a field
        for statement in walk(body):
            if not isinstance(statement, (Let, Declare, Assign)):
                written += arrays_written(statement)
            elif statement.variable.type != POINTER or not statement.value:
                continue
            elif (number := class_defined(statement)) is not None:
                self.fields[statement.variable.name] = number
                self._join(statement.variable.name, f"<class {number}>")
            else:
                self._join_pointers(statement.variable.name, [statement.value])
        self.heap_groups: set[str] = set()
        if self.fields:
            self._follow_cells(body, info, bases)
        # That `a` may be `b`, and `b` may be `c`, does not let `a` be `c`.
        self._origins = dict(self._parents)
        self._twins: dict[str, set[str]] = {}
        for pair in identical:
            first, second = (self._origin(arrays[name]) for name in pair)
            self._twins.setdefault(first, {first}).add(second)
            self._twins.setdefault(second, {second}).add(first)
            self._join(first, second)
        if self.fields:
            self.heap_groups = {self.root(_STORED), *map(self.root, self.fields)}
        self._written = self._reached(written)

    def _join_pointers(self, name: str, values: Iterable[Expression]) -> None:
        for source in variables_in(values):
            if source.type == POINTER:
                self._join(name, source.name)

    def _follow_cells(self, body: Body, info: KernelInfo, inputs: list[str]) -> None:
        """Put each pointer that may be in a cell in the group of stored arrays."""
        arrays: list[Array] = []
        for statement in walk(body):
            arrays += *arrays_read(statement), *arrays_written(statement)
            if isinstance(statement, Load | Store) and statement.array.element == POINTER:
                moved = statement.variable if isinstance(statement, Load) else statement.value
                self._join_pointers(_STORED, [moved])
            elif isinstance(statement, nodes.Call):
                touched = (*statement.reads, *statement.writes)
                if any(self.fields.get(x.base.name) == STORED for x in touched):
                    self._join_pointers(_STORED, (*statement.arguments, *statement.variables))
        # A function's caller may have stored what it passes, and so may a serial kernel's.
        is_function = not any(isinstance(x.value, Array) for x in info.arguments)
        is_open = info.specialisation.serial or is_function
        if is_open and self.root(_STORED) in map(self.group, arrays):
            for name in inputs:
                self._join(name, _STORED)

    def root(self, name: str) -> str:
        while name in self._parents:
            name = self._parents[name]
        return name

    def _join(self, first: str, second: str) -> None:
        first, second = self.root(first), self.root(second)
        if first != second:
            self._parents[first] = second

    def group(self, array: Array) -> str:
        return self.root(array.base.name)

    def _origin(self, array: Array) -> str:
        """Its group, if no two arguments were one array."""
        name = array.base.name
        while name in self._origins:
            name = self._origins[name]
        return name

    def _reached(self, arrays: Iterable[Array]) -> set[str]:
        return {x for name in set(map(self._origin, arrays)) for x in self._twins.get(name, [name])}

    def may_share(self, first: Array, second: Array) -> bool:
        """Finer than being in one group."""
        ours, theirs = self._origin(first), self._origin(second)
        return ours == theirs or theirs in self._twins.get(ours, ())

    def within(self, body: Body) -> "Aliases":
        """The same groups, in which only what `body` writes counts as written."""
        local = copy(self)
        local._written = self._reached(array for x in walk(body) for array in arrays_written(x))
        return local

    def is_read_only(self, array: Array) -> bool:
        return self._origin(array) not in self._written


class Pointers:
    """Arguments count as different. The "identical" pass decides which of them need not be."""

    def __init__(self, body: Body, info: KernelInfo) -> None:
        self._ever = {frozenset(pair) for pair in info.aliased}
        self._leaving: dict[str, Pairs] = {}
        self._heads: dict[Statement, Pairs] = {}  # kept, so that nested loops settle quickly
        self._run(body, frozenset(self._ever))
        has_objects = any(class_defined(statement) is not None for statement in walk(body))
        self._groups = Aliases(body, info) if has_objects else None

    def differ(self, first: Expression, second: Expression) -> bool:
        """Of two immutable variables, wherever both are visible."""
        if not (isinstance(first, Variable) and isinstance(second, Variable)):
            return False
        if self._groups:  # no path through a cell or a field is followed here
            group = self._groups.root(first.name)
            if group in self._groups.heap_groups and group == self._groups.root(second.name):
                return False
        return first != second and frozenset([first.name, second.name]) not in self._ever

    def _run(self, body: Body, pairs: Pairs) -> Pairs:
        for statement in body:
            pairs = self._step(statement, pairs)
        ended = {x.name for statement in body for x in defines(statement) if x.type == POINTER}
        return frozenset(pair for pair in pairs if not pair & ended)

    def _step(self, statement: Statement, pairs: Pairs) -> Pairs:
        match statement:
            case nodes.Let(variable, value) | nodes.Assign(variable, value):
                return self._set(variable, value, pairs)
            case nodes.Declare(variable, initial):
                return self._set(variable, initial, pairs)
            case nodes.Allocate(variable):
                return self._set(variable, None, pairs)
            case nodes.Call(variables):
                for variable in variables:
                    pairs = self._set(variable, None, pairs)
            case nodes.If(_, then, otherwise):
                return self._run(then, pairs) | self._run(otherwise, pairs)
            case nodes.Block(label, body):
                return self._run(body, pairs) | self._leaving.pop(label, frozenset())
            case nodes.Leave(label):
                self._leaving[label] = self._leaving.get(label, frozenset()) | pairs
                return frozenset()
            case nodes.For() | nodes.While():
                pairs |= self._heads.get(statement, frozenset())
                while not (after := self._run(statement.body, pairs)) <= pairs:
                    pairs |= after
                self._heads[statement] = pairs
        return pairs

    def _set(self, variable: Variable, value: Expression | None, pairs: Pairs) -> Pairs:
        if variable.type != POINTER:
            return pairs
        sources = {x.name for x in variables_in([value] if value else []) if x.type == POINTER}
        equals = sources.union(*(pair for pair in pairs if pair & sources)) - {variable.name}
        new = {frozenset([variable.name, other]) for other in equals}
        self._ever |= new
        return frozenset(pair for pair in pairs if variable.name not in pair) | new
