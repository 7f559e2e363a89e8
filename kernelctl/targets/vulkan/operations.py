"""Legal operators as SPIR-V instructions, one each."""

from collections.abc import Sequence

from kernelctl.errors import InternalError
from kernelctl.ir.nodes import Constant, Operation
from kernelctl.ir.types import Type
from kernelctl.targets.vulkan.function import SpirvFunction
from kernelctl.targets.vulkan.grammar import Capability, Decoration, Glsl, Op, Scope
from kernelctl.targets.vulkan.module import Id

_INTEGER: dict[str, Op | Glsl] = {
    "add": Op.IAdd,
    "subtract": Op.ISub,
    "multiply": Op.IMul,
    "negate": Op.SNegate,
    "and": Op.BitwiseAnd,
    "or": Op.BitwiseOr,
    "xor": Op.BitwiseXor,
    "not": Op.Not,
    "shift_up": Op.ShiftLeftLogical,
    "equal": Op.IEqual,
    "not_equal": Op.INotEqual,
}
# By the kind of the first operand.
_INSTRUCTIONS: dict[str, dict[str, Op | Glsl]] = {
    "int": {
        **_INTEGER,
        "shift_down": Op.ShiftRightArithmetic,
        "min": Glsl.SMin,
        "max": Glsl.SMax,
        "less": Op.SLessThan,
        "less_equal": Op.SLessThanEqual,
        "greater": Op.SGreaterThan,
        "greater_equal": Op.SGreaterThanEqual,
    },
    "uint": {
        **_INTEGER,
        "quotient": Op.UDiv,
        "shift_down": Op.ShiftRightLogical,
        "min": Glsl.UMin,
        "max": Glsl.UMax,
        "less": Op.ULessThan,
        "less_equal": Op.ULessThanEqual,
        "greater": Op.UGreaterThan,
        "greater_equal": Op.UGreaterThanEqual,
    },
    "float": {
        "add": Op.FAdd,
        "subtract": Op.FSub,
        "multiply": Op.FMul,
        "negate": Op.FNegate,
        "device_divide": Op.FDiv,
        "device_sqrt": Glsl.Sqrt,
        "estimate_rsqrt": Glsl.InverseSqrt,
        "absolute": Glsl.FAbs,
        "floor": Glsl.Floor,
        "ceil": Glsl.Ceil,
        "trunc": Glsl.Trunc,
        "rint": Glsl.RoundEven,
        "muladd": Glsl.Fma,
        "equal": Op.FOrdEqual,
        "not_equal": Op.FUnordNotEqual,
        "less": Op.FOrdLessThan,
        "less_equal": Op.FOrdLessThanEqual,
        "greater": Op.FOrdGreaterThan,
        "greater_equal": Op.FOrdGreaterThanEqual,
    },
    "bool": {
        "and": Op.LogicalAnd,
        "or": Op.LogicalOr,
        "xor": Op.LogicalNotEqual,
        "not": Op.LogicalNot,
        "select": Op.Select,
    },
    "pointer": {"advance": Op.IAdd, "equal": Op.IEqual, "not_equal": Op.INotEqual},
}
# By the kind of the source and whether the target is a float, or else by the target's kind.
_CONVERSIONS = {
    ("int", False): Op.SConvert,
    ("uint", False): Op.UConvert,
    ("int", True): Op.ConvertSToF,
    ("uint", True): Op.ConvertUToF,
    ("float", True): Op.FConvert,
}
_TRUNCATIONS = {"int": Op.ConvertFToS, "uint": Op.ConvertFToU}
_OVERFLOWING = frozenset(["add", "subtract", "multiply", "negate", "not", "shift_up"])


def translate(function: SpirvFunction, operation: Operation, operands: Sequence[Id]) -> Id:
    operator, type, module = operation.operator, operation.type, function.module
    source = operation.operands[0].type
    match operator:
        case "cast":
            return convert(function, operands[0], source, type)
        case "bitcast":
            if type.held_as.is_float == source.held_as.is_float:
                return _wrapped(function, operands[0], type)
            return function.compute(Op.Bitcast, type, *operands)
        case "pack2" | "pack4":
            return function.compute(Op.CompositeConstruct, type, *operands)
        case "extract":
            lane = operation.operands[1]
            assert isinstance(lane, Constant)
            return function.compute(Op.CompositeExtract, type, operands[0], lane.value)
        case "shuffle_xor":
            module.capabilities.add(Capability.GroupNonUniformShuffle)
            scope, mask = function.word(Scope.Subgroup), function.word(*operation.detail)
            return function.compute(Op.GroupNonUniformShuffleXor, type, scope, *operands, mask)
    if operator not in _INSTRUCTIONS[source.kind]:
        raise InternalError(f"{operator} on {source} should have been replaced by a pass")
    result = function.compute(_INSTRUCTIONS[source.kind][operator], type, *operands)
    if source.is_float:
        return _exact(function, result)
    return _wrapped(function, result, type) if operator in _OVERFLOWING else result


def _wrapped(function: SpirvFunction, value: Id, type: Type) -> Id:
    """The low bits that a narrow integer keeps, extended to fill their register."""
    if not type.is_integer or type.bits >= 32:
        return value
    if type.kind == "uint":
        return function.compute(Op.BitwiseAnd, type, value, function.word((1 << type.bits) - 1))
    field = function.word(0), function.word(type.bits)
    return function.compute(Op.BitFieldSExtract, type, value, *field)


def _exact(function: SpirvFunction, result: Id) -> Id:
    """Without this a driver may fuse and reassociate, and drop a rounding between two casts."""
    function.module.decorate(result, Decoration.NoContraction)
    return result


def convert(function: SpirvFunction, value: Id, source: Type, target: Type) -> Id:
    """Between numbers. A float that an integer cannot hold gives an unspecified value."""
    if function.module.scalar(source) != function.module.scalar(target):
        op = _CONVERSIONS.get((source.kind, target.is_float)) or _TRUNCATIONS[target.kind]
        value = function.compute(op, target, value)
        if source.is_float or target.is_float:
            _exact(function, value)
    return _wrapped(function, value, target)
