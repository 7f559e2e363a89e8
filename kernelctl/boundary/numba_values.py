"""Values of Numba's types on the host: typed lists and dicts, and conversion to a declared type."""

import sys
import typing
from collections import UserList
from collections.abc import Iterable, Iterator, Mapping
from functools import wraps
from types import UnionType
from typing import Any

import numpy as np

from kernelctl.boundary.kinds import Tracked
from kernelctl.language import numba_types as types
from kernelctl.language.numba_typing import conversion
from kernelctl.lazy import lazy_property

PYTHON_NUMBERS = frozenset(map(types.from_dtype, (bool, int, float, complex)))
# These need no conversion.
_PLAIN: dict[type, types.Type] = {x: types.typeof(x()) for x in (bool, int, float, complex, str)}


def type_named(given: Any) -> types.Type:
    """One of Numba's types, or that for a class of numbers or a type hint."""
    if types.is_type(given):
        return types.as_type(given)
    origin, items = typing.get_origin(given), typing.get_args(given)
    if origin in (typing.Union, UnionType) and len(items) == 2 and type(None) in items:
        return types.Optional(type_named(items[items[0] is type(None)]))
    if origin is tuple and ... not in items:
        return types.Tuple(list(map(type_named, items)))
    if origin in (list, dict):
        return (types.ListType if origin is list else types.DictType)(*map(type_named, items))
    is_number = isinstance(given, type) and issubclass(
        given, int | float | complex | np.number | np.bool_
    )
    if is_number or isinstance(given, np.dtype):
        return types.from_dtype(given)
    return types.TEXT if given is str else types.UNKNOWN


def as_value_of(type: types.Type, value: Any) -> Any:
    """What Numba would give back after storing `value` at that type."""
    if (
        _PLAIN.get(value.__class__) is type
        or type == types.UNKNOWN
        or (value is None and isinstance(type, types.Optional))
    ):
        return value
    actual = types.typeof(value)
    is_text = types.TEXT in (actual, type)
    if conversion(actual, type) is None or (is_text and actual != getattr(type, "type", type)):
        raise types.ArgumentMismatch(f"cannot cast {actual} to {type}")
    if isinstance(type, types.Optional):
        return as_value_of(type.type, value)
    if isinstance(type, types.Scalar):
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(type.numpy_dtype).item()
    if isinstance(type, types.BaseTuple):
        return tuple.__new__(value.__class__, map(as_value_of, type.types, value))
    return value


def sample_of(type: types.Type | None) -> Any:
    """A value that tells a kernel the type of an empty container's items, or None."""
    match type:
        case types.Scalar():
            return type(0).item() if type in PYTHON_NUMBERS else type(0)
        case types.Array(dtype=types.Scalar() as element):
            return np.empty((0,) * type.ndim, element.numpy_dtype)
        case types.BaseTuple():
            items = tuple(map(sample_of, type.types))
            return None if any(x is None for x in items) else items
        case types.ListType():
            return List.empty_list(type.item_type)
        case types.DictType():
            return Dict.empty(type.key_type, type.value_type)
    return "" if type == types.TEXT else None


def _first_type(value: Any) -> types.Type:
    found = types.typeof(value)
    return found.copy(layout="A") if isinstance(found, types.Array) else found


