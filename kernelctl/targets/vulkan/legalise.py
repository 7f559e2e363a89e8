"""Leave only operators that are one SPIR-V instruction each, and steer around drivers' bugs.

Most expansions are those of targets/legalise.py. The ones here make up for what Vulkan does not
promise, such as exact division, and leave two more operators: `device_divide` and `device_sqrt`,
with whatever precision the device has.
"""

from collections.abc import Iterable
from dataclasses import replace

from kernelctl.errors import NOWHERE
from kernelctl.ir.build import Names, apply, bitcast, cast, constant, select
from kernelctl.ir.gpu import DeviceFunction
from kernelctl.ir.nodes import Body, Constant, Expression, Let, Load, Operation, Statement, Variable
from kernelctl.ir.operators import COMPARISONS, EXTREMES, LEAST
from kernelctl.ir.types import F32, U32, Type
from kernelctl.ir.walk import transform, with_expressions
from kernelctl.targets.legalise import (
    InstructionSet,
    emit_expansion,
    expand,
    integer_absolute,
    unsigned,
)
from kernelctl.targets.vulkan.profile import Profile

UNKNOWN_ZERO = Variable("unknown zero", U32)  # defined on entry
LANE = Variable("subgroup lane", U32)  # defined on entry, on lavapipe


def legalise(function: DeviceFunction, profile: Profile, fast_math: bool) -> Body:
    body = function.body
    if profile.lavapipe:
        private = {x.variable for x in function.arrays if x.space == "private"}
        body = transform(body, lambda statement: _varying(statement, private))
    return transform(body, _Legaliser(profile, fast_math).statement)


def _disguised(value: Expression) -> Expression:
    """`value`, in a form that no optimiser can see through."""
    bits = unsigned(value)
    return bitcast(value.type, apply("or", bits, cast(bits.type, UNKNOWN_ZERO)))


def _varying(load: Statement, private: set[Variable]) -> Body | None:
    """Mesa 26 makes a load whose address all threads share even if none of them reaches it."""
    if not isinstance(load, Load) or load.array.base in private:
        return None
    (index,) = load.indices
    zero = cast(index.type, apply("and", LANE, UNKNOWN_ZERO))
    return (replace(load, indices=(apply("or", index, zero),)),)


def _misleads(operator: str, type: Type, operands: tuple[Expression, ...]) -> bool:
    """Whether NVIDIA's driver 580 could go wrong by seeing how this value is made.

    It takes a 64-bit doubling for unsigned, and `abs` to exceed any negative number, even for the
    least i64 and for NaN. It loses the sign of the zero in a choice between 1.0 and -0.0.
    """
    if operator == "select" and type == F32:
        return all(isinstance(x, Constant) for x in operands[1:])
    if not (type.is_integer and type.bits == 64):
        return operator == "absolute" and type == F32
    if operator == "multiply":
        return any(isinstance(x, Constant) and x.value % 2 == 0 for x in operands)
    doubles = operator == "add" and operands[0] == operands[1]
    return doubles or operator in ("shift_left", "absolute", "negate")


def _copy_sign(value: Expression, signed: Expression) -> Expression:
    sign_bit = 1 << value.type.bits - 1
    size = apply("and", unsigned(value), sign_bit - 1)
    return bitcast(value.type, apply("or", size, apply("and", unsigned(signed), sign_bit)))


