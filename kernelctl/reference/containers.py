"""Containers in the reference, which are Python's own.

An argument's containers are copied, since they may hold stand-ins for the program's objects.
`Copies` carries the changes back.
"""

import bisect
import heapq
import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping
from copy import copy as shallow_copy
from copy import deepcopy
from functools import cmp_to_key, partial
from typing import Any

import numpy as np

from kernelctl.boundary.columns import SAMPLE, Column
from kernelctl.boundary.generators import is_column_of_generators
from kernelctl.boundary.kinds import Items
from kernelctl.boundary.rows import FACTORIES, Decoder, Sort, refill, typed_container
from kernelctl.frontend.containers.functions import FUNCTIONS as NAMES
from kernelctl.ir.signature import Structure
from kernelctl.reference import arithmetic
from kernelctl.reference.conversions import FLOATS, Limit, convert

_NAN_KEY = "NaN cannot be a key, since it equals nothing"
_VIEWS: Any = KeysView, type({}.values()), type({}.items())
CLASSES: Any = list, dict, set, frozenset, deque


def _without_nan(value: Any, message: str) -> Any:
    if isinstance(value, tuple):
        for item in value:
            _without_nan(item, message)
    elif hasattr(value, "is_integer") and value != value:
        raise Limit("ValueError", message)
    return value


def checked_set(made: Any) -> Any:
    _without_nan(tuple(made), _NAN_KEY)
    return made


def new_set(items: Iterable[Any] = ()) -> Any:
    return checked_set(set(items))


def _adding(container: set[Any], name: str, *values: Any) -> None:
    """Call a method that adds keys. It gets sets and dicts as they are, for the sake of order."""
    given = [x if name == "add" or isinstance(x, CLASSES) else list(x) for x in values]
    _without_nan(tuple(given if name == "add" else map(tuple, given)), _NAN_KEY)
    getattr(container, name)(*given)


class _FromHost:
    """A copy of a set, which iterates as the original does until it changes."""

    def __init__(self: Any, rows: list[Any]) -> None:
        if isinstance(self, set):
            set.update(self, rows)
        self._given, self._own = rows, list(super().__iter__())  # type: ignore[misc]

    def _is_unchanged(self: Any) -> bool:
        if self._given and self._own != list(super().__iter__()):  # type: ignore[misc]
            self._given = []
        return bool(self._given)

    def __iter__(self: Any) -> Iterator[Any]:
        is_given = self._is_unchanged()
        for k, key in enumerate(super().__iter__()):  # type: ignore[misc]
            yield self._given[k] if is_given and self._given else key

    def __repr__(self: Any) -> str:
        text = f"{{{', '.join(map(repr, self))}}}" if self else ""
        return (text or "set()") if isinstance(self, set) else f"frozenset({text})"


class _HostSet(_FromHost, set[Any]):
    def pop(self) -> Any:
        if not self._is_unchanged():
            return super().pop()
        self.remove(key := self._given[0])
        return key

    def remove(self, key: Any) -> None:
        super().remove(key)
        self._given = []

    def discard(self, key: Any) -> None:
        if key in self:
            self.remove(key)

    __copy__ = set.copy


class _HostFrozenset(_FromHost, frozenset[Any]):
    pass


def cast_like(value: Any, sample: Any) -> Any:
    if type(sample) is tuple:
        return tuple(map(cast_like, value, sample))
    return (
        convert(value, type(sample))
        if isinstance(sample, (int, complex, np.number, *FLOATS))
        else value
    )


_IN_PLACE = {
    operator.add: operator.iadd,
    operator.sub: operator.isub,
    arithmetic.multiply: operator.imul,
    operator.or_: operator.ior,
    operator.and_: operator.iand,
    operator.xor: operator.ixor,
}


def in_place(apply: Any, target: Any, value: Any) -> Any:
    """`target op= value`, for any target."""
    if isinstance(target, CLASSES) and apply in _IN_PLACE:
        return _IN_PLACE[apply](target, value)
    return arithmetic.in_place(apply, target, value)


def store(container: Any, key: Any, value: Any) -> None:
    container[_without_nan(key, _NAN_KEY) if isinstance(container, dict) else key] = value


