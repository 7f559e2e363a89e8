"""How a number converts when it is stored in an array, or given a declared type.

It must fit, as in NumPy, except that one of NumPy's integers wraps into an unsigned type.
"""

from dataclasses import replace

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.inference.forms import cases_of, require_digits, whole_floats
from kernelctl.frontend.scalars import float_errors
from kernelctl.frontend.scalars.complex_numbers import require_real
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    as_unsigned,
    both,
    cast,
    checked,
    negation,
    operate,
    require_fit,
    warn_if_wrapped,
)
from kernelctl.frontend.values import Scalar
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Expression, Operation
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import I64, U64, Type, limits


def as_element(context: Context, value: Scalar, to: Type) -> Expression:
    if not (to.is_complex or to.is_bool):
        require_real(context, value, to)
    value = context.user_rules.stored(context, value, to)
    value = checked(as_unsigned(value) if to == U64 else value)
    if to.is_inexact or to.bits > value.element.bits:
        warn_if_wrapped(context, value, "widened")
    if not to.is_integer:
        return cast(value, to)
    if value.has_digits:
        return by_case(context, lambda x: Scalar(as_element(context, x, to)), [value]).expression
    if context.handlers:
        float_errors.check_fit(context, value, to, is_stored=True)
    if value.element.is_float:
        return whole_part(context, value, to)
    if to.kind == "int":
        require_fit(context, value, to)
    for type, bounds, flag, _ in cases_of(value) if to.kind == "uint" else ():
        if type == WEAK_INT and not lies_in(bounds, to):
            require_fit(context, value, to, unless=negation(flag))
    return cast(value, to)


def as_filler(context: Context, value: Scalar, to: Type) -> Expression:
    """Like `as_element`, but a NumPy integer wraps, as it does in `np.full` and `np.full_like`."""
    wraps = value.element.is_integer and not any(case.type.weak for case in cases_of(value))
    return cast(value, to) if wraps else as_element(context, value, to)


def whole_part(context: Context, value: Scalar, to: Type) -> Expression:
    """A float, cut toward zero. It faults for NaN, and where the result does not fit."""
    value = context.user_rules.stored(context, value, to)
    require_digits(context, value)
    if context.handlers and value.element.is_float:
        float_errors.check_whole(context, cast(value, value.element.computed_in))
    if not (context.checks_overflow and value.element.is_float):
        return cast(value, to)
    x, (low, high) = context.share(cast(value, value.element.computed_in)), limits(to)
    # Where a float cannot tell the number below `low` from it, nothing lies between them.
    is_coarse = low <= whole_floats(x.type)[0]
    above = operate("greater_equal", x, low) if is_coarse else operate("greater", x, low - 1)
    valid = both(above, operate("less", x, high + 1))
    bits = Operation("bitcast", Type("int", x.type.bits), (x,))
    shown = "a Python integer" if to == I64 else str(to)
    context.defer(valid, f"cannot convert {{0}} to {shown}", bits, kind=f"from_{x.type}").require()  # type: ignore[arg-type]
    return cast(value, to) if value.known is not None else Operation("truncate", to, (x,))


def as_declared(context: Context, value: Scalar, type: ScalarType) -> Scalar:
    """For an annotated variable, or the argument or result of a kernel."""
    if value.weak and type == WEAK_INT and value.element.is_integer:
        return replace(value, cases=())
    if type == WEAK_INT and value.element == U64:
        return Scalar(value.expression, weak=True)
    if type.weak and type.element.is_float and value.cases:
        require_digits(context, value)
    return Scalar(as_element(context, value, type.element), type.weak)
