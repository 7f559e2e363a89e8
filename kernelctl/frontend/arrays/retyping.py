"""`.view(dtype)`: the same bytes as elements of another type.

The view is a new root on the same base, so the alias analysis sees both as one memory.
"""

from functools import partial, reduce

from kernelctl.frontend.arrays import elementwise, orders
from kernelctl.frontend.arrays.extents import as_extent, lasting, size_of
from kernelctl.frontend.arrays.guesses import note_strides
from kernelctl.frontend.arrays.pending import stored
from kernelctl.frontend.arrays.shapes import same_extent
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.scalars.numbers import cast, either, operate
from kernelctl.frontend.values import NONE, Pending, Scalar, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO, multiply
from kernelctl.ir.nodes import Array, Expression, Operation
from kernelctl.ir.types import I64, U8, Type

_GAPS = "to view an array as a type of another size, its last axis must be contiguous"
_UNALIGNED = "a GPU cannot reach the elements of this view, which are not aligned; view a copy"


def view(context: Context, a: Scalar | View | Pending, /, dtype: Value = NONE) -> Value:
    element = element_type(context, dtype, a.element)
    if isinstance(a, Scalar) and element.size != a.element.size:
        message = f"a number of {a.element} cannot be viewed as {element}, which has another size"
        raise context.error(message, "view an array of one element")
    if element == a.element:
        return a
    has_complex = element.is_complex or a.element.is_complex
    if isinstance(a, Scalar) and has_complex:
        raise context.error("a number cannot be viewed as complex, or as real", "view an array")
    if isinstance(a, Scalar):
        return _same_bits(element, a)
    if element.size != a.element.size:
        return _resized(context, stored(context, a), element)
    if isinstance(a, Pending) and not (element.is_bool or has_complex):
        order = orders.kept(context, a)
        return elementwise.apply(context, partial(_same_bits, element), [a], order=order)
    whole = stored(context, a)
    root = whole.root._replace(element=element)
    if element.part.size > a.element.part.size:
        _require_alignment_on_a_gpu(context, whole.as_array()._replace(element=element))
    return View(root, whole.start, whole.axes, whole.origins, _name(whole), 0, whole.root_order)


def _name(source: View) -> str:
    return f"{source.name}.view()"


def _same_bits(element: Type, number: Scalar) -> Scalar:
    """A boolean's bits are those of a u8."""
    source, target = (U8 if x.is_bool else x for x in (number.element, element))
    return Scalar(build.cast(element, build.bitcast(target, cast(number, source))))


def _resized(context: Context, source: View, element: Type) -> View:
    """The last axis gains or loses elements."""
    array, old, new = source.as_array(), source.element.size, element.size
    *outer, last = array.shape
    note_strides(context)
    is_dense = either(
        same_extent(array.strides[-1], orders.unit_of(source)), same_extent(last, ONE)
    )
    context.check(either(is_dense, operate("equal", size_of(array.shape), 0)), "value", _GAPS)
    if new < old:
        extent = multiply(last, old // new)
    else:
        message = f"a last axis of {{0}} bytes cannot be viewed as {element}, which has {new}"
        divides = operate("equal", operate("modulo", last, new // old), 0)
        context.check(divides, "value", message, multiply(last, old))
        extent = operate("floor_divide", last, new // old)
    # Larger elements may start at any byte.
    bytewise = array.bytewise or new > old
    scale = 1 if array.bytewise else old if bytewise else old // new
    offset, *strides = (
        lasting(context, multiply(x, scale)) for x in (array.offset, *array.strides[:-1])
    )
    shape, step = (*outer, as_extent(context, extent)), build.integer(new if bytewise else 1)
    root = Array(array.base, element, shape, (*strides, step), offset, bytewise)
    if element.part.size > source.element.part.size:
        _require_alignment_on_a_gpu(context, root)
    order = source.order if source.order and source.order[-1] == len(outer) else None
    return View.whole(root, source.origins, _name(source), order)


def _require_alignment_on_a_gpu(context: Context, array: Array) -> None:
    steps = (
        build.select(operate("greater", extent, 1), stride, ZERO)
        for extent, stride in zip(array.shape, array.strides, strict=True)
    )
    address: Expression = context.let(Operation("address", I64, (array.base,)))
    distances = reduce(partial(operate, "or"), (array.offset, *steps) * array.bytewise, address)
    low_bits = context.let(build.apply("by_target", ZERO, array.element.part.size - 1))
    is_aligned = operate("equal", operate("and", distances, low_bits), 0)
    context.limit(
        either(is_aligned, operate("equal", size_of(array.shape), 0)), "value", _UNALIGNED
    )
