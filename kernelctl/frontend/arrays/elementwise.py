"""Operators and ufuncs on arrays: a scalar function, applied lazily with broadcasting."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.arguments import operand_of
from kernelctl.frontend.arrays.extents import gap, is_short, size_of
from kernelctl.frontend.arrays.nests import Operand, Positions, StatementLoops
from kernelctl.frontend.arrays.orders import Order, model_of
from kernelctl.frontend.arrays.pending import (
    cost_of,
    current,
    pending,
    scratch,
    shape_of,
    stored,
)
from kernelctl.frontend.arrays.shapes import Shape, broadcast, same_extent
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.numbers import both, cast, operate
from kernelctl.frontend.state import finished
from kernelctl.frontend.values import LOCAL, Cost, Pending, Scalar, Tuple, Value, View, views_in
from kernelctl.ir import build
from kernelctl.ir.build import ONE
from kernelctl.ir.intervals import clipped
from kernelctl.ir.nodes import Check, Constant, Expression, For, Operation, While
from kernelctl.ir.operators import COSTLY
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, Type
from kernelctl.ir.walk import expressions, walk
from kernelctl.library.registry import METHOD, entries

_LEAST_REUSED_BYTES = 256 * 1024
_REUSE_EITHER = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_REUSE_LEFT = (*_REUSE_EITHER, ast.Sub, ast.Div, ast.FloorDiv, ast.LShift, ast.RShift)
_GIVE_VIEWS = ("transpose", "expand_dims", "reshape", "ravel")  # and the library's that say so


def any_array(*values: Value) -> bool:
    return any(isinstance(value, View | Pending) for value in values)


def apply(
    context: Context,
    function: Callable[..., Any],
    values: Sequence[Value],
    shape: Shape | None = None,
    order: Order | None = None,
    whole: Sequence[Value] = (),
) -> Any:
    """Map `function` over the elements. A `shape` is one that they are known to broadcast to.

    The result has a ufunc's order, unless it is given one. `whole` are further arguments of
    `function`, which are not broadcast.
    """
    values = [call_method(context, value, "__array__") or value for value in values]
    if not any(isinstance(value, View | Pending | Tuple) for value in values):
        return function(*map(context.as_scalar, values), *whole)
    operands = [operand_of(context, value) for value in values]
    if shape is None:
        shape = reduce(partial(broadcast, context), map(shape_of, operands))
    order = order or orders.of_ufunc(context, shape, [model_of(context, x) for x in operands])
    ready: list[Operand] = []
    for operand in operands:
        ready.append(current(context, operand, _affordable(context, operand, shape, ready)))
    sample, cost, fitted = _try_out(context, function, ready, whole)
    ready = [_fitted(context, x, fitted) if isinstance(x, Scalar) else x for x in ready]
    if isinstance(sample, Tuple):
        ready = [x if isinstance(x, Scalar) else scratch(context, x) for x in ready]
        parts = (partial(_item, function, number) for number in range(len(sample.items)))
        results = [stored(context, apply(context, x, ready, shape, order, whole)) for x in parts]
        return Tuple(tuple(results))

    def compute(nest: StatementLoops, at: Positions) -> Scalar:
        result = function(*[nest.read(operand, at) for operand in ready], *nest.whole(whole))
        return Scalar(cast(result, sample.element))

    read = [*ready, *views_in(whole)]
    marks = (x.selected for x in ready if isinstance(x, Pending) and x.selected)
    selected = next((mark.shared_by(ready, shape) for mark in marks), None)
    return pending(context, sample.element, shape, compute, read, cost, True, order, selected)


def _item(function: Callable[..., Tuple], number: int, *operands: Scalar) -> Value:
    return function(*operands).items[number]


def _affordable(context: Context, operand: Operand, shape: Shape, others: list[Operand]) -> Cost:
    """The highest cost at which `operand` is fused into its consumer, rather than materialised."""
    own = shape_of(operand)
    pairs = list(zip(own[::-1], shape[::-1], strict=False))
    if len(own) < len(shape) or any(is_short(context, a) > is_short(context, b) for a, b in pairs):
        return Cost.CHEAP  # each element is read many times
    # A nest is tiled around one inner loop, and one that broadcasts at run time is slow.
    crowded = any(cost_of(other) is Cost.LOOP for other in others)
    return Cost.COSTLY if crowded or any(gap(*pair) != 0 for pair in pairs) else Cost.LOOP


def _try_out(
    context: Context,
    function: Callable[..., Any],
    operands: Sequence[Operand],
    whole: Sequence[Value],
) -> tuple[Any, Cost, list[Check]]:
    """Lower `function` once and drop the code, to learn its type, cost, errors and checks."""
    samples = [
        x if isinstance(x, Scalar) else Scalar(context.names.variable(x.element)) for x in operands
    ]
    with context.into([]) as draft:
        result = function(*samples, *whole)
    body = finished(draft)
    checks = [statement for statement in body if isinstance(statement, Check)]
    if any(isinstance(statement, For | While) for statement in walk(body)):
        return result, Cost.LOOP, checks
    parts: list[Expression] = [x for statement in walk(body) for x in expressions(statement)]
    parts += [result.expression] if isinstance(result, Scalar) else []
    for part in parts:
        if isinstance(part, Operation):
            if part.operator in COSTLY:
                return result, Cost.COSTLY, checks
            parts += part.operands
    return result, Cost.CHEAP, checks


def _fitted(context: Context, operand: Scalar, checks: list[Check]) -> Scalar:
    """Check outside the loops, as NumPy does, that a Python integer fits the elements' type."""
    for check in checks:
        match check.condition:
            case Operation("within", _, (operand.expression, Constant(_, low), Constant(_, high))):
                context.emit(check)
                operand = replace(operand, bounds=clipped(operand.interval, (low, high)))
    return operand


