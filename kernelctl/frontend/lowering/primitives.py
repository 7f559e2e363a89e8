"""Lowers the primitives that library/primitives.py declares and describes, under the same names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.errors import exception_name
from kernelctl.frontend.arrays import (
    arguments,
    elements,
    elementwise,
    extents,
    guesses,
    nests,
    networks,
    orders,
    overlap,
    pending,
    products,
    reducing,
    reshaping,
    restriding,
    shapes,
    views,
)
from kernelctl.frontend.arrays.arguments import constant_integer
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.ranges import length
from kernelctl.frontend.lowering import foreign
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.library import enclosing_nest, expand
from kernelctl.frontend.scalars import storing
from kernelctl.frontend.scalars.numbers import cast, convert, operate, truth, whole_number
from kernelctl.frontend.source.symbols import Library, exception_class
from kernelctl.frontend.text import printing
from kernelctl.frontend.text.messages import new_exception
from kernelctl.frontend.values import NONE, Cost, Pending, Scalar, Tuple, Value, View, literal
from kernelctl.ir.build import FALSE, ONE, TRUE, WORKER_COUNT, ZERO, add, multiply
from kernelctl.ir.nodes import Check, Expression, Operation
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import F64, I64, U64
from kernelctl.ir.walk import variables_in


def _integer(value: Any) -> Expression:
    return cast(value, I64)


def _extent(context: Context, value: Any) -> Expression:
    """One that is known to be valid. A sum takes the form that other extents are compared in."""
    extent = _integer(value)
    is_sum = type(extent) is Operation and extent.operator in ("add", "subtract")
    return extents.as_extent(context, extents.tidy(extent) if is_sum else extent)


def _shape(value: Any) -> shapes.Shape:
    return tuple(map(_integer, value.items))


def refuse(context: Context, message: Any, hint: Any) -> None:
    raise context.error(message.symbol, hint.symbol)


def require(context: Context, condition: Scalar, message: Any, *integers: Scalar) -> None:
    context.check(truth(condition), "value", message.symbol, *map(_integer, integers))


def require_else(context: Context, condition: Scalar, exception: Any, message: Any) -> None:
    kind = exception_class(Library(exception.symbol))
    assert kind is not None
    if truth(condition) != TRUE:
        raised = new_exception(context, "raise", exception_name(kind), [message], {})
        site = context.sites.setdefault(raised.cls.sites[0], len(context.sites))  # type: ignore[attr-defined]
        context.emit(Check(truth(condition), site, (), context.span))


def limit(context: Context, condition: Scalar, message: Any, *integers: Scalar) -> None:
    context.limit(truth(condition), "value", message.symbol, *map(_integer, integers))


def require_same(context: Context, first: Tuple, second: Tuple, axes: Any, message: Any) -> None:
    left, right = _shape(first), _shape(second)
    agree = [shapes.same_extent(left[k.known], right[k.known]) for k in axes.items]
    shapes.require(context, agree, message.symbol, left, right)


def as_operand(context: Context, a: Value) -> Value:
    operand = arguments.operand_of(context, a)
    if not isinstance(operand, Scalar):
        return operand
    is_long = operand.is_python_integer and operand.interval[0] >= 1 << 63
    return Scalar(convert(context, operand, U64 if is_long else operand.element))


def as_extent(context: Context, x: Scalar) -> Value:
    return Scalar(elements.checked_extent(context, x), True, (0, MAX_DIMENSION))


def as_element(context: Context, x: Scalar, dtype: Value) -> Value:
    return Scalar(storing.as_element(context, x, element_type(context, dtype, F64)))


def as_axes(context: Context, axis: Value, rank: Scalar) -> Value:
    return Tuple(tuple(map(literal, arguments.axes_of(context, axis, rank.known))))


def indices(context: Context, shape: Tuple) -> Value:
    def index(axis: int, nest: nests.StatementLoops, at: nests.Positions) -> Scalar:
        return Scalar(at[axis].offset)

    axes = range(len(shape.items))
    return Tuple(
        tuple([pending.pending(context, I64, _shape(shape), partial(index, k)) for k in axes])
    )


def _lasting(context: Context, values: tuple[Value, ...]) -> list[Value]:
    """Arguments in a form that a lazy array may read later, and many times."""
    return [
        pending.scratch(context, x) if isinstance(x, Pending) else context.fixed(x) for x in values
    ]


def each(context: Context, function: Any, operands: Tuple, *others: Value) -> Value:
    def element(*values: Value) -> Value:
        return expand(context, function.symbol, values)

    return elementwise.apply(context, element, operands.items, whole=_lasting(context, others))


def reduce_axes(
    context: Context,
    function: Any,
    a: Any,
    axis: Value,
    keepdims: Value,
    dtype: Value,
    *others: Value,
) -> Value:
    axes = arguments.axes_of(context, axis, len(pending.shape_of(a)))
    keeps = arguments.flag(context, keepdims, "keepdims")

    def reduced(nest: nests.StatementLoops | None, group: Value, *whole: Value) -> Scalar:
        return context.as_scalar(expand(context, function.symbol, (group, dtype, *whole), {}, nest))

    element = element_type(context, dtype, F64)
    whole = _lasting(context, others)
    return reducing.reduce_axes(context, reduced, a, sorted(axes), keeps, element, whole)


def fold(context: Context, operator: Any, a: Any, start: Any = NONE, *, order: Any = None) -> Value:
    first = None if start == NONE else start.expression
    how = order.symbol if order else "any"
    return reducing.fold_array(context, enclosing_nest(context), operator.symbol, a, first, how)


def scan(context: Context, operator: Any, a: Any, axis: Value, dtype: Value) -> Value:
    along = None if axis == NONE else arguments.axis_of(context, axis, len(a.shape))
    result = reducing.scan(context, operator.symbol, a, along, element_type(context, dtype, F64))
    return reshaping.flat(context, result) if along is None else result


def sum_of_products(context: Context, a: Any, b: Any, labels: Any, message: Any) -> Value:
    first, second, kept = (tuple([x.known for x in row.items]) for row in labels.items)
    factors = products.Factor(a, first), products.Factor(b, second)
    return products.product(context, *factors, kept, message.symbol)


def einstein_sum(context: Context, *values: Any) -> Value:
    from kernelctl.frontend.arrays.einsum import einsum

    return einsum(context, *values)


def layer(context: Context, a: Any, axis: Scalar, index: Scalar) -> Value:
    k, source = axis.known, pending.current(context, a, Cost.COSTLY)
    position = nests.Position(context.fix(_integer(index)), a.shape[k])

    def compute(nest: nests.StatementLoops, at: nests.Positions) -> Scalar:
        return nest.read(source, [*at[:k], position, *at[k:]])

    if len(a.shape) == 1:
        return compute(nests.StatementLoops(context, cold=True), ())
    shape, order = orders.model_of(context, a).picked([x for x in range(len(a.shape)) if x != k])
    return pending.pending(context, a.element, shape, compute, [source], order=order)


def true_indices(context: Context, mask: Any) -> Value:
    from kernelctl.frontend.arrays.compaction import mask_of

    return mask_of(context, mask).indices()


def repeatable(context: Context, a: Value) -> Value:
    # Computed twice, anything but plain arithmetic might be rounded differently each time.
    if isinstance(a, Pending) and (a.cost > Cost.CHEAP or context.settings.fast_math):
        return pending.scratch(context, a)
    return a


def allocate(
    context: Context, shape: Tuple, dtype: Value, like: Any = None, order: Any = None
) -> Value:
    whole = tuple([_extent(context, x) for x in shape.items])
    if order and (named := orders.by_name(context, order, len(whole), like.items[0])):
        return orders.allocate(context, element_type(context, dtype, F64), whole, named)
    models = [orders.model_of(context, x) for x in like.items] if like else []
    order = orders.of_copy(context, whole, models)
    return orders.allocate(context, element_type(context, dtype, F64), whole, order)


def place(context: Context, target: View, piece: Any, axis: Scalar, start: Scalar) -> None:
    shape = ((ONE,) * len(target.axes) + pending.shape_of(piece))[-len(target.axes) :]
    block = views.part(target, axis.known, _extent(context, start), ZERO)
    # With the piece's own extents, nothing has to be assumed about broadcasting.
    axes = tuple(x._replace(extent=extent) for x, extent in zip(block.axes, shape, strict=True))
    source = pending.current(context, piece)
    nests.emit_versions(context, lambda nest: nests.fill(nest, replace(block, axes=axes), source))


def copy_flat(context: Context, target: View, a: Any) -> None:
    source = pending.current(context, a)

    def copy(nest: nests.StatementLoops) -> None:
        with nest.loops(pending.shape_of(a), parallel=False) as at:
            index: Expression = ZERO
            for offset, extent in at:
                index = add(multiply(index, extent), offset)
            nests.put(context, target.at(context.fix(index)), nest.read(source, at))

    nests.emit_versions(context, copy)


def at(context: Context, a: Any, *index: Scalar) -> Value:
    view = pending.stored(context, a)
    return elements.read(context, elements.element_of(view, list(map(_integer, index))))


def set_at(context: Context, a: View, index: Any, x: Scalar) -> None:
    elements.note_write(context, a)
    indices = index.items if isinstance(index, Tuple) else (index,)
    nests.put(context, elements.element_of(a, [context.fix(_integer(k)) for k in indices]), x)


def writable(context: Context, a: Value) -> Value:
    view = arguments.view_of(context, a)
    elements.note_write(context, view)
    return view


@contextmanager
def _independent_loops(
    nest: nests.StatementLoops, shape: Sequence[Expression]
) -> Iterator[nests.Positions]:
    context, nest.fusible = nest.context, False
    context.group_depth += 1
    try:
        with nest.loops(shape) as at:
            yield at
    finally:
        context.group_depth -= 1


def is_in_loop(context: Context) -> Value:
    return literal(bool(context.loop_depth or context.parallel_counters or context.group_depth))


def thread_count(context: Context) -> Value:
    if context.parallel_counters or context.group_depth:
        return literal(1)
    return Scalar(context.let(WORKER_COUNT), True, (1, MAX_DIMENSION))


def for_each_group(
    context: Context,
    function: Any,
    arrays: Any,
    rank: Scalar,
    *others: Value,
    broadcasts: Any = None,
) -> None:
    if not rank.known:
        expand(context, function.symbol, (*arrays.items, *others))
        return
    whole, rest = [pending.scratch(context, x) for x in arrays.items], _lasting(context, others)

    def emit(nest: nests.StatementLoops) -> None:
        with _independent_loops(nest, whole[0].shape[: rank.known]) as at:
            places = (nest.fit(x.shape[: rank.known], at) if broadcasts else at for x in whole)
            expand(context, function.symbol, [*map(nests.place_at, whole, places), *rest])

    nests.emit_versions(context, emit)


def for_each_index(context: Context, function: Any, shape: Tuple, *others: Value) -> None:
    rest, nest = _lasting(context, others), nests.StatementLoops(context, cold=False)
    with _independent_loops(nest, [context.fix(x) for x in _shape(shape)]) as at:
        expand(context, function.symbol, [*(Scalar(x.offset) for x in at), *rest])


def shared(context: Context, function: Any, *values: Value) -> None:
    from kernelctl.frontend.lowering.subroutines import call_subroutine

    call_subroutine(context, function.symbol, _lasting(context, values))


def bit_cast(context: Context, x: Scalar, dtype: Value) -> Value:
    bits = Operation("bitcast", element_type(context, dtype, F64), (cast(x, x.element),))
    return Scalar(context.let(bits))


def greatest_extents(context: Context, shape: Tuple) -> Value:
    found: list[Any] = [networks.greatest_extent(context, x) for x in _shape(shape)]
    return NONE if None in found else Tuple(tuple(map(literal, found)))


def prefer_constant_shape(context: Context, a: Any, rank: Scalar, is_repeated: Scalar) -> None:
    if is_repeated.known or is_in_loop(context) == literal(True):
        own = a.shape[-rank.known :]
        parts = (part for extent in own for part in (extent, *context.broadcasts.get(extent, ())))
        context.sized_by.update(x.name for x in variables_in(parts))
        context.sized_arguments.update(a.origins)


def named(context: Context, name: Any, *items: Value) -> Value:
    from kernelctl.frontend.classes.numpy_results import result_of

    return result_of(name.symbol, items)


def sorting_network(context: Context, integers: Any) -> Value:
    wires = networks.in_order(context, [x.expression for x in integers.items])
    return Tuple(tuple(map(Scalar, wires)))


def sliced(context: Context, a: Any, axis: Scalar, *bounds: Value) -> Value:
    parts = views.Slice(*(None if x == NONE else _integer(x) for x in bounds))
    return views.sliced(context, pending.stored(context, a), axis.known, parts)


def window(context: Context, a: Any, axis: Scalar, start: Scalar, count: Scalar) -> Value:
    view = pending.stored(context, a)
    return views.part(view, axis.known, _extent(context, start), _extent(context, count))


def stretched(context: Context, a: Any, shape: Tuple) -> Value:
    whole = tuple([_extent(context, x) for x in shape.items])
    return restriding.stretched(context, pending.stored(context, a), whole)


def slid(context: Context, a: View, axis: Scalar, count: Scalar, width: Scalar) -> Value:
    return restriding.slid(context, a, axis.known, _extent(context, count), _extent(context, width))


def restrided(context: Context, a: View, shape: Tuple, strides: Tuple) -> Value:
    whole, unit = tuple([_extent(context, x) for x in shape.items]), a.element.size
    steps = [operate("floor_divide", x, 1 if a.root.bytewise else unit) for x in _shape(strides)]
    return restriding.restrided(context, a, whole, steps, "as_strided")


def flat_iterator(context: Context, a: View) -> Value:
    from kernelctl.frontend.arrays import flat

    return flat.flat_iterator(context, a)


def strides_of(context: Context, a: View) -> Value:
    guesses.note_strides(context)
    array = a.as_array()
    unit = 1 if array.bytewise else a.element.size
    return Tuple(tuple([Scalar(multiply(stride, unit), True) for stride in array.strides]))


def apart(context: Context, x: Any, target: View) -> Value:
    if not isinstance(x, View):
        return _lasting(context, (x,))[0]
    return x if overlap.share_memory(context, target, x) == FALSE else pending.copy_of(context, x)


PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{x.__name__: x for x in (refuse, require, require_same, length, repeatable, allocate, place)},
    **{x.__name__: x for x in (as_operand, as_extent, as_element, as_axes, at, sliced, window)},
    **{x.__name__: x for x in (indices, each, reduce_axes, fold, scan, true_indices)},
    **{x.__name__: x for x in (pending.stored, pending.scratch, reshaping.flat)},
    **{x.__name__: x for x in (set_at, writable, for_each_group, for_each_index, shared)},
    **{x.__name__: x for x in (bit_cast, greatest_extents, sorting_network)},
    **{x.__name__: x for x in (is_in_loop, thread_count, copy_flat)},
    **{x.__name__: x for x in (limit, stretched, slid, flat_iterator, strides_of, apart)},
    **{x.__name__: x for x in (require_else, foreign.call_c, foreign.can_call_c)},
    **{x.__name__: x for x in (sum_of_products, einstein_sum, layer, restrided)},
    **{x.__name__: x for x in (prefer_constant_shape, named)},
    "address_in_c": foreign.address_in_c,
    "last_diagonal": restriding.last_diagonal,
    **printing.PRIMITIVES,
    "as_array": arguments.array_of,
    "as_number": Context.as_scalar,
    "as_integer": lambda context, x, role: Scalar(whole_number(context, x, role.symbol), True),
    "as_constant": lambda context, x, role: literal(int(constant_integer(context, x, role.symbol))),
    "as_axis": lambda context, axis, rank: literal(arguments.axis_of(context, axis, rank.known)),
    "in_rows": lambda context, a: pending.in_rows(a),
    "is_lazy": lambda context, a: literal(isinstance(a, Pending)),
    "is_known": lambda context, x: literal(x.known is not None),
    "is_short": lambda context, extent: literal(extents.is_short(context, _integer(extent))),
}
