"""Split off the iterations of a loop in which a slice is cut short by the end of its array.

    for j in range(n):                       for j in those before the middle: as it was
        low = min(j, m)                =>    for j in range(0, min(n, m - w + 1)):
        high = min(j + w, m)                     for k in range(w): ... x[j + k]
        for k in range(high - low): ...      for j in those after it: as it was

This is index-set splitting. In the middle every window has one width, so neighbouring iterations
can share the lanes. The same goes for a loop that chooses, by a size that it does not change,
between a small scratch array and code that can have no lanes: the middle is then all or nothing.
"""

from dataclasses import replace
from functools import partial, reduce
from itertools import takewhile

from kernelctl.analysis.legality import carried_obstacle
from kernelctl.analysis.scratch import MOST_INTERLEAVED, is_small
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ZERO, add, apply, cast, conjunction, integer, select
from kernelctl.ir.effects import CALL, may
from kernelctl.ir.nodes import (
    Allocate,
    Body,
    Expression,
    For,
    If,
    Let,
    Operation,
    Schedule,
    Statement,
    Variable,
)
from kernelctl.ir.types import I64, U64
from kernelctl.ir.walk import clone, transform, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import REPEATED_DEPTH, SPLIT_STATEMENTS

_TAME = 1 << 50  # the middle is empty unless its variables are this small, so that no sum overflows
_STEEPEST = 1 << 8  # of a coefficient, likewise


def split_windows(body: Body, context: Context) -> Body:
    if context.settings.lanes == 1 or context.info.specialisation.serial:
        return body
    values = context.values(body)
    pranges = [x for x in walk(body) if isinstance(x, For) and x.parallel]

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        if loop.schedule.cold:
            return (loop,)
        inside = list(walk(loop.body))
        if len(inside) > SPLIT_STATEMENTS:
            return None
        middle = _Middle(loop, values)
        if not (middle.has_window or middle.has_choice):
            return None
        loops = [x for x in inside if isinstance(x, For) and not x.schedule.cold]
        if any(_Middle(x, values).has_window for x in loops):
            return None
        fast = replace(loop, body=transform(loop.body, middle.rewritten))
        if carried_obstacle(fast, context.settings.fast_math):
            return None
        if not middle.suits_lanes(fast, any(loop in walk(x.body) for x in pranges)):
            return None
        note = "a test before the loop finds the iterations whose windows are whole and small"
        context.remark("hoist", loop.span, note)
        return _split(loop, fast, middle, context)

    return transform_outermost(body, change)


def _split(loop: For, fast: For, middle: "_Middle", context: Context) -> Body:
    """Both edges are one copy of the loop, which runs twice."""
    names, span = context.names, loop.span
    if not middle.needs:
        return (If(conjunction(middle.conditions), clone((fast,), names), (loop,), span),)
    low, high, side = (names.variable(I64, x) for x in ("low", "high", "side"))
    firsts, ends = middle.limits()
    first = apply("min", reduce(partial(apply, "max"), firsts, loop.start), loop.stop)
    end = apply("max", reduce(partial(apply, "min"), ends, loop.stop), low)
    is_possible, is_before = conjunction(middle.tests()), apply("equal", side, 0)
    start, stop = select(is_before, loop.start, high), select(is_before, low, loop.stop)
    turn = (
        replace(loop, start=start, stop=stop),
        If(is_before, clone((replace(fast, start=low, stop=high),), names), (), span),
    )
    return (
        Let(low, select(is_possible, first, loop.stop), span),
        Let(high, select(is_possible, end, loop.stop), span),
        For(side, ZERO, integer(2), turn, False, span, 1, Schedule(strips=True), loop.origin),
    )


