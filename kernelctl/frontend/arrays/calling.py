"""Calls that take or make whole arrays: NumPy's functions, ufuncs and methods."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kernelctl.frontend.arrays import elementwise, orders, python_reductions, stores
from kernelctl.frontend.arrays.arguments import operand_of
from kernelctl.frontend.arrays.library import ARRAY_FUNCTIONS, METHODS, WITH_OUT
from kernelctl.frontend.arrays.pending import shape_of
from kernelctl.frontend.arrays.shapes import require, same_extent
from kernelctl.frontend.arrays.zero_axes import refuse_sharing
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.signatures import accepts, require_arguments
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.numbers import truth
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import NONE, Pending, Scalar, Tuple, Value, View, describe
from kernelctl.ir.build import FALSE

Keywords = dict[str, Value]

_PYTHON_UFUNCS = ("builtins.abs", "builtins.divmod")
_WITHOUT_OUT = (*_PYTHON_UFUNCS, "numpy.where", "numpy.isclose")
_GIVE_ARRAYS = ("numpy.where", "numpy.copy")  # even for numbers
_PYTHON_EXTREMES = ("builtins.min", "builtins.max")


def takes_arrays(member: Library) -> bool:
    is_ufunc = member.name.startswith("numpy.") and member.name in SCALAR_FUNCTIONS
    return is_ufunc or member.name in ARRAY_FUNCTIONS or member.name in _PYTHON_UFUNCS


def argument(context: Context, node: ast.expr) -> Value:
    """An argument of such a call. Arrays may stay pending, also in a tuple or a list."""
    if not isinstance(node, ast.Tuple | ast.List):
        return context.operand(node)
    return context.visit(node, lambda *_: Tuple(tuple([argument(context, x) for x in node.elts])))


def call_function(
    context: Context, member: Library, values: list[Value], keywords: Keywords
) -> Value:
    if member.name in _GIVE_ARRAYS and all(isinstance(value, Scalar) for value in values):
        refuse_sharing(context, context.node)
    if member.name in ARRAY_FUNCTIONS:
        name, function = member.name.removeprefix("numpy."), ARRAY_FUNCTIONS[member.name]
        return _call(context, str(member), function, values, keywords, name in WITH_OUT)
    function, out = SCALAR_FUNCTIONS[member.name], NONE
    if member.name not in _WITHOUT_OUT:
        out = keywords.pop("out", NONE)  # type: ignore[assignment]
        ends_with_array = out == NONE and values and isinstance(values[-1], View)
        if ends_with_array and accepts(function, values[:-1], keywords):
            *values, out = values  # type: ignore[assignment]
    require_arguments(context, str(member), function, values, keywords)
    function = partial(_where, function) if member.name == "numpy.where" else function
    result = elementwise.apply(context, partial(function, context, **keywords), values)
    if member.name == "numpy.isclose" and isinstance(result, Pending):
        result = _in_order_of_isclose(context, result, values[1])
    return result if out == NONE else _deliver(context, result, out, stretches=True)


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


def call_method(context: Context, name: str, values: list[Value], keywords: Keywords) -> Value:
    """The first of `values` is the method's owner."""
    if isinstance(values[0], Scalar) and values[0].weak:
        hint = f"call np.{name}, or cast it with f64() or i64()"
        raise context.error(f"{describe(values[0])} has no method {name!r}", hint)
    return _call(context, name, METHODS[name], values, keywords, name in WITH_OUT)


def call_python_reduction(context: Context, member: Library, values: list[Value]) -> Value | None:
    """The built-in `min` or `max` of one array. Any other call gives None."""
    if member.name in _PYTHON_EXTREMES and len(values) == 1 and isinstance(values[0], View):
        return python_reductions.extreme(context, str(member), values[0])
    return None


def _call(
    context: Context,
    shown: str,
    function: Callable[..., Value],
    values: list[Value],
    keywords: Keywords,
    has_out: bool,
) -> Value:
    out = keywords.pop("out", NONE) if has_out else NONE
    require_arguments(context, shown, function, values, keywords)
    result = function(context, *values, **keywords)
    return result if out == NONE else _deliver(context, result, out, stretches=False)


def _deliver(context: Context, result: Value, out: Value, stretches: bool) -> View:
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
    stores.assign_result(context, out, result)
    return out
