"""The inner loops of a reduction or a product, and the accurate sum."""

import math
from collections.abc import Callable, Sequence

from kernelctl.frontend.arraywise.nests import Nest, Positions, emit_versions
from kernelctl.frontend.context import Context
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Declare, Expression, Operation, Reduce
from kernelctl.ir.types import F64, I64

Terms = Callable[[Nest, Positions], Sequence[Expression]]

_HIGH_HALF = -1 << 27  # the sign, the exponent and the first 26 bits of an f64


def fold(
    context: Context,
    nest: Nest | None,
    shape: Sequence[Expression],
    operator: str,
    starts: Sequence[Expression],
    terms: Terms,
) -> list[Expression]:
    """Each start, combined with its term at every position. Without a `nest` it makes its own."""
    totals = [context.names.variable(start.type, mutable=True) for start in starts]
    for total, start in zip(totals, starts, strict=True):
        context.emit(Declare(total, start, context.span))

    def emit(nest: Nest) -> None:
        with nest.loops(shape) as at:
            for total, term in zip(totals, terms(nest, at), strict=True):
                context.emit(Reduce(total, operator, term, context.span))

    if nest:
        emit(nest)
    else:
        emit_versions(context, emit)
    return [context.let(total) for total in totals]


def halves(context: Context, value: Expression) -> list[Expression]:
    """An f64 in two parts that are summed apart, which is accurate in any order.

    The high parts have so few bits that adding them seldom rounds. The low parts are so small that
    their rounding does not show.
    """
    value = context.share(value)
    bits = build.apply("and", Operation("bitcast", I64, (value,)), Constant(I64, _HIGH_HALF))
    high = context.let(Operation("bitcast", F64, (bits,)))
    return [high, build.apply("subtract", value, high)]


def rejoined(high: Expression, low: Expression) -> Expression:
    """The sum, from the sums of the halves. The low half of an infinity is NaN."""
    finite = build.apply("less", build.apply("absolute", high), math.inf)
    return build.select(finite, build.apply("add", high, low), high)
