"""Vector loads and stores of up to 16 bytes, for a thread that takes a run of adjacent iterations.

    y[i] = f(x[i])                 =>    v = x[i : i + 4]
                                         y[i : i + 4] = pack(f(v[0]), f(v[1]), f(v[2]), f(v[3]))

The host tests that all of them are aligned. Where one is not, or the run is cut short by the edge,
the thread takes its iterations one at a time.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from kernelctl.analysis.nests import (
    LoopAxis,
)
from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import (
    ONE,
    TRUE,
    ZERO,
    Names,
    add,
    apply,
    bitcast,
    cast,
    conjunction,
    element_offset,
    multiply,
    select,
)
from kernelctl.ir.gpu import VECTOR_BYTES
from kernelctl.ir.nodes import Array, Body, Expression, Lanes, Let, Load, Statement, Store, Variable
from kernelctl.ir.types import I64, POINTER, U32, Type
from kernelctl.ir.walk import clone, rewrite_array, substitute
from kernelctl.passes.gpu.arithmetic import (
    advance,
    extract,
    flat_array,
    from_word,
    pack,
    to_word,
)
from kernelctl.passes.gpu.copies import (
    Copy,
    all_or_each,
    if_within,
    interleave,
    interleaved,
    most_copies,
)
from kernelctl.passes.gpu.faults import can_stop
from kernelctl.passes.gpu.nests import GridNest, linear_form
from kernelctl.passes.gpu.state import Mapper


class Vectors(NamedTuple):
    """Runs start `skew` iterations before each multiple of `lanes`."""

    lanes: int
    skew: int
    accesses: frozenset[Statement]  # that are aligned
    beside: dict[Statement, int]  # loads that lie so many elements past one of those
    aligned: Expression  # the host's test
    names: Names

    def special(self, access: Statement, copies: Sequence[Copy]) -> Body | None:
        if not isinstance(access, Load | Store) or not (
            access in self.accesses or access in self.beside
        ):
            return None
        array = rewrite_array(access.array, lambda x: substitute(x, copies[0]))
        indices = tuple(substitute(index, copies[0]) for index in access.indices)
        if isinstance(access, Store):
            values = [substitute(access.value, copy) for copy in copies]
            return wide_store(array, indices, values, self.names, access)
        # A load beside an aligned one repeats it, and the two then merge.
        distance = self.beside.get(access, 0)
        indices = (*indices[:-1], add(indices[-1], -distance))
        statements, values = wide_load(array, indices, self.lanes, self.names, access)
        for lane, copy in enumerate(copies, distance):
            if 0 <= lane < self.lanes:
                copy[access.variable.name] = values[lane]
            else:
                statements += clone((access,), self.names, copy)
        return statements

    def run(
        self,
        nest: GridNest,
        outer: GridNest,
        first: Expression,
        others: Copy,
        scattered: tuple[Expression, Expression] | None = None,
    ) -> Body:
        """The run at `first`. If nothing is aligned, `scattered` has another start and step."""
        axis, names, first = nest.axes[-1], self.names, add(first, -self.skew)
        copies = [{**others, **axis.at(add(first, lane))} for lane in range(self.lanes)]
        tests = [self.aligned, apply("less", add(first, self.lanes - 1), axis.count)]
        tests += [apply("greater_equal", first, 0)] if self.skew else []
        start = first
        step: Expression = ONE
        if scattered:
            start, step = (
                select(self.aligned, *x) for x in zip((start, step), scattered, strict=True)
            )

        def one(at: Variable) -> Body:
            return if_within(nest, axis, add(start, multiply(at, step)), others, names)

        together = interleave(nest.body, copies, outer, names, self.special)
        return all_or_each(nest, conjunction(tests), together, self.lanes, one, names)


def find_vectors(nest: GridNest, outer: GridNest, mapper: Mapper) -> Vectors | None:
    """For the nest's last axis, if every access along it can use them. `outer` is the launch."""
    axis, values = nest.axes[-1], mapper.values
    streams = [
        x for x in interleaved(nest.body, outer) if isinstance(x, Load | Store) and axis.streams(x)
    ]
    if not streams or nest.loop.schedule.cold:
        return None
    widest = max(x.array.element.size for x in streams)
    lanes = min(
        VECTOR_BYTES // widest, most_copies(nest.body), mapper.settings.lanes or VECTOR_BYTES
    )
    if lanes == 1:
        return None
    offsets: dict[Load | Store, int] = {}
    remainders: dict[Expression, None] = {}
    for access in (x for x in streams if x.array.element.size * lanes >= 4):
        if not (found := _alignment(access, axis, outer, lanes, values)):
            return None
        offsets[access] = found[0]
        remainders |= dict.fromkeys(found[1])
    # A workgroup's inner loops are never skewed, so that each gives a thread the same elements.
    anchor = min(offsets, key=lambda x: isinstance(x, Load), default=None)
    skew = offsets[anchor] if anchor and nest is outer else 0
    accesses = [access for access, offset in offsets.items() if offset == skew]
    beside = _distances([x for x in offsets if x not in accesses], accesses, nest, lanes, values)
    if beside is None:
        return None
    stray: Expression = ZERO
    for remainder in remainders:
        stray = apply("or", stray, remainder)
    aligned = apply("equal", stray, 0) if remainders else TRUE
    return Vectors(lanes, skew, frozenset(accesses), beside, aligned, mapper.names)


