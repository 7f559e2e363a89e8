"""Which pointers are never equal, such as those of two arrays that a time loop swaps."""

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.nodes import Body, Expression, Statement, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import defines, variables_in

Pairs = frozenset[frozenset[str]]  # of the pointers that may be equal at one place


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
