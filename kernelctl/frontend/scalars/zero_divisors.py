"""Let `np.where` discard a quotient whose divisor is zero, as NumPy programs do.

A division keeps its check unless its result can leave the kernel only through a side of a `where`.
It then gives NumPy's 0, and the check moves to each use of what `where` chose. That follows the
result through expressions and single assignments. Once it is in an array, or in a variable that
changes, the 0 stands.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import choose, either, negation, operate
from kernelctl.ir import build, nodes
from kernelctl.ir.nodes import Body, Check, Expression, Let, Operation, Statement, Variable
from kernelctl.ir.types import BOOL, POINTER
from kernelctl.ir.walk import (
    defines,
    expressions,
    reads,
    splice,
    variables_in,
    walk,
    with_bodies,
    with_expressions,
)

DISCARDABLE = "<discardable>"  # the subject of such a division's site, for the reference

# For each divisor, when a value comes from dividing by it while it is zero.
Taint = dict[Variable, Expression]

_DEFINITIONS = Let | nodes.Index | nodes.Load


def defer_checks(context: Context, body: Body) -> Body:
    if not (context.divisors and context.choices):
        return body
    checks = {
        divisor: statement
        for statement in walk(body)
        if isinstance(statement, Check)
        for divisor in variables_in([statement.condition])
        if divisor in context.divisors and statement.condition == operate("not_equal", divisor, 0)
    }
    flow = _Flow(context, body)
    # By place, since the two halves of a `divmod` go together.
    chosen = {check.span for x, check in checks.items() if x in flow.chosen}
    deferred = {
        x: check for x, check in checks.items() if check.span in chosen and x not in flow.used
    }
    return _Mover(context, deferred, flow).body(body) if deferred else body


def _sides(context: Context, expression: Expression) -> tuple[Expression, ...] | None:
    """The condition and the two sides, if it is a `where`."""
    match expression:
        case Operation("select", _, (Variable() as test, _, _)) if test in context.choices:
            return expression.operands
    return None


def _target(statement: Statement) -> Variable | None:
    """The variable, or the pointer to the array, that takes in what the statement reads."""
    if isinstance(statement, nodes.Store | nodes.Update):
        return statement.array.base
    if isinstance(statement, _DEFINITIONS | nodes.Declare | nodes.Assign | nodes.Reduce):
        return statement.variable
    return None


class _Flow:
    """Where values go. A pointer stands for all the elements behind it."""

    def __init__(self, context: Context, body: Body) -> None:
        self._context = context
        self._sites = list(context.sites)
        self._sources: dict[Variable, set[Variable]] = defaultdict(set)
        self._sides: set[Variable] = set()
        seen: set[Variable] = set()
        defined = {x for statement in walk(body) for x in defines(statement)}
        for statement in walk(body):
            inputs = set(self._outside_sides(expressions(statement)))
            seen |= {x for x in reads(statement) if x.type == POINTER} - defined  # the arguments
            if (target := _target(statement)) is None:
                seen |= inputs if self.acts(statement) else set()
                continue
            self._sources[target] |= inputs
            for other in inputs if target.type == POINTER else ():
                if other.type == POINTER:
                    self._sources[other].add(target)
        self.used = self._with_sources(seen)  # these can be seen with no `where` on the way
        self.chosen = self._with_sources(self._sides)

    def acts(self, statement: Statement) -> bool:
        """Whether it uses what it reads. The language's own checks only guard another use."""
        if isinstance(statement, Check):
            return self._sites[statement.site].kind in ("assert", "raise")
        return _target(statement) is None

    def _outside_sides(self, roots: Iterable[Expression]) -> Iterator[Variable]:
        pending = list(roots)
        for expression in pending:
            if parts := _sides(self._context, expression):
                pending.append(parts[0])
                self._sides.update(variables_in(parts[1:]))
            elif isinstance(expression, Operation):
                pending += expression.operands
            elif isinstance(expression, Variable):
                yield expression

    def _with_sources(self, variables: set[Variable]) -> set[Variable]:
        found, pending = set(variables), list(variables)
        for variable in pending:
            pending += self._sources[variable] - found
            found |= self._sources[variable]
        return found


class _Mover:
    def __init__(self, context: Context, checks: dict[Variable, Check], flow: _Flow) -> None:
        self.context, self.flow, self.old_checks = context, flow, set(checks.values())
        sites = list(context.sites)
        self.checks = {}
        for divisor, check in checks.items():
            site = sites[check.site]._replace(subject=DISCARDABLE)
            number = context.sites.setdefault(site, len(context.sites))
            self.checks[divisor] = replace(check, site=number)
        self.taints: dict[Variable, Taint] = {}

    def body(self, body: Body) -> Body:
        return splice(body, self.statement)

    def statement(self, statement: Statement) -> Iterator[Statement]:
        if statement in self.old_checks:
            return
        taint, target = self.taint(*expressions(statement)), _target(statement)
        if isinstance(statement, _DEFINITIONS):
            own = self.taints[statement.variable] = {}
            for divisor, condition in taint.items():
                own[divisor] = variable = self.context.names.variable(BOOL)
                yield Let(variable, condition, statement.span)
        elif target in self.flow.used or self.flow.acts(statement):
            for divisor, condition in taint.items():
                yield replace(self.checks[divisor], condition=negation(condition))
        if target in self.checks:
            self.taints[target][target] = operate("equal", target, 0)
        yield with_bodies(with_expressions(statement, self.with_zeros), self.body)

    def taint(self, *roots: Expression) -> Taint:
        result: Taint = {}
        for root in roots:
            for divisor, condition in self._taint(root).items():
                result[divisor] = either(result.get(divisor, build.FALSE), condition)
        return result

    def _taint(self, expression: Expression) -> Taint:
        if isinstance(expression, Variable):
            return self.taints.get(expression, {})
        if not (parts := _sides(self.context, expression)):
            return self.taint(*getattr(expression, "operands", ()))
        own, *sides = map(self._taint, parts)
        return {
            divisor: either(
                own.get(divisor, build.FALSE),
                choose(parts[0], *(side.get(divisor, build.FALSE) for side in sides)),
            )
            for divisor in own | sides[0] | sides[1]
        }

    def with_zeros(self, expression: Expression) -> Expression:
        """The IR leaves the result unspecified."""
        if not isinstance(expression, Operation):
            return expression
        new = replace(expression, operands=tuple(map(self.with_zeros, expression.operands)))
        if new.operator in ("floor_divide", "modulo") and new.operands[1] in self.checks:
            return choose(operate("equal", new.operands[1], 0), build.constant(new.type, 0), new)
        return new
