"""Legalisation for every back end: expand an operator that machines lack into ones that they have.

The IR's operators are total and have Python's meaning. A machine's instructions trap, truncate or
are undefined for some operands, so each expansion guards them:

    x << n        ->  select(unsigned(n) < 32, shift_up(x, n), 0)
    fmax(a, b)    ->  select(a != a, b, select(b > a, b, a))

An expansion is a graph in which a value that is used twice is one object. `emit_expansion` visits
each once. It works on vectors as on scalars, and contains nothing that needs expanding again.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

from kernelctl.errors import InternalError
from kernelctl.ir.build import apply, bitcast, cast, constant, select
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.operators import EXTREMES, LEAST, MACHINE, OPERATORS, REDUCTIONS
from kernelctl.ir.types import Type, bit_pattern, limits

_Value = TypeVar("_Value")
_MOVES = frozenset(["select", "bitcast", *MACHINE])  # these do not look at a value


class InstructionSet(NamedTuple):
    """What decides between the expansions of an operator."""

    fma: bool
    signed_division: bool = True  # `quotient` can be trusted with negative operands
    masked_shift_bits: float = math.inf  # from this width, no shift may see a count out of range
    conversions: Collection[Type] = ()  # storage-only types that an instruction widens and narrows


def expand(operation: Operation, has: InstructionSet) -> Expression | None:
    """The operation in terms of instructions, or None if it is one."""
    name, type, operands = operation.operator, operation.type, operation.operands
    if name in ("cast", "truncate"):
        converted = _convert(operands[0], type, has, saturates=name == "cast")
        return None if converted == operation else converted
    if operands[-1].type.is_storage_only and name not in _MOVES:
        if name not in REDUCTIONS:  # which passes make from an Update, long after `widen_floats`
            raise InternalError(f"{name} on {operands[-1].type} should have been widened")
        first, second = (_convert(x, type.computed_in, has) for x in operands)
        wide = apply(name, first, second)
        return _convert(expand(wide, has) or wide, type, has)
    if OPERATORS[name].lowering != "expansion":
        return None
    if name in EXTREMES:
        return _extreme(name, *operands)
    if name == "muladd":
        return None if has.fma else apply("add", apply("multiply", *operands[:2]), operands[2])
    if name in ("shift_left", "shift_right"):
        return _shift(name, has, *operands)
    if name in ("floor_divide", "modulo") and type.is_integer:
        is_signed = has.signed_division and type.kind == "int"
        return (_divide_signed if is_signed else _divide_unsigned)(name, *operands)
    raise InternalError(f"{name} on {type} should have been replaced by a pass")


def emit_expansion(
    value: Expression,
    known: dict[int, _Value],
    emit_constant: Callable[[Constant], _Value],
    emit_instruction: Callable[[Operation, list[_Value]], _Value],
) -> _Value:
    """`known` starts with what each operand of the expanded operation became, by its `id`."""
    if id(value) not in known:
        if isinstance(value, Constant):
            return emit_constant(value)
        assert isinstance(value, Operation)
        # Last operand first, so that a select's mask is made just before its use.
        last_first = reversed(value.operands)
        operands = [emit_expansion(x, known, emit_constant, emit_instruction) for x in last_first]
        known[id(value)] = emit_instruction(value, operands[::-1])
    return known[id(value)]


def _test(name: str, left: Expression, right: Expression | float) -> Expression:
    mask = Type("bool", left.type.bits).with_lanes(left.type.lanes)
    return Operation(name, mask, apply(name, left, right).operands)


def unsigned(value: Expression) -> Expression:
    return bitcast(value.type._replace(kind="uint"), value)


def _signed(value: Expression) -> Expression:
    return bitcast(value.type._replace(kind="int"), value)


def _sign(value: Expression) -> Expression:
    """All ones for a negative integer, and otherwise zero."""
    return apply("shift_down", value, value.type.bits - 1)


def _all_ones_if(condition: Expression, type: Type) -> Expression:
    return select(condition, constant(type, -1), constant(type, 0))


def _negated_if(ones: Expression, value: Expression) -> Expression:
    return apply("subtract", apply("xor", value, ones), ones)


def integer_absolute(value: Expression) -> Expression:
    return _negated_if(_sign(value), value) if value.type.kind == "int" else value


def _extreme(name: str, first: Expression, second: Expression) -> Expression | None:
    least = name in LEAST
    if first.type.is_bool:
        return apply("and" if least else "or", first, second)
    if not first.type.is_float:
        return None if name in ("min", "max") else apply("min" if least else "max", first, second)
    python = select(_test("less" if least else "greater", second, first), second, first)
    if name in ("min", "max"):
        return python
    # Python's choice keeps a NaN on the left and drops one on the right; undo one of these.
    suspect = second if name in ("minimum", "maximum") else first
    return select(_test("not_equal", suspect, suspect), second, python)


def _shift(name: str, has: InstructionSet, value: Expression, count: Expression) -> Expression:
    type, native = value.type, "shift_up" if name == "shift_left" else "shift_down"
    if _is_between(count, 0, type.bits):
        return apply(native, value, count)
    fits, zero = _test("less", unsigned(count), type.bits), constant(type, 0)
    if native == "shift_down" and type.kind == "int":
        return apply(native, value, select(fits, count, constant(type, type.bits - 1)))
    if type.bits >= has.masked_shift_bits:
        return apply(native, select(fits, value, zero), apply("and", count, type.bits - 1))
    return select(fits, apply(native, value, count), zero)


def _is_between(value: Expression, low: int, end: float) -> bool:
    return isinstance(value, Constant) and type(value.value) is int and low <= value.value < end


def _divide_signed(name: str, dividend: Expression, divisor: Expression) -> Expression:
    """Divide toward zero, and step down if that rounded a negative quotient up."""
    type, safe = dividend.type, divisor
    if not (positive := _is_between(divisor, 1, math.inf)):
        # The machine traps on 0, and on the least integer over -1.
        traps = _test("less_equal", unsigned(apply("add", divisor, 1)), 1)
        safe = select(traps, constant(type, 1), divisor)
    quotient = apply("quotient", dividend, safe)
    rest = apply("subtract", dividend, apply("multiply", quotient, safe))
    rounded_up = _test("less", rest if positive else apply("xor", rest, safe), 0)
    if not positive:
        rounded_up = apply("and", rounded_up, _test("not_equal", rest, 0))
    step = _all_ones_if(rounded_up, type)
    if name == "modulo":
        return apply("add", rest, apply("and", step, safe))
    floor = apply("add", quotient, step)
    if positive:
        return floor
    return select(_test("equal", divisor, -1), apply("negate", dividend), floor)


def _divide_unsigned(name: str, dividend: Expression, divisor: Expression) -> Expression:
    """Divide magnitudes. For a negative a and a positive b, a // b is ~(~a // b)."""
    type, positive = dividend.type, _is_between(divisor, 1, math.inf)
    size = divisor if positive else apply("max", unsigned(integer_absolute(divisor)), 1)
    floor: Expression
    if type.kind == "uint":
        floor, divisor = apply("quotient", dividend, size), size
    else:
        top, sign = dividend, _sign(dividend)
        if not positive:
            # Negating both keeps the quotient. The least integer then stands for its magnitude.
            differ = _test("less", apply("xor", dividend, divisor), 0)
            sign = _all_ones_if(apply("and", differ, _test("not_equal", dividend, 0)), type)
            top = _negated_if(_sign(divisor), dividend)
        quotient = apply("quotient", unsigned(apply("xor", top, sign)), unsigned(size))
        floor = apply("xor", _signed(quotient), sign)
    if name == "floor_divide":
        return floor
    return apply("subtract", dividend, apply("multiply", floor, divisor))


