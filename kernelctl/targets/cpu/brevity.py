"""Which calls are provably so short that releasing the GIL would cost more than it gives."""

import math

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.walk import applies, bodies

_MOST_STATEMENTS = 20_000  # tens of microseconds at worst
_CANDIDATES = (4096, 1024, 256, 64, 16, 8, 4)


def brief_limit(definition: KernelDefinition) -> int:
    """A size such that calls with no larger dimension are brief, or -1 if there is none."""
    for limit in _CANDIDATES:
        bounds: dict[str, float] = {x.name: limit for x in definition.info.dimensions}
        if _statements(definition.body, bounds) <= _MOST_STATEMENTS:
            return limit
    return -1


def _statements(body: nodes.Body, bounds: dict[str, float]) -> float:
    """An upper bound on how many run. `bounds` holds the largest magnitudes of variables."""
    total = 0.0
    for statement in body:
        if applies(statement, "comb"):  # the one operator whose time has no bound
            return math.inf
        iterations = 1.0
        match statement:
            case nodes.While() | nodes.Print() | nodes.Call():
                return math.inf
            case nodes.Let(variable, value) if variable.type.is_integer:
                bounds[variable.name] = _magnitude(value, bounds)
            case nodes.For(variable, start, stop):
                iterations += _magnitude(start, bounds) + _magnitude(stop, bounds)
                bounds[variable.name] = iterations
        total += iterations * (1 + sum(_statements(inner, bounds) for inner in bodies(statement)))
        if total > _MOST_STATEMENTS:
            break
    return total


def _magnitude(expression: nodes.Expression, bounds: dict[str, float]) -> float:
    match expression:
        case nodes.Constant(_, value):
            return float(abs(value))
        case nodes.Variable(name):
            return bounds.get(name, math.inf)
        case nodes.Operation(_, type) if type.kind != "int":
            return math.inf  # an unsigned difference wraps to a huge number
        case nodes.Operation("add" | "subtract" | "negate" | "min" | "max", _, operands):
            return sum(_magnitude(operand, bounds) for operand in operands)
        case nodes.Operation("select", _, (_, *choices)):
            return max(_magnitude(choice, bounds) for choice in choices)
        case nodes.Operation("multiply", _, operands):
            return math.prod(max(_magnitude(operand, bounds), 1) for operand in operands)
        case nodes.Operation("floor_divide", _, (dividend, nodes.Constant(_, divisor))) if divisor:
            return _magnitude(dividend, bounds) / abs(divisor) + 1
    return math.inf
