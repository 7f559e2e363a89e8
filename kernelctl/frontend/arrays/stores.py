"""Stores to views. The right side is read before the left side is written, as in NumPy."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise
from kernelctl.frontend.arrays.arguments import operand_of, source_for
from kernelctl.frontend.arrays.extents import is_short
from kernelctl.frontend.arrays.nests import (
    Operand,
    Positions,
    StatementLoops,
    emit_versions,
    fill,
    place_at,
    put,
)
from kernelctl.frontend.arrays.overlap import misses, require_one_meaning, share_memory
from kernelctl.frontend.arrays.pending import current, remark_on_fusion, scratch, shape_of
from kernelctl.frontend.arrays.shapes import require_stretch
from kernelctl.frontend.context import Context
from kernelctl.frontend.handlers import caught_count
from kernelctl.frontend.lowering import reductions
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import both
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.values import Pending, Scalar, Value, View
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.nodes import Expression, If
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import Type, casts_as_same_kind

Write = Callable[[View, Scalar], object]
# The loops over some of a target's elements, none twice. They give each, and where its source is.
Places = Callable[[StatementLoops], AbstractContextManager[tuple[View, Positions]]]


def assign(context: Context, target: View, value: Value) -> None:
    """`target[...] = value`."""
    source = source_for(context, value, target)
    if isinstance(source, Scalar):
        source = Scalar(as_element(context, source, target.element))
    require_stretch(context, shape_of(source), target.shape)
    if isinstance(source, View):
        require_one_meaning(context, target, source)
    _store(context, target, source, partial(put, context))


def assign_result(context: Context, target: View, value: Value) -> None:
    """The same for `out=target`, under NumPy's same_kind casting rule."""
    require_same_kind(context, operand_of(context, value).element, target)
    assign(context, target, value)


def update(context: Context, target: View, name: str, value: Value) -> None:
    """`target += value`, for any binary operator."""
    source = operand_of(context, value)
    type = promoted_type(source) if isinstance(source, Scalar) else ScalarType(source.element)
    result = arithmetic.result_type(context, name, ScalarType(target.element), type)
    require_same_kind(context, result.element, target)
    if (rank := len(shape_of(source))) > len(target.shape):
        message = f"the result has {rank} axes, so it cannot go in place into {len(target.shape)}"
        raise context.error(message, "drop the leading axes, or assign it: a[:] = a + b")
    if context.parallel_counters and name in reductions.FOLDING:
        fold_into(context, target, name, source)
        return
    require_stretch(context, shape_of(source), target.shape)
    changed = elementwise.binary(context, name, target, source, target.shape)
    _store(context, target, changed, partial(put, context))


def fold_into(context: Context, target: View, name: str, value: Value) -> None:
    """An update inside a `prange`, whose other iterations may update the same elements."""
    source = operand_of(context, value)
    require_stretch(context, shape_of(source), target.shape)
    _store(context, target, source, lambda x, y: reductions.update_element(context, x, name, y))


def require_same_kind(context: Context, element: Type, target: View) -> None:
    if not casts_as_same_kind(element, target.element):
        message = f"the result is {element}, which cannot go in place into {target.element}"
        raise context.error(message, "to convert it, assign it: a[:] = a + b")


def store_some(
    context: Context, target: View, source: Operand, write: Write, places: Places
) -> None:
    """Write a `current` source to some of the target's elements."""
    arrays.note_write(context, target)
    remark_on_fusion(context, source)
    emit_versions(context, lambda nest: _PartialStore(nest, target, source, write, places).emit())


def _store(context: Context, target: View | Pending, source: Operand, write: Write) -> None:
    if isinstance(target, Pending):  # a mask's selection, which is being updated
        target.selected.subscript.store(source, write)
        return
    source = current(context, source)
    rewind, caught = context.checkpoint() if context.handlers else None, caught_count(context)
    arrays.note_write(context, target)
    remark_on_fusion(context, source)
    emit_versions(context, lambda nest: _Store(nest, target, source, write).emit())
    if rewind and caught_count(context) != caught and isinstance(source, Pending):
        rewind()  # a handler will see the array, so what raises must do so before any store
        _store(context, target, scratch(context, source), write)


class _Store:
    """One version of a store, with a temporary only where its two sides overlap."""

    def __init__(self, nest: StatementLoops, target: View, source: Operand, write: Write) -> None:
        self.nest, self.context = nest, nest.context
        self.target, self.source, self.write = target, source, write

    def emit(self) -> None:
        context = self.context
        with context.into([]) as direct:
            written = self.sweep(self.source)
        safe, clashing = self.clashes(written)
        if safe == TRUE:
            context.emit(direct)
            return
        with context.into([]) as indirect:
            self.through_temporaries(clashing)
        context.emit(indirect if safe == FALSE else If(safe, direct, indirect, context.span))

    def sweep(self, source: Operand) -> tuple[Expression, ...]:
        """Emit the loops that write, and give the indices into the target's root."""
        with self.nest.loops(self.target.shape) as at:
            place = place_at(self.target, at)
            self.write(place, self.nest.read(source, at))
        return place.start

    def clashes(self, written: tuple[Expression, ...]) -> tuple[Expression, list[View]]:
        """The condition under which no temporary is needed, and the arrays that may alias."""
        context, nest = self.context, self.nest
        conditions: dict[Expression, None] = {}
        clashing: dict[View, None] = {}
        for view, read in nest.loads:
            shared = share_memory(context, self.target, view)
            clear = TRUE if shared == FALSE else misses(context, self.target, written, view, read)
            if clear == TRUE:
                continue
            if shared != TRUE and not nest.cold:
                nest.doubts[shared] = None  # as with two arrays that a time loop swaps
                continue
            conditions[clear] = clashing[view] = None
        safe: Expression = TRUE
        for condition in conditions:
            safe = context.share(both(safe, condition))
        return safe, list(clashing)

    def through_temporaries(self, clashing: list[View]) -> None:
        """Copy the arrays that clash if they are small, and otherwise compute the result apart."""
        nest = self.nest
        if all(self.rank(view) < self.rank(self.target) for view in clashing):
            nest.copies = {view: self.temporary(view, view.shape) for view in clashing}
            self.sweep(self.source)
        else:
            self.sweep(self.temporary(self.source, self.target.shape))

    def rank(self, view: View) -> int:
        return sum(not is_short(self.context, extent) for extent in view.shape)

    def temporary(self, source: Operand, shape: tuple[Expression, ...]) -> View:
        result = arrays.allocate(self.context, source.element, shape)
        fill(self.nest, result, source)
        return result


class _PartialStore(_Store):
    def __init__(
        self, nest: StatementLoops, target: View, source: Operand, write: Write, places: Places
    ) -> None:
        super().__init__(nest, target, source, write)
        self.places = places

    def sweep(self, source: Operand) -> tuple[Expression, ...]:
        with self.places(self.nest) as (place, at):
            self.write(place, self.nest.read(source, at))
        return place.start

    def through_temporaries(self, clashing: list[View]) -> None:
        """The mask may clash too, so only copies of what is read will do."""
        self.nest.copies = {view: self.temporary(view, view.shape) for view in clashing}
        self.sweep(self.source)
