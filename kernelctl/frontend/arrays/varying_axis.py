"""A call whose `axis` is known only at run time, as a branch with a call for each axis."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from kernelctl.frontend.arrays.arguments import operand_of
from kernelctl.frontend.arrays.pending import shape_of, stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.scalars.numbers import both, choose, operate, whole_number
from kernelctl.frontend.values import Instance, Pending, Tuple, Value, View, literal
from kernelctl.ir import build

_OF_SEVERAL = ("np.concatenate", "np.concat", "np.stack")
_ADD_AN_AXIS = ("np.stack", "np.expand_dims")


def _in_memory(context: Context, value: Value) -> Value:
    if isinstance(value, Tuple):
        return value.holding([_in_memory(context, x) for x in value.items])
    return stored(context, value) if isinstance(value, Pending) else value


def _ranks(context: Context, shown: str, values: Sequence[Value]) -> Iterator[int]:
    for value in values:
        if isinstance(value, Tuple) and shown in _OF_SEVERAL:
            yield from _ranks(context, "", value.items)
        elif isinstance(value, Instance) and shown in _OF_SEVERAL:
            with context.into([]):  # only the type of a list's items is wanted
                first = call_method(context, value, "__at__", literal(0)) or value
                rank = len(shape_of(operand_of(context, first)))
            yield rank
        elif isinstance(value, View | Pending):
            yield len(value.shape)


def for_each_axis(
    context: Context,
    shown: str,
    axis: Value,
    values: Sequence[Value],
    lower: Callable[[Value], Value],
) -> Value:
    """`lower(constant)` for the one that `axis` equals. `values` are the call's arguments."""
    ranks = [x + (shown in _ADD_AN_AXIS) for x in _ranks(context, shown, values)]
    if not ranks:
        return lower(axis)
    is_of_each = shown.endswith(("cross", "vecdot"))  # so -1 may be another axis in each operand
    rank = min(ranks) if is_of_each else max(ranks) if shown == "np.compress" else ranks[0]
    number = context.fix(whole_number(context, axis, "an axis"))
    valid = both(operate("greater_equal", number, -rank), operate("less", number, rank))
    context.check(valid, "value", f"the axis {{0}} is out of range for a {rank}-D array", number)
    options = range(-rank, rank)
    if not is_of_each:
        options = range(rank)
        number = context.let(choose(operate("less", number, 0), build.add(number, rank), number))

    def among(axes: range) -> Value:
        if len(axes) == 1:
            return _in_memory(context, lower(literal(axes[0])))
        test = operate("equal", number, axes[0])
        return branch(context, test, partial(among, axes[:1]), partial(among, axes[1:]))

    return among(options)
