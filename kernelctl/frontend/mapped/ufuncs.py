"""A ufunc from `vectorize` or `guvectorize` in a kernel: its call and its methods.

An element-wise call gives a lazy array, and so fuses with the statement around it.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elementwise, orders, reducing, stores, views
from kernelctl.frontend.arrays.arguments import array_of, axes_of, axis_of, flag, operand_of
from kernelctl.frontend.arrays.nests import Position, StatementLoops, emit_versions, place_at, put
from kernelctl.frontend.arrays.pending import current, shape_of
from kernelctl.frontend.arrays.shapes import require, same_extent
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.mapped import stencils
from kernelctl.frontend.mapped.gufuncs import CoreLoops
from kernelctl.frontend.mapped.ufunc_loops import UfuncCall, type_of
from kernelctl.frontend.scalars.numbers import cast, operate
from kernelctl.frontend.scalars.storing import as_filler
from kernelctl.frontend.values import (
    NONE,
    Cost,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ZERO
from kernelctl.ir.nodes import Assign, Declare, Expression, If
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F64, SCALAR_TYPES
from kernelctl.language.mapped import OperandShapeError, OperandTypeError, Ufunc

_FIRST_AXIS = literal(0)
_IDENTITY = Static(...)  # `initial` when it is left out, since None means the first element


def _outputs(context: Context, ufunc: Ufunc, given: Iterable[Value]) -> list[View | None]:
    outs = [None if x == NONE else context.settled(x) for x in given]
    if len(outs) > len(ufunc.outputs):
        counts = f"{len(ufunc.inputs)} inputs and {len(ufunc.outputs)} outputs"
        raise OperandTypeError(f"{ufunc.name!r} takes {counts}", context.span, "pass just those")
    for out in (x for x in outs if x and not isinstance(x, View)):
        message = f"an output of {ufunc.name!r} must be an array, not {describe(out)}"
        raise OperandTypeError(message, context.span, "pass an array, or assign the result")
    return [*outs, *[None] * (len(ufunc.outputs) - len(outs))]  # type: ignore[list-item]


def _deliver(call: UfuncCall, result: Any, out: Value | None, stretches: bool = False) -> Value:
    if out in (None, NONE):
        return result
    context, shape = call.context, shape_of(result)
    target: Any = _outputs(context, call.ufunc, out.items if isinstance(out, Tuple) else [out])[0]
    call.require_cast(ScalarType(result.element), target.element, "an output")
    if len(shape) > len(target.shape) or (len(shape) < len(target.shape) and not stretches):
        message = f"{call.name!r} gives {len(shape)} axes, but 'out' has {len(target.shape)}"
        raise OperandShapeError(message, context.span, "pass an array of the result's shape")
    if not stretches:
        message = "the result has the shape {}, but 'out' has {}"
        require(context, [*map(same_extent, shape, target.shape)], message, shape, target.shape)
    is_number = isinstance(result, Scalar)
    stores.assign(context, target, Scalar(cast(result, target.element)) if is_number else result)
    return target


def _call(
    context: Context,
    ufunc: Ufunc,
    /,
    *values: Value,
    out: Value = NONE,
    where: Value = NONE,
    dtype: Value = NONE,
    casting: Value = NONE,
    axis: Value = NONE,
    axes: Value = NONE,
    keepdims: Value = NONE,
) -> Value:
    count = len(ufunc.inputs)
    if len(values) < count or (out != NONE and len(values) > count):
        message = f"{ufunc.name!r} takes {count} inputs, and then its outputs or else out="
        raise OperandTypeError(message, context.span, "pass each of them once")
    if (where,) != (NONE,) if ufunc.layout else (axis, axes, keepdims) != (NONE,) * 3:
        options = "where" if ufunc.layout else "axis, axes or keepdims"
        raise OperandTypeError(f"{ufunc.name!r} takes no {options}", context.span, "leave it out")
    operands = [operand_of(context, value) for value in values[:count]]
    given = values[count:] or (out.items if isinstance(out, Tuple) else [out] * (out != NONE))
    outs = _outputs(context, ufunc, given)
    call = UfuncCall(context, ufunc, [*map(type_of, operands)], dtype, casting)
    if ufunc.layout or where != NONE or len(outs) > 1:
        return CoreLoops(call, axis, axes, keepdims).lower(operands, outs, where)
    in_loop = elementwise.any_array(*operands)
    for k, operand in enumerate(operands):  # a number has to fit even if no element meets it
        operands[k] = call.as_input(k, operand) if isinstance(operand, Scalar) else operand
    result = elementwise.apply(context, lambda *x: call.elements(*x, in_loop=in_loop)[0], operands)
    return _deliver(call, result, outs[0], stretches=True)


def _require_binary(context: Context, ufunc: Ufunc) -> None:
    if ufunc.layout or (len(ufunc.inputs), len(ufunc.outputs)) != (2, 1):
        message = f"{ufunc.name!r} is not a function of two numbers with one result"
        raise OperandShapeError(message, context.span, "only such a ufunc has this method")


def _outer(context: Context, ufunc: Ufunc, a: Value, b: Value, /, **options: Value) -> Value:
    _require_binary(context, ufunc)
    first, second = operand_of(context, a), operand_of(context, b)
    if (added := len(shape_of(second))) and not isinstance(first, Scalar):
        last = Tuple(tuple(map(literal, range(-added, 0))))
        first = views.expand_dims(context, first, last)
    require_arguments(context, ufunc.name, _call, [NONE], options)
    return _call(context, ufunc, first, second, **options)


def _folding(context: Context, ufunc: Ufunc, array: Any, dtype: Value) -> UfuncCall:
    """The call that takes a running result and an element, and gives that result's type again."""
    _require_binary(context, ufunc)
    type = ScalarType(array.element if dtype == NONE else element_type(context, dtype, F64))
    for _ in SCALAR_TYPES:
        call = UfuncCall(context, ufunc, [type, type], dtype)
        samples = (Scalar(context.names.variable(type.element)) for _ in ufunc.inputs)
        result = call.try_out(partial(call.elements, *samples))[0][0].type
        if result == type == call.inputs[0]:
            call.require_cast(
                type_of(array), type.element, "an input", "safe" * (dtype == NONE) or "unsafe"
            )
            call.given = [type_of(array)]
            return call
        type = result
    message = f"{ufunc.name!r} cannot take its own result for elements of {array.element}"
    raise OperandTypeError(message, context.span, "give it a signature with one type throughout")


