"""Which reads see only what the same call has already written.

An output that a kernel fills and then reworks is read, yet is no input: it needs no random values,
no restoring between timed calls, and no trip from memory. The analysis errs toward "an input".
"""

from collections.abc import Hashable
from typing import NamedTuple

from kernelctl.ir import nodes
from kernelctl.ir.build import ZERO
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.effects import arrays_read
from kernelctl.ir.nodes import Array, Body, Expression, Statement
from kernelctl.ir.walk import array_expressions, bodies, contains, escaping_labels, walk
from kernelctl.transforms.inlining import inline_everywhere

Access = nodes.Load | nodes.Store | nodes.Update
# Equal numbers stand for equal values. Along one axis: one index, or a loop's start and stop.
Reach = int | tuple[int, int]


class _Written(NamedTuple):
    view: tuple[int, ...]
    axes: tuple[Reach, ...]


def read_backs(body: Body) -> set[Statement]:
    """The loads and updates whose element is sure to have been stored earlier."""
    finder = _Finder()
    finder.visit(body, set())
    return finder.found


def arrays_read_first(definition: KernelDefinition) -> set[str]:
    """The array arguments whose contents before the call can matter."""
    arguments = definition.info.arguments
    owners = {x.value.base: x.name for x in arguments if isinstance(x.value, Array)}
    read = {x.name for x in arguments if isinstance(x.value, Array) and "read" in x.access}
    reworked = {x.name for x in arguments if x.access == "read_write"}
    if not reworked:
        return read
    body = inline_everywhere(definition).body
    covered = read_backs(body)
    for statement in walk(body):
        if isinstance(statement, nodes.Allocate | nodes.Table):
            owners[statement.variable] = ""
        for array in arrays_read(statement) if statement not in covered else ():
            if array.base not in owners:
                return read  # a rebound variable may be any array
            reworked.discard(owners[array.base])
    return read - reworked


class _Finder:
    def __init__(self) -> None:
        self.found: set[Statement] = set()
        self._numbers: dict[Hashable, int] = {}
        self._aliases: dict[str, int] = {}
        self._ranges: dict[Reach, Reach] = {}  # by the number of a loop's counter

    def visit(self, body: Body, before: set[_Written]) -> set[_Written]:
        """What is written by the time that control reaches the end of `body`."""
        written = set(before)
        for statement in body:
            match statement:
                case nodes.Let(variable, value) | nodes.Index(variable, value):
                    # Both sides of a match wrap a negative index in the same way.
                    self._aliases[variable.name] = self._number(value)
                case nodes.Store():
                    written.add(self._element(statement))
                case nodes.Load() | nodes.Update():
                    element = self._element(statement)
                    if any(self._covers(x, element, statement.array) for x in written):
                        self.found.add(statement)
                case nodes.If(_, then, otherwise):
                    written = self.visit(then, written) & self.visit(otherwise, written)
                case nodes.For():
                    written |= self._loop(statement, written)
                case _:
                    for inner in bodies(statement):
                        self.visit(inner, written)
        return written

    def _loop(self, loop: nodes.For, before: set[_Written]) -> set[_Written]:
        counter = self._number(loop.variable)
        whole = self._ranges[counter] = self._number(loop.start), self._number(loop.stop)
        each_turn = self.visit(loop.body, before)
        if loop.step != 1 or escaping_labels(loop.body) or contains(loop.body, nodes.Return):
            return set()
        # Whatever else varies with the counter has a number that nothing after the loop has.
        return {
            _Written(view, tuple(whole if reach == counter else reach for reach in axes))
            for view, axes in each_turn
            if axes.count(counter) == 1
        }

    def _element(self, access: Access) -> _Written:
        view = tuple(map(self._number, array_expressions(access.array)))
        return _Written(view, tuple(map(self._number, access.indices)))

    def _covers(self, written: _Written, element: _Written, array: Array) -> bool:
        return written.view == element.view and all(
            reach in (index, self._ranges.get(index), (self._number(ZERO), self._number(extent)))
            for reach, index, extent in zip(written.axes, element.axes, array.shape, strict=True)
        )

    def _number(self, expression: Expression) -> int:
        key: Hashable = expression
        if isinstance(expression, nodes.Operation):
            operands = tuple(map(self._number, expression.operands))
            key = expression.operator, expression.type, expression.detail, operands
        elif isinstance(expression, nodes.Variable):
            if expression.name in self._aliases:
                return self._aliases[expression.name]
            if expression.mutable:
                key = object()  # it may have changed since it was last read
        return self._numbers.setdefault(key, len(self._numbers))
