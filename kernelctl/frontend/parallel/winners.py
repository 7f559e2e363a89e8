"""Reduces a running extreme that a `prange` keeps with an `if`, and the values set beside it.

    for i in prange(n):                   for b in prange(blocks):
        if x[i] < best:          =>           best, where = the values before the loop
            best, where = x[i], i             for i in range(the block's iterations): as written
                                              bests[b], wheres[b] = best, where
                                          best, where = those of the first block with the least

Each block runs in order, and the blocks are compared in order, so ties and NaN end as they do in
the serial loop.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from functools import partial
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.carrying import Carried, settle
from kernelctl.frontend.inference.declarations import declared_type
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.reductions import same_text
from kernelctl.frontend.scalars.arithmetic import compare
from kernelctl.frontend.scalars.numbers import both, choose, joined, operate
from kernelctl.frontend.state import Draft, Edge, Variables, finished
from kernelctl.frontend.values import Iteration, Scalar, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TRUE, ZERO, add, multiply
from kernelctl.ir.effects import WRITE, may
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Declare,
    Expression,
    For,
    If,
    Let,
    Operation,
    Reduce,
    Schedule,
    Store,
    Variable,
    While,
)
from kernelctl.ir.types import BOOL, I64, POINTER
from kernelctl.ir.walk import contains
from kernelctl.lazy import dataclass

# Lowers the loop between two bounds, with the variables that it carries. Gives its back edges.
Iterate = Callable[[Expression, Expression, list[Carried]], list[Edge]]

_ORDERS: dict[type, str] = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_MIRRORS: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
# For a CPU and for a GPU. A CPU's lanes gain only once a block's extreme has mostly settled.
_LIGHT_BLOCK = 1024, 16  # the least iterations, if they have no loop inside
_MOST_LIGHT_BLOCKS, _MOST_BLOCKS = (64, 1 << 18), (4096, 1 << 18)
_GENERATED = Schedule(generated=True)


class _Guard(NamedTuple):
    """`if rival > name: name = rival`, perhaps with other conditions and assignments."""

    name: str
    order: str  # how a rival that wins compares with the variable
    rival: ast.expr
    branch: ast.If
    step: ast.stmt  # the statement that sets the variable
    assigned: frozenset[str]


def _comparisons(test: ast.expr) -> Iterator[tuple[ast.expr, type, ast.expr]]:
    """Those that must hold, each in both directions."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        for part in test.values:
            yield from _comparisons(part)
    elif isinstance(test, ast.Compare):
        sides = [getattr(x, "target", x) for x in (test.left, *test.comparators)]
        for left, sign, right in zip(sides, map(type, test.ops), sides[1:], strict=False):
            if sign in _ORDERS:
                yield from ((left, sign, right), (right, _MIRRORS[sign], left))


def _pairs(target: ast.expr, value: Any) -> Iterator[tuple[ast.expr, Any]]:
    """What an assignment sets, each with its own value where that is written out."""
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
        return
    is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
    for k, item in enumerate(target.elts):
        yield from _pairs(item, value.elts[k] if is_paired else None)


def _names(nodes: Sequence[ast.AST], kind: type) -> Counter[str]:
    found = (x for node in nodes for x in ast.walk(node) if type(x) is ast.Name)
    return Counter(x.id for x in found if type(x.ctx) is kind)


def _guard(branch: ast.If) -> _Guard | None:
    inner = branch
    while not inner.orelse and len(inner.body) == 1 and isinstance(inner.body[0], ast.If):
        inner = inner.body[0]
    steps = [x for x in inner.body if isinstance(x, ast.Assign)]
    pairs = [(*x, step) for step in steps for to in step.targets for x in _pairs(to, step.value)]
    if inner.orelse or steps != inner.body or not all(type(x[0]) is ast.Name for x in pairs):
        return None
    assigned = _names(steps, ast.Store)
    for rival, sign, held in _comparisons(branch.test):
        is_steady = not assigned.keys() & {*_names([rival], ast.Load), getattr(rival, "id", "")}
        for target, value, step in pairs if isinstance(held, ast.Name) and is_steady else ():
            if same_text(target, held) and same_text(value, rival) and assigned[held.id] == 1:  # type: ignore[attr-defined]
                return _Guard(held.id, _ORDERS[sign], rival, branch, step, frozenset(assigned))  # type: ignore[attr-defined]
    return None


