"""The operators: CPython's and NumPy's own, with the language's departures around them."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from kernelctl.frontend.limits import MAX_CONSTANT_BITS
from kernelctl.frontend.reference.conversions import (
    INT_MAX,
    INT_MIN,
    INTEGERS,
    WEAK,
    Fault,
    convert,
    fit,
    join,
    wrap,
)

Binary = Callable[[Any, Any], Any]


def _wrapping(apply: Binary) -> Binary:
    def wrapped(left: Any, right: Any) -> Any:
        try:
            result = apply(left, right)
        except OverflowError:  # NumPy refuses a Python integer that does not fit
            return apply(*fit((left, right)))
        if type(result) is int and not INT_MIN <= result <= INT_MAX:
            return wrap(result)
        return result

    return wrapped


add, subtract, multiply = map(_wrapping, (operator.add, operator.sub, operator.mul))
bit_and, bit_or, bit_xor = map(_wrapping, (operator.and_, operator.or_, operator.xor))


def is_integer(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biu"
    return isinstance(value, INTEGERS)


def _anywhere(condition: Any) -> bool:
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def divide(left: Any, right: Any) -> Any:
    try:
        return left / right
    except ZeroDivisionError:
        return float(np.float64(left) / np.float64(right))
    except OverflowError:
        return np.float64(left) / np.float64(right)


def _dividing(apply: Binary) -> Binary:
    def divided(left: Any, right: Any) -> Any:
        weak = type(left) in WEAK and type(right) in WEAK
        if not (is_integer(left) and is_integer(right)):
            return float(apply(np.float64(left), right)) if weak else apply(left, right)
        if not weak and (type(left) is int or type(right) is int):
            left, right = fit((left, right))
        if _anywhere(right == 0):
            raise Fault("integer division by zero")
        return wrap(apply(left, right)) if weak else apply(left, right)

    return divided


floor_divide, modulo = _dividing(operator.floordiv), _dividing(operator.mod)


def power(base: Any, exponent: Any) -> Any:
    weak = type(base) in WEAK and type(exponent) in WEAK
    if not (is_integer(base) and is_integer(exponent)):
        return float(np.float64(base) ** exponent) if weak else base**exponent
    if _anywhere(exponent < 0):
        raise Fault(f"an integer to the negative power {np.min(exponent)}")
    if weak:
        return wrap(pow(base, exponent, 1 << 64))
    base, exponent = fit((base, exponent))
    if _anywhere(exponent < 0):
        raise Fault(f"an integer to the negative power {np.min(exponent)}")
    return base**exponent


def _shifting(apply: Binary) -> Binary:
    def shifted(value: Any, count: Any) -> Any:
        if type(value) in WEAK and type(count) in WEAK:
            return wrap(apply(value, count if 0 <= count < 64 else 64))
        if type(count) is int and not 0 <= count < 64:
            count = 64  # fits every type, so it cannot wrap round to a small count
        return apply(*fit((value, count)))

    return shifted


shift_left, shift_right = _shifting(operator.lshift), _shifting(operator.rshift)


def negate(value: Any) -> Any:
    return wrap(-value) if type(value) is int else -value


def invert(value: Any) -> Any:
    """Python 3.12 deprecates `~True`."""
    return ~int(value) if type(value) is bool else ~value


def absolute(value: Any) -> Any:
    return wrap(abs(value)) if type(value) is int else abs(value)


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
        return convert(best, kind)

    return choose


def _of_array(choose: Callable[..., Any]) -> Callable[[np.ndarray], Any]:
    def over(array: np.ndarray) -> Any:
        if not len(array):
            raise Fault(f"{choose.__name__}() of an empty array")
        return choose(array)

    return over


minimum = _choosing(operator.lt, _of_array(min))
maximum = _choosing(operator.gt, _of_array(max))


def in_place(apply: Binary, target: Any, value: Any) -> Any:
    """`target op= value`: an array changes where it lies, and a number is replaced."""
    result = apply(target, value)
    if not isinstance(target, np.ndarray):
        return result
    target[...] = convert(result, target.dtype.type)
    return target


def exactly(plain: Binary, otherwise: Binary, left: Any, right: Any) -> Any:
    """Arithmetic on constants, where integers have more than 64 bits."""
    if plain is operator.lshift and right >= max(64, MAX_CONSTANT_BITS - int(left).bit_length()):
        return otherwise(left, right)
    if type(left) is int and type(right) is int and (right >= 0 or plain is not operator.pow):
        with suppress(ArithmeticError, ValueError):
            return plain(left, right)
    return otherwise(left, right)
