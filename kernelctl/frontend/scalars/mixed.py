"""Operators on union-typed numbers, such as a total that is `0` at first and then a NumPy integer.

In general the operator is lowered once for each type, behind a test of the type's flag. Usually one
computation in the promoted type is right for them all, and this module finds those cases.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import product

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.inference.forms import NumberForm, cases_of, whole_floats
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    any_of,
    both,
    convert,
    either,
    joined,
)
from kernelctl.frontend.values import Case, Scalar
from kernelctl.ir import build
from kernelctl.ir.intervals import Interval, clipped, hull, lies_in, magnitude, result_interval
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL

_WEAK_BOOL = ScalarType(BOOL, weak=True)


def promoted_type(value: Scalar) -> ScalarType:
    return NumberForm.of(value).type if value.cases else value.type


def as_promoted(context: Context, value: Scalar) -> Scalar:
    """The number with the one type that all its cases promote to."""
    if not value.cases:
        return value
    type = promoted_type(value)
    return Scalar(convert(context, replace(value, cases=()), type.element), type.weak)


def apply(
    context: Context,
    name: str,
    result: ScalarType,
    plain: Callable[..., Scalar],
    operands: list[Scalar],
) -> Scalar:
    """An operator whose type is `result` for the promoted operands. `plain` takes one type each."""
    cases = _shared_cases(name, result, operands)
    if cases is None:
        return by_case(context, plain, operands)

    def widened(value: Scalar) -> Scalar:
        if not value.cases:
            return value
        wide = Scalar(convert(context, replace(value, cases=()), result.element), result.weak)
        return replace(wide, wrapped=value.wrapped) if wide.element == value.element else wide

    value = plain(*map(widened, operands))
    return with_cases(value, cases)


def with_cases(value: Scalar, cases: list[Case]) -> Scalar:
    """`value`, which has another type where one of the flags holds."""
    by_type: dict[ScalarType, Case] = {}
    for case in cases:
        if case.type != value.type:
            old = by_type.get(case.type, case._replace(flag=build.FALSE))
            by_type[case.type] = Case(
                case.type, hull(old.bounds, case.bounds), either(old.flag, case.flag)
            )
    if not by_type:
        return value
    rest = reduce(either, (case.flag for case in by_type.values()))
    own = cases_of(replace(value, bounds=None))[0]._replace(flag=build.apply("not", rest))
    return replace(value, cases=(*by_type.values(), own))


def _shared_cases(name: str, result: ScalarType, operands: list[Scalar]) -> list[Case] | None:
    """The types that the result may have, if computing it as a `result` is right for them all."""
    element, found = result.element, []
    if element.is_bool or any(x.deferred or x.high for x in operands):
        return None
    for chosen in product(*map(cases_of, operands)):
        first, last = chosen[0], chosen[-1]
        type = joined(first.type, last.type)
        if type is None or type.element.is_bool or not joined(type, result):
            return None
        if type.element.is_float or name == "divide" or type == result:
            continue
        bounds = result_interval(name, first.bounds, last.bounds)
        is_small = all(magnitude(x.bounds) < whole_floats(element)[1] for x in chosen)
        if element.is_float and type == WEAK_INT and name in ("add", "subtract") and bounds:
            # A sum stays in the float, for its speed. `require_digits` sees if it outgrows that.
            if not all(_holds(result, x.bounds) for x in chosen):
                return None
            bounds = clipped(bounds, whole_floats(element))
        elif (
            (element.is_float and not is_small)
            or bounds is None
            or not all(
                _holds(x, y) for x in (type, result) for y in (bounds, first.bounds, last.bounds)
            )
        ):
            return None
        found.append(Case(type, bounds, reduce(both, (case.flag for case in chosen))))
    return found


def _holds(type: ScalarType, bounds: Interval) -> bool:
    element = type.element
    return lies_in(bounds, whole_floats(element) if element.is_float else element)


def as_compared(result: Scalar, left: Scalar, right: Scalar) -> Scalar:
    """A comparison gives Python's bool where both operands are Python's numbers."""
    flags = [any_of(x.flag for x in cases_of(side) if x.type.weak) for side in (left, right)]
    if all(promoted_type(side).weak for side in (left, right)):
        return Scalar(result.expression, weak=True)
    is_python = both(*flags)
    cases = [] if is_python == build.FALSE else [Case(_WEAK_BOOL, (0, 1), is_python)]
    return with_cases(Scalar(result.expression), cases)
