"""Structured arrays and 0-D arrays, as they cross a kernel's boundary.

A structured array goes in as one strided view for each field, so the compiler sees fields as the
separate arrays that they are. One record, like a 0-D array, goes in with an axis of one element.
"""

import sys
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from kernelctl.boundary.kinds import Items, Kind, Parts, Subscript
from kernelctl.boundary.subclasses import subclass_refusal
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Structure
from kernelctl.ir.types import BY_NUMPY_NAME


class Field(NamedTuple):
    name: str
    offset: int
    type: "str | RecordType"  # NumPy's code, such as "<f8"
    shape: tuple[int, ...]
    element: str  # the dtype's name, or "" where a kernel can only copy the field's bytes
    axes: tuple[int, ...]  # those of its view after the records': `shape`, and any for such bytes


class RecordType(NamedTuple):
    """A structured dtype, as plain data."""

    fields: tuple[Field, ...]
    itemsize: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple([field.name for field in self.fields])

    def dtype(self, raw: bool = False) -> Any:
        """With `raw`, an own field that kernels cannot compute with has a last axis of bytes."""
        return _dtype(self, raw)

    @classmethod
    def revived(cls, data: Any) -> "RecordType":
        """From plain tuples."""
        fields = (
            Field(name, offset, type if isinstance(type, str) else cls.revived(type), *rest)
            for name, offset, type, *rest in data[0]
        )
        return cls(tuple(fields), data[1])


@lru_cache(maxsize=256)
def _dtype(record: RecordType, raw: bool) -> Any:
    import numpy as np

    def format_of(field: Field) -> Any:
        if isinstance(field.type, RecordType):
            return field.type.dtype(), field.shape
        if raw and not field.element:
            return "u1", field.axes
        return field.type, field.shape

    formats, offsets = [*map(format_of, record.fields)], [x.offset for x in record.fields]
    layout = {"names": record.names, "formats": formats, "offsets": offsets}
    return np.dtype({**layout, "itemsize": record.itemsize})  # type: ignore[call-overload]


@dataclass(frozen=True)
class RecordDtype:
    """The symbol of a structured `np.dtype`."""

    record: RecordType


def record_type(dtype: Any) -> RecordType:
    def field(name: str) -> Field:
        whole, offset = dtype.fields[name][:2]
        own = whole.base
        if own.names is not None:
            return Field(name, offset, record_type(own), whole.shape, "", whole.shape)
        element = own.name if own.name in BY_NUMPY_NAME and own.isnative else ""
        axes = whole.shape if element else (*whole.shape, own.itemsize)
        spelt = element if element and own.kind == "V" else own.str  # a bfloat16 has no such string
        return Field(name, offset, spelt, whole.shape, element, axes)

    return RecordType(tuple(map(field, dtype.names)), dtype.itemsize)


def record_problem(dtype: Any) -> str | None:
    """Why no kernel can take a structured dtype."""
    if dtype.hasobject:
        return "a field that holds Python objects"
    if not dtype.names:
        return "no fields"
    parts = sorted((dtype.fields[x][1], dtype.fields[x][0].itemsize) for x in dtype.names)
    if any(start + size > after for (start, size), (after, _) in pairwise(parts)):
        return "fields that overlap"
    inner = (dtype[name].base for name in dtype.names)
    return next(filter(None, (record_problem(x) for x in inner if x.names is not None)), None)


class RecordForm(NamedTuple):
    """The static part of a structure of records."""

    type: RecordType
    rank: int  # of 0, a `np.void`
    has_attributes: bool  # a `np.recarray`, or one of its records
    may_be_view: bool = True  # of an argument's memory

    def as_static(self) -> Any:
        return _plain(self)

    @classmethod
    def of(cls, structure: Structure) -> "RecordForm":
        type, *rest = structure.static
        return cls(RecordType.revived(type), *rest)


def _plain(value: Any) -> Any:
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value


