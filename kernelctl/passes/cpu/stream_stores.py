"""Non-temporal stores: write a large output past the cache, without first reading its lines.

    for i in prange(n), 16 lanes:        edge = first i at a cache line's start if large else 0
        y[i] = f(x[i])             =>    for i in range(edge): y[i] = f(x[i])
                                         for i in prange(edge, n), 16 lanes:
                                             y[i] = f(x[i])          # streaming if large

The first iterations are peeled, since such stores must be aligned.
"""

from dataclasses import replace
from functools import reduce

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.cost import straight_cycles
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    ZERO,
    add,
    apply,
    array_name,
    conjunction,
    element_offset,
    integer,
    multiply,
    select,
    trip_count,
)
from kernelctl.ir.machine import CACHE_LINE
from kernelctl.ir.nodes import Body, Expression, For, Let, Operation, Statement, Store
from kernelctl.ir.types import I64
from kernelctl.ir.walk import (
    changed_variables,
    clone,
    contains,
    substitute,
    transform_outermost,
    walk,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.polling import split_polls


def stream_stores(body: Body, context: Context) -> Body:
    if context.machine.architecture != "x86_64":
        return body
    values = context.values(body)
    aliases = context.aliases(body)
    accesses = accesses_in(body)
    read = {x.array.base.name for x in accesses if not isinstance(x, Store)}
    memory = context.machine.memory

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.lanes == 1:
            return None
        writes = [x for x in accesses_in(loop.body) if not isinstance(x, nodes.Load)]
        if (
            len(writes) != 1
            or contains(loop.body, For, nodes.While)
            or changed_variables(loop.body)
        ):
            return (loop,)
        store = writes[0]
        if not (
            isinstance(store, Store) and store in loop.body and store.array in values.arguments
        ):
            return (loop,)
        stored = loop.schedule.lanes * store.array.element.size
        suits = (
            stored % CACHE_LINE == 0
            and not (store.array.bytewise or store.array.base.name in read)
            and Variance(loop, values).pattern(store) == "contiguous"
            and values.interval(values.trips(loop))[1] * store.array.element.size
            >= memory.streamed_run_bytes
            and straight_cycles(walk(loop.body), context.machine) <= memory.store_bound_cycles
        )
        inputs = [x.array for x in accesses_in(loop.body) if x is not store]
        twins = {x.base: None for x in inputs if aliases.may_share(x, store.array)}
        return _streamed(loop, store, list(twins), values, context) if suits else (loop,)

    return transform_outermost(body, change)


def _streamed(
    loop: For, store: Store, twins: list[nodes.Variable], values: Values, context: Context
) -> Body:
    """`twins` are inputs that may be the output itself, whose lines are then in cache anyway."""
    array, size, span = store.array, store.array.element.size, loop.span
    forms = [values.form(index) for index in store.indices]
    inside = Dependence(loop, values).inside - {loop.variable.name}
    if any(form.mentions(inside) for form in forms):
        return (loop,)
    first = [substitute(values.expression(x), {loop.variable.name: loop.start}) for x in forms]
    address = add(
        Operation("address", I64, (array.base,)), multiply(element_offset(array, first), size)
    )
    to_edge = apply("floor_divide", apply("and", apply("negate", address), CACHE_LINE - 1), size)
    memory = context.machine.memory
    footprint: Expression = ZERO
    for argument in context.info.arguments:
        if isinstance(argument.value, nodes.Array):
            footprint = add(footprint, _bytes(argument.value))
    worthwhile = conjunction(
        [
            apply("greater_equal", footprint, memory.last_cache_bytes),
            apply("greater_equal", _bytes(array), memory.streamed_output_bytes),
            apply("greater_equal", trip_count(loop), memory.streamed_run_bytes // size),
            *(apply("not_equal", twin, array.base) for twin in twins),
        ]
    )
    is_large = context.names.variable(worthwhile.type, "streaming")
    edge = add(loop.start, select(is_large, to_edge, ZERO))
    work, schedule = split_polls(loop.body)[1], nodes.Schedule(cold=True)
    head = replace(loop, stop=edge, body=work, parallel=False, schedule=schedule)
    either = nodes.If(is_large, (replace(store, streaming=True),), (store,), store.span)
    body = tuple(either if statement is store else statement for statement in loop.body)
    context.remark(
        "memory", span, f"{array_name(array)} is written past the cache when it is large"
    )
    return (
        Let(is_large, worthwhile, span),
        *clone((head,), context.names),
        replace(loop, start=edge, body=body),
    )


def _bytes(array: nodes.Array) -> Expression:
    size: Expression = integer(array.element.size)
    return reduce(multiply, array.shape, size)
