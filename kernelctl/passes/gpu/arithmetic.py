"""Small pieces of IR that the mapping builds again and again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kernelctl.errors import Span
from kernelctl.ir.build import (
    ONE,
    Names,
    add,
    apply,
    bitcast,
    cast,
    constant,
    integer,
    multiply,
    row_major,
)
from kernelctl.ir.nodes import (
    Array,
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    If,
    Let,
    Operation,
    Statement,
    Variable,
)
from kernelctl.ir.types import F64, I64, POINTER, U32, U64, Type


def product(factors: Iterable[Expression]) -> Expression:
    total: Expression = ONE
    for factor in factors:
        total = multiply(total, factor)
    return total


def pieces(count: Expression, size: Expression | int) -> Expression:
    """How many pieces of a positive `size` cover a `count` that is not negative."""
    size = integer(size) if isinstance(size, int) else size
    return cast(I64, apply("floor_divide", cast(U64, add(count, add(size, -1))), cast(U64, size)))


def split(value: Expression, size: int) -> tuple[Expression, Expression]:
    """The quotient and the remainder, by a power of two."""
    return apply("shift_right", value, size.bit_length() - 1), apply("and", value, size - 1)


def unflatten(
    flat: Expression, extents: Sequence[Expression], names: Names, span: Span
) -> tuple[Body, list[Expression]]:
    """The row-major indices of a place that is in range."""
    statements: list[Statement] = []
    indices: list[Expression] = []
    for extent in reversed(extents[1:]):
        quotient, rest = names.variable(I64, mutable=True), names.variable(I64)
        exact = cast(I64, apply("floor_divide", cast(U64, flat), cast(U64, extent)))
        if isinstance(extent, Constant):
            statements.append(Declare(quotient, exact, span))
        else:
            large = apply("not_equal", apply("shift_right", apply("or", flat, extent), 30), 0)
            statements += [
                Declare(quotient, _small_quotient(flat, extent), span),
                If(large, (Assign(quotient, exact, span),), (), span, rare=True),
            ]
        statements.append(Let(rest, apply("subtract", flat, multiply(quotient, extent)), span))
        indices.insert(0, rest)
        flat = quotient
    return tuple(statements), [flat, *indices]


def _small_quotient(dividend: Expression, divisor: Expression) -> Expression:
    """For operands under 2 ** 30, by a reciprocal that the host can compute: a GPU has no divider.

    With `divisor` under 2 ** k, the reciprocal 2 ** (30 + k) / divisor is rounded up by at most 1,
    so the product is off by less than 2 ** -k, which cannot reach the next whole number.
    """
    exponent = apply("shift_right", bitcast(U64, cast(F64, divisor)), 52)
    shift = apply("and", apply("add", exponent, 30 - 1022), 63)
    scale = apply("shift_left", constant(U64, 1), shift)
    reciprocal = cast(U32, apply("add", apply("floor_divide", scale, cast(U64, divisor)), 1))
    scaled = apply("multiply", cast(U64, cast(U32, dividend)), cast(U64, reciprocal))
    return cast(I64, cast(U32, apply("shift_right", scaled, apply("and", shift, 63))))


def when(condition: Expression, body: Iterable[Statement], span: Span) -> If:
    return If(condition, tuple(body), (), span)


def serial(
    counter: Variable, start: Expression, stop: Expression, body: Body, span: Span, step: int = 1
) -> For:
    return For(counter, start, stop, body, False, span, step)


def cold(loop: For) -> For:
    """A loop of few iterations, which is not worth unrolling."""
    return replace(loop, schedule=loop.schedule._replace(cold=True))


def flat_array(base: Variable, element: Type, count: Expression | int = 0) -> Array:
    return row_major(base, element, (integer(count) if isinstance(count, int) else count,))


def advance(pointer: Expression, distance: Expression) -> Expression:
    return Operation("advance", POINTER, (pointer, distance))


def extract(vector: Variable, lane: int) -> Expression:
    return Operation("extract", vector.type.element, (vector, integer(lane)))


def pack(values: Sequence[Expression]) -> Expression:
    type = values[0].type.with_lanes(len(values))
    return Operation(f"pack{len(values)}", type, tuple(values))


def word_type(type: Type) -> Type:
    return U64 if type.bits == 64 else U32


def to_word(value: Expression) -> Expression:
    """The bits of any scalar, as a u32 or a u64 whose other bits are zero."""
    type = value.type
    if type.bits >= 32:
        return bitcast(word_type(type), value)
    return cast(U32, cast(Type("uint", type.bits), bitcast(type.held_as, value)))


def from_word(type: Type, word: Expression) -> Expression:
    """The scalar in the low bits of an unsigned integer."""
    if type.is_bool:  # not by way of u8, which is optional in Vulkan
        return apply("not_equal", apply("and", word, 0xFF), 0)
    low = cast(Type("uint", type.bits), word)
    return bitcast(type, low) if type.bits >= 32 or type.is_float else cast(type, low)
