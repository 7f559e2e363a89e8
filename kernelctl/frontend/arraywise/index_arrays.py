"""Reading and writing through arrays of indices."""

from functools import partial, reduce

from kernelctl.frontend import arrays
from kernelctl.frontend.arraywise import orders
from kernelctl.frontend.arraywise.arguments import operand_of
from kernelctl.frontend.arraywise.extents import size_of
from kernelctl.frontend.arraywise.nests import Nest, Operand, Positions, emit_versions, put
from kernelctl.frontend.arraywise.overlap import share_memory
from kernelctl.frontend.arraywise.pending import copy_of, current, pending, scratch, shape_of
from kernelctl.frontend.arraywise.shapes import broadcast, require_stretch
from kernelctl.frontend.context import Context
from kernelctl.frontend.numbers import operate
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View
from kernelctl.ir.build import FALSE
from kernelctl.ir.nodes import Expression


class Selection:
    """The elements of `view` that arrays of indices pick, on the axes that are their keys.

    The index arrays broadcast together, and their axes come after `leading` of the view's others.
    """

    def __init__(
        self,
        context: Context,
        view: View,
        indices: dict[int, tuple[View | Pending, str]],
        leading: int,
    ) -> None:
        for index, _ in indices.values():
            if index.element.is_bool:
                hint = "use np.where(mask, a, b), or a loop with an 'if'"
                raise context.error("boolean-mask indexing is not in the kernel language", hint)
            if index.element.is_float:
                message = f"an index array must hold integers, not {index.element}"
                raise context.error(message, "convert it with astype(np.int64)")
        self.context, self.view, self.leading = context, view, leading
        self.indices = {axis: current(context, x, Cost.CHEAP) for axis, (x, _) in indices.items()}
        self.models = [orders.model_of(context, index) for index, _ in indices.values()]
        self.places = {axis: place for axis, (_, place) in indices.items()}
        self.picked = reduce(partial(broadcast, context), map(shape_of, self.indices.values()))
        others = [extent for axis, extent in enumerate(view.shape) if axis not in indices]
        self.shape = (*others[:leading], *self.picked, *others[leading:])

    def _locate(self, nest: Nest, at: Positions) -> list[Expression]:
        context, view, end = self.context, self.view, self.leading + len(self.picked)
        others = (index for index, _ in (*at[: self.leading], *at[end:]))

        def picked(axis: int) -> Expression:
            index = nest.read(self.indices[axis], at[self.leading : end])
            extent, place = view.shape[axis], self.places[axis]
            return arrays.checked_index(context, index, extent, place, view.name, None)

        return [picked(k) if k in self.indices else next(others) for k in range(len(view.axes))]

    def read(self) -> Pending:
        def compute(nest: Nest, at: Positions) -> Scalar:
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
        operand = operand_of(context, value)
        source = self._unshared(operand)
        require_stretch(context, shape_of(source), self.shape)
        nesting = self._nesting(operand)
        self.indices = {axis: self._unshared(index) for axis, index in self.indices.items()}
        arrays.note_write(context, self.view)

        def emit(nest: Nest) -> None:
            with nest.loops([self.shape[axis] for axis in nesting], parallel=False) as positions:
                at = [positions[nesting.index(axis)] for axis in range(len(nesting))]
                place = arrays.element_of(self.view, self._locate(nest, at))
                put(context, place, nest.read(source, at))

        emit_versions(context, emit)

    def _nesting(self, source: Operand) -> list[int]:
        """The axes from the outermost loop in. NumPy follows memory if it stores single elements."""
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
