"""Divide integers in floats, on the lanes, since no machine divides vectors of integers.

    q = x // d                     =>    q = floor((f64(x) + 0.5) * (1 / f64(d)))
                                         if abs(x) > 2 ** 50: q = x // d        # rare

The half puts the true quotient at least 1 / 2d from a whole number, and the three roundings move it
by less. An invariant divisor's reciprocal is then hoisted, so the loop does not divide at all.
"""

from dataclasses import replace

from kernelctl.analysis.variance import Variance
from kernelctl.ir.build import apply, bitcast, cast, constant
from kernelctl.ir.nodes import (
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
)
from kernelctl.ir.types import F32, F64, I32, I64, U64, bit_pattern
from kernelctl.ir.walk import transform, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.simplify import simplify

_EXACT = 1 << 50
_SHIFTER = 1.5 * 2**52  # the low bits of its sum with a small whole number are that number


def divide_lanes(body: Body, context: Context) -> Body:
    if not context.machine.rounding:
        return body

    def in_lanes(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.lanes == 1:
            return None
        if not any(map(_divides, walk(loop.body))):
            return (loop,)
        variance = Variance(loop, context.values(body))
        work = transform(loop.body, lambda x: _in_floats(x, variance, context))
        return (loop if work is loop.body else replace(loop, body=work),)

    divided = transform_outermost(body, in_lanes)
    return body if divided is body else simplify(divided, context)


def _divides(statement: Statement) -> Operation | None:
    if isinstance(statement, Let) and isinstance(value := statement.value, Operation):
        is_division = value.operator in ("floor_divide", "modulo") and value.type.is_integer
        return value if is_division else None
    return None


def _in_floats(statement: Statement, variance: Variance, context: Context) -> Body | None:
    if not (division := _divides(statement)) or not isinstance(statement, Let):
        return None
    (dividend, divisor), type, span = division.operands, division.type, statement.span
    is_wide, is_invariant = type.bits == 64, variance.is_uniform(divisor)
    # Counters are divided in 32 bits, and narrow integers by a constant are multiplied.
    if all(variance.step(x) is not None for x in division.operands):
        return None
    if not is_wide and (isinstance(divisor, Constant) or not is_invariant):
        return None
    low, high = variance.values.range_of(dividend)
    real = F32 if type.bits <= 16 else F64
    by = cast(real, divisor)
    top = _as_float(dividend) if is_wide else cast(real, dividend)
    top = apply("add", top, apply("copysign", constant(real, 0.5), by))
    if is_invariant:
        whole = apply("floor", apply("multiply", top, apply("divide", constant(real, 1), by)))
    else:
        whole = apply("floor", apply("divide", top, by))
    # The least integer over -1 has to wrap, which a conversion would not do.
    quick = cast(type, _as_integer(whole) if real == F64 else Operation("truncate", I32, (whole,)))
    if division.operator == "modulo":
        quick = apply("subtract", dividend, apply("multiply", quick, divisor))
    if low >= -_EXACT and high <= _EXACT:
        return (replace(statement, value=quick),)
    result = context.names.variable(type, mutable=True)
    size = cast(U64, apply("add", dividend, _EXACT * (low < 0)))
    is_large = apply("greater", size, _EXACT * (1 + (low < 0)))
    return (
        Declare(result, quick, span),
        If(is_large, (Assign(result, division, span),), (), span, rare=True),
        replace(statement, value=result),
    )


def _as_float(value: Expression) -> Expression:
    shifted = apply("add", cast(I64, value), bit_pattern(_SHIFTER, F64))
    return apply("subtract", bitcast(F64, shifted), _SHIFTER)


def _as_integer(value: Expression) -> Expression:
    return apply(
        "subtract", bitcast(I64, apply("add", value, _SHIFTER)), bit_pattern(_SHIFTER, F64)
    )
