"""Perfect nests of `prange`s, and how their iterations move through memory."""

from copy import copy

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.nests import (
    LoopAxis,
    LoopNest,
)
from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import add, array_name
from kernelctl.ir.loops import loop_id, outermost_loops
from kernelctl.ir.nodes import Body, Expression, For, Load, Operation
from kernelctl.ir.remarks import AccessPattern
from kernelctl.passes.gpu.state import Mapper


class GridNest(LoopNest):
    """`prange`s that cover a box. The last axis is the one for neighbouring threads."""

    def __init__(self, loop: For, mapper: Mapper) -> None:
        super().__init__(loop, mapper.values, mapper.aliases, lambda inner: inner.parallel)
        self.accesses = accesses_in(self.body)
        if len(self.axes) > 1:
            best = max(reversed(self.axes), key=self._coalescing)
            self.axes = [*(axis for axis in self.axes if axis is not best), best]

    def _coalescing(self, axis: LoopAxis) -> int:
        # A scattered store costs more than a scattered load, which the cache may serve.
        return sum(2 if isinstance(x, Load) else 3 for x in self.accesses if axis.streams(x))

    def with_body(self, body: Body) -> "GridNest":
        """The same axes, and what is known of them, around a rewritten body."""
        other = copy(self)
        other.body = body
        return other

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
