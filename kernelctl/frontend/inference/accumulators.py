"""Variables that a loop reduces in any order, and the search for their types."""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import as_case, branch
from kernelctl.frontend.inference.carrying import resumed, warn_of_narrowing
from kernelctl.frontend.inference.declarations import declared_type
from kernelctl.frontend.inference.forms import cases_of, python_case, whole_floats
from kernelctl.frontend.inference.joining import home_of
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.reductions import Step, family_of, signed, step_type
from kernelctl.frontend.scalars.arithmetic import LOGICAL, extreme, inexact_unary
from kernelctl.frontend.scalars.mixed import promoted_type, with_cases
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    WIDE,
    any_of,
    as_unsigned,
    both,
    cast,
    checked,
    choose,
    convert,
    fit_test,
    high_word,
    joined,
    negation,
    operate,
    promote,
    require_fit,
)
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.scalars.wide import Words
from kernelctl.frontend.values import Accumulator, Case, Deferred, Scalar, describe_type, literal
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, TEMPORARY, TRUE, ZERO, integer, multiply
from kernelctl.ir.intervals import Interval, clipped, hull, lies_in, magnitude, result_interval
from kernelctl.ir.nodes import Declare, Expression, If, Reduce, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import I32, I64, U64, Type, limits

_SIGNS = {"add": "+", "multiply": "*", "and": "&", "or": "|", "xor": "^"}
_GROWING = ("add", "multiply")
_CHOOSING = ("min", "max")
_SMALL_TERM = 16  # a term up to this size is charged as its bound, without a look at its value


class _Guess(NamedTuple):
    """What a variable's terms have shown."""

    type: ScalarType  # promoted with the start
    python_terms: Interval | None = None  # the bounds of Python's integers among them
    term_type: ScalarType | None = None  # promoted without the start


def settle_reductions(
    context: Context,
    loop: ast.For | ast.While,
    operators: Mapping[str, str],
    lower: Callable[[dict[str, Accumulator]], None],
) -> dict[str, Scalar]:
    """`lower` the loop until its variables' types hold, and give their values after it."""
    starts = {name: context.as_scalar(context.variables[name]) for name in operators}  # type: ignore[arg-type]
    guesses = context.loop_types.setdefault((context.frame.path, position(loop), "reduced"), {})
    for name, start in starts.items():
        known = guesses.get(name, _Guess(promoted_type(start)))
        guesses[name] = known._replace(type=promote(context, (known.type, promoted_type(start))))
    rewind = context.checkpoint()
    while True:
        used = dict(guesses)
        opened, firsts = {}, {}
        for name, operator in operators.items():
            guess, start = used[name], starts[name]
            neutral = _neutral_start(context, name, operator, start, guess)
            firsts[name] = neutral or start
            guess = guess._replace(type=guess.term_type) if neutral and guess.term_type else guess
            opened[name] = _open(context, name, operator, firsts[name], guess)
            if neutral or _narrow_cases(context, name, start, guess):
                opened[name].has_terms = _declare(context, FALSE)
        lower(opened)
        for name, x in opened.items():
            type = promote(context, (used[name].type, x.joined))
            guesses[name] = _Guess(type, x.python_terms, x.term_type)
        if guesses == used:
            break
        rewind()
    context.record(loop, "head", {x: used[x].type for x in opened if used[x].type.element.is_float})
    results = {}
    for name, accumulator in opened.items():
        warn_of_narrowing(context, loop, name, starts[name], used[name].type)
        if accumulator.python_terms:
            context.python_totals.add(build.stem(name))
        total = _close(context, name, accumulator, firsts[name])
        if accumulator.has_terms:
            is_apart = firsts[name] is not starts[name]
            finish = _compared_with_start if is_apart else _in_type_of_start
            ran = partial(finish, context, name, accumulator, starts[name], total)
            empty = partial(starts.__getitem__, name)
            total = context.as_scalar(
                branch(context, context.let(accumulator.has_terms), ran, empty)
            )
        results[name] = total
    return results


def _neutral_start(
    context: Context, name: str, operator: str, start: Scalar, guess: _Guess
) -> Scalar | None:
    """What `min` or `max` starts from, where one variable would change the winner or its type."""
    type = guess.term_type
    if operator not in _CHOOSING or not type or type.element.is_bool:
        return None
    if declared_type(context, name) or all(_is_like(case, type) for case in cases_of(start)):
        return None
    side, element = int(operator == "min"), type.element
    if element.is_float:
        return Scalar(build.constant(element, (-math.inf, math.inf)[side]), type.weak)
    own = guess.python_terms
    if own and (type.weak or not lies_in(own, element)):
        return literal((own if type.weak else hull(own, limits(element)))[side])
    return Scalar(build.constant(element, limits(element)[side]))


