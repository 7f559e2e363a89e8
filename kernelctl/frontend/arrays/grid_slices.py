"""The subscript of `np.mgrid`, `np.r_` and their kin, whose slices may hold any numbers."""

import ast
from typing import Any

from kernelctl.frontend.arrays.functions import argument
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.applying import call_builtin
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.values import NONE, Tuple, Value, literal
from kernelctl.library.registry import entries


def grid(context: Context, owner: Any, node: ast.expr) -> Value:
    is_several = isinstance(node, ast.Tuple) and node.elts
    nodes = node.elts if is_several else [node]  # type: ignore[attr-defined]
    function = entries()[f"{owner.symbol.name}.__getitem__"].function
    if not owner.symbol.name.endswith("grid"):
        return expand(context, function, [Tuple(tuple([_item(context, x) for x in nodes]))])
    slices = tuple([_slice(context, x) for x in nodes])
    return expand(context, function, [Tuple(slices) if is_several else slices[0]])


def _item(context: Context, node: ast.expr) -> Value:
    return _slice(context, node) if type(node) is ast.Slice else Tuple((argument(context, node),))


def _slice(context: Context, node: ast.expr) -> Value:
    """Its start, stop and step, and the number of points that a step such as `5j` means."""
    if not isinstance(node, ast.Slice) or node.upper is None:
        raise context.error("a grid takes slices with a stop", "write them out, as in [0:1:0.1]")
    start = context.scalar(node.lower) if node.lower else literal(0)
    stop, step = context.scalar(node.upper), context.scalar(node.step) if node.step else literal(1)
    if not step.element.is_complex:
        return Tuple((start, stop, step, NONE))
    if step.known is not None:
        return Tuple((start, stop, literal(1), literal(int(abs(step.known)))))
    count = call_builtin(context, "int", call_builtin(context, "abs", step))
    return Tuple((start, stop, literal(1), count))
