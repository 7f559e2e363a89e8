"""Shared-memory and register tiling, for a nest whose inner loop makes the same loads many times.

In a contraction, some loads depend on the row alone and some on the column alone. In an all-pairs
sum they depend on neither. A workgroup copies a stretch of each into shared memory while it works
on the stretch before, and each thread holds a block of results. The inner loop keeps its order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product as every_pair
from typing import NamedTuple

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.nests import (
    Contraction,
    LoopAxis,
    contraction_operands,
    find_contraction,
)
from kernelctl.analysis.values import defined_in
from kernelctl.ir.build import (
    ZERO,
    add,
    apply,
    array_name,
    conjunction,
    element_offset,
    integer,
    multiply,
)
from kernelctl.ir.effects import ALLOCATE, ASSIGN, LEAVE, READ, does_only, may
from kernelctl.ir.gpu import VECTOR_BYTES
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Barrier, Body, Expression, Let, Load, Statement, Store
from kernelctl.ir.types import I64, POINTER
from kernelctl.ir.walk import changed_variables, clone, escaping_labels, reads
from kernelctl.passes.gpu.arithmetic import (
    advance,
    cold,
    flat_array,
    from_word,
    serial,
    split,
    to_word,
    when,
    word_type,
)
from kernelctl.passes.gpu.copies import Copy, interleave, weight
from kernelctl.passes.gpu.faults import can_stop
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper
from kernelctl.passes.gpu.tiles import Places, Tiling, loads_ahead
from kernelctl.passes.gpu.vectors import wide_load
from kernelctl.transforms.limits import BLOCK_WEIGHT

_SIDE = 16  # threads along each side of a tile
_RUN = 4  # adjacent elements that a thread reads from shared memory at once


class _Shape(NamedTuple):
    loads: Mapping[Load, LoopAxis | None]  # with the one axis that each depends on
    axes: tuple[LoopAxis, ...]  # that are tiled
    block: int  # results a thread, along each of them
    stretch: int


def map_with_reuse(nest: GridNest, mapper: Mapper) -> tuple[Expression, Body] | None:
    """The tiled launch, and the host's test of whether to use it."""
    parts = None if nest.loop.schedule.cold else _take_apart(nest)
    if parts is None:
        return None
    depth = parts.depth
    loads = [x for x in loads_ahead(depth.loop.body, nest, depth.loop) if not depth.ignores(x)]
    line = mapper.workgroup(mapper.tuning.all_pairs_workgroup)
    threads = _SIDE * _SIDE if len(nest.axes) > 1 else line
    if not loads or threads > mapper.capabilities.workgroup:
        return None
    launcher = Launcher(mapper, threads, nest.span)
    shape = (_contraction if len(nest.axes) > 1 else _all_pairs)(nest, parts, loads, launcher)
    if shape is None:
        return None
    sources = " and ".join(dict.fromkeys(array_name(load.array) for load in shape.loads))
    note = f"{sources} staged in shared memory, {shape.stretch} iterations at a time"
    if shape.block > 1:
        side = _SIDE * shape.block
        note = f"tiles of {side} x {side}, {shape.block} x {shape.block} to a thread, with {note}"
    mapper.context.remark("tiling", nest.span, note)
    worthwhile = [apply("greater_equal", axis.count, _SIDE) for axis in shape.axes]
    worthwhile.append(apply("greater_equal", depth.count, shape.stretch))
    return conjunction([*worthwhile, *parts.conditions]), _Tiler(
        nest, parts, shape, launcher
    ).build()


def _take_apart(nest: GridNest) -> Contraction | None:
    """Threads past the edge repeat the last iteration, so up to the loop's end nothing may show."""
    if (parts := find_contraction(nest)) is None:
        return None
    before, holder, after = parts.before, parts.depth.loop, parts.after
    hidden = (*(x for x in before if not isinstance(x, Store)), *holder.body)
    if not does_only(hidden, READ | ASSIGN | LEAVE) or escaping_labels(holder.body):
        return None
    if changed_variables((*before, holder)) or may(after, ALLOCATE):
        return None
    # With a reduction a workgroup takes several tiles, and a thread must not leave before the last.
    if (
        changed_variables(after)
        and changed_variables((*before, holder, *after))
        and can_stop(after)
    ):
        return None
    # The tiled loop has at least one iteration, so its invariant loads can go before it.
    own = defined_in(holder)
    alike = [x for x in loads_ahead(holder.body, nest) if own.isdisjoint(v.name for v in reads(x))]
    loop = replace(holder, body=tuple(x for x in holder.body if x not in alike))
    return parts._replace(before=(*before, *alike), depth=LoopAxis(loop, loop.body, nest.values))


def _bytes(loads: Sequence[Load], stretch: int, pitch: int) -> int:
    return sum(2 * stretch * pitch * word_type(load.array.element).size for load in loads)


