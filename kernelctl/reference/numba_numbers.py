"""Numba's operators, casts and functions on NumPy's values. Only the tables of types are shared."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelctl.frontend.source.symbols import Record
from kernelctl.ir.dtypes import is_float
from kernelctl.ir.types import BOOL, BY_NUMPY_NAME, I8, Type
from kernelctl.language import numba_types as types
from kernelctl.language import numba_typing as typing
from kernelctl.reference.conversions import Fault

Function = Callable[..., Any]
NUMBERS = int | float | complex | np.number | np.bool_

OPERATORS: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "power")},
    **{"divide": np.divide, "floor_divide": np.floor_divide, "modulo": np.remainder},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"shift_left": np.left_shift, "shift_right": np.right_shift},
}


class Unrounded(NamedTuple):
    """Part of an array expression: its elements as scalar arithmetic gave them, and its type."""

    values: np.ndarray
    element: Type
    is_numpys: bool = False  # its operators follow NumPy


def each(change: Function, value: Any, *kinds: Any) -> Any:
    """Apply `change` to each number, through tuples. `kinds` have the value's shape."""
    if not isinstance(value, tuple) or isinstance(value, Unrounded):
        return change(value, *kinds) if isinstance(value, NUMBERS) else value
    columns = [x if isinstance(x, tuple) else [None] * len(value) for x in kinds]
    items = [each(change, *row) for row in zip(value, *columns, strict=False)]
    if all(map(operator.is_, items, value)):
        return value
    if isinstance(value, Record):
        made = tuple.__new__(type(value), items)
        vars(made).update(vars(value), **dict(zip(value._fields, items, strict=True)))
        return made
    return tuple.__new__(type(value), items)


def _typed(number: Any) -> Any:
    if type(number) is int:
        return np.uint64(number) if number >> 63 == 1 else np.int64(number)
    return np.asarray(number)[()] if type(number) in (float, complex) else number


def typed(value: Any) -> Any:
    return each(_typed, value)


def boxed(value: Any) -> Any:
    return each(lambda x: x.item() if isinstance(x, np.generic) else x, value)


def passed(value: Any) -> Any:
    """To a function with Python's rules."""
    return each(
        lambda x: x.item() if type(x) in (np.int64, np.float64, np.complex128, np.bool_) else x,
        value,
    )


def is_numeric(value: Any) -> bool:
    return isinstance(value, NUMBERS | np.ndarray | Unrounded)


def element_of(value: Any) -> Type:
    if isinstance(value, Unrounded):
        return value.element
    return BY_NUMPY_NAME[np.asarray(_typed(value)).dtype.name]


def converted(value: Any, kind: Any) -> Any:
    """Integers wrap. A float that does not fit 32 or 64 bits gives the least such integer."""
    if kind is None or not isinstance(value, NUMBERS | np.ndarray):
        return value
    to = np.dtype(kind.numpy_name if isinstance(kind, Type) else kind)
    array = np.asarray(_typed(value))
    if not is_float(array.dtype) or to.kind not in "iu":
        return array.astype(to, copy=False)[()]
    real, top = array.astype(np.float64), 2.0 ** (31 if np.can_cast(to, np.int32) else 63)
    whole = np.where((real >= -top) & (real < top), real, -top).astype(np.int64).astype(to)
    if to == np.uint64:
        large = np.where(real < 2 * top, np.fmax(real, 0), 0).astype(to)
        whole = np.where(real >= top, np.where(real < 2 * top, large, np.iinfo(to).max), whole)
    return whole[()]


def as_formal(value: Any, formal: types.Type | None) -> Any:
    """At a signature's type."""
    formal = formal.type if isinstance(formal, types.Optional) else formal
    if isinstance(formal, types.BaseTuple) and isinstance(value, tuple):
        return each(lambda x, type: as_formal(x, type), value, _nested(formal))
    is_number = isinstance(formal, types.Scalar) and isinstance(value, NUMBERS)
    return converted(value, formal.element) if is_number else value  # type: ignore[union-attr]


def _nested(formal: types.Type) -> Any:
    return tuple(map(_nested, formal.types)) if isinstance(formal, types.BaseTuple) else formal


def scalar_binary(name: str, raises: bool, left: Any, right: Any) -> Any:
    """The arithmetic of numbers, which arrays get for each element."""
    element = typing.scalar_result(name, element_of(left), element_of(right))
    x, y = converted(left, element), converted(right, element)
    if name in typing.DIVISIONS and raises and y == 0:
        raise Fault("ZeroDivisionError", "division by zero")
    if name in typing.SHIFTS:
        y = y & 63
    if name != "power" or element.is_inexact:
        return OPERATORS[name](x, y)
    is_negative = np.asarray(right) < 0
    if raises and is_negative and x == 0:
        raise Fault("ZeroDivisionError", "0 cannot be raised to a negative power")
    bits = np.power(converted(x, np.uint64), converted(y, np.uint64)).astype(x.dtype)
    small = np.where(x == 0, np.iinfo(np.int64).min, 0).astype(x.dtype)
    return np.where(is_negative & (abs(x) != 1), small, bits)[()]


