"""Sorting networks, and the bounds on extents that let a small array go through one."""

from collections.abc import Iterator

from kernelctl.frontend.context import Context
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Expression, Operation


def greatest_extent(context: Context, extent: Expression) -> int | None:
    """A constant that the extent never exceeds, if the source shows one."""
    match extent:
        case Constant(_, value):
            return value
        case Operation("multiply", _, factors):
            first, second = (greatest_extent(context, x) for x in factors)
            if first is not None and second is not None and min(first, second) >= 0:
                return first * second
    return context.greatest_extents.get(extent)


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which suits any count."""
    top = 1 << max((count - 1).bit_length() - 1, 0)
    bit = top
    while bit:
        reach, side, distance = top, 0, bit
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == side)
            reach, side, distance = reach >> 1, bit, reach - bit
        bit >>= 1


def in_order(context: Context, integers: list[Expression]) -> list[Expression]:
    """The integers from least to greatest, by `min` and `max` alone."""
    wires = [context.fix(x) for x in integers]
    for i, j in _comparators(len(wires)):
        pair = wires[i], wires[j]
        wires[i], wires[j] = (context.fix(build.apply(x, *pair)) for x in ("min", "max"))
    return wires