def _convert(
    value: Expression, target: Type, has: InstructionSet, saturates: bool = True
) -> Expression:
    source = value.type
    if source == target:
        return value
    if source.is_storage_only:
        wide = cast(source.computed_in, value) if source.element in has.conversions else None
        return _convert(wide or _widen(value), target, has, saturates)
    if target.is_storage_only:
        # A wider float is rounded directly: by way of another type it would be rounded twice.
        wide = (
            value if source.is_float else cast(target.computed_in, _rounded_to_odd(value, target))
        )
        is_native = target.element in has.conversions and wide.type == target.computed_in
        return cast(target, wide) if is_native else _narrow(wide, target)
    if source.is_float and target.is_integer:
        return _saturate(value, target) if saturates else Operation("truncate", target, (value,))
    return cast(target, value)


def _saturate(value: Expression, target: Type) -> Expression:
    """LLVM has an intrinsic for this, but on x86 it converts one lane at a time."""
    (low, high), type = limits(target.element), value.type
    is_narrow = target.bits < 32  # then a float holds both limits
    if is_narrow and low:
        value = select(_test("equal", value, value), value, constant(type, 0))
    if is_narrow or not low:
        value = select(_test("greater", value, low), value, constant(type, low))
    if is_narrow:
        value = select(_test("less", value, high), value, constant(type, high))
    whole = Operation("truncate", target, (value,))
    cases = [] if is_narrow else [(_test("greater_equal", value, high + 1), high)]
    if low and not is_narrow:
        cases += [(_test("less", value, low), low), (_test("not_equal", value, value), 0)]
    for beyond, answer in cases:
        whole = select(beyond, constant(target, answer), whole)
    return whole


