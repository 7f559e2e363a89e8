"""Numba's typing tables: the type of each operator's result, and the choice among signatures.

Operators have the IR's names. The front end and the reference both read these.
"""

from collections.abc import Sequence
from enum import IntEnum

from kernelctl.ir.types import BOOL, C64, C128, F32, F64, I8, I32, I64, U16, U64, Type
from kernelctl.language import numba_types as types

BITWISE = ("and", "or", "xor")
SHIFTS = ("shift_left", "shift_right")
DIVISIONS = ("divide", "floor_divide", "modulo")


def unified(first: Type, second: Type) -> Type:
    """The type of a variable that may have either: the narrowest that holds both."""
    if first == second or BOOL in (first, second):
        return second if first == BOOL else first
    if first.kind == second.kind:
        return max(first, second, key=lambda x: x.bits)
    if first.is_float and second.is_float:  # one is a bf16
        return F64 if F64 in (first, second) else F32
    if first.is_complex or second.is_complex:
        return C128 if unified(first.part, second.part) == F64 else C64
    if first.is_float or second.is_float:
        real, whole = (first, second) if first.is_float else (second, first)
        return unified(real, F32 if whole.bits <= 16 else F64)
    signed, unsigned = (first, second) if first.kind == "int" else (second, first)
    return F64 if unsigned == U64 else Type("int", max(signed.bits, 2 * unsigned.bits))


def widened(whole: Type) -> Type:
    return U64 if whole.kind == "uint" else I64


def scalar_result(operator: str, left: Type, right: Type) -> Type:
    """Integers work in 64 bits, which are unsigned only if both operands are."""
    if left.is_complex or right.is_complex:
        return C128 if U16 in (left, right) else unified(left, right)
    if operator == "power" and not right.is_float and left.is_float:
        return left
    if left.is_float or right.is_float:
        return F64 if U16 in (left, right) else unified(left, right)
    if (operator, left, right) == ("power", BOOL, I32):
        return F32
    if operator == "divide":
        return F64
    if operator in BITWISE and left == right == BOOL:
        return BOOL
    return widened(left) if operator in SHIFTS or left.kind == right.kind else I64


def loop_operands(operands: Sequence[Type]) -> list[Type]:
    """Of a ufunc. Beside a float, an integer of any width takes that float's type."""
    floats = [x.part for x in operands if x.is_inexact]
    widest = max(floats, key=lambda x: x.bits, default=None)
    return [widest if widest and x.is_integer else x for x in operands]


def array_result(operator: str, left: Type, right: Type) -> Type:
    """The elements of an operator's result on arrays, which are those of its ufunc."""
    result = unified(*loop_operands((left, right)))
    if operator == "divide":
        return unified(unified(left, F32), right) if not result.is_inexact else result
    if result.is_float and operator in (*BITWISE, *SHIFTS):
        return scalar_result(operator, left, right)
    return I8 if result == BOOL and operator not in ("add", "multiply", *BITWISE) else result


class Conversion(IntEnum):
    EXACT = 0
    PROMOTION = 1  # to more bits of the same kind
    SAFE = 2
    UNSAFE = 3


def _between_numbers(source: Type, to: Type) -> Conversion:
    if source == to:
        return Conversion.EXACT
    if unified(source, to) != to or (source, to.part) == (U16, F32):
        return Conversion.UNSAFE
    return Conversion.PROMOTION if source.kind == to.kind else Conversion.SAFE


def conversion(actual: types.Type, formal: types.Type) -> Conversion | None:
    """How a value converts to a signature's type, or None if it does not."""
    match actual, formal:
        case types.Scalar(element=source), types.Scalar(element=to):
            is_lost = source.is_complex and not to.is_complex
            return None if is_lost else _between_numbers(source, to)
        case _, types.Array(dtype=item) if type(item) in (types.Type, types.Record):  # of records
            is_numbers = isinstance(getattr(actual, "dtype", actual), types.Scalar)
            return None if is_numbers else Conversion.SAFE
        case types.Array() as array, types.Array() as wanted:
            is_alike = (array.dtype, array.ndim) == (wanted.dtype, wanted.ndim)
            is_laid_out = wanted.layout in ("A", array.layout) or array.layout == "?"
            if is_alike and (is_laid_out or (array.ndim < 2 and array.layout != "A")):
                return Conversion.EXACT if array.layout == wanted.layout else Conversion.SAFE
            return None
        case types.BaseTuple(types=items), types.BaseTuple(types=others):
            levels = _conversions(items, others)
            return None if levels is None else max(levels, default=Conversion.EXACT)
        case types.NoneType(), types.NoneType():
            return Conversion.EXACT
        case types.NoneType(), types.Optional():
            return Conversion.PROMOTION
        case _, types.Optional(type=inner):
            level = conversion(actual, inner)
            return None if level is None else max(level, Conversion.SAFE)
        case _, types.Omitted():
            return Conversion.UNSAFE
    if actual == types.UNKNOWN:
        return Conversion.UNSAFE
    # Containers, text, records, instances and functions keep the types that they come with.
    known = types.Scalar | types.Array | types.BaseTuple | types.NoneType
    return None if isinstance(actual, known) or isinstance(formal, known) else Conversion.SAFE


def _conversions(
    actual: Sequence[types.Type], formal: Sequence[types.Type]
) -> list[Conversion] | None:
    levels = [x for x in map(conversion, actual, formal) if x is not None]
    return levels if len(levels) == len(actual) == len(formal) else None


def best_signature(
    signatures: Sequence[types.Signature], actual: Sequence[types.Type]
) -> types.Signature | None:
    """That with the fewest unsafe conversions, then safe ones, then promotions; or the first."""
    rated = [
        ([levels.count(x) for x in reversed(Conversion)], number)
        for number, signature in enumerate(signatures)
        if (levels := _conversions(actual, signature.args)) is not None
    ]
    return signatures[min(rated)[1]] if rated else None


# These refuse a matrix that holds an infinity or NaN.
_FINITE = "solve inv det slogdet qr eigh eigvalsh svd pinv matrix_rank"
FINITE_LINALG = tuple(f"np.linalg.{name}" for name in _FINITE.split())