def binary(
    context: Context, name: str, left: Value, right: Value, shape: Shape | None = None
) -> Operand:
    if not any_array(left, right):
        return arithmetic.binary(context, name, context.as_scalar(left), context.as_scalar(right))
    if all(getattr(x, "element", None) == BOOL for x in (left, right)):
        name = arithmetic.LOGICAL.get(name, name)
    # NumPy takes this power of an array as a square root, which differs at -0.0 and -inf.
    is_half = name == "power" and isinstance(right, Scalar) and right.weak and right.known == 0.5
    if is_half and isinstance(left, View | Pending) and left.element.is_inexact:
        return apply(context, lambda x: Scalar(build.apply("sqrt", x.expression)), [left], shape)
    order = None
    if shape is None and isinstance(left, View | Pending) and isinstance(right, View | Pending):
        shape = broadcast(context, left.shape, right.shape)
        order = _order_after_elision(context, name, left, right, shape)
    return apply(context, partial(arithmetic.binary, context, name), [left, right], shape, order)


def unary(context: Context, name: str, value: Value) -> Operand:
    if not any_array(value):
        return arithmetic.unary(context, name, context.as_scalar(value))
    return apply(context, partial(arithmetic.unary, context, name), [value])


def compare(context: Context, name: str, left: Value, right: Value) -> Operand:
    return apply(context, partial(arithmetic.compare, context, name), [left, right])


def converted(context: Context, value: Value, element: Type) -> Operand:
    """A copy with elements of another type, or of the same, and its axes in the same order."""
    order = orders.kept(context, operand_of(context, value))
    return apply(context, lambda x: Scalar(cast(x, element)), [value], order=order)


def _order_after_elision(
    context: Context, name: str, left: View | Pending, right: View | Pending, shape: Shape
) -> Order | None:
    """The result's order where NumPy may elide a temporary, by writing over a large operand.

    None where that cannot differ from the order of the operator's ufunc.
    """
    node = context.node
    if type(node) is not ast.BinOp or not isinstance(node.op, _REUSE_LEFT):
        return None
    pairs = [(left, node.left), (right, node.right)][: 1 + isinstance(node.op, _REUSE_EITHER)]
    types = ScalarType(left.element), ScalarType(right.element)
    element = arithmetic.result_type(context, name, *types).element
    spare = (x for x, source in pairs if x.element == element and _is_spare(context, x, source))
    if (reused := next(spare, None)) is None or not _may_be_equal(context, left.shape, right.shape):
        return None
    models = [model_of(context, left), model_of(context, right)]
    own = models[reused is right].order
    if all(x.order == own or orders.agrees(context, x, own) for x in models):
        return None
    test = operate("greater_equal", size_of(reused.shape), _LEAST_REUSED_BYTES // element.size)
    for pair in zip(left.shape, right.shape, strict=True):
        test = both(test, same_extent(*pair))
    usual = orders.of_ufunc(context, shape, models)
    return orders.chosen(context, test, own, usual)


def _may_be_equal(context: Context, first: Shape, second: Shape) -> bool:
    """Whether the shapes may be equal, with two axes longer than 1 so that order matters."""
    axes = orders.long_axes(context, first)
    return len(first) == len(second) and len(axes) > 1 and axes == orders.long_axes(context, second)


def _is_spare(context: Context, operand: View | Pending, source: Any) -> bool:
    """Whether it is a new array, and not a view of one, that no name holds."""
    if isinstance(operand, Pending):
        return True
    if type(source) is not ast.Call or operand.origins != {LOCAL}:
        return False
    called = getattr(source.func, "attr", None) or getattr(source.func, "id", None)
    root = operand.root
    is_whole = all(x.step == ONE and x.extent == root.shape[x.root_axis] for x in operand.axes)
    held = (x.root.base for x in context.variables.values() if isinstance(x, View))
    is_new = len(operand.axes) == len(root.shape) and root.base not in held
    entry = entries().get(f"numpy.{called}") or entries().get(f"{METHOD}{called}")
    is_view = called in _GIVE_VIEWS or bool(entry and entry.view)
    return is_whole and is_new and not is_view
