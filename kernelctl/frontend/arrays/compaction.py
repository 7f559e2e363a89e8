"""A boolean mask: how many elements it selects, loops over them, and stream compaction.

Compaction works on blocks of the mask's rows, and needs no branch on an element:

    for b in prange(blocks): starts[b + 1] = count_nonzero(mask[block b])
    starts = cumsum(starts)
    for b in prange(blocks):
        k = starts[b]
        for i in block b, while k < starts[b + 1]:
            out[k] = x[i]; k += mask[i]
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.extents import as_extent, size_of
from kernelctl.frontend.arrays.nests import Position, Positions, StatementLoops, emit_versions, put
from kernelctl.frontend.arrays.pending import current, is_stale, scratch
from kernelctl.frontend.arrays.reducing import fold
from kernelctl.frontend.arrays.scans import block_bounds, counting, scan_vector
from kernelctl.frontend.arrays.views import part
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast, operate
from kernelctl.frontend.state import Draft, Rewritten, finished
from kernelctl.frontend.values import Cost, Pending, Scalar, View
from kernelctl.ir import build, nodes
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Body, Expression, If, Let, Operation, Variable
from kernelctl.ir.types import I64, U8, U64

_BLOCK = build.integer(128)  # short, since a sparse mask gains only by skipping whole blocks
_FEW = 4  # selected elements in a block

Keep = Callable[[StatementLoops, Expression, Positions], None]


class Mask:
    """One evaluation of a mask. Subscripts of a statement that have equal masks share it."""

    def __init__(self, context: Context, values: View | Pending) -> None:
        self.context, self.values, self.shape = context, values, values.shape
        self.origins, self.effects = values.origins, len(context.effects)
        self.statement = _statement(context)
        self.count = context.names.variable(I64, "count")
        context.extents.add(self.count)
        # Stands for the rank of the selected element that `loops` is at. It never reaches the IR.
        self.cursor = context.names.variable(I64)
        self.at: Positions = ()  # where that element lies in the mask
        self._starts: View | None = None
        self._indices: View | None = None
        self._scanning: Draft = []
        with context.into([]) as self._counting:
            self._set_count(fold(context, None, self.shape, "add", ZERO, self._one_if_selected))
        context.emit(Rewritten(self._scanning, self))

    def __call__(self, scanning: Body) -> Body:
        """The statements that define the count. A compaction's scan gives it with no more work."""
        return scanning or finished(self._counting)

    def _one_if_selected(self, nest: StatementLoops, at: Positions) -> Expression:
        return cast(nest.read(self.values, at), I64)

    def _set_count(self, total: Expression) -> None:
        """The bounds are for the prover, and for a GPU, which sizes a thread's arrays by them."""
        bounded = operate("min", operate("max", total, 0), size_of(self.shape))
        self.context.emit(Let(self.count, bounded, self.context.span))

    @contextmanager
    def loops(
        self,
        nest: StatementLoops,
        shape: Sequence[Expression],
        axis: int,
        parallel: bool = True,
        reader: StatementLoops | None = None,
    ) -> Iterator[Positions]:
        """Like `nest.loops`, but for `axis` it runs over the mask, and gives the cursor.

        `reader` is the statement that notes the mask's loads, if that is not `nest`.
        """
        context, before, after = self.context, shape[:axis], shape[axis:][1:]
        with nest.loops((*before, *self.shape), parallel) as outer:
            previous, self.at = self.at, outer[len(before) :]
            test = (reader or nest).read(self.values, self.at).expression
            with context.into([]) as body, nest.loops(after, parallel) as inner:
                yield (*outer[: len(before)], Position(self.cursor, self.count), *inner)
            self.at = previous
            context.emit(If(test, body, (), context.span))

    @contextmanager
    def _blocks(
        self, nest: StatementLoops
    ) -> Iterator[tuple[Expression, Positions, tuple[Expression, Expression]]]:
        """For each block: its number, its row, and its range along the row."""
        nest.fusible, length = False, self.shape[-1]
        with nest.loops((*self.shape[:-1], self._blocks_in_row)) as at:
            number: Expression = ZERO
            for offset, extent in at:
                number = self.context.share(build.add(build.multiply(number, extent), offset))
            yield number, at[:-1], block_bounds(self.context, at[-1].offset, _BLOCK, length)

    def _scan(self) -> View:
        """For each block, and for the end, how many elements are selected before it."""
        if self._starts:
            return self._starts
        context, values = self.context, self.values
        # Computed twice, anything but plain arithmetic might be rounded differently each time.
        is_exact = isinstance(values, View) or not (values.cost or context.settings.fast_math)
        is_short = isinstance(values, View) or values.operations <= 1
        self._repeatable = values if is_exact and is_short else scratch(context, values)
        counted_in = U8 if isinstance(self._repeatable, View) else I64  # as narrow as the mask

        def count_blocks(nest: StatementLoops) -> None:
            with self._blocks(nest) as (number, row, bounds):
                total = context.names.variable(counted_in, mutable=True)
                context.emit(nodes.Declare(total, build.constant(counted_in, 0), context.span))
                with counting(nest, *bounds, parallel=True) as index:
                    bit = nest.read(self._repeatable, (*row, Position(index, self.shape[-1])))
                    context.emit(nodes.Reduce(total, "add", cast(bit, counted_in), context.span))
                put(context, counts.at(number), Scalar(total))

        with context.into(self._scanning):
            self._blocks_in_row = context.fix(build.divide_up(self.shape[-1], _BLOCK))
            blocks = as_extent(context, size_of((*self.shape[:-1], self._blocks_in_row)))
            self._starts = starts = arrays.allocate(context, I64, [build.add(blocks, 1)])
            counts = part(starts, 0, ONE, blocks)
            put(context, starts.at(ZERO), Scalar(ZERO))
            emit_versions(context, count_blocks)
            scan_vector(context, "add", ZERO, counts, counts)
            self._set_count(context.as_scalar(arrays.read(context, starts.at(blocks))).expression)
        return starts

    def compact(self, keep: Keep) -> None:
        """`keep(nest, k, at)` stores, as the result's element `k`, what lies at `at` in the mask.

        It is also called for elements that are not selected, which a later call overwrites.
        """
        context, starts, span = self.context, self._scan(), self.context.span

        def emit(nest: StatementLoops) -> None:
            with self._blocks(nest) as (number, row, bounds):
                first, end = (nest.load(starts, [build.add(number, k)]) for k in (0, 1))
                kept, done = context.names.variable(I64, mutable=True), context.names.fresh("loop")
                context.emit(nodes.Declare(kept, first.expression, span))
                start = self._start(nest, row, bounds, build.subtract(end.expression, kept))
                with context.into([]) as loop, counting(nest, start, bounds[1]) as index:
                    is_full = operate("greater_equal", kept, end.expression)
                    context.emit(If(is_full, (nodes.Leave(done, span),), (), span))
                    at = (*row, Position(index, self.shape[-1]))
                    bit = cast(nest.read(self._repeatable, at), I64)
                    keep(nest, context.let(kept), at)
                    context.emit(nodes.Assign(kept, build.add(kept, bit), span))
                context.emit(nodes.Block(done, loop, span))

        emit_versions(context, emit)

    def _start(
        self,
        nest: StatementLoops,
        row: Positions,
        bounds: tuple[Expression, Expression],
        count: Expression,
    ) -> Expression:
        """Where to start copying a block. If it selects few elements, lanes find the first."""
        context, span, last = self.context, self.context.span, build.constant(U8, _BLOCK.value - 1)
        skipped = context.names.variable(U8, mutable=True)
        context.emit(nodes.Declare(skipped, build.constant(U8, 0), span))
        search: Draft = [nodes.Assign(skipped, last, span)]
        with context.into(search), counting(nest, *bounds) as index:
            bit = nest.read(self._repeatable, (*row, Position(index, self.shape[-1])))
            offset = build.cast(U8, build.subtract(index, bounds[0]))
            place = build.select(bit.expression, offset, last)
            context.emit(nodes.Reduce(skipped, "min", place, span))
        is_sparse = operate("less", build.cast(U64, build.add(count, -1)), _FEW)
        context.emit(If(is_sparse, search, (), span))
        return context.let(build.add(bounds[0], build.cast(I64, skipped)))

    def indices(self) -> View:
        """The indices of the selected elements, with a row for each axis of the mask."""
        context = self.context

        def keep(nest: StatementLoops, k: Expression, at: Positions) -> None:
            for axis, (index, _) in enumerate(at):
                put(context, table.at(build.integer(axis)).at(k), Scalar(index))

        if not self._indices:
            self._scan()
            with context.into(self._scanning):
                shape = build.integer(len(self.shape)), self.count
                self._indices = table = arrays.allocate(context, I64, shape)
                self.compact(keep)
        return self._indices


