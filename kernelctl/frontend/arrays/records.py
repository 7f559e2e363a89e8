"""Structured arrays and their records, held as one view for each field.

`a[i]["x"]` is an access to the view `a["x"]`, so bounds checks, dependences, lanes and GPUs treat
it as they treat any array. An array that a kernel makes has separate memory for each field. One
record keeps an axis of one element, since no view can have none.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.boundary.records import Field, RecordDtype, RecordForm, RecordType
from kernelctl.errors import suggest
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.overlap import share_memory
from kernelctl.frontend.arrays.subscripts import axes_taken
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.ranges import SLICE
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.scalars.numbers import both, negation, truth
from kernelctl.frontend.values import (
    LOCAL,
    NEW_AXIS,
    NONE,
    Class,
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
    views_in,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import Structure
from kernelctl.ir.types import BY_NUMPY_NAME, U8
from kernelctl.lazy import dataclass
from kernelctl.library import records as library

_ALL = Instance((NONE,) * 3, SLICE)
_ELLIPSIS = Static(...)
_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize")


@dataclass(frozen=True)
class Records(Class):
    """Its items are the fields: views, or for nested records, instances."""

    type: RecordType
    rank: int
    has_attributes: bool = False

    def describe(self, instance: Any) -> str:
        what = f"a {self.rank}-D array of records" if self.rank else "a record"
        return f"{what} ({', '.join(self.type.names)})"

    @property
    def builtin(self) -> str:  # type: ignore[override]
        return "numpy.ndarray" if self.rank else "numpy.void"

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        return (_ARRAY_METHODS if self.rank else _RECORD_METHODS).get(name)

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        if name in _ATTRIBUTES and not (name in self.type.names and context.rules.field_attributes):
            shape = _shape(instance)
            facts: dict[str, Value] = {
                "shape": Tuple(tuple(Scalar(extent, weak=True) for extent in shape)),
                "size": Scalar(size_of(shape), weak=True),
                "ndim": literal(self.rank),
                "dtype": Static(RecordDtype(self.type)),
                "itemsize": literal(self.type.itemsize),
            }
            return facts[name]
        if name not in self.type.names:
            return None
        self._require_attributes(context, name)
        return _get(context, instance, Static(name))

    def set_attribute(self, context: Context, instance: Any, name: str, value: Value) -> None:
        if name in self.type.names:
            self._require_attributes(context, name)
        _set(context, instance, Static(name), value)

    def _require_attributes(self, context: Context, name: str) -> None:
        if not (self.has_attributes or context.rules.field_attributes):
            message = f"the field {name!r} is an attribute only of a np.recarray"
            raise context.error(message, f"write [{name!r}], or pass a.view(np.recarray)")

    def member_names(self) -> Iterable[str]:
        return (*_ATTRIBUTES, "copy", *self.type.names)

    def place(self, context: Context, instance: Any, key: Value) -> View | None:
        number = _field_number(context, instance, key)
        field = None if number is None else _field(context, instance, number)
        return field if isinstance(field, View) else None

    def exported(self, context: Context, instance: Instance) -> Value:
        may_be_view = any(view.origins != {LOCAL} for view in views_in([instance]))
        static = RecordForm(self.type, self.rank, self.has_attributes, may_be_view).as_static()
        return Instance(instance.items, Exported("records", self.type.names, static))


def argument(context: Context, structure: Structure, items: tuple[Value, ...]) -> Value:
    """The fields came as separate arrays, and are known to have one shape."""
    form = RecordForm.of(structure)
    records = Instance(items, Records(form.type, form.rank, form.has_attributes))
    shape = _shape(records) or (build.ONE,)

    def in_shape(view: View, extents: tuple[Expression, ...]) -> View:
        root = view.root._replace(shape=extents)
        return View.whole(root, view.origins, view.name, view.root_order)

    return _with_extents(records, shape, in_shape)


def _with_extents(
    records: Instance, shape: tuple[Expression, ...], change: Callable[..., View]
) -> Instance:
    """`change` gets each view, with the extents that it has in an array of that shape."""
    items: list[Value] = []
    for item, field in zip(records.items, _class(records).type.fields, strict=True):
        extents = (*shape, *map(build.integer, field.axes))
        is_nested = isinstance(item, Instance)
        items.append(_with_extents(item, extents, change) if is_nested else change(item, extents))  # type: ignore[arg-type]
    return records.holding(items)


def _class(records: Value) -> Records:
    assert isinstance(records, Instance) and isinstance(records.cls, Records)
    return records.cls


def _ranked(records: Instance, cls: Records) -> Instance:
    """With another rank. Nested records are arrays, with all the axes that their views have."""
    items = [
        _ranked(item, replace(_class(item), rank=max(cls.rank, 1) + len(field.shape)))
        if isinstance(item, Instance)
        else item
        for item, field in zip(records.items, cls.type.fields, strict=True)
    ]
    return Instance(tuple(items), cls)


def _is_records(value: Value) -> bool:
    return isinstance(value, Instance) and isinstance(value.cls, Records)


def _shape(records: Instance) -> tuple[Expression, ...]:
    return next(views_in([records])).shape[: _class(records).rank]


def _aligned(records: Instance) -> Instance:
    """After a merge each view has its own variables for the extents. One check should do."""

    def in_shape(view: View, extents: tuple[Expression, ...]) -> View:
        axes = (axis._replace(extent=x) for axis, x in zip(view.axes, extents, strict=True))
        return replace(view, axes=tuple(axes))

    return _with_extents(records, _shape(records) or (build.ONE,), in_shape)


def _field_number(context: Context, records: Instance, key: Value) -> int | None:
    """Which field a key names, or None if it indexes the array."""
    cls = _class(records)
    names = cls.type.names
    if isinstance(key, Static) and isinstance(key.symbol, str):
        if key.symbol not in names:
            hint = suggest(key.symbol, names) or f"its fields are {', '.join(names)}"
            raise context.error(f"these records have no field {key.symbol!r}", hint)
        return names.index(key.symbol)
    if cls.rank:
        return None
    known = key.known if isinstance(key, Scalar) else None
    if type(known) is not int or not -len(names) <= known < len(names):
        hint = f"write a constant name or position, such as [{names[0]!r}]"
        raise context.error(f"{describe(key)} names no field of this record", hint)
    return known % len(names)


def _field(context: Context, records: Instance, number: int, as_bytes: bool = False) -> Value:
    """Of one record, a number's field is a view without axes."""
    cls = _class(records)
    field, item = cls.type.fields[number], _aligned(records).items[number]
    if isinstance(item, Instance):
        inner = replace(_class(item), rank=cls.rank + len(field.shape))
        inner = replace(inner, has_attributes=cls.has_attributes)
        is_padded = bool(field.shape) and not cls.rank
        return _ranked(_each(item, _without_padding) if is_padded else item, inner)
    if not (field.element or as_bytes):
        message = f"the field {field.name!r} is of type {field.type}, which a kernel can only copy"
        raise context.error(message, "use fields of native booleans, integers or floats")
    assert isinstance(item, View)
    return item if cls.rank else _without_padding(item)


