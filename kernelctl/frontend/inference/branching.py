"""Choosing between values at run time: by a condition, or by the type that a number has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.forms import NumberForm, require_digits
from kernelctl.frontend.inference.joining import (
    Merge,
    assemble,
    chosen_leaves,
    deferred_of,
    join_of,
    open_leaves,
)
from kernelctl.frontend.inference.narrowing import given
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    both,
    cast,
    choose,
    either,
    negation,
    operate,
)
from kernelctl.frontend.state import Draft
from kernelctl.frontend.values import Case, Deferred, Scalar, Value
from kernelctl.ir import build
from kernelctl.ir.definition import FaultKind
from kernelctl.ir.intervals import clipped, lies_in
from kernelctl.ir.nodes import Check, Constant, Expression, If, Let, Variable
from kernelctl.ir.types import I64, U64, limits

# An operand that needs only this many Lets is computed whether or not it is wanted.
_MAX_SPECULATED = 8


class _Side(NamedTuple):
    draft: Draft
    value: Value | None  # None if it always faults

    @property
    def is_pure(self) -> bool:
        """Overflow checks do not count, since they can keep the condition to themselves."""
        statements = [x for x in self.draft if x != [] and type(x) is not Deferred]
        cheap = len(statements) <= _MAX_SPECULATED and all(type(x) is Let for x in statements)
        return cheap and self.value is not None


def _side(context: Context, compute: Callable[[], Value]) -> _Side:
    with context.into([]) as draft:
        try:
            return _Side(draft, compute())
        except Unreachable:
            return _Side(draft, None)


def branch(
    context: Context, test: Expression, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    """One of two values, in their joined form. Only the chosen one may fault or have effects."""
    if type(test) is Constant:
        return then() if test.value else otherwise()
    merge = Merge.starting(context)._replace(test=test)
    arms = (
        partial(given, context, test, True, then),
        partial(given, context, test, False, otherwise),
    )
    sides = [_side(context, arm) for arm in arms]
    values = [side.value for side in sides if side.value is not None]
    join = join_of(values)
    if join.problem:
        raise context.error(f"this value {join.problem.problem}", join.problem.hint)
    if join.form is not None and all(side.is_pure for side in sides):
        for side, guard in zip(sides, (test, negation(test)), strict=True):
            for item in side.draft:
                if type(item) is Deferred:
                    item.guards.append(guard)
            context.draft += side.draft
        first, second = (open_leaves(context, value, join.form) for value in values)
        deferred = deferred_of(values)
        if isinstance(join.form, NumberForm):
            test = context.share(test) if len(first) > 1 else test
            chosen = (_select(test, *pair) for pair in zip(first, second, strict=True))  # type: ignore[arg-type]
            return assemble(join.form, chosen, "value", deferred)
        either_one = chosen_leaves(context, context.share(test), first, second)
        leaves = (context.fix(leaf) for leaf in either_one if leaf)
        return assemble(join.form, leaves, "array", deferred)
    context.emit(If(test, sides[0].draft, sides[1].draft, context.span))
    if not values:
        raise Unreachable
    drafts = [side.draft for side in sides if side.value is not None]
    result = merge.value(context, drafts, values, build.TEMPORARY)[0]
    match result, *values:
        case Scalar(Variable() as named), Scalar(if_true), Scalar(if_false) if named.type.is_bool:
            context.conditions[named] = _select(test, if_true, if_false)
    return result  # type: ignore[return-value]


def _select(test: Expression, if_true: Expression, if_false: Expression) -> Expression:
    if if_false == build.FALSE or (if_false == test and if_true.type.is_bool):
        return both(test, if_true)
    if if_true == build.TRUE or (if_true == test and if_false.type.is_bool):
        return either(test, if_false)
    return choose(test, if_true, if_false)


def emit_exit(context: Context, test: Expression, draft: list[Any], rare: bool = False) -> None:
    """A branch that does not come back. One that only faults is a Check."""
    match draft:
        case [*before, Check(build.FALSE, site, values, span)] if all(
            type(x) is Let for x in before
        ):
            context.draft += *before, Check(negation(test), site, values, span)
        case _:
            context.emit(If(test, draft, (), context.span, rare=rare))  # type: ignore[arg-type]


def as_case(context: Context, value: Scalar, case: Case) -> Scalar:
    """A number of several types, on the path where it has this one."""
    element = case.type.element
    if case.digits is None:
        require_digits(context, value, [case])
    elif case.bounds[0] != case.bounds[1]:
        return _from_digits(context, value, case, case.digits)
    if case.type != WEAK_INT:
        wrapped = value.wrapped if element == value.element else None
        return Scalar(cast(value, element), case.type.weak, wrapped=wrapped)
    if value.element.is_float or lies_in(case.bounds, I64):
        low, high = case.bounds
        number = Constant(I64, low) if low == high and not value.deferred else cast(value, I64)
        bounds = case.bounds if lies_in(case.bounds, I64) else None
        return Scalar(number, True, bounds, deferred=value.deferred)
    return replace(value, weak=True, bounds=case.bounds, cases=())


def _from_digits(context: Context, value: Scalar, case: Case, digits: Expression) -> Scalar:
    if case.type != WEAK_INT:
        return Scalar(build.cast(case.type.element, digits))
    word = U64 if case.bounds[0] >= 0 and not lies_in(case.bounds, I64) else I64
    whole = Scalar(build.cast(word, digits), True, clipped(case.bounds, limits(word)))
    if not lies_in(case.bounds, word):
        is_all = operate("equal", cast(whole, value.element), value.expression)
        message = f"an integer that shares a variable with floats does not fit {word}"
        context.defer(either(negation(case.flag), is_all), message).require()
    return whole


def by_case(
    context: Context, function: Callable[..., Any], values: Sequence[Any], must_compile: bool = True
) -> Any:
    """`function` of the values, lowered for each type that they may have.

    It must compile for the type that holds the others, or if there is none, for any one type.
    """
    mixed = [k for k, value in enumerate(values) if isinstance(value, Scalar) and value.cases]
    if not mixed:
        return function(*values)
    values = [context.shared(x) if isinstance(x, Scalar) else x for x in values]
    value, compiled = values[mixed[0]], list[Case]()

    def lowered(case: Case, must_compile: bool = False) -> Value:
        narrowed = as_case(context, value, case)
        operands = [narrowed if x == value else x for x in values]
        return by_case(context, function, operands, must_compile)

    def tentative(case: Case) -> Value:
        """What does not compile for a type that the value only may have, faults for it."""
        postponed = len(context.postponed)
        kind: FaultKind = "overflow"
        try:
            result = lowered(case)
        except CompileError as error:
            kind = "value"
            context.postponed.append(error)
        if len(context.postponed) == postponed:
            compiled.append(case)
            return result
        context.limit(build.FALSE, kind, escaped(context.postponed[postponed].message))
        del context.postponed[postponed:]
        raise Unreachable

    def chain(case: Case, *rest: Case) -> Value:
        if not rest:
            is_needed = not compiled or case.type == NumberForm.of(value).type
            return lowered(case, True) if must_compile and is_needed else tentative(case)
        return branch(context, case.flag, lambda: tentative(case), lambda: chain(*rest))

    return chain(*value.cases)
