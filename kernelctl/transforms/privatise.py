"""Array privatisation: give each thread its own copy of an array that a parallel loop only updates.

    for i in prange(n):                  copies = zeros(workers, len(h))
        update h[x[i]] add 1       =>    for i in prange(n): copies[worker, x[i]] += 1
                                         for each copy: h += copy

An update stays atomic if its array is used in another way, or if the copies would be too large.
"""

from collections.abc import Callable
from dataclasses import replace

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.reductions import identity, is_regroupable
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    ONE,
    WORKER_COUNT,
    ZERO,
    add,
    apply,
    array_name,
    cast,
    integer,
    multiply,
    row_major,
    select,
)
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.effects import ORDINARY, does_only
from kernelctl.ir.loops import loop_id
from kernelctl.ir.machine import CACHE_LINE
from kernelctl.ir.nodes import Array, Body, Expression, For, Statement, Update, Variable
from kernelctl.ir.types import F64, I64, POINTER, Type
from kernelctl.ir.walk import transform
from kernelctl.transforms.context import Context
from kernelctl.transforms.updates import distinct_updates, load_and_store
from kernelctl.transforms.versioning import as_cold

Launch = Callable[[For, Variable], Body]


def with_safe_updates(
    loop: For,
    cycles: Expression,
    launch: Launch,
    values: Values,
    aliases: Aliases,
    context: Context,
) -> Body:
    """`launch` of `loop`, given the variable for the worker, with what its updates need."""
    worker = context.names.variable(I64, "worker")
    accesses = accesses_in(loop.body)
    updates = [access for access in accesses if isinstance(access, Update)]
    if not updates:
        return launch(loop, worker)
    distinct, dependence = distinct_updates(loop, values, aliases), Dependence(loop, values)
    shared = [update for update in updates if update not in distinct]
    if any(update.array.bytewise for update in shared):
        context.threaded.discard(loop_id(loop))
        context.remark("scatter", loop.span, "one thread: the updated array may be unaligned")
        return (_rewritten(loop, {}, set(updates), values, aliases, context),)
    copies: dict[Array, _Copies] = {}
    for update in shared if not loop.schedule.cold else ():
        rivals = [x for x in accesses if aliases.may_share(x.array, update.array)]
        alike = does_only(loop.body, ORDINARY) and all(
            isinstance(x, Update)
            and is_regroupable(x)
            and (x.array, x.operator) == (update.array, update.operator)
            for x in rivals
        )
        fixed = dependence.is_fixed(update.array) and dependence.is_invariant(*update.array.shape)
        name = array_name(update.array)
        if not (alike and fixed):
            context.remark("scatter", loop.span, f"{name} is updated atomically")
        elif update.array not in copies:
            copies[update.array] = _Copies(update, context)
            note = f"each thread updates its own copy of {name}, or atomically if that is too large"
            context.remark("scatter", loop.span, note)
    views = {array: copy.view(worker) for array, copy in copies.items()}
    private = launch(_rewritten(loop, views, distinct, values, aliases, context), worker)
    if not copies:
        return private
    (atomic,) = as_cold((_rewritten(loop, {}, distinct, values, aliases, context),), context)
    assert isinstance(atomic, For)
    size: Expression = ZERO
    for copy in copies.values():
        size = add(size, multiply(copy.share, copy.update.array.element.size))
    machine = context.machine
    total = apply("multiply", cast(F64, size), cast(F64, WORKER_COUNT))
    budget = apply(
        "min",
        apply("multiply", cycles, machine.memory.fill_bytes_per_cycle),
        float(machine.threads.private_bytes),
    )
    return (
        nodes.If(
            apply("greater", total, budget),
            launch(atomic, context.names.variable(I64, "worker")),
            (
                *(statement for copy in copies.values() for statement in copy.filled()),
                *private,
                *(copy.merged() for copy in copies.values()),
            ),
            loop.span,
        ),
    )