class _Legaliser:
    def __init__(self, profile: Profile, fast_math: bool) -> None:
        self._profile = profile
        self._refines = not (fast_math or profile.lavapipe)
        # Drivers disagree about the quotients of negative numbers.
        self._instructions = InstructionSet(profile.fma, signed_division=False, masked_shift_bits=0)
        self._names = Names()
        self._before: list[Let] = []

    def statement(self, statement: Statement) -> Iterable[Statement]:
        self._before = []
        legal = with_expressions(statement, self._expression)
        return (*(Let(x.variable, x.value, statement.span) for x in self._before), legal)

    def _let(self, value: Expression) -> Expression:
        """A value that costs nothing to use twice."""
        if not isinstance(value, Operation):
            return value
        # No name of the source or of a pass has a space.
        self._before.append(Let(self._names.variable(value.type, " "), value, NOWHERE))
        return self._before[-1].variable

    def _expression(self, value: Expression) -> Expression:
        if isinstance(value, Constant) and value.type.is_float:
            return self._hidden(value)
        if not isinstance(value, Operation):
            return value
        operands = tuple([self._let(self._expression(x)) for x in value.operands])
        operator, type, source = value.operator, value.type, operands[0].type
        if source.is_bool and operator in COMPARISONS:
            return apply(operator, *(self._convert(x, U32) for x in operands))
        operation = Operation(operator, type, operands, value.detail)
        result = (self._float if type.is_float else self._integer)(operator, *operands)
        result = result or self._shared(
            expand(operation, self._instructions) or operation, operands
        )
        return _disguised(result) if _misleads(operator, type, operands) else result

    def _shared(self, expansion: Expression, operands: Iterable[Expression]) -> Expression:
        """An expansion, with each of its values in a variable."""
        return emit_expansion(
            expansion, {id(x): x for x in operands}, lambda x: x, self._instruction
        )

    def _instruction(self, operation: Operation, operands: list[Expression]) -> Expression:
        if operation.operator in ("cast", "truncate"):
            return self._let(self._convert(operands[0], operation.type))
        return self._let(replace(operation, operands=tuple(operands)))

    def _integer(self, operator: str, first: Expression, *rest: Expression) -> Expression | None:
        one = constant(first.type, 1)
        match operator:
            # NVIDIA's driver 580 takes `(x & 1) * y` for y, in 64 bits, whatever x is.
            case "and" if one in (first, *rest) and first.type.is_integer:
                return apply("and", rest[0] if first == one else first, _disguised(one))
            case "modulo" if rest[0] == constant(first.type, 2):
                return apply("and", first, _disguised(one))
            case "absolute":
                return self._shared(integer_absolute(first), [first])
            case _ if operator in EXTREMES and first.type.is_integer:
                # NVIDIA's driver 580 drops an operand's negation as it joins two of these.
                hidden = (x if isinstance(x, Constant) else _disguised(x) for x in (first, *rest))
                return apply("min" if operator in LEAST else "max", *hidden)
        return None

    def _float(self, operator: str, first: Expression, *rest: Expression) -> Expression | None:
        refines = self._refines and first.type == F32
        match operator:
            case "copysign":
                return _copy_sign(first, *rest)
            case "floor" | "ceil" | "trunc" | "rint":  # drivers lose the sign of a zero result
                return _copy_sign(self._round(operator, first), first)
            case "divide" if refines:
                # A GPU may multiply by the reciprocal, which is subnormal for the largest divisors.
                huge = apply("greater", apply("absolute", *rest), 2.0**126)
                scale = self._let(select(huge, constant(F32, 0.25), constant(F32, 1)))
                first, divisor = (self._let(apply("multiply", x, scale)) for x in (first, *rest))
                rough = apply("device_divide", first, divisor)
                slope = apply("device_divide", constant(F32, 1), divisor)
                return self._refined(self._let(rough), divisor, first, slope)
            case "sqrt" if refines:
                slope = apply("multiply", apply("estimate_rsqrt", first), 0.5)
                return self._refined(self._let(apply("device_sqrt", first)), None, first, slope)
            case "divide" | "quick_divide":
                return apply("device_divide", *map(self._hidden, (first, *rest)))
            case "sqrt":
                return apply("device_sqrt", first)
        return None

    def _round(self, operator: str, value: Expression) -> Expression:
        """In f64, Mesa 22 rounds 3.5 to 3, and Mesa 26 takes all from 2 ** 24 up to be whole."""
        if value.type == F32:
            return apply(operator, value)
        size, whole = self._let(apply("absolute", value)), 2.0**52
        rounded = apply("subtract", apply("add", size, whole), whole)
        nearest = self._let(select(apply("less", size, whole), rounded, size))
        if operator == "rint":
            return nearest
        if operator != "trunc":
            size, nearest = value, self._let(_copy_sign(nearest, value))
        passed, step = ("less", 1) if operator == "ceil" else ("greater", -1)
        return select(apply(passed, nearest, size), apply("add", nearest, step), nearest)

    def _hidden(self, value: Expression) -> Expression:
        """`value`, disguised if the driver could go wrong by knowing it."""
        harmless = isinstance(value, Constant) and value.value != 0
        return _disguised(value) if self._profile.hides_values and not harmless else value

    def _refined(
        self, rough: Expression, factor: Expression | None, wanted: Expression, slope: Expression
    ) -> Expression:
        """A Newton step toward the value whose product with `factor`, or itself, is `wanted`.

        A GPU's f32 quotient can be 2.5 ULP off, so that `int(6 / 3)` could be 1. The step is taken
        only if it helps, which also leaves zeros and infinities alone.
        """

        def error(value: Expression) -> Expression:
            return self._let(apply("muladd", apply("negate", value), factor or value, wanted))

        before = error(rough)
        better = self._let(apply("muladd", before, slope, rough))
        helps = apply("less", apply("absolute", error(better)), apply("absolute", before))
        return select(helps, better, rough)

    def _convert(self, value: Expression, target: Type) -> Expression:
        source = value.type
        if source == target:
            return value
        if source.is_bool:
            operands = value, constant(target, 1), constant(target, 0)
            chosen = select(*operands)
            return _disguised(chosen) if _misleads("select", target, operands) else chosen
        if target.is_bool:
            return apply("not_equal", value, 0)
        if source.kind == "int" and target.is_integer and source.bits < target.bits == 64:
            return self._hidden(cast(target, value))
        return cast(target, value)
