"""Lowers the primitives that library/containers/primitives.py describes, under the same names."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from kernelctl.frontend.arrays.elements import checked_index
from kernelctl.frontend.containers.thawing import NeedsHeap
from kernelctl.frontend.containers.wrappers import Wrapper, kind_of, wrapper
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.inference.unions import possible
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.objects.classes import LibraryClass
from kernelctl.frontend.objects.instances import identity_key
from kernelctl.frontend.scalars.numbers import cast, promote, truth
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.values import (
    NONE,
    DataType,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import For, Operation, Schedule
from kernelctl.ir.signature import MAX_DIMENSION, ScalarType
from kernelctl.ir.types import F64, I64, U64, Type
from kernelctl.library.containers.keys import float_hash, float_word, integer_hash


def _size(context: Context, x: Value) -> Scalar:
    return Scalar(cast(context.as_scalar(x), I64), True, (0, MAX_DIMENSION))


def _position(context: Context, index: Value, size: Scalar, noun: Any) -> Value:
    if not isinstance(index, Scalar) or (index.element.is_inexact and not index.cases):
        hint = "use an integer, or convert the list with np.array"
        raise context.error(f"cannot index a {noun.symbol} with {describe(index)}", hint)
    if index.element.is_bool:
        index = to_python(context, I64, index)
    extent = context.fix(cast(size, I64))
    at = checked_index(context, index, extent, f"a {noun.symbol}", noun.symbol, None)
    return Scalar(at, True, (0, MAX_DIMENSION))


def _zero(context: Context, items: Value, count: Scalar) -> None:
    row, stop = context.names.variable(I64), context.fix(cast(count, I64))
    with context.into([]) as body:
        call_method(context, items, "__setitem__", Scalar(row), Scalar(ZERO))
    context.emit(For(row, ZERO, stop, body, False, context.span, schedule=Schedule(cold=True)))


def _address_of(context: Context, x: Any) -> Value:
    if isinstance(x.cls, Wrapper) and not x.cls.is_global:
        raise NeedsHeap(x)
    if isinstance(x.cls, Wrapper):
        hint = "copy it with a comprehension, or pass it as an argument"
        raise context.error("a kernel cannot tell whether a global's containers are one", hint)
    return Scalar(Operation("address", I64, (x.items[-1].pointer,)))


def _key_word(context: Context, x: Scalar) -> Value:
    if x.cases and x.element.is_float:
        return by_case(context, partial(_key_word, context), [x])
    if not x.element.is_float:
        return Scalar(cast(x, U64))
    wide = context.fix(cast(x, F64))
    return expand(context, float_word, [Scalar(wide), Scalar(Operation("bitcast", U64, (wide,)))])


def _number_hash(context: Context, x: Scalar) -> Value:
    if x.cases and x.element.is_float:
        return by_case(context, partial(_number_hash, context), [x])
    if x.element.is_float:
        bits = Operation("bitcast", U64, (context.fix(cast(x, F64)),))
        return expand(context, float_hash, [Scalar(bits)])
    return expand(context, integer_hash, [Scalar(cast(x, U64 if x.element == U64 else I64))])


def _key_parts(context: Context, x: Value) -> Value:
    if found := call_method(context, x, "__hash__"):
        return found
    if isinstance(x, Instance):
        symbol = getattr(x.cls, "symbol", None)
        if symbol and symbol.kind in ("enum", "flag"):
            return x.items[0]
        if symbol and "__eq__" in symbol.generated:
            fields = (x.cls.attribute(context, x, name) for name in symbol.generated["__eq__"])
            return Tuple(tuple(fields))  # type: ignore[arg-type]
        if symbol and symbol.kind != "tuple" and "__eq__" not in symbol.methods:
            return identity_key(context, x, symbol)
    hint = "use numbers, strings, enums, frozen dataclasses, or tuples or frozensets of them"
    raise context.error(f"{describe(x)} cannot be a key, since it is not hashable", hint)


def sample_of(context: Context, lower: Callable[[], Any]) -> Any:
    """A value for its type alone, whose code is dropped. None if it cannot be reached."""
    with context.into([]):
        try:
            return lower()
        except Unreachable:
            return None


def _array_type(context: Context, x: Value) -> tuple[Type | None, int]:
    if isinstance(x, Scalar):
        return x.element, 0
    if isinstance(x, View):
        return x.element, len(x.axes)
    if isinstance(x, Tuple):
        items = list(x.items)
    elif kind_of(x) in ("list", "deque", "tuple"):
        item = sample_of(context, lambda: call_method(context, x, "__at__", Scalar(ZERO)))
        items = [option.value for option in possible(item)] if item else []
    else:
        raise context.error(f"cannot make an array of {describe(x)}", "give it numbers or arrays")
    found = [_array_type(context, item) for item in items]
    if len(ranks := {rank for _, rank in found}) > 1:
        raise context.error("the items of this array differ in their axes", "give all one shape")
    types = [ScalarType(element) for element, _ in found if element]
    return promote(context, types).element if types else None, 1 + reduce(max, ranks, 0)


def _typed(context: Context, x: Value) -> Value:
    element, rank = _array_type(context, x)
    return Tuple((Static(DataType(element or F64)), literal(rank)))


def _cast_like(context: Context, x: Value, sample: Value) -> Value:
    if isinstance(x, Scalar) and isinstance(sample, Scalar):
        return Scalar(cast(x, sample.element), sample.weak)
    if isinstance(x, Tuple) and isinstance(sample, Tuple) and len(x.items) == len(sample.items):
        return x.holding(map(partial(_cast_like, context), x.items, sample.items))
    return x


def _sample_for(context: Context, type: Value) -> Value:
    from kernelctl.frontend.containers.samples import sample_for

    return sample_for(context, type)


PRIMITIVES: dict[str, Callable[..., Any]] = {
    "kind_of": lambda context, x: Static(kind_of(x)),
    "is_constant": lambda context, x: literal(getattr(x, "known", None) is not None),
    "position": _position,
    "limit": lambda context, holds, text: context.limit(truth(holds), "value", text.symbol),
    "zero": _zero,
    "as_size": _size,
    "wrapper": lambda context, cls=NONE, **fields: wrapper(cls.symbol, **fields),
    "address_of": _address_of,
    "recast": lambda context, x, cls: Instance(x.items, LibraryClass(cls.symbol)),
    "key_word": _key_word,
    "number_hash": _number_hash,
    "key_parts": _key_parts,
    "array_type": _typed,
    "cast_like": _cast_like,
    "sample_for": _sample_for,
}
