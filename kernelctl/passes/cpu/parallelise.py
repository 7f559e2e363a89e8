"""Hand each outermost `prange` to the thread pool, in blocks of iterations.

    for i in prange(n):                  parallel over blocks b:
        reduce s add x[i]          =>        partials[b] = sum of x[i] for i in block b
                                         for b in blocks: s += partials[b]

With a reduction, the blocks depend on the trip count alone, and their results are combined in
order, so every thread count gives the same bits.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Aliases
from kernelctl.analysis.cost import is_open_ended, iteration_cycles
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.nests import is_repeatable
from kernelctl.analysis.reductions import identity, reduction_operator
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    ZERO,
    add,
    apply,
    cast,
    divide_up,
    integer,
    multiply,
    row_major,
    trip_count,
)
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.effects import ATOMIC, ORDINARY, does_only
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Body, Constant, Expression, For, Statement, Variable
from kernelctl.ir.types import F64, I64, POINTER
from kernelctl.ir.walk import changed_variables, clone, transform_outermost, walk
from kernelctl.transforms.compensated_sums import is_accurate
from kernelctl.transforms.context import Context
from kernelctl.transforms.privatise import with_safe_updates


def parallelise(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    values = context.values(body)
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        if not loop.parallel:
            # Lanes run the loops inside them together, so those cannot start threads.
            return (loop,) if loop.schedule.lanes > 1 else None
        if not loop.schedule.threads:
            return (loop,)
        trips = values.constant_trips(loop)
        holds_more = any(isinstance(x, For) and x.parallel for x in walk(loop.body))
        if (
            trips is not None
            and trips < context.machine.threads.few_iterations
            and holds_more
            and loop.schedule.lanes == 1
        ):
            inner = transform_outermost(loop.body, change)
            return (replace(loop, body=inner, parallel=False),)
        if not loop.schedule.cold:
            context.threaded.add(loop_id(loop))
        each = iteration_cycles(loop, values, context.machine)
        cycles = apply("multiply", cast(F64, trip_count(loop)), each)

        if _has_divisible_rows(loop, values, aliases):
            return _launch_in_parts(loop, each, cycles, context)

        def launch(version: For, worker: Variable) -> Body:
            return _launch(
                version, worker, each, cycles, is_open_ended(loop, values), values, context
            )

        return with_safe_updates(loop, cycles, launch, values, aliases, context)

    return transform_outermost(body, change)


def _has_divisible_rows(loop: For, values: Values, aliases: Aliases) -> bool:
    """Whether the loop only holds another `prange`, any part of which can run by itself."""
    if loop.schedule.cold or loop.schedule.lanes > 1 or not loop.body:
        return False
    *prelude, inner = loop.body
    if not (isinstance(inner, For) and inner.parallel and inner.step == 1):
        return False
    local = aliases.within((loop,))
    return (
        all(isinstance(x, nodes.Poll) or is_repeatable(x, local) for x in prelude)
        and Dependence(loop, values).is_invariant(inner.start, inner.stop)
        and all(max(map(abs, values.interval(values.trips(x)))) < 1 << 52 for x in (loop, inner))
        and not changed_variables(loop.body)
        and does_only(loop.body, ORDINARY & ~ATOMIC)
        and not is_open_ended(loop, values)
    )


def _launch_in_parts(loop: For, each: Expression, cycles: Expression, context: Context) -> Body:
    """With too few rows to share out evenly, threads take parts of rows."""
    names, span, inner = context.names, loop.span, loop.body[-1]
    assert isinstance(inner, For)
    threads = context.machine.threads
    rows, length = trip_count(loop), trip_count(inner)
    some_rows = apply("max", rows, 1)
    affordable = cast(
        I64, apply("min", apply("divide", each, threads.block_cycles), threads.most_blocks)
    )
    wanted = apply(
        "min", apply("floor_divide", integer(threads.enough_parts), some_rows), affordable
    )
    parts, granule = apply("max", wanted, 1), inner.schedule.granule
    width = multiply(divide_up(divide_up(length, parts), granule), granule)
    first, end, worker, part = (names.variable(I64, x) for x in ("first", "end", "worker", "part"))

    def within(whole: For, low: Expression, high: Expression) -> For:
        start, stop = (
            add(whole.start, apply("min", apply("max", x, 0), trip_count(whole)))
            for x in (low, high)
        )
        return replace(
            whole, start=start, stop=stop, schedule=whole.schedule._replace(threads=False)
        )

    done = multiply(part, rows)
    piece = within(inner, multiply(part, width), multiply(add(part, 1), width))
    nest = replace(loop, body=(*loop.body[:-1], piece))
    work = within(nest, apply("subtract", first, done), apply("subtract", end, done))
    ends = apply("floor_divide", first, some_rows), divide_up(end, some_rows)
    task = For(part, *ends, (work,), False, span)
    return (nodes.Parallel(first, end, worker, multiply(rows, parts), cycles, (task,), span),)


def _launch(
    loop: For,
    worker: Variable,
    each: Expression,
    cycles: Expression,
    open_ended: bool,
    values: Values,
    context: Context,
) -> Body:
    names, span, threads = context.names, loop.span, context.machine.threads
    trips, granule = trip_count(loop), loop.schedule.granule
    reduced = changed_variables(loop.body)
    size: Expression = integer(granule)
    if reduced:
        least = int(threads.block_cycles / each.value) + 1 if isinstance(each, Constant) else 1
        wanted = apply("max", divide_up(trips, threads.most_blocks), least)
        size = multiply(divide_up(wanted, granule), granule)
    count = divide_up(trips, size)
    if open_ended:
        floor = multiply(apply("min", count, threads.open_blocks), threads.open_block_cycles)
        cycles = apply("max", cycles, cast(F64, floor))
    first, end = names.variable(I64, "first"), names.variable(I64, "end")

    def blocks(low: Expression, high: Expression) -> For:
        start = add(loop.start, multiply(low, size))
        stop = add(loop.start, apply("min", multiply(high, size), trips))
        return replace(loop, start=start, stop=stop, schedule=loop.schedule._replace(threads=False))

    if not reduced:
        return (nodes.Parallel(first, end, worker, count, cycles, (blocks(first, end),), span),)
    block, combined = names.variable(I64, "block"), names.variable(I64, "block")
    scratch: list[Statement] = []
    opening: list[Statement] = []
    closing: list[Statement] = []
    combining: list[Statement] = []
    partials: dict[str, Expression] = {}
    for variable in reduced:
        operator, type = reduction_operator(loop, variable), variable.type
        assert operator, "the front end allows a prange only to reduce"
        results = row_major(
            names.variable(POINTER, "partials"), type, (integer(threads.most_blocks),)
        )
        partials[variable.name] = partial = names.variable(type, variable.name, mutable=True)
        result = names.variable(type)
        scratch.append(nodes.Allocate(results.base, type, results.shape, SCRATCH_SITE, span))
        opening.append(
            nodes.Declare(partial, identity(operator, type), span, is_accurate(variable, values))
        )
        closing.append(nodes.Store(results, (block,), partial, span))
        combining.append(nodes.Load(result, results, (combined,), span))
        combining.append(nodes.Reduce(variable, operator, result, span))
    work = (*opening, *clone((blocks(block, add(block, 1)),), names, partials), *closing)
    task = For(block, first, end, work, False, span)
    return (
        *scratch,
        nodes.Parallel(first, end, worker, count, cycles, (task,), span),
        For(combined, ZERO, count, tuple(combining), False, span),
    )
