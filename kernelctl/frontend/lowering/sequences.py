"""`bytearray`, `array.array` and their kin, when no annotation makes an array of them.

Their items are Python's numbers, and their operators and slices are not NumPy's. So a kernel may
index them, loop over them and pass them on, and nothing else.
"""

from collections.abc import Callable
from typing import Any

from kernelctl.frontend.arrays import elements
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.values import NONE, Aggregate, Class, Scalar, Value, View, describe
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import BOOL, F64, I64

_HINT = (
    "for an array with NumPy's arithmetic, which wraps, annotate the parameter, as in u8[:], or "
    "pass np.frombuffer(...)"
)
_REFUSED = frozenset(f"__{name}__" for name in ("add", "radd", "iadd", "mul", "rmul", "imul", "eq"))


class _Buffer(Class):
    """Its one item is a view of its memory."""

    def describe(self, instance: Aggregate) -> str:
        return "a Python sequence"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return _refuse if name in _REFUSED else _METHODS.get(name)


BUFFER = _Buffer()


def _refuse(context: Context, *_: Value) -> Any:
    raise context.error("a kernel can only index a Python sequence, or loop over it", _HINT)


def _place(context: Context, own: Any, key: Value) -> View:
    view = own.items[0]
    if not isinstance(key, Scalar):
        _refuse(context)
    name = view.name.removesuffix("[0]")
    return view.at(elements.checked_index(context, key, view.shape[0], repr(name), name, None))


def _item(context: Context, place: View) -> Value:
    x = context.as_scalar(elements.read(context, place))
    return to_python(context, F64 if x.element.is_float else BOOL if x.element.is_bool else I64, x)


def _set_item(context: Context, own: Value, key: Value, value: Value) -> Value:
    place, number = _place(context, own, key), context.as_scalar(value)
    if place.element.is_integer:
        if number.element.is_float:
            message = f"this sequence holds Python's integers, and cannot take {describe(number)}"
            raise context.error(message, "convert it with int()")
        number = to_python(context, I64, number)  # so that it must fit
    elements.write(context, place, number)
    return NONE


_METHODS: dict[str, Callable[..., Value]] = {
    "__len__": lambda _, own: Scalar(own.items[0].shape[0], True, (0, MAX_DIMENSION)),
    "__at__": lambda context, own, k: _item(context, own.items[0].at(cast(k, I64))),
    "__getitem__": lambda context, own, key: _item(context, _place(context, own, key)),
    "__setitem__": _set_item,
}
