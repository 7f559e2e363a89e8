"""Several iterations in one thread, interleaved, with 16-byte accesses where they are adjacent.

Interleaving puts all the loads ahead of their first use, and lets equal ones merge.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelctl.ir.build import ONE, TRUE, ZERO, Names, add, apply, cast, element_offset, multiply
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Body,
    Expression,
    For,
    If,
    Lanes,
    Let,
    Load,
    Operation,
    Statement,
    Store,
    While,
)
from kernelctl.ir.operators import LIBRARY
from kernelctl.ir.types import I64, POINTER, U32, Type
from kernelctl.ir.walk import clone, contains, escaping_labels, rewrite_array, substitute, walk
from kernelctl.passes.analysis.affine import Affine
from kernelctl.passes.gpu import arithmetic
from kernelctl.passes.gpu.arithmetic import bitcast, extract, from_word, pack, to_word
from kernelctl.passes.gpu.nests import Axis, Nest, linear_form
from kernelctl.passes.gpu.state import Mapper

Copy = dict[str, Expression]  # what each variable of the body is in one iteration
Special = Callable[[Statement, Sequence[Copy]], Body | None]

VECTOR_BYTES = 16
_MOST_WEIGHT = 800  # of all the copies together
_LIBRARY_WEIGHT = 30


def weight(body: Body) -> int:
    """About how many instructions the body is."""
    return sum(
        _LIBRARY_WEIGHT
        if isinstance(x, Let) and isinstance(x.value, Operation) and x.value.operator in LIBRARY
        else 1
        for x in walk(body)
    )


def most_copies(body: Body) -> int:
    """A power of two. A body with a loop has enough work for a thread already."""
    if contains(body, For, While, Allocate):
        return 1
    return 1 << max((_MOST_WEIGHT // max(weight(body), 1)).bit_length() - 1, 0)


def interleave(
    body: Body, copies: Sequence[Copy], nest: Nest, names: Names, special: Special | None = None
) -> Body:
    """Each statement for all `copies` before the next. `special` may do a statement its own way."""
    result: list[Statement] = []
    for statement in body:
        if special and (own := special(statement, copies)) is not None:
            result += own
        elif isinstance(statement, If) and _is_common(statement, nest):
            then, otherwise = (
                interleave(x, copies, nest, names, special)
                for x in (statement.then, statement.otherwise)
            )
            result.append(replace(statement, then=then, otherwise=otherwise))
        else:
            for copy in copies:
                result += clone((statement,), names, copy)
    return tuple(result)


def _is_common(branch: If, nest: Nest) -> bool:
    return nest.is_fixed(branch.condition) and not escaping_labels((branch,))


def _interleaved(body: Body, nest: Nest) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, If) and _is_common(statement, nest):
            yield from _interleaved(statement.then + statement.otherwise, nest)
        else:
            yield statement


class Vectors(NamedTuple):
    """How runs of adjacent iterations, which start at multiples of `lanes`, use wide accesses."""

    lanes: int
    accesses: frozenset[Statement]
    aligned: Expression  # the host's test that all of them are
    names: Names

    def special(self, access: Statement, copies: Sequence[Copy]) -> Body | None:
        if access not in self.accesses:
            return None
        assert isinstance(access, Load | Store)
        array, indices = located(access, copies[0])
        if isinstance(access, Store):
            values = [substitute(access.value, copy) for copy in copies]
            return wide_store(array, indices, values, self.names, access)
        statements, values = wide_load(array, indices, self.lanes, self.names, access)
        for copy, value in zip(copies, values, strict=True):
            copy[access.variable.name] = value
        return statements


def located(access: Load | Store, copy: Copy) -> tuple[Array, tuple[Expression, ...]]:
    array = rewrite_array(access.array, lambda x: substitute(x, copy))
    return array, tuple(substitute(index, copy) for index in access.indices)


def find_vectors(nest: Nest, outer: Nest, mapper: Mapper, lanes: int = 0) -> Vectors | None:
    """For the nest's last axis, if every access along it can be aligned. `outer` is the launch."""
    axis = nest.axes[-1]
    streams = [
        x for x in _interleaved(nest.body, outer) if isinstance(x, Load | Store) and axis.streams(x)
    ]
    if not streams or nest.loop.schedule.cold:
        return None
    widest = max(x.array.element.size for x in streams)
    most = min(
        VECTOR_BYTES // widest, most_copies(nest.body), mapper.settings.lanes or VECTOR_BYTES
    )
    lanes = lanes or most
    if not 1 < lanes <= most:
        return None
    chosen = [x for x in streams if x.array.element.size * lanes >= 4]
    remainders: list[Expression] = []
    for access in chosen:
        found = _remainders(access, axis, outer, lanes, mapper)
        if found is None:
            return None
        remainders += found
    stray: Expression = ZERO
    for remainder in dict.fromkeys(remainders):
        stray = apply("or", stray, remainder)
    aligned = apply("equal", stray, 0) if chosen else TRUE
    return Vectors(lanes, frozenset(chosen), aligned, mapper.names)


def _remainders(
    access: Load | Store, axis: Axis, outer: Nest, lanes: int, mapper: Mapper
) -> list[Expression] | None:
    """Values, known to the host, that are all zero if every run of `access` is aligned."""
    array, values = access.array, mapper.values
    if array.bytewise or not outer.is_fixed(array.base, *array.strides):
        return None
    found = [apply("and", bitcast(I64, array.base), lanes * array.element.size - 1)]
    forms: list[Affine] = []
    for index, stride in ((array.offset, ONE), *zip(access.indices, array.strides, strict=True)):
        if stride == ONE:
            forms.append(values.form(index).replace(axis.name, values.form(axis.loop.start)))
        elif known := linear_form(stride, values):
            forms.append(known)
        else:
            found.append(apply("and", stride, lanes - 1))
    for form in forms:
        rest = Affine(0, {name: factor for name, factor in form.terms.items() if factor % lanes})
        if form.constant % lanes or rest.mentions(outer.inside):
            return None
        found.append(apply("and", values.expression(rest), lanes - 1))
    return list(found)


def _words(
    array: Array, indices: tuple[Expression, ...], lanes: int, names: Names, like: Statement
) -> tuple[Statement, Array, Type]:
    """A run of narrow elements, seen as u32."""
    pointer, size = names.variable(POINTER), array.element.size
    start = arithmetic.advance(array.base, multiply(element_offset(array, indices), size))
    words = arithmetic.flat_array(pointer, U32)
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


def run_of(
    nest: Nest,
    outer: Nest,
    axis: Axis,
    first: Expression,
    size: int,
    step: int,
    others: Copy,
    names: Names,
    vectors: Vectors | None = None,
) -> Body:
    """`size` iterations of `axis`, `step` apart from `first`, as far as the axis goes."""
    span = nest.span
    if size == 1:
        body = clone(nest.body, names, {**others, **axis.at(first)})
        return (arithmetic.when(apply("less", first, axis.count), body, span),)
    copies = [{**others, **axis.at(add(first, turn * step))} for turn in range(size)]
    whole = interleave(nest.body, copies, outer, names, vectors.special if vectors else None)
    place = names.variable(I64)
    stop = apply("min", add(first, size * step), axis.count)
    one = clone(nest.body, names, {**others, **axis.at(place)})
    rest = arithmetic.cold(arithmetic.serial(place, first, stop, one, span, step))
    fits: Expression = apply("less", add(first, (size - 1) * step), axis.count)
    if vectors:
        fits = apply("and", fits, vectors.aligned)
    return (If(fits, whole, (rest,), span),)
