"""The loops of reductions and scans, from which the library builds `sum`, `argmax` and the rest."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.nests import (
    Operand,
    Positions,
    StatementLoops,
    emit_versions,
    place_at,
    put,
)
from kernelctl.frontend.arrays.pending import cost_of, current, pending, remark_on_fusion, shape_of
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View, views_in
from kernelctl.ir import build
from kernelctl.ir.nodes import Assign, Constant, Declare, Expression, Reduce
from kernelctl.ir.types import Type, limits

_SHORT_SUM = 16  # NumPy adds this many elements in order, too


def _identity(operator: str, element: Type) -> Expression:
    if operator.startswith(("min", "max")):
        end = complex(math.inf, math.inf) if element.is_complex else math.inf
        ends = (-end, end) if element.is_inexact else limits(element)
        return build.constant(element, ends[operator.startswith("min")])
    return build.constant(element, {"add": 0, "or": 0, "multiply": 1, "and": -1}[operator])


def fold(
    context: Context,
    outer: StatementLoops | None,
    shape: Sequence[Expression],
    operator: str,
    start: Expression,
    term: Callable[[StatementLoops, Positions], Expression],
    order: str = "any",
    loops: Callable[..., AbstractContextManager[Positions]] = StatementLoops.loops,
) -> Expression:
    """`start`, combined with the term at every position, as library/primitives.py describes.

    It is part of the nest `outer`, or else makes its own.
    """
    count = size_of(shape)
    is_short = type(count) is Constant and count.value <= _SHORT_SUM
    total = context.names.variable(start.type, mutable=True)
    context.emit(Declare(total, start, context.span, order == "compensated" and not is_short))

    def emit(nest: StatementLoops) -> None:
        with loops(nest, shape, parallel=order != "serial") as at:
            value = term(nest, at)
            if order == "serial":
                context.emit(Assign(total, build.apply(operator, total, value), context.span))
            else:
                context.emit(Reduce(total, operator, value, context.span))

    if outer:
        emit(outer)
    else:
        emit_versions(context, emit)
    return context.let(total)


def fold_array(
    context: Context,
    outer: StatementLoops | None,
    operator: str,
    operand: Operand,
    start: Expression | None,
    order: str,
) -> Scalar:
    """A reduction of all elements. Inside `outer` its loops are of that version of the statement.

    It is a nest of its own, since what it assumes may depend on values from inside `outer`.
    """
    source = current(context, operand, Cost.COSTLY)
    first = start or _identity(operator, source.element)

    def term(nest: StatementLoops, at: Positions) -> Expression:
        nest.fusible &= outer is None or outer.fusible
        return cast(nest.read(source, at), first.type)

    cold = StatementLoops(context, cold=True) if outer and outer.cold else None
    loops = StatementLoops.loops
    if isinstance(source, Pending) and (mark := source.selected):
        loops = partial(mark.mask.loops, axis=mark.axis, reader=outer)
    return Scalar(fold(context, cold, shape_of(source), operator, first, term, order, loops))


def reduce_axes(
    context: Context,
    function: Callable[..., Scalar],
    operand: Operand,
    axes: Sequence[int],
    keepdims: bool,
    element: Type,
    whole: Sequence[Value],
) -> Scalar | Pending:
    """`function(nest, group, *whole)` for each group of the elements along `axes`, a lazy array."""
    source, model = current(context, operand, Cost.COSTLY), orders.model_of(context, operand)
    extents, rank = shape_of(source), len(shape_of(source))
    shown = [axis for axis in range(rank) if keepdims or axis not in axes]
    shape = [build.ONE if axis in axes else extents[axis] for axis in shown]

    def compute(outer: StatementLoops | None, at: Positions) -> Scalar:
        def read(nest: StatementLoops, inner: Positions) -> Scalar:
            positions = dict(zip(shown, at, strict=False)) | dict(zip(axes, inner, strict=True))
            return context.shared((outer or nest).read(source, [positions[k] for k in range(rank)]))

        if axes:
            own = [extents[axis] for axis in axes]
            mark = getattr(source, "selected", None)
            mark, cost = mark and mark.in_group(axes, rank), cost_of(source)
            group: Value = pending(context, source.element, own, read, cost=cost, selected=mark)
        else:
            group = read(StatementLoops(context, cold=False), ())
        return Scalar(
            cast(function(outer, group, *(outer.whole(whole) if outer else whole)), element)
        )

    if len(axes) < rank:
        order = orders.of_ufunc(context, extents, [model]).picked(shown)
        read_arrays = [source, *views_in(whole)]
        return pending(context, element, shape, compute, read_arrays, Cost.LOOP, order=order)
    total = Scalar(context.fix(compute(None, ()).expression))
    remark_on_fusion(context, source, 1)
    return pending(context, element, shape, lambda *_: total) if shape else total


def scan(
    context: Context, operator: str, array: View | Pending, axis: int | None, element: Type
) -> View:
    """Running results along one axis, or all. Floats keep NumPy's bits, but for `fast_math`."""
    source, shape = current(context, array, Cost.COSTLY), array.shape
    along = list(range(len(shape))) if axis is None else [axis]
    across = [number for number in range(len(shape)) if number not in along]
    models = [] if axis is None else [orders.model_of(context, array)]
    result = orders.allocate(context, element, shape, orders.of_ufunc(context, shape, models))
    zero = -0j if element.is_complex else -0.0
    start = build.constant(element, zero) if operator == "add" else _identity(operator, element)
    if len(shape) == 1 and (context.settings.fast_math or not element.is_inexact):
        from kernelctl.frontend.arrays.scans import scan_vector

        scan_vector(context, operator, start, source, result)
        return result

    def emit(nest: StatementLoops) -> None:
        total = context.names.variable(element, mutable=True)
        with nest.loops([shape[number] for number in across]) as outer:
            context.emit(Declare(total, start, context.span))
            with nest.loops([shape[number] for number in along], parallel=False) as inner:
                positions = dict(zip(across + along, (*outer, *inner), strict=True))
                at = [positions[number] for number in range(len(shape))]
                step = build.apply(operator, total, cast(nest.read(source, at), element))
                context.emit(Assign(total, step, context.span))
                put(context, place_at(result, at), Scalar(total))

    emit_versions(context, emit)
    return result