def _contraction(
    nest: GridNest, parts: Contraction, loads: list[Load], launcher: Launcher
) -> _Shape | None:
    *others, columns = nest.axes
    body, wanted = parts.depth.loop.body, launcher.mapper.settings.tile
    tuning = launcher.tuning
    sides, stretch = tuning.block_sides, tuning.contraction_stretch
    for rows in reversed(others):
        if not (staged := contraction_operands(loads, rows, columns)):
            continue
        registers = sum(word_type(x.type).size // 4 for x in changed_variables(body))
        size = weight(body) + weight(parts.before) // 4 + weight(parts.after) // 4
        for block in sides if not wanted or wanted > _SIDE * sides[-1] else sides[-1:]:
            fits = _bytes([*staged], stretch, _SIDE * block + _RUN) <= launcher.spare_bytes
            fits &= block * block * registers <= tuning.block_registers
            if fits and block * block * size <= BLOCK_WEIGHT:
                return _Shape(staged, (rows, columns), block, stretch)
    return None


def _all_pairs(
    nest: GridNest, parts: Contraction, loads: list[Load], launcher: Launcher
) -> _Shape | None:
    (axis,), body = nest.axes, parts.depth.loop.body
    if not all(map(axis.ignores, accesses_in(body))) or _RUN * weight(body) > BLOCK_WEIGHT:
        return None
    fits = _bytes(loads, launcher.workgroup, 1) <= launcher.spare_bytes
    return _Shape(dict.fromkeys(loads), (axis,), 1, launcher.workgroup) if fits else None


class _Tiler:
    def __init__(
        self, nest: GridNest, parts: Contraction, shape: _Shape, launcher: Launcher
    ) -> None:
        self.nest, self.parts, self.shape, self.launcher = nest, parts, shape, launcher
        self.names, self.span = launcher.names, parts.depth.loop.span
        launcher.reduce_outer_variables(nest.body)
        square = len(shape.axes) == 2
        self.side = _SIDE * shape.block if square else launcher.workgroup
        self.pitch = self.side + _RUN if square else 1  # padded, to spread a column over banks
        self.tiling = Tiling(nest, launcher, dict.fromkeys(shape.axes, self.side))
        self.panels = {
            load: launcher.shared(
                word_type(load.array.element), 2 * shape.stretch * self.pitch, load.array.base.name
            )
            for load in shape.loads
        }
        self.origins = dict(zip(shape.axes, self._origins(), strict=True))
        # A thread's results are runs that lie a sixteenth of the tile's runs apart.
        self.offsets = [x // _RUN * _RUN * _SIDE + x % _RUN for x in range(shape.block)]
        self.cells = list(every_pair(range(shape.block), repeat=len(shape.axes)))
        self.copies = [
            {**launcher.totals, **self.tiling.clamped(self._places(x))} for x in self.cells
        ]

    def _origins(self) -> list[Expression]:
        """Each 32 threads take 4 rows by 8 columns, for the fewest reads of shared memory."""
        if len(self.shape.axes) == 1:
            return [self.launcher.thread]
        subgroup, lane = split(self.launcher.thread, 32)
        (band, half), (row, column) = split(subgroup, 2), split(lane, 8)
        places = add(multiply(band, 4), row), add(multiply(half, 8), column)
        return [multiply(place, _RUN) for place in places]

    def _places(self, cell: tuple[int, ...]) -> Places:
        pairs = zip(self.shape.axes, cell, strict=True)
        return {axis: add(self.origins[axis], self.offsets[at]) for axis, at in pairs}

    def build(self) -> Body:
        names, span, stretch, depth = self.names, self.span, self.shape.stretch, self.parts.depth
        decisions = self.launcher.mapper.decisions
        decisions.residents[self.launcher.group.name] = 2 if self.shape.block > 1 else 1
        decisions.notes.setdefault(
            loop_id(depth.loop), "runs within one thread, from shared memory"
        )
        before = interleave(self.parts.before, self.copies, self.nest, names, self._guard_stores)
        full, _ = split(depth.count, stretch)
        number, rest = names.variable(I64, "stretch"), names.variable(I64)
        # The last stretch is fetched twice, which is cheaper than a branch.
        following = apply("min", add(number, 1), add(full, -1))
        fetches, stores = self._stage(following, apply("and", add(number, 1), 1))
        steady = (*fetches, self._compute(number), *stores, Barrier(span))
        first_fetches, first_stores = self._stage(ZERO, ZERO)
        tail = serial(rest, multiply(full, stretch), depth.count, self._iteration(rest, {}), span)
        after = [
            when(self.tiling.covers(self._places(cell)), clone(self.parts.after, names, copy), span)
            for cell, copy in zip(self.cells, self.copies, strict=True)
        ]
        loop = serial(number, ZERO, full, steady, span)
        return self.tiling.finish(
            (*before, *first_fetches, *first_stores, Barrier(span), loop, cold(tail), *after)
        )

    def _guard_stores(self, store: Statement, copies: Sequence[Copy]) -> Body | None:
        if not isinstance(store, Store):
            return None
        return tuple(
            when(self.tiling.covers(self._places(cell)), clone((store,), self.names, x), self.span)
            for cell, x in zip(self.cells, copies, strict=True)
        )

    def _stage(self, number: Expression, half: Expression) -> tuple[Body, Body]:
        """Loads of the stretch `number`, and their stores to one `half` of the panels."""
        names, stretch, depth = self.names, self.shape.stretch, self.parts.depth
        fetches: list[Statement] = []
        stores: list[Statement] = []
        for load, axis in self.shape.loads.items():
            array, span, step = load.array, load.span, depth.variance.access_step(load)
            assert step is not None
            for iteration, place in self._shares(load, axis):
                counters = {
                    **self.tiling.clamped({axis: place} if axis else {}),
                    **depth.at(iteration),
                }
                start = element_offset(array, self.tiling.indices(load, counters))
                pointer, value = names.variable(POINTER), names.variable(array.element)
                moved = multiply(number, multiply(step, stretch))
                fetches += [
                    Let(pointer, advance(array.base, multiply(start, array.element.size)), span),
                    Load(value, flat_array(pointer, array.element), (moved,), span),
                ]
                slot = add(
                    multiply(half, stretch * self.pitch),
                    add(multiply(iteration, self.pitch), place),
                )
                stores.append(Store(self.panels[load], (slot,), to_word(value), span))
        return tuple(fetches), tuple(stores)

    def _shares(self, load: Load, axis: LoopAxis | None) -> list[tuple[Expression, Expression]]:
        """The iteration and place of each element that this thread copies, so as to coalesce."""
        thread, threads, stretch = self.launcher.thread, self.launcher.workgroup, self.shape.stretch
        if axis is None:
            return [(thread, ZERO)]
        if axis.streams(load):
            iteration, place = split(thread, self.side)
            return [(add(iteration, x), place) for x in range(0, stretch, threads // self.side)]
        place, iteration = split(thread, stretch)
        return [(iteration, add(place, x)) for x in range(0, self.side, threads // stretch)]

    def _compute(self, number: Expression) -> Statement:
        """All the iterations of one stretch."""
        stretch = self.shape.stretch
        part = min(stretch, self.launcher.tuning.staged_unroll)
        outer, inner = self.names.variable(I64), self.names.variable(I64)
        counter = add(outer, inner) if part < stretch else inner
        half = multiply(apply("and", number, 1), stretch * self.pitch)
        iterations = _RUN if self.pitch == 1 else 1
        body: list[Statement] = []
        found: list[dict[Statement, list[Expression]]] = [{} for _ in range(iterations)]
        for load, axis in self.shape.loads.items():
            row = add(half, multiply(counter, self.pitch))
            starts = (
                [add(add(row, self.origins[axis]), x) for x in self.offsets[::_RUN]]
                if axis
                else [row]
            )
            values = [value for start in starts for value in self._read(load, start, body)]
            for iteration, staged in enumerate(found):
                at = self.shape.axes.index(axis) if axis else 0
                staged[load] = [values[cell[at] + iteration] for cell in self.cells]
        for iteration, staged in enumerate(found):
            body += self._iteration(add(multiply(number, stretch), add(counter, iteration)), staged)
        self.launcher.mapper.decisions.unrolled.add(inner.name)
        loop = serial(inner, ZERO, integer(part), tuple(body), self.span, iterations)
        if part == stretch:
            return loop
        return cold(serial(outer, ZERO, integer(stretch), (loop,), self.span, part))

    def _read(self, load: Load, start: Expression, body: list[Statement]) -> list[Expression]:
        """A run of a panel, whose loads go to `body`."""
        panel, values = self.panels[load], []
        lanes = VECTOR_BYTES // panel.element.size
        for offset in range(0, _RUN, lanes):
            steps, words = wide_load(panel, (add(start, offset),), lanes, self.names, load)
            body += steps
            values += [from_word(load.array.element, word) for word in words]
        return values

    def _iteration(self, iteration: Expression, staged: dict[Statement, list[Expression]]) -> Body:
        """One iteration of the inner loop for the whole block, with `staged` for those loads."""
        copies = [{**copy, **self.parts.depth.at(iteration)} for copy in self.copies]

        def special(load: Statement, copies: Sequence[Copy]) -> Body | None:
            if not isinstance(load, Load) or load not in staged:
                return None
            for copy, value in zip(copies, staged[load], strict=True):
                copy[load.variable.name] = value
            return ()

        return interleave(self.parts.depth.loop.body, copies, self.nest, self.names, special)
