"""What a subscript selects from an array: an element, a view, or elements by indices or masks."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.arguments import array_of
from kernelctl.frontend.arrays.index_arrays import Selection
from kernelctl.frontend.arrays.pending import require_rank
from kernelctl.frontend.arrays.views import Slice, sliced
from kernelctl.frontend.arrays.zero_axes import refuse_sharing
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.unions import is_union, possible
from kernelctl.frontend.iterators.ranges import is_slice
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.scalars.numbers import choose, operate, whole_number
from kernelctl.frontend.values import (
    NEW_AXIS,
    NONE,
    Instance,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import MAX_DIMENSION

Item = tuple[Value | Slice, ast.expr]

_ELLIPSIS = Static(...)


def select(context: Context, view: View, node: ast.Subscript) -> View | Selection:
    """What the subscript selects. A view without axes stands for one element."""
    items = _items(context, node, len(view.axes))
    if all(isinstance(item, Scalar) for item, _ in items):
        return arrays.indexed(context, view, items)  # type: ignore[arg-type]
    _require_fit(context, view, items)
    spare = len(view.axes) - sum(axes_taken(item) for item, _ in items)
    places = [k for k, (item, _) in enumerate(items) if isinstance(item, Scalar | View | Pending)]
    result, axis, source_axis = view, 0, view.skipped
    index_arrays: dict[int, tuple[View | Pending, str]] = {}
    masks: dict[int, tuple[View | Pending, str]] = {}
    leading = 0  # axes of the result that come before those of the index arrays
    for number, (item, item_node) in enumerate(items):
        if places and number == places[0] and places[-1] - places[0] == len(places) - 1:
            leading = axis
        place = f"axis {source_axis} of {view.name!r}"
        if item == _ELLIPSIS:
            axis, source_axis = axis + spare, source_axis + spare
            continue
        if item == NONE:
            result = replace(result, axes=(*result.axes[:axis], NEW_AXIS, *result.axes[axis:]))
        elif isinstance(item, Slice):
            result = context.visit(
                item_node, lambda *_, x=(result, axis, item): sliced(context, *x)
            )
        elif isinstance(item, View | Pending) and item.element.is_bool:
            _masks().require_fit(context, item, result.shape[axis:], source_axis, view.name)
            masks[axis], more = (item, place), len(item.shape) - 1
            axis, source_axis = axis + more, source_axis + more
        elif isinstance(item, View | Pending):
            index_arrays[axis] = item, place
        else:
            extent = result.shape[axis]
            index = arrays.checked_index(context, item, extent, place, view.name, item_node)
            result, axis = _fixed_at(result, axis, index), axis - 1
        axis, source_axis = axis + 1, source_axis + (item != NONE)
    if result.axes:
        require_rank(context, len(result.axes))
    elif isinstance(node.ctx, ast.Load):
        refuse_sharing(context, node, view)
    result = replace(result, skipped=0)
    if masks:
        return _masks().selection(context, result, masks, index_arrays, leading, len(items) == 1)
    return Selection(context, result, index_arrays, leading) if index_arrays else result


def _masks() -> Any:
    """Few kernels need the module, and a first call waits for its import."""
    from kernelctl.frontend.arrays import masks

    return masks


def axes_taken(item: Value | Slice) -> int:
    """How many of an array's axes an item of its subscript indexes."""
    if isinstance(item, View | Pending) and item.element.is_bool:
        return len(item.shape)
    return int(item not in (NONE, _ELLIPSIS))


def _fixed_at(view: View, axis: int, index: Expression) -> View:
    axes = view.axes
    return replace(view, axes=(axes[axis], *axes[:axis], *axes[axis + 1 :])).at(index)


def _require_fit(context: Context, view: View, items: Sequence[Item]) -> None:
    if sum(item == _ELLIPSIS for item, _ in items) > 1:
        hint = "write ':' for each other axis"
        raise context.error("a subscript can hold '...' only once", hint)
    count = sum(axes_taken(item) for item, _ in items)
    if count > len(view.axes):
        raise arrays.too_many_indices(context, view, count)


def _items(context: Context, node: ast.Subscript, rank: int) -> list[Item]:
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else []
    is_listed = bool(parts) and not any(isinstance(x, ast.Starred) for x in parts)
    items = [(_item(context, x), x) for x in (parts if is_listed else [node.slice])]
    if (
        not is_listed
        and isinstance(only := items[0][0], Instance)
        and only.cls.builtin == "builtins.tuple"
    ):
        items = [(_one_for_each_axis(context, only, rank), node.slice)]
    if not is_listed and isinstance(only := items[0][0], Tuple):
        items = [(item, node.slice) for item in only.items]
    return [(_as_item(context, x), at) for x, at in items]


def _one_slice(context: Context, union: Value) -> Slice:
    """For any of several slices. What one of them leaves out is a bound beyond the array's end."""
    options: list[Any] = possible(union)
    if not all(is_slice(x.value) for x in options):
        hint = "if its place in the index is an axis, make that a Const[int]"
        raise context.error(f"this item of an index may be {describe(union)}", hint)

    def part(k: int, default: Expression) -> Expression | None:
        given = [x.value.items[k] for x in options]
        if all(x == NONE for x in given):
            return None
        *earlier, result = (default if x == NONE else x.expression for x in given)
        for option, bound in zip(options, earlier, strict=False):
            result = choose(option.flag, bound, result)
        return context.fix(result)

    step = part(2, ONE)
    rising = operate("greater", step or ONE, 0)
    after, before = build.integer(MAX_DIMENSION), build.integer(-MAX_DIMENSION - 1)
    return Slice(part(0, choose(rising, ZERO, after)), part(1, choose(rising, after, before)), step)


def _one_for_each_axis(context: Context, indices: Value, rank: int) -> Value:
    """The items of a tuple whose length is known only at run time."""
    count = context.as_scalar(call_method(context, indices, "__len__") or NONE).expression
    message = "a tuple of run-time length needs one index for each axis, and this has {0}"
    context.limit(operate("equal", count, rank), "value", message, count)
    items = (call_method(context, indices, "__getitem__", literal(k)) for k in range(rank))
    return Tuple(tuple(filter(None, items)))


def _as_item(context: Context, item: Any) -> Value | Slice:
    if is_union(item) and any(is_slice(x.value) for x in possible(item)):
        return _one_slice(context, item)
    if is_slice(item):
        return Slice(*[None if x == NONE else x.expression for x in item.items])
    is_list = isinstance(item, Instance) and item.cls.method(context, "__array__") is not None
    return array_of(context, item) if is_list or isinstance(item, Tuple) else item


def _item(context: Context, node: ast.expr) -> Value | Slice:
    if isinstance(node, ast.Slice):
        return Slice(*[_bound(context, part) for part in (node.lower, node.upper, node.step)])
    if isinstance(node, ast.Constant) and node.value is ...:
        return _ELLIPSIS
    if isinstance(node, ast.List):
        return array_of(context, Tuple(tuple(map(context.evaluate, node.elts))))
    return context.operand(node)


def _bound(context: Context, node: ast.expr | None) -> Expression | None:
    value = context.evaluate(node) if node else NONE
    return None if value == NONE else whole_number(context, value, "a slice's bound", node)
