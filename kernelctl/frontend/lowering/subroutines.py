"""Library functions that are compiled once for all their calls, and not expanded in place.

One is typed for the element types and ranks of its arguments, and knows nothing else of them: an
array may share memory with another, and have any strides unless it is a contiguous vector.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from kernelctl.frontend.arrays.elements import note_write
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.signatures import items_in, origin_of
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.values import Scalar, Tuple, Value, View
from kernelctl.ir.build import ONE
from kernelctl.ir.nodes import Array, Call, Expression, Function, Return, Variable
from kernelctl.ir.types import I64, POINTER


class _Subroutine(NamedTuple):
    function: Function  # its body is a draft
    written: frozenset[str]  # the origins of the arrays that it changes


def call_subroutine(context: Context, function: Any, values: Sequence[Value]) -> None:
    arguments = Tuple(tuple(values))
    key: Any = function, _form(arguments)
    if key not in context.functions:
        context.functions[key] = _lower(context, function, arguments)
    callee, written = context.functions[key]
    items = list(items_in(arguments))
    views = [x for x in items if isinstance(x, View)]
    changed = [view for k, view in enumerate(views) if origin_of(k) in written]
    context.reads += [view.origins for view in views]
    for view in changed:
        note_write(context, view)
    leaves = tuple(leaf for item in items for leaf in _leaves(item))
    site = context.site("call", "the stack is too full for this call", function.__name__)
    reads, writes = (tuple(view.as_array() for view in touched) for touched in (views, changed))
    context.emit(Call((), callee.name, leaves, context.span, site, reads, writes))


def _form(value: Any) -> Hashable:
    if isinstance(value, Tuple):
        return tuple(map(_form, value.items))
    if isinstance(value, View):
        return value.element, len(value.axes), value.root.bytewise, _is_dense(value)
    return value.expression.type if isinstance(value, Scalar) else value


def _is_dense(view: View) -> bool:
    return view.as_array().strides == (ONE,)


def _leaves(item: Any) -> Iterator[Expression]:
    if isinstance(item, View):
        array = item.as_array()
        yield from (array.base, *array.shape, *array.strides, array.offset)
    elif isinstance(item, Scalar):
        yield item.expression


def _lower(context: Context, function: Any, arguments: Tuple) -> _Subroutine:
    parameters: list[Variable] = []
    extents: list[Variable] = []
    bases: list[str] = []

    def parameter(type: Any) -> Variable:
        parameters.append(context.names.variable(type))
        return parameters[-1]

    def received(value: Any) -> Any:
        if isinstance(value, Tuple):
            return Tuple(tuple(map(received, value.items)))
        if not isinstance(value, View):
            return Scalar(parameter(value.expression.type)) if isinstance(value, Scalar) else value
        base, origins = parameter(POINTER), frozenset([origin_of(len(bases)), "<arguments>"])
        strides: tuple[Expression, ...]
        shape, strides = (tuple([parameter(I64) for _ in value.axes]) for _ in range(2))
        strides = (ONE,) if _is_dense(value) else strides
        root = Array(base, value.element, shape, strides, parameter(I64), value.root.bytewise)
        bases.append(base.name)
        extents.extend(shape)
        return View.whole(root, origins, base.name)

    span, guesses, context.guesses = context.span, context.guesses, None
    try:
        with context.new_body():
            inside = received(arguments)
            context.extents.update(extents)
            expand(context, function, inside.items)
            context.emit(Return((), span))
            body, written = context.draft, frozenset[str]().union(*context.effects)
    finally:
        context.guesses = guesses
    name, aliased = context.names.fresh(function.__name__.strip("_")), combinations(bases, 2)
    traits = tuple(extents), tuple(aliased), True
    return _Subroutine(Function(name, tuple(parameters), (), body, span, *traits), written)  # type: ignore[arg-type]
