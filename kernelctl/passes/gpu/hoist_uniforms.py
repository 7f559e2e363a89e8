"""Hoist out of a launch what all its threads would compute alike, so that the host passes it in.

launch:                              q = n // m
    y[i] = x[i] * (n // m)     =>    launch: y[i] = x[i] * q
"""

from kernelctl.ir.nodes import Body, If, Let, Operation, Parallel, Statement
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import (
    bodies,
    free_variables,
    reads,
    transform,
    transform_outermost,
    variables_in,
)
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.context import Context

_ON_THE_DEVICE = ("shuffle_xor", "pack2", "pack4")


def hoist_uniforms(body: Body, _: Context, decisions: Decisions) -> Body:
    tuning = decisions.capabilities.tuning
    operations = {
        **dict.fromkeys(("floor_divide", "modulo"), tuning.integer_division_operations),
        **dict.fromkeys(("divide", "sqrt"), tuning.float_division_operations),
        **dict.fromkeys(("cast", "bitcast"), 0),
    }

    def change(launch: Statement) -> Body | None:
        if not isinstance(launch, Parallel):
            return None
        costs = {variable.name: 0 for variable in free_variables((launch,))}
        uniform: dict[str, Let] = {}
        for let in _usual(launch.body):
            if isinstance(let, Let) and _is_portable(let):
                operands = [costs.get(variable.name) for variable in reads(let)]
                if None not in operands:
                    own = operations.get(getattr(let.value, "operator", "cast"), 1)
                    costs[let.variable.name] = own + sum(filter(None, operands))
                    uniform[let.variable.name] = let
        pending = [x for x in uniform if costs[x] >= tuning.worth_a_parameter]
        chosen = set(pending)
        for name in pending:
            needed = {x.name for x in variables_in([uniform[name].value]) if x.name in uniform}
            pending += needed - chosen
            chosen |= needed
        moved = {let: () for name, let in uniform.items() if name in chosen}
        return (*moved, *transform((launch,), moved.get))  # type: ignore[arg-type]

    return transform_outermost(body, change)


def _usual(body: Body) -> list[Statement]:
    """The statements in order, but for those of rare branches."""
    found: list[Statement] = []
    for statement in body:
        found.append(statement)
        rare = isinstance(statement, If) and statement.rare
        for inner in bodies(statement)[rare:]:
            found += _usual(inner)
    return found


def _is_portable(let: Let) -> bool:
    """The host has no vectors, and its pointers are whole blocks."""
    computed = isinstance(let.value, Operation) and let.value.operator not in _ON_THE_DEVICE
    return computed and let.variable.type != POINTER
