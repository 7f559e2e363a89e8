"""Lazy arrays: making them, and deciding when one must be materialised in memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.nests import (
    Operand,
    Positions,
    StatementLoops,
    at_source_of,
    emit_versions,
    fill,
)
from kernelctl.frontend.arrays.orders import Order
from kernelctl.frontend.arrays.shapes import Shape
from kernelctl.frontend.context import Context
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.values import UNNAMED, Cost, Pending, Scalar, View
from kernelctl.ir.build import TEMPORARY
from kernelctl.ir.types import Type

_MOST_OPERATIONS = 60  # in one nest; lowering recurses through them


def shape_of(operand: Operand) -> Shape:
    return () if isinstance(operand, Scalar) else operand.shape


def cost_of(operand: Operand) -> Cost:
    return operand.cost if isinstance(operand, Pending) else Cost.CHEAP


def require_rank(context: Context, rank: int) -> None:
    if not 1 <= rank <= MAX_RANK:
        hint = "merge some axes with reshape" if rank else "index the array to get a number"
        raise context.error(f"an array has 1 to {MAX_RANK} axes, not {rank}", hint)


def pending(
    context: Context,
    element: Type,
    shape: Sequence,
    compute: Callable[[StatementLoops, Positions], Scalar],
    operands: Sequence[Operand] = (),
    cost: Cost = Cost.CHEAP,
    elementwise: bool = False,
    order: Order | None = None,
    selected: Any = None,
) -> Pending:
    """A lazy array. `operands` are all that `compute` reads, each as `current` gave it.

    Without an `order` it is row-major.
    """
    require_rank(context, len(shape))
    inner = [operand for operand in operands if isinstance(operand, Pending)]
    return Pending(
        element,
        tuple(shape),
        compute,
        origins=frozenset().union(*(x.origins for x in operands if not isinstance(x, Scalar))),
        cost=max([cost, *(operand.cost for operand in inner)]),
        operations=(not context.frame.library_call) + sum(operand.operations for operand in inner),
        elementwise=elementwise,
        frame=context.frame,
        node=context.node,
        draft=context.gap(),
        effects=len(context.effects),
        order=order,
        selected=selected,
    )


def current(context: Context, operand: Operand, most: Cost = Cost.LOOP) -> Operand:
    """`operand`, materialised if it costs over `most` or its inputs may have been written since.

    It may no longer have NumPy's order.
    """
    if isinstance(operand, Scalar):
        return context.as_scalar(context.fixed(operand))
    if isinstance(operand, View):
        return operand
    large = operand.cost > most or operand.operations > _MOST_OPERATIONS
    return scratch(context, operand) if large or is_stale(context, operand) else operand


def is_stale(context: Context, operand: Any) -> bool:
    """Whether any write since a lazy array or a mask was made may be to an array that it reads."""
    for written in context.effects[operand.effects :]:
        # Two arguments can be one array.
        arguments = written - UNNAMED and operand.origins - UNNAMED
        if arguments or written & operand.origins:
            return True
    return False


def stored(context: Context, operand: View | Pending, name: str = TEMPORARY) -> View:
    """Materialise `operand`, at the place where the source made it, before any later write."""
    if isinstance(operand, View):
        return operand
    if not operand.memory:
        with context.into(operand.draft), at_source_of(context, operand):
            subscript = operand.selected and operand.selected.subscript
            compacted = subscript and subscript.compacted(name)
            operand.memory.append(compacted or copy_of(context, operand, name, operand.order))
    return operand.memory[0]


def scratch(context: Context, operand: View | Pending) -> View:
    """The same, for an array whose memory order is not observable."""
    if isinstance(operand, Pending) and operand.order:
        operand = replace(operand, order=Order.fixed(operand.order.likely))
    return stored(context, operand)


def in_rows(operand: Any) -> Any:
    """A lazy array, to be stored row-major. Anything else stays as it is."""
    return replace(operand, order=None) if isinstance(operand, Pending) else operand


def copy_of(
    context: Context, operand: View | Pending, name: str = TEMPORARY, order: Order | None = None
) -> View:
    """A new array with the elements that `operand` has here. Without an `order` it is row-major."""
    result = orders.allocate(context, operand.element, operand.shape, order, name)
    remark_on_fusion(context, operand)
    emit_versions(context, lambda nest: fill(nest, result, operand))
    return result


def remark_on_fusion(context: Context, operand: Operand, consumers: int = 0) -> None:
    if isinstance(operand, Pending) and (count := operand.operations + consumers) > 1:
        context.remark("fusion", f"{count} array operations run as one loop nest", "")
