"""The operators: CPython's and NumPy's own, with the language's faults and NaNs around them."""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from kernelctl.reference.conversions import (
    INTEGERS,
    WEAK,
    Fault,
    Limit,
    join,
    merge,
    require_bits,
)
from kernelctl.reference.exceptions import is_handled

Binary = Callable[[Any, Any], Any]

# Whether the kernel leaves a zero divisor to `np.where`. NumPy's divisions then give NumPy's 0.
DISCARDS_QUOTIENTS = ContextVar("discards_quotients", default=False)


def multiply(left: Any, right: Any) -> Any:
    if type(left) is int and type(right) is int:
        require_bits(left.bit_length() + right.bit_length())
    held, left, right = [right, left], None, None  # NumPy reuses a temporary that no name holds
    return held.pop() * held.pop()


def is_integer(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biu"
    return isinstance(value, INTEGERS)


def _anywhere(condition: Any) -> bool:
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def divide(left: Any, right: Any) -> Any:
    if isinstance(left, np.ndarray):
        held, left = [left], None
        return held.pop() / right
    try:
        return left / right
    except ZeroDivisionError as error:
        if is_handled(error) or complex in (type(left), type(right)):
            raise
        return float(np.float64(left) / np.float64(right))


def _raise_if_handled(apply: Binary, left: Any, right: Any) -> None:
    try:
        apply(left, right)
    except ArithmeticError as error:
        if is_handled(error):
            raise


def _dividing(apply: Binary) -> Binary:
    def divided(left: Any, right: Any) -> Any:
        weak = type(left) in WEAK and type(right) in WEAK
        if not (is_integer(left) and is_integer(right)):
            if weak:
                _raise_if_handled(apply, left, right)
                return float(apply(np.float64(left), right))
        elif _anywhere(right == 0) and (weak or not DISCARDS_QUOTIENTS.get()):
            raise (Fault if weak else Limit)("ZeroDivisionError", "integer division by zero")
        held, left = [left], None
        return apply(held.pop(), right)

    return divided


floor_divide, modulo = _dividing(operator.floordiv), _dividing(operator.mod)


def power(base: Any, exponent: Any) -> Any:
    if complex in (type(base), type(exponent)):
        return base**exponent
    weak = type(base) in WEAK and type(exponent) in WEAK
    if not (is_integer(base) and is_integer(exponent)):
        if weak:
            _raise_if_handled(pow, base, exponent)
        return float(np.float64(base) ** exponent) if weak else base**exponent
    if _anywhere(exponent < 0):
        kind = "ZeroDivisionError" if weak and base == 0 else "ValueError"
        raise (Limit if weak and base else Fault)(
            kind, f"an integer to the negative power {np.min(exponent)}"
        )
    if weak:
        require_bits((abs(base).bit_length() - 1) * exponent)
    return base**exponent


def fractional_power(base: Any, exponent: Any) -> Any:
    is_fraction = type(base) in (bool, int) and type(exponent) is int and exponent < 0
    return base**exponent if is_fraction else power(base, exponent)


def shift_left(value: Any, count: Any) -> Any:
    if type(value) in WEAK and type(count) is int and value:
        require_bits(value.bit_length() + count)
    held, value = [value], None
    return held.pop() << count


def invert(value: Any) -> Any:
    """Python 3.12 deprecates `~True`."""
    return ~int(value) if type(value) is bool else ~value


def _choosing(beats: Binary, of_array: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*values: Any) -> Any:
        if len(values) == 1:
            return of_array(values[0]) if isinstance(values[0], np.ndarray) else choose(*values[0])
        best = values[0]
        kind: Any = type(best)
        for value in values[1:]:
            if (other := value.__class__) is not kind:
                kind = join(kind, other)
            if beats(value, best):
                best = value
        return merge(best, kind)

    return choose


def _of_array(choose: Callable[..., Any]) -> Callable[[np.ndarray], Any]:
    def over(array: np.ndarray) -> Any:
        if not len(array):
            raise Fault("ValueError", f"{choose.__name__}() of an empty array")
        return choose(array)

    return over


minimum = _choosing(operator.lt, _of_array(min))
maximum = _choosing(operator.gt, _of_array(max))


_NAMES: dict[Any, str] = {multiply: "mul", divide: "truediv", floor_divide: "floordiv"}
_NAMES |= {modulo: "mod", power: "pow", shift_left: "lshift"}


def in_place(apply: Binary, target: Any, value: Any) -> Any:
    """`target op= value`: an array changes where it lies, and a number is replaced."""
    if hasattr(type(target), "is_stand_in"):
        name = _NAMES.get(apply) or apply.__name__.strip("_")
        return getattr(operator, f"i{name}")(target, value)
    result = apply(target, value)
    if not isinstance(target, np.ndarray):
        return result
    target[...] = result
    return target
