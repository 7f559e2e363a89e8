"""A value of one of Numba's types, from which a typed container learns that of its items."""

from kernelctl.boundary.numba_values import PYTHON_NUMBERS
from kernelctl.boundary.records import RecordDtype
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.containers.functions import in_library
from kernelctl.frontend.context import Context
from kernelctl.frontend.source.symbols import scalar_type_of
from kernelctl.frontend.values import NONE, Scalar, Static, Tuple, Value, describe
from kernelctl.ir import build
from kernelctl.language import numba_types as types


def sample_for(context: Context, type: Value) -> Value:
    """None for a type, such as a class's, that is left to inference."""
    symbol = type.symbol if isinstance(type, Static) else None
    if scalar := scalar_type_of(symbol):
        symbol = types.SCALARS[scalar.element]
    if isinstance(symbol, RecordDtype):
        return NONE
    if not isinstance(symbol, types.Type):
        hint = "write types.int64 or types.float64[:], or name any other type outside the function"
        raise context.error(f"expected one of Numba's types, not {describe(type)}", hint)
    match symbol:
        case types.Scalar(element=element):
            return Scalar(build.constant(element, 0), weak=symbol in PYTHON_NUMBERS)
        case types.Array(dtype=types.Scalar(element=element)):
            return arrays.allocate(context, element, [build.ZERO] * symbol.ndim)
        case types.BaseTuple():
            items = tuple([sample_for(context, Static(x)) for x in symbol.types])
            return NONE if NONE in items else Tuple(items)
        case types.ListType():
            return in_library(context, "typed.empty_list", Static(symbol.item_type))
        case types.DictType():
            pair = Static(symbol.key_type), Static(symbol.value_type)
            return in_library(context, "typed.empty_dict", *pair)
    return Static("") if symbol == types.TEXT else NONE
