"""NumPy's functions and methods on arrays, by name."""

import math
from collections.abc import Callable
from functools import partial

from kernelctl.frontend.arrays import (
    concatenating,
    elementwise,
    generating,
    orders,
    products,
    python_reductions,
    reducing,
    reshaping,
    scans,
    stores,
    views,
)
from kernelctl.frontend.arrays.arguments import array_of, operand_of, view_of
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.pending import in_rows, shape_of, stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch, by_case
from kernelctl.frontend.lowering.builtins import element_type, from_items
from kernelctl.frontend.scalars.arithmetic import compare, extreme
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.numbers import joined, negation, operate
from kernelctl.frontend.values import NONE, Pending, Scalar, Tuple, Value, View, literal
from kernelctl.ir.build import TRUE
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F32, Type, limits

Function = Callable[..., Value]

_NO_DIGITS = literal(0)


def _copy(context: Context, a: Value, dtype: Value = NONE) -> Value:
    operand = operand_of(context, a)
    return elementwise.converted(context, operand, element_type(context, dtype, operand.element))


def _copy_in_rows(context: Context, a: Value, /) -> Value:
    copy = _copy(context, a)
    return in_rows(copy) if isinstance(copy, Pending) else copy


def _array(context: Context, object: Value, dtype: Value = NONE) -> Value:
    if not isinstance(object, Tuple):
        return _copy(context, array_of(context, object), dtype)
    if not elementwise.any_array(*object.items):
        return from_items(context, object, dtype)
    stacked = concatenating.stack_in_rows(context, object)
    return stacked if dtype == NONE else _copy(context, stacked, dtype)


def _as_array(context: Context, a: Value, dtype: Value = NONE) -> Value:
    same = isinstance(a, View | Pending) and element_type(context, dtype, a.element) == a.element
    return a if same else _array(context, a, dtype)


def _as_contiguous(context: Context, a: Value, dtype: Value = NONE) -> Value:
    array = array_of(context, _as_array(context, a, dtype))
    return reshaping.reshape(context, reshaping.ravel(context, array), _shape(context, array))


def _shape(context: Context, a: Value) -> Tuple:
    return Tuple(tuple(Scalar(x, weak=True) for x in shape_of(operand_of(context, a))))


