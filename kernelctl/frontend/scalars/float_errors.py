"""The exceptions of Python's floats and conversions, where an `except` would catch them.

Elsewhere none of these checks is made: a float is NaN or infinite, as in NumPy, and a conversion
has a check of its own, which ends the kernel.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import (
    as_unsigned,
    both,
    cast,
    checked,
    either,
    fit_test,
    negation,
    operate,
)
from kernelctl.frontend.state import Draft, Rewritten
from kernelctl.frontend.values import Scalar
from kernelctl.ir import build
from kernelctl.ir.nodes import Body, Expression, If, Let, Load, Operation, Variable
from kernelctl.ir.types import F64, U64, Type, limits

# Their infinite results are overflows, except at a pole. Those of the rest are all poles.
_GROWING = frozenset(["exp", "exp2", "expm1", "sinh", "cosh", "pow", "gamma", "lgamma", "fma"])
_GROWING |= {"ldexp"}
_QUIET = frozenset(["hypot", "degrees", "radians", "nextafter", "ulp", "fmin", "fmax"])
# How an argument that is outside the domain compares with 0. These need not wait for the result.
_DOMAINS = {"sqrt": "less", **dict.fromkeys(["log", "log2", "log10"], "less_equal")}
_ARITHMETIC = frozenset(["add", "subtract", "multiply", "divide", "negate", "absolute", "cast"])
_DIVISIONS = ("divide", "floor_divide", "modulo")


def _follows_python(context: Context) -> bool:
    return context.rules.has_float_exceptions and not context.frame.library_call


def _is_finite(x: Expression) -> Expression:
    return operate("less", operate("absolute", x), math.inf)


def _is_infinite(x: Expression) -> Expression:
    return operate("equal", operate("absolute", x), math.inf)


def check_operator(context: Context, name: str, left: Scalar, right: Scalar, weak: bool) -> None:
    """For an operator whose result is a float. NumPy's numbers raise nothing."""
    if name not in (*_DIVISIONS, "power") or not _follows_python(context):
        return
    x, y = cast(left, F64), cast(right, F64)
    failures = [("ZeroDivisionError", operate("equal", y, 0), "division by zero")]
    if name == "power":
        is_finite = both(_is_finite(x), _is_finite(y))
        is_pole = both(is_finite, both(operate("equal", x, 0), operate("less", y, 0)))
        is_huge = both(is_finite, _is_infinite(build.apply("power", x, y)))
        failures = [
            ("ZeroDivisionError", is_pole, "zero to a negative power"),
            ("OverflowError", both(is_huge, negation(is_pole)), "numerical result out of range"),
        ]
    for exception, fails, message in failures:
        if weak:
            context.raise_if_caught(negation(fails), exception, message)
        elif context.catches(exception):
            _fault_if_in_doubt(context, negation(fails), message, (left, right))


def _fault_if_in_doubt(
    context: Context, valid: Expression, message: str, operands: Sequence[Scalar]
) -> None:
    """A kernel holds some of Python's floats as NumPy's, and then cannot tell who would raise."""
    strong = [x for x in operands if not x.weak]
    if not all(x.element.is_float or x.cases for x in strong):
        return
    message += ", which Python raises only if no operand is NumPy's: use float() or f64()"

    whole = context.whole_draft

    def if_in_doubt(check: Body) -> Body:
        if not any(x.element in context.stand_ins or x.cases for x in strong):
            return ()
        sources = {x.variable: x for x in _statements(whole) if type(x) in (Let, Load)}
        return () if any(_is_numpys(sources, x.expression) for x in strong) else check

    with context.into([]) as draft:
        context.limit(valid, "division", message)
    context.emit(Rewritten(draft, if_in_doubt))


def _statements(draft: Draft) -> Iterator[Any]:
    for item in draft:
        yield item
        if type(item) is If:
            yield from _statements([*item.then, *item.otherwise])
        else:
            yield from _statements(item if type(item) is list else getattr(item, "body", ()))


def _is_numpys(sources: dict[Variable, Any], root: Expression) -> bool:
    """Whether a strong float is plain arithmetic on elements and arguments."""
    pending = [root]
    for expression in pending:
        if type(expression) is Operation:
            if expression.operator not in _ARITHMETIC:
                return False
            pending += expression.operands
        elif type(expression) is Variable and expression.type.is_float:
            source = sources.get(expression)
            if type(source) is Let:
                pending += [source.value] * (source.value not in pending)
            elif type(source) is not Load and "." in expression.name:
                return False
    return True


def check_function(
    context: Context, name: str, formula: Callable[..., Expression], values: Sequence[Scalar]
) -> None:
    """For a function of `math`, which Python computes in f64 whatever it is given."""
    if name in _QUIET or not _follows_python(context):
        return
    operands = [context.share(cast(x, F64)) for x in values]
    if outside := _DOMAINS.get(name):
        is_outside = reduce(either, (operate(outside, y, 0) for y in operands))
        context.raise_if_caught(negation(is_outside), "ValueError", "math domain error")
        for base in operands[1:]:
            is_valid = either(is_outside, operate("not_equal", base, 1))
            context.raise_if_caught(is_valid, "ZeroDivisionError", "division by zero")
        return
    x, result = operands[0], context.share(formula(context, *operands))
    are_numbers = reduce(both, (operate("equal", y, y) for y in operands))
    is_invalid = both(are_numbers, operate("not_equal", result, result))
    is_huge = both(reduce(both, map(_is_finite, operands)), _is_infinite(result))
    is_pole: Expression = build.FALSE if name in _GROWING else build.TRUE
    if name == "pow":
        is_pole = operate("equal", x, 0)
    elif name in ("gamma", "lgamma"):
        is_pole = both(operate("less_equal", x, 0), operate("equal", build.apply("floor", x), x))
    is_invalid = either(is_invalid, both(is_huge, is_pole))
    context.raise_if_caught(negation(is_invalid), "ValueError", "math domain error")
    overflows = both(is_huge, negation(is_pole))
    context.raise_if_caught(negation(overflows), "OverflowError", "math range error")


def check_whole(context: Context, x: Expression) -> None:
    """For a float that becomes an integer."""
    message = "cannot convert float {} to integer"
    context.raise_if_caught(operate("equal", x, x), "ValueError", message.format("NaN"))
    context.raise_if_caught(negation(_is_infinite(x)), "OverflowError", message.format("infinity"))


def check_fit(context: Context, value: Scalar, to: Type, is_stored: bool = False) -> None:
    """For a number that meets one of NumPy's integers, or is stored as one."""
    if not (to.is_integer and context.catches("OverflowError")) or value.element.is_bool:
        return
    if value.element.is_float:
        x, (low, high) = context.share(cast(value, F64)), limits(to)
        is_low = operate("less", build.apply("trunc", x), low)
        valid = negation(either(is_low, operate("greater_equal", x, high + 1)))
    elif value.known is None and (value.weak or (is_stored and to.kind == "int")):
        valid = fit_test(checked(as_unsigned(value) if to == U64 else value), limits(to))
    else:
        return
    context.raise_if_caught(valid, "OverflowError", f"a number does not fit {to}")