def _is_like(case: Case, terms: ScalarType) -> bool:
    """Whether a start of this type can share a variable with such terms."""
    element = case.type.element
    if element.is_float:
        return terms.element.is_float
    if case.type != WEAK_INT:
        return element.is_bool or case.type == terms
    if terms.element.is_float:
        return lies_in(case.bounds, whole_floats(terms.element))
    return lies_in(case.bounds, U64 if terms.element == U64 else I64)


def _compared_with_start(
    context: Context, name: str, accumulator: Accumulator, start: Scalar, total: Scalar
) -> Scalar:
    return extreme(context, accumulator.operator, [start, total])


def _narrow_cases(context: Context, name: str, start: Scalar, guess: _Guess) -> list[Case]:
    """Where the start is an integer that, with or without terms, lacks the variable's type."""
    type, python_terms, terms = guess

    def is_narrow(own: ScalarType) -> bool:
        if not own.weak:
            return own != type
        return bool(terms and terms.element.is_integer and not python_terms and terms != type)

    cases = () if declared_type(context, name) else cases_of(start)
    return [x for x in cases if x.type.element.is_integer and is_narrow(x.type)]


def _in_type_of_start(
    context: Context, name: str, accumulator: Accumulator, start: Scalar, total: Scalar
) -> Scalar:
    """The total, wrapped where the start's type and the terms' do not promote to the variable's."""

    def narrowed(case: Case, own: ScalarType) -> Scalar:
        element = own.element
        if case.type.weak:
            require_fit(context, as_case(context, start, case), element, negation(case.flag))
        if total.element.is_float:
            low, high = clipped(limits(element), whole_floats(total.element))
            value = cast(total, total.element)
            fits = both(operate("greater_equal", value, low), operate("less_equal", value, high))
            message = f"{name!r} shares a variable with floats, and this total outgrows {element}"
            context.defer(fits, message).require()
        return Scalar(cast(total, element), own.weak)

    result = total
    guess = _Guess(accumulator.type, accumulator.python_terms, accumulator.term_type)
    for case in _narrow_cases(context, name, start, guess):
        own = joined(case.type, accumulator.term_type or case.type)
        if own and own.element.is_integer and own != accumulator.type:
            sides = partial(narrowed, case, own), partial(lambda x: x, result)
            result = context.as_scalar(branch(context, case.flag, *sides))
    return result


def _declare(context: Context, value: Expression, like: str = TEMPORARY) -> Variable:
    variable = context.names.variable(value.type, like, mutable=True)
    context.emit(Declare(variable, value, context.span))
    return variable


def _python_bounds(start: Scalar, terms: Interval | None) -> Interval | None:
    own = python_case(start)
    return hull(own.bounds, terms) if own and terms else own.bounds if own else terms


def _open(context: Context, name: str, operator: str, start: Scalar, guess: _Guess) -> Accumulator:
    """Declare what the loop reduces. Beside a NumPy integer go the Python integers, if any."""
    declare = partial(_declare, context)
    type, terms, term_type = guess
    element, bounds, own = type.element, _python_bounds(start, terms), python_case(start)
    if element.is_integer and bounds and not lies_in(bounds, element):
        if operator in _CHOOSING:
            element = U64 if element == U64 or not lies_in(bounds, I64) else I64
        elif type.weak and operator not in _GROWING:
            element = U64
    deferred, beside, is_python = Deferred(), None, None
    if type == WEAK_INT and operator not in _CHOOSING:
        first = _low_bits(context, start, element, deferred)
        beside = declare(high_word(start)) if element == U64 else None
    elif start.known is None and operator not in _CHOOSING:
        first = cast(checked(start), element)  # see `resumed`
    else:
        first = convert(context, replace(start, cases=()), element)
    if element.is_integer and not type.weak:
        if operator in _CHOOSING and bounds:
            beside = declare(first)
        elif own and operator not in _CHOOSING:
            is_python = declare(own.flag)
            if terms and _is_budgeted(type, term_type, operator):
                require_fit(context, start, element)
                beside = declare(choose(own.flag, _charge(start, own, element), ZERO))
            elif terms:
                beside = declare(_python_part(context, start, own))
    home = home_of(start)
    variable = home if home and home == first else declare(first, name)
    is_declared = declared_type(context, name) is not None
    accumulator = Accumulator(
        variable, operator, type, type, term_type, terms, is_declared, deferred, beside, is_python
    )
    if term_type and term_type.weak and operator not in _CHOOSING and not is_declared:
        fixed = [x for x in cases_of(start) if x.type.element.is_integer and not x.type.weak]
        accumulator.fixed_starts = [x.rewritten(context.fix) for x in fixed]
    return accumulator


