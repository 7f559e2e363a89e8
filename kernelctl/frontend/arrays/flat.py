"""`a.flat`: the elements in row-major order, to index, assign or loop over, with no copy."""

from collections.abc import Callable
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, reshaping
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.orders import has_no_gaps
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.generators import Iterator, consume, new_origin
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.scalars.numbers import operate
from kernelctl.frontend.values import NONE, Instance, Iteration, Scalar, Tuple, Value, View
from kernelctl.ir.build import TRUE, ZERO
from kernelctl.ir.nodes import Expression
from kernelctl.lazy import dataclass
from kernelctl.library import flat as library


@dataclass(frozen=True)
class Flat(Iterator):
    """Its one item is the array."""

    def describe(self, instance: Any) -> str:
        return "an array's flat iterator"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return _METHODS.get(name)

    def place(self, context: Context, instance: Any, key: Value) -> View | None:
        if not isinstance(key, Scalar):
            return None
        view = instance.items[0]
        size, name = context.fix(size_of(view.shape)), f"'{view.name}.flat'"
        return _element(context, view, arrays.checked_index(context, key, size, name, name, None))


def flat_iterator(context: Context, view: View) -> Instance:
    is_line = len(view.axes) > 1 and has_no_gaps(view) == TRUE
    return Instance(
        (reshaping.flat(context, view) if is_line else view,), Flat(new_origin(context))
    )


def _element(context: Context, view: View, position: Expression) -> View:
    index: list[Expression] = []
    for extent in view.shape[:0:-1]:
        index.insert(0, context.let(operate("modulo", position, extent)))
        position = context.let(operate("floor_divide", position, extent))
    return arrays.element_of(view, [position, *index])


def _require_one_key(context: Context, key: Value) -> None:
    if isinstance(key, Tuple) or key == NONE:
        raise context.error(
            "a flat iterator takes one index", "give an integer, a slice or an array"
        )


def _get(context: Context, own: Any, key: Value) -> Value:
    _require_one_key(context, key)
    place = own.cls.place(context, own, key)
    return (
        arrays.read(context, place) if place else expand(context, library.picked, [*own.items, key])
    )


def _set(context: Context, own: Any, key: Value, value: Value) -> Value:
    _require_one_key(context, key)
    return expand(context, library.assign, [*own.items, key, value])


def _iterate(context: Context, own: Any) -> Value:
    consume(context, own)
    view = own.items[0]
    size = context.fix(size_of(view.shape))
    return Iteration(ZERO, size, lambda at: arrays.read(context, _element(context, view, at)))


def _array(context: Context, own: Any, dtype: Value = NONE) -> Value:
    line = reshaping.flat(context, own.items[0])
    copy = elementwise.converted(context, line, element_type(context, dtype, line.element))
    return context.settled(copy)


_METHODS: dict[str, Callable[..., Value]] = {
    "__getitem__": _get,
    "__setitem__": _set,
    "__iter__": _iterate,
    "__len__": lambda context, own: Scalar(size_of(own.items[0].shape), weak=True),
    "__array__": _array,
}
