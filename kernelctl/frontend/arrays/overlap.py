"""Alias tests for array statements: may a store overwrite an element that it has yet to read?"""

import math
from typing import NamedTuple

from kernelctl.frontend.arrays.extents import gap, is_short, minus
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import both, choose, either, negation, operate
from kernelctl.frontend.values import UNNAMED, Axis, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TRUE, ZERO, add, multiply, subtract
from kernelctl.ir.nodes import Constant, Expression, If, Operation
from kernelctl.ir.types import I64

Line = tuple[Expression, Expression]  # its first element's place and its step, in bytes

_MESSAGE = (
    "these slices overlap with different steps, so NumPy would read elements that it has already "
    "written; copy the right side"
)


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
    is_alike = (source.root.shape, source.root.layout) == (target.root.shape, target.root.layout)
    if arguments_overlap or not is_alike:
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
    """Whether the ranges are disjoint. It is FALSE where a test would hardly ever pass."""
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


def require_one_meaning(context: Context, target: View, source: View) -> None:
    """Fault for `a[::2] = a[:k]`, the one store whose right side NumPy does not read first.

    NumPy copies between two 1-D views of one direction element by element, so if their steps differ
    it may read what it has written.
    """
    if len(target.axes) != 1 or source.element != target.element:
        return
    if is_short(context, target.shape[0]) or is_short(context, source.shape[-1]):
        return
    if (shared := share_memory(context, target, source)) == FALSE:
        return
    (to, to_step), (start, step) = _line(target), _line(source)
    if gap(to_step, step) == 0:
        return
    if context.serial and target.root.base != source.root.base:
        to = add(to, Operation("address", I64, (target.root.base,)))
        start = add(start, Operation("address", I64, (source.root.base,)))
    rising, falling = (
        both(operate(x, to_step, 0), operate(x, step, 0)) for x in ("greater", "less")
    )
    may_part = both(both(shared, either(rising, falling)), operate("not_equal", to_step, step))
    if may_part == FALSE:
        return
    count = source.shape[-1]
    with context.into([]) as test:
        written, read = (_upward(context, *x, count) for x in ((to, to_step), (start, step)))
        is_late = _reads_written(context, written, read, count)
        reads_written = both(operate("greater", count, 1), is_late)
        context.limit(negation(reads_written), "value", _MESSAGE)
    context.emit(test if may_part == TRUE else If(may_part, test, (), context.span))


def _line(view: View) -> Line:
    array = view.as_array()
    unit = 1 if array.bytewise else view.element.size
    return multiply(array.offset, unit), multiply(array.strides[-1], unit)


def _upward(context: Context, first: Expression, step: Expression, count: Expression) -> Line:
    """The same elements, from the lowest."""
    last = add(first, multiply(add(count, -1), step))
    lowest = choose(operate("less", step, 0), last, first)
    return context.share(lowest), context.share(operate("absolute", step))


def _reads_written(context: Context, target: Line, source: Line, count: Expression) -> Expression:
    """NumPy copies downward if the source starts below the target and reaches it, or else upward.

    Unless one step divides the other, this may hold of lines that only come close.
    """
    (to, to_step), (start, step) = target, source
    reaches = operate("greater", add(start, multiply(count, step)), to)
    downward = both(operate("less", start, to), reaches)
    # Follow the line with the wider step. Its place on the other gains on its own with each step.
    is_wider = context.share(operate("greater", to_step, step))
    wide, narrow = (context.share(operate(name, to_step, step)) for name in ("max", "min"))
    lead = context.share(choose(is_wider, subtract(to, start), subtract(start, to)))
    last = add(count, -1)
    room = subtract(multiply(last, narrow), lead)
    low = context.share(operate("max", subtract(ZERO, operate("floor_divide", lead, wide)), 0))
    high = context.share(operate("min", operate("floor_divide", room, wide), last))
    if type(wide) is Constant and type(narrow) is Constant:
        pitch: Expression = build.integer(math.gcd(wide.value, narrow.value))
    else:
        pitch = choose(operate("equal", operate("modulo", wide, narrow), 0), narrow, ONE)
    in_step = operate("equal", operate("modulo", lead, pitch), 0)
    gain = context.share(subtract(wide, narrow))
    ahead = operate("greater", add(lead, multiply(high, gain)), 0)
    behind = operate("less", add(lead, multiply(low, gain)), 0)
    late = choose(downward, choose(is_wider, behind, ahead), choose(is_wider, ahead, behind))
    return context.share(both(both(operate("less_equal", low, high), in_step), late))
