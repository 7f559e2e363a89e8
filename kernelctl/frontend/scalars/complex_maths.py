"""`complex()` and the functions of `cmath`, which work in c128 and raise as Python's do."""

import cmath
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.complex_numbers import (
    AS_PYTHON,
    absolute,
    has,
    parts,
    raise_if,
    require_real,
)
from kernelctl.frontend.scalars.numbers import (
    both,
    cast,
    checked,
    either,
    negation,
    operate,
    paired,
)
from kernelctl.frontend.values import Scalar, Tuple, Value, literal
from kernelctl.ir.build import apply
from kernelctl.ir.nodes import Expression, Operation
from kernelctl.ir.types import C128, F64

CONSTANTS = {
    f"cmath.{name}": getattr(cmath, name)
    for name in ("pi", "e", "tau", "inf", "nan", "infj", "nanj")
}
_TOTAL = ("sqrt", "asin", "acos", "asinh", "acosh")  # which never raise
_WITH_POLES = ("log", "log10", "atan", "atanh")
_GROWING = ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")


def _number(context: Context, value: Scalar) -> Scalar:
    return context.shared(Scalar(cast(checked(value), C128), weak=True))


def _real(context: Context, value: Scalar) -> Expression:
    require_real(context, value, "a float")
    return context.share(cast(checked(value), F64))


def from_parts(context: Context, real: Scalar, imag: Scalar) -> Scalar:
    """`complex(real, imag)`, either of which may be complex itself."""
    (a, b), (x, y) = (parts(context, _number(context, value)) for value in (real, imag))
    first = operate("subtract", a, y) if imag.element.is_complex else a
    return Scalar(paired(first, operate("add", x, b) if real.element.is_complex else x), True)


def _outside_domain(context: Context, fails: Expression) -> None:
    raise_if(context, fails, "ValueError", "math domain error")


def _function(name: str, context: Context, z: Scalar, /) -> Scalar:
    z = _number(context, z)
    if z.known is not None:
        with suppress(ArithmeticError, ValueError):
            return literal(getattr(cmath, name)(z.known))
    result = context.shared(Scalar(apply(name, z.expression), weak=True))
    overflows = both(has(context, "inf", result), negation(has(context, "nonfinite", z)))
    if name in _WITH_POLES:
        _outside_domain(context, overflows)
    elif name in _GROWING:
        is_lost = both(has(context, "nan", result), negation(has(context, "nan", z)))
        _outside_domain(context, is_lost)
        raise_if(context, overflows, "OverflowError", "math range error")
    return result


def _log(context: Context, z: Scalar, base: Scalar | None = None, /) -> Scalar:
    if base is None:
        return _function("log", context, z)
    above, below = (_function("log", context, x).expression for x in (z, base))
    _outside_domain(context, apply("equal", below, 0))
    return Scalar(Operation("divide", C128, (above, below), AS_PYTHON), weak=True)


def _phase(context: Context, z: Scalar, /) -> Scalar:
    return Scalar(apply("atan2", *parts(context, _number(context, z))[::-1]), weak=True)


def _polar(context: Context, z: Scalar, /) -> Value:
    z = _number(context, z)
    return Tuple((absolute(context, z), _phase(context, z)))


def _rect(context: Context, r: Scalar, phi: Scalar, /) -> Scalar:
    length, angle = _real(context, r), _real(context, phi)
    is_endless = operate("equal", operate("absolute", angle), math.inf)
    _outside_domain(context, both(is_endless, operate("greater", operate("absolute", length), 0)))
    return Scalar(Operation("rect", C128, (length, angle)), weak=True)


def _test(what: str, context: Context, z: Scalar, /) -> Scalar:
    found = has(context, what, _number(context, z))
    return Scalar(negation(found) if what == "nonfinite" else found, weak=True)


def is_close(
    context: Context,
    a: Scalar,
    b: Scalar,
    *,
    rel_tol: Scalar | None = None,
    abs_tol: Scalar | None = None,
) -> Scalar:
    x, y = _number(context, a), _number(context, b)
    relative = _real(context, rel_tol or literal(1e-9))
    least = _real(context, abs_tol or literal(0.0))
    is_negative = either(operate("less", relative, 0), operate("less", least, 0))
    raise_if(context, is_negative, "ValueError", "tolerances must be non-negative")
    gap = Scalar(apply("subtract", x.expression, y.expression))
    first, second, distance = (apply("hypot", *parts(context, z)) for z in (x, y, gap))
    allowed = apply("fmax", apply("multiply", apply("maximum", first, second), relative), least)
    is_infinite = either(has(context, "inf", x), has(context, "inf", y))
    is_near = both(negation(is_infinite), apply("less_equal", distance, allowed))
    return Scalar(either(apply("equal", x.expression, y.expression), is_near), weak=True)


# Each takes the context, then scalars. Its Python signature is the one that a kernel sees.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_function, name) for name in (*_TOTAL, *_WITH_POLES, *_GROWING)},
    "log": _log,
    "phase": _phase,
    "polar": _polar,
    "rect": _rect,
    "isnan": partial(_test, "nan"),
    "isinf": partial(_test, "inf"),
    "isfinite": partial(_test, "nonfinite"),
    "isclose": is_close,
}