def _sorting(sort: Callable[..., Any], *values: Any, key: Any = None, reverse: Any = False) -> Any:
    def rank(item: Any) -> Any:
        return _without_nan(key(item) if key else item, "cannot sort by NaN, which has no order")

    return sort(*values, key=rank, reverse=bool(reverse))


def _first(reverse: bool, n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return _sorting(sorted, iterable, key=key, reverse=reverse)[: max(n, 0)]


def _call(method: Any, /, *values: Any, **options: Any) -> Any:
    return method(*values, **options)


def attribute_of(container: Any, name: str) -> Any:
    """One of its public members, or None."""
    if name.startswith("_") or not isinstance(container, (*CLASSES, *_VIEWS)):
        return None
    if name in ("add", "update", "symmetric_difference_update") and isinstance(container, set):
        return partial(_adding, container, name)
    if name == "sort" and isinstance(container, list):
        return partial(_sorting, container.sort)
    if name == "setdefault" and isinstance(container, dict):
        return lambda key, default=None: container.setdefault(_without_nan(key, _NAN_KEY), default)
    member = getattr(container, name, None)
    return partial(_call, member) if callable(member) else None


def _sample(*given: Any) -> Any:
    """Of an item, or of a key and a value."""
    from kernelctl.boundary.numba_values import sample_of, type_named
    from kernelctl.language.numba_types import Tuple

    found = sample_of(Tuple(list(map(type_named, given))))
    return found[0] if found and len(given) == 1 else found


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{x: getattr(heapq, x[6:]) for x in NAMES if x.startswith("heapq.")},
    **{x: getattr(bisect, x[7:]) for x in NAMES if x.startswith("bisect.")},
    **{f"{x.__module__}.{x.__name__}": x for x in (list, dict, deque, defaultdict, Counter)},
    "collections.OrderedDict": OrderedDict,
    "builtins.frozenset": lambda items=(): checked_set(frozenset(items)),
    "copy.copy": shallow_copy,
    "copy.deepcopy": deepcopy,
    "functools.cmp_to_key": cmp_to_key,
    "builtins.dict.fromkeys": dict.fromkeys,
    "builtins.set": new_set,
    "builtins.sorted": partial(_sorting, sorted),
    "kernelctl.List": lambda items=(): TypedList(None, items),
    "kernelctl.List.empty_list": lambda item_type, allocated=0: TypedList(_sample(item_type)),
    "kernelctl.Dict": lambda: TypedDict(None),
    "kernelctl.Dict.empty": lambda key_type, value_type, n_keys=0: TypedDict(
        _sample(key_type, value_type)
    ),
    "heapq.nsmallest": partial(_first, False),
    "heapq.nlargest": partial(_first, True),
}


