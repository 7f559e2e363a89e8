"""Indexing by a boolean mask, with no temporary where the elements' ranks do not matter.

`a[mask]` is a lazy array whose extent is the mask's count. A store through the same mask, or a
reduction, loops over the mask and reads each selected element where it lies:

    a[m] = f(b[m])       =>     for i in prange(n):
                                    if m[i]: a[i] = f(b[i])

Any other use reads a compacted copy, which is made where the subscript stands.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import orders, stores
from kernelctl.frontend.arrays.arguments import operand_of, source_for
from kernelctl.frontend.arrays.compaction import Mask, mask_of
from kernelctl.frontend.arrays.index_arrays import Selection
from kernelctl.frontend.arrays.nests import Operand, Positions, StatementLoops, place_at, put
from kernelctl.frontend.arrays.pending import current, is_stale, pending, scratch, shape_of
from kernelctl.frontend.arrays.shapes import Shape, require_stretch, same_extent
from kernelctl.frontend.arrays.views import with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.scalars.numbers import either, operate, truth
from kernelctl.frontend.scalars.storing import as_filler
from kernelctl.frontend.values import Pending, Scalar, Value, View, describe
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TEMPORARY
from kernelctl.ir.nodes import Expression, If

Arrays = dict[int, tuple[View | Pending, str]]  # by axis, each with what it indexes, for a fault


class Selected(NamedTuple):
    """Marks a lazy array that can be read at the cursor of `mask`, along `axis`."""

    mask: Mask
    axis: int  # negative, as broadcasting counts
    subscript: "MaskedSelection | None" = None  # if the array is that and no more

    def shared_by(self, operands: Sequence[Operand], shape: Shape) -> "Selected | None":
        """The mark of an element-wise result, if no operand needs an element's rank."""
        own = Selected(self.mask, self.axis)

        def follows(operand: Operand) -> bool:
            mark, extents = getattr(operand, "selected", None), shape_of(operand)
            is_broadcast = len(extents) < -self.axis or extents[self.axis] == ONE
            return is_broadcast or bool(mark and mark[:2] == own[:2])

        spans = len(shape) >= -self.axis and shape[self.axis] == self.mask.count
        return own if spans and all(map(follows, operands)) else None

    def in_group(self, axes: Sequence[int], rank: int) -> "Selected | None":
        """The mark of the elements along `axes`, which a reduction combines."""
        own = self.axis + rank
        return Selected(self.mask, list(axes).index(own) - len(axes)) if own in axes else None


def require_fit(context: Context, mask: View | Pending, shape: Shape, axis: int, name: str) -> None:
    """The mask must have the extents of the axes from `axis` on. NumPy lets an empty one pass."""
    for number, (own, extent) in enumerate(zip(mask.shape, shape, strict=False), axis):
        place, same = f"axis {number} of {name!r}", same_extent(own, extent)
        if same == FALSE and own != build.ZERO:
            hint = "a mask has the shape of the axes that it indexes"
            raise context.error(f"this mask can never have the extent of {place}", hint)
        message = f"the mask has the extent {{0}}, but {escaped(place)} has {{1}}"
        valid = same if same == build.TRUE else either(same, operate("equal", own, 0))
        context.check(valid, "index", message, own, extent)


def selection(
    context: Context, view: View, masks: Arrays, indices: Arrays, leading: int, is_alone: bool
) -> Selection:
    """Beside other arrays, and under a handler, a mask stands for its `nonzero`."""
    if len(masks) == 1 and not indices and not context.handlers:
        ((axis, (array, _)),) = masks.items()
        return MaskedSelection(context, view, mask_of(context, array), axis, leading, is_alone)
    for axis, (array, place) in masks.items():
        table = mask_of(context, array).indices()
        indices |= {axis + k: (table.at(build.integer(k)), place) for k in range(len(array.shape))}
    return Selection(context, view, dict(sorted(indices.items())), leading)


