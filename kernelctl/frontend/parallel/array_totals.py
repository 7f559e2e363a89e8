"""Reduces the arrays that a `prange` rebinds, by updating a copy in place.

for i in prange(m):              total = r.copy()
    r = r + a[i]          =>     for i in prange(m): total += a[i]
                                 r = total, if any iteration got that far
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elementwise, stores
from kernelctl.frontend.arrays.arguments import operand_of
from kernelctl.frontend.arrays.pending import shape_of, stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.reductions import Step, family_of, step_type, variable_steps
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.values import Scalar, View
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.nodes import Declare, Reduce, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, Type

Steps = dict[ast.stmt, list[Step]]

_FIXED = ("shape", "size", "ndim")  # what the loop may read of such an array


def _steps(context: Context, loop: ast.For, name: str, statements: list[ast.stmt]) -> Steps | None:
    """None unless the loop only folds values into the array, with one operator."""
    if not all(isinstance(x, ast.Assign) and x not in context.overrides for x in statements):
        return None
    found = {x: variable_steps(context, x) or [] for x in statements}
    steps = [step for each in found.values() for step in each]
    families = {family_of(step.operator) for step in steps}
    if not all(found.values()) or len(families) > 1 or families & {"min", "max"}:
        return None
    parents, nodes = context.frame.function.parents, (x for y in loop.body for x in ast.walk(y))
    uses = [x for x in nodes if type(x) is ast.Name and x.id == name]
    uses = [x for x in uses if getattr(parents[x], "attr", None) not in _FIXED]
    return found if len(uses) == 2 * len(found) and not any(x.logical for x in steps) else None


def with_array_totals(context: Context, loop: ast.For, lower: Callable[[], None]) -> None:
    """`lower` the loop, whose statements of that form are in `context.overrides` meanwhile."""
    totals: dict[str, Steps] = {}
    starts: dict[str, Any] = {}
    for name, statements in context.flow.assigned(loop).items():
        start = context.variables.get(name)
        if isinstance(start, View) and (steps := _steps(context, loop, name, statements)):
            totals[name], starts[name] = steps, start
    if not totals:
        return lower()
    key = context.frame.path, position(loop), "arrays", *(x.element for x in starts.values())
    types = context.loop_types.setdefault(key, {x: start.element for x, start in starts.items()})
    rewind, outer = context.checkpoint(), context.overrides
    while True:
        used, copies, flags, own = dict(types), {}, {}, dict[ast.stmt, Any]()
        for name, steps in totals.items():
            copy: Any = elementwise.converted(context, starts[name], types[name])
            context.variables[name] = copies[name] = stored(context, copy, name).called(name)
            flags[name] = context.names.variable(BOOL, mutable=True)
            context.emit(Declare(flags[name], FALSE, context.span))
            own |= dict.fromkeys(
                steps, partial(_fold, context, steps, copies[name], flags[name], types)
            )
        context.overrides = outer | own
        try:
            lower()
        finally:
            context.overrides = outer
        if types == used:
            break
        rewind()
    for name, flag in flags.items():
        sides = partial(copies.__getitem__, name), partial(starts.__getitem__, name)
        context.variables[name] = branch(context, context.let(flag), *sides)


def _fold(
    context: Context,
    steps: Steps,
    total: View,
    flag: Variable,
    types: dict[str, Type],
    statement: Any,
) -> None:
    def lower(context: Context, statement: Any) -> None:
        for operator, operand, _ in steps[statement]:
            term = operand_of(context, context.operand(operand))
            term = context.rules.array_term(context, types[total.name], term)
            if len(shape_of(term)) > len(total.shape):
                message = (
                    f"a prange cannot reduce a {len(shape_of(term))}-D array into {total.name!r}"
                )
                raise context.error(message, "start it with the result's shape")
            type = promoted_type(term) if isinstance(term, Scalar) else ScalarType(term.element)
            wider = step_type(context, operator, ScalarType(types[total.name]), type).element
            types[total.name] = wider
            if wider == total.element:
                stores.fold_into(context, total, operator, term)
        context.emit(Reduce(flag, "or", TRUE, context.span))

    context.visit(statement, lower)