def _without_padding(view: View) -> View:
    return replace(view.at(build.ZERO), skipped=0)


def _each(records: Instance, change: Callable[[View], Any]) -> Instance:
    items = (_each(x, change) if isinstance(x, Instance) else change(x) for x in records.items)  # type: ignore[arg-type]
    return records.holding(list(items))


def _index(context: Context, records: Instance, key: Value) -> tuple[Value, ...]:
    """The items of a subscript, with '...' spelt out so that it leaves a field's own axes alone."""
    items = key.items if isinstance(key, Tuple) else (key,)
    items = tuple([context.fixed(context.settled(_listed(context, x))) for x in items])
    used, rank = sum(map(axes_taken, items)), _class(records).rank
    if used > rank:
        message = f"these records are {rank}-D, but have {used} indices here"
        raise context.error(message, "give at most one index for each axis")
    if _ELLIPSIS not in items:
        return items
    at = items.index(_ELLIPSIS)
    return (*items[:at], *(_ALL,) * (rank - used), *items[at + 1 :])


def _listed(context: Context, item: Value) -> Value:
    """A list in a subscript is an array, which may be a mask of several axes."""
    return call_method(context, item, "__array__") or item


def _unshared(context: Context, records: Instance, item: Value) -> Value:
    """An index array that is a field would change before the later fields are stored."""
    fields = views_in([records]) if isinstance(item, View) else ()
    is_shared = any(share_memory(context, item, x) != build.FALSE for x in fields)  # type: ignore[arg-type]
    return arrays.copy(context, item) if is_shared else item  # type: ignore[arg-type]


