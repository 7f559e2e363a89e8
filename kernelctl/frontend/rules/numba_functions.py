"""The built-ins and NumPy functions that Numba types in its own way.

Each takes the usual lowering and the context, and then the call's arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elementwise
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.library import call_library, expand
from kernelctl.frontend.rules import numba_scalars as scalars
from kernelctl.frontend.scalars.numbers import both, cast, choose, operate
from kernelctl.frontend.source.symbols import scalar_type_of
from kernelctl.frontend.values import Pending, Scalar, Static, Tuple, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.types import F32, F64, I64, Type
from kernelctl.language.numba_typing import FINITE_LINALG
from kernelctl.library.numba import builtin_sum

Function = Callable[..., Value]


def with_element(context: Context, value: Any, element: Type) -> Any:
    """A number or a lazy array of that type."""
    if isinstance(value, Scalar):
        return scalars.converted(context, value, element)
    if not isinstance(value, View | Pending) or value.element == element:
        return value
    return elementwise.apply(context, lambda x: scalars.converted(context, x, element), [value])


def _range(standard: Function, context: Context, *bounds: Value) -> Value:
    """Floats are cut to integers."""
    is_float = [isinstance(x, Scalar) and x.element.is_float for x in bounds]
    pairs = zip(bounds, is_float, strict=True)
    return standard(context, *(with_element(context, x, I64) if cut else x for x, cut in pairs))


def _pow(standard: Function, context: Context, *values: Value, **keywords: Value) -> Value:
    if len(values) != 2 or keywords:
        return standard(context, *values, **keywords)
    return context.rules.binary(context, "power", *values)


def _round(standard: Function, context: Context, *values: Any, **keywords: Any) -> Value:
    """It scales, rounds and scales back, by any number of digits."""
    number, *rest = (*values, *keywords.values())
    if not (rest and isinstance(number, Scalar) and number.element.is_float):
        return standard(context, *values, **keywords)
    x, digits = context.share(cast(number, F64)), context.share(cast(rest[0], F64))
    count = operate("absolute", digits)
    scale = context.share(operate("power", build.constant(F64, 10), count))
    if rest[0].known is not None:
        scale = build.constant(F64, 10.0 ** min(abs(rest[0].known), 308))
    up = context.let(operate("multiply", x, scale))
    finer = operate("divide", build.apply("rint", up), scale)
    coarser = operate("multiply", build.apply("rint", operate("divide", x, scale)), scale)
    is_finite = operate("less", operate("absolute", up), float("inf"))
    is_fine = operate("greater_equal", digits, 0)
    rounded = choose(both(is_fine, is_finite), finer, choose(is_fine, x, coarser))
    return Scalar(build.cast(number.element, rounded))


def _numpy_round(standard: Function, context: Context, a: Value, *rest: Any, **named: Any) -> Value:
    """Of a number it is in 64 bits."""
    if isinstance(a, Scalar):
        a = with_element(context, a, I64 if a.element.is_integer else F64)
        if a.element.is_float and (rest or named):
            return _round(standard, context, a, *rest, **named)
    return standard(context, a, *rest, **named)


def _clip(standard: Function, context: Context, a: Value, *rest: Any, **named: Any) -> Value:
    """The bounds do not widen the result."""
    result = standard(context, a, *rest, **named)
    return with_element(context, result, a.element) if isinstance(a, View | Pending) else result


def _spread(standard: Function, context: Context, a: Value, *rest: Any, **named: Any) -> Value:
    """A variance is an f64."""
    a = with_element(context, a, F64) if getattr(a, "element", None) == F32 else a
    return standard(context, a, *rest, **named)


def _sum(standard: Function, context: Context, items: Value, *rest: Any, **named: Any) -> Value:
    """It starts from an i64, and adds by Numba's rules."""
    return expand(context, builtin_sum, [context.settled(items), *rest], named)


def _is_instance(standard: Function, context: Context, obj: Value, classes: Value) -> Value:
    """A number has one type, which is `int` or `float` only if it has 64 bits."""
    if not isinstance(obj, Scalar):
        return standard(context, obj, classes)
    listed = classes.items if isinstance(classes, Tuple) else (classes,)
    named = [isinstance(x, Static) and scalar_type_of(x.symbol) for x in listed]
    if any(type and type.element == obj.element for type in named):
        return literal(True)
    others = tuple(x for x, type in zip(listed, named, strict=True) if not type)
    return standard(context, obj, Tuple(others))


def _of_finite(standard: Function, context: Context, *values: Value, **named: Value) -> Value:
    """An infinity or NaN is a LinAlgError."""
    for value in (*values, *named.values()):
        if isinstance(value, View | Pending):
            call_library("matrices.require_finite", context, value)
    return standard(context, *values, **named)


def _least_squares(standard: Function, context: Context, *values: Value, **named: Value) -> Value:
    """`rcond` is the machine's precision by default."""
    if len(values) < 3:
        named.setdefault("rcond", literal(-1.0))
    return _of_finite(standard, context, *values, **named)


def _eigen(name: str, _: Function, context: Context, a: Value) -> Value:
    return call_library(f"numba_arrays.{name}", context, a)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(["range", "prange"], _range),
    "isinstance": _is_instance,
    "pow": _pow,
    "round": _round,
    "sum": _sum,
    **dict.fromkeys(["np.round", "np.around"], _numpy_round),
    **dict.fromkeys(["np.clip", ".clip"], _clip),
    **dict.fromkeys(["np.var", "np.std", ".var", ".std"], _spread),
    **dict.fromkeys(FINITE_LINALG, _of_finite),
    "np.linalg.lstsq": _least_squares,
    **{f"np.linalg.{name}": partial(_eigen, name) for name in ("eig", "eigvals")},
}
