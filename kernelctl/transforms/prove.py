"""Bounds-check and overflow-check elimination, by value-range analysis.

It walks the body with what each point has established: loop bounds, branch conditions and earlier
checks. A check, comparison or clamp whose outcome follows from those becomes a constant or a copy,
which `simplify` then folds away.

    for i in range(0, n):                       for i in range(0, n):
        j = index(i, n), checked        ->          j = i
        k = min(i + 1, n)                           k = i + 1
"""

from dataclasses import replace

from kernelctl.analysis.facts import Facts
from kernelctl.analysis.magnitudes import Bound, Magnitudes
from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import TRUE, add, apply, cast, constant
from kernelctl.ir.nodes import (
    Body,
    Check,
    Expression,
    For,
    If,
    Index,
    Let,
    Operation,
    Reduce,
    Statement,
)
from kernelctl.ir.operators import COMPARISONS, OVERFLOW_TESTS
from kernelctl.ir.types import BOOL, I64, U64, limits
from kernelctl.ir.walk import never_finishes, splice, transform, with_bodies
from kernelctl.lazy import lazy_property
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import CONDITION_DEPTH


def prove(body: Body, context: Context) -> Body:
    return _Prover(body, context.values(body)).body(body)


def with_plain_indices(body: Body, values: Values) -> Body:
    """An index that cannot wrap is its operand, in any iteration that gets past its check."""

    def change(index: Statement) -> Body | None:
        if not isinstance(index, Index):
            return None
        if index.wraps and values.interval(values.exact(index.value))[0] < 0:
            return None
        return (Let(index.variable, apply("add", index.value, 0), index.span),)

    return transform(body, change)


class _Prover:
    def __init__(self, body: Body, values: Values) -> None:
        self.whole = body
        self.values = values
        self.facts = Facts(values)

    @lazy_property
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(self.whole, self.values, symbolic=False)

    def stays_under(self, bound: Bound, limit: int) -> bool:
        return self.magnitudes.estimate(bound) <= limit

    def body(self, body: Body, condition: Expression | None = None, truth: bool = True) -> Body:
        with self.facts.scope():
            if condition:
                self.facts.assume(condition, truth)
            return splice(body, lambda statement: (self.statement(statement),))

    def statement(self, statement: Statement) -> Statement:
        facts = self.facts
        match statement:
            case Let(variable, Operation() as operation, span):
                known = self.operation(operation)
                return Let(variable, known, span) if known else statement
            case Index():
                return self.index(statement)
            case Reduce(variable, site=int()):
                if self.stays_under(self.magnitudes.of(variable), limits(I64)[1]):
                    return replace(statement, site=None)
            case Check(condition):
                if self.outcome(condition):
                    return replace(statement, condition=TRUE)
                facts.assume(condition)
            case If(condition) if (outcome := self.outcome(condition)) is not None:
                return self.statement(replace(statement, condition=constant(BOOL, outcome)))
            case If(condition, then, otherwise, span, rare):
                taken, skipped = self.body(then, condition), self.body(otherwise, condition, False)
                if never_finishes(then):
                    facts.assume(condition, False)
                if taken is not then or skipped is not otherwise:
                    return If(condition, taken, skipped, span, rare)
                return statement
            case For():
                with facts.scope():
                    facts.assume_nonnegative(self.values.trips(statement) - 1)
                    return with_bodies(statement, self.body)
        return with_bodies(statement, self.body)

    def outcome(self, condition: Expression, depth: int = CONDITION_DEPTH) -> bool | None:
        """For a comparison that was hoisted to where less was known than is here."""
        operation = self.values.operation(condition)
        if operation is None:
            return None
        if operation.operator not in ("and", "or", "not") or not depth:
            return self.facts.decide(operation)
        outcomes = [self.outcome(operation.operands[0], depth - 1)]
        if operation.operator == "not":
            return None if outcomes[0] is None else not outcomes[0]
        decisive = operation.operator == "or"
        with self.facts.scope():
            self.facts.assume(operation.operands[0], not decisive)
            outcomes.append(self.outcome(operation.operands[1], depth - 1))
        if outcomes[1] == decisive:
            return decisive
        return outcomes[0] if outcomes[0] == decisive or outcomes[1] is not None else None

    def operation(self, operation: Operation) -> Expression | None:
        operator, operands, holds = operation.operator, operation.operands, self.facts.nonnegative
        if operator in COMPARISONS:
            outcome = self.facts.decide(operation)
            return None if outcome is None else constant(BOOL, outcome)
        if operator in OVERFLOW_TESTS:
            if self.facts.decide(operation):
                return TRUE
            needed = self.magnitudes.of_test(operation)
            return TRUE if needed and self.stays_under(*needed) else None
        if not operation.type.is_integer or not operands or not operands[0].type.is_integer:
            return None
        left, right = self.values.exact(operands[0]), self.values.exact(operands[-1])
        match operator:
            case "min" | "max":
                for gap, smaller in ((right - left, 0), (left - right, 1)):
                    if holds(gap):
                        return operands[smaller if operator == "min" else 1 - smaller]
            case "modulo" if left.terms and right.terms:
                if holds(left) and holds(right - left - 1):
                    return operands[0]
                if holds(left - right) and holds(right * 2 - left - 1):
                    return apply("subtract", *operands)
            case "floor_divide" if operation.type == I64 and right.terms and holds(left):
                if holds(right):
                    return cast(I64, apply(operator, *(cast(U64, x) for x in operands)))
            case "absolute" if holds(left):
                return operands[0]
            case "cast" if operation.type == I64 and self.values.operation(operands[0]):
                # Narrow arithmetic that cannot wrap, redone wide so that it stays affine.
                if left != Affine.atom(operands[0].name):  # type: ignore[union-attr]
                    return self.values.expression(left) if self.counts_loops(left) else None
        return None

    def counts_loops(self, form: Affine) -> bool:
        return any(isinstance(self.values.definitions.get(name), For) for name in form.terms)

    def index(self, index: Index) -> Statement:
        """A form that is in range equals the value, even if a step of its arithmetic wraps."""
        values, holds = self.values, self.facts.nonnegative
        extent, exact = values.exact(index.extent), values.exact(index.value)
        for form in dict.fromkeys((exact, values.form(index.value))):
            if holds(form) and ((index.site is None and form is exact) or holds(extent - form - 1)):
                return Let(index.variable, index.value, index.span)
        if index.site is None and not index.wraps:
            return Let(index.variable, index.value, index.span)
        if index.wraps and holds(-exact - 1) and (index.site is None or holds(exact + extent)):
            return Let(index.variable, add(index.value, index.extent), index.span)
        if index.site is not None:
            self.facts.assume_nonnegative(extent - exact - 1)
            self.facts.assume_nonnegative(exact + extent if index.wraps else exact)
        if index.wraps and holds(exact):
            return Index(index.variable, index.value, index.extent, False, index.site, index.span)
        return index