def scalar_unary(apply: Function, operand: Any) -> Any:
    operand = _typed(operand) if type(operand) is not bool else np.bool_(operand)
    if operand.dtype.kind == "b" and apply is not np.invert:
        operand = operand.astype(np.int64)
    result = apply(operand)
    element = element_of(result)
    return converted(result, typing.widened(element)) if element.is_integer else result


def unary_result(apply: Function, element: Type) -> Type:
    return I8 if element == BOOL and apply is not np.invert else element


def in_loop(name: str | None, function: Any, *operands: Any) -> Any:
    """A ufunc. `name` is that of its operator, if it has one."""
    elements = list(map(element_of, operands))
    if name is None:
        return function(*map(converted, operands, typing.loop_operands(elements)))
    element = typing.array_result(name, *elements)
    left, right = (converted(x, element) for x in operands)
    return converted(scalar_binary(name, False, left, right), element)


def cast(kind: Any, value: Any = 0) -> Any:
    """`int` leaves any integer as it is, and `float` any float."""
    if not isinstance(value, NUMBERS):
        return kind(value)
    own = np.asarray(_typed(value)).dtype.kind
    is_alike = (kind is int and own in "iu") or (kind is float and own == "f")
    return value if is_alike else converted(value, kind)


def _to_integer(whole: Function) -> Function:
    def rounded(standard: Function, x: Any) -> Any:
        if isinstance(x, np.floating):
            return converted(whole(x), np.int64)
        return standard(x)

    return rounded


def _round(standard: Function, number: Any, ndigits: Any = None) -> Any:
    if not isinstance(number, np.floating):
        return standard(number) if ndigits is None else standard(number, ndigits)
    if ndigits is None:
        return converted(np.rint(number), np.int64)
    x, scale = np.float64(number), np.float64(10) ** abs(ndigits)
    if ndigits < 0:
        return type(number)(np.rint(x / scale) * scale)
    return type(number)(np.rint(x * scale) / scale if np.isfinite(x * scale) else x)


def _numpy_round(standard: Function, a: Any, decimals: Any = 0, **named: Any) -> Any:
    if isinstance(a, np.floating):
        return _round(standard, np.float64(a), decimals)
    return standard(converted(a, np.int64) if isinstance(a, np.integer) else a, decimals, **named)


def _clip(standard: Function, a: Any, *rest: Any, **named: Any) -> Any:
    result = standard(a, *rest, **named)
    return converted(result, a.dtype) if isinstance(a, np.ndarray) else result


def _spread(standard: Function, a: Any, *rest: Any, **named: Any) -> Any:
    return standard(converted(a, np.float64), *rest, **named)


def _sum(standard: Function, items: Any, start: Any = 0) -> Any:
    for item in items:
        start = scalar_binary("add", False, start, item) if is_numeric(item) else start + item
    return start


def _range(standard: Function, *bounds: Any) -> Any:
    return standard(*(converted(x, np.int64) if isinstance(x, np.floating) else x for x in bounds))


def _full(standard: Function, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return standard(shape, converted(fill_value, dtype), dtype)


def _full_like(standard: Function, a: Any, fill_value: Any, dtype: Any = None, **named: Any) -> Any:
    return standard(a, converted(fill_value, dtype or a.dtype), dtype, **named)


def _is_instance(standard: Function, value: Any, classes: Any) -> bool:
    listed = classes if isinstance(classes, tuple) else (classes,)
    if not isinstance(value, NUMBERS):
        return standard(value, classes)
    strong = tuple(np.dtype(x).type if x in (bool, int, float, complex) else x for x in listed)
    return standard(np.asarray(value)[()], strong)


def _of_finite(standard: Function, *values: Any, **named: Any) -> Any:
    arrays = (x for x in (*values, *named.values()) if isinstance(x, np.ndarray))
    if not all(np.isfinite(x).all() for x in arrays):
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    return standard(*values, **named)


def _least_squares(standard: Function, a: Any, b: Any, rcond: Any = -1.0) -> Any:
    return _of_finite(standard, a, b, rcond)


def _eigen(standard: Function, a: Any) -> Any:
    found = standard(a)
    results = tuple(found) if isinstance(found, tuple) else (found,)
    if a.dtype.kind != "c":
        if results[0].imag.any():
            raise Fault("ValueError", "this real matrix has complex eigenvalues")
        results = tuple(x.real.copy() for x in results)
    return results if isinstance(found, tuple) else results[0]


# Each takes the function of Python's rules, and then the arguments.
FUNCTIONS: dict[str, Function] = {
    **dict.fromkeys(["range", "prange"], _range),
    **{f"math.{x.__name__}": _to_integer(x) for x in (np.floor, np.ceil, np.trunc)},
    "isinstance": _is_instance,
    "round": _round,
    "sum": _sum,
    **dict.fromkeys(["np.round", "np.around"], _numpy_round),
    "np.clip": _clip,
    **dict.fromkeys(["np.var", "np.std"], _spread),
    "np.full": _full,
    "np.full_like": _full_like,
    **dict.fromkeys(typing.FINITE_LINALG, _of_finite),
    "np.linalg.lstsq": _least_squares,
    "np.linalg.eig": _eigen,
    "np.linalg.eigvals": _eigen,
}
