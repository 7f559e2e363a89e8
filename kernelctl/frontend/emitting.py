"""Writes statements, checks and remarks into a draft, each with its place in the source."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from kernelctl.errors import CompileError, Span, exception_named
from kernelctl.frontend.state import BodyState, Draft, Edge, Facts, Frame
from kernelctl.frontend.values import (
    Deferred,
    Scalar,
)
from kernelctl.ir.build import TEMPORARY, TRUE, Names
from kernelctl.ir.definition import FaultKind, Site
from kernelctl.ir.intervals import Interval, lies_in, result_interval
from kernelctl.ir.nodes import Check, Constant, Expression, Index, Let, Operation, Variable
from kernelctl.ir.remarks import Remark, Topic
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64, limits

_MAX_EXPRESSION_DEPTH = 8


class Emitter(BodyState, Facts):
    """The part of a Context that applies no rule."""

    def __init__(self, frame: Frame, settings: Settings) -> None:
        BodyState.__init__(self, frame)
        Facts.__init__(self)
        self.settings = settings
        self.intrinsics: Mapping[Any, str] | None = None  # set for a library function
        self.names = Names()
        # These only grow, so that `Context.checkpoint` can take back an attempt.
        self.sites: dict[Site, int] = {}
        self.remarks: dict[Remark, None] = {}

    @contextmanager
    def new_body(self) -> Iterator[None]:
        """Set this body aside while another is written."""
        fresh = vars(BodyState(self.frame))
        outer = {name: getattr(self, name) for name in fresh}
        vars(self).update(fresh, node=self.node)
        try:
            yield
        finally:
            vars(self).update(outer)

    @property
    def span(self) -> Span:
        return self.frame.span(self.node)

    def error(self, message: str, hint: str | None = None, node: Any = None) -> CompileError:
        return CompileError(message, self.frame.span(node or self.node), hint)

    def remark(self, topic: Topic, message: str, hint: str, span: Span | None = None) -> None:
        self.remarks[Remark(topic, span or self.span, message, hint)] = None

    def emit(self, statement: Any) -> None:
        if self.handlers and type(statement) in (Check, Index) and statement.site is not None:
            site = list(self.sites)[statement.site]
            if any(scope.take(self, statement, site) for scope in reversed(self.handlers)):
                return
        self.draft.append(statement)

    def gap(self) -> Draft:
        """A place here for statements that are decided later."""
        gap: Draft = []
        self.draft.append(gap)
        return gap

    def edge(self) -> Edge:
        return Edge(self.gap(), self.variables)

    @contextmanager
    def into(self, draft: Draft) -> Iterator[Draft]:
        outer, self.draft = self.draft, draft
        try:
            yield draft
        finally:
            self.draft = outer

    def let(self, expression: Expression, like: str = TEMPORARY) -> Variable:
        variable = self.names.variable(expression.type, like)
        self.draft.append(Let(variable, expression, self.span))
        if expression.type.is_bool:
            self.conditions[variable] = expression
        return variable

    def share(self, expression: Expression) -> Expression:
        """A form of `expression` that is cheap to use more than once."""
        return self.let(expression) if type(expression) is Operation else expression

    def shared(self, value: Scalar) -> Scalar:
        return self.bounded(value).rewritten(self.share)

    def shallow(self, value: Any) -> Any:
        if type(value) is not Scalar:
            return value
        if not (value.cases or value.high or _deeper_than(value.expression, _MAX_EXPRESSION_DEPTH)):
            return value

        def bounded_depth(part: Expression) -> Expression:
            return self.let(part) if _deeper_than(part, _MAX_EXPRESSION_DEPTH) else part

        return value.rewritten(bounded_depth)

    def bounded(self, value: Any) -> Any:
        """An integer, with the bounds that its expression shows."""
        if type(value) is not Scalar or value.bounds or not value.element.is_integer:
            return value
        if type(value.expression) is Constant:
            return value
        bounds, marks = self._bounds_of(value.expression), (value.wrapped, value.member)
        return Scalar(
            value.expression, value.weak, bounds, value.high, value.cases, value.deferred, *marks
        )

    def _bounds_of(self, expression: Expression, depth: int = _MAX_EXPRESSION_DEPTH) -> Interval:
        if type(expression) is Constant:
            return int(expression.value), int(expression.value)
        if expression in self.extents:
            return 0, MAX_DIMENSION
        found = None
        if type(expression) is Operation and depth and not expression.operands[-1].type.is_inexact:
            *rest, last = (self._bounds_of(x, depth - 1) for x in expression.operands[-2:])
            is_cast = expression.operator == "cast"
            found = (
                last if is_cast else result_interval(expression.operator, *[*rest, last, last][:2])
            )
        return found if found and lies_in(found, expression.type) else limits(expression.type)

    def fix(self, expression: Expression, like: str = TEMPORARY) -> Expression:
        """A form of `expression` that no later assignment can change."""
        if type(expression) is Operation or (type(expression) is Variable and expression.mutable):
            return self.let(expression, like)
        return expression

    def site(self, kind: FaultKind, message: str, subject: str = "", unsigned: bool = False) -> int:
        site = self.new_site(kind, message, subject)._replace(unsigned=unsigned)
        return self.sites.setdefault(site, len(self.sites))

    def new_site(self, kind: FaultKind, message: str, subject: str = "") -> Site:
        calls = tuple(x.call for x in self.frame.chain(inlined_only=True) if x.call)
        return Site(kind, message, self.span, subject, False, calls)

    def check(
        self, condition: Expression, kind: FaultKind, message: str, *values: Expression
    ) -> None:
        """Fault unless `condition` holds. The values are integers, and only the first a u64."""
        if condition != TRUE and self.intrinsics is None:
            self.emit(self._check(condition, kind, message, values))

    def limit(
        self, condition: Expression, kind: FaultKind, message: str, *values: Expression
    ) -> None:
        """Like `check`, where Python would go on. So no `except` can catch the fault."""
        if condition != TRUE and self.intrinsics is None:
            self.draft.append(self._check(condition, kind, message, values))

    def catches(self, exception: str) -> bool:
        """Whether an `except` around here takes that built-in exception."""
        scopes = self.handlers
        return any(x.clause_for(exception_named(exception), False) is not None for x in scopes)

    def raise_if_caught(self, condition: Expression, exception: str, message: str) -> None:
        """Python's check, which a kernel makes only for an `except` that waits for it."""
        if condition != TRUE and self.catches(exception):
            site = self.site("raise", f"{exception}: {message}", exception)
            self.emit(Check(condition, site, (), self.span))

    def _check(
        self, condition: Expression, kind: FaultKind, message: str, values: Sequence[Expression]
    ) -> Check:
        unsigned = bool(values) and values[0].type.kind == "uint"
        wide = tuple(x if x.type == I64 else Operation("cast", I64, (x,)) for x in values)
        return Check(condition, self.site(kind, message, "", unsigned), wide, self.span)

    @property
    def checks_overflow(self) -> bool:
        return self.settings.checked and self.intrinsics is None

    def defer(
        self, condition: Expression, message: str, *values: Expression, kind: FaultKind = "overflow"
    ) -> Deferred:
        """A check that is made here if anything comes to require it."""
        deferred = Deferred(condition=condition)
        if condition != TRUE and self.checks_overflow:
            deferred.checked = (self._check(condition, kind, message, values),)
            self.emit(deferred)
        return deferred


def _deeper_than(expression: Expression, depth: int) -> bool:
    if type(expression) is not Operation:
        return False
    for operand in expression.operands if depth else ():
        if type(operand) is Operation and _deeper_than(operand, depth - 1):
            return True
    return depth == 0


def escaped(text: str) -> str:
    """The user's text as part of a fault's message template."""
    return text.replace("{", "{{").replace("}", "}}")