class Records(Kind):
    def claims(self, cls: type) -> bool:
        np = sys.modules.get("numpy")
        return bool(np and issubclass(cls, np.ndarray | np.void))

    def takes(self, value: Any) -> bool:
        return value.dtype.names is not None

    def take_apart(self, path: str, value: Any) -> Parts:
        import numpy as np

        dtype = value.dtype
        if isinstance(value, np.ndarray) and (refusal := subclass_refusal(type(value))):
            message = f"argument {path!r} must be a plain array, but got {refusal[0]}"
            raise ArgumentError(message, hint=refusal[1])
        if problem := record_problem(dtype):
            hint = "pass the fields that the kernel needs, as in a[['x', 'y']] or a['x']"
            raise ArgumentError(f"argument {path!r} has records with {problem}", hint=hint)
        record = record_type(dtype)
        has_attributes = isinstance(value, np.recarray | np.record)
        form = RecordForm(record, value.ndim, has_attributes).as_static()
        whole = np.atleast_1d(np.asarray(value))
        if is_raw := any(not x.element and isinstance(x.type, str) for x in record.fields):
            whole = whole.view(record.dtype(raw=True))
        items = {name: whole[name] for name in record.names}
        if is_raw or not value.ndim:
            return Parts(items, form)
        plain = () if type(value) is np.ndarray else (np.asarray,)
        routes = tuple([(*plain, Subscript(name)) for name in record.names])
        expected = ((*plain, "dtype"), dtype), ((*plain, "ndim"), value.ndim)
        return Parts(items, form, None, routes, expected)

    def build(self, structure: Structure, items: Items) -> Any:
        import numpy as np

        form = RecordForm.of(structure)
        record, fields = form.type, [np.asarray(item) for item in items]
        whole = _in_place(record, fields, max(form.rank, 1)) if form.may_be_view else None
        if whole is None:
            whole = np.zeros(fields[0].shape[: max(form.rank, 1)], record.dtype())
            raw = whole.view(record.dtype(raw=True))
            for name, field in zip(record.names, fields, strict=True):
                raw[name] = field
        whole = whole.view(np.recarray) if form.has_attributes else whole
        return whole if form.rank else whole[0]


def _in_place(record: RecordType, fields: list[Any], rank: int) -> Any:
    """The records that these are the fields of, if they lie in memory as such."""
    import numpy as np

    first, pairs = fields[0], zip(fields, record.fields, strict=True)
    starts = {array.ctypes.data - field.offset for array, field in pairs}
    shape, strides = first.shape[:rank], first.strides[:rank]
    moving = [axis for axis in range(rank) if shape[axis] > 1]
    is_alike = all(x.strides[axis] == strides[axis] for x in fields for axis in moving)
    has_room = all(abs(strides[x]) >= record.itemsize or not strides[x] for x in moving)
    if len(starts) > 1 or not (is_alike and has_room and first.size):
        return None
    interface = {
        "version": 3,
        "typestr": f"|V{record.itemsize}",
        "data": (starts.pop(), not all(x.flags.writeable for x in fields)),
        "shape": shape,
        "strides": strides,
    }
    memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=fields))
    whole = memory.view(record.dtype())
    owner = first.base
    is_owner = type(owner) is np.ndarray and owner.__array_interface__ == whole.__array_interface__
    return owner if is_owner else whole


class ZeroAxes(Kind):
    """A 0-D array of numbers."""

    def claims(self, cls: type) -> bool:
        np = sys.modules.get("numpy")
        return bool(np and cls is np.ndarray)

    def takes(self, value: Any) -> bool:
        return not value.ndim and value.dtype.name in BY_NUMPY_NAME and value.dtype.isnative

    def take_apart(self, path: str, value: Any) -> Parts:
        return Parts({0: value[None]}, None, None, ((Subscript(None),),), ((("ndim",), 0),))

    def build(self, structure: Structure, items: Items) -> Any:
        (array,) = items
        is_whole = getattr(array.base, "shape", None) == ()
        return array.base if is_whole else array.reshape(())