def _clip(
    context: Context,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    low, high = min if a_min == NONE else a_min, max if a_max == NONE else a_max
    if low == high == NONE:
        return _copy(context, a)
    if not isinstance(a, Tuple):
        element = operand_of(context, a).element
        low, high = (
            _loosened(context, element, low, high, "max"),
            _loosened(context, element, high, low, "min"),
        )
    name = "minimum" if low == NONE else "maximum" if high == NONE else "clip"
    operands = [value for value in (a, low, high) if value != NONE]
    return elementwise.apply(context, partial(SCALAR_FUNCTIONS[f"numpy.{name}"], context), operands)


def _loosened(context: Context, element: Type, bound: Value, other: Value, inward: str) -> Value:
    """A Python integer that leaves the whole of an integer type alone is no bound at all."""
    if not (isinstance(bound, Scalar) and element.is_integer):
        return bound

    def within_type(number: Scalar, other: Value) -> Value:
        if not number.is_python_integer:
            return number
        side, own = int(inward == "min"), ScalarType(element)
        end, type = literal(limits(element)[side]), own
        if other != NONE:
            beside = other.type if isinstance(other, Scalar) else None
            type = joined(own, beside or ScalarType(operand_of(context, other).element)) or own
        if type == own:
            return extreme(context, inward, [number, end])
        # The other bound widens the result, and may lie beyond this one.
        is_outer = compare(context, ("less_equal", "greater_equal")[side], number, end).expression
        ends = (-math.inf, math.inf) if type.element.is_float else limits(type.element)
        return branch(context, is_outer, lambda: literal(ends[side]), lambda: number)

    return by_case(context, within_type, [bound, other])


def _round(context: Context, a: Value, decimals: Value = _NO_DIGITS) -> Value:
    digits, operand = context.as_scalar(decimals), operand_of(context, a)
    if operand.element.is_bool:  # NumPy gives float16
        operand = elementwise.converted(context, operand, F32)
    model = orders.model_of(context, operand)
    order = orders.of_ufunc(context, model.shape, [model])
    rows = orders.row_major(len(model.shape))
    # Where NumPy has to scale, it keeps no order but that of whole columns.
    plain = operate("equal" if operand.element.is_float else "greater_equal", digits.expression, 0)
    if order != rows and plain != TRUE and not isinstance(operand, Scalar):
        operand = stored(context, operand)
        columns = orders.column_major(len(model.shape))
        scaled = orders.chosen(context, orders.is_by_columns(operand), columns, rows)
        order = orders.chosen(context, negation(plain), scaled, order)
    rounded = partial(SCALAR_FUNCTIONS["numpy.round"], context)
    return elementwise.apply(context, lambda x: rounded(x, digits), [operand], order=order)


def _copy_to(context: Context, dst: Value, src: Value) -> Value:
    stores.assign_result(context, view_of(context, dst), src)
    return NONE


def _fill(context: Context, a: Value, value: Value, /) -> Value:
    stores.assign(context, view_of(context, a), context.as_scalar(value))
    return NONE


def _trace(context: Context, a: Value) -> Value:
    if len(array_of(context, a).shape) != 2:
        raise context.error("np.trace takes a 2-D array", "index the other axes first")
    return reducing.FUNCTIONS["sum"](context, views.diagonal(context, view_of(context, a)))


def _spread(function: Function) -> Function:
    """A method that takes a tuple, or its items one by one."""

    def method(context: Context, a: Value, /, *items: Value) -> Value:
        return function(
            context, a, items[0] if len(items) == 1 else Tuple(items) if items else NONE
        )

    return method


_BY_NAME: dict[str, Function] = {
    **views.FUNCTIONS,
    **reshaping.FUNCTIONS,
    **reducing.FUNCTIONS,
    **scans.FUNCTIONS,
    **products.FUNCTIONS,
    **generating.FUNCTIONS,
    **concatenating.FUNCTIONS,
    **{
        f"{name}.outer": partial(products.outer_of, SCALAR_FUNCTIONS[f"numpy.{name}"])
        for name in ("add", "subtract", "multiply", "divide", "minimum", "maximum")
    },
    "copy": lambda context, a: _copy(context, a),
    "array": _array,
    "asarray": _as_array,
    "ascontiguousarray": _as_contiguous,
    "copyto": _copy_to,
    "clip": _clip,
    "trace": _trace,
    "round": _round,
    "around": _round,
    "shape": _shape,
    "ndim": lambda context, a: literal(len(_shape(context, a).items)),
    "size": lambda context, a: Scalar(size_of(shape_of(operand_of(context, a))), weak=True),
}
# Each takes the context, then values. Its Python signature is the one that a kernel sees.
ARRAY_FUNCTIONS = {f"numpy.{name}": function for name, function in _BY_NAME.items()}
ARRAY_FUNCTIONS |= python_reductions.FUNCTIONS
# What has such functions as its attributes: np.linalg, and the ufuncs with an `outer`.
NAMESPACES = frozenset(f"numpy.{name.partition('.')[0]}" for name in _BY_NAME if "." in name)

_REDUCTIONS = "sum prod min max mean std var any all argmin argmax cumsum cumprod"
METHODS: dict[str, Function] = {
    **{name: _BY_NAME[name] for name in f"{_REDUCTIONS} dot ravel swapaxes round trace".split()},
    "clip": lambda context, a, min=NONE, max=NONE: _clip(context, a, min, max),
    "reshape": _spread(reshaping.reshape),
    "transpose": _spread(views.transpose),
    "copy": _copy_in_rows,
    "flatten": reshaping.flatten,
    "astype": lambda context, a, dtype: _copy(context, a, dtype),
    "fill": _fill,
}

# Those that take `out=`, as every ufunc does.
WITH_OUT = f"{_REDUCTIONS} amin amax dot matmul outer clip round around concatenate stack".split()
