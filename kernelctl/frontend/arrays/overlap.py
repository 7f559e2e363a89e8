"""Whether a statement may read an element that it has already written."""

import math
from typing import NamedTuple

from kernelctl.frontend.arrays.extents import gap, is_short, minus
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import choose, either, operate
from kernelctl.frontend.values import UNNAMED, Axis, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TRUE, ZERO
from kernelctl.ir.nodes import Constant, Expression


def share_memory(context: Context, first: View, second: View) -> Expression:
    """Whether the two lie in one allocation or argument. Their bases are equal if they do."""
    bases = first.root.base, second.root.base
    if bases[0] == bases[1]:
        return TRUE
    if context.serial and all(view.origins - UNNAMED for view in (first, second)):
        return TRUE
    if not first.origins & second.origins or all(x in context.allocations for x in bases):
        return FALSE
    return build.apply("equal", *bases)


def misses(
    context: Context,
    target: View,
    written: tuple[Expression, ...],
    source: View,
    read: tuple[Expression, ...],
) -> Expression:
    """Given shared memory, whether no iteration reads from `source` what another writes.

    `written` and `read` are one iteration's indices into the two roots.
    """
    arguments_overlap = context.serial and source.root.base != target.root.base
    if arguments_overlap or source.root._replace(base=target.root.base) != target.root:
        return FALSE
    moving = {axis.root_axis for axis in target.axes if not is_short(context, axis.extent)}
    if all(gap(written[axis], read[axis]) == 0 for axis in moving):
        return TRUE
    result: Expression = FALSE
    for axis, extent in enumerate(target.root.shape):
        result = either(result, _apart(_run(target, axis), _run(source, axis), extent))
    return result


class _Run(NamedTuple):
    """The indices that a view takes on one axis of its root."""

    start: Expression
    length: Expression
    step: Expression

    def ends(self) -> tuple[Expression, Expression]:
        last = build.add(self.start, build.multiply(minus(self.length, 1), self.step))
        rising = operate("greater_equal", self.step, 0)
        return choose(rising, self.start, last), choose(rising, last, self.start)


def _run(view: View, root_axis: int) -> _Run:
    own = (axis for axis in view.axes if axis.root_axis == root_axis and axis.step != ZERO)
    axis = next(own, Axis(root_axis, ONE, ZERO))
    return _Run(view.start[root_axis], axis.extent, axis.step)


def _apart(first: _Run, second: _Run, extent: Expression) -> Expression:
    """Whether the runs share no index. It is FALSE where a test would hardly ever pass."""
    offset = gap(first.start, second.start)
    if offset and type(first.step) is Constant and type(second.step) is Constant:
        pitch = math.gcd(first.step.value, second.step.value)
        if not pitch or offset % pitch:
            return TRUE
    if extent in (first.length, second.length):
        return FALSE
    (low, high), (other_low, other_high) = first.ends(), second.ends()
    apart = either(_less(high, other_low), _less(other_high, low))
    shifted = offset is not None and first.step == second.step
    return FALSE if shifted and apart != TRUE else apart


def _less(left: Expression, right: Expression) -> Expression:
    difference = gap(left, right)
    if difference is None:
        return operate("less", left, right)
    return TRUE if difference < 0 else FALSE