def _get(context: Context, records: Instance, key: Value) -> Value:
    if (number := _field_number(context, records, key)) is not None:
        field = _field(context, records, number)
        return arrays.read(context, field) if isinstance(field, View) else field
    cls, index = _class(records), _index(context, records, key)
    is_one = len(index) == cls.rank and all(isinstance(item, Scalar) for item in index)
    take = library.take_record if is_one else library.take

    def taken(view: View) -> Value:
        return context.settled(expand(context, take, [view, Tuple(index)]))

    first, found = next(views_in([records])), _each(_aligned(records), taken)
    lost = len(first.axes) - len(next(views_in([found])).axes)
    return _ranked(found, replace(cls, rank=0 if is_one else cls.rank - lost))


def _set(context: Context, records: Instance, key: Value, value: Value) -> Value:
    if (number := _field_number(context, records, key)) is not None:
        _put(context, _field(context, records, number), (), value)
    else:
        index = [_unshared(context, records, x) for x in _index(context, records, key)]
        _put(context, records, tuple(index), value)
    return NONE


def _put(context: Context, target: Value, index: tuple[Value, ...], value: Value) -> None:
    if not isinstance(target, Instance):
        assert isinstance(target, View)
        if target.axes:
            expand(context, library.put, [target, Tuple(index or (_ALL,)), value])
        else:
            arrays.write(context, target, value)
        return
    sources = _by_position(context, target, context.fixed(context.settled(value)))
    for number, source in enumerate(sources):
        _put(context, _field(context, target, number, _is_records(value)), index, source)


def _by_position(context: Context, target: Instance, value: Value) -> list[Value]:
    """What each field gets: as in NumPy, from the field or the item at its position."""
    fields = _class(target).type.fields
    if isinstance(value, Instance) and _is_records(value):
        theirs = _class(value).type.fields
        if len(theirs) == len(fields) and all(map(_is_assignable, fields, theirs)):
            parts = [_field(context, value, number, True) for number in range(len(fields))]
            return [arrays.read(context, x) if isinstance(x, View) else x for x in parts]
    elif isinstance(value, Tuple) and len(value.items) == len(fields):
        return list(value.items)
    elif isinstance(value, Scalar) or (
        isinstance(value, View) and not any(field.shape for field in fields)
    ):
        return [value] * len(fields)
    hint = f"give a record, or a tuple with {len(fields)} items, whose fields have these shapes"
    raise context.error(f"cannot store {describe(value)} in {describe(target)}", hint)


def _is_assignable(ours: Field, theirs: Field) -> bool:
    if isinstance(ours.type, RecordType) or (ours.element and theirs.element):
        return ours.shape == theirs.shape
    return (ours.type, ours.shape) == (theirs.type, theirs.shape)


def _length(context: Context, records: Instance) -> Value:
    shape = _shape(records)
    return Scalar(shape[0], weak=True) if shape else literal(len(records.items))


def _at(context: Context, records: Instance, position: Scalar) -> Value:
    cls = _class(records)

    def row(view: View) -> View:
        inner = view.at(position.expression)
        return inner if cls.rank > 1 else replace(inner, axes=(NEW_AXIS, *inner.axes))

    return _ranked(_each(records, row), replace(cls, rank=cls.rank - 1))


def _fields(context: Context, record: Instance) -> Value:
    return Tuple(tuple([_get(context, record, literal(k)) for k in range(len(record.items))]))