class _Middle:
    """What a loop's body comes to where no bound that moves with its counter is clamped."""

    def __init__(self, loop: For, values: Values) -> None:
        self._loop, self._values = loop, values
        self._counter = loop.variable.name
        self._inside = defined_in(loop) - {self._counter}
        self._forms: dict[str, Affine] = {}  # of the clamps
        self._changes: dict[Statement, Body] = {}
        self._arms: dict[Expression, bool] = {}  # the outcome of each condition that is tested
        self.needs: list[Affine] = []  # forms in the counter that must not be negative
        self.conditions: list[Expression] = []
        self.has_window = self.has_choice = False
        for statement in walk(loop.body):
            if isinstance(statement, Let) and statement.variable.type == I64:
                self._resolve(statement)
        for statement in walk(loop.body):
            if isinstance(statement, If):
                self._choose(statement)
        for statement in walk(transform(loop.body, self.rewritten)) if self.has_choice else ():
            if isinstance(statement, Allocate) and not is_small(statement, values):
                self._bound(statement)

    def rewritten(self, statement: Statement) -> Body | None:
        if isinstance(statement, If) and statement.condition in self._arms:
            return statement.then if self._arms[statement.condition] else statement.otherwise
        return self._changes.get(statement)

    def suits_lanes(self, fast: For, in_parallel: bool) -> bool:
        inside = list(walk(fast.body))
        starts_threads = any(isinstance(x, For) and x.parallel for x in inside)
        return not self._blocks(fast.body) and (fast.parallel or in_parallel or not starts_threads)

    def _form(self, value: Expression) -> Affine | None:
        """In the counter and what is defined outside the loop, modulo 2**64."""
        form = self._values.form(value)
        for name in [x for x in form.terms if x in self._forms]:
            form = form.replace(name, self._forms[name])
        is_steep = any(abs(factor) > _STEEPEST for factor in form.terms.values())
        is_wild = is_steep or len(form.terms) > 8 or abs(form.constant) > _TAME
        return None if is_wild or form.mentions(self._inside) else form

    def _moves(self, form: Affine) -> bool:
        return self._counter in form.terms

    def _resolve(self, let: Let) -> None:
        if clamp := self._clamp(let.value):
            kept, need = clamp
            if (form := self._form(kept)) is not None:
                self._forms[let.variable.name] = form
                self._changes[let] = (replace(let, value=kept),)
                self.needs.append(need)
        elif self._forms and self._values.form(let.variable).mentions(self._forms):
            form = self._form(let.variable)
            if form is not None and not self._moves(form):
                self._changes[let] = (replace(let, value=self._values.expression(form)),)
                self.has_window = True

    def _clamp(self, value: Expression) -> tuple[Expression, Affine] | None:
        """The operand that a clamp gives, and a form that is not negative where it does."""
        if not isinstance(value, Operation) or value.operator not in ("min", "max", "select"):
            return None
        if value.operator == "select":  # as for a negative bound, which counts from the end
            test = self._values.operation(value.operands[0])
            if not (test and test.operator == "less" and test.operands[1] == ZERO):
                return None
            bound = self._form(test.operands[0])
            return (value.operands[2], bound) if bound and self._moves(bound) else None
        first, second = map(self._form, value.operands)
        if first is None or second is None or self._moves(first) == self._moves(second):
            return None
        is_first = self._moves(first)
        gap = first - second if is_first == (value.operator == "max") else second - first
        return value.operands[0 if is_first else 1], gap

    def _before(self, value: Expression, depth: int = REPEATED_DEPTH) -> Expression | None:
        """The value as it can be computed before the loop, if it is one for the whole middle."""
        if not isinstance(value, Variable) or (
            value.name not in self._inside and value.name != self._counter
        ):
            return value
        if value.type == I64 and (form := self._form(value)) is not None:
            return None if self._moves(form) else self._values.expression(form)
        operation = self._values.operation(value)
        if operation is None or not depth:
            return None
        found = (self._before(operand, depth - 1) for operand in operation.operands)
        operands = tuple(x for x in takewhile(bool, found) if x)
        is_whole = len(operands) == len(operation.operands)
        return replace(operation, operands=operands) if is_whole else None

    def _choose(self, branch: If) -> None:
        blocked = [self._blocks(arm) for arm in (branch.then, branch.otherwise)]
        if blocked[0] == blocked[1] or not (condition := self._before(branch.condition)):
            return
        kept = branch.otherwise if blocked[0] else branch.then
        if any(isinstance(x, Allocate) for x in walk(kept)):
            self.conditions.append(apply("not", condition) if blocked[0] else condition)
            self._arms[branch.condition] = not blocked[0]
            self.has_choice = True

    def _blocks(self, body: Body) -> bool:
        made = (x for x in walk(body) if isinstance(x, Allocate))
        return may(body, CALL) or not all(is_small(x, self._values) for x in made)

    def _bound(self, made: Allocate) -> None:
        """Make a vector's length visibly small, by a test that it is."""
        if len(made.shape) == 1 and (extent := self._before(made.shape[0])):
            self.conditions.append(apply("less_equal", extent, MOST_INTERLEAVED))
            self._changes[made] = (replace(made, shape=(integer(MOST_INTERLEAVED),)),)

    def tests(self) -> list[Expression]:
        """Unless all hold, there is no middle."""
        values, loop = self._values, self._loop
        names = {x: None for need in self.needs for x in need.terms if x != self._counter}
        atoms = [loop.start, loop.stop, *(values.variables[name] for name in names)]
        wild = [x for x in atoms if max(map(abs, values.interval(values.exact(x)))) > _TAME]
        tame = (apply("less", cast(U64, add(cast(I64, x), _TAME)), 2 * _TAME) for x in wild)
        return [*tame, *self.conditions]

    def limits(self) -> tuple[list[Expression], list[Expression]]:
        """Values that the counter must have reached, and those that it must be under."""
        firsts: list[Expression] = []
        ends: list[Expression] = []
        for need in dict.fromkeys(self.needs):
            factor, rest = need.coefficient(self._counter), need.without(self._counter)
            dividend = -rest + (factor - 1) if factor > 0 else rest - factor
            limit = apply("floor_divide", self._values.expression(dividend), abs(factor))
            (firsts if factor > 0 else ends).append(limit)
        return firsts, ends