def _rewritten(
    loop: For,
    views: dict[Array, Array],
    unshared: set[Statement],
    values: Values,
    aliases: Aliases,
    context: Context,
) -> For:
    """The loop with `unshared` updates, and those redirected to `views`, no longer atomic."""
    plain: set[Statement] = set()  # lanes can do these side by side

    def survey(statement: Statement) -> None:
        if isinstance(statement, For) and statement.schedule.lanes > 1:
            plain.update(distinct_updates(statement, values, aliases))

    def change(update: Statement) -> Body | None:
        if not isinstance(update, Update) or not (update in unshared or update.array in views):
            return None
        own = replace(update, shared=False)
        if update.array in views:
            indices = (ZERO, *update.indices)
            own = replace(own, array=views[update.array], indices=indices, spread=True)
        return load_and_store(own, context.names) if update in plain else (own,)

    transform((loop,), survey)
    return replace(loop, body=transform(loop.body, change))


class _Copies:
    """Scratch memory with copies of an array for each worker, whole cache lines apart.

    A small array has several copies a worker. A large one has one, which all rows then name.
    """

    def __init__(self, update: Update, context: Context) -> None:
        self.update = update
        self.context = context
        self.rows = context.machine.update_rows
        array = update.array
        self.base = context.names.variable(POINTER, array.base.name)
        size: Expression = ONE
        for extent in array.shape:
            size = multiply(size, extent)
        self.size = size
        line = CACHE_LINE // array.element.size
        self.pitch = apply("and", add(size, 2 * line - 1), -line)
        is_small = apply(
            "less_equal", size, context.machine.memory.spread_table_bytes // array.element.size
        )
        self.row_stride = select(is_small, self.pitch, ZERO)
        self.share = add(self.pitch, multiply(self.row_stride, self.rows - 1))
        lanes = context.settings.lanes or context.machine.vector_bits // array.element.bits
        self.lanes = nodes.Schedule(lanes=lanes)

    def view(self, worker: Expression) -> Array:
        array = self.update.array
        whole = row_major(self.base, array.element, array.shape)
        shape, strides = (integer(self.rows), *whole.shape), (self.row_stride, *whole.strides)
        return whole._replace(shape=shape, strides=strides, offset=multiply(worker, self.share))

    def filled(self) -> Body:
        element, span = self.update.array.element, self.update.span
        flat = row_major(self.base, element, (multiply(self.share, WORKER_COUNT),))
        index = self.context.names.variable(I64)
        store = nodes.Store(flat, (index,), identity(self.update.operator, element), span)
        return (
            nodes.Allocate(self.base, element, flat.shape, SCRATCH_SITE, span),
            For(index, ZERO, flat.shape[0], (store,), False, span, schedule=self.lanes),
        )

    def merged(self) -> Statement:
        names, array, span = self.context.names, self.update.array, self.update.span
        copy, value = names.variable(I64, "copy"), names.variable(array.element)
        indices = tuple(names.variable(I64) for _ in array.shape)
        total = replace(self.update, indices=indices, value=value)
        source = row_major(self.base, array.element, array.shape)
        source = source._replace(offset=multiply(copy, self.pitch))
        # An element that no iteration updated is left alone, since another thread may own it.
        neutral = identity(total.operator, array.element)
        touched = apply("not_equal", _bits(value), _bits(neutral))
        body: Body = (
            nodes.Load(value, source, indices, span),
            nodes.If(touched, load_and_store(total, names), (), span),
        )
        schedule = self.lanes
        for index, extent in reversed(list(zip(indices, array.shape, strict=True))):
            body = (For(index, ZERO, extent, body, False, span, schedule=schedule),)
            schedule = nodes.Schedule()
        rows = select(apply("equal", self.row_stride, 0), ONE, integer(self.rows))
        # An empty array may still have a vast extent, and these loops have no poll.
        count = select(apply("equal", self.size, 0), ZERO, multiply(rows, WORKER_COUNT))
        return For(copy, ZERO, count, body, False, span)


def _bits(value: Expression) -> Expression:
    """A float as an integer, which tells -0.0 from 0.0 and finds NaN equal to itself."""
    if not value.type.is_float:
        return value
    return nodes.Operation("bitcast", Type("uint", value.type.bits), (value,))
