"""The table of the IR's operators: one record each, with its arity, value, cost and lowering.

Operators are pure and total: none faults, so a pass may move or speculate any of them. What the
language treats as a fault is a separate `Check` in front. Operands share the result's type unless
a comment says otherwise.
"""

import math
import operator as python
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

SIMPLE = 0.35  # cycles for an operation of which a core does about three at once

Function = Callable[..., Any]


class Operator(NamedTuple):
    arity: int
    # Its value on Python's numbers, before evaluation.py wraps or rounds that to the type.
    evaluate: Function | None = None
    cycles: float = SIMPLE  # a rough reciprocal throughput, which only ranks choices
    commutative: bool = False
    # "instruction": each back end translates it. "expansion": targets/legalise.py rewrites it,
    # for the types that need that. "library": its code comes from library/maths.
    lowering: Literal["instruction", "expansion", "library"] = "instruction"
    folds: bool = True  # `evaluate` gives just what every target gives


def _expanded(arity: int, evaluate: Function, cycles: float = SIMPLE) -> Operator:
    return Operator(arity, evaluate, cycles, lowering="expansion")


def _library(arity: int, names: str) -> dict[str, Operator]:
    return dict.fromkeys(names.split(), Operator(arity, cycles=10.0, lowering="library"))


def _rounding(to_integer: Function) -> Operator:
    return Operator(1, lambda x: math.copysign(to_integer(x), x) if math.isfinite(x) else x)


def _same(value: Any) -> Any:
    return value


def _fused(a: float, b: float, c: float) -> Any:
    """`a * b + c`, as an exact fraction unless that is zero or not finite."""
    from fractions import Fraction

    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    return (Fraction(a) * Fraction(b) + Fraction(c) or a * b + c) if math.isfinite(c) else c


# Integers wrap.
ARITHMETIC = {
    "add": Operator(2, python.add, commutative=True),
    "subtract": Operator(2, python.sub),
    "multiply": Operator(2, python.mul, commutative=True),
    "negate": Operator(1, python.neg),
    "absolute": Operator(1, abs),
    # Toward minus infinity. An integer over 0 gives an unspecified value. Floats use the library.
    "floor_divide": _expanded(2, python.floordiv, 6.0),
    "modulo": _expanded(2, python.mod, 6.0),
    # Python's: the second operand if it is strictly less (greater), else the first.
    "min": _expanded(2, min),
    "max": _expanded(2, max),
    # NumPy's: `minimum` and `maximum` propagate NaN, `fmin` and `fmax` drop it.
    "minimum": _expanded(2, lambda a, b: b if b != b else min(a, b)),
    "maximum": _expanded(2, lambda a, b: b if b != b else max(a, b)),
    "fmin": _expanded(2, lambda a, b: b if a != a else min(a, b)),
    "fmax": _expanded(2, lambda a, b: b if a != a else max(a, b)),
}

# On integers and booleans.
BITWISE = {
    "and": Operator(2, python.and_, commutative=True),
    "or": Operator(2, python.or_, commutative=True),
    "xor": Operator(2, python.xor, commutative=True),
    "not": Operator(1, python.invert),
}

# On integers. A count that is negative, or the width or more, shifts every bit out.
SHIFTS = {
    "shift_left": _expanded(2, lambda a, count: a << count if 0 <= count < 64 else 0),
    "shift_right": _expanded(2, lambda a, count: a >> (count if 0 <= count < 64 else 64)),
}

# On floats, and correctly rounded. `rint` rounds ties to even.
FLOAT = {
    "divide": Operator(2, python.truediv, 3.5),
    "sqrt": Operator(1, math.sqrt, 5.0),
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "trunc": _rounding(math.trunc),
    "rint": _rounding(round),
    "copysign": Operator(2, math.copysign),
    # a * b + c: rounded once where the machine has FMA, and twice elsewhere.
    "muladd": Operator(3, _fused, lowering="expansion", folds=False),
}

# The result is boolean. Only `not_equal` is true of NaN.
COMPARISONS = {
    "equal": Operator(2, python.eq, commutative=True),
    "not_equal": Operator(2, python.ne, commutative=True),
    "less": Operator(2, python.lt),
    "less_equal": Operator(2, python.le),
    "greater": Operator(2, python.gt),
    "greater_equal": Operator(2, python.ge),
}
# Each comparison's negation, where no operand is NaN.
OPPOSITES = {"equal": "not_equal", "less": "greater_equal", "greater": "less_equal"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}

# Tests for overflow, with a boolean result. Passes prove, hoist or spell out most.
FITS = {"add_fits": "add", "subtract_fits": "subtract", "multiply_fits": "multiply"}
OVERFLOW_TESTS = {
    # Whether that operation on 64-bit integers does not wrap.
    **{test: ARITHMETIC[name] for test, name in FITS.items()},
    "within": Operator(3, lambda x, low, high: low <= x <= high),  # the bounds are constants
}

