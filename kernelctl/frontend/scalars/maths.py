"""The scalar functions and constants of `math`, of NumPy and of Python itself."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce, wraps
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.inference.forms import note_stand_in
from kernelctl.frontend.limits import MAX_CONSTANT_BITS
from kernelctl.frontend.scalars import (
    arithmetic,
    complex_maths,
    complex_numbers,
    float_errors,
    wide,
)
from kernelctl.frontend.scalars.arithmetic import binary, compare, unary
from kernelctl.frontend.scalars.mixed import as_promoted
from kernelctl.frontend.scalars.modular import power_modulo
from kernelctl.frontend.scalars.numbers import (
    WIDE,
    both,
    cast,
    checked,
    choose,
    convert,
    either,
    negation,
    operate,
    paired,
    promote,
    truth,
    whole_number,
)
from kernelctl.frontend.scalars.rounding import round_number, to_integer, to_python
from kernelctl.frontend.scalars.wide import Words
from kernelctl.frontend.values import Scalar, Tuple, Value, literal
from kernelctl.ir import build
from kernelctl.ir.build import apply
from kernelctl.ir.intervals import lies_in, magnitude
from kernelctl.ir.nodes import Expression
from kernelctl.ir.operators import ARITY, COMPARISONS
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BF16, F32, F64, I8, I32, I64, U64

# Takes the context, then scalars. Its Python signature is the one that a kernel sees.
Function = Callable[..., Value]
Formula = Callable[..., Expression]

_MOST_FOLDED = 1000  # the largest argument of a factorial that is worked out while compiling
_DEPEND_ON_FORMAT = ("nextafter", "ulp", "fma")

CONSTANTS = {
    **{f"math.{name}": getattr(math, name) for name in ("pi", "e", "tau", "inf", "nan")},
    **{f"numpy.{name}": getattr(math, name) for name in ("pi", "e", "inf", "nan")},
    "numpy.euler_gamma": 0.5772156649015329,
    **complex_maths.CONSTANTS,
}


def _math_type(context: Context, values: tuple[Scalar, ...]) -> ScalarType:
    result = promote(context, (value.type for value in values))
    if not result.weak:
        note_stand_in(context, result.element if result.element.is_float else F64)
    return result if result.element.is_float else ScalarType(F64, result.weak)


def _numpy_type(context: Context, values: tuple[Scalar, ...]) -> ScalarType:
    """The narrowest float that holds each strong operand. Integers alone get f32 at least."""
    strong = [value.element for value in values if not value.weak]
    has_weak_float = any(value.weak and value.element.is_float for value in values)
    floats = [type for type in strong if type.is_float]
    if not strong or (has_weak_float and not floats):
        return ScalarType(F64)
    return promote(context, map(ScalarType, [*(floats or [F32]), *strong]))


def _strong(context: Context, value: Scalar) -> Scalar:
    return Scalar(convert(context, value, value.element))


def _with_arity(function: Function, count: int) -> Function:
    return (
        lambda context, x, /: function(context, x),
        lambda context, x, y, /: function(context, x, y),
        lambda context, x, y, z, /: function(context, x, y, z),
    )[count - 1]


def _real(name: str, formula: Formula, numpy: bool) -> Function:
    """A function on floats. Of weak constants, `math` itself gives the value."""

    def function(context: Context, *values: Scalar) -> Scalar:
        result = (_numpy_type if numpy else _math_type)(context, values)
        if result.weak and hasattr(math, name) and all(x.known is not None for x in values):
            with suppress(ArithmeticError, ValueError):
                return literal(getattr(math, name)(*(x.known for x in values)))
        operands = [convert(context, x, result.element) for x in values]
        if context.handlers and not numpy:
            float_errors.check_function(context, name, formula, values)
        if name not in _DEPEND_ON_FORMAT:  # a formula of several steps is rounded once
            operands = [build.cast(x.type.computed_in, x) for x in operands]
        return Scalar(build.cast(result.element, formula(context, *operands)), result.weak)

    return function


def _operator(name: str) -> Formula:
    return lambda context, *operands: apply(name, *operands)


def _logarithm(context: Context, x: Expression, base: Expression | None = None) -> Expression:
    return apply("divide", apply("log", x), apply("log", base)) if base else apply("log", x)


def _hypotenuse(context: Context, first: Expression, *rest: Expression) -> Expression:
    if not rest:
        return apply("absolute", first)
    return reduce(lambda x, y: apply("hypot", context.share(x), y), rest, first)


def _log_of_sum(context: Context, x: Expression, y: Expression) -> Expression:
    x, y = context.share(x), context.share(y)
    smaller = apply("exp", apply("negate", apply("absolute", apply("subtract", x, y))))
    general = apply("add", apply("maximum", x, y), apply("log1p", smaller))
    return choose(apply("equal", x, y), apply("add", x, math.log(2)), general)


def _log2_of_sum(context: Context, x: Expression, y: Expression) -> Expression:
    x, y = context.share(x), context.share(y)
    smaller = apply("exp2", apply("negate", apply("absolute", apply("subtract", x, y))))
    excess = choose(
        apply("equal", x, y),
        build.constant(x.type, 1),
        apply("multiply", apply("log1p", smaller), 1 / math.log(2)),
    )
    return apply("add", apply("maximum", x, y), excess)


def _heaviside(context: Context, x: Expression, at_zero: Expression) -> Expression:
    x = context.share(x)
    step = choose(apply("equal", x, 0), at_zero, build.cast(x.type, apply("greater", x, 0)))
    return choose(apply("not_equal", x, x), x, step)


_PLAIN = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh copysign nextafter"
_INVERSE = ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
_SHARED: dict[str, tuple[Formula, int]] = {
    **{name: (_operator(name), ARITY[name]) for name in (*_PLAIN.split(), *_INVERSE)},
    "fabs": (_operator("absolute"), 1),
    "degrees": (lambda context, x: operate("multiply", x, 180 / math.pi), 1),
    "radians": (lambda context, x: operate("multiply", x, math.pi / 180), 1),
}
_MATH_REAL: dict[str, tuple[Formula, int]] = {
    **_SHARED,
    **{
        name: (_operator(name), ARITY[name])
        for name in ("erf", "erfc", "gamma", "lgamma", "ulp", "fmod", "remainder", "fma")
    },
    **{name: (_operator(name), 2) for name in ("fmin", "fmax")},
    "pow": (arithmetic.float_power, 2),
}
_NUMPY_REAL: dict[str, tuple[Formula, int]] = {
    **_SHARED,
    **{f"arc{name[1:]}": _SHARED[name] for name in _INVERSE},
    **{name: (_operator(name), ARITY[name]) for name in ("log", "hypot", "rint")},
    "rad2deg": _SHARED["degrees"],
    "deg2rad": _SHARED["radians"],
    "logaddexp": (_log_of_sum, 2),
    "logaddexp2": (_log2_of_sum, 2),
    "heaviside": (_heaviside, 2),
}
_log = _real("log", _logarithm, numpy=False)
_hypot = _real("hypot", _hypotenuse, numpy=False)


def _is_negative(x: Expression) -> Expression:
    return apply("less", apply("copysign", build.constant(x.type, 1), x), 0)


def _is_normal(x: Expression) -> Expression:
    size, least = apply("absolute", x), x.type.format.smallest_normal
    return both(apply("greater_equal", size, least), apply("less", size, math.inf))


def _is_subnormal(x: Expression) -> Expression:
    size, least = apply("absolute", x), x.type.format.smallest_normal
    return both(apply("greater", size, 0), apply("less", size, least))


_TESTS: dict[str, Callable[[Expression], Expression]] = {
    "isnan": lambda x: operate("not_equal", x, x),
    "isinf": lambda x: operate("equal", operate("absolute", x), math.inf),
    "isfinite": lambda x: operate("less", operate("absolute", x), math.inf),
    "signbit": _is_negative,
    "isnormal": _is_normal,
    "issubnormal": _is_subnormal,
}


def _test(name: str, weak: bool, context: Context, x: Scalar, /) -> Scalar:
    operand = x.expression if x.element.is_float else cast(x, F64)
    return Scalar(_TESTS[name](context.share(operand)), weak)


_FOR_U64: dict[str, Callable[..., Scalar]] = {"gcd": wide.gcd, "isqrt": wide.isqrt}


def _whole(name: str, context: Context, *values: Scalar) -> Scalar:
    """A function of `math` on integers. Its result may be inexact."""
    if len(values) > 2:
        return reduce(lambda x, y: _whole(name, context, context.exact(x), y), values)
    known = [x.known for x in values]
    is_quick = name in ("gcd", "lcm", "isqrt") or all(x and x <= _MOST_FOLDED for x in known)
    if None not in known and is_quick:
        with suppress(ValueError, TypeError):
            if (folded := getattr(math, name)(*known)).bit_length() <= MAX_CONSTANT_BITS:
                return literal(folded)
    if name in _FOR_U64 and any(x.element == U64 for x in values):
        words = [Words.of(context.shared(x)) for x in values if not x.element.is_float]
        if len(words) == len(values) == ARITY[name] and all(
            lies_in(x.interval, WIDE) for x in values
        ):
            return _FOR_U64[name](context, *(context.share(x.magnitude) for x in words))
    operands = [context.share(whole_number(context, x, f"math.{name}'s argument")) for x in values]
    if name in ("gcd", "lcm"):
        return _divisibility(context, name, *operands)
    for operand in operands:
        message = f"math.{name} has the negative argument {{0}}"
        context.check(operate("greater_equal", operand, 0), "value", message, operand)
    if name == "isqrt":
        return Scalar(apply(name, *operands), True, (0, 1 << 32))
    message = f"math.{name}({', '.join(['{0}', '{1}'][: len(operands)])}) does not fit 64 bits"
    if name == "factorial":
        deferred = context.defer(apply("within", operands[0], 0, 20), message, *operands)
        return Scalar(apply(name, *operands), True, deferred=deferred)
    # The estimate goes first, since a huge result can take for ever.
    near = context.defer(
        apply("not_equal", apply(f"{name}_fits", *operands), 0), message, *operands
    )
    result = context.let(apply(name, *operands))
    deferred = context.defer(apply("greater_equal", result, 0), message, *operands)
    deferred.depend_on([near])
    return Scalar(result, True, deferred=deferred)


def _divisibility(context: Context, name: str, x: Expression, *rest: Expression) -> Scalar:
    """`math.gcd` or `math.lcm`."""
    value = Scalar(apply("gcd", x, *rest) if rest else x, weak=True)
    if name == "lcm" and rest:
        factors = Scalar(_over_gcd(context, x, *rest), weak=True), Scalar(rest[0], weak=True)
        value = binary(context, "multiply", *factors)
    return arithmetic.inexact_unary(context, "absolute", value)


def _over_gcd(context: Context, x: Expression, y: Expression) -> Expression:
    divisor = context.let(apply("gcd", x, y))
    return context.let(
        apply("floor_divide", x, choose(apply("equal", divisor, 0), build.ONE, divisor))
    )


def _permutations(context: Context, n: Scalar, k: Scalar | None = None, /) -> Scalar:
    return _whole("perm", context, n, k) if k else _whole("factorial", context, n)


def _float_operand(context: Context, numpy: bool, x: Scalar) -> Scalar:
    result = (_numpy_type if numpy else _math_type)(context, (x,))
    return Scalar(context.share(cast(x, result.element)), result.weak)


def _frexp(numpy: bool, context: Context, x: Scalar, /) -> Value:
    x = _float_operand(context, numpy, x)
    exponent = build.cast(I32 if numpy else I64, apply("frexp_exponent", x.expression))
    mantissa = Scalar(apply("frexp_mantissa", x.expression), x.weak)
    return Tuple((mantissa, Scalar(exponent, weak=not numpy)))


def _ldexp(numpy: bool, context: Context, x: Scalar, exponent: Scalar, /) -> Value:
    x = _float_operand(context, numpy, x)
    whole_number(context, exponent, "the exponent")
    if context.handlers and not numpy:
        float_errors.check_function(context, "ldexp", _operator("ldexp"), (x, exponent))
    return Scalar(apply("ldexp", x.expression, cast(exponent, x.element)), x.weak)


def _modf(numpy: bool, context: Context, x: Scalar, /) -> Value:
    x = _float_operand(context, numpy, x)
    whole = context.let(apply("trunc", x.expression))
    zero = build.constant(x.element, 0)
    part = choose(_TESTS["isinf"](x.expression), zero, apply("subtract", x.expression, whole))
    return Tuple((Scalar(apply("copysign", part, x.expression), x.weak), Scalar(whole, x.weak)))


def _is_close(
    context: Context,
    a: Scalar,
    b: Scalar,
    *,
    rel_tol: Scalar | None = None,
    abs_tol: Scalar | None = None,
) -> Scalar:
    x, y = (context.share(cast(value, F64)) for value in (a, b))
    larger = context.let(apply("maximum", apply("absolute", x), apply("absolute", y)))
    relative = apply("multiply", larger, cast(rel_tol or literal(1e-9), F64))
    allowed = apply("fmax", relative, cast(abs_tol or literal(0.0), F64))
    near = apply("less_equal", apply("absolute", apply("subtract", x, y)), allowed)
    return Scalar(either(apply("equal", x, y), both(_TESTS["isfinite"](larger), near)), weak=True)


def _numpy_is_close(
    context: Context, a: Scalar, b: Scalar, rtol: Scalar | None = None, atol: Scalar | None = None
) -> Scalar:
    """Unlike `math.isclose`, it is relative to `b` alone, and works in the operands' type."""
    x = context.shared(a)
    y = context.shared(b if b.element.is_inexact else Scalar(cast(b, F64), b.weak))
    relative = binary(context, "multiply", rtol or literal(1e-5), unary(context, "absolute", y))
    allowed = binary(context, "add", atol or literal(1e-8), relative)
    gap = unary(context, "absolute", binary(context, "subtract", x, y))
    near = compare(context, "less_equal", gap, allowed).expression
    equal = compare(context, "equal", x, y).expression
    is_finite = context.as_scalar(SCALAR_FUNCTIONS["numpy.isfinite"](context, y)).expression
    return Scalar(either(equal, both(near, is_finite)))


