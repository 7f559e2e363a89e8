"""Accumulate in the wider type where parallel iterations update an array of storage-only floats.

    for i in prange(n):                  wide = f32(h)
        update h[x[i]] add 1       =>    for i in prange(n): update wide[x[i]] add 1
                                         h = bf16(wide), where it changed

A `bf16` count would otherwise stop at 256. The copy is also one that threads can privatise, and
that GPUs have atomics for. An array far larger than the loop's work is still updated in place.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.cost import iteration_cycles
from kernelctl.analysis.dependence import Dependence
from kernelctl.ir.build import ZERO, apply, array_name, bitcast, cast, constant, row_major, subtract
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.effects import ORDINARY, does_only
from kernelctl.ir.loops import INTERNAL
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Body,
    Expression,
    For,
    If,
    Load,
    Schedule,
    Statement,
    Store,
    Update,
)
from kernelctl.ir.types import F64, I64, POINTER, Type
from kernelctl.ir.walk import splice, transform, walk, with_bodies
from kernelctl.transforms.context import Context
from kernelctl.transforms.updates import distinct_updates
from kernelctl.transforms.versioning import as_cold


def widen_updates(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or not any(map(_rounds, walk(body))):
        return body
    values, aliases = context.values(body), context.aliases(body)

    def only_updated(loop: For) -> list[Array]:
        """The arrays in which iterations may meet, and which the loop uses in no other way."""
        shared: dict[Array, None] = {}
        for inner in (x for x in walk((loop,)) if isinstance(x, For) and x.parallel):
            distinct = distinct_updates(inner, values, aliases)
            updates = (x for x in accesses_in(inner.body) if _rounds(x) and x not in distinct)
            shared |= dict.fromkeys(x.array for x in updates)
        dependence, accesses = Dependence(loop, values), accesses_in(loop.body)
        return [
            array
            for array in shared
            if dependence.is_fixed(array)
            and dependence.is_invariant(*array.shape)
            and all(
                type(x) is Update and x.array == array
                for x in accesses
                if aliases.may_share(x.array, array)
            )
        ]

    def change(loop: Statement) -> Body:
        if not (isinstance(loop, For) and loop.parallel):
            return (with_bodies(loop, lambda inner: splice(inner, change)),)
        if not (does_only(loop.body, ORDINARY) and (arrays := only_updated(loop))):
            return (loop,)
        trips = cast(F64, subtract(loop.stop, loop.start))
        cycles = apply("multiply", trips, iteration_cycles(loop, values, context.machine))
        free, per_cycle = context.machine.memory.widened_elements
        budget = apply("add", apply("multiply", cycles, per_cycle), free)
        size = reduce(lambda x, y: apply("add", x, y), map(_size, arrays))
        sides = as_cold((loop,), context), _through_copies(loop, arrays, context)
        return (If(apply("greater", size, budget), *sides, loop.span),)

    return splice(body, change)


def _rounds(statement: Statement) -> bool:
    is_exact = getattr(statement, "operator", "") not in ("add", "subtract", "multiply")
    return type(statement) is Update and statement.array.element.is_storage_only and not is_exact


def _size(array: Array) -> Expression:
    """An empty array may still have a vast extent, which its copying would loop over."""
    size: Expression = constant(F64, 1)
    for extent in array.shape:
        size = apply("multiply", size, cast(F64, apply("max", extent, 1)))
    return size


def _through_copies(loop: For, arrays: list[Array], context: Context) -> Body:
    copies = {x: _Copy(x, loop, context) for x in arrays}

    def redirect(update: Statement) -> Body | None:
        if not (isinstance(update, Update) and update.array in copies):
            return None
        wide = copies[update.array].wide
        return (replace(update, array=wide, value=cast(wide.element, update.value)),)

    for array, copy in copies.items():
        note = f"{array_name(array)} accumulates in {copy.wide.element}, and is rounded once"
        context.remark("scatter", loop.span, note)
    return (
        *(statement for copy in copies.values() for statement in copy.made()),
        replace(loop, body=transform(loop.body, redirect)),
        *(statement for copy in copies.values() for statement in copy.written_back()),
    )


class _Copy:
    def __init__(self, array: Array, loop: For, context: Context) -> None:
        self.array, self.span, self.names = array, loop.span, context.names
        base = self.names.variable(POINTER, array.base.name)
        self.wide = row_major(base, array.element.computed_in, array.shape)

    def made(self) -> Body:
        wide, span = self.wide, self.span
        filled = self._for_each(lambda indices, old: (Store(wide, indices, old, span),))
        return Allocate(wide.base, wide.element, wide.shape, SCRATCH_SITE, span), *filled

    def written_back(self) -> Body:
        def write(indices: tuple[Expression, ...], old: Expression) -> Body:
            new, word = self.names.variable(old.type), Type("uint", old.type.bits)
            # An element that no iteration changed is left alone, since another thread may own it.
            changed = apply("not_equal", bitcast(word, new), bitcast(word, old))
            store = Store(self.array, indices, cast(self.array.element, new), self.span)
            return Load(new, self.wide, indices, self.span), If(changed, (store,), (), self.span)

        return self._for_each(write)

    def _for_each(self, act: Callable[[tuple[Expression, ...], Expression], Body]) -> Body:
        """`act` gets the indices of each element, and its value in the wider type."""
        array, span, schedule = self.array, self.span, Schedule(generated=True)
        indices = tuple(self.names.variable(I64) for _ in array.shape)
        old = self.names.variable(array.element)
        body = Load(old, array, indices, span), *act(indices, cast(self.wide.element, old))
        for index, extent in zip(indices[::-1], array.shape[::-1], strict=True):
            body = (For(index, ZERO, extent, body, True, span, 1, schedule, INTERNAL),)
        return body
