"""Rough cycle counts. They only rank choices, and are never shown as figures."""

from kernelctl.ir import nodes
from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.nodes import Body, Constant, Expression, For, Operation, Statement
from kernelctl.ir.operators import LIBRARY
from kernelctl.ir.types import F64
from kernelctl.ir.walk import bodies
from kernelctl.passes.analysis.values import Values, defined_in

SIMPLE = 0.35
_OPERATORS = {**dict.fromkeys(LIBRARY, 10.0), "divide": 3.5, "sqrt": 5.0}
_OPERATORS |= {"floor_divide": 6.0, "modulo": 6.0}
_STATEMENTS = {nodes.Load: 0.5, nodes.Store: 1.0, nodes.Update: 1.5, nodes.Allocate: 20.0}
_STATEMENTS |= {nodes.Index: 0.7, nodes.Check: 0.5, nodes.If: 0.7, nodes.Reduce: SIMPLE}

# Guessing high costs a few microseconds of waking threads; guessing low could idle them for hours.
_UNKNOWN_TRIPS = 1024


def own_cycles(statement: Statement) -> float:
    """For the statement on one register, apart from its bodies."""
    if isinstance(statement, nodes.Let) and isinstance(statement.value, Operation):
        return _OPERATORS.get(statement.value.operator, SIMPLE)
    return _STATEMENTS.get(type(statement), 0.0)


def iteration_cycles(loop: For, values: Values) -> Expression:
    """An f64 estimate for one iteration, which can be evaluated before the loop."""
    inside = defined_in(loop)

    def trips(inner: Statement) -> Expression:
        if isinstance(inner, For):
            form = values.trips(inner)
            # A bound that follows an enclosing loop counts at its longest.
            while names := [x for x in form.terms if isinstance(values.definitions.get(x), For)]:
                if not (names := [name for name in names if name in inside]):
                    break
                outer = values.definitions[names[0]]
                assert isinstance(outer, For)
                edge = outer.stop if form.terms[names[0]] > 0 else outer.start
                form = form.replace(names[0], values.exact(edge))
            if not form.mentions(inside):
                return apply("max", cast(F64, values.expression(form)), 1.0)
        return constant(F64, _UNKNOWN_TRIPS)

    def total(body: Body, lanes: int) -> Expression:
        fixed, loops = 0.0, []
        pending = list(body)
        for statement in pending:
            # Lanes beyond one register's worth are no faster.
            fixed += own_cycles(statement) / min(lanes, 8)
            if isinstance(statement, For | nodes.While):
                inner = (
                    max(lanes, statement.schedule.lanes) if isinstance(statement, For) else lanes
                )
                loops.append(apply("multiply", trips(statement), total(statement.body, inner)))
            elif not (isinstance(statement, nodes.If) and statement.rare):
                pending += [x for inner_body in bodies(statement) for x in inner_body]
            else:
                pending += statement.otherwise
        result: Expression = Constant(F64, max(fixed, 0.1))
        for part in loops:
            result = apply("add", result, part)
        return result

    return total(loop.body, loop.schedule.lanes)