class Copies(Decoder):
    """Builds the reference's arguments. `objects` has the caller's own, by path."""

    def __init__(
        self,
        make: Callable[[Structure, Items], Any],
        objects: Mapping[str, Any],
        handle_of: Any = None,
    ) -> None:
        super().__init__(lambda structure: partial(make, structure))
        self._objects = objects
        self._handle_of = handle_of  # a random generator and its label
        self._copies: dict[int, Any] = {}  # by the original's id
        self._originals: dict[int, tuple[Any, Any]] = {}  # by the copy's id, with the copy
        self._first_fields: dict[int, dict[str, Any]] = {}  # of each instance, by the copy's id
        self._done: dict[int, tuple[Any, Any]] = {}

    def build(self, structure: Structure, items: Items) -> Any:
        original = self._objects.get(structure.path)
        if structure.kind == "generator":
            return self._handle_of(original, structure.path)
        if is_column_of_generators(structure):
            given = enumerate(self._objects[structure.path].values)
            return [self._handle_of(x, f"{structure.path}[{k}]") for k, x in given]
        if structure.kind == "alias":
            return self._copies[id(original)]
        if structure.kind == "container" and (sort := Sort(*structure.static)).name == "named":
            return self._paired(original, dict(zip(sort.detail, items, strict=True)))
        if structure.kind == "container":
            sort, (size, rows, *_) = Sort(*structure.static), items
            rows = [row for _, row in zip(range(size + sort.is_typed), rows, strict=False)]
            return self._paired(original, self.new(sort, rows))
        made = super().build(structure, items)
        if structure.kind == "object" and original is not None and type(original) is not Column:
            return self._paired(original, made)
        if type(original) is Column and structure.static[0] in ("containers", "records"):
            return list(map(self._paired, original.values, made))
        return made

    def _paired(self, original: Any, copy: Any) -> Any:
        if original is not None:
            copy = self._copies.setdefault(id(original), copy)
            self._originals[id(copy)] = original, copy
        if hasattr(type(copy), "is_stand_in") and not isinstance(copy, tuple | int):
            self._first_fields.setdefault(id(copy), dict(vars(copy)))
        return copy

    def new(self, sort: Sort, rows: Any) -> Any:
        if sort.name in ("set", "frozenset"):
            return (_HostSet if sort.name == "set" else _HostFrozenset)(list(rows))
        if sort.is_typed:
            sample, *rows = rows
            return (TypedList if sort.name == "list" else TypedDict)(sample, rows)
        return super().new(sort, rows)

    def arrays(self, structure: Structure, table: Any) -> Iterable[Any]:
        return self._objects[structure.path].values

    def finish(self, result: Any, for_host: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
        """Update the caller's containers, and give the result as the host's own objects."""

        def restored(value: Any) -> Any:
            if hasattr(type(value), "is_random"):
                return value.generator
            if not isinstance(value, (*CLASSES, tuple)) and not hasattr(type(value), "is_stand_in"):
                return value
            if id(value) not in self._done:
                self._done[id(value)] = self._restored(value, restored, for_host), value
            return self._done[id(value)][0]

        for _, copy in list(self._originals.values()):
            restored(copy)
        return restored(result)

    def _restored(self, value: Any, restored: Callable[[Any], Any], for_host: Any) -> Any:
        original = self._originals.get(id(value), (None,))[0]
        if not isinstance(value, CLASSES):
            if original is not None:
                first = self._first_fields.pop(id(value), None)
                for name, field in vars(value).items() if first is not None else ():
                    if name not in first or first[name] is not field:  # type: ignore[operator,index]
                        object.__setattr__(original, name, restored(field))
                return original
            is_plain = type(value) is tuple
            return tuple(map(restored, value)) if is_plain else for_host(value, restored)
        is_mapping = isinstance(value, dict)
        rows = (
            [tuple(map(restored, x)) for x in value.items()] if is_mapping else map(restored, value)
        )
        if original is not None:
            if not isinstance(original, frozenset):
                refill(original, rows, is_mapping)
            return original
        if hasattr(value, SAMPLE):
            return typed_container("dict" if is_mapping else "list", rows, getattr(value, SAMPLE))
        if isinstance(value, defaultdict):
            default = value.default_factory()  # type: ignore[misc]
            return defaultdict(next(x for x in FACTORIES.values() if isinstance(default, x)), rows)
        if isinstance(value, deque):
            return deque(rows, value.maxlen)
        plain: Any = next(x for x in (OrderedDict, *CLASSES) if isinstance(value, x))
        return Counter(dict(rows)) if isinstance(value, Counter) else plain(rows)


class TypedList(list[Any]):
    def __init__(self, sample: Any, items: Iterable[Any] = ()) -> None:
        setattr(self, SAMPLE, sample)
        self.extend(items)

    def copy(self) -> Any:
        return self[:]

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return TypedList(getattr(self, SAMPLE), found) if isinstance(index, slice) else found

    def _cast(self, item: Any) -> Any:
        return cast_like(item, getattr(self, SAMPLE))

    def append(self, item: Any) -> None:
        super().append(self._cast(item))

    def extend(self, items: Iterable[Any]) -> None:
        super().extend([*map(self._cast, items)])

    def insert(self, index: Any, item: Any) -> None:
        super().insert(index, self._cast(item))

    def __setitem__(self, index: Any, item: Any) -> None:
        is_slice = isinstance(index, slice)
        super().__setitem__(index, [*map(self._cast, item)] if is_slice else self._cast(item))


class TypedDict(dict[Any, Any]):
    def __init__(self, sample: Any, pairs: Iterable[Any] = ()) -> None:
        setattr(self, SAMPLE, sample)
        self.update(pairs)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(*cast_like((key, value), getattr(self, SAMPLE)))

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return super().setdefault(*cast_like((key, default), getattr(self, SAMPLE)))

    def update(self, other: Any = ()) -> None:  # type: ignore[override]
        for key, value in dict(other).items():
            self[key] = value
