"""The order of an operator's result, where NumPy writes it over an operand that nothing holds."""

import ast
from typing import Any

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.orders import Order, model_of
from kernelctl.frontend.arrays.shapes import Shape, same_extent
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.numbers import both, operate
from kernelctl.frontend.values import LOCAL, Pending, View
from kernelctl.ir.build import ONE
from kernelctl.ir.signature import ScalarType
from kernelctl.library.registry import METHOD, entries

_LEAST_REUSED_BYTES = 256 * 1024
_REUSE_EITHER = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_REUSE_LEFT = (*_REUSE_EITHER, ast.Sub, ast.Div, ast.FloorDiv, ast.LShift, ast.RShift)
_GIVE_VIEWS = ("transpose", "expand_dims", "reshape", "ravel")  # and the library's that say so


def order_of_operator(
    context: Context, name: str, left: View | Pending, right: View | Pending, shape: Shape
) -> Order | None:
    """None where it is that of the operator's ufunc, whatever the sizes are."""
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
    """And have two long axes, without which there is no order."""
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
