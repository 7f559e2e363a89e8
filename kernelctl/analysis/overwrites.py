"""Must-write analysis: the elements that a call is sure to have stored by each point.

    for i in range(n): out[i] = 0         # `out` is overwritten, so a GPU need not upload it
    for i in range(n): out[i] += x[i]     # and this reads it back, so it is no input

It works on IR before or after `simplify`, and errs toward "not written yet".
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.effects import RETURN, may
from kernelctl.ir.nodes import Array, Body, Expression, Statement
from kernelctl.ir.types import I64
from kernelctl.ir.walk import array_expressions, bodies, escaping_labels

_MOST_TERMS = 8  # keeps long sums from costing quadratic time

# Values are numbered by affine forms, which are equal only for equal values.
Reach = Affine | tuple[Affine, Affine]  # along one axis: one index, or a loop's start and stop


class _Written(NamedTuple):
    view: tuple[Affine, ...]
    axes: tuple[Reach, ...]


def read_backs(body: Body) -> set[Statement]:
    """The loads and updates whose element is sure to have been stored earlier."""
    finder = _Finder()
    finder.visit(body, set())
    return finder.found


def overwritten_arrays(body: Body, arrays: Iterable[Array]) -> list[Array]:
    """Those of which every call that returns has stored every element."""
    work = body[:-1] if body and isinstance(body[-1], nodes.Return) else body
    if may(work, RETURN):
        return []
    finder = _Finder()
    written = finder.visit(work, set())
    return [array for array in arrays if finder.whole(array) in written]


class _Finder:
    def __init__(self) -> None:
        self.found: set[Statement] = set()
        self._numbers: dict[Hashable, Affine] = {}
        self._aliases: dict[str, Affine] = {}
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
        each_iteration = self.visit(loop.body, before)
        if loop.step != 1 or escaping_labels(loop.body) or may(loop.body, RETURN):
            return set()
        # Whatever else varies with the counter has a number that nothing after the loop has.
        return {
            _Written(view, tuple(whole if reach == counter else reach for reach in axes))
            for view, axes in each_iteration
            if axes.count(counter) == 1
        }

    def whole(self, array: Array) -> _Written:
        axes = tuple((Affine(), self._number(extent)) for extent in array.shape)
        return _Written(self._view(array), axes)

    def _view(self, array: Array) -> tuple[Affine, ...]:
        unit = 1 if array.bytewise else array.element.size
        return (
            Affine(array.element.size),
            Affine(unit),
            *map(self._number, array_expressions(array)),
        )

    def _element(self, access: Access) -> _Written:
        return _Written(self._view(access.array), tuple(map(self._number, access.indices)))

    def _covers(self, written: _Written, element: _Written, array: Array) -> bool:
        return written.view == element.view and all(
            reach in (index, self._ranges.get(index), (Affine(), self._number(extent)))
            for reach, index, extent in zip(written.axes, element.axes, array.shape, strict=True)
        )

    def _number(self, expression: Expression) -> Affine:
        key: Hashable = expression
        if isinstance(expression, nodes.Operation):
            operands = tuple(map(self._number, expression.operands))
            if expression.type == I64 and (form := _linear(expression.operator, operands)):
                return form
            key = expression.operator, expression.type, expression.detail, operands
        elif isinstance(expression, nodes.Variable):
            if expression.name in self._aliases:
                return self._aliases[expression.name]
            if expression.mutable:
                key = object()  # it may have changed since it was last read
        elif expression.type == I64:
            return Affine(expression.value)
        return self._numbers.setdefault(key, Affine.atom(str(len(self._numbers))))


def _linear(operator: str, operands: tuple[Affine, ...]) -> Affine | None:
    match operator, operands:
        case "add" | "subtract", (left, right) if len(left.terms) + len(right.terms) <= _MOST_TERMS:
            return left + right if operator == "add" else left - right
        case "multiply", (left, right) if not (left.terms and right.terms):
            return left * right.constant if left.terms else right * left.constant
    return None
