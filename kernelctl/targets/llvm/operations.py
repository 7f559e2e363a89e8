"""The IR's operators as LLVM instructions.

No fast-math or no-wrap flag is ever set: what `fast_math` allows, a pass has already done, and a
lane that is switched off may hold any value.
"""

from kernelctl.errors import InternalError
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.operators import COMPARISONS, EXTREMES, LEAST
from kernelctl.ir.types import F32, F64, I32, Type, limits
from kernelctl.targets.llvm.writer import (
    LlvmFunction,
    Value,
    literal,
    storage_type,
    type_suffix,
    vector_of,
)

_INTEGER_OPCODES = {"add": "add", "subtract": "sub", "multiply": "mul"}
_INTEGER_OPCODES |= {"and": "and", "or": "or", "xor": "xor"}
_FLOAT_OPCODES = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_FLOAT_INTRINSICS = {
    "absolute": "fabs",
    "sqrt": "sqrt",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    "rint": "roundeven",
    "copysign": "copysign",
}
_PREDICATES = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}


class Operations:
    def __init__(self, function: LlvmFunction, machine: Machine) -> None:
        self.function = function
        self.machine = machine

    def type_of(self, type: Type) -> str:
        """The LLVM type of a value in a register.

        Without mask registers a mask is a vector of all-ones integers. LLVM would squeeze a vector
        of i1 into narrow lanes between blocks, and widen it again at each use.
        """
        if not type.is_bool:
            return storage_type(type)
        wide = type.lanes > 1 and not self.machine.mask_registers
        return vector_of(f"i{type.bits}" if wide else "i1", type.lanes)

    def bits_of(self, mask: Value) -> Value:
        """A boolean with one bit a lane, as `select` and the masked intrinsics take it."""
        if mask.type.rstrip(">").endswith("i1"):
            return mask
        return self.function.compare("icmp slt", mask, 0)

    def mask_from(self, bits: Value, type: Type) -> Value:
        return self.function.convert("sext", bits, self.type_of(type))

    def constant(self, constant: Constant) -> Value:
        value = constant.value
        if constant.type.is_bool:
            value = tuple(-lane for lane in value) if isinstance(value, tuple) else -value
        return literal(self.type_of(constant.type), value)

    def broadcast(self, value: Value, lanes: int) -> Value:
        type = vector_of(value.type, lanes)
        first = self.function.compute(type, f"insertelement {type} poison, {value}, i32 0")
        return self.function.shuffle(first, first, (0,) * lanes)

    def intrinsic(self, name: str, type: Type, *operands: Value) -> Value:
        return self.function.call(operands[0].type, f"llvm.{name}.{type_suffix(type)}", *operands)

    def emit(self, operation: Operation, operands: list[Value]) -> Value:
        operator, type = operation.operator, operation.type
        source = operation.operands[0].type
        if source.is_float and operator in ("less", "greater", "min", "max"):
            operands = [*map(self._without_known_zero, operation.operands, operands)]
        if operator in COMPARISONS:
            return self.mask_from(self._compare(operator, source, *operands), type)
        if operator in ("cast", "truncate"):
            return self.cast(operands[0], source, type, saturate=operator == "cast")
        match operator:
            case "select":
                return self.function.select(self.bits_of(operands[0]), *operands[1:])
            case "bitcast":
                return self.function.convert("bitcast", operands[0], self.type_of(type))
            case "address":
                return self.function.convert("ptrtoint", operands[0], "i64")
            case "broadcast":
                element = operands[0]
                if type.is_bool:
                    return self.mask_from(self.broadcast(element, type.lanes), type)
                return self.broadcast(element, type.lanes)
            case "shuffle":
                return self.function.shuffle(operands[0], operands[1], operation.detail)
            case "extract":
                vector = self.bits_of(operands[0]) if type.is_bool else operands[0]
                instruction = f"extractelement {vector}, {operands[1]}"
                return self.function.compute(self.type_of(type), instruction)
            case "any" | "all":
                return self.across(operator, operands[0], source)
            case "first_lane":
                return self.lowest_bit(self.packed(operands[0], source.lanes))
            case "floor_divide" | "modulo" if type.is_integer:
                return self._divide(operation, *operands)
        return self.arithmetic(operator, type, *operands)

    def _without_known_zero(self, operand: Expression, value: Value) -> Value:
        """Off x86, LLVM 22 takes `x if x < 0.0 else 0.0` for a minimum, which keeps a -0.0."""
        is_zero = isinstance(operand, Constant) and operand.value == 0
        if self.machine.architecture == "x86_64" or not is_zero:
            return value
        return self.intrinsic("arithmetic.fence", operand.type, value)

    def arithmetic(self, operator: str, type: Type, *operands: Value) -> Value:
        if type.is_float:
            return self._float(operator, type, *operands)
        function, first = self.function, operands[0]
        if type.is_bool and operator in EXTREMES:
            operator = "and" if operator in LEAST else "or"
        if operator in _INTEGER_OPCODES:
            return function.binary(_INTEGER_OPCODES[operator], first, operands[1])
        if operator in EXTREMES:
            sign, end = "s" if type.kind == "int" else "u", "min" if operator in LEAST else "max"
            return self.intrinsic(sign + end, type, *operands)
        match operator:
            case "negate":
                return function.binary("sub", literal(first.type, 0), first)
            case "not":
                return function.binary("xor", first, -1)
            case "absolute" if type.kind == "uint":
                return first
            case "absolute":
                return self.intrinsic("abs", type, first, literal("i1", 0))
            case "shift_left" | "shift_right":
                return self._shift(operator, type, *operands)
        raise InternalError(f"{operator} on {type} should have been replaced by a pass")

    def _float(self, operator: str, type: Type, *operands: Value) -> Value:
        function, first = self.function, operands[0]
        if operator in _FLOAT_OPCODES:
            return function.binary(_FLOAT_OPCODES[operator], first, operands[1])
        if operator in _FLOAT_INTRINSICS:
            return self.intrinsic(_FLOAT_INTRINSICS[operator], type, *operands)
        if operator in EXTREMES:
            return self._float_extreme(operator, *operands)
        match operator:
            case "negate":
                return function.compute(first.type, f"fneg {first}")
            case "muladd" if self.machine.fma:
                return self.intrinsic("fma", type, *operands)
            case "muladd":
                product = function.binary("fmul", first, operands[1])
                return function.binary("fadd", product, operands[2])
        raise InternalError(f"{operator} on {type} should have been replaced by a pass")

    def _float_extreme(self, operator: str, first: Value, second: Value) -> Value:
        function = self.function
        beats = function.compare("fcmp olt" if operator in LEAST else "fcmp ogt", second, first)
        python = function.select(beats, second, first)
        if operator in ("min", "max"):
            return python
        # Python's choice keeps a NaN on the left and drops one on the right; undo one of these.
        suspect = second if operator in ("minimum", "maximum") else first
        return function.select(function.compare("fcmp uno", suspect, suspect), second, python)

    def _compare(self, operator: str, type: Type, left: Value, right: Value) -> Value:
        predicate = _PREDICATES[operator]
        if type.is_float:
            return self.function.compare(f"fcmp {'uo'[predicate != 'ne']}{predicate}", left, right)
        sign = "" if predicate in ("eq", "ne") else "s" if type.kind == "int" else "u"
        return self.function.compare(f"icmp {sign}{predicate}", left, right)

    def _shift(self, operator: str, type: Type, value: Value, count: Value) -> Value:
        function = self.function
        opcode = "shl" if operator == "shift_left" else "ashr" if type.kind == "int" else "lshr"
        fits = function.compare("icmp ult", count, type.bits)
        if opcode == "ashr":
            limited = function.select(fits, count, literal(count.type, type.bits - 1))
            return function.binary(opcode, value, limited)
        return function.select(fits, function.binary(opcode, value, count), literal(value.type, 0))

    def _divide(self, operation: Operation, dividend: Value, divisor: Value) -> Value:
        function, type, known = self.function, operation.type, operation.operands[1]
        signed = type.kind == "int"
        plain = isinstance(known, Constant) and isinstance(known.value, int) and known.value > 0
        safe = divisor
        if not plain:
            # The machine traps on 0, and on the least integer over -1.
            shifted = function.binary("add", divisor, 1) if signed else divisor
            traps = function.compare("icmp ule", shifted, int(signed))
            safe = function.select(traps, literal(divisor.type, 1), divisor)
        if type.lanes > 1 and type.bits <= 32 and not plain:
            # No machine divides integer vectors, but a float this wide truncates to the same.
            real = (F64 if type.bits == 32 else F32).with_lanes(type.lanes)
            ratio = function.binary("fdiv", *(self.cast(x, type, real) for x in (dividend, safe)))
            quotient = self.cast(ratio, real, type, saturate=False)
        else:
            quotient = function.binary("sdiv" if signed else "udiv", dividend, safe)
        rest = function.binary("sub", dividend, function.binary("mul", quotient, safe))
        if not signed:
            return rest if operation.operator == "modulo" else quotient
        if plain:
            overshot = function.compare("icmp slt", rest, 0)
        else:
            differ = function.compare("icmp slt", function.binary("xor", rest, safe), 0)
            overshot = function.binary("and", differ, function.compare("icmp ne", rest, 0))
        correction = function.convert("sext", overshot, dividend.type)
        if operation.operator == "modulo":
            return function.binary("add", rest, function.binary("and", correction, safe))
        floor = function.binary("add", quotient, correction)
        if plain:
            return floor
        negated = self.arithmetic("negate", type, dividend)
        return function.select(function.compare("icmp eq", divisor, -1), negated, floor)

    def cast(self, value: Value, source: Type, target: Type, saturate: bool = True) -> Value:
        function, result = self.function, self.type_of(target)
        if source.is_bool:
            bits = self.bits_of(value)
            if bits is not value and target.is_integer and target.bits == source.bits:
                return function.binary("sub", literal(result, 0), value)
            if target.is_bool:
                return self.mask_from(bits, target)
            return function.select(bits, literal(result, 1), literal(result, 0))
        if target.is_bool:
            nonzero = function.compare("fcmp une" if source.is_float else "icmp ne", value, 0)
            return self.mask_from(nonzero, target)
        grows = target.bits > source.bits
        if source.is_float and target.is_float:
            return function.convert("fpext" if grows else "fptrunc", value, result)
        if target.is_float:
            return function.convert("sitofp" if source.kind == "int" else "uitofp", value, result)
        if source.is_float:
            return (self._saturate if saturate else self._truncate)(value, target)
        extend = "sext" if source.kind == "int" else "zext"
        return function.convert(extend if grows else "trunc", value, result)

    def _truncate(self, value: Value, target: Type) -> Value:
        function = self.function
        through = I32.with_lanes(target.lanes) if target.bits < 32 else target
        opcode = "fptosi" if through.kind == "int" else "fptoui"
        whole = function.convert(opcode, value, storage_type(through))
        # Out of range is poison to LLVM, and merely unspecified to us.
        frozen = function.compute(whole.type, f"freeze {whole}")
        return function.convert("trunc", frozen, storage_type(target))

    def _saturate(self, value: Value, target: Type) -> Value:
        # Spelt out because LLVM converts one lane at a time for llvm.fptosi.sat on x86.
        function = self.function
        low, high = limits(target.element)
        if target.kind == "uint" or target.bits < 32:
            if target.kind == "int":
                ordered = function.compare("fcmp ord", value, value)
                value = function.select(ordered, value, literal(value.type, 0))
            value = self._float_extreme("max", literal(value.type, low), value)
            if target.bits < 32:
                value = self._float_extreme("min", literal(value.type, high), value)
                return self._truncate(value, target)
        whole = self._truncate(value, target)
        cases = [("fcmp oge", high + 1, high)]
        if target.kind == "int":
            cases += [("fcmp olt", low, low), ("fcmp uno", 0, 0)]
        for predicate, bound, answer in cases:
            beyond = function.compare(predicate, value, float(bound))
            whole = function.select(beyond, literal(whole.type, answer), whole)
        return whole

    def packed(self, mask: Value, lanes: int) -> Value:
        """A mask as an integer with one bit a lane."""
        return self.function.convert("bitcast", self.bits_of(mask), f"i{lanes}")

    def lowest_bit(self, packed: Value) -> Value:
        wide = self.function.convert("zext", packed, "i64")
        return self.function.call("i64", "llvm.cttz.i64", wide, literal("i1", 0))

    def across(self, operator: str, mask: Value, type: Type) -> Value:
        """Whether "any" or "all" lanes of a mask are on."""
        function, lanes = self.function, type.lanes
        while lanes > 2 and lanes * type.bits > self.machine.vector_bits:
            lanes //= 2
            low = function.shuffle(mask, mask, tuple(range(lanes)))
            high = function.shuffle(mask, mask, tuple(range(lanes, 2 * lanes)))
            mask = function.binary("or" if operator == "any" else "and", low, high)
        packed = self.packed(mask, lanes)
        if operator == "any":
            return function.compare("icmp ne", packed, 0)
        return function.compare("icmp eq", packed, -1)