def _equal(is_wanted: bool, context: Context, record: Instance, other: Value) -> Value:
    cls = _class(record)
    if not (_is_records(other) and _class(other).type == cls.type and not _class(other).rank):
        hint = "compare two records of one type, or their fields"
        raise context.error(f"cannot compare {describe(record)} with {describe(other)}", hint)
    same: Expression = build.TRUE
    for pair in zip(views_in([record]), views_in([other]), strict=True):
        same = both(same, truth(context.as_scalar(expand(context, library.equal, pair))))
    return Scalar(same if is_wanted else negation(same))


def _refuse(context: Context, records: Instance, *_: Value) -> Value:
    message = f"{describe(records)} has no truth value or equality in a kernel"
    raise context.error(message, "test its fields or its length")


def _copy(context: Context, a: Instance, /) -> Value:
    return _each(_aligned(a), lambda view: context.settled(expand(context, library.copy, [view])))


def _allocate(
    context: Context, cls: Records, shape: tuple[Expression, ...], fill: int | None
) -> Instance:
    items: list[Value] = []
    for field in cls.type.fields:
        extents = (*shape, *map(build.integer, field.axes))
        if isinstance(field.type, RecordType):
            items.append(_allocate(context, Records(field.type, len(extents)), extents, fill))
            continue
        if fill and not field.element:
            raise context.error(f"cannot fill the field {field.name!r} with ones", "use np.zeros")
        element = BY_NUMPY_NAME.get(field.element, U8)
        extents = tuple(arrays.extents_of(context, Tuple(tuple(map(Scalar, extents)))))
        items.append(view := arrays.allocate(context, element, extents))
        if fill is not None:
            arrays.fill(context, view, partial(_constant, Scalar(build.constant(element, fill))))
    return Instance(tuple(items), cls)


def _constant(value: Value, _: Any) -> Value:
    return value


def _new(fill: int | None, context: Context, shape: Value, dtype: Value) -> Value:
    assert isinstance(dtype, Static)
    extents = tuple(arrays.extents_of(context, shape))
    return _allocate(context, Records(dtype.symbol.record, len(extents)), extents, fill)


def _new_like(fill: int | None, context: Context, a: Instance, /) -> Value:
    return _allocate(context, _class(a), _shape(a) or (build.ONE,), fill)


def _concatenate(context: Context, arrays: Value, /) -> Value:
    parts: Any = arrays.items if isinstance(arrays, Tuple) else ()
    if not parts or not all(_is_records(x) and x.cls == parts[0].cls and x.cls.rank for x in parts):
        hint = "give a tuple of arrays with the same fields and axes"
        raise context.error(f"cannot join {describe(arrays)} as records", hint)
    columns = zip(*(views_in([_aligned(part)]) for part in parts), strict=True)
    joined = [context.settled(expand(context, library.concatenate, [Tuple(x)])) for x in columns]
    return _each(parts[0], lambda _: joined.pop(0))


_COMMON: dict[str, Callable[..., Value]] = {
    "__getitem__": _get,
    "__setitem__": _set,
    "__len__": _length,
    "__bool__": _refuse,
    "copy": _copy,
}
_ARRAY_METHODS: dict[str, Callable[..., Value]] = {
    **_COMMON,
    "__at__": _at,
    "__eq__": _refuse,
    "__ne__": _refuse,
}
_RECORD_METHODS: dict[str, Callable[..., Value]] = {
    **_COMMON,
    "__iter__": _fields,
    "__eq__": partial(_equal, True),
    "__ne__": partial(_equal, False),
}
_FILLS = {"empty": None, "zeros": 0, "ones": 1}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f"np.{name}": partial(_new, fill) for name, fill in _FILLS.items()},
    **{f"np.{name}_like": partial(_new_like, fill) for name, fill in _FILLS.items()},
    "np.copy": _copy,
    "np.concatenate": _concatenate,
}


def call(context: Context, name: str, values: list[Value], keywords: dict[str, Value]) -> Value:
    """A function of NumPy's, given records or their dtype."""
    if name not in _FUNCTIONS:
        hint = "apply it to each field, as in a['x']"
        raise context.error(f"{name} does not take records in a kernel", hint)
    require_arguments(context, name, _FUNCTIONS[name], values, keywords)
    return _FUNCTIONS[name](context, *values, **keywords)
