"""A call with an axis that is known only at run time, as a branch with a call for each axis."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from kernelctl.errors import CompileError
from kernelctl.frontend.arrays.arguments import VaryingAxisError
from kernelctl.frontend.arrays.pending import stored
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.scalars.numbers import both, choose, operate, whole_number
from kernelctl.frontend.values import Instance, Pending, Scalar, Tuple, Value, View, literal
from kernelctl.ir import build

Arguments = Mapping[str | int, Value]  # by name, or by position where there is none

_MOST_VARYING = 2  # axes of one call, since each multiplies its code


def _mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, Tuple):
        return value.holding([_mapped(x, change) for x in value.items])
    return change(value)


def _settled(context: Context, value: Value) -> Value:
    """In a form that every branch can read."""
    return _mapped(
        value, lambda x: stored(context, x) if isinstance(x, Pending) else context.fixed(x)
    )


def _have_one_rank(values: Iterable[Value]) -> bool:
    """Whether a negative axis is sure to mean the same one throughout the call."""
    arrays = [x for x in values if isinstance(x, View | Tuple | Instance)]
    return len({len(x.shape) if isinstance(x, View) else id(x) for x in arrays}) <= 1


def for_each_axis(
    context: Context,
    lower: Callable[[Arguments], Value],
    arguments: Arguments,
    names: list[str],
    depth: int = 0,
) -> Value:
    """`lower(arguments)`, with constants for the axes that the arguments of those names hold."""
    arguments = {key: _settled(context, x) for key, x in arguments.items()}
    rewind, node = context.checkpoint(), context.node
    try:
        return _settled(context, lower(arguments))
    except VaryingAxisError as error:  # which is how to learn what it is an axis of
        if depth == _MOST_VARYING:
            raise
        axis, rank = error.axis, error.rank
    rewind()
    context.node = node
    number = context.fix(whole_number(context, axis, "an axis"))
    valid = both(operate("greater_equal", number, -rank), operate("less", number, rank))
    context.check(valid, "value", f"the axis {{0}} is out of range for a {rank}-D array", number)
    options = range(-rank, rank)
    if _have_one_rank(x for key, x in arguments.items() if key not in names):
        options = range(rank)
        number = context.let(choose(operate("less", number, 0), build.add(number, rank), number))
    errors: list[CompileError] = []

    def with_axis(constant: int) -> Value:
        def known(x: Value) -> Value:
            is_it = isinstance(x, Scalar) and x.expression == axis.expression
            return literal(constant) if is_it else x

        changed = {key: _mapped(x, known) if key in names else x for key, x in arguments.items()}
        rewind = context.checkpoint()
        try:
            return for_each_axis(context, lower, changed, names, depth + 1)
        except CompileError as error:  # such as an axis that is then given twice
            errors.append(error)
            if len(errors) == len(options) or isinstance(error, VaryingAxisError):
                raise
        rewind()
        context.node = node
        context.limit(build.FALSE, "value", escaped(errors[-1].message))
        raise Unreachable

    def among(axes: range) -> Value:
        if len(axes) == 1:
            return with_axis(axes[0])
        test = operate("equal", number, axes[0])
        return branch(context, test, partial(among, axes[:1]), partial(among, axes[1:]))

    return among(options)