def _run(
    call: UfuncCall,
    nest: StatementLoops,
    shape: tuple[Expression, ...],
    read: Callable[..., Scalar],
    start: Expression | None,
    note: Callable[..., None] = lambda *_: None,
) -> Scalar:
    """Fold in order, from `start` or else the first element. `note` hears each running result."""
    context, element = call.context, call.inputs[0].element
    total = context.names.variable(element, mutable=True)
    first = [Position(ZERO, shape[0])]
    context.emit(Declare(total, start or cast(read(first), element), context.span))
    if not start:
        note(first, Scalar(total))
    with nest.loops(shape if start else [build.add(shape[0], -1)], parallel=False) as at:
        at = at if start else [Position(build.add(at[0].offset, 1), shape[0])]
        term = Scalar(cast(read(at), element))
        (result,) = call.elements(Scalar(context.let(total)), term)
        context.emit(Assign(total, result.expression, context.span))
        note(at, Scalar(total))
    return Scalar(context.let(total))


def _reduce(
    context: Context,
    ufunc: Ufunc,
    /,
    array: Value,
    axis: Value = _FIRST_AXIS,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = NONE,
    initial: Value = _IDENTITY,
) -> Value:
    source: Any = array_of(context, array)
    call, axes = _folding(context, ufunc, source, dtype), axes_of(context, axis, len(source.shape))
    if len(axes) > 1 and not ufunc.is_reorderable:
        message = f"{ufunc.name!r} is not reorderable, so it can reduce only one axis"
        raise OperandShapeError(message, context.span, 'give it an identity, or "reorderable"')
    if initial == _IDENTITY:
        initial = NONE if ufunc.identity is None else literal(ufunc.identity)
        initial = initial if initial == NONE else Scalar(cast(initial, call.inputs[0].element))  # type: ignore[arg-type]
    element, keeps, start = call.inputs[0].element, flag(context, keepdims, "keepdims"), None
    if initial != NONE:
        start = context.fix(as_filler(context, context.as_scalar(initial), element))
    for number in axes if not start else ():
        message = f"{ufunc.name!r} has no identity, so it cannot reduce an empty axis"
        context.check(operate("greater", source.shape[number], 0), "value", message)

    def folded(outer: StatementLoops | None, group: Any) -> Scalar:
        if isinstance(group, Scalar):
            term = Scalar(cast(group, element))
            return call.elements(Scalar(start), term)[0] if start else term
        total = context.names.variable(element, mutable=True)
        context.emit(Declare(total, None, context.span))

        def emit(nest: StatementLoops) -> None:
            result = _run(call, nest, group.shape, partial(nest.read, group), start)
            context.emit(Assign(total, result.expression, context.span))

        emit(outer) if outer else emit_versions(context, emit)
        return Scalar(context.let(total))

    # With nothing to start from, each axis is folded from its own first element, the last first.
    for group in [sorted(axes)] if start or not axes else [[x] for x in sorted(axes)[::-1]]:
        source = reducing.reduce_axes(context, folded, source, group, keeps, element, ())
    return _deliver(call, source, out)


