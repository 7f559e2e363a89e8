"""The operands of a ufunc that is called from Python: NumPy's conversions and its protocols."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.runtime.arrays import are_identical, as_array

_PLAIN = frozenset([np.ndarray, int, float, type(None)])
_PLAIN_OR_LISTED = _PLAIN | {list, tuple}
_DTYPES = frozenset(x.dtype for x in BY_NUMPY_NAME.values())
_OWN_PROTOCOL = np.ndarray.__array_ufunc__


class OperandError(ArgumentError, TypeError):
    """An operand or a keyword that a ufunc cannot take, which is a TypeError in NumPy."""


def _is_foreign(value: Any) -> bool:
    """Whether it is another library's array, which a kernel takes where it lies."""
    is_host = isinstance(value, np.ndarray | np.generic)
    return not is_host and (hasattr(value, "__dlpack__") or _is_on_gpu(value))


def _is_on_gpu(value: Any) -> bool:
    return hasattr(type(value), "__cuda_array_interface__")


def overriders(operands: Sequence[Any]) -> list[Any]:
    """One operand of each type that has its own `__array_ufunc__`, in the order NumPy asks them.

    A GPU's array is left out: its library would look for a ufunc of its own by our name.
    """
    found: list[Any] = []
    for operand in operands:
        kind = type(operand)
        if kind in _PLAIN or getattr(kind, "__array_ufunc__", _OWN_PROTOCOL) is _OWN_PROTOCOL:
            continue
        if not _is_on_gpu(operand) and not any(type(x) is kind for x in found):
            bases = (k for k, other in enumerate(found) if isinstance(operand, type(other)))
            found.insert(next(bases, len(found)), operand)
    return found


def dispatch(ufunc: Any, method: str, asked: list[Any], inputs: Any, options: Any) -> Any:
    for operand in asked if all(type(x).__array_ufunc__ for x in asked) else ():
        result = type(operand).__array_ufunc__(operand, ufunc, method, *inputs, **options)
        if result is not NotImplemented:
            return result
    kinds = ", ".join(type(x).__name__ for x in asked)
    message = f"the __array_ufunc__ of {kinds} does not take {ufunc.__name__}.{method}"
    raise OperandError(message, hint="pass np.asarray(...) of it")


def as_input(value: Any) -> Any:
    """A number or an array as a kernel takes it, which is `value` itself if it is one."""
    if type(value) in (int, float, complex) or (
        type(value) is not np.ndarray and _is_foreign(value)
    ):
        return value
    if isinstance(value, np.generic) and value.dtype in _DTYPES:
        return value
    array = np.asarray(value)
    if array.dtype not in _DTYPES:
        if array.dtype.name not in BY_NUMPY_NAME:
            wanted = "booleans, integers, floats of up to 64 bits or complex numbers"
            raise OperandError(f"a ufunc takes {wanted}, not {array.dtype}")
        array = array.astype(array.dtype.name)
    return array if array.ndim else array[()]


def is_plain_array(value: Any) -> bool:
    """Whether it needs no conversion, and has no protocol of its own."""
    return type(value) is np.ndarray and value.ndim > 0 and value.dtype in _DTYPES


def without_lists(values: Sequence[Any]) -> list[Any] | None:
    """The inputs with arrays for their lists and tuples, if they have any and no other protocol."""
    classes = set(map(type, values))
    if classes <= _PLAIN or not classes <= _PLAIN_OR_LISTED:
        return None
    return [x if type(x) in _PLAIN else np.asarray(x) for x in values]


def shape_of(operand: Any) -> tuple[int, ...]:
    """Of what `as_input` or `as_output` gave. Another library's array need have no attributes."""
    if hasattr(operand, "shape") or not _is_foreign(operand):
        return tuple(getattr(operand, "shape", ()))
    return tuple(getattr(as_array("operand", operand), "shape", ()))


def as_output(value: Any) -> Any:
    """A view of the array that has at least one axis."""
    if value is None or (type(value) is not np.ndarray and _is_foreign(value)):
        return value
    if not isinstance(value, np.ndarray):
        raise OperandError(f"an output must be an array, not a {type(value).__name__}")
    return np.asarray(value) if value.ndim else np.asarray(value)[None]


def apart_from(outputs: Sequence[Any], operand: Any, may_be_same: bool = False) -> Any:
    """An input that no output overwrites, unless the two are the same view and `may_be_same`."""
    for output in outputs if type(operand) is np.ndarray else ():
        is_near = type(output) is np.ndarray and np.may_share_memory(operand, output)
        if is_near and not (may_be_same and are_identical(operand, output)):
            return operand.copy("K")
    return operand


def wrapped(result: Any, ufunc: Any, inputs: Sequence[Any], number: int) -> Any:
    """A new result in the class of the inputs, if one is a subclass such as a masked array."""
    subclassed = [x for x in inputs if isinstance(x, np.ndarray) and type(x) is not np.ndarray]
    if not subclassed:
        return result
    model = max(subclassed, key=lambda x: x.__array_priority__)
    context = (ufunc, tuple(inputs), number) if ufunc else None
    return model.__array_wrap__(np.asarray(result), context, np.ndim(result) == 0)


def stretched_axes(shapes: Sequence[tuple[int, ...]]) -> list[list[bool]]:
    """For each shape, which of its axes have one element that is broadcast to more."""
    long = {k for shape in shapes for k, extent in enumerate(shape, -len(shape)) if extent != 1}
    return [[x == 1 and k in long for k, x in enumerate(shape, -len(shape))] for shape in shapes]
