"""Calls of ufuncs, `out=`, and the few NumPy functions that the front end lowers itself.

Those are views, copies, and ufuncs with rules of their own. The others are in kernelctl/library.
"""

import ast
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import (
    elementwise,
    orders,
    reshaping,
    retyping,
    stores,
    views,
)
from kernelctl.frontend.arrays.arguments import (
    array_of,
    flag,
    holds_arrays,
    is_fortran,
    operand_of,
    view_of,
)
from kernelctl.frontend.arrays.casting import SAME_KIND, UNSAFE, require_cast
from kernelctl.frontend.arrays.pending import copy_of, in_rows, shape_of, stored
from kernelctl.frontend.arrays.shapes import require, same_extent
from kernelctl.frontend.arrays.zero_axes import refuse_sharing
from kernelctl.frontend.containers.displays import as_list
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch, by_case
from kernelctl.frontend.iterators.unpacking import spread
from kernelctl.frontend.lowering.builtins import element_type, from_items
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.signatures import accepts, positional_names, require_arguments
from kernelctl.frontend.scalars.arithmetic import compare, extreme
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import joined, negation, operate, truth
from kernelctl.frontend.scalars.storing import as_filler
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import (
    NONE,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir.build import FALSE, TRUE, constant
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F32, Type, limits

Function = Callable[..., Value]
Keywords = dict[str, Value]

_NO_DIGITS, _EVERYWHERE, _ALWAYS = literal(0), literal(True), literal(True)
_AXES = ("axis", "axes", "axis1", "axis2", "source", "destination")  # as parameters
_PYTHON_UFUNCS = ("builtins.abs", "builtins.divmod")
_WITHOUT_OUT = (*_PYTHON_UFUNCS, "numpy.where", "numpy.isclose")


class ArrayFunction(NamedTuple):
    """`lower` takes the context, then values. Its signature is the one that a kernel sees."""

    lower: Function
    out: bool = False  # it also takes `out=`
    gives_list: bool = False  # a tuple that it gives stands for a list


def argument(context: Context, node: ast.expr) -> Value:
    """An argument of a function of arrays. Arrays stay lazy, also in a tuple or a list."""
    if not isinstance(node, ast.Tuple | ast.List):
        return context.operand(node)
    return context.visit(
        node, lambda *_: Tuple(tuple(spread(context, node.elts, partial(argument, context))))
    )


def call(
    context: Context, shown: str, function: ArrayFunction, values: list[Value], keywords: Keywords
) -> Value:
    """`shown` is as in "np.sum", or for a method, ".sum"."""
    has_one_more = len(values) == len(positional_names(function.lower)) + 1
    if function.out and has_one_more and "out" not in keywords:
        values, keywords = values[:-1], keywords | {"out": values[-1]}
    out = keywords.pop("out", NONE) if function.out else NONE
    require_arguments(context, shown.removeprefix("."), function.lower, values, keywords)
    result = _with_constant_axes(context, shown, function.lower, values, keywords)
    if function.gives_list and isinstance(result, Tuple):
        return as_list(context, context.node, result)
    return result if out == NONE else _deliver(context, result, out, stretches=False)


def _varies(value: Value) -> bool:
    if isinstance(value, Tuple):
        return any(map(_varies, value.items))
    return isinstance(value, Scalar) and value.known is None


def _with_constant_axes(
    context: Context, shown: str, function: Function, values: list[Value], keywords: Keywords
) -> Value:
    places: list[Any] = [*positional_names(function), *range(len(values))][: len(values)]
    given = dict(zip(places, values, strict=True)) | keywords

    def lower(arguments: Any) -> Value:
        named = {name: arguments[name] for name in keywords}
        lowering = context.rules.function(shown, function)
        return lowering(context, *[arguments[x] for x in places], **named)

    varying = [name for name in _AXES if _varies(given.get(name, NONE))]
    if not varying or context.frame.library_call:
        return lower(given)
    from kernelctl.frontend.arrays.varying_axis import for_each_axis

    return for_each_axis(context, lower, given, varying)


def is_ufunc(name: str) -> bool:
    return (name.startswith("numpy.") and name in SCALAR_FUNCTIONS) or name in _PYTHON_UFUNCS


def is_binary_ufunc(name: str) -> bool:
    is_true_ufunc = is_ufunc(name) and name not in (*_WITHOUT_OUT, *FUNCTIONS)
    return is_true_ufunc and accepts(SCALAR_FUNCTIONS[name], [NONE, NONE], {})


def call_ufunc(context: Context, member: Library, values: list[Value], keywords: Keywords) -> Value:
    if member.name == "numpy.where" and len(values) == 1 and not keywords:
        return call_library("numpy.selecting.nonzero", context, *values)
    if member.name == "numpy.where" and all(isinstance(value, Scalar) for value in values):
        refuse_sharing(context, context.node)  # NumPy gives a 0-D array
    if member.name == "numpy.isclose" and "equal_nan" in keywords:
        return call_library("numpy.statistics.are_close", context, *values, **keywords)
    function, out = SCALAR_FUNCTIONS[member.name], NONE
    options: Keywords = {}
    if member.name not in _WITHOUT_OUT:
        out = keywords.pop("out", NONE)  # type: ignore[assignment]
        options = {x: keywords.pop(x) for x in ("where", "dtype", "casting") if x in keywords}
        ends_with_array = out == NONE and values and isinstance(values[-1], View)
        if ends_with_array and accepts(function, values[:-1], keywords):
            *values, out = values  # type: ignore[assignment]
    require_arguments(context, str(member), function, values, keywords)
    function = partial(_where, function) if member.name == "numpy.where" else function
    function = partial(function, context, **keywords)
    dtype, casting = options.pop("dtype", NONE), options.get("casting", SAME_KIND)
    if dtype != NONE:
        values = [_in_loop_type(context, x, dtype, casting) for x in values]
    result = context.rules.ufunc(context, str(member), function, values)
    if dtype != NONE and getattr(result, "element", None) != element_type(context, dtype, F32):
        raise context.error(f"{member} cannot give that dtype", "convert its result with astype")
    if out == NONE and options.get("where", _EVERYWHERE) != _EVERYWHERE:
        hint = "give out= too, or use np.where"
        raise context.error("'where' would leave the other elements unset", hint)
    if "where" in options and context.handlers and isinstance(result, Pending):
        # It is computed in full before any store, so what is left out has to be discarded.
        sides = [options["where"], result, Scalar(constant(result.element, 0))]
        result = call_ufunc(context, Library("numpy.where"), sides, {})
    if member.name == "numpy.isclose" and isinstance(result, Pending):
        result = _in_order_of_isclose(context, result, values[1])
    return result if out == NONE else _deliver(context, result, out, stretches=True, **options)


def _in_loop_type(context: Context, value: Value, dtype: Value, casting: Value) -> Value:
    """An operand of a ufunc that is given `dtype=`. Booleans come of operands of any type."""
    operand, element = operand_of(context, value), element_type(context, dtype, F32)
    if element.is_bool:
        return operand
    if isinstance(operand, Scalar) and operand.is_python_integer:
        return Scalar(as_filler(context, operand, element))
    require_cast(context, operand.element, element, casting)
    return elementwise.converted(context, operand, element)


def _in_order_of_isclose(context: Context, result: Pending, second: Value) -> Pending:
    """NumPy's is several ufuncs: of both operands, of the second twice, and of both again."""
    both = model = orders.model_of(context, result)
    alone = orders.model_of(context, operand_of(context, second))
    alone = alone._replace(order=orders.of_ufunc(context, alone.shape, [alone]))
    for other in alone, alone, both:
        model = model._replace(order=orders.of_ufunc(context, result.shape, [model, other]))
    return replace(result, order=model.order, draft=context.gap())


def _where(function: Callable[..., Value], context: Context, test: Scalar, *sides: Scalar) -> Value:
    """Marks the choice for zero_divisors.py, which may let it discard a quotient."""
    if test.known is None or context.divisors:
        context.choices.add(choice := context.let(truth(test)))
        test = Scalar(choice)
    return function(context, test, *sides)


def _deliver(
    context: Context, result: Value, out: Value, stretches: bool, **options: Value
) -> View:
    if isinstance(out, Tuple) and len(out.items) == 1:
        out = out.items[0]
    out = context.settled(out)
    if not isinstance(out, View) or isinstance(result, Tuple):
        hint = "pass one array, or assign the results"
        raise context.error(f"this result cannot be written to {describe(out)}", hint)
    if not stretches:
        shape = shape_of(operand_of(context, result))
        same = [*map(same_extent, shape, out.shape)] if len(shape) == len(out.shape) else [FALSE]
        require(context, same, "the result has the shape {}, but 'out' has {}", shape, out.shape)
    _copy_to(context, out, result, **options)
    return out


def _copy(context: Context, a: Value, dtype: Value = NONE) -> Value:
    operand = operand_of(context, a)
    return elementwise.converted(context, operand, element_type(context, dtype, operand.element))


def _in_order(context: Context, a: Value, order: Value) -> Value:
    """A copy, laid out as `order=` asks."""
    if isinstance(a, Scalar):
        return a
    view = view_of(context, a)
    named = orders.by_name(context, order, len(view.axes), view)
    return copy_of(context, view, order=named or orders.kept(context, view))


def _numpy_copy(context: Context, a: Value, order: Value = NONE) -> Value:
    if isinstance(a, Scalar):
        refuse_sharing(context, context.node)  # NumPy gives a 0-D array
    return _copy(context, a) if order == NONE else _in_order(context, a, order)


def _copy_in_rows(context: Context, a: Value, /, order: Value = NONE) -> Value:
    return in_rows(_copy(context, a)) if order == NONE else _in_order(context, a, order)


def _array(
    context: Context,
    object: Value,
    dtype: Value = NONE,
    *,
    copy: Value = _ALWAYS,
    order: Value = NONE,
    ndmin: Value = NONE,
) -> Value:
    if flag(context, ndmin, "ndmin"):
        array = _array(context, object, dtype, copy=copy, order=order)
        return call_library("numpy.axes.with_rank", context, array, ndmin)
    if not flag(context, copy, "copy"):
        return _as_array(context, object, dtype, order, copy=copy)
    if order != NONE:
        return _in_order(context, _as_array(context, object, dtype), order)
    if isinstance(object, Scalar):
        refuse_sharing(context, context.node)  # NumPy gives a 0-D array
        element = element_type(context, dtype, promoted_type(object).element)
        return Scalar(as_filler(context, object, element))
    if listed := call_method(context, object, "__array__", dtype):
        return listed
    if not isinstance(object, Tuple):
        return _copy(context, array_of(context, object), dtype)
    if not holds_arrays(context, object):
        return from_items(context, object, dtype)
    stacked = array_of(context, object)
    return stacked if dtype == NONE else _copy(context, stacked, dtype)


def _as_array(
    context: Context, a: Value, dtype: Value = NONE, order: Value = NONE, *, copy: Value = NONE
) -> Value:
    if flag(context, copy, "copy"):
        return _array(context, a, dtype, order=order)
    same = isinstance(a, View | Pending) and element_type(context, dtype, a.element) == a.element
    keeps_order = order in (NONE, Static("K"))
    if copy != NONE and not (same and keeps_order):
        raise context.error("copy=False forbids the copy that this may need", "write copy=None")
    array = a if same else _array(context, a, dtype)
    if keeps_order or isinstance(array, Scalar):
        return array
    path = "axes.asfortranarray" if is_fortran(context, order) else "shapes.ascontiguousarray"
    return call_library(f"numpy.{path}", context, array)


def _astype(
    context: Context,
    a: Value,
    /,
    dtype: Value,
    order: Value = NONE,
    casting: Value = UNSAFE,
    *,
    copy: Value = _ALWAYS,
) -> Value:
    source = operand_of(context, a).element
    require_cast(context, source, element_type(context, dtype, source), casting)
    is_copy = flag(context, copy, "copy")
    if isinstance(a, Scalar) or (is_copy and order == NONE):
        return _copy(context, a, dtype)
    return _as_array(context, a, dtype, order, copy=copy if is_copy else NONE)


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
    plain = TRUE if operand.element.is_complex else plain
    if order != rows and plain != TRUE and not isinstance(operand, Scalar):
        operand = stored(context, operand)
        columns = orders.column_major(len(model.shape))
        scaled = orders.chosen(context, orders.is_by_columns(operand), columns, rows)
        order = orders.chosen(context, negation(plain), scaled, order)
    rounded = partial(SCALAR_FUNCTIONS["numpy.round"], context)
    return elementwise.apply(context, lambda x: rounded(x, digits), [operand], order=order)


def _copy_to(
    context: Context,
    dst: Value,
    src: Value,
    casting: Value = SAME_KIND,
    where: Value = _EVERYWHERE,
) -> Value:
    target, source = view_of(context, dst), operand_of(context, src)
    is_literal = isinstance(source, Scalar) and source.is_python_integer
    if not (is_literal and target.element.is_integer):  # which only has to fit
        if casting == SAME_KIND:
            stores.require_same_kind(context, source.element, target)
        require_cast(context, source.element, target.element, casting)
    if where == _EVERYWHERE:
        stores.assign(context, target, src)
        return NONE
    from kernelctl.frontend.arrays.masks import store_where

    store_where(context, target, source, where)
    return NONE


def _spread(function: Function) -> Function:
    """A method that takes a tuple, or its items one by one."""

    def method(context: Context, a: Value, /, *items: Value, **keywords: Value) -> Value:
        values = a, items[0] if len(items) == 1 else Tuple(items) if items else NONE
        require_arguments(context, function.__name__, function, values, keywords)
        return function(context, *values, **keywords)

    return method


FUNCTIONS = {
    "numpy.transpose": ArrayFunction(views.transpose),
    "numpy.expand_dims": ArrayFunction(views.expand_dims),
    "numpy.reshape": ArrayFunction(reshaping.reshape),
    "numpy.ravel": ArrayFunction(reshaping.ravel),
    "numpy.copy": ArrayFunction(_numpy_copy),
    "numpy.array": ArrayFunction(_array),
    **dict.fromkeys(["numpy.asarray", "numpy.asanyarray"], ArrayFunction(_as_array)),
    "numpy.astype": ArrayFunction(_astype),
    "numpy.copyto": ArrayFunction(_copy_to),
    "numpy.clip": ArrayFunction(_clip, out=True),
    **dict.fromkeys(["numpy.round", "numpy.around"], ArrayFunction(_round, out=True)),
}
METHODS = {
    "transpose": ArrayFunction(_spread(views.transpose)),
    "reshape": ArrayFunction(_spread(reshaping.reshape)),
    "ravel": FUNCTIONS["numpy.ravel"],
    "view": ArrayFunction(retyping.view),
    "copy": ArrayFunction(_copy_in_rows),
    "astype": FUNCTIONS["numpy.astype"],
    "clip": ArrayFunction(lambda context, a, min=NONE, max=NONE: _clip(context, a, min, max), True),
    "round": FUNCTIONS["numpy.round"],
}
