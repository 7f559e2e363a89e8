"""`atomic_add` and its kin. One whose result is dropped is an Update, which passes may regroup."""

import ast
from collections.abc import Callable
from functools import cache

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.reductions import family_of, signed
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.values import NONE, Scalar, Tuple, Value, View, describe
from kernelctl.ir.nodes import Atomic, Update

_NUMBERS, _BITS = ("int", "uint", "float", "bfloat"), ("int", "uint", "bool")
# The operator of each, and the kinds of element that it takes.
_OPERATIONS = {
    "atomic_add": ("add", _NUMBERS),
    "atomic_sub": ("subtract", _NUMBERS),
    **{f"atomic_{name}": (name, _NUMBERS) for name in ("min", "max")},
    **{f"atomic_{name}": (name, _BITS) for name in ("and", "or", "xor")},
    **dict.fromkeys(["atomic_exchange", "atomic_cas"], ("exchange", (*_NUMBERS, "bool"))),
}


@cache
def lowering_of(name: str) -> Callable[..., Value]:
    def update(context: Context, array: Value, index: Value, value: Value) -> Value:
        return _lower(context, name, array, index, value)

    def swap(context: Context, array: Value, index: Value, expected: Value, value: Value) -> Value:
        return _lower(context, name, array, index, value, expected)

    return swap if name == "atomic_cas" else update


def _lower(context: Context, name: str, array: Value, index: Value, *values: Value) -> Value:
    operator, kinds = _OPERATIONS[name]
    view, indices = context.settled(array), index.items if isinstance(index, Tuple) else (index,)
    if not isinstance(view, View) or len(indices) != len(view.axes):
        message = f"{name} takes an array and an index for each axis, not {describe(view)}"
        raise context.error(f"{message} and {describe(index)}", "write (i, j) for two axes")
    element, numbers = view.element, [context.as_scalar(value) for value in values]
    if element.kind not in kinds:
        raise context.error(f"{name} cannot take {describe(view)}", "use another type of element")
    for number in (x for x in numbers if x.element.is_float and not element.is_float):
        message = f"{name} cannot put {describe(number)} in {describe(view)}"
        raise context.error(message, "convert it with int()")
    operand, *expected = (as_element(context, number, element) for number in numbers)
    place = arrays.indexed(context, view, [(x, context.node) for x in indices])
    arrays.note_write(context, place)
    context.reads.append(place.origins)
    update = place.root, place.start, family_of(operator), signed(operator, operand), context.span
    if (
        operator != "exchange"
        and type(context.frame.function.parents.get(context.node)) is ast.Expr
    ):
        context.emit(Update(*update))
        return NONE
    old = context.names.variable(element)
    context.emit(Atomic(*update, True, False, old, *expected))
    return Scalar(old)
