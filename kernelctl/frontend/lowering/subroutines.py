"""Library functions that are compiled once for all their calls, and not expanded in place.

One is typed for the element types and ranks of its arguments, and knows nothing else of them: an
array may share memory with another, and have any strides unless it is a contiguous vector.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from kernelctl.frontend.arrays.elements import note_write
from kernelctl.frontend.arrays.pending import copy_of
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import is_newer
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
    written, views = _subroutine(context, function, arguments).written, _views(arguments)
    changed = [view for k, view in enumerate(views) if origin_of(k) in written]
    arguments = _with_leaves(
        arguments, lambda x: _private(context, x) if x in views and x not in changed else x
    )
    callee, views = _subroutine(context, function, arguments).function, _views(arguments)
    context.reads += [view.origins for view in views]
    for view in changed:
        note_write(context, view)
    words = tuple(word for item in items_in(arguments) for word in _words(item))
    site = context.site("call", "the stack is too full for this call", function.__name__)
    reads, writes = (tuple(view.as_array() for view in touched) for touched in (views, changed))
    context.emit(Call((), callee.name, words, context.span, site, reads, writes))


def _views(arguments: Tuple) -> list[View]:
    return [item for item in items_in(arguments) if isinstance(item, View)]


def _with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Tuple):
        return Tuple(tuple([_with_leaves(item, change) for item in value.items]))
    return change(value)


def _subroutine(context: Context, function: Any, arguments: Tuple) -> _Subroutine:
    key: Any = function, _form(arguments)
    if key not in context.functions:
        context.functions[key] = _lower(context, function, arguments)
    return context.functions[key]


def _private(context: Context, view: View) -> View:
    """In a prange, a copy of an array that other iterations may write.

    Where the callee is inlined, its own accesses are too intricate to rule out a conflict.
    """
    counters = context.parallel_counters
    base = view.root.base
    if not counters or (base in context.allocations and is_newer(base, counters[-1])):
        return view
    return copy_of(context, view)


def _form(value: Any) -> Hashable:
    if isinstance(value, Tuple):
        return tuple(map(_form, value.items))
    if isinstance(value, View):
        return value.element, len(value.axes), value.root.bytewise, _is_dense(value)
    return value.expression.type if isinstance(value, Scalar) else value


def _is_dense(view: View) -> bool:
    return view.as_array().strides == (ONE,)


def _words(item: Any) -> Iterator[Expression]:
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
            inside = _with_leaves(arguments, received)
            context.extents.update(extents)
            expand(context, function, inside.items)
            context.emit(Return((), span))
            body, written = context.draft, frozenset[str]().union(*context.effects)
    finally:
        context.guesses = guesses
    name, aliased = context.names.fresh(function.__name__.strip("_")), combinations(bases, 2)
    traits = tuple(extents), tuple(aliased), True
    return _Subroutine(Function(name, tuple(parameters), (), body, span, *traits), written)