def _alignment(
    access: Load | Store, axis: LoopAxis, outer: GridNest, lanes: int, values: Values
) -> tuple[int, list[Expression]] | None:
    """How far the first element is past an aligned one, if the host finds the values zero."""
    array = access.array
    if array.bytewise or not outer.is_fixed(array.base, *array.strides):
        return None
    found: list[Expression] = [
        apply("and", bitcast(I64, array.base), lanes * array.element.size - 1)
    ]
    first, forms = Affine(), []
    for index, stride in ((array.offset, ONE), *zip(access.indices, array.strides, strict=True)):
        if stride == ONE:
            first += values.form(index).replace(axis.name, values.form(axis.loop.start))
        elif known := linear_form(stride, values):
            forms.append(known)
        else:
            found.append(apply("and", stride, lanes - 1))
    for form in (first - first.constant, *forms):
        rest = Affine(0, {name: factor for name, factor in form.terms.items() if factor % lanes})
        if form.constant % lanes or rest.mentions(outer.inside):
            return None
        found.append(apply("and", values.expression(rest), lanes - 1))
    return first.constant % lanes, found


def _distances(
    others: list[Load | Store],
    aligned: list[Load | Store],
    nest: GridNest,
    lanes: int,
    values: Values,
) -> dict[Statement, int] | None:
    """For each of `others`, the way from an aligned load that every iteration makes anyway."""

    def place(access: Load | Store) -> tuple[Hashable, int]:
        *rows, column = map(values.form, access.indices)
        return (access.array, *rows, column.shape), column.constant

    if others and can_stop(nest.body):
        return None
    anchors = [place(x) for x in aligned if isinstance(x, Load) and x in nest.body]
    found: dict[Statement, int] = {}
    for access in others:
        row, column = place(access)
        near = [column - at for key, at in anchors if key == row and abs(column - at) < lanes]
        plain = isinstance(access, Load) and access.array.strides[-1] == ONE
        if not (near and plain and nest.aliases.is_read_only(access.array)):
            return None
        found[access] = near[0]
    return found


def _words(
    array: Array, indices: tuple[Expression, ...], lanes: int, names: Names, like: Statement
) -> tuple[Statement, Array, Type]:
    """A run of narrow elements, seen as u32."""
    pointer, size = names.variable(POINTER), array.element.size
    start = advance(array.base, multiply(element_offset(array, indices), size))
    words = flat_array(pointer, U32)
    return Let(pointer, start, like.span), words, U32.with_lanes(lanes * size // 4)


def wide_load(
    array: Array, indices: tuple[Expression, ...], lanes: int, names: Names, like: Statement
) -> tuple[Body, list[Expression]]:
    element, span = array.element, like.span
    if element.bits >= 32:
        vector = names.variable(element.with_lanes(lanes))
        load = Load(vector, array, indices, span, Lanes(ONE))
        return (load,), [extract(vector, lane) for lane in range(lanes)]
    start, words, type = _words(array, indices, lanes, names, like)
    loaded = names.variable(type)
    load = Load(loaded, words, (ZERO,), span, Lanes(ONE) if type.lanes > 1 else None)
    parts: list[Expression] = [loaded]
    if type.lanes > 1:
        parts = [extract(loaded, lane) for lane in range(type.lanes)]
    shifts = range(0, 32, element.bits)
    return (start, load), [
        from_word(element, apply("shift_right", part, shift)) for part in parts for shift in shifts
    ]


def wide_store(
    array: Array,
    indices: tuple[Expression, ...],
    values: Sequence[Expression],
    names: Names,
    like: Statement,
) -> Body:
    bits, span = array.element.bits, like.span
    if bits >= 32:
        return (Store(array, indices, pack(values), span, Lanes(ONE)),)
    start, words, type = _words(array, indices, len(values), names, like)
    parts: list[Expression] = [cast(U32, ZERO)] * type.lanes
    for lane, value in enumerate(values):
        at, shift = divmod(lane * bits, 32)
        parts[at] = apply("or", parts[at], apply("shift_left", to_word(value), shift))
    if type.lanes == 1:
        return start, Store(words, (ZERO,), parts[0], span)
    return start, Store(words, (ZERO,), pack(parts), span, Lanes(ONE))
