"""The built-in functions that take more than scalars: local arrays, `len`, `min` and the like."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import orders
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.iteration import ITERATORS
from kernelctl.frontend.iterators.unpacking import as_tuple
from kernelctl.frontend.lowering.applying import call_value
from kernelctl.frontend.scalars.arithmetic import extreme
from kernelctl.frontend.scalars.numbers import promote
from kernelctl.frontend.scalars.storing import as_filler
from kernelctl.frontend.source.symbols import Library, scalar_type_of
from kernelctl.frontend.values import (
    NONE,
    DataType,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BF16, F64, NUMPY_TYPES, Type, limits
from kernelctl.language.scalars import ScalarKind

# NumPy's codes such as "f4", which count bytes.
_TYPE_CODES = {f"{str(x)[0]}{x.size}": ScalarKind(x) for x in NUMPY_TYPES}
_TYPE_CODES[BF16.numpy_name] = ScalarKind(BF16)
_TYPE_CODES |= {"int": _TYPE_CODES["i8"], "float": _TYPE_CODES["f8"]}
_TYPE_CODES |= {x.format.code: ScalarKind(x) for x in NUMPY_TYPES if not x.is_complex}
_TYPE_CODES |= {"complex": _TYPE_CODES["c16"], "F": _TYPE_CODES["c8"], "D": _TYPE_CODES["c16"]}


def element_type(context: Context, dtype: Value, default: Type) -> Type:
    if dtype == NONE:
        return default
    symbol = dtype.symbol if isinstance(dtype, Static) else None
    if isinstance(symbol, str):
        symbol = _TYPE_CODES.get(symbol.lstrip("<=|")) or Library(f"numpy.{symbol}")
    found = scalar_type_of(symbol)
    if found is None:
        hint = "write f32, np.int32, float or x.dtype"
        raise context.error(f"expected an element type, not {describe(dtype)}", hint)
    return found.element


def _dtype(context: Context, dtype: Value, /) -> Value:
    return Static(DataType(element_type(context, dtype, F64)))


def _array(context: Context, value: Value) -> View:
    if not isinstance(value, View):
        raise context.error(f"expected an array, not {describe(value)}", "pass an array here")
    return value


def _filled(context: Context, view: View, value: Value | None) -> View:
    if isinstance(value, View | Tuple):
        call_value(context, Static(Library("numpy.copyto")), (view, value, Static("unsafe")))
    elif value is not None:
        stored = Scalar(context.fix(as_filler(context, context.as_scalar(value), view.element)))
        arrays.fill(context, view, lambda _: stored)
    return view


def _allocate(context: Context, element: Type, shape: Value, order: Value) -> View:
    extents = tuple(arrays.extents_of(context, shape))
    if order == NONE:
        return arrays.allocate(context, element, extents)
    return orders.allocate(context, element, extents, orders.by_name(context, order, len(extents)))


def _new(
    value: Value | None, context: Context, shape: Value, dtype: Value = NONE, order: Value = NONE
) -> View:
    view = _allocate(context, element_type(context, dtype, F64), shape, order)
    return _filled(context, view, value)


def _full(
    context: Context, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = NONE
) -> View:
    filler = from_items(context, fill_value, dtype) if isinstance(fill_value, Tuple) else fill_value
    own = filler.element if isinstance(filler, View) else context.as_scalar(filler).element
    element = element_type(context, dtype, own)
    return _filled(context, _allocate(context, element, shape, order), filler)


def _new_like(
    value: Value | None,
    context: Context,
    a: Value,
    dtype: Value = NONE,
    order: Value = NONE,
    *,
    shape: Value = NONE,
) -> Value:
    if isinstance(a, Scalar) and shape == NONE:
        kind = Static(ScalarKind(element_type(context, dtype, a.element)))
        return call_value(context, Static(Library("numpy.array")), (value or literal(0), kind))
    if isinstance(a, Tuple) or getattr(getattr(a, "cls", None), "builtin", "") == "builtins.list":
        a = context.settled(call_value(context, Static(Library("numpy.asarray")), (a,)))
    model = _array(context, a)
    element = element_type(context, dtype, model.element)
    extents = model.shape if shape == NONE else tuple(arrays.extents_of(context, shape))
    chosen = orders.by_name(context, order, len(extents), model) or (
        orders.kept(context, model)
        if shape == NONE
        else orders.of_prototype(context, model, extents)
    )
    return _filled(context, orders.allocate(context, element, extents, chosen), value)


def _full_like(
    context: Context,
    a: Value,
    fill_value: Value,
    dtype: Value = NONE,
    order: Value = NONE,
    *,
    shape: Value = NONE,
) -> Value:
    return _new_like(fill_value, context, a, dtype, order, shape=shape)


def from_items(context: Context, object: Value, dtype: Value = NONE) -> View:
    """`np.array` of numbers that are written out."""
    shape, level = [], [object]
    while level and all(isinstance(item, Tuple) for item in level):
        rows = [item.items for item in level if isinstance(item, Tuple)]
        if len(set(map(len, rows))) > 1:
            raise context.error("the rows of this array differ in length", "pad the short ones")
        shape.append(len(rows[0]))
        level = [item for row in rows for item in row]
    numbers = [context.as_scalar(item) for item in level]
    widest = promote(context, (ScalarType(x.element) for x in numbers)).element if level else F64
    element = element_type(context, dtype, widest)
    extents = arrays.extents_of(context, Tuple(tuple(map(literal, shape))))
    view = arrays.allocate(context, element, extents)
    for index, number in zip(product(*map(range, shape)), numbers, strict=True):
        place = arrays.element_of(view, [build.integer(x) for x in index])
        arrays.write(context, place, number)
    return view


def _length(context: Context, value: Value, /) -> Value:
    if isinstance(value, Tuple):
        return literal(len(value.items))
    return Scalar(_array(context, value).shape[0], weak=True)


def _numbers(context: Context, value: Value, name: str) -> list[Scalar]:
    if not isinstance(value, Tuple):
        message = f"{name} takes numbers or a tuple of them, not {describe(value)}"
        raise context.error(message, "pass numbers, or use np.min, np.max or np.prod")
    return [context.as_scalar(item) for item in value.items]


def _extreme(name: str, context: Context, first: Value, /, *rest: Value) -> Value:
    numbers = _numbers(context, Tuple((first, *rest)) if rest else first, name)
    if not numbers:
        raise context.error(f"{name} of an empty tuple has no value", "give it at least one number")
    return extreme(context, name, numbers)


def _type_limits(of_float: bool, context: Context, dtype: Value, /) -> Value:
    """`np.finfo` and `np.iinfo`."""
    element = element_type(context, dtype, F64).part
    if not (element.is_float if of_float else element.is_integer):
        hint = "np.finfo is for floats, and np.iinfo for integers"
        raise context.error(f"expected {'a float' if of_float else 'an integer'} type", hint)
    if not of_float:
        return Tuple(tuple(map(literal, (*limits(element), element.bits))), ("min", "max", "bits"))
    format = element.format
    eps, tiny, largest = format.epsilon, format.smallest_normal, format.largest
    facts = {"eps": eps, "min": -largest, "max": largest, "tiny": tiny, "smallest_normal": tiny}
    digits = int(-math.log10(eps))
    facts |= {"epsneg": eps / 2, "smallest_subnormal": tiny * eps, "resolution": 10.0**-digits}
    counts = {"bits": element.bits, "precision": digits, "nmant": round(-math.log2(eps))}
    floats = (Scalar(build.constant(element, x)) for x in facts.values())
    return Tuple((*floats, *map(literal, counts.values())), (*facts, *counts))


_FILLS = {"empty": None, "zeros": literal(0), "ones": literal(1)}

# Each takes the context, then values. Its Python signature is the one that a kernel sees.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **ITERATORS,
    **{f"numpy.{name}": partial(_new, value) for name, value in _FILLS.items()},
    **{f"numpy.{name}_like": partial(_new_like, value) for name, value in _FILLS.items()},
    "numpy.ndarray": lambda context, shape, dtype=NONE: _new(None, context, shape, dtype),
    "numpy.full": _full,
    "numpy.full_like": _full_like,
    "numpy.dtype": _dtype,
    "numpy.finfo": partial(_type_limits, True),
    "numpy.iinfo": partial(_type_limits, False),
    "builtins.len": _length,
    "builtins.tuple": as_tuple,
    "builtins.min": partial(_extreme, "min"),
    "builtins.max": partial(_extreme, "max"),
}
