"""Which pointers must count as holders of their heap blocks, and which can borrow them.

A pointer that is copied or loaded borrows its block from the variable or the cell that it came
from, and touches no reference count. It must hold the block only if it is live while that source,
or one that keeps that source alive, may be overwritten.

    row = rows[i]          borrows             row = rows[i]          holds
    x = row[0]                                 rows[j] = other
    rows[j] = other                            x = row[0]
"""

from collections.abc import Iterable

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Body, Statement, Variable
from kernelctl.ir.objects import class_defined
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import defines, free_variables, reads, walk

_Source = str | int | None  # a mutable variable, or a class of cells; None is memory of the caller


def holders_in(body: Body) -> set[str]:
    """The pointers that a Let or a Load defines, and that cannot borrow."""
    analysis = _Liveness(body)
    analysis.before(body, set())
    return analysis.holders


def _pointers(variables: Iterable[Variable]) -> set[str]:
    return {x.name for x in variables if x.type == POINTER}


class _Liveness:
    def __init__(self, body: Body) -> None:
        self.holders: set[str] = set()
        self._classes: dict[str, int] = {}
        self._lenders: dict[str, set[str]] = {}
        self._sources: dict[str, set[_Source]] = {}
        self._after_block: dict[str, set[str]] = {}
        for statement in walk(body):
            if isinstance(statement, nodes.Let | nodes.Load) and statement.variable.type == POINTER:
                self._define(statement)

    def _define(self, statement: nodes.Let | nodes.Load) -> None:
        name = statement.variable.name
        if (number := class_defined(statement)) is not None:
            self._classes[name] = number
        self._lenders[name] = _pointers(reads(statement))
        self._sources[name] = {*_pointers(x for x in reads(statement) if x.mutable)}
        if isinstance(statement, nodes.Load):
            self._sources[name].add(self._classes.get(statement.array.base.name))

    def before(self, body: Body, live: set[str]) -> set[str]:
        """The pointers that are live before `body`, given those after it."""
        for statement in reversed(body):
            used = _pointers(reads(statement))
            live = (self._through(statement, live, used) - _pointers(defines(statement))) | used
        return live

    def _through(self, statement: Statement, live: set[str], used: set[str]) -> set[str]:
        match statement:
            case nodes.Assign(variable) if variable.type == POINTER:
                self._overwrite({variable.name}, live)
            case nodes.Store(array) if array.element == POINTER:
                self._overwrite({self._classes.get(array.base.name)}, live)
            case nodes.Call():
                cells = (x.base.name for x in statement.writes if x.element == POINTER)
                self._overwrite(set(map(self._classes.get, cells)), live | used)
            case nodes.If(_, then, otherwise):
                return self.before(then, live) | self.before(otherwise, live)
            case nodes.For() | nodes.While() | nodes.Parallel():
                live = live | _pointers(free_variables(statement.body))
                # A later iteration may take any way out.
                for label in {x.label for x in walk(statement.body) if type(x) is nodes.Leave}:
                    live |= self._after_block.get(label, set())
                return live | self.before(statement.body, live)
            case nodes.Block(label, body):
                self._after_block[label] = live
                return self.before(body, live)
            case nodes.Leave(label):
                return self._after_block[label]
            case nodes.Return():
                return set()
        return live

    def _overwrite(self, sources: set[_Source], live: set[str]) -> None:
        pending, seen = list(live) if sources else [], set(live)
        for name in pending:
            if name in self.holders or name not in self._sources:
                continue
            if self._sources[name] & sources:
                self.holders.add(name)
            else:
                pending += self._lenders[name] - seen
                seen |= self._lenders[name]
