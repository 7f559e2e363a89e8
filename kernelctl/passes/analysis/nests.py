"""Pairs of nested loops whose iterations may run in any order."""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.ir.nodes import Body, Constant, For, Let, Load, Statement
from kernelctl.passes.analysis.aliasing import Access, Aliases
from kernelctl.passes.analysis.dependence import Dependence
from kernelctl.passes.analysis.legality import carried_obstacle, lane_obstacle, memory_obstacle
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.analysis.variance import Variance

# An access whose neighbours are further apart than this many elements gains nothing from them.
LONGEST_STRIDE = 8


class Axis(NamedTuple):
    """One loop of a nest, with the body that both share."""

    loop: For
    variance: Variance

    def leaps(self, access: Access) -> bool:
        """Whether neighbouring iterations are a fixed and long way apart in memory."""
        step = self.variance.access_step(access)
        near = isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE
        return step is not None and not near


class Nest(NamedTuple):
    outer: Axis
    inner: Axis
    body: Body


def is_free(loop: For, values: Values, aliases: Aliases, fast_math: bool) -> bool:
    """Whether the loop's iterations may run in any order and on lanes, with no test at run time."""
    must_differ: list = []
    return not (
        carried_obstacle(loop, fast_math)
        or memory_obstacle(Dependence(loop, values), aliases, must_differ)
        or must_differ
        or lane_obstacle(loop, Variance(loop, values))
    )


def free_nest(loop: Statement, values: Values, aliases: Aliases, fast_math: bool) -> Nest | None:
    """`loop` and the loop that ends its body, if they cover a rectangle in any order."""
    if not isinstance(loop, For) or loop.schedule.cold or not loop.body:
        return None
    *prelude, inner = loop.body
    if not isinstance(inner, For) or inner.schedule.cold or inner.schedule.lanes > 1:
        return None
    repeatable = all(
        isinstance(x, Let) or (isinstance(x, Load) and aliases.is_read_only(x.array))
        for x in prelude
    )
    if not repeatable or not Dependence(loop, values).is_invariant(inner.start, inner.stop):
        return None
    for each in (loop, inner):
        must_differ: list = []
        if carried_obstacle(each, fast_math):
            return None
        if memory_obstacle(Dependence(each, values), aliases, must_differ) or must_differ:
            return None
    body = (*prelude, *inner.body)
    pair = [replace(each, body=body) for each in (loop, inner)]
    outer_axis, inner_axis = (Axis(each, Variance(each, values)) for each in pair)
    if any(lane_obstacle(*axis) for axis in (outer_axis, inner_axis)):
        return None
    return Nest(outer_axis, inner_axis, body)
