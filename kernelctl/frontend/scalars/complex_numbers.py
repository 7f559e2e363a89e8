"""Python's and NumPy's operators on complex numbers, and NumPy's functions of them.

A complex number is one expression until lowering/complex_parts.py splits it into its parts.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import (
    PYTHON_OPERATORS,
    both,
    cast,
    convert,
    either,
    negation,
    operate,
    paired,
    promote,
    truth,
)
from kernelctl.frontend.values import Scalar, literal
from kernelctl.ir import build
from kernelctl.ir.build import apply
from kernelctl.ir.nodes import Check, Constant, Expression, Operation
from kernelctl.ir.types import BOOL, C128

NO_ORDER, ORDER_HINT = "complex numbers have no order", "compare abs(z), z.real or z.imag"
PARTS = ("real", "imag")
LOSS = "this would make a complex number {}, and so drop its imaginary part"
PART_HINT = "take z.real, z.imag or abs(z)"
ORDERED = ("minimum", "maximum", "fmin", "fmax")  # NumPy's extremes, which take complex numbers
INSEPARABLE = ("multiply", *ORDERED)  # each part of the result needs both parts of the operands
AS_PYTHON = (1,)  # the `detail` of a quotient or a power that rounds as Python's does

_LONGEST_PRODUCT = 99
_SIGNS = {"floor_divide": "//", "modulo": "%", "and": "&", "or": "|", "xor": "^", "not": "~"}
_SIGNS |= {"shift_left": "<<", "shift_right": ">>"}


def refusal(context: Context, what: str, hint: str = PART_HINT) -> CompileError:
    return context.error(f"{what} takes real numbers, not complex ones", hint)


def require_real(context: Context, value: Scalar, to: object) -> None:
    if value.element.is_complex:
        raise context.error(LOSS.format(to), PART_HINT)


def part(name: str, z: Scalar) -> Scalar:
    """`name` is "real" or "imag"."""
    if z.known is not None:
        return Scalar(Constant(z.element.part, getattr(z.known, name)), z.weak)
    return Scalar(Operation(name, z.element.part, (z.expression,)), z.weak)


def parts(context: Context, z: Scalar) -> tuple[Expression, Expression]:
    z = context.shared(z)
    return part("real", z).expression, part("imag", z).expression


def raises(context: Context) -> bool:
    """Whether Python's complex numbers raise its exceptions here."""
    return context.rules.has_float_exceptions and not context.frame.library_call


def raise_if(context: Context, fails: Expression, exception: str, message: str) -> None:
    if fails != build.FALSE and raises(context) and context.intrinsics is None:
        site = context.site("raise", f"{exception}: {message}", exception)
        context.emit(Check(negation(fails), site, (), context.span))


def has(context: Context, what: str, z: Scalar) -> Expression:
    """Whether either part is "nan", "inf", or "nonfinite"."""

    def test(x: Expression) -> Expression:
        if what == "nan":
            return operate("not_equal", x, x)
        size = operate("absolute", x)
        is_finite = operate("less", size, math.inf)
        return operate("equal", size, math.inf) if what == "inf" else negation(is_finite)

    return either(*map(test, parts(context, z)))