def _divmod(context: Context, x: Scalar, y: Scalar, /) -> Tuple:
    x, y = context.shared(x), context.shared(y)
    return Tuple((binary(context, "floor_divide", x, y), binary(context, "modulo", x, y)))


def _power(context: Context, base: Scalar, exp: Scalar, mod: Scalar | None = None) -> Scalar:
    if mod is None:
        return arithmetic.inexact_binary(context, "power", base, exp)
    for value in base, exp, mod:
        if value.element.is_inexact:
            whole_number(context, value, "each argument of pow with a modulus")
    number, exponent, modulus = (
        context.shared(to_python(context, I64, x)) for x in (base, context.exact(exp), checked(mod))
    )
    if None not in (known := (number.known, exponent.known, modulus.known)):
        with suppress(ValueError):
            return literal(pow(*known))
    valid = compare(context, "greater_equal", exponent, literal(0)).expression
    message = "negative integer power: pow({0}, {1}, {2})"
    context.limit(valid, "value", message, *(cast(x, I64) for x in (number, exponent, modulus)))
    if modulus.known == 1 << 64:
        power = arithmetic.inexact_binary(context, "power", number, exponent)
        return arithmetic.inexact_binary(context, "modulo", power, modulus)
    for value in exponent, modulus:
        if magnitude(value.interval) > WIDE[1]:
            convert(context, value, U64 if value.interval[0] >= 0 else I64)
    context.check(truth(modulus), "value", "the modulus of pow is zero")
    if number.deferred or not lies_in(number.interval, WIDE):
        number = checked(arithmetic.inexact_binary(context, "modulo", number, modulus))
    return power_modulo(context, number, exponent, modulus)


