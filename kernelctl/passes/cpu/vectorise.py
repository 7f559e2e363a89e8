"""Loop vectorisation: run each loop that choose_lanes.py marked in whole vectors, and then a tail.

    for i in prange(n), 8 lanes:         v = vector of 0
        reduce s add x[i]          =>    for i in range(0, n & -8, 8): v += x[i : i + 8]
                                         v += x[n & -8 :], under a mask
                                         s += sum of v's lanes, in a fixed order

The main loop may use several registers a value (LLVM's interleaving). The tail uses fewer, so short
loops waste little, and is masked unless the machine's masked accesses cost more than scalar code.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.cost import straight_cycles
from kernelctl.analysis.lane_cost import lane_bits, lane_variance
from kernelctl.analysis.last_values import LastValue, LastValues
from kernelctl.analysis.reductions import identity, reduction_operator
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import ZERO, add, apply, trip_count
from kernelctl.ir.loops import loop_id
from kernelctl.ir.machine import Machine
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
from kernelctl.ir.types import BOOL, I64, Type
from kernelctl.ir.walk import changed_variables, clone, contains, splice, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.polling import split_polls
from kernelctl.transforms.widen_statements import StatementWidener


def vectorise(body: Body, context: Context) -> Body:
    values = context.values(body)

    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.schedule.lanes > 1:
            last = LastValues(loop, values, context.aliases(body))
            loop = replace(loop, body=last.body)
            return _vector_loops(loop, lane_variance(loop, values), last.found, context)
        return None

    return transform_outermost(body, change)


def _vector_loops(
    loop: For, variance: Variance, last: dict[Variable, LastValue], context: Context
) -> Body:
    names, span, lanes = context.names, loop.span, loop.schedule.lanes
    bits, trips = lane_bits(loop, variance), trip_count(loop)
    native = min(lanes, context.machine.vector_bits // bits)
    known = variance.values.constant_trips(loop)
    is_exact = known is not None and known % lanes == 0
    is_masked = not is_exact and _masks_pay(loop, variance, native, context.machine)
    widths = [lanes]
    if is_masked:
        # An inner loop waits on its own results, so a second register costs it little.
        waits = contains(loop.body, For, nodes.While)
        widths.append(max(native, lanes // 2) if waits else native)
    elif not is_exact and native < lanes:
        widths.append(native)
    changed = (x for x in changed_variables(loop.body) if x not in last)
    reduced = {x: reduction_operator(loop, x) or "" for x in changed}
    if not all(reduced.values()):  # a pass since choose-lanes has disguised a last value
        context.lanes.pop(loop_id(loop), None)
        return (replace(loop, schedule=loop.schedule._replace(lanes=1)),)
    partials: dict[Variable, Variable] = {}
    work: list[Statement] = []
    start = loop.start
    tail = _as_remainder(loop)
    for position, width in enumerate(widths):
        widener = StatementWidener(variance, width, bits, context, last)
        for variable, operator in reduced.items():
            partial = widener.accumulator(variable)
            first: Expression = Constant(partial.type, identity(operator, variable.type).value)
            if position:
                first = _fold_lanes(operator, partials[variable], width, work, context, loop)
            work.append(Declare(partial, first, span))
            partials[variable] = partial
        if is_masked and position:
            stage = _masked_tail(tail, start, apply("and", trips, lanes - 1), widener)
        else:
            stop = add(loop.start, apply("and", trips, -width))
            inner = widener.body((tail if position else loop).body, None)
            schedule = nodes.Schedule(remainder=position > 0)
            stage = For(
                loop.variable, start, stop, inner, False, span, width, schedule, loop.origin
            )
            start = stop
        work += clone((stage,), names) if position else (stage,)
    for variable, operator in reduced.items():
        total = _fold_lanes(operator, partials[variable], 1, work, context, loop)
        work.append(Reduce(variable, operator, total, span))
    if is_masked or is_exact:
        return tuple(work)
    context.scalar_tails.add(loop_id(loop))
    rest = replace(tail, start=start)
    vectors = nodes.If(apply("greater_equal", trips, native), tuple(work), (), span)
    return (vectors, *clone((rest,), names))


def _as_remainder(loop: For) -> For:
    """The loop for a few iterations, which need no poll and gain nothing from streaming stores."""

    def cached(statement: Statement) -> Body | None:
        match statement:
            case nodes.If(_, (nodes.Store(streaming=True),), (nodes.Store(),)):
                return statement.otherwise
        return None

    body = splice(split_polls(loop.body)[1], cached)
    return replace(loop, body=body, parallel=False, schedule=nodes.Schedule(remainder=True))


def _masks_pay(loop: For, variance: Variance, lanes: int, machine: Machine) -> bool:
    """Whether one masked iteration is cheaper than the scalar ones that it replaces, on average."""
    if contains(loop.body, For, nodes.While):
        return True
    work = [x for x in walk(loop.body) if not (isinstance(x, nodes.Store) and x.streaming)]
    cycles, extra = straight_cycles(work, machine), 0.0
    for access in (x for x in work if isinstance(x, Access) and variance.pattern(x) != "uniform"):
        is_plain = variance.pattern(access) == "contiguous" and type(access) is not nodes.Update
        if not (is_plain and machine.can_mask(access.array.element.bits)):
            extra += machine.cycles.masked_lane * lanes
        elif isinstance(access, nodes.Store) and not machine.mask_registers:
            extra += machine.cycles.masked_store
    # A masked tail also takes the whole registers that the main loop leaves.
    iterations = max(loop.schedule.lanes / lanes / 2, 1)
    return cycles + extra * iterations < cycles * lanes / 2


def _masked_tail(loop: For, start: Expression, count: Expression, widener: StatementWidener) -> For:
    names, span = widener.names, loop.span
    done, mask = names.variable(I64), names.variable(widener.mask_type, "mask")
    body = (
        Let(loop.variable, add(start, done), span),
        Let(mask, widener.first_lanes(apply("subtract", count, done)), span),
        *widener.body(loop.body, mask),
    )
    return For(done, ZERO, count, body, False, span, widener.lanes, loop.schedule, loop.origin)


def _fold_lanes(
    operator: str, vector: Variable, lanes: int, into: list[Statement], context: Context, loop: For
) -> Expression:
    """Combine halves of `vector` until `lanes` remain."""
    value = vector
    if lanes == 1 and vector.type.is_bool and operator in ("and", "or"):
        return Operation("all" if operator == "and" else "any", BOOL, (vector,))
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
