"""Array privatisation in shared memory, for a small array that all threads update.

    update h[x[i]] add 1           =>    clear own; barrier
                                         update own[x[i]] add 1      # for each i of the workgroup
                                         barrier; update h[k] add own[k], for each k

Where there is room, each lane of a subgroup has its own copy, and so its own bank.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import identity, is_regroupable
from kernelctl.ir.build import (
    ONE,
    ZERO,
    add,
    apply,
    array_name,
    cast,
    conjunction,
    element_offset,
    integer,
    multiply,
    row_major,
)
from kernelctl.ir.effects import ALLOCATE, ORDINARY, does_only
from kernelctl.ir.nodes import (
    Array,
    Barrier,
    Body,
    Constant,
    Declare,
    Expression,
    If,
    Load,
    Reduce,
    Statement,
    Store,
    Update,
)
from kernelctl.ir.types import I64
from kernelctl.ir.walk import transform
from kernelctl.passes.gpu.arithmetic import product, serial, to_word, unflatten, when
from kernelctl.passes.gpu.grids import map_to_threads
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper


def map_with_private_copies(nest: GridNest, mapper: Mapper) -> Body | None:
    chosen = {x.array: x for x in nest.accesses if isinstance(x, Update)}
    chosen = {array: x for array, x in chosen.items() if _can_be_private(x, nest, mapper)}
    if not chosen or nest.loop.schedule.cold or not does_only(nest.body, ORDINARY & ~ALLOCATE):
        return None
    launcher = Launcher(mapper, mapper.workgroup(mapper.tuning.histogram_workgroup), nest.span)
    launcher.limit_to_waves(1)
    room = min(mapper.tuning.histogram_bytes, launcher.spare_bytes) // len(chosen) // 16 * 16
    copies = {array: _Copies(update, room, launcher) for array, update in chosen.items()}
    launcher.prologue += [*(copy.cleared() for copy in copies.values()), Barrier(nest.span)]
    launcher.epilogue += [Barrier(nest.span), *(copy.merged() for copy in copies.values())]
    for array, copy in copies.items():
        note = (
            f"each workgroup updates its own copy of {array_name(array)} in shared memory, "
            f"up to {copy.capacity} elements"
        )
        mapper.context.remark("scatter", nest.span, note)

    def redirect(update: Statement) -> Body | None:
        private = isinstance(update, Update) and update.array in copies
        return (copies[update.array].redirected(update),) if private else None  # type: ignore[union-attr,arg-type]

    private = map_to_threads(nest.with_body(transform(nest.body, redirect)), mapper, launcher)
    # Where only the host knows a size, it also sees that there are more updates than elements.
    iterations = product(axis.count for axis in nest.axes)
    tests = [apply("less_equal", copy.size, copy.capacity) for copy in copies.values()]
    tests += [
        apply("less", x.size, iterations)
        for x in copies.values()
        if not isinstance(x.size, Constant)
    ]
    fits = conjunction(tests)
    return (If(fits, private, map_to_threads(nest, mapper), nest.span),)


def _can_be_private(update: Update, nest: GridNest, mapper: Mapper) -> bool:
    array = update.array
    rivals = [x for x in nest.accesses if mapper.aliases.may_share(x.array, array)]
    alike = all(
        isinstance(x, Update)
        and is_regroupable(x)
        and (x.array, x.operator) == (array, update.operator)
        for x in rivals
    )
    native = (update.operator, array.element) in mapper.capabilities.atomics
    return (
        alike and native and nest.is_fixed(array.base, array.offset, *array.strides, *array.shape)
    )


class _Copies:
    """Element `k` of copy `c` lies at `k * count + c`."""

    def __init__(self, update: Update, room: int, launcher: Launcher) -> None:
        self.update, self.launcher = update, launcher
        array = update.array
        self.capacity = room // array.element.size
        self.size = product(array.shape)
        self.store = launcher.shared(array.element, self.capacity, array.base.name)
        self.neutral = identity(update.operator, array.element)
        self.count: Expression = ONE
        for bit in range(launcher.capabilities.subgroup.bit_length() - 1):
            doubles = cast(I64, apply("less_equal", self.size, self.capacity >> (bit + 1)))
            self.count = apply("shift_left", self.count, doubles)

    def _place(self, element: Expression, lane: Expression) -> tuple[Expression]:
        return (add(multiply(element, self.count), apply("and", lane, add(self.count, -1))),)

    def redirected(self, update: Update) -> Update:
        array: Array = update.array
        element = element_offset(row_major(array.base, array.element, array.shape), update.indices)
        place = self._place(element, self.launcher.thread)
        value = cast(array.element, update.value)
        return replace(update, array=self.store, indices=place, value=value)

    def cleared(self) -> Statement:
        launcher, span = self.launcher, self.update.span
        place = launcher.names.variable(I64)
        clear = (Store(self.store, (place,), self.neutral, span),)
        used = multiply(self.size, self.count)
        return serial(place, launcher.thread, used, clear, span, launcher.workgroup)

    def merged(self) -> Statement:
        launcher, update, span = self.launcher, self.update, self.update.span
        names, type = launcher.names, update.array.element
        element, copy = names.variable(I64), names.variable(I64)
        total, part = names.variable(type, mutable=True), names.variable(type)
        # Each thread starts at another copy, so that neighbours read different banks.
        gather = (
            Load(part, self.store, self._place(element, add(copy, element)), span),
            Reduce(total, update.operator, part, span),
        )
        finding, indices = unflatten(element, update.array.shape or [integer(1)], names, span)
        publish = replace(update, indices=tuple(indices[: len(update.indices)]), value=total)
        touched = apply("not_equal", to_word(total), to_word(self.neutral))
        body = (
            Declare(total, self.neutral, span),
            serial(copy, ZERO, self.count, gather, span),
            when(touched, (*finding, publish), span),
        )
        return serial(element, launcher.thread, self.size, body, span, launcher.workgroup)