CONVERSIONS = {
    # Integers wrap; float to integer saturates, NaN giving 0; to bool is `!= 0`.
    "cast": _expanded(1, _same),
    # Float to integer, with an unspecified value when it does not fit.
    "truncate": _expanded(1, _same),
    # Between types of one width. A constant would not keep the bits of a NaN.
    "bitcast": Operator(1, _same, folds=False),
}

# On floats, with NumPy's results for special values.
LIBRARY_FLOAT = {
    **_library(1, "exp exp2 expm1 log log2 log10 log1p cbrt"),
    **_library(1, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    **_library(1, "erf erfc gamma lgamma ulp"),
    **_library(1, "frexp_mantissa frexp_exponent"),  # the exponent is a whole float
    **_library(2, "atan2 hypot fmod remainder nextafter"),
    **_library(2, "ldexp"),  # the exponent is a whole float
    **_library(3, "fma"),  # rounded once on every machine
}
LIBRARY_INTEGER = {
    # On i64. A negative operand that Python refuses gives an unspecified value, in finite time.
    **_library(1, "isqrt factorial"),
    **_library(2, "gcd comb perm"),
    # 1 if that function's true result is near enough to i64 for its sign to tell if it wrapped.
    **_library(2, "comb_fits perm_fits power_fits"),
    # On u64, and exact. The last operand is a modulus, and the bases and factors are below it.
    **_library(3, "power_modulo multiply_modulo"),
}
# `power` takes floats or integers of any width, with the same rule for a negative exponent.
LIBRARY = {**LIBRARY_FLOAT, **LIBRARY_INTEGER, **_library(2, "power")}

# Made by the front end alone, which ends by splitting complex numbers into their parts. Until then
# the arithmetic and the functions above take them too.
COMPLEX = {
    "complex": Operator(2),  # from its parts
    "real": Operator(1),
    "imag": Operator(1),
    **_library(1, "sign"),
    **_library(2, "rect"),  # from its size and angle
}

# Made by passes alone.
MACHINE = {
    "broadcast": Operator(1, _same),  # a scalar in every lane
    "shuffle": Operator(2),  # `detail` lists the lanes to take from the two vectors laid end to end
    "extract": Operator(2),  # a vector and an i64 lane number
    "any": Operator(1, _same),
    "all": Operator(1, _same),
    "first_lane": Operator(1),  # the number of a mask's first true lane, as i64
    # 1 / sqrt to the machine's `estimate_bits`; a subnormal may count as 0.
    "estimate_rsqrt": Operator(1, lambda x: 1 / math.sqrt(x), folds=False),
    "by_target": Operator(2, lambda on_cpu, _: on_cpu),  # of constants; see passes/gpu/sizes.py
    "address": Operator(1),  # a pointer as an i64
    "worker_count": Operator(0),  # an i64 above every `worker` of a Parallel
    "calls_c": Operator(0),  # whether C functions can be called; decided before any pass
    "advance": Operator(2),  # a pointer, moved by an i64 number of bytes
}

# Pointers to the mutable objects of objects.py.
OBJECTS = {
    "field": Operator(1),  # `detail` is an offset in bytes, and an alias class
    "null": Operator(0),
}

# Made by the GPU passes alone.
GPU = {
    # The u32 of the thread whose number differs by xor with `detail[0]`, which is below the size
    # of a subgroup. Every thread of the subgroup evaluates it.
    "shuffle_xor": Operator(1),
    "pack2": Operator(2),  # a vector of these scalars
    "pack4": Operator(4),
    "quick_divide": Operator(2, python.truediv, folds=False),  # f32, within 2 ULP
}

# Made by targets/legalise.py alone, and undefined for operands that the operators above allow.
PARTIAL = {
    "shift_up": Operator(2),  # by less than the width
    "shift_down": Operator(2),
    "quotient": Operator(2),  # of integers, toward zero; never by zero, and never overflowing
}

OPERATORS = {
    **ARITHMETIC,
    **BITWISE,
    **SHIFTS,
    **FLOAT,
    **COMPARISONS,
    **OVERFLOW_TESTS,
    **CONVERSIONS,
    **LIBRARY,
    **COMPLEX,
    **MACHINE,
    **OBJECTS,
    **GPU,
    **PARTIAL,
    "select": Operator(3, lambda condition, if_true, if_false: if_true if condition else if_false),
}
ARITY = {name: record.arity for name, record in OPERATORS.items()}

LEAST = ("min", "minimum", "fmin")
GREATEST = ("max", "maximum", "fmax")
EXTREMES = (*LEAST, *GREATEST)

# Too slow to compute twice, or where the result may not be needed.
COSTLY = frozenset(name for name, record in OPERATORS.items() if record.cycles > SIMPLE)

# What `Reduce` and `Update` can combine with. A subtraction is an `add` of the negated value.
REDUCTIONS = frozenset(["add", "multiply", "and", "or", "xor", *EXTREMES])
