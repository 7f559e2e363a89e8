"""The functions of `math`, computed by CPython in f64 and rounded once to the result's type."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from kernelctl.reference.conversions import FLOATS, WEAK, float_facts, join, require_bits
from kernelctl.reference.exceptions import is_handled

Function = Callable[..., Any]


def float_kind(*values: Any) -> Any:
    kind = reduce(join, map(type, values))
    return float if kind in WEAK else kind if issubclass(kind, FLOATS) else np.float64


def _real(exact: Function, special: Function) -> Function:
    """`special` gives the NaN or infinity where `exact` raises."""

    def real(*values: Any) -> Any:
        kind = float_kind(*values)
        values = tuple(map(kind, values))
        try:
            return kind(exact(*values))
        except (ValueError, OverflowError, ZeroDivisionError) as error:
            if is_handled(error):
                raise
            return kind(special(*map(np.float64, values)))

    return real


def _not_a_number(*_: Any) -> float:
    return math.nan


def _gamma_special(x: float) -> float:
    pole = x < 0 and (math.isinf(x) or x == math.floor(x))
    return math.nan if pole else math.copysign(math.inf, x)


def _log_special(x: Any, base: Any = math.e) -> Any:
    return np.log(x) / np.log(base)


def _to_integer(exact: Function) -> Function:
    return lambda value: exact(float(value)) if isinstance(value, FLOATS) else int(value)


def round_number(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _to_integer(round)(value)
    # No number has as many digits, and Python would work out ten to that power.
    return round(value, min(max(int(ndigits), -400), 400))


def _counting(exact: Function) -> Function:
    """`factorial`, `perm` or `comb`, unless the result would be huge."""

    def counted(count: Any, *taken: Any) -> int:
        factors = int(taken[0] if taken else count)
        if 0 <= factors <= count:
            require_bits(
                16 * (min(factors, int(count) - factors) if exact is math.comb else factors)
            )
        return int(exact(int(count), *map(int, taken)))

    return counted


def _ldexp(value: Any, exponent: Any) -> Any:
    if is_handled(OverflowError()):
        math.ldexp(value, int(exponent))
    return float_kind(value)(np.ldexp(float(value), min(max(int(exponent), -4096), 4096)))


def _frexp(value: Any) -> tuple[Any, int]:
    mantissa, exponent = math.frexp(value)
    return float_kind(value)(mantissa), exponent


def _modf(value: Any) -> tuple[Any, ...]:
    return tuple(map(float_kind(value), math.modf(value)))


def _nextafter(value: Any, toward: Any) -> Any:
    kind = float_kind(value, toward)
    return kind(np.nextafter(kind(value), kind(toward)))


def _ulp(value: Any) -> Any:
    kind = float_kind(value)
    # A narrower type has fewer bits than an f64, and its spacing stops shrinking sooner.
    facts = float_facts(kind)
    return kind(max(math.ulp(value) * 2.0 ** (52 - facts.nmant), float(facts.smallest_subnormal)))


def _least_normal(value: Any) -> float:
    return float(float_facts(float_kind(value)).smallest_normal)


def _fma(*values: Any) -> float:
    """`math.fma`, which Python has only from 3.13."""
    a, b, c = (Fraction(float(value)) for value in values)
    return float(a * b + c) or float(values[0]) * float(values[1]) + float(values[2])


_SAME_IN_NUMPY = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs fmod"
_SPECIAL: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    **dict.fromkeys(["erf", "erfc", "remainder", "copysign", "degrees", "radians"], _not_a_number),
    **dict.fromkeys(["lgamma", "hypot"], lambda *_: math.inf),
    "log": _log_special,
    "pow": np.power,
    "gamma": _gamma_special,
    "fma": lambda a, b, c: a * b + c,
}

MATHS: dict[str, Function] = {
    **{name: _real(getattr(math, name, _fma), special) for name, special in _SPECIAL.items()},
    **{name: _to_integer(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    **{x.__name__: _counting(x) for x in (math.factorial, math.perm, math.comb)},
    **{x.__name__: x for x in (math.gcd, math.isqrt, math.lcm)},
    **{name: getattr(math, name) for name in ("isnan", "isinf", "isfinite", "isclose")},
    # Python has these five only from 3.15.
    **{x.__name__: _real(x, x) for x in (np.fmin, np.fmax)},
    "signbit": lambda x: math.copysign(1, x) < 0,
    "isnormal": lambda x: _least_normal(x) <= abs(float(x)) < math.inf,
    "issubnormal": lambda x: 0 < abs(float(x)) < _least_normal(x),
    "ldexp": _ldexp,
    "frexp": _frexp,
    "modf": _modf,
    "nextafter": _nextafter,
    "ulp": _ulp,
}