@dataclass(slots=True)
class _Contest:
    """One extreme, with every `if` that may replace it."""

    guards: list[_Guard]
    names: list[str]  # the extreme, and then what is set beside it
    has_won: Variable  # whether any iteration of this block has replaced it
    is_exact: bool = True  # the variable holds each rival as it is
    tables: dict[Expression, View] = field(default_factory=dict)  # each leaf's value, by block


class Winners:
    """The extremes of one `prange`. `names` has the variables that they take out of the loop."""

    def __init__(self, context: Context, loop: ast.For) -> None:
        self.context, self.loop = context, loop
        guards: dict[str, list[_Guard]] = {}
        for branch in (x for node in loop.body for x in ast.walk(node) if type(x) is ast.If):
            if guard := _guard(branch):
                guards.setdefault(guard.name, []).append(guard)
        self.contests = [x for x in map(self._contest, guards.values()) if x]
        self.names = [name for contest in self.contests for name in contest.names]
        self._results: Variables = {}
        self._head: Any = context.frame.path, position(loop), "head"
        self._types: dict[str, Any] = {}

    def _contest(self, guards: list[_Guard]) -> _Contest | None:
        """None unless the loop uses these variables in no other way."""
        context, loop, name = self.context, self.loop, guards[0].name
        live = {
            frozenset(y for y in x.assigned if context.flow.is_live_at_head(loop, y))
            for x in guards
        }
        if len(live) > 1 or len({x.order for x in guards}) > 1:
            return None
        names = [name, *sorted(live.pop() - {name})]
        reads, writes = (_names([loop.target, *loop.body], x) for x in (ast.Load, ast.Store))
        inside = _names([x.branch for x in guards], ast.Store)
        if [reads[x] for x in names] != [len(guards)] + [0] * (len(names) - 1):
            return None
        if any(writes[x] != inside[x] for x in names) or name not in context.variables:
            return None
        return _Contest(guards, names, context.names.variable(BOOL, "won", mutable=True))

    @contextmanager
    def _watching(self) -> Iterator[None]:
        context, outer = self.context, self.context.overrides
        own: dict[ast.stmt, Any] = {}
        for contest in self.contests:
            for guard in contest.guards:
                own[guard.branch] = partial(self._branch, contest, guard)
                if guard.order.endswith("equal"):
                    own[guard.step] = partial(self._step, contest)
        context.overrides = {**outer, **{x: partial(y, outer) for x, y in own.items()}}
        try:
            yield
        finally:
            context.overrides = outer

    def _as_usual(self, outer: dict[ast.stmt, Any], statement: ast.stmt) -> None:
        """Lower a statement as it would be outside this loop."""
        context, own = self.context, self.context.overrides
        context.overrides = {x: y for x, y in own.items() if x is not statement}
        context.overrides.update({statement: outer[statement]} if statement in outer else {})
        try:
            context.run([statement])
        finally:
            context.overrides = own

    def _branch(self, contest: _Contest, guard: _Guard, outer: Any, statement: ast.stmt) -> None:
        context, effects = self.context, len(self.context.effects)
        if declared := declared_type(context, guard.name):
            with context.into([]):
                rewind = context.checkpoint()
                is_named = (
                    isinstance(guard.rival, ast.Name) and guard.rival.id not in context.variables
                )
                rival = None if is_named else context.scalar(guard.rival).type
                rewind()
            contest.is_exact &= bool(rival and joined(rival, declared) == declared)
        self._as_usual(outer, statement)
        if len(context.effects) > effects:
            message = f"in a prange, whether this writes depends on {guard.name!r}"
            raise context.error(
                message, "compute it into a variable first, or use range", statement
            )

    def _step(self, contest: _Contest, outer: Any, statement: ast.stmt) -> None:
        self.context.emit(Assign(contest.has_won, TRUE, self.context.span))
        self._as_usual(outer, statement)

    def lower(self, iteration: Iteration, iterate: Iterate) -> None:
        """Inside another `prange`, whose iterations are enough, this loop runs in order."""
        context, span, is_nested = (
            self.context,
            self.context.span,
            bool(self.context.parallel_counters),
        )
        for name in self.names if not is_nested else ():  # so that no outer loop lends its variable
            if isinstance(start := context.variables.get(name), Scalar):
                context.variables[name] = context.fixed(start, name)
        low, high = (context.names.variable(I64) for _ in range(2))
        entry = context.variables

        def attempt(carried: list[Carried]) -> list[Edge]:
            context.variables = entry
            return iterate(low, high, carried)

        with context.into([]) as body, self._watching():
            context.draft += [Declare(x.has_won, FALSE, span) for x in self.contests]
            carried = settle(context, self.loop, self.names, attempt)
        by_name = {variable.name: variable for variable in carried}
        obstacle = next(filter(None, (_obstacle(x, by_name) for x in self.contests)), None)
        if obstacle and not is_nested:
            context.remark("threads", f"this prange runs in order: {obstacle}", "")
        if is_nested or obstacle or _loop_in(body).variable in context.in_order:
            context.draft += [
                Let(low, iteration.start, span),
                Let(high, iteration.stop, span),
                body,
            ]
        else:
            blocks = self._in_blocks(iteration, low, high, body, by_name)
            for contest in self.contests:
                winner = self._winner(contest, by_name[contest.names[0]], blocks)
                by_name |= {x: self._in_block(contest, by_name[x], winner) for x in contest.names}
        for name, variable in by_name.items():
            value = variable.at_head(context)
            is_own = isinstance(value, Scalar) and not variable.borrowed
            self._results[name] = context.fixed(value, name) if is_own else value  # type: ignore[arg-type]
        self._types = context.merges.get(self._head, {})

    def finish(self) -> None:
        """Once the loop's other reductions have their values, and have recorded their types."""
        self.context.variables.update(self._results)
        if self._types:
            self.context.merges[self._head] = self._types | self.context.merges[self._head]

    def _in_blocks(
        self,
        iteration: Iteration,
        low: Variable,
        high: Variable,
        body: Draft,
        carried: dict[str, Carried],
    ) -> Expression:
        """Emit the parallel loop, and give its number of blocks."""
        context, span = self.context, self.context.span
        count = context.let(operate("max", build.subtract(iteration.stop, iteration.start), 0))
        size = _block_size(context, finished(_loop_in(body).body), count)
        blocks = context.let(operate("max", build.divide_up(count, size), 1))
        block = context.names.variable(I64, "block")
        bounds = [multiply(block, size), operate("min", multiply(add(block, 1), size), count)]
        if not may(finished(body), WRITE):  # the prover finds no range for such a product
            bounds = [operate("max", operate("min", x, count), 0) for x in bounds]
        work: Draft = [
            Let(x, add(iteration.start, y), span) for x, y in zip((low, high), bounds, strict=True)
        ]
        work.append(body)
        for contest in self.contests:
            leaves = [carried[x].leaves[k] for x in contest.names for k in carried[x].changing]
            for leaf in [*leaves, *[contest.has_won] * contest.guards[0].order.endswith("equal")]:
                table = contest.tables[leaf] = arrays.allocate(
                    context, leaf.type, [blocks], "partials"
                )
                work.append(Store(table.root, (block,), leaf, span))
        context.emit(For(block, ZERO, blocks, work, True, span, 1, Schedule(strips=True)))
        return blocks

    def _load(self, table: View, block: Expression) -> Expression:
        return self.context.as_scalar(arrays.read(self.context, table.at(block))).expression

    def _in_block(self, contest: _Contest, variable: Carried, block: Expression) -> Carried:
        """The variable as one block left it."""
        tables = contest.tables
        leaves = [self._load(tables[x], block) if x in tables else x for x in variable.leaves]
        return variable._replace(leaves=leaves)

    def _winner(self, contest: _Contest, extreme: Carried, blocks: Expression) -> Expression:
        """The block whose values the serial loop would end with. If none won, any will do."""
        context, span, order = self.context, self.context.span, contest.guards[0].order
        table, flags = contest.tables[extreme.leaves[0]], contest.tables.get(contest.has_won)

        def fold(
            operator: str, start: Expression, term: Callable[[Variable], Expression]
        ) -> Expression:
            total, block = (
                context.names.variable(start.type, mutable=True),
                context.names.variable(I64),
            )
            context.emit(Declare(total, start, span))
            with context.into([]) as body:
                context.emit(Reduce(total, operator, term(block), span))
            context.emit(For(block, ZERO, blocks, body, True, span, 1, _GENERATED))
            return context.let(total)

        def holds_best(block: Expression) -> Expression:
            is_equal = operate("equal", self._load(table, block), best)
            return both(is_equal, self._load(flags, block)) if flags else is_equal

        best = fold(
            "min" if "less" in order else "max", self._load(table, ZERO), partial(self._load, table)
        )
        last = partial(fold, "max", ZERO, lambda block: choose(holds_best(block), block, ZERO))
        is_rounded = _as_number(extreme).has_digits
        if flags and not is_rounded:
            return last()
        end = add(blocks, -1)
        first = fold("min", end, lambda block: choose(holds_best(block), block, end))
        if not is_rounded:
            return first
        # Integers that share a variable with floats may differ where their floats are equal.
        stop, winner = add(last(), 1), context.names.variable(I64, mutable=True)
        block = context.names.variable(I64)
        context.emit(Declare(winner, first, span))
        with context.into([]) as body:
            sides = (self._in_block(contest, extreme, x) for x in (block, context.let(winner)))
            numbers: Any = [side.at_head(context) for side in sides]
            wins = both(holds_best(block), compare(context, order, *numbers).expression)
            context.emit(If(wins, (Assign(winner, block, span),), (), span))
        context.emit(For(block, add(first, 1), stop, body, False, span))
        return context.let(winner)


