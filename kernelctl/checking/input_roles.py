"""What a kernel does with its inputs, which tells `--check` the values that are worth trying."""

import math
from collections.abc import Iterator

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.walk import expressions, reads, variables_in, walk

_BYTE = 256
_MOST_CONSTANTS = 64


def deciding_inputs(definition: KernelDefinition) -> dict[str, list[float]]:
    """The inputs that flow into a comparison or become integers, with the constants they meet."""
    sources: dict[nodes.Expression, set[str]] = {
        x.value.base if isinstance(x.value, nodes.Array) else x.value: {x.name}
        for x in definition.info.arguments
    }

    def inputs_in(*roots: nodes.Expression) -> set[str]:
        return {name for variable in variables_in(roots) for name in sources.get(variable, ())}

    found: dict[str, dict[float, None]] = {}
    for statement in walk(definition.body):
        for operation in () if isinstance(statement, nodes.Check) else _operations(statement):
            operands = operation.operands
            is_rounded = operation.type.is_integer and any(x.type.is_float for x in operands)
            if operation.operator in COMPARISONS or is_rounded:
                met = [x.value for x in operands if isinstance(x, nodes.Constant)]
                for name in sorted(inputs_in(*operands)):
                    found.setdefault(name, {}).update(dict.fromkeys(filter(math.isfinite, met)))
        match statement:
            case nodes.Load(variable, array):
                sources[variable] = inputs_in(array.base)
            case nodes.Store() | nodes.Update():
                sources.setdefault(statement.array.base, set()).update(inputs_in(statement.value))
            case nodes.Let() | nodes.Declare() | nodes.Assign() | nodes.Reduce():
                names = inputs_in(*expressions(statement))
                sources.setdefault(statement.variable, set()).update(names)
    return {name: list(constants) for name, constants in found.items()}


def _operations(statement: nodes.Statement) -> Iterator[nodes.Operation]:
    pending = list(expressions(statement))
    for expression in pending:
        if isinstance(expression, nodes.Operation):
            pending += expression.operands
            yield expression


def compared_constants(definition: KernelDefinition) -> tuple[int, ...]:
    """The integers that the kernel compares with, and their neighbours."""
    found: dict[int, None] = {}
    for statement in walk(definition.body):
        for operation in _operations(statement):
            for operand in operation.operands if operation.operator in COMPARISONS else ():
                if isinstance(operand, nodes.Constant) and operand.type.is_integer:
                    found |= dict.fromkeys(range(operand.value - 1, operand.value + 2))
    # Those that a byte holds come up by chance.
    return tuple(sorted(sorted(found, key=lambda x: 0 <= x < _BYTE)[:_MOST_CONSTANTS]))


def offset_arrays(definition: KernelDefinition) -> set[str]:
    """Arrays that bound a loop by two elements, as in compressed rows. These have to ascend."""
    arguments = definition.info.arguments
    names = {x.value.base: x.name for x in arguments if isinstance(x.value, nodes.Array)}
    loads: dict[nodes.Variable, set[nodes.Load]] = {}  # that each variable's value comes from
    found = set()
    for statement in walk(definition.body):
        sources = {load for variable in reads(statement) for load in loads.get(variable, ())}
        match statement:
            case nodes.Load(variable, array):
                loads[variable] = {statement} if array.base in names else set()
            case nodes.Let(variable) | nodes.Declare(variable) | nodes.Assign(variable):
                loads.setdefault(variable, set()).update(sources)
            case nodes.For():
                arrays = [names[load.array.base] for load in sources if len(load.indices) == 1]
                found |= {name for name in arrays if arrays.count(name) > 1}
    return found
