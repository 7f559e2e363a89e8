"""Rough cycle counts. They only rank choices, and are never shown as figures."""

from collections.abc import Callable, Iterable

from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.machine import Cycles, Machine
from kernelctl.ir.nodes import Body, Constant, Expression, For, Operation, Statement, Variable
from kernelctl.ir.operators import OPERATORS, SIMPLE
from kernelctl.ir.types import F64
from kernelctl.ir.walk import bodies, defines, reads, walk

_NARROW_RANGE = 1024  # a value that is known this closely is taken at its bound
# The kinds of statement that cost anything by themselves.
_COSTS: dict[type, Callable[[Cycles], float]] = {
    nodes.Load: lambda cycles: cycles.load,
    nodes.Store: lambda cycles: cycles.store,
    nodes.Update: lambda cycles: cycles.update,
    nodes.Atomic: lambda cycles: cycles.update,
    nodes.Allocate: lambda cycles: cycles.allocation,
    nodes.Call: lambda cycles: cycles.call,
    nodes.Index: lambda cycles: cycles.bounds_check,
    nodes.Check: lambda cycles: cycles.check,
    nodes.If: lambda cycles: cycles.branch,
    nodes.Reduce: lambda _: SIMPLE,
}


def own_cycles(statement: Statement, machine: Machine) -> float:
    """For the statement on one register, apart from its bodies."""
    if isinstance(statement, nodes.Let) and isinstance(statement.value, Operation):
        return OPERATORS[statement.value.operator].cycles
    cost = _COSTS.get(type(statement))
    return cost(machine.cycles) if cost else 0.0


def straight_cycles(statements: Iterable[Statement], machine: Machine) -> float:
    """For running each of them once."""
    return sum(own_cycles(statement, machine) for statement in statements)


def chain_cycles(body: Body, machine: Machine) -> float:
    """The latency of the longest chain of operations through the statements."""
    ready: dict[Variable, float] = {}
    for statement in walk(body):
        start = max((ready.get(x, 0.0) for x in reads(statement)), default=0.0)
        results = defines(statement) or [getattr(statement, "variable", None)]
        operation = getattr(statement, "value", None)
        if isinstance(statement, nodes.Let) and isinstance(operation, Operation):
            quickest = machine.cycles.carried_latency if operation.type.is_float else 1.0
            start += max(quickest, OPERATORS[operation.operator].cycles / SIMPLE)
        ready.update((x, start) for x in results if x)
    return max(ready.values(), default=0.0)


def iteration_cycles(loop: For, values: Values, machine: Machine) -> Expression:
    """An f64 estimate for one iteration, which can be evaluated before the loop."""
    inside = defined_in(loop)

    def trips(inner: Statement) -> Expression:
        form = longest(values.trips(inner), values, inside) if isinstance(inner, For) else None
        if form is None or not isinstance(inner, For):
            return constant(F64, machine.loops.unknown_trips)
        return apply("max", apply("divide", cast(F64, values.expression(form)), inner.step), 1.0)

    def total(body: Body, lanes: int) -> Expression:
        fixed, loops = 0.0, []
        pending = list(body)
        for statement in pending:
            # Lanes beyond one register's worth are no faster.
            fixed += own_cycles(statement, machine) / min(lanes, 8)
            if isinstance(statement, For | nodes.While):
                inner = (
                    max(lanes, statement.schedule.lanes) if isinstance(statement, For) else lanes
                )
                loops.append(apply("multiply", trips(statement), total(statement.body, inner)))
            elif not (isinstance(statement, nodes.If) and statement.rare):
                pending += [x for inner_body in bodies(statement) for x in inner_body]
            else:
                pending += statement.otherwise
        result: Expression = Constant(F64, max(fixed, machine.cycles.least_iteration))
        for part in loops:
            result = apply("add", result, part)
        return result

    return total(loop.body, loop.schedule.lanes)


def is_open_ended(loop: For, values: Values) -> bool:
    """Whether `iteration_cycles` had to guess a trip count, and so may be low by any factor."""
    inside = defined_in(loop)
    return any(
        isinstance(inner, nodes.While | nodes.Call)
        or (isinstance(inner, For) and longest(values.trips(inner), values, inside) is None)
        for inner in walk(loop.body)
    )


def longest(form: Affine, values: Values, inside: set[str]) -> Affine | None:
    """About the most that a trip count can be, in variables from outside the loop."""
    while names := [name for name in form.terms if name in inside]:
        name = max(names, key=values.order.__getitem__)
        definition, rises = values.definitions[name], form.terms[name] > 0
        operation = values.operation(values.variables[name])
        low, high = values.interval(Affine.atom(name))
        if isinstance(definition, For):
            bound = values.exact(definition.stop if rises else definition.start)
        elif operation and operation.operator in ("min", "max"):
            options = [form.replace(name, values.form(x)) for x in operation.operands]
            form = min(options, key=lambda x: sum(term in inside for term in x.terms))
            continue
        elif high - low < _NARROW_RANGE:
            bound = Affine(high if rises else low)
        elif values.form(values.variables[name]) != Affine.atom(name):
            bound = values.form(values.variables[name])
        else:
            return None
        form = form.replace(name, bound)
    return form
