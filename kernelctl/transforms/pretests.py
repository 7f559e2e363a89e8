"""Inspectors: statements that read data for a conflict test, before the nest that the test guards.

For `x[at[i]] = f(x[at[i]])`, one finds whether `at` has repeats. They read only elements that
exist, since the nest itself may never reach them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    FALSE,
    TRUE,
    ZERO,
    Names,
    add,
    apply,
    cast,
    conjunction,
    constant,
    row_major,
    select,
    subtract,
)
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import Assign, Body, Declare, Expression, For, If, Load, Reduce, Variable
from kernelctl.ir.types import BOOL, I32, I64, POINTER, limits
from kernelctl.ir.walk import substitute, variables_in, walk
from kernelctl.transforms.speculation import held_element, is_in_range


def read_early(
    test: Expression, nest: For, values: Values, names: Names
) -> tuple[Body, Expression]:
    """Load the fixed elements that a test uses."""
    used = set(variables_in([test]))
    reading: list[nodes.Statement] = []
    copies: dict[str, Expression] = {}
    for load in (x for x in walk(nest.body) if isinstance(x, Load) and x.variable in used):
        early = replace(load, indices=_places(load, values))
        read, copies[load.variable.name] = held_element(early, names)
        reading += read
    return tuple(reading), substitute(test, copies)


def _places(load: Load, values: Values) -> tuple[Expression, ...]:
    indices = zip(map(values.before_wrapping, load.indices), load.array.shape, strict=True)
    return tuple(select(apply("less", x, 0), add(x, extent), x) for x, extent in indices)


class KeyTest:
    """Whether a `key`, which each iteration loads by its counter, may be negative or repeat."""

    def __init__(self, loop: For, key: Load, values: Values, names: Names) -> None:
        self._loop, self._key, self._names, self._span = loop, key, names, key.span
        self._places = _places(key, values)
        self.fails = names.variable(BOOL, mutable=True)

    def statements(self, extents: list[Expression]) -> Body:
        """A key beyond all those `extents` fails too, which bounds the memory that this takes."""
        loop, span = self._loop, self._span
        low, high = (self._names.variable(I64, mutable=True) for _ in range(2))
        falls, last = self._names.variable(BOOL, mutable=True), add(loop.stop, -1)

        def survey(counter: Variable, key: Expression) -> Body:
            load, before = self._load(apply("max", add(counter, -1), loop.start))
            is_later = apply("greater", counter, loop.start)
            fall = apply("and", is_later, apply("less_equal", key, before))
            folds = (low, "min", key), (high, "max", key), (falls, "or", fall)
            return (load, *(Reduce(*fold, span) for fold in folds))

        most, gaps = reduce(partial(apply, "max"), extents), subtract(last, loop.start)
        fit = apply("and", apply("greater_equal", low, 0), apply("less", high, most))
        has_room = apply("greater_equal", subtract(high, low), gaps)
        unsorted = (If(has_room, self._search(low, high), (), span),)
        work = (
            Declare(low, constant(I64, limits(I64)[1]), span),
            Declare(high, ZERO, span),
            Declare(falls, FALSE, span),
            self._each(survey),
            If(fit, (If(falls, unsorted, (Assign(self.fails, FALSE, span),), span),), (), span),
        )
        ends = [is_in_range(self._key.array, self._at(x)) for x in (loop.start, last)]
        ends += apply("greater_equal", loop.start, 0), apply("less", loop.start, loop.stop)
        ends.append(apply("less", gaps, limits(I32)[1]))
        return Declare(self.fails, TRUE, span), If(conjunction(ends), work, (), span)

    def _search(self, low: Variable, high: Variable) -> Body:
        """Each iteration signs its key's slot. Of two that share one, only one finds its mark."""
        names, span = self._names, self._span
        least, size = names.variable(I64), names.variable(I64)
        slots = row_major(names.variable(POINTER), I32, (size,))
        mark, lost = names.variable(I32), names.variable(BOOL, mutable=True)

        def sign(counter: Variable, key: Expression) -> Body:
            return (nodes.Store(slots, (subtract(key, least),), cast(I32, counter), span),)

        def compare(counter: Variable, key: Expression) -> Body:
            differs = apply("not_equal", mark, cast(I32, counter))
            load = Load(mark, slots, (subtract(key, least),), span)
            return load, Reduce(lost, "or", differs, span)

        return (
            nodes.Let(least, low, span),
            nodes.Let(size, add(subtract(high, least), 1), span),
            nodes.Allocate(slots.base, I32, slots.shape, SCRATCH_SITE, span),
            self._each(sign),
            Declare(lost, FALSE, span),
            self._each(compare),
            Assign(self.fails, lost, span),
        )

    def _each(self, work: Callable[[Variable, Expression], Body]) -> For:
        loop, counter = self._loop, self._names.variable(I64)
        load, key = self._load(counter)
        body, schedule = (load, *work(counter, key)), nodes.Schedule(generated=True)
        return For(counter, loop.start, loop.stop, body, True, self._span, schedule=schedule)

    def _at(self, counter: Expression) -> tuple[Expression, ...]:
        own = self._loop.variable
        return tuple(counter if own in variables_in([x]) else x for x in self._places)

    def _load(self, counter: Expression) -> tuple[Load, Expression]:
        key = self._names.variable(self._key.variable.type)
        return Load(key, self._key.array, self._at(counter), self._span), cast(I64, key)
