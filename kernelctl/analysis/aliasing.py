"""Alias analysis: which pointers may lead to the same memory.

`Aliases` is flow-insensitive, and cheap. `Pointers` follows control flow, so it can tell that the
two arrays which a time loop swaps are never one.
"""

from copy import copy

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.effects import arrays_written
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
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import defines, variables_in, walk

Access = Load | Store | Update
Pairs = frozenset[frozenset[str]]  # of the pointers that may be equal at one place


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
        for first, second in identical:
            self._join(arrays[first].base.name, arrays[second].base.name)
        written: list[Array] = []
        for statement in walk(body):
            if not isinstance(statement, (Let, Declare, Assign)):
                written += arrays_written(statement)
            elif statement.variable.type == POINTER and statement.value:
                for source in variables_in([statement.value]):
                    if source.type == POINTER:
                        self._join(statement.variable.name, source.name)
        self._written = set(map(self.group, written))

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

    def may_share(self, first: Array, second: Array) -> bool:
        return self.group(first) == self.group(second)

    def within(self, body: Body) -> "Aliases":
        """The same groups, in which only what `body` writes counts as written."""
        local = copy(self)
        local._written = {self.group(array) for x in walk(body) for array in arrays_written(x)}
        return local

    def is_read_only(self, array: Array) -> bool:
        return self.group(array) not in self._written


class Pointers:
    """Arguments count as different. The "identical" pass decides which of them need not be."""

    def __init__(self, body: Body, info: KernelInfo) -> None:
        self._ever = {frozenset(pair) for pair in info.aliased}
        self._leaving: dict[str, Pairs] = {}
        self._heads: dict[Statement, Pairs] = {}  # kept, so that nested loops settle quickly
        self._run(body, frozenset(self._ever))

    def differ(self, first: Expression, second: Expression) -> bool:
        """Of two immutable variables, wherever both are visible."""
        if not (isinstance(first, Variable) and isinstance(second, Variable)):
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