def binary(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    if name in _SIGNS:
        raise refusal(context, _SIGNS[name])
    element, weak = promote(context, (left.type, right.type))
    if weak and left.known is not None and right.known is not None:
        with suppress(ArithmeticError):
            return literal(
                (pow if name == "power" else PYTHON_OPERATORS[name])(left.known, right.known)
            )
    x, y = (Scalar(convert(context, value, element), weak) for value in (left, right))
    if name == "power":
        return _power(context, context.shared(x), context.shared(y))
    if name == "divide":
        return _divide(context, x, context.shared(y), "complex division by zero")
    return Scalar(apply(name, x.expression, y.expression), weak)


def _divide(context: Context, x: Scalar, y: Scalar, by_zero: str) -> Scalar:
    if y.weak:
        raise_if(context, negation(truth(y)), "ZeroDivisionError", by_zero)
    return _operation("divide", x, y)


def _operation(name: str, x: Scalar, y: Scalar) -> Scalar:
    operands = x.expression, y.expression
    return Scalar(Operation(name, x.element, operands, AS_PYTHON * x.weak), x.weak)


def _power(context: Context, base: Scalar, exponent: Scalar) -> Scalar:
    known, by_zero = exponent.known, "zero to a negative or complex power"
    if known in range(-_LONGEST_PRODUCT, _LONGEST_PRODUCT + 1):
        one = Scalar(build.constant(base.element, 1), base.weak)
        result, square, count = None, base.expression, abs(int(known.real))
        while count:
            if count & 1:
                result = context.share(apply("multiply", result, square)) if result else square
            if count := count >> 1:
                square = context.share(apply("multiply", square, square))
        power = Scalar(result, base.weak) if result else one
        if known.real < 0:
            power = _divide(context, one, power, by_zero)
    else:
        if base.weak:
            real, imag = parts(context, exponent)
            is_pole = either(operate("less", real, 0), operate("not_equal", imag, 0))
            raise_if(context, both(negation(truth(base)), is_pole), "ZeroDivisionError", by_zero)
        power = _operation("power", base, exponent)
    if base.weak:
        power = context.shared(power)
        raise_if(context, has(context, "inf", power), "OverflowError", "complex exponentiation")
    return power


def unary(context: Context, name: str, z: Scalar) -> Scalar:
    if name == "absolute":
        return absolute(context, z)
    if name in _SIGNS:
        raise refusal(context, _SIGNS[name])
    if name == "positive":
        return z
    return Scalar(
        apply(name, z.expression) if z.known is None else Constant(z.element, -z.known), z.weak
    )


def absolute(context: Context, z: Scalar) -> Scalar:
    z = context.shared(z)
    size = apply("hypot", *parts(context, z))
    if z.weak and raises(context) and context.catches("OverflowError"):
        is_held = either(has(context, "nonfinite", z), operate("less", size, math.inf))
        context.raise_if_caught(is_held, "OverflowError", "absolute value too large")
    return Scalar(size, z.weak)


def compare(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    element, weak = promote(context, (left.type, right.type))
    x, y = (Scalar(cast(value, element)) for value in (left, right))
    if name in ("equal", "not_equal"):
        if x.known is not None and y.known is not None:
            return Scalar(Constant(BOOL, PYTHON_OPERATORS[name](x.known, y.known)), weak)
        return Scalar(apply(name, x.expression, y.expression), weak)
    if weak or context.frame.library_call:
        raise context.error(NO_ORDER, ORDER_HINT)
    return Scalar(ordered(name, *parts(context, x), *parts(context, y)))


def ordered(name: str, a: Expression, b: Expression, c: Expression, d: Expression) -> Expression:
    """A comparison of a + bj with c + dj: by the real parts, and then by the imaginary ones."""
    are_numbers = both(operate("equal", b, b), operate("equal", d, d))
    by_real = both(operate(name.removesuffix("_equal"), a, c), are_numbers)
    return either(by_real, both(operate("equal", a, c), operate(name, b, d)))


def conjugate(context: Context, z: Scalar) -> Scalar:
    real, imag = parts(context, z)
    return Scalar(paired(real, operate("negate", imag)), z.weak)


def _function(name: str, context: Context, z: Scalar) -> Scalar:
    return Scalar(apply(name, z.expression))


def _float_power(context: Context, x: Scalar, y: Scalar) -> Scalar:
    return binary(context, "power", Scalar(cast(x, C128)), y)


def _reciprocal(context: Context, z: Scalar) -> Scalar:
    """That of zero is NaN, where `1 / z` is infinite."""
    z = context.shared(Scalar(z.expression))
    inverse = binary(context, "divide", literal(1), z).expression
    nan = Constant(z.element, complex(math.nan, math.nan))
    return Scalar(build.select(truth(z), inverse, nan))


def _test(what: str, context: Context, z: Scalar) -> Scalar:
    return Scalar(has(context, what, z))


_PLAIN = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh sign rint"
_INVERSE = ("asin", "acos", "atan", "asinh", "acosh", "atanh")

# NumPy's functions that have a rule of their own for complex numbers.
UFUNCS: dict[str, Callable[..., Scalar]] = {
    **{name: partial(_function, name) for name in (*_PLAIN.split(), *_INVERSE)},
    **{f"arc{name[1:]}": partial(_function, name) for name in _INVERSE},
    "float_power": _float_power,
    "reciprocal": _reciprocal,
    "isnan": partial(_test, "nan"),
    "isinf": partial(_test, "inf"),
    "isfinite": lambda context, z: Scalar(negation(has(context, "nonfinite", z))),
    **dict.fromkeys(
        ["conj", "conjugate"], lambda context, z: conjugate(context, Scalar(z.expression))
    ),
}
