"""Gathers and scatters: NumPy's indexing by arrays of integers."""

from collections.abc import Sequence
from functools import partial, reduce

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.arguments import operand_of, source_for
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.nests import Operand, Positions, StatementLoops, emit_versions, put
from kernelctl.frontend.arrays.overlap import share_memory
from kernelctl.frontend.arrays.pending import copy_of, current, pending, scratch, shape_of
from kernelctl.frontend.arrays.shapes import broadcast, require_stretch
from kernelctl.frontend.arrays.stores import require_same_kind
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering import reductions
from kernelctl.frontend.scalars.arithmetic import result_type
from kernelctl.frontend.scalars.numbers import either, operate
from kernelctl.frontend.scalars.storing import as_filler
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ZERO
from kernelctl.ir.nodes import Expression, If
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import I64


class Selection:
    """The elements of `view` that arrays of indices pick, on the axes that are their keys.

    The index arrays broadcast together, and their axes come after `leading` of the view's others.
    """

    is_masked = False  # whether what `read` gives can be the target of an update

    def __init__(
        self,
        context: Context,
        view: View,
        indices: dict[int, tuple[View | Pending, str]],
        leading: int,
    ) -> None:
        for index, _ in indices.values():
            if index.element.is_inexact:
                message = f"an index array must hold integers, not {index.element}"
                raise context.error(message, "convert it with astype(np.int64)")
        self.context, self.view, self.leading = context, view, leading
        self.indices = {axis: current(context, x, Cost.CHEAP) for axis, (x, _) in indices.items()}
        self.models = [orders.model_of(context, index) for index, _ in indices.values()]
        self.places = {axis: place for axis, (_, place) in indices.items()}
        self.picked = reduce(partial(broadcast, context), map(shape_of, self.indices.values()))
        self.others = [extent for axis, extent in enumerate(view.shape) if axis not in indices]
        self.shape = (*self.others[:leading], *self.picked, *self.others[leading:])
        self._check_if_empty()

    def _pick(self, nest: StatementLoops, at: Positions) -> list[Expression]:
        """The checked indices at a position among the index arrays."""
        context, view = self.context, self.view
        return [
            arrays.checked_index(
                context, nest.read(index, at), view.shape[axis], self.places[axis], view.name, None
            )
            for axis, index in self.indices.items()
        ]

    def _place(self, picked: Sequence[Expression], others: Positions) -> list[Expression]:
        sources = iter(picked), (index for index, _ in others)
        return [next(sources[axis not in self.indices]) for axis in range(len(self.view.axes))]

    def _locate(self, nest: StatementLoops, at: Positions) -> list[Expression]:
        end = self.leading + len(self.picked)
        picked = self._pick(nest, at[self.leading : end])
        return self._place(picked, (*at[: self.leading], *at[end:]))

    def _check_if_empty(self) -> None:
        """NumPy checks the indices even where each picks nothing, and before it stores any."""
        context = self.context
        empty = reduce(either, (operate("equal", x, 0) for x in self.others), FALSE)  # type: ignore[arg-type]
        if context.handlers:
            empty = build.TRUE
        if empty != FALSE and (context.settings.checked or context.handlers):
            nest = StatementLoops(context, cold=True)
            with context.into([]) as checks, nest.loops(self.picked, parallel=False) as at:
                self._pick(nest, at)
            context.emit(If(empty, checks, (), context.span, rare=True))

    def read(self) -> Pending:
        def compute(nest: StatementLoops, at: Positions) -> Scalar:
            return nest.load(self.view, self._locate(nest, at))

        operands = [self.view, *self.indices.values()]
        context, element, order = self.context, self.view.element, self._order()
        return pending(context, element, self.shape, compute, operands, Cost.COSTLY, order=order)

    def _order(self) -> orders.Order:
        """The indices' axes lie outermost. They follow the indices if each picks one element."""
        context, count = self.context, len(self.picked)
        others = [axis for axis in range(len(self.view.axes)) if axis not in self.indices]
        rest = orders.model_of(context, self.view).picked(others)
        several = operate("not_equal", size_of(rest.shape), 1)
        followed = orders.of_ufunc(context, self.picked, self.models)
        outer = orders.chosen(context, several, orders.row_major(count), followed)
        order = outer.around(orders.of_copy(context, rest.shape, [rest]))
        inner = range(count, len(self.shape))
        return order.picked([*inner[: self.leading], *range(count), *inner[self.leading :]])

    def write(self, value: Value) -> None:
        """In order, so that the last of several stores to one element wins."""
        context = self.context
        operand = source_for(context, value, self.view)
        if isinstance(operand, Scalar):
            operand = Scalar(as_filler(context, operand, self.view.element))
        source, nesting = self._before_writing(operand), self._nesting(operand)

        def emit(nest: StatementLoops) -> None:
            with nest.loops([self.shape[axis] for axis in nesting], parallel=False) as positions:
                at = [positions[nesting.index(axis)] for axis in range(len(nesting))]
                place = arrays.element_of(self.view, self._locate(nest, at))
                put(context, place, nest.read(source, at))

        emit_versions(context, emit)

    def update(self, operator: str, value: Value) -> None:
        """`fold` for an operator such as `+=`, under NumPy's same_kind casting rule."""
        source = operand_of(self.context, value)
        type = source.type if isinstance(source, Scalar) else ScalarType(source.element)
        result = result_type(self.context, operator, ScalarType(self.view.element), type)
        require_same_kind(self.context, result.element, self.view)
        self.fold(operator, source)

    def fold(self, operator: str, value: Value) -> None:
        """An update inside a `prange`, whose other iterations may update the same elements.

        As in NumPy, an index that repeats counts once, at its last position. A first pass notes
        that position in a table, whose other entries are never touched.
        """
        context, leading = self.context, self.leading
        source = self._before_writing(operand_of(context, value))
        latest = arrays.allocate(context, I64, [self.view.shape[axis] for axis in self.indices])

        def number(at: Positions) -> Expression:
            return reduce(lambda x, y: build.add(build.multiply(x, y.extent), y.offset), at, ZERO)  # type: ignore[arg-type,return-value]

        def emit(nest: StatementLoops) -> None:
            with nest.loops(self.picked, parallel=False) as at:
                put(context, arrays.element_of(latest, self._pick(nest, at)), Scalar(number(at)))
            with nest.loops(self.picked, parallel=False) as at:
                picked = self._pick(nest, at)
                is_last = operate("equal", nest.load(latest, picked).expression, number(at))
                with context.into([]) as updates, nest.loops(self.others, parallel=False) as rest:
                    place = arrays.element_of(self.view, self._place(picked, rest))
                    change = nest.read(source, (*rest[:leading], *at, *rest[leading:]))
                    reductions.update_element(context, place, operator, change)
                context.emit(If(is_last, updates, (), context.span))

        emit_versions(context, emit)

    def _before_writing(self, operand: Operand) -> Operand:
        """Copy the indices and the operand if they may alias the target, and give the operand."""
        source = self._unshared(operand)
        require_stretch(self.context, shape_of(source), self.shape)
        self.indices = {axis: self._unshared(index) for axis, index in self.indices.items()}
        arrays.note_write(self.context, self.view)
        return source

    def _nesting(self, source: Operand) -> list[int]:
        """The axes from the outermost loop in. With no slices, NumPy follows memory."""
        axes = list(range(len(self.shape)))
        if not len(self.picked) == len(axes) >= len(shape_of(source)):
            return axes
        models = [*self.models, orders.model_of(self.context, source)]
        likely = orders.of_ufunc(self.context, self.picked, models).likely
        return sorted(axes, key=lambda axis: -likely[axis])

    def _unshared(self, operand: Operand) -> Operand:
        if isinstance(operand, Scalar):
            return current(self.context, operand)
        if isinstance(operand, Pending):
            return scratch(self.context, operand)
        apart = share_memory(self.context, self.view, operand) == FALSE
        return operand if apart else copy_of(self.context, operand)
