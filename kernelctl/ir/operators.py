"""Every operator of the IR, with its number of operands.

Operators are pure and total: none faults, so a pass may move or speculate any of them. What the
language treats as a fault is a separate `Check` in front. Operands share the result's type unless
a comment says otherwise.
"""

# Integers wrap.
ARITHMETIC = {
    "add": 2,
    "subtract": 2,
    "multiply": 2,
    "negate": 1,
    "absolute": 1,
    # Toward minus infinity, for integers and floats. An integer over 0 gives an unspecified value.
    "floor_divide": 2,
    "modulo": 2,
    # Python's: the second operand if it is strictly less (greater), else the first.
    "min": 2,
    "max": 2,
    # NumPy's: `minimum` and `maximum` propagate NaN, `fmin` and `fmax` drop it.
    "minimum": 2,
    "maximum": 2,
    "fmin": 2,
    "fmax": 2,
}

# On integers and booleans.
BITWISE = {"and": 2, "or": 2, "xor": 2, "not": 1}

# On integers. A count that is negative, or the width or more, shifts every bit out.
SHIFTS = {"shift_left": 2, "shift_right": 2}

# On floats, and correctly rounded. `rint` rounds ties to even.
FLOAT = {
    "divide": 2,
    "sqrt": 1,
    "floor": 1,
    "ceil": 1,
    "trunc": 1,
    "rint": 1,
    "copysign": 2,
    "muladd": 3,  # a * b + c: rounded once where the machine has FMA, and twice elsewhere
}

# The result is boolean. Only `not_equal` is true of NaN.
COMPARISONS = {
    "equal": 2,
    "not_equal": 2,
    "less": 2,
    "less_equal": 2,
    "greater": 2,
    "greater_equal": 2,
}
# Each comparison's negation, where no operand is NaN.
OPPOSITES = {"equal": "not_equal", "less": "greater_equal", "greater": "less_equal"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}

# Tests for overflow, with a boolean result. Passes prove, hoist or spell them out early.
FITS = {"add_fits": "add", "subtract_fits": "subtract", "multiply_fits": "multiply"}
OVERFLOW_TESTS = {
    **dict.fromkeys(FITS, 2),  # whether that operation on 64-bit integers does not wrap
    "within": 3,  # whether an integer lies between two constants, both included
}

CONVERSIONS = {
    "cast": 1,  # integers wrap; float to integer saturates, NaN giving 0; to bool is `!= 0`
    "truncate": 1,  # float to integer, with an unspecified value when it does not fit
    "bitcast": 1,  # between types of one width
}

# Written in mathlib and inlined by a pass. On floats, with NumPy's results for special values.
LIBRARY_FLOAT = {
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"], 1),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan"], 1),
    **dict.fromkeys(["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], 1),
    **dict.fromkeys(["erf", "erfc", "gamma", "lgamma", "ulp"], 1),
    **dict.fromkeys(["frexp_mantissa", "frexp_exponent"], 1),  # the exponent is a whole float
    **dict.fromkeys(["atan2", "hypot", "fmod", "remainder", "nextafter"], 2),
    "ldexp": 2,  # the exponent is a whole float
    "fma": 3,  # rounded once on every machine
}
# On i64. A negative operand that Python refuses gives an unspecified value, in finite time.
LIBRARY_INTEGER = {"gcd": 2, "isqrt": 1, "factorial": 1, "comb": 2, "perm": 2}
# 1 if that function's true result is near enough to i64 for its sign to tell whether it wrapped.
LIBRARY_INTEGER |= dict.fromkeys(["comb_fits", "perm_fits", "power_fits"], 2)
# On u64, and exact. The last operand is a modulus, and the bases and factors are below it.
LIBRARY_INTEGER |= dict.fromkeys(["power_modulo", "multiply_modulo"], 3)
# `power` takes floats or integers of any width, with the same rule for a negative exponent.
LIBRARY = {**LIBRARY_FLOAT, **LIBRARY_INTEGER, "power": 2}

# Made by passes alone.
MACHINE = {
    "broadcast": 1,  # a scalar in every lane
    "shuffle": 2,  # `detail` lists the lanes to take from the two vectors laid end to end
    "extract": 2,  # a vector and an i64 lane number
    "any": 1,
    "all": 1,
    "first_lane": 1,  # the number of a mask's first true lane, as i64
    "estimate_rsqrt": 1,  # 1 / sqrt to the machine's `estimate_bits`; a subnormal may count as 0
    "address": 1,  # a pointer as an i64
    "worker_count": 0,  # an i64 above every `worker` of a Parallel
}

# Made by the GPU passes alone.
GPU = {
    # The u32 of the thread whose number differs by xor with `detail[0]`, which is below the size
    # of a subgroup. Every thread of the subgroup evaluates it.
    "shuffle_xor": 1,
    "pack2": 2,  # a vector of these scalars
    "pack4": 4,
    "advance": 2,  # a pointer, moved by an i64 number of bytes
    "quick_divide": 2,  # f32, within 2 ULP
}

ARITY = {
    **ARITHMETIC,
    **BITWISE,
    **SHIFTS,
    **FLOAT,
    **COMPARISONS,
    **OVERFLOW_TESTS,
    **CONVERSIONS,
    **LIBRARY,
    **MACHINE,
    **GPU,
    "select": 3,  # a boolean, the value if true, the value if false
}

LEAST = ("min", "minimum", "fmin")
GREATEST = ("max", "maximum", "fmax")
EXTREMES = (*LEAST, *GREATEST)

# Too slow to compute twice, or where the result may not be needed.
COSTLY = frozenset([*LIBRARY, "divide", "sqrt", "floor_divide", "modulo"])

# What `Reduce` and `Update` can combine with. A subtraction is an `add` of the negated value.
REDUCTIONS = frozenset(["add", "multiply", "and", "or", "xor", *EXTREMES])