def mask_of(context: Context, array: View | Pending) -> Mask:
    """The mask with these elements, which an earlier subscript of the statement may have made."""
    values: Any = current(context, array, Cost.COSTLY)
    if context.handlers:  # whatever it raises must be raised once, and before any store
        return Mask(context, scratch(context, values))
    statement = _statement(context)
    for item in context.draft:
        mask = item.change if type(item) is Rewritten else None
        is_near = isinstance(mask, Mask) and mask.statement == statement
        if is_near and not is_stale(context, mask) and _are_equal(context, mask.values, values):  # type: ignore[union-attr]
            return mask  # type: ignore[return-value]
    return Mask(context, values)


def _statement(context: Context) -> tuple[Any, ...]:
    node, parents = context.node, context.frame.function.parents
    while node in parents and not isinstance(node, ast.stmt):
        node = parents[node]
    return context.frame.path, node


def _are_equal(context: Context, *arrays: View | Pending) -> bool:
    """By value numbering of the code for one element of each."""
    first, second = ([context.broadcasts.get(x, x) for x in array.shape] for array in arrays)
    if first != second:
        return False
    at = [Position(context.names.variable(I64), context.names.variable(I64)) for _ in first]
    numbers: dict[Any, int] = {}

    def number(x: Any) -> int:
        if type(x) is Operation:
            x = (x.operator, x.type, x.detail, *map(number, x.operands))
        return definitions[x] if x in definitions else numbers.setdefault(x, len(numbers))

    definitions: dict[Variable, int] = {}
    results = set()
    for array in arrays:
        with context.into([]) as draft:
            element = StatementLoops(context, cold=True).read(array, at)
        for statement in finished(draft):
            if isinstance(statement, Let):
                definitions[statement.variable] = number(statement.value)
            elif isinstance(statement, nodes.Load):
                place = statement.array, *map(number, statement.indices)
                definitions[statement.variable] = number(place)
            elif not isinstance(statement, nodes.Check):
                return False
        results.add(number(element.expression))
    return len(results) == 1
