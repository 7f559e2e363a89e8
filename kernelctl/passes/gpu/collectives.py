"""Reductions across a workgroup, always in one order: by shuffles, then through shared memory."""

from typing import Protocol

from kernelctl.errors import Span
from kernelctl.ir.build import Names, add, apply, cast, integer, multiply, select
from kernelctl.ir.gpu import Capabilities
from kernelctl.ir.nodes import (
    Array,
    Assign,
    Barrier,
    Body,
    Expression,
    Let,
    Load,
    Operation,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.types import U32, U64, Type
from kernelctl.passes.gpu.arithmetic import from_word, split, to_word, when, word_type

_TIES = ("min", "max", "minimum", "maximum", "fmin", "fmax")


class Workgroup(Protocol):
    """What a reduction needs of the launch that it is in."""

    names: Names
    span: Span
    capabilities: Capabilities
    workgroup: int
    thread: Variable

    def reduction_slots(self, word: Type) -> tuple[Array, bool]: ...


def slots_needed(workgroup: int, subgroup: int) -> int:
    """The words of shared memory for one reduction."""
    count = max(workgroup // subgroup, 1)
    return count + count // 8


def butterfly(
    total: Variable, operator: str, width: int, thread: Expression, names: Names, span: Span
) -> Body:
    """Give each run of `width` threads, which is within a subgroup, the same combined `total`."""
    statements: list[Statement] = []
    for distance in (1 << bit for bit in range(width.bit_length() - 1)):
        other = names.variable(total.type)
        statements.append(Let(other, _shuffled(total, distance), span))
        left: Expression = total
        right: Expression = other
        if total.type.is_float and operator in _TIES:
            # The two zeros tie, so both threads must put the same one first.
            upper = apply("not_equal", apply("and", thread, distance), 0)
            left, right = select(upper, other, total), select(upper, total, other)
        statements.append(Assign(total, apply(operator, left, right), span))
    return tuple(statements)


def _shuffled(value: Expression, distance: int) -> Expression:
    def move(part: Expression) -> Expression:
        return Operation("shuffle_xor", U32, (cast(U32, part),), (distance,))

    word = to_word(value)
    if word.type == U32:
        return from_word(value.type, move(word))
    high = apply("shift_left", cast(U64, move(apply("shift_right", word, 32))), 32)
    return from_word(value.type, apply("or", high, cast(U64, move(word))))


def across_workgroup(total: Variable, operator: str, group: Workgroup, repeated: bool) -> Body:
    """Give every thread the same combined `total`. `repeated` says that a loop is around this."""
    names, span, thread = group.names, group.span, group.thread
    width = min(group.capabilities.subgroup, group.workgroup)
    statements = list(butterfly(total, operator, width, thread, names, span))
    count = group.workgroup // width
    if count == 1:
        return tuple(statements)
    slots, reused = group.reduction_slots(word_type(total.type))
    subgroup, lane = split(thread, width)
    publish = Store(slots, (subgroup,), to_word(total), span)
    statements += [when(apply("equal", lane, 0), (publish,), span), Barrier(span)]
    if 4 < count <= width:
        statements += _gathered(total, operator, slots, apply("and", lane, count - 1), 1, group)
        statements += butterfly(total, operator, count, thread, names, span)
    else:
        first, fan_in = 0, group.capabilities.tuning.fan_in
        while count > fan_in:
            mine = add(multiply(thread, fan_in), first)
            first, count = first + count, count // fan_in
            publish = Store(slots, (add(thread, first),), to_word(total), span)
            work = (*_gathered(total, operator, slots, mine, fan_in, group), publish)
            statements += [when(apply("less", thread, count), work, span), Barrier(span)]
        statements += _gathered(total, operator, slots, integer(first), count, group)
    return (*statements, Barrier(span)) if repeated or reused else tuple(statements)


def _gathered(
    total: Variable,
    operator: str,
    slots: Array,
    first: Expression,
    count: int,
    group: Workgroup,
) -> Body:
    """Set `total` from so many adjacent slots, a power of two, combined in pairs."""
    words = [group.names.variable(slots.element) for _ in range(count)]
    loads = (Load(word, slots, (add(first, at),), group.span) for at, word in enumerate(words))
    parts = [from_word(total.type, word) for word in words]
    while len(parts) > 1:
        parts = [apply(operator, *pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return (*loads, Assign(total, parts[0], group.span))
