"""Which outer variables a loop only accumulates into, so that parts of it can run apart."""

import math

from kernelctl.ir.build import FALSE, TRUE, constant
from kernelctl.ir.nodes import Assign, Constant, For, Let, Operation, Reduce, Update, Variable
from kernelctl.ir.operators import REDUCTIONS
from kernelctl.ir.types import Type, limits
from kernelctl.ir.walk import reads, walk

_FLOAT_IDENTITIES = {"add": -0.0, "multiply": 1.0, "fmin": math.nan, "fmax": math.nan}


def identity(operator: str, type: Type) -> Constant:
    """The value that leaves any other unchanged when combined on its right."""
    least = operator in ("min", "minimum", "fmin")
    if type.is_float:
        return constant(type, _FLOAT_IDENTITIES.get(operator, math.inf if least else -math.inf))
    low, high = limits(type.element)
    neutral = {"add": 0, "or": 0, "xor": 0, "multiply": 1, "and": -1}
    return constant(type, neutral.get(operator, high if least else low))


def is_regroupable(update: Update) -> bool:
    """Whether values may be combined with each other, in the element's type, before the element."""
    element, type = update.array.element, update.value.type
    wraps = update.operator in ("add", "multiply", "and", "or", "xor")
    return element == type or (wraps and element.is_integer and type.is_integer)


def reduction_operator(loop: For, variable: Variable) -> str | None:
    """The operator, if each iteration just combines `variable` with something free of it."""
    running = {variable.name}  # the variable, and the values on their way back into it
    operators = set()
    for statement in walk(loop.body):
        uses = [x.name for x in reads(statement) if x.name in running]
        if isinstance(statement, Assign | Reduce) and statement.variable == variable:
            if isinstance(statement, Assign) and statement.value in (TRUE, FALSE):
                operators.add("or" if statement.value == TRUE else "and")
            elif bool(uses) == isinstance(statement, Reduce):
                return None
            if isinstance(statement, Reduce):
                operators.add(statement.operator)
        elif uses:
            if not isinstance(statement, Let):
                return None
            if isinstance(statement.value, Operation):
                operators.add(_step(statement.value, running))
            running.add(statement.variable.name)
    operators.discard("select")
    return operators.pop() if len(operators) == 1 and operators <= REDUCTIONS else None


def _step(operation: Operation, running: set[str]) -> str:
    """The reduction that `operation` continues, "select" if it only chooses, or "" if neither."""
    operator = operation.operator
    flags = [isinstance(x, Variable) and x.name in running for x in operation.operands]
    if operator == "select":
        return operator if flags == [False, True, True] else ""
    if operator in ("muladd", "subtract"):
        return "add" if flags in ([False, False, True], [True, False]) else ""
    # Python's min and max skip a NaN only on the right.
    ordered = operator in ("min", "max") and operation.type.is_float
    return operator if flags == [True, False] or (flags == [False, True] and not ordered) else ""


def is_declared_reduction(loop: For, variable: Variable) -> bool:
    """Whether only `prange` reductions change it, so the source has allowed any order."""
    return not any(isinstance(x, Assign) and x.variable == variable for x in walk(loop.body))
