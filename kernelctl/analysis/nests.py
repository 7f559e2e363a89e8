"""Pairs of nested loops whose iterations may run in any order."""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.legality import carried_obstacle, lane_obstacle, memory_obstacle
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.ir.nodes import Body, Constant, For, Let, Load, Statement

# An access whose neighbours are further apart than this many elements gains nothing from them.
LONGEST_STRIDE = 8


class PairedLoop(NamedTuple):
    """One loop of a nest, with the body that both share."""

    loop: For
    variance: Variance

    def leaps(self, access: Access) -> bool:
        """Whether neighbouring iterations are a fixed and long way apart in memory."""
        step = self.variance.access_step(access)
        near = isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE
        return step is not None and not near


class LoopPair(NamedTuple):
    outer: PairedLoop
    inner: PairedLoop
    body: Body


def is_repeatable(statement: Statement, aliases: Aliases) -> bool:
    """Whether running the statement again gives the same value, and does nothing else."""
    is_fixed = isinstance(statement, Load) and aliases.is_read_only(statement.array)
    return isinstance(statement, Let) or is_fixed


def _is_unordered(loop: For, values: Values, aliases: Aliases, fast_math: bool) -> bool:
    must_differ: list = []
    return not (
        carried_obstacle(loop, fast_math)
        or memory_obstacle(Dependence(loop, values), aliases, must_differ)
        or must_differ
    )


def is_free(loop: For, values: Values, aliases: Aliases, fast_math: bool) -> bool:
    """Whether the loop's iterations may run in any order and on lanes, with no test at run time."""
    is_unordered = _is_unordered(loop, values, aliases, fast_math)
    return is_unordered and not lane_obstacle(loop, Variance(loop, values))


def free_nest(
    loop: Statement, values: Values, aliases: Aliases, fast_math: bool
) -> LoopPair | None:
    """`loop` and the loop that ends its body, if they cover a rectangle in any order."""
    if not isinstance(loop, For) or loop.schedule.cold or not loop.body:
        return None
    *prelude, inner = loop.body
    if not isinstance(inner, For) or inner.schedule.cold or inner.schedule.lanes > 1:
        return None
    repeatable = all(is_repeatable(x, aliases) for x in prelude)
    if not repeatable or not Dependence(loop, values).is_invariant(inner.start, inner.stop):
        return None
    if not all(_is_unordered(each, values, aliases, fast_math) for each in (loop, inner)):
        return None
    body = (*prelude, *inner.body)
    pair = [replace(each, body=body) for each in (loop, inner)]
    outer_axis, inner_axis = (PairedLoop(each, Variance(each, values)) for each in pair)
    if any(lane_obstacle(*axis) for axis in (outer_axis, inner_axis)):
        return None
    return LoopPair(outer_axis, inner_axis, body)
