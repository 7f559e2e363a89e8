"""Sends the checks inside a `try` to its handlers.

Each site has one class of exception, so its handler is known at compile time, and nothing unwinds:

    try:                         block handler:
        v = x[i]                     if not -n <= i < n: leave handler
    except IndexError:               v = x[i]; leave done
        v = 0                    v = 0

Only what Python raises is caught. A check that stands for a limit of the language, such as an
integer that outgrows 64 bits, never passes through here, and ends the kernel.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.scalars.numbers import any_of, both, negation, operate
from kernelctl.frontend.state import Draft, Edge, Rewritten
from kernelctl.frontend.values import Aggregate, Class, Instance, Scalar, Tuple, Value
from kernelctl.ir import build
from kernelctl.ir.definition import FAULT_VALUES, Site
from kernelctl.ir.nodes import Body, Check, Expression, For, If, Index, Leave, Schedule
from kernelctl.ir.walk import walk, with_bodies
from kernelctl.lazy import dataclass


class Clause(NamedTuple):
    classes: tuple[type, ...]
    is_final: bool = False  # a `finally`, which passes the exception on


class Caught(NamedTuple):
    """One check that leads to a clause."""

    clause: int
    edge: Edge
    site: Site
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Raised(Class):
    """An exception. Its items are the position of its site among `sites`, and the values."""

    sites: tuple[Site, ...]

    def describe(self, instance: Aggregate) -> str:
        return "an exception"

    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        return context.text.arguments_of(context, instance) if name == "args" else None

    def member_names(self) -> Iterable[str]:
        return ["args"]

    def is_instance(self, instance: Aggregate, classes: tuple[type, ...]) -> Scalar:
        which, found = words_of(instance)[0], [issubclass(x.exception, classes) for x in self.sites]
        tests = (operate("equal", which, position) for position, x in enumerate(found) if x)
        return Scalar(build.TRUE if all(found) else any_of(tests), weak=True)


class Scope:
    """The body of a `try`. Clause k starts where the Block `labels[k]` ends."""

    def __init__(
        self, context: Context, clauses: Sequence[Clause], final: Sequence[ast.stmt] = ()
    ) -> None:
        self.clauses, self.final = clauses, list(final)
        self.labels = [context.names.fresh("handler") for _ in clauses]
        self.frame, self.loops = context.frame, len(context.frame.loops)
        self.depth = len(context.suspended)
        self.caught: list[Caught] = []

    @contextmanager
    def entered(self, context: Context) -> Iterator[Draft]:
        """Gives a draft of what is lowered inside, for the caller to emit."""
        outer, draft = context.handlers, list[Draft]()
        context.handlers = [*outer, self]
        try:
            with context.into([]) as body:
                yield draft
        finally:
            context.handlers = outer
        draft.append(Rewritten(body, partial(_in_order, self.labels)) if self.caught else body)

    def clause_for(self, exception: type, final: bool = True) -> int | None:
        for number, clause in enumerate(self.clauses):
            if issubclass(exception, clause.classes) and (final or not clause.is_final):
                return number
        return None

    def take(self, context: Context, statement: Check | Index, site: Site) -> bool:
        """Emit a branch to a clause in place of the check, if a clause takes its exception."""
        if (clause := self.clause_for(site.exception)) is None:
            return False
        if isinstance(statement, Check):
            valid, values = statement.condition, statement.values
        else:
            index, extent = values = context.share(statement.value), statement.extent
            least = operate("negate", extent) if statement.wraps else build.ZERO
            valid = both(operate("greater_equal", index, least), operate("less", index, extent))
        own = context.variables_at(self.depth)
        edge, span = Edge([], dict(own)), statement.span
        self.caught.append(Caught(clause, edge, site, values))
        jump: Draft = [edge.draft, Leave(self.labels[clause], span)]
        context.emit(jump if valid == build.FALSE else If(negation(valid), jump, (), span, True))
        if isinstance(statement, Index):
            context.emit(replace(statement, site=None))
        return True


def _in_order(labels: list[str], body: Body) -> Body:
    """An array statement that may raise runs serially, since no thread can leave its loop."""
    result = []
    for statement in body:
        statement = with_bodies(statement, partial(_in_order, labels))
        if type(statement) is For and any(
            type(x) is Leave and x.label in labels for x in walk(statement.body)
        ):
            schedule = Schedule(cold=statement.schedule.cold)
            statement = replace(statement, parallel=False, schedule=schedule)
        result.append(statement)
    return tuple(result)


def exception(sites: Sequence[Site], which: Expression, values: Sequence[Expression]) -> Instance:
    words = (which, *values, *[build.ZERO] * (FAULT_VALUES - len(values)))
    return Instance(tuple(map(Scalar, words)), Raised(tuple(sites)))


def merged_exception(
    context: Context, merge: Merge, caught: Sequence[Caught], known: Sequence[Site] = ()
) -> Instance:
    """The one that brought control to a clause. The `known` sites keep their positions."""
    sites = list(dict.fromkeys([*known, *(x.site for x in caught)]))
    each = [exception(sites, build.integer(sites.index(x.site)), x.values) for x in caught]
    drafts = [x.edge.draft for x in caught]
    return merge.value(context, drafts, each, "exception")[0]  # type: ignore[return-value]


def words_of(value: Instance | Tuple) -> list[Expression]:
    return [item.expression for item in value.items]  # type: ignore[union-attr]


def throw(context: Context, value: Instance, is_certain: bool = True) -> None:
    """Raise an exception. Unless `is_certain`, its position may be that of no site."""
    assert isinstance(value.cls, Raised)
    which, *values = words_of(value)
    while values and values[-1] == build.ZERO:
        values.pop()
    for position, site in enumerate(sites := value.cls.sites):
        is_last = is_certain and position == len(sites) - 1
        passes = build.FALSE if is_last else operate("not_equal", which, position)
        number = context.sites.setdefault(site, len(context.sites))
        context.emit(Check(passes, number, tuple(values), context.span))


def run_finalisers(context: Context, loops: int = 0) -> None:
    """Lower each `finally` that a jump passes through: those inside the first `loops` loops."""
    scopes, frame, enclosing = context.handlers, context.frame, context.frame.loops
    try:
        for number, scope in reversed(list(enumerate(scopes))):
            if scope.frame is not frame or scope.loops < loops:
                break
            context.handlers, frame.loops = scopes[:number], enclosing[: scope.loops]
            context.run(scope.final)
    finally:
        context.handlers, frame.loops = scopes, enclosing


def caught_count(context: Context) -> int:
    """How many checks so far lead to the handlers around here."""
    return sum(len(scope.caught) for scope in context.handlers)


def active_clauses(context: Context) -> frozenset[Clause]:
    """What the callers of a function that is called here would catch."""
    return frozenset(clause for scope in context.handlers for clause in scope.clauses)