def has_budget(type: ScalarType, operator: str) -> bool:
    """Whether Python's terms are held to the type of NumPy's, in place of being summed apart.

    Their sizes are charged to a checked sum, scaled so that it overflows when they outgrow that
    type. Passes can usually prove that it does not, which leaves only the plain sum.
    """
    return operator == "add" and not type.weak and type.element in (I32, I64)


def _is_budgeted(type: ScalarType, terms: ScalarType | None, operator: str) -> bool:
    return has_budget(type, operator) and not (terms and terms.weak)


def _charge(value: Scalar, own: Case, element: Type) -> Expression:
    size: Expression = integer(min(magnitude(own.bounds), limits(element)[1]))
    if own.bounds[0] != own.bounds[1] and magnitude(own.bounds) > _SMALL_TERM:
        actual = build.cast(U64, operate("absolute", cast(value, I64)))
        size = build.cast(I64, operate("min", actual, limits(element)[1]))
    return multiply(size, 1 << 64 - element.bits)


def _python_part(context: Context, value: Scalar, own: Case) -> Expression:
    if not lies_in(own.bounds, I64):
        require_fit(context, value, I64, unless=negation(own.flag))
    return cast(value, I64)


def _low_bits(context: Context, value: Scalar, element: Type, deferred: Deferred) -> Expression:
    """A Python integer whose checks, and whose fitting an i64, matter only if the total's do."""
    deferred.depend_on([value.deferred] if value.deferred else [])
    if element == I64 or not lies_in(value.interval, WIDE):
        fits = fit_test(value, limits(I64) if element == I64 else WIDE)
        deferred.depend_on([context.defer(fits, "a term of this reduction does not fit 64 bits")])
    return cast(value, element)


def _close(context: Context, name: str, accumulator: Accumulator, start: Scalar) -> Scalar:
    variable, type, operator = accumulator.variable, accumulator.type, accumulator.operator
    total = variable if variable == home_of(start) else context.let(variable, name)
    beside = accumulator.beside and context.let(accumulator.beside)
    bounds = _python_bounds(start, accumulator.python_terms)
    if type == WEAK_INT and bounds:
        if operator in _GROWING:
            return Scalar(total, True, deferred=accumulator.deferred)
        if operator not in _CHOOSING:
            bounds = result_interval("or", bounds, bounds) or bounds
        value = Scalar(total, True)
        if beside:
            value = Words(total, beside).as_scalar(context, bounds)
        return replace(value, deferred=accumulator.deferred)
    if operator in _CHOOSING and beside and bounds:
        own = python_case(start)
        is_python = operate("equal", total, beside)
        if not accumulator.python_terms and own:
            is_python = both(own.flag, is_python)
        cases = [
            Case(WEAK_INT, bounds, is_python),
            Case(type, limits(type.element), operate("not", is_python)),
        ]
        return Scalar(total, total.type != type.element, cases=tuple(cases))
    value = Scalar(total, type.weak)
    if not (accumulator.is_python and bounds):
        return value
    is_python = context.let(accumulator.is_python)
    if beside and _is_budgeted(type, accumulator.term_type, operator):
        return with_cases(value, [Case(WEAK_INT, limits(type.element), is_python)])
    if beside:
        require_fit(context, start, type.element, unless=is_python)
        exact = Scalar(beside, True, deferred=accumulator.deferred)
        return context.as_scalar(branch(context, is_python, lambda: exact, lambda: value))
    value = with_cases(value, [Case(WEAK_INT, clipped(bounds, limits(type.element)), is_python)])
    return value if lies_in(bounds, type.element) else resumed(context, start, value)


def reduce_variable(
    context: Context, name: str, accumulator: Accumulator, steps: list[Step]
) -> None:
    # A handler must not see a total with only some of the statement's terms.
    early = {
        x: context.fixed(context.stored(x)) for _, x, _ in steps[1:] and steps if context.handlers
    }
    for operator, operand, logical in steps:
        effects = len(context.effects)
        value = context.as_scalar(early.get(operand) or context.stored(operand), operand)
        if logical and len(context.effects) > effects:
            message = f"whether this runs depends on {name!r}, and so on the order of iterations"
            raise context.error(message, "compute it into a variable first, or use range", operand)
        if logical and not (value.element.is_bool and accumulator.type.element.is_bool):
            found = accumulator.type if value.element.is_bool else promoted_type(value)
            message = (
                f"reducing {name!r} with '{operator}' needs booleans, not {describe_type(found)}"
            )
            raise context.error(message, "compare it, or convert it with bool()")
        if family_of(operator) != accumulator.operator:
            shown = " and ".join(
                _SIGNS.get(x, x) for x in (accumulator.operator, family_of(operator))
            )
            message = f"a prange cannot reduce {name!r} with both {shown}"
            raise context.error(message, "the order would matter; use two variables, or range")
        value = context.rules.term(context, operator, accumulator.joined, value)
        _add_term(context, name, accumulator, operator, value)