def _changing(method: Any) -> Any:
    """A method of the base class, after which the container's kept columns are dropped."""

    @wraps(method)
    def change(self: Tracked, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        finally:
            self._changed()

    return change


def _are_plain(type_: types.Type | None, items: Iterable[Any]) -> bool:
    return type_ is not None and all(_PLAIN.get(x) is type_ for x in set(map(type, items)))


class List(Tracked, UserList[Any]):
    """`numba.typed.List`: its items are cast to a type that is given, or else is the first's.

    Like Numba's it is no `list`, which code in C such as `heapq` could change unnoticed.
    """

    _item_type: types.Type | None = None

    def __init__(self, items: Iterable[Any] = (), /, *, lsttype: Any = None) -> None:
        self.data = []
        if lsttype is not None:
            self._item_type = types.as_type(lsttype).item_type  # type: ignore[attr-defined]
        self.extend(items)

    @classmethod
    def empty_list(cls, item_type: Any, allocated: int = 0) -> "List":
        return cls(lsttype=types.ListType(type_named(item_type)))

    @property
    def __kernelctl_type__(self) -> types.Type:
        return types.ListType(self._item_type or types.UNKNOWN)

    @property
    def __kernelctl_items__(self) -> Any:
        return self._item_type and self._sample

    @lazy_property
    def _sample(self) -> Any:
        return sample_of(self._item_type)

    def _cast(self, item: Any) -> Any:
        if self._item_type is None:
            self._item_type = _first_type(item)
        return as_value_of(self._item_type, item)

    def _like(self, items: Iterable[Any]) -> "List":
        made = List()
        made._item_type = self._item_type
        made.data.extend(items)
        return made

    def append(self, item: Any) -> None:
        self.data.append(self._cast(item))
        self._changed()

    def insert(self, index: Any, item: Any) -> None:
        self.data.insert(index, self._cast(item))
        self._changed()

    def extend(self, items: Iterable[Any]) -> None:
        items = list(items)
        if items and self._item_type is None:
            self._cast(items[0])
        self.data += items if _are_plain(self._item_type, items) else list(map(self._cast, items))
        self._changed()

    def _refill(self, rows: Iterable[Any]) -> None:
        self.data[:] = rows
        self._changed()

    pop, remove, clear = map(_changing, (UserList.pop, UserList.remove, UserList.clear))
    sort, reverse = map(_changing, (UserList.sort, UserList.reverse))
    __delitem__, __imul__ = map(_changing, (UserList.__delitem__, UserList.__imul__))

    def copy(self) -> "List":
        return self._like(self)

    __copy__ = copy

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __iadd__(self, items: Iterable[Any]) -> "List":
        self.extend(items)
        return self

    def __getitem__(self, index: Any) -> Any:
        found = self.data[index]
        return self._like(found) if isinstance(index, slice) else found

    def __setitem__(self, index: Any, item: Any) -> None:
        is_slice = isinstance(index, slice)
        self.data[index] = list(map(self._cast, item)) if is_slice else self._cast(item)
        self._changed()

    def __str__(self) -> str:
        return super().__repr__()

    def __repr__(self) -> str:
        return f"{self.__kernelctl_type__}({self})"


class Dict(Tracked, dict[Any, Any]):
    """`numba.typed.Dict`: keys and values are cast to types that are given, or else the first's."""

    _types: tuple[types.Type, types.Type] | None = None

    def __init__(self, items: Any = (), /) -> None:
        self.update(items)

    @classmethod
    def empty(cls, key_type: Any, value_type: Any, n_keys: int = 0) -> "Dict":
        made = cls()
        made._types = type_named(key_type), type_named(value_type)
        return made

    @property
    def __kernelctl_type__(self) -> types.Type:
        return types.DictType(*self._types or (types.UNKNOWN, types.UNKNOWN))

    @property
    def __kernelctl_items__(self) -> Any:
        return self._types and self._sample

    @lazy_property
    def _sample(self) -> Any:
        return sample_of(types.Tuple(self._types or ()))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._types = self._types or (_first_type(key), _first_type(value))
        super().__setitem__(*map(as_value_of, self._types, (key, value)))
        self._changed()

    def _refill(self, rows: Iterable[Any]) -> None:
        dict.clear(self)
        dict.update(self, rows)
        self._changed()

    pop, popitem, clear = map(_changing, (dict.pop, dict.popitem, dict.clear))
    __delitem__ = _changing(dict.__delitem__)

    def __ior__(self, items: Any) -> "Dict":  # type: ignore[misc]
        self.update(items)
        return self

    def update(self, items: Any = (), /) -> None:  # type: ignore[override]
        pairs = list(items.items() if isinstance(items, Mapping) else items)
        for key, value in pairs[:1]:
            self[key] = value
        if self._types and all(map(_are_plain, self._types, zip(*pairs, strict=True))):
            dict.update(self, pairs)
        else:
            for key, value in pairs[1:]:
                self[key] = value
        self._changed()

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self.get(key, default)

    def copy(self) -> "Dict":
        made = Dict()
        made._types = self._types
        dict.update(made, self)
        return made

    def __str__(self) -> str:
        return super().__repr__()

    def __repr__(self) -> str:
        return f"{self.__kernelctl_type__}({self})"


def container_like(name: str, rows: Iterable[Any], sample: Any) -> Any:
    """The "list" or "dict" that a kernel has made. With no sample, its first row gives the type.

    While real Numba's JIT is disabled, its typed containers are Python's own, and so are these.
    """
    if getattr(sys.modules.get("numba.core.config"), "DISABLE_JIT", False):
        return list(rows) if name == "list" else dict(rows)
    if name == "list":
        made: Any = List() if sample is None else List.empty_list(_first_type(sample))
        made.extend(rows)
    else:
        made = (
            Dict() if sample is None else Dict.empty(_first_type(sample[0]), _first_type(sample[1]))
        )
        made.update(rows)
    return made