def _rounded_to_odd(whole: Expression, target: Type) -> Expression:
    """An integer that rounds to `target` as `whole` does, and that the wider float holds exactly.

    Of a large one, the bits that cannot matter become one bit that says whether any was set.
    """
    type, digits = whole.type, target.computed_in.format.fraction_bits + 1
    step = digits - target.format.fraction_bits - 3
    for power in range(digits, min(type.bits, target.format.bias + 1), step):
        low = (1 << power - digits + step) - 1
        odd = apply("and", apply("or", whole, apply("add", apply("and", whole, low), low)), ~low)
        size = unsigned(integer_absolute(whole))
        whole = select(_test("less", size, 1 << power), whole, odd)
    return whole


def _is_upper_part(narrow: Type, wide: Type) -> bool:
    """Whether two floats have the same exponents, so that only their last bits differ."""
    return narrow.format.bias == wide.format.bias


def _widen(value: Expression) -> Expression:
    """A storage-only float in the type that it is computed in, from integer instructions."""
    source, target = value.type, value.type.computed_in
    narrow, wide = source.format, target.format
    bits = cast(target._replace(kind="int"), unsigned(value))
    if _is_upper_part(source, target):
        return bitcast(target, apply("shift_up", bits, target.bits - source.bits))
    size = apply("and", bits, (1 << source.bits - 1) - 1)
    moved = apply("shift_up", size, wide.fraction_bits - narrow.fraction_bits)
    normal = apply("add", moved, wide.bias - narrow.bias << wide.fraction_bits)
    subnormal = apply("multiply", cast(target, size), narrow.smallest_normal * narrow.epsilon)
    result = select(_test("less", size, 1 << narrow.fraction_bits), _signed(subnormal), normal)
    is_finite = _test("less", size, bit_pattern(math.inf, source))
    result = select(is_finite, result, apply("or", moved, bit_pattern(math.inf, target)))
    sign = apply("shift_up", apply("xor", bits, size), target.bits - source.bits)
    return bitcast(target, apply("or", result, sign))


def _narrow(value: Expression, target: Type) -> Expression:
    """A wider float rounded to a storage-only one, with ties to even, from integer instructions."""
    if _is_upper_part(target, source := value.type):
        return _narrow_fraction(value, target)
    narrow, wide = target.format, source.format
    dropped = wide.fraction_bits - narrow.fraction_bits
    bits = _signed(value)
    size = apply("and", bits, (1 << source.bits - 1) - 1)
    kept = apply("shift_down", size, dropped)
    # Just under half a unit, and the last kept bit, carry into that bit when it should go up.
    offset = (narrow.bias - wide.bias << wide.fraction_bits) + (1 << dropped - 1) - 1
    normal = apply("add", apply("add", size, offset), apply("and", kept, 1))
    # This float's last place is worth the least subnormal, so adding to it does the rounding.
    anchor = narrow.smallest_normal * narrow.epsilon / wide.epsilon
    anchored = _signed(apply("add", bitcast(source, size), anchor))
    infinity = bit_pattern(math.inf, target)
    quiet_nan = apply("or", kept, infinity | 1 << narrow.fraction_bits - 1)
    sign_bit = 1 << target.bits - 1
    result: Expression = apply("and", quiet_nan, sign_bit - 1)
    for end, below in (
        (bit_pattern(math.inf, source) + 1, constant(size.type, infinity)),
        (bit_pattern(narrow.overflow, source), apply("shift_down", normal, dropped)),
        (
            bit_pattern(narrow.smallest_normal, source),
            apply("subtract", anchored, bit_pattern(anchor, source)),
        ),
    ):
        result = select(_test("less", size, end), below, result)
    sign = apply("and", apply("shift_down", bits, source.bits - target.bits), sign_bit)
    return bitcast(target, cast(target.held_as, apply("or", result, sign)))


def _narrow_fraction(value: Expression, target: Type) -> Expression:
    """The same where the exponent stays, so that a carry into it serves every size of number."""
    bits, dropped = unsigned(value), value.type.bits - target.bits
    last_kept = apply("and", apply("shift_down", bits, dropped), 1)
    rounded = apply("add", apply("add", bits, (1 << dropped - 1) - 1), last_kept)
    quiet_nan = apply("or", bits, 1 << value.type.format.fraction_bits - 1)
    result = select(_test("equal", value, value), rounded, quiet_nan)
    return bitcast(target, cast(target.held_as, apply("shift_down", result, dropped)))
