"""The IR's operators as LLVM instructions, after targets/legalise.py has expanded them.

No fast-math or no-wrap flag is ever set: what `fast_math` allows, a pass has already done, and a
lane that is switched off may hold any value.
"""

from kernelctl.errors import InternalError
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.operators import COMPARISONS, FITS
from kernelctl.ir.types import F16, F32, F64, I32, Type, bit_pattern
from kernelctl.targets.legalise import InstructionSet, emit_expansion, expand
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
        self.instructions = InstructionSet(
            machine.fma, conversions=[F16] * machine.half_conversions
        )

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
        elif constant.type.is_storage_only:
            value = bit_pattern(value, constant.type)
        return literal(self.type_of(constant.type), value)

    def broadcast(self, value: Value, lanes: int) -> Value:
        type = vector_of(value.type, lanes)
        first = self.function.compute(type, f"insertelement {type} poison, {value}, i32 0")
        return self.function.shuffle(first, first, (0,) * lanes)

    def intrinsic(self, name: str, type: Type, *operands: Value) -> Value:
        return self.function.call(operands[0].type, f"llvm.{name}.{type_suffix(type)}", *operands)

    def emit(self, operation: Operation, operands: list[Value]) -> Value:
        """Any operation, given its operands' values."""
        if operation.operator in ("less", "greater", "min", "max"):
            operands = [*map(self._without_known_zero, operation.operands, operands)]
        if (expansion := expand(operation, self.instructions)) is None:
            return self.instruction(operation, operands)
        known = dict(zip(map(id, operation.operands), operands, strict=True))
        return emit_expansion(expansion, known, self.constant, self.instruction)

    def instruction(self, operation: Operation, operands: list[Value]) -> Value:
        """An operation that needs no expansion."""
        operator, type = operation.operator, operation.type
        source = operation.operands[0].type
        if operator in COMPARISONS:
            return self.mask_from(self._compare(operator, source, *operands), type)
        if operator in FITS:
            return self._fits(FITS[operator], source, *operands)
        if operator in ("cast", "truncate"):
            return self.cast(operands[0], source, type)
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
            case "quotient":
                return self._quotient(operation, *operands)
        return (self._float if type.is_float else self._integer)(operator, type, *operands)

    def _without_known_zero(self, operand: Expression, value: Value) -> Value:
        """Off x86, LLVM 22 takes `x if x < 0.0 else 0.0` for a minimum, which keeps a -0.0."""
        is_zero = (
            isinstance(operand, Constant) and operand.value == 0 and operand.type.held_as.is_float
        )
        if self.machine.architecture == "x86_64" or not is_zero:
            return value
        return self.intrinsic("arithmetic.fence", operand.type, value)

    def _integer(self, operator: str, type: Type, *operands: Value) -> Value:
        function, first = self.function, operands[0]
        if operator in _INTEGER_OPCODES:
            return function.binary(_INTEGER_OPCODES[operator], first, operands[1])
        match operator:
            case "min" | "max":
                return self.intrinsic(
                    ("s" if type.kind == "int" else "u") + operator, type, *operands
                )
            case "negate":
                return function.binary("sub", literal(first.type, 0), first)
            case "not":
                return function.binary("xor", first, -1)
            case "absolute" if type.kind == "uint":
                return first
            case "absolute":
                return self.intrinsic("abs", type, first, literal("i1", 0))
            case "shift_up":
                return function.binary("shl", *operands)
            case "shift_down":
                return function.binary("ashr" if type.kind == "int" else "lshr", *operands)
        raise InternalError(f"{operator} on {type} should have been replaced by a pass")

    def _float(self, operator: str, type: Type, *operands: Value) -> Value:
        function, first = self.function, operands[0]
        if operator in _FLOAT_OPCODES:
            return function.binary(_FLOAT_OPCODES[operator], first, operands[1])
        if operator in _FLOAT_INTRINSICS:
            return self.intrinsic(_FLOAT_INTRINSICS[operator], type, *operands)
        match operator:
            case "negate":
                return function.compute(first.type, f"fneg {first}")
            case "muladd":
                return self.intrinsic("fma", type, *operands)
        raise InternalError(f"{operator} on {type} should have been replaced by a pass")

    def _compare(self, operator: str, type: Type, left: Value, right: Value) -> Value:
        predicate = _PREDICATES[operator]
        if type.is_float:
            return self.function.compare(f"fcmp {'uo'[predicate != 'ne']}{predicate}", left, right)
        sign = "" if predicate in ("eq", "ne") else "s" if type.kind == "int" else "u"
        return self.function.compare(f"icmp {sign}{predicate}", left, right)

    def _fits(self, operator: str, type: Type, left: Value, right: Value) -> Value:
        function, sign = self.function, "s" if type.kind == "int" else "u"
        name = f"llvm.{sign}{_INTEGER_OPCODES[operator]}.with.overflow.{left.type}"
        pair = function.call(f"{{ {left.type}, i1 }}", name, left, right)
        return function.binary("xor", function.compute("i1", f"extractvalue {pair}, 1"), -1)

    def _quotient(self, operation: Operation, dividend: Value, divisor: Value) -> Value:
        function, type, by = self.function, operation.type, operation.operands[1]
        if type.lanes > 1 and type.bits <= 32 and not isinstance(by, Constant):
            # No machine divides integer vectors, but a float this wide truncates to the same.
            real = (F64 if type.bits == 32 else F32).with_lanes(type.lanes)
            floats = (self.cast(x, type, real) for x in (dividend, divisor))
            return self._truncate(function.binary("fdiv", *floats), type)
        return function.binary("sdiv" if type.kind == "int" else "udiv", dividend, divisor)

    def cast(self, value: Value, source: Type, target: Type) -> Value:
        """A float that an integer cannot hold gives an unspecified value."""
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
        if F16 in (source.element, target.element):
            return self._convert_half(value, source, target)
        grows = target.bits > source.bits
        if source.is_float and target.is_float:
            return function.convert("fpext" if grows else "fptrunc", value, result)
        if target.is_float:
            return function.convert("sitofp" if source.kind == "int" else "uitofp", value, result)
        if source.is_float:
            return self._truncate(value, target)
        extend = "sext" if source.kind == "int" else "zext"
        return function.convert(extend if grows else "trunc", value, result)

    def _convert_half(self, value: Value, source: Type, target: Type) -> Value:
        """Between f32 and the bits of an f16.

        The fence, which is no instruction, keeps LLVM from merging this with the operations
        beside it into ones on `half`, some of which would call a library that is not there.
        """
        function, half = self.function, vector_of("half", source.lanes)
        if target.element == F16:
            narrow = function.convert(
                "fptrunc", self.intrinsic("arithmetic.fence", source, value), half
            )
            return function.convert("bitcast", narrow, storage_type(target))
        wide = function.convert(
            "fpext", function.convert("bitcast", value, half), storage_type(target)
        )
        return self.intrinsic("arithmetic.fence", target, wide)

    def _truncate(self, value: Value, target: Type) -> Value:
        function = self.function
        through = I32.with_lanes(target.lanes) if target.bits < 32 else target
        opcode = "fptosi" if through.kind == "int" else "fptoui"
        whole = function.convert(opcode, value, storage_type(through))
        # Out of range is poison to LLVM, and merely unspecified to us.
        frozen = function.compute(whole.type, f"freeze {whole}")
        return function.convert("trunc", frozen, storage_type(target))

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
