"""Induction variables: count a `while` loop that one of them ends, and put each in closed form.

    while i < n:                         for t in range(n - i0):
        out[k] = x[i]              =>        out[k0 + 2 * t] = x[i0 + t]
        i += 1; k += 2                   i, k = i0 + trips, k0 + 2 * trips

The loop then carries nothing, and its indices are affine, so their checks can be hoisted. Integers
wrap, so the closed form is exact even where the sum overflows.
"""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.values import MAX_STEPS, Values, defined_in
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import (
    FALSE,
    TRUE,
    ZERO,
    add,
    apply,
    cast,
    divide_up,
    multiply,
    select,
    subtract,
    trip_count,
)
from kernelctl.ir.effects import ALLOCATE, ORDINARY, READ, WRITE, does_only, may
from kernelctl.ir.loops import Loop
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    If,
    Leave,
    Let,
    Operation,
    Reduce,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.operators import OPPOSITES
from kernelctl.ir.types import I64, U64, limits
from kernelctl.ir.walk import (
    bodies,
    changed_variables,
    contains,
    escaping_labels,
    splice,
    substitute,
    transform,
    walk,
    with_bodies,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.folding import fold
from kernelctl.transforms.limits import INDUCTION_DEPTH
from kernelctl.transforms.simplify import simplify

# For each order, the sign of the step that ends it, and whether it holds at the bound.
_ORDERS = {"less": (1, 0), "less_equal": (1, 1), "greater": (-1, 0), "greater_equal": (-1, 1)}


class _Carried(NamedTuple):
    """An integer that every iteration assigns."""

    variable: Variable
    current: Variable  # its value as an iteration starts
    following: Affine  # and as it ends

    @property
    def step(self) -> Affine:
        return self.following - Affine.atom(self.current.name)


def _carried(loop: Loop, values: Values) -> list[_Carried]:
    changed = [x for x in changed_variables(loop.body) if x.type.is_integer]
    if not changed:
        return []
    snapshots: dict[Expression, Variable] = {}
    last: dict[Variable, Expression] = {}
    irregular: set[Variable] = set()
    for statement in loop.body:
        if isinstance(statement, Let) and statement.value in changed:
            snapshots.setdefault(statement.value, statement.variable)
        elif isinstance(statement, Assign):
            last[statement.variable] = statement.value
        elif isinstance(statement, Reduce) or bodies(statement):
            irregular.update(changed_variables((statement,)))
    regular = (x for x in changed if x in snapshots and x not in irregular)
    return [_Carried(x, snapshots[x], values.form(last[x])) for x in regular]


def substitute_inductions(body: Body, context: Context) -> Body:
    """An inner loop's closed form may make an induction of the loop around it."""
    for _ in range(INDUCTION_DEPTH):
        if (closed := _substituted(body, context)) is body:
            break
        body = simplify(closed, context)
    return body


def _substituted(body: Body, context: Context) -> Body:
    values = context.values(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.parallel or loop.schedule.cold or loop.step != 1:
            return None
        if values.definitions[loop.variable.name] is not loop:
            return None  # what is inside it has changed, so it waits for the next round
        carried = _carried(loop, values)
        inside = defined_in(loop) if carried else set()
        before: list[Statement] = []
        after: list[Statement] = []
        for each in carried:
            variable, own, span = each.variable, loop.variable.name, loop.span
            first = context.names.variable(variable.type, variable.name)
            if not each.step.mentions(inside):
                step, origin = values.expression(each.step), cast(I64, first)
                done, trips = subtract(loop.variable, loop.start), _trips(loop, values)
                current, final = (add(origin, multiply(x, step)) for x in (done, trips))
                after.append(Assign(variable, cast(variable.type, final), span))
                loop = _assigning_at_exits(loop, each)
            elif each.following.coefficient(own) and not _varies(each, loop, inside):
                # It trails the counter, as in `previous = i`. The first iteration is then peeled.
                earlier = values.expression(each.following - each.following.coefficient(own))
                current = select(
                    apply("equal", loop.variable, loop.start), cast(I64, first), earlier
                )
            else:
                continue
            before.append(Let(first, variable, span))
            loop = _defining(loop, each.current, cast(variable.type, current))
        return (*before, loop, *after) if before else None

    return transform(body, change)


def _varies(carried: _Carried, loop: For, inside: set[str]) -> bool:
    """Whether peeling could not make it affine in the counter."""
    others = carried.following.without(loop.variable.name)
    return others.mentions(inside) or contains(loop.body, For, While)


def _trips(loop: For, values: Values) -> Expression:
    trips = values.trips(loop)
    return values.expression(trips) if values.interval(trips)[0] >= 0 else trip_count(loop)


def _defining(loop: For, variable: Variable, value: Expression) -> For:
    def change(x: Statement) -> Body | None:
        return (replace(x, value=value),) if isinstance(x, Let) and x.variable == variable else None

    return replace(loop, body=splice(loop.body, change))


def _assigning_at_exits(loop: For, carried: _Carried) -> For:
    """The loop, with the variable set only where it ends early."""
    exits = escaping_labels(loop.body)
    latest: Expression = carried.current

    def at_exit(leave: Statement) -> Body | None:
        if isinstance(leave, Leave) and leave.label in exits:
            return Assign(carried.variable, latest, leave.span), leave
        return None

    def change(statement: Statement) -> Body:
        nonlocal latest
        if isinstance(statement, Assign) and statement.variable == carried.variable:
            latest = statement.value
            return ()
        return transform((statement,), at_exit) if exits else (statement,)

    return replace(loop, body=splice(loop.body, change))


def count_loops(body: Body, context: Context) -> Body:
    """Only innermost loops over arrays, since those are the ones whose checks and lanes matter."""
    if not contains(body, While):
        return body
    values = context.values(body)

    def visit(statements: Body, outer: dict[Variable, Expression]) -> Body:
        held = dict(outer)  # what each mutable variable is known to hold

        def change(statement: Statement) -> Body | None:
            match statement:
                case Declare(variable, value) | Assign(variable, value) if value:
                    held[variable] = value
                case Let(snapshot, Variable(mutable=True) as variable):
                    held[variable] = snapshot
                case _ if bodies(statement) or isinstance(statement, Reduce):
                    entering = dict(held)
                    for variable in changed_variables((statement,)):
                        held.pop(variable, None)
                    if isinstance(statement, While) and not contains(statement.body, For, While):
                        return _counted(statement, entering, values, context)
                    within = held if isinstance(statement, For | While) else entering
                    return (with_bodies(statement, lambda inner: visit(inner, within)),)
            return None

        return splice(statements, change)

    return visit(body, {})


def _counted(
    loop: While, held: dict[Variable, Expression], values: Values, context: Context
) -> Body | None:
    if not (does_only(loop.body, ORDINARY & ~ALLOCATE) and may(loop.body, READ | WRITE)):
        return None
    inside = defined_in(loop)
    counters = {x.current: x for x in _carried(loop, values) if not x.step.terms}
    for test in loop.body if counters else ():
        if not isinstance(test, Let) or not isinstance(order := test.value, Operation):
            continue
        if order.operator not in _ORDERS:
            continue
        for (current, bound), side in (order.operands, 1), (order.operands[::-1], -1):
            counter = counters.get(current) if isinstance(current, Variable) else None
            if counter is None or getattr(bound, "name", "") in inside or bound.type == U64:
                continue
            step = counter.step.constant
            holds = step * side * _ORDERS[order.operator][0] > 0  # until the loop ends
            reaches = _ORDERS[order.operator if holds else OPPOSITES[order.operator]][1]
            exit = _first_exit(loop.body, {test.variable.name: FALSE if holds else TRUE})
            if not (step and exit) or _may_wrap(bound, step, reaches, values):
                continue
            first = held.get(counter.variable, counter.variable)
            stop = _count(first, bound, step, reaches, values)
            work = For(context.names.variable(I64), ZERO, stop, loop.body, False, loop.span)
            work = replace(work, origin=loop.origin)
            return _defining(work, test.variable, TRUE if holds else FALSE), exit
    return None


def _may_wrap(bound: Expression, step: int, reaches: int, values: Values) -> bool:
    """Whether the step that passes the bound may also pass the end of its type."""
    (low, high), (least, most) = values.range_of(bound), limits(bound.type)
    return high + step + reaches - 1 > most if step > 0 else low + step - reaches + 1 < least


def _count(
    first: Expression, bound: Expression, step: int, reaches: int, values: Values
) -> Expression:
    """How many values from `first` on come before the bound. Negative means none."""
    low, high = (first, bound) if step > 0 else (bound, first)
    gap = values.exact(high) - values.exact(low) + reaches
    (least, most), (floor, ceiling) = values.interval(gap), limits(I64)
    if floor + (abs(step) > 1) <= least and most <= ceiling:
        length = values.expression(gap)
        return divide_up(length, abs(step)) if abs(step) > 1 else length
    last = cast(U64, add(subtract(cast(I64, high), cast(I64, low)), reaches - 1))
    steps = apply("min", apply("floor_divide", last, abs(step)), MAX_STEPS)
    runs = apply("less_equal" if reaches else "less", low, high)
    return select(runs, add(cast(I64, steps), 1), ZERO)


def _first_exit(body: Body, known: dict[str, Expression]) -> Leave | None:
    """The exit that an iteration takes before it does anything, given some of its values."""
    local = {x.variable for x in walk(body) if isinstance(x, Declare)}
    pending = list(body[::-1])
    while pending:
        match statement := pending.pop():
            case Leave():
                return replace(statement)
            case Let(variable) if variable.name in known:
                pass
            case Let(variable, value) | Assign(variable, value) | Declare(variable, value) if (
                not variable.mutable or variable in local
            ):
                value = value and substitute(value, known)
                while isinstance(value, Operation) and (simpler := fold(value, _unknown)) != value:
                    value = simpler
                known.pop(variable.name, None)
                if isinstance(value, Constant):
                    known[variable.name] = value
            case If(condition, then, otherwise) if substitute(condition, known) in (TRUE, FALSE):
                pending += (then if substitute(condition, known) == TRUE else otherwise)[::-1]
            case _:
                break
    return None


def _unknown(_: Expression) -> None:
    return None