class MaskedSelection(Selection):
    """The elements that one mask picks, on the axes of `view` from `axis` on."""

    is_masked = True

    def __init__(
        self, context: Context, view: View, mask: Mask, axis: int, leading: int, is_alone: bool
    ) -> None:
        end = axis + len(mask.shape)
        # With the mask's own extents, nothing has to be assumed about broadcasting.
        own = [x._replace(extent=y) for x, y in zip(view.axes[axis:end], mask.shape, strict=True)]
        others = [*view.axes[:axis], *view.axes[end:]]
        self.context, self.mask, self.leading = context, mask, leading
        self.view = with_axes(view, [*others[:leading], *own, *others[leading:]])
        self.others = [x.extent for x in others]
        self.shape = (*self.others[:leading], mask.count, *self.others[leading:])
        self.takes_vector = is_alone and not others
        self._rest = with_axes(view, others)
        self._draft = context.gap()
        self._compacted: View | None = None

    def _locate(self, nest: StatementLoops, at: Positions) -> list[Expression]:
        mask, offsets, leading = self.mask, [index for index, _ in at], self.leading
        if offsets[leading] == mask.cursor:
            picked = [index for index, _ in mask.at]
        else:  # clamped, since a race on the mask can leave an index unset
            table, picked = mask.indices(), []
            for axis, extent in enumerate(mask.shape):
                index = nest.load(table, [build.integer(axis), offsets[leading]]).expression
                picked.append(operate("min", operate("max", index, 0), build.add(extent, -1)))
        return [*offsets[:leading], *map(self.context.share, picked), *offsets[leading + 1 :]]

    def compacted(self, name: str = TEMPORARY) -> View | None:
        """The elements in a new vector. None if the selection has more axes than that."""
        context = self.context

        def keep(nest: StatementLoops, k: Expression, at: Positions) -> None:
            put(context, result.at(k), nest.read(self.view, at))

        if not (self._compacted or self.others):
            with context.into(self._draft):
                result = arrays.allocate(context, self.view.element, self.shape, name)
                self.mask.compact(keep)
            self._compacted = result
        return self._compacted

    def read(self) -> Pending:
        context, view, leading = self.context, self.view, self.leading

        def compute(nest: StatementLoops, at: Positions) -> Scalar:
            if at[leading].offset != self.mask.cursor and (vector := self.compacted()):
                return nest.read(vector, at)
            return nest.load(view, self._locate(nest, at))

        order = None
        if self.others:  # as for any index array, the mask's axis lies outermost
            rest = orders.of_copy(
                context, tuple(self.others), [orders.model_of(context, self._rest)]
            )
            inner = range(1, len(self.shape))
            order = orders.row_major(1).around(rest).picked([*inner[:leading], 0, *inner[leading:]])
        array = pending(context, view.element, self.shape, compute, [view], order=order)
        return replace(
            array,
            origins=view.origins | self.mask.origins,
            operations=array.operations + getattr(self.mask.values, "operations", 0),
            selected=Selected(self.mask, leading - len(self.shape), self),
        )

    def write(self, value: Value) -> None:
        context = self.context
        source = source_for(context, value, self.view)
        if isinstance(source, Scalar):
            source = Scalar(as_filler(context, source, self.view.element))
        elif self.takes_vector and len(source.shape) > 1:
            message = (
                f"a store through this mask takes a number or a vector, not {describe(source)}"
            )
            raise context.error(message, "select with the same mask, as in a[mask] = b[mask]")
        require_stretch(context, shape_of(source), self.shape)
        self.store(source, partial(put, context))

    def fold(self, operator: str, value: Value) -> None:
        target: Any = self.read()
        stores.fold_into(self.context, target, operator, value)

    def store(self, source: Operand, write: stores.Write) -> None:
        """`write` each element of `source`, whose shape is known to fit."""
        context, mask, axis = self.context, self.mask, self.leading - len(self.shape)
        source = current(context, source)
        in_place = Selected(mask, axis).shared_by([source], self.shape)
        in_place = None if is_stale(context, mask) else in_place

        @contextmanager
        def places(nest: StatementLoops) -> Iterator[tuple[View, Positions]]:
            nest.fusible &= bool(in_place)
            with mask.loops(nest, self.shape, axis) if in_place else nest.loops(self.shape) as at:
                yield arrays.element_of(self.view, self._locate(nest, at)), at

        stores.store_some(context, self.view, source, write, places)


def store_where(context: Context, target: View, value: Value, where: Value) -> None:
    """`np.copyto`: both `value` and `where` broadcast to the target."""
    source, test = source_for(context, value, target), operand_of(context, where)
    if not test.element.is_bool:
        raise context.error(f"'where' must hold booleans, not {test.element}", "compare it with 0")
    if isinstance(source, Scalar):
        source = Scalar(as_filler(context, source, target.element))
    for operand in source, test:
        require_stretch(context, shape_of(operand), target.shape)
    # A handler will see the array, so what raises must do so before any store.
    source, test = (
        scratch(context, x) if context.handlers and isinstance(x, Pending) else current(context, x)
        for x in (source, test)
    )

    @contextmanager
    def places(nest: StatementLoops) -> Iterator[tuple[View, Positions]]:
        with nest.loops(target.shape) as at:
            is_selected = truth(nest.read(test, at))
            with context.into([]) as body:
                yield place_at(target, at), at
            context.emit(If(is_selected, body, (), context.span))

    stores.store_some(context, target, source, partial(put, context), places)