def _accumulate(
    context: Context,
    ufunc: Ufunc,
    /,
    array: Value,
    axis: Value = _FIRST_AXIS,
    dtype: Value = NONE,
    out: Value = NONE,
) -> Value:
    given = array_of(context, array)
    call, shape = _folding(context, ufunc, given, dtype), given.shape
    along, source = axis_of(context, axis, len(shape)), current(context, given, Cost.COSTLY)
    order = orders.of_ufunc(context, shape, [orders.model_of(context, given)])
    result = orders.allocate(context, call.inputs[0].element, shape, order)

    def emit(nest: StatementLoops) -> None:
        with nest.loops(shape[:along] + shape[along + 1 :]) as outer:

            def whole(inner: list[Position]) -> list[Position]:
                return [*outer[:along], *inner, *outer[along:]]

            def note(inner: list[Position], total: Scalar) -> None:
                put(context, place_at(result, whole(inner)), total)

            _run(call, nest, (shape[along],), lambda x: nest.read(source, whole(x)), None, note)

    with context.into([]) as draft:
        emit_versions(context, emit)
    if (has_elements := operate("greater", shape[along], 0)) != FALSE:
        context.emit(If(has_elements, draft, (), context.span))
    return _deliver(call, result, out)


_METHODS: dict[str, Callable[..., Value]] = {
    "__call__": _call,
    "outer": _outer,
    "reduce": _reduce,
    "accumulate": _accumulate,
}


def call_method(
    context: Context, ufunc: Any, name: str, values: list[Value], keywords: dict[str, Value]
) -> Value:
    """Of a ufunc or a stencil. Array arguments may be lazy."""
    methods = _METHODS if isinstance(ufunc, Ufunc) else {"__call__": stencils.call}
    if name not in methods:
        hint = "in a kernel, a ufunc has reduce, accumulate and outer"
        raise context.error(f"cannot call the method {name!r} of {ufunc.name!r} here", hint)
    shown = ufunc.name + f".{name}" * (name != "__call__")
    require_arguments(context, shown, methods[name], [NONE, *values], keywords)
    return methods[name](context, ufunc, *values, **keywords)