def _ufunc(function: Callable[..., Any], count: int) -> Function:
    """NumPy's form of an operator: where all operands are weak, they take the default types."""

    def strong(context: Context, *values: Scalar) -> Any:
        if all(value.weak for value in values):
            values = tuple(_strong(context, value) for value in values)
        return function(context, *values)

    return _with_arity(strong, count)


def _common(context: Context, *values: Scalar) -> list[Expression]:
    element = promote(context, (value.type for value in values)).element
    return [convert(context, value, element) for value in values]


def _pairwise(name: str, context: Context, x: Scalar, y: Scalar) -> Scalar:
    return Scalar(apply(name, *_common(context, x, y)))


def _clip(context: Context, x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    operand, least, most = _common(context, _strong(context, x), low, high)
    if operand.type == BF16:  # which has no `clip` of its own, so even a constant stays an f32
        return _clip(context, _beyond_bf16(Scalar(operand)), low, high)
    return Scalar(apply("minimum", apply("maximum", operand, least), most))


def _beyond_bf16(x: Scalar) -> Scalar:
    """The operand of one of the few ufuncs that ml_dtypes leaves to NumPy's f32."""
    return Scalar(cast(x, F32)) if x.element == BF16 else x


def _with_wider_operand(function: Function) -> Function:
    return lambda context, x, /: function(context, _beyond_bf16(x))


def _where(context: Context, condition: Scalar, x: Scalar, y: Scalar, /) -> Scalar:
    return Scalar(choose(truth(condition), *_common(context, x, y)))


def _sign(context: Context, x: Scalar) -> Scalar:
    if x.element.is_bool:
        raise context.error("a boolean has no sign", "convert it with int()")
    value = context.share(x.expression)
    zero, one, minus = (build.constant(x.element, number) for number in (0, 1, -1))
    rest = choose(apply("equal", value, 0), zero, value) if x.element.is_float else zero
    below = choose(apply("less", value, 0), minus, rest)
    return Scalar(choose(apply("greater", value, 0), one, below))


def _fmod(context: Context, x: Scalar, y: Scalar) -> Scalar:
    element = arithmetic.result_type(context, "modulo", x.type, y.type).element
    first, second = (context.share(convert(context, value, element)) for value in (x, y))
    if element.is_float:
        return Scalar(apply("fmod", first, second))
    first, second = arithmetic.checked_division(context, first, second, "%")
    floored = context.let(apply("modulo", first, second))
    differ = both(apply("not_equal", floored, 0), apply("less", apply("xor", first, second), 0))
    return Scalar(choose(differ, apply("subtract", floored, second), floored))


def _reciprocal(context: Context, x: Scalar) -> Scalar:
    if not x.element.is_inexact:
        raise context.error("np.reciprocal of an integer loses its value", "write 1 / x")
    return binary(context, "divide", literal(1), x)


def _numpy_whole(name: str, context: Context, x: Scalar, y: Scalar) -> Scalar:
    element = promote(context, (x.type, y.type)).element
    if element.kind == "uint" and element.bits == 64:
        raise context.error(f"np.{name} does not take u64", "cast with i64()")
    first, second = (
        context.share(
            whole_number(context, Scalar(convert(context, value, element)), f"np.{name}'s argument")
        )
        for value in (x, y)
    )
    if name == "gcd":
        return Scalar(build.cast(element, apply("gcd", first, second)))
    sizes = (apply("absolute", value) for value in (_over_gcd(context, first, second), second))
    return Scalar(build.cast(element, apply("multiply", *sizes)))


def _whole_float(name: str, context: Context, x: Scalar) -> Scalar:
    return Scalar(apply(name, x.expression)) if x.element.is_float else x


def _numpy_round(context: Context, a: Scalar, decimals: Scalar | None = None) -> Scalar:
    if a.element.is_complex:
        halves = (
            _numpy_round(context, Scalar(x), decimals) for x in complex_numbers.parts(context, a)
        )
        return Scalar(paired(*(x.expression for x in halves)))
    return round_number(context, _strong(context, a), decimals or literal(0))


def _conjugate(context: Context, x: Scalar) -> Scalar:
    return Scalar(cast(x, I8)) if x.element.is_bool else x


def _square(context: Context, x: Scalar) -> Scalar:
    x = context.shared(Scalar(cast(x, I8)) if x.element.is_bool else x)
    return binary(context, "multiply", x, x)


def _named(function: Function, name: str) -> Function:
    return lambda context, *values: function(context, name, *values)


def _logic(name: str, context: Context, x: Scalar, y: Scalar) -> Scalar:
    return Scalar(operate(name, truth(x), truth(y)))


NUMPY_BINARY = {
    **{name: name for name in ("add", "subtract", "multiply", "divide", "floor_divide", "power")},
    **{"true_divide": "divide", "pow": "power", "mod": "modulo", "remainder": "modulo"},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    **{f"{prefix}left_shift": "shift_left" for prefix in ("", "bitwise_")},
    **{f"{prefix}right_shift": "shift_right" for prefix in ("", "bitwise_")},
}
_NUMPY_UNARY = {
    **{"abs": "absolute", "absolute": "absolute", "negative": "negate", "positive": "positive"},
    **dict.fromkeys(["invert", "bitwise_not", "bitwise_invert"], "not"),
}
_ROUNDINGS = ("floor", "ceil", "trunc")
_EXTREMES = ("minimum", "maximum", "fmin", "fmax")

_MATH: dict[str, Function] = {
    **{name: _with_arity(_real(name, f, False), n) for name, (f, n) in _MATH_REAL.items()},
    **{name: partial(_test, name, True) for name in _TESTS},
    **{name: partial(to_integer, name) for name in _ROUNDINGS},
    **{name: partial(_whole, name) for name in ("gcd", "lcm")},
    **{x: _with_arity(partial(_whole, x), ARITY[x]) for x in ("isqrt", "factorial", "comb")},
    "perm": _permutations,
    "log": lambda context, x, base=None, /: _log(context, x, *([base] if base else [])),
    "hypot": lambda context, *values: _hypot(context, *values or [literal(0.0)]),
    "frexp": partial(_frexp, False),
    "ldexp": partial(_ldexp, False),
    "modf": partial(_modf, False),
    "isclose": _is_close,
}
_NUMPY: dict[str, Function] = {
    **{name: _with_arity(_real(name, f, True), n) for name, (f, n) in _NUMPY_REAL.items()},
    **{name: partial(_test, name, False) for name in _TESTS if "normal" not in name},
    **{name: _ufunc(_named(binary, x), 2) for name, x in NUMPY_BINARY.items()},
    **{name: _ufunc(_named(unary, x), 1) for name, x in _NUMPY_UNARY.items()},
    **{name: _ufunc(_named(compare, name), 2) for name in COMPARISONS},
    **{name: _ufunc(partial(_pairwise, name), 2) for name in _EXTREMES},
    **{name: _ufunc(partial(_whole_float, name), 1) for name in _ROUNDINGS},
    **{name: _ufunc(partial(_numpy_whole, name), 2) for name in ("gcd", "lcm")},
    **{f"logical_{name}": _ufunc(partial(_logic, name), 2) for name in ("and", "or", "xor")},
    "logical_not": lambda context, x, /: Scalar(negation(truth(x))),
    **dict.fromkeys(["conj", "conjugate"], _ufunc(_conjugate, 1)),
    "fix": _ufunc(partial(_whole_float, "trunc"), 1),
    "float_power": lambda context, x, y, /: Scalar(
        arithmetic.float_power(context, cast(x, F64), cast(y, F64))
    ),
    "round": _numpy_round,
    "around": _numpy_round,
    "square": _ufunc(_square, 1),
    "sign": _ufunc(_sign, 1),
    "reciprocal": _ufunc(_reciprocal, 1),
    "fmod": _ufunc(_fmod, 2),
    "divmod": _ufunc(_divmod, 2),
    "clip": _with_arity(_clip, 3),
    "where": _where,
    "isclose": _numpy_is_close,
    "frexp": partial(_frexp, True),
    "ldexp": partial(_ldexp, True),
    "modf": partial(_modf, True),
}
_NUMPY |= {name: _with_wider_operand(_NUMPY[name]) for name in ("degrees", "radians")}


# Those whose rule holds for complex numbers too, or else refuses them.
_FOR_ANY_NUMBER = {
    *NUMPY_BINARY,
    *_NUMPY_UNARY,
    *COMPARISONS,
    *(x for x in _NUMPY if "logical" in x),
}
_FOR_ANY_NUMBER |= {"round", "around", "square", "where", "isclose", *_EXTREMES}


def _with_complex(name: str, function: Function) -> Function:
    module, _, member = name.partition(".")
    if module == "numpy" and member in _FOR_ANY_NUMBER:
        return function

    @wraps(function)
    def lowered(context: Context, *values: Any, **keywords: Any) -> Value:
        if not any(isinstance(x, Scalar) and x.element.is_complex for x in values):
            return function(context, *values, **keywords)
        if module == "numpy" and member in complex_numbers.UFUNCS:
            return complex_numbers.UFUNCS[member](context, *values)
        if module == "math" and member in complex_maths.FUNCTIONS:
            raise complex_numbers.refusal(context, name, f"use cmath.{member}")
        raise complex_numbers.refusal(context, name.replace("numpy", "np"))

    return lowered


def _for_each_type(function: Function) -> Function:
    """Lower it for each type that an integer may have. Among floats, only precision differs."""

    @wraps(function)
    def lowered(context: Context, *values: Any, **keywords: Any) -> Value:
        numbers = [x for x in values if isinstance(x, Scalar)]
        may_be_whole = len(numbers) > 1 and all(x.cases or not x.element.is_float for x in numbers)

        def settled(value: Any) -> Any:
            is_float = isinstance(value, Scalar) and value.element.is_float
            is_settled = is_float and not (may_be_whole or value.has_digits)
            return as_promoted(context, value) if is_settled else value

        plain = partial(function, context, **{key: settled(x) for key, x in keywords.items()})
        return by_case(context, plain, [*map(settled, values)])

    return lowered


SCALAR_FUNCTIONS: dict[str, Function] = {
    **{f"math.{x}": f if x in _ROUNDINGS else _for_each_type(f) for x, f in _MATH.items()},
    **{f"numpy.{name}": _for_each_type(function) for name, function in _NUMPY.items()},
    "builtins.abs": _with_arity(_named(arithmetic.inexact_unary, "absolute"), 1),
    "builtins.pow": _power,
    "builtins.divmod": _divmod,
    "builtins.round": _for_each_type(round_number),
}
SCALAR_FUNCTIONS |= {
    x: _with_complex(x, f) for x, f in SCALAR_FUNCTIONS.items() if "builtins" not in x
}
SCALAR_FUNCTIONS |= {f"cmath.{x}": f for x, f in complex_maths.FUNCTIONS.items()}
