"""Perfect nests of `prange`s, and how their iterations move through memory."""

from copy import copy
from dataclasses import replace

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.values import Values, defined_in
from kernelctl.analysis.variance import Variance
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import add, array_name, trip_count
from kernelctl.ir.loops import loop_id, outermost_loops
from kernelctl.ir.nodes import Body, Expression, For, Let, Load, Operation, Statement
from kernelctl.ir.remarks import AccessPattern
from kernelctl.ir.walk import variables_in
from kernelctl.lazy import lazy_property
from kernelctl.passes.gpu.state import Mapper


class GridAxis:
    """One loop of a nest, as if it were the only one around the nest's body."""

    def __init__(self, loop: For, body: Body, values: Values) -> None:
        self.loop = loop
        self.name = loop.variable.name
        self.count = trip_count(loop)
        self._body, self._values = body, values

    @lazy_property
    def variance(self) -> Variance:
        return Variance(replace(self.loop, body=self._body), self._values)

    def at(self, place: Expression) -> dict[str, Expression]:
        """The counter's value in the iteration `place`, counted from 0."""
        return {self.name: add(self.loop.start, place)}

    def streams(self, access: Access) -> bool:
        return self.variance.pattern(access) == "contiguous"

    def ignores(self, access: Access) -> bool:
        return self.variance.pattern(access) == "uniform"


class GridNest:
    """`prange`s that cover a box. The last axis is the one for neighbouring threads."""

    def __init__(self, loop: For, mapper: Mapper) -> None:
        self.loop = loop
        self.span = loop.span
        self.inside = defined_in(loop)
        self.aliases = mapper.aliases.within(loop.body)  # what it never writes is read-only here
        loops, prelude, body = [loop], list[Statement](), loop.body
        while body and isinstance(inner := body[-1], For) and inner.parallel:
            repeatable = all(isinstance(x, Let) or self.is_constant_load(x) for x in body[:-1])
            if not repeatable or not self.is_fixed(inner.start, inner.stop):
                break
            loops.append(inner)
            prelude += body[:-1]
            body = inner.body
        self.body: Body = (*prelude, *body)
        self.accesses = accesses_in(self.body)
        self.axes = [GridAxis(each, self.body, mapper.values) for each in loops]
        if len(loops) > 1:
            best = max(reversed(self.axes), key=self._coalescing)
            self.axes = [*(axis for axis in self.axes if axis is not best), best]

    def _coalescing(self, axis: GridAxis) -> int:
        # A scattered store costs more than a scattered load, which the cache may serve.
        return sum(2 if isinstance(x, Load) else 3 for x in self.accesses if axis.streams(x))

    def with_body(self, body: Body) -> "GridNest":
        """The same axes, and what is known of them, around a rewritten body."""
        other = copy(self)
        other.body = body
        return other

    def is_constant_load(self, statement: Statement) -> bool:
        return isinstance(statement, Load) and self.aliases.is_read_only(statement.array)

    def is_fixed(self, *expressions: Expression) -> bool:
        """Whether they have one value for the whole nest."""
        return not any(x.name in self.inside for x in variables_in(expressions))

    def at(self, places: list[Expression]) -> dict[str, Expression]:
        pairs = zip(self.axes, places, strict=True)
        return {axis.name: add(axis.loop.start, place) for axis, place in pairs}

    def report_accesses(self, mapper: Mapper) -> None:
        axis = self.axes[-1]
        if not axis.loop.schedule.cold:
            patterns = (
                AccessPattern(
                    array_name(x.array), not isinstance(x, Load), axis.variance.pattern(x)
                )
                for x in self.accesses
            )
            mapper.context.accesses.setdefault(loop_id(axis.loop), dict.fromkeys(patterns))


def is_short(loop: For, values: Values, most: int) -> bool:
    """Whether the loop, with any inside it, makes at most so many iterations."""
    trips = values.constant_trips(loop)
    if trips is None or trips > most:
        return False
    inner = outermost_loops(loop.body)
    return all(isinstance(x, For) and is_short(x, values, most // max(trips, 1)) for x in inner)


def linear_form(value: Expression, values: Values) -> Affine | None:
    """Like `Values.form`, for an argument's extents and strides, which stay whole expressions."""
    if not isinstance(value, Operation):
        return values.form(value)
    first, last = (linear_form(x, values) for x in (value.operands[0], value.operands[-1]))
    if first is None or last is None:
        return None
    if value.operator == "multiply" and not (first.terms and last.terms):
        return last * first.constant if last.terms else first * last.constant
    return {"add": first + last, "subtract": first - last}.get(value.operator)
