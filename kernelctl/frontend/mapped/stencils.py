"""Applies a stencil: a function of relative indices, at each interior point.

@stencil                              out = np.empty(a.shape); out[:1] = out[-1:] = 0
def slope(a):                   =>    for i in prange(1, len(a) - 1):
    return a[1] - a[-1]                   out[i] = a[i + 1] - a[i - 1]
"""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import stores, views
from kernelctl.frontend.arrays.extents import as_extent
from kernelctl.frontend.arrays.shapes import require
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.ranges import is_slice
from kernelctl.frontend.lowering.attributes import attribute_of
from kernelctl.frontend.lowering.inlining import bind_arguments
from kernelctl.frontend.mapped.mapping import MappedCall, pranges
from kernelctl.frontend.scalars.numbers import operate, whole_number
from kernelctl.frontend.values import (
    NONE,
    Aggregate,
    Class,
    Instance,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import I64
from kernelctl.language.mapped import OperandShapeError, OperandTypeError, Stencil
from kernelctl.lazy import dataclass

_NEIGHBORHOOD_HINT = "give the offsets' range on each axis, as in neighborhood=((-1, 1), (-1, 1))"


@dataclass(frozen=True)
class _Relative(Class):
    """An array and a point in it, from which subscripts count. `reach` gains their range."""

    reach: list[list[int]] | None = field(compare=False)

    def describe(self, instance: Aggregate) -> str:
        return "an array with relative indices"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        if name == "__len__":
            return lambda _, owner: Scalar(owner.items[0].shape[0], weak=True)
        return self._item if name == "__getitem__" else None

    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        is_plain = name in ("shape", "size", "ndim", "dtype")
        return attribute_of(context, instance.items[0], name) if is_plain else None

    def _item(self, context: Context, owner: Any, key: Value) -> Value:
        view, *point = owner.items
        offsets = key.items if isinstance(key, Tuple) else (key,)
        if len(offsets) != len(point):
            message = f"a stencil needs {len(point)} indices for {view.name!r}, not {len(offsets)}"
            raise OperandShapeError(message, context.span, "give an offset for each axis")
        axis = 0  # of what is left of the view
        for number, (offset, centre) in enumerate(zip(offsets, point, strict=True)):
            if isinstance(offset, Instance) and is_slice(offset):
                self._note(context, number, NONE)
                start, stop, step = (self._integer(context, x) for x in offset.items)
                ends = (x and build.add(centre.expression, x) for x in (start, stop))
                view = views.sliced(context, view, axis, views.Slice(*ends, step))  # type: ignore[call-arg]
                axis += 1
                continue
            self._note(context, number, offset)
            moved = build.add(centre.expression, whole_number(context, offset, "an offset"))
            place = f"axis {number} of {view.name!r}"
            index = arrays.checked_index(
                context, Scalar(moved, weak=True), view.shape[axis], place, view.name, None
            )
            others = view.axes[:axis] + view.axes[axis + 1 :]
            view = replace(view, axes=(view.axes[axis], *others)).at(index)
        return arrays.read(context, view)

    @staticmethod
    def _integer(context: Context, bound: Value) -> Expression | None:
        return None if bound == NONE else whole_number(context, bound, "a slice's bound")

    def _note(self, context: Context, axis: int, offset: Value) -> None:
        if self.reach is None:
            return
        if not isinstance(offset, Scalar) or offset.known is None:
            message = "this offset is no constant, so the stencil needs a neighborhood"
            raise context.error(message, _NEIGHBORHOOD_HINT)
        low, high = self.reach[axis]
        self.reach[axis] = [min(low, offset.known), max(high, offset.known)]


def _apply(context: Context, stencil: Stencil, given: dict[str, Value], out: Value) -> View:
    call, first = MappedCall(context, stencil), next(iter(given.values()))
    if not isinstance(first, View) or not (out == NONE or isinstance(out, View)):
        found = describe(out if isinstance(first, View) else first)
        message = f"the first argument and the output of {stencil.name!r} are arrays, not {found}"
        raise OperandTypeError(message, context.span, "pass an array")
    shape, rank = first.shape, len(first.shape)
    standard = stencil.standard_indexing
    relative = {k: x for k, x in given.items() if isinstance(x, View) and k not in standard}
    for view in (*relative.values(), *([out] if isinstance(out, View) else ())):
        if len(view.shape) != rank or len(stencil.neighborhood or shape) != rank:
            message = f"the arrays and the neighborhood of {stencil.name!r} must all be {rank}-D"
            raise OperandShapeError(message, context.span, "name other arrays in standard_indexing")
        fits = [
            operate("less_equal", *x) for x in zip(shape, view.shape, strict=True) if x[0] != x[1]
        ]
        require(context, fits, "a stencil over the shape {} has an array of {}", shape, view.shape)

    def value_at(point: Sequence[Expression], arguments: dict[str, Value], reach: Any) -> Value:
        centre = [Scalar(index, weak=True) for index in point]
        shifted = {
            k: Instance((x.called(k), *centre), _Relative(reach)) for k, x in relative.items()
        }
        named, count = {**arguments, **shifted}, len(stencil.function.tree.args.posonlyargs)
        return call.call(list(named.values())[:count], list(named.items())[count:])

    # The border and the type follow from every branch, whatever the numbers that are passed.
    reach = [[0, 0] for _ in shape]
    point = [context.names.variable(I64) for _ in shape]
    unknown = {k: _unknown(context, x) for k, x in given.items()}
    watched = None if stencil.neighborhood else reach
    element = call.try_out(lambda: call.as_output(value_at(point, unknown, watched)))[0].element
    margins = [(max(-low, 0), max(high, 0)) for low, high in stencil.neighborhood or reach]
    call.tell_reference(str(first.element), (margins, ScalarType(element)))
    result = out if isinstance(out, View) else arrays.allocate(context, element, shape)
    if out == NONE:
        _fill_border(context, result, margins, literal(stencil.cval or 0))
    elif stencil.cval is not None:
        stores.assign(context, result, literal(stencil.cval))
    starts = [build.integer(before) for before, _ in margins]
    stops = [build.add(extent, -after) for extent, (_, after) in zip(shape, margins, strict=True)]
    with pranges(context, stops, starts) as at:
        indices = [index for index, _ in at]
        number = call.as_output(value_at(indices, given, None), result.element)
        arrays.write(context, arrays.element_of(result, indices), number)
    return result


def _unknown(context: Context, value: Value) -> Value:
    if not isinstance(value, Scalar):
        return value
    return Scalar(context.names.variable(value.element), value.weak)


def _fill_border(
    context: Context, array: View, margins: list[tuple[int, int]], value: Scalar
) -> None:
    for axis, (extent, widths) in enumerate(zip(array.shape, margins, strict=True)):
        for is_end, width in enumerate(widths):
            if width:
                count = as_extent(context, operate("min", extent, width))
                start = context.fix(build.subtract(extent, count)) if is_end else ZERO
                stores.assign(context, views.part(array, axis, start, count), value)


def call(
    context: Context, stencil: Stencil, /, *values: Value, out: Value = NONE, **keywords: Value
) -> Value:
    function, settled = stencil.function, context.settled
    named = {name: settled(value) for name, value in keywords.items()}
    bound: Any = bind_arguments(context, function, [*map(settled, values)], named)
    given = {parameter.arg: bound[parameter.arg] for parameter in function.parameters}
    return _apply(context, stencil, given, settled(out))
