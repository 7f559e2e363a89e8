"""Emits the loop nest of an array statement, and reads operands inside it.

Any extent may be 1 at run time, and need broadcasting. So the nest is versioned: the fast one
assumes that extents which meet are equal, and if that took any assumption, a small cold nest that
is always right runs where it fails.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.extents import gap, is_short
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast, either, operate
from kernelctl.frontend.values import Aggregate, Pending, Scalar, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Expression, For, If, Schedule, Store
from kernelctl.ir.types import I64

Operand = Scalar | View | Pending


class Position(NamedTuple):
    """An index along one axis, and the extent that it ranges over."""

    offset: Expression
    extent: Expression


Positions = Sequence[Position]


class StatementLoops:
    """One version of a statement's loops, while it is lowered."""

    def __init__(self, context: Context, cold: bool) -> None:
        self.context = context
        self.cold = cold
        self.fusible = not cold
        self.doubts: dict[Expression, None] = {}  # conditions under which the cold nest must run
        self.loads: list[tuple[View, tuple[Expression, ...]]] = []  # for the alias tests
        self.copies: dict[View, View] = {}  # read in place of arrays that the statement writes

    @contextmanager
    def loops(self, shape: Sequence[Expression], parallel: bool = True) -> Iterator[Positions]:
        """What is emitted inside runs for each position of `shape`."""
        context = self.context
        counters = [None if extent == ONE else context.names.variable(I64) for extent in shape]
        pairs = list(zip(counters, shape, strict=True))
        with context.into([]) as body:
            yield [Position(counter or ZERO, extent) for counter, extent in pairs]
        schedule = Schedule(cold=self.cold, generated=True, fusible=self.fusible and parallel)
        for counter, extent in reversed(pairs):
            if counter:
                body = [For(counter, ZERO, extent, body, parallel, context.span, 1, schedule)]
        context.emit(body)

    def fit(self, shape: Sequence[Expression], at: Positions) -> list[Position]:
        """Where in an array of `shape` the element for `at` lies, by the rules of broadcasting."""
        padded = [*[Position(ZERO, ONE)] * len(shape), *at][len(at) :]
        return [Position(self._index(*pair), pair[0]) for pair in zip(shape, padded, strict=True)]

    def _index(self, extent: Expression, position: Position) -> Expression:
        if position.offset == ZERO or gap(extent, position.extent) == 0:
            return position.offset
        if is_short(self.context, extent):
            return ZERO
        if self.cold:
            return operate("min", position.offset, build.add(extent, -1))
        self.doubts[operate("not_equal", extent, position.extent)] = None
        return position.offset

    def read(self, operand: Operand, at: Positions) -> Scalar:
        context = self.context
        if isinstance(operand, Scalar):
            return operand
        if isinstance(operand, View):
            return self.load(operand, [index for index, _ in self.fit(operand.shape, at)])
        if not operand.elementwise:
            at = self.fit(operand.shape, at)
        with at_source_of(context, operand):
            return context.shallow(operand.compute(self, at))

    def whole(self, values: Sequence[Value]) -> list[Value]:
        """Values to use inside the loops, where any element of their arrays may be read."""

        def inside(value: Value) -> Value:
            if isinstance(value, Aggregate):
                return value.holding(self.whole(value.items))
            if isinstance(value, View):
                value = self.copies.get(value, value)
                anywhere = [self.context.names.variable(I64) for _ in value.start]
                self.loads.append((value, tuple(anywhere)))
            return value

        return list(map(inside, values))

    def load(self, view: View, indices: Sequence[Expression]) -> Scalar:
        view = self.copies.get(view, view)
        element = arrays.element_of(view, indices)
        self.loads.append((view, element.start))
        return self.context.as_scalar(arrays.read(self.context, element))


@contextmanager
def at_source_of(context: Context, pending: Pending) -> Iterator[None]:
    """Point errors and new statements at the operation that made `pending`."""
    outer = context.frame, context.node
    context.frame, context.node = pending.frame, pending.node
    try:
        yield
    finally:
        context.frame, context.node = outer


def emit_versions(context: Context, emit: Callable[[StatementLoops], None]) -> None:
    nest = StatementLoops(context, cold=False)
    with context.into([]) as fast:
        emit(nest)
    if not nest.doubts:
        context.emit(fast)
        return
    doubt = reduce(lambda first, second: context.share(either(first, second)), nest.doubts)
    with context.into([]) as cold:
        emit(StatementLoops(context, cold=True))
    context.emit(If(doubt, cold, fast, context.span, rare=True))


def place_at(view: View, at: Positions) -> View:
    return arrays.element_of(view, [index for index, _ in at])


def put(context: Context, place: View, value: Scalar) -> None:
    """Store an element. The caller notes the write, if the array is one that others can see."""
    context.emit(Store(place.root, place.start, cast(value, place.element), context.span))


def fill(nest: StatementLoops, target: View, source: Operand) -> None:
    with nest.loops(target.shape) as at:
        put(nest.context, place_at(target, at), nest.read(source, at))