def _loop_in(draft: Draft) -> For:
    return next(x for x in reversed(draft) if isinstance(x, For))


def _as_number(extreme: Carried) -> Scalar:
    return extreme.guess.join.assemble(extreme.leaves, extreme.name, extreme.deferred)  # type: ignore[return-value]


def _obstacle(contest: _Contest, carried: dict[str, Carried]) -> str | None:
    name, join = contest.names[0], carried[contest.names[0]].guess.join
    if not isinstance(join.form, NumberForm) or join.guarded or _as_number(carried[name]).high:
        return f"{name!r} is not always a number of 64 bits"
    if not contest.is_exact:
        return f"the type of {name!r} may round what is stored in it"
    for variable in map(carried.__getitem__, contest.names):
        if any(variable.leaves[k].type == POINTER for k in variable.changing):
            return f"{variable.name!r} holds an array or an object; keep its index instead"
    return None


def _block_size(context: Context, body: Body, count: Expression) -> Expression:
    """A constant if the loop writes, so that its subscripts stay affine."""

    def by_target(*sizes: int) -> Expression:
        return context.let(Operation("by_target", I64, tuple(map(build.integer, sizes))))

    is_light = not contains(body, For, While)
    least = by_target(*_LIGHT_BLOCK) if is_light else ONE
    if may(body, WRITE):
        return least
    most = by_target(*(_MOST_LIGHT_BLOCKS if is_light else _MOST_BLOCKS))
    return context.let(operate("max", build.divide_up(count, most), least))