def _add_term(
    context: Context, name: str, accumulator: Accumulator, operator: str, value: Scalar
) -> None:
    variable, family, span = accumulator.variable, accumulator.operator, context.span
    result = step_type(context, operator, accumulator.joined, promoted_type(value))
    if result.element.is_bool and operator in LOGICAL:
        message = f"{name!r} is one of NumPy's booleans, so this is '{LOGICAL[operator]}'"
        raise context.error(message, "start it from a number to count, or write | or &")
    if accumulator.is_declared:
        if result.element.is_inexact and not variable.type.is_inexact:
            message = f"a prange cannot reduce floats into {name!r}, which is {accumulator.type}"
            raise context.error(message, "the order would matter; convert each term, or use range")
        term = signed(operator, as_element(context, value, variable.type))
        context.emit(Reduce(variable, family, term, span))
        return
    accumulator.joined = promote(context, (accumulator.joined, result))
    value = value if family in _GROWING else as_unsigned(value)
    own = python_case(value) if family in (*_SIGNS, *_CHOOSING) else None
    type = promoted_type(value)
    accumulator.term_type = promote(context, (accumulator.term_type or type, type))
    if own and (accumulator.term_type if family in _CHOOSING else result).element.is_integer:
        accumulator.python_terms = hull(accumulator.python_terms or own.bounds, own.bounds)
    if accumulator.has_terms:
        context.emit(Reduce(accumulator.has_terms, "or", TRUE, span))
    if accumulator.type == WEAK_INT == accumulator.joined and family not in _CHOOSING:
        _add_python_term(context, accumulator, variable, operator, value)
        if accumulator.beside:
            context.emit(Reduce(accumulator.beside, family, high_word(value), span))
        return
    value = context.shared(checked(value)) if own and accumulator.beside else value
    if accumulator.fixed_starts and value.element.is_integer:
        value = context.shared(checked(value))
        for case in accumulator.fixed_starts:
            require_fit(context, value, case.type.element, unless=negation(case.flag))
        term = cast(value, variable.type)
    else:
        term = convert(context, replace(value, cases=()), variable.type)
    context.emit(Reduce(variable, family, signed(operator, term), span))
    if accumulator.is_python and (not own or own.flag != TRUE):
        context.emit(Reduce(accumulator.is_python, "and", own.flag if own else FALSE, span))
    if accumulator.beside and own and not accumulator.type.weak:
        with context.into([]) as draft:
            if family in _CHOOSING:
                context.emit(Reduce(accumulator.beside, family, term, span))
            elif _is_budgeted(accumulator.type, accumulator.term_type, family):
                message = f"the Python integers in this sum outgrow the {accumulator.type} terms"
                site = context.site("overflow", message) if context.checks_overflow else None
                context.emit(
                    Reduce(
                        accumulator.beside, family, _charge(value, own, variable.type), span, site
                    )
                )
            else:
                exact = Scalar(_python_part(context, value, own), True)
                _add_python_term(context, accumulator, accumulator.beside, operator, exact)
        is_fixed = any_of(case.flag for case in accumulator.fixed_starts)
        context.emit(If(both(own.flag, negation(is_fixed)), draft, (), span))


def _add_python_term(
    context: Context, accumulator: Accumulator, variable: Variable, operator: str, value: Scalar
) -> None:
    if operator == "subtract":
        is_full = value.interval[0] == limits(I64)[0]  # -v may not fit, so add ~v and then 1
        value = inexact_unary(context, "not" if is_full else "negate", value)
        if is_full:
            _add_python_term(context, accumulator, variable, "add", literal(1))
    term = _low_bits(context, value, variable.type, accumulator.deferred)
    plain = Reduce(variable, accumulator.operator, term, context.span)
    if accumulator.operator not in _GROWING or not context.checks_overflow:
        context.emit(plain)
        return
    what = "sum" if accumulator.operator == "add" else "product"
    site = context.site("overflow", f"this {what} of Python integers does not fit 64 bits")
    step = Deferred(checked=(replace(plain, site=site),), unchecked=(plain,))
    context.emit(step)
    accumulator.deferred.depend_on([step])
