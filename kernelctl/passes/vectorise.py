"""Run each chosen loop on the lanes: whole vectors unmasked, then a masked tail.

The main loop may use several registers a value. The tail uses one, so short loops waste little.
Each lane keeps its own partial result of a reduction, and they are combined in a fixed order.
"""

from kernelctl.ir.build import ZERO, add, apply
from kernelctl.ir.nodes import (
    Body,
    Constant,
    Declare,
    Expression,
    For,
    Let,
    Operation,
    Reduce,
    Statement,
    Variable,
)
from kernelctl.ir.types import I64, Type
from kernelctl.ir.walk import changed_variables, clone, transform_outermost
from kernelctl.passes.analysis.reductions import identity, reduction_operator
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.analysis.variance import Variance
from kernelctl.passes.choose_lanes import lane_bits
from kernelctl.passes.context import Context
from kernelctl.passes.distribute import trip_count
from kernelctl.passes.widen_statements import StatementWidener


def vectorise(body: Body, context: Context) -> Body:
    values = Values(body, context.info)

    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.schedule.lanes > 1:
            return _vector_loops(loop, Variance(loop, values), context)
        return None

    return transform_outermost(body, change)


def _vector_loops(loop: For, variance: Variance, context: Context) -> Body:
    names, span, lanes = context.names, loop.span, loop.schedule.lanes
    bits = lane_bits(loop, variance)
    main = StatementWidener(variance, lanes, bits, context)
    tail = StatementWidener(
        variance, min(lanes, context.machine.vector_bits // bits), bits, context
    )
    opening: list[Statement] = []
    between: list[Statement] = []
    closing: list[Statement] = []
    for variable in changed_variables(loop.body):
        operator = reduction_operator(loop, variable)
        assert operator, "only a loop that reduces is given lanes"
        wide, narrow = (part.accumulator(variable) for part in (main, tail))
        neutral = Constant(wide.type, identity(operator, variable.type).value)
        opening.append(Declare(wide, neutral, span))
        folded = _fold_lanes(operator, wide, tail.lanes, between, context, loop)
        between.append(Declare(narrow, folded, span))
        total = _fold_lanes(operator, narrow, 1, closing, context, loop)
        closing.append(Reduce(variable, operator, total, span))

    trips = trip_count(loop)
    rest = apply("and", trips, lanes - 1)
    middle = add(loop.start, apply("and", trips, -lanes))
    whole = For(loop.variable, loop.start, middle, main.body(loop.body, None), False, span, lanes)
    done, mask = names.variable(I64), names.variable(tail.mask_type, "mask")
    partial = (
        Let(loop.variable, add(middle, done), span),
        Let(mask, tail.first_lanes(apply("subtract", rest, done)), span),
        *tail.body(loop.body, mask),
    )
    last = clone((For(done, ZERO, rest, partial, False, span, tail.lanes),), names)
    return (*opening, whole, *between, *last, *closing)


def _fold_lanes(
    operator: str, vector: Variable, lanes: int, into: list[Statement], context: Context, loop: For
) -> Expression:
    """Combine halves of `vector` until `lanes` remain."""
    value = vector
    while value.type.lanes > lanes:
        half = value.type.lanes // 2
        low, high = (_lanes_of(value, start, half) for start in (0, half))
        value = context.names.variable(low.type)
        into.append(Let(value, Operation(operator, low.type, (low, high)), loop.span))
    return value


def _lanes_of(vector: Variable, start: int, count: int) -> Expression:
    type: Type = vector.type.with_lanes(count)
    if count == 1:
        return Operation("extract", type, (vector, Constant(I64, start)))
    return Operation("shuffle", type, (vector, vector), tuple(range(start, start + count)))
